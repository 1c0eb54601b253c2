"""Operations that move voxels, sample between them or project them."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import transform as skimage_transform

from cases import PADDING, Case, any_border, any_image, any_shape, assert_same_bits, pick

AXES = "tczyx"
ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}
MATRICES = tempfile.TemporaryDirectory()


def _any_range(rng, side):
    """Mostly long ones, so that there is something to tile."""
    first = rng.integers(side // 3 + 1)
    end = side - rng.integers((side - first) // 3 + 1)
    return pick(rng, f"{first}:{end}", f"{first}:{end}", f"{first}:", f":{end}", str(first) if side < 9 else ":")


def _as_slice(text):
    ends = [int(end) if end else None for end in text.split(":")]
    return slice(*ends) if len(ends) == 2 else slice(ends[0], ends[0] + 1)


def _series(rng, dtype, awkward):
    return any_image(rng, dtype, awkward, (*rng.integers(1, 5, size=2), *any_shape(rng)[2:]))


def _frames(rng, image):
    return {"time": _any_range(rng, image.shape[0]), "channel": _any_range(rng, image.shape[1])}


def select(image, time, channel):
    return image[_as_slice(time), _as_slice(channel)]


def _box(rng, image):
    return {"region": [_any_range(rng, side) for side in image.shape[:1:-1]]}


def crop(frame, region):
    return frame[tuple(map(_as_slice, region[::-1]))]


def _stack_case(axis):
    def images(rng, dtype, awkward):
        shape = np.array(any_shape(rng))
        parts = [any_image(rng, dtype, awkward, tuple(shape))]
        for other in (dtype, pick(rng, dtype, np.dtype("u1"), np.dtype("u2" if dtype == "u4" else "i2"))):
            shape[AXES.index(axis)] = rng.integers(1, 4)
            parts.append(any_image(rng, other, awkward, tuple(shape)))
        return parts

    def draw(rng):
        return {"axis": axis}

    draw.__name__ = axis
    return Case("stack", draw, stack, images=images, named=("c",), by_frame=False)


def stack(*images, axis):
    return np.concatenate(images, AXES.index(axis))


def _margins(rng):
    before, after = ([pick(rng, 0, 1, 2, 9) for _ in range(3)] for _ in range(2))
    return {"before": before, "after": after, "border": any_border(rng)}


def pad(frame, before, after, border):
    return np.pad(frame, list(zip(before, after, strict=True))[::-1], PADDING[border])


def _some_axes(rng):
    return {"axis": rng.permutation(list("xyz"))[: rng.integers(1, 4)]}


def flip(frame, axis):
    return np.flip(frame, ["zyx".index(name) for name in axis])


def _any_order(rng):
    return {"order": rng.permutation(list("xyz"))}


def transpose(frame, order):
    return frame.transpose(["zyx".index(name) for name in order[::-1]])


def sampled(frame, matrix, shape, interpolation, border, antialias):
    """`matrix` takes the result's z, y, x, 1 to the frame's."""
    order, matrix = ORDERS[interpolation], np.array(matrix, float)
    if len(frame) == shape[0] == 1:
        matrix[0] = matrix[:, 0] = 0
    if order == 0:  # a position halfway goes up, even if rounding left it a hair short
        matrix[:3, 3] += 2.0**-25
    else:
        sigma = np.maximum(np.linalg.norm(matrix[:3, :3], axis=1) - 1, 0) / 2 * (antialias == "yes")
        frame = ndimage.gaussian_filter(frame.astype(float), sigma, mode=border.replace("zero", "nearest"))
    if order == 3 and border == "reflect":  # scipy's prefilter is inexact on short lines; a whole period lengthens them
        periods = [-(-16 // (2 * side)) * 2 * side if side < 16 else 0 for side in frame.shape]
        frame = np.pad(frame, [(0, period) for period in periods], "symmetric")
    mode = border.replace("zero", "grid-constant")
    return ndimage.affine_transform(frame, matrix[:3, :3], matrix[:3, 3], shape, order=order, mode=mode)


def _agrees(result, expected, sample):
    assert result.shape == expected.shape, sample
    if sample.parameters["interpolation"] == "nearest":
        assert_same_bits(result, expected, sample)
    else:
        assert result.dtype == np.float32
        assert np.abs(result - expected).max() <= 2e-6 * np.abs(sample.images[0].astype(float)).max(), sample


def _modest(rng, dtype, awkward):
    """scipy pads a cubic by 12 on every side, which is dear for long thin images."""
    sides = pick(rng, (1, 1, 1), (1, 40, 150), (2, 3, 300), (7, 17, 33), (20, 5, 16), (9, 35, 2), (12, 36, 20))
    return any_image(rng, dtype, awkward, (*pick(rng, (1, 1), (1, 1), (1, 1), (2, 2)), *sides))


def _sampling(rng):
    interpolation = pick(rng, "nearest", "linear", "linear", "cubic")
    return {"interpolation": interpolation, "border": any_border(rng), "antialias": pick(rng, "yes", "no")}


def _scales(rng):
    return {"scale": [pick(rng, 0.15, 0.5, 0.77, 1, 1, 1.3, 2) for _ in range(3)], **_sampling(rng)}


def _halves(rng):
    return {**_sampling(rng), "scale": [0.5, pick(rng, 0.5, 0.77), pick(rng, 0.5, 1)], "interpolation": "linear"}


def resample(frame, scale, **sampling):
    shape = np.maximum(np.rint(np.multiply(frame.shape, scale[::-1])), 1).astype(int)
    shape[0] = shape[0] if len(frame) > 1 else 1
    steps = frame.shape / shape
    if sampling == {"interpolation": "linear", "border": "nearest", "antialias": "yes"}:
        return skimage_transform.resize(frame.astype(float), shape, mode="edge", anti_aliasing=True)
    return sampled(frame, np.column_stack([np.diag(steps), (steps - 1) / 2]), shape, **sampling)


def _any_matrix(rng, image):
    """Some keep rows along rows or whole positions along an axis, and some reach far past the edge."""
    linear = np.eye(3) * pick(rng, 1, 1, -1, 0.6, 2.5) + rng.normal(0, 0.3, (3, 3)) * (rng.random((3, 3)) < 0.5)
    centre = (np.array(image.shape[:1:-1]) - 1) / 2
    shift = centre - linear @ centre + [pick(rng, 0, 1, 0.3, -2.6, 0, 0, 0, 40.2) for _ in range(3)]
    path = Path(MATRICES.name) / f"{rng.integers(1 << 60)}.txt"
    np.savetxt(path, np.column_stack([linear, shift]))
    return {"transform": str(path), **_sampling(rng)}


def affine(frame, transform, **sampling):
    return sampled(frame, np.loadtxt(transform)[::-1, [2, 1, 0, 3]], frame.shape, **sampling)


def _any_turn(rng, image):
    axis = pick(rng, "x", "y", "z") if image.shape[2] > 1 else "z"
    angle = pick(rng, 90, 180, -270, *rng.uniform(-180, 180, 5))
    return {"angle": angle, "axis": axis, "expand": pick(rng, "yes", "no"), **_sampling(rng)}


def rotate(frame, angle, axis, expand, **sampling):
    u, v = ((1 - "xyz".index(axis) - step) % 3 for step in (0, 1))
    turn = np.eye(3)
    sine, cosine = np.sin(np.radians(angle)), np.cos(np.radians(angle))
    turn[[u, u, v, v], [u, v, u, v]] = cosine, -sine, sine, cosine
    shape = np.array(ndimage.rotate(frame, angle, (u, v), reshape=expand == "yes", order=0).shape)
    shift = (np.array(frame.shape) - 1) / 2 - turn @ (shape - 1) / 2
    return sampled(frame, np.column_stack([turn, shift]), shape, **sampling)


def _scanned(rng, dtype, awkward):
    sides = pick(rng, (2, 3, 300), (7, 17, 33), (20, 5, 16), (9, 35, 1), (12, 36, 20))
    return any_image(rng, dtype, awkward, (1, pick(rng, 1, 1, 2), *sides))


def _any_scan(rng):
    return {
        "angle": pick(rng, 30, 31.8, 45, 90, 148.2),
        "direction": pick(rng, "x", "y"),
        "rotate": pick(rng, "yes", "no"),
        "interpolation": pick(rng, *ORDERS),
    }


def deskew(frame, angle, direction, rotate, interpolation, scan=1):
    """Shear, scale and rotation, multiplied out in the plane of z and the direction. `scan` is dz / dy."""
    plane = [0, "zyx".index(direction)]
    sine, cosine = np.sin(np.radians(angle)), np.cos(np.radians(angle))
    step = np.array([[1, 0], [cosine * scan, 1]])
    if rotate == "yes":
        step = np.array([[cosine, -sine], [sine, cosine]]) @ np.diag([sine * scan, 1]) @ step
    forward = np.eye(4)
    forward[np.ix_(plane, plane)] = step
    travel = forward[:3, :3] * (np.array(frame.shape) - 1)
    forward[:3, 3] = -np.minimum(travel, 0).sum(axis=1)
    shape = np.ceil(np.abs(travel).sum(axis=1) - 1e-6).astype(int) + 1
    return sampled(frame, np.linalg.inv(forward)[:3], shape, interpolation, "zero", "no")


def _projection(rng):
    return {"axis": pick(rng, "x", "y", "z"), "method": pick(rng, "max", "min", "sum", "mean", "std", "argmax")}


def _with_gaps(rng, dtype, awkward):
    """Some lines are longer than one launch takes."""
    long_lines = (1, 1, *rng.permutation([8300, 2, 3]))
    image = any_image(rng, dtype, awkward, long_lines if rng.random() < 0.3 else None)
    if dtype.kind == "f":
        image[rng.random(image.shape) < 0.1] = np.nan
    return image


def project(frame, axis, method):
    along = {"axis": "zyx".index(axis), "keepdims": True}
    if method == "argmax":
        return np.nan_to_num(frame.astype(float), nan=-np.inf).argmax(**along).astype("u4")
    with warnings.catch_warnings(action="ignore"):  # of lines that are all NaN
        result = getattr(np, "nan" + method)(frame.astype(np.longdouble), **along)
    if method in ("max", "min"):
        return result.astype(frame.dtype)
    if method == "sum" and frame.dtype.kind != "f" and (frame.itemsize < 4 or frame.shape[along["axis"]] == 1):
        return result.astype(frame.dtype.kind + "4")
    return result.astype("f4")


def _within_a_rounding(result, expected, sample):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), sample
    exact = sample.parameters["method"] != "std" and sample.images[0].dtype.kind != "f"
    np.testing.assert_allclose(result, expected, rtol=0 if exact else 3e-7, err_msg=str(sample))


def _any_percentile(rng):
    method = pick(rng, {"method": "median"}, {"method": "percentile", "percent": pick(rng, 0, 12.5, 75, 100)})
    return method | {"axis": pick(rng, *"xyzt"), "between": pick(rng, "linear", "lower", "higher")}


def project_percentile(image, axis, method, between, percent=50):
    with warnings.catch_warnings(action="ignore"):  # of lines that are all NaN
        result = np.nanpercentile(image.astype(float), percent, AXES.index(axis), method=between, keepdims=True)
    return result.astype("f4" if between == "linear" else image.dtype)


def _blends_within_a_rounding(result, expected, sample):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), sample
    slack = 2e-7 * np.nanmax(np.abs(sample.images[0].astype(float))) * (sample.parameters["between"] == "linear")
    np.testing.assert_allclose(result, expected, rtol=0, atol=slack, err_msg=str(sample))


def _series_with_gaps(rng, dtype, awkward):
    sides = pick(rng, (9, 1, 2, 5, 33), (2, 2, 40, 3, 17), (1, 1, 3, 70, 20), (4, 1, 1, 19, 150))
    image = any_image(rng, dtype, awkward, sides)
    return np.where(rng.random(sides) < 0.1, np.nan, image) if dtype.kind == "f" else image


def _image_and_patch(rng, dtype, awkward):
    image = any_image(rng, dtype, awkward)
    return [image, any_image(rng, dtype, awkward, (1, 1, *rng.integers(1, np.add(image.shape[2:], 3))))]


def _anywhere(rng, image):
    return {"at": rng.integers(image.shape[:1:-1])}


def paste(image, patch, at):
    result = image.copy()
    covered = result[
        (..., *(slice(first, first + side) for first, side in zip(at[::-1], patch.shape[2:], strict=True)))
    ]
    covered[:] = patch[(..., *map(slice, covered.shape[2:]))]
    return result


# Of a source these run no kernel, so test_geometry.py also gives them a computed image.
PARTS = [
    Case("select", _frames, select, images=_series, sees_image=True, by_frame=False),
    Case("crop", _box, crop, sees_image=True),
]
CASES = [
    *map(_stack_case, "xzct"),
    Case("pad", _margins, pad),
    Case("flip", _some_axes, flip),
    Case("transpose", _any_order, transpose),
    Case("resample", _halves, resample, images=_modest, check=_agrees),
    Case("resample", _scales, resample, images=_modest, check=_agrees),
    Case("affine", _any_matrix, affine, images=_modest, sees_image=True, check=_agrees),
    Case("rotate", _any_turn, rotate, images=_modest, sees_image=True, check=_agrees),
    Case("deskew", _any_scan, deskew, images=_scanned, check=_agrees),
    Case("project", _projection, project, images=_with_gaps, check=_within_a_rounding),
    Case(
        "project",
        _any_percentile,
        project_percentile,
        images=_series_with_gaps,
        by_frame=False,
        check=_blends_within_a_rounding,
    ),
    Case("paste", _anywhere, paste, images=_image_and_patch, sees_image=True, by_frame=False),
]
