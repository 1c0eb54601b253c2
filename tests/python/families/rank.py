"""Rank filters, and the mean and variance."""

from functools import partial
from math import isqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, special

from cases import PADDING, Case, any_border, any_image, any_shape, in_array_order, pick


def footprint(radius, shape):
    if shape == "disc":
        square = int({1.5: 1.75, 2.5: 2.85}.get(radius[2], radius[2]) ** 2) + 1
        y, x = np.ogrid[(slice(-isqrt(square), isqrt(square) + 1),) * 2]
        return (x * x + y * y <= square)[None]
    offsets = np.ogrid[tuple(slice(-int(r), int(r) + 1) for r in radius)]
    distance = sum((d / max(r, 1)) ** 2 for d, r in zip(offsets, radius, strict=True))
    return distance <= (1 + 1e-12 if shape == "sphere" else np.inf)


def _rank(function, frame, radius, border, shape):
    """Padded by numpy, since scipy's rank filters misread borders that are wider than the image."""
    radius = in_array_order(frame, radius)
    if shape == "box":
        for axis, r in enumerate(radius):
            padded = np.pad(frame, [(r, r) if a == axis else (0, 0) for a in range(3)], PADDING[border])
            size = [2 * r + 1 if a == axis else 1 for a in range(3)]
            frame = function(padded, size).take(range(r, r + frame.shape[axis]), axis)
        return frame
    sphere = footprint(radius, shape)
    radius = [side // 2 for side in sphere.shape]
    padded = np.pad(frame, [(r, r) for r in radius], PADDING[border])
    return function(padded, footprint=sphere)[tuple(slice(r, r + n) for r, n in zip(radius, frame.shape, strict=True))]


def minimum(frame, radius, border, shape="box"):
    return _rank(ndimage.minimum_filter, frame, radius, border, shape)


def maximum(frame, radius, border, shape="box"):
    return _rank(ndimage.maximum_filter, frame, radius, border, shape)


def opening(frame, **parameters):
    return maximum(minimum(frame, **parameters), **parameters)


def closing(frame, **parameters):
    return minimum(maximum(frame, **parameters), **parameters)


def _subtract(a, b):
    if a.dtype.kind == "f":
        return a - b
    return np.maximum(a.astype(np.int64) - b, 0).astype(f"u{a.itemsize}")


def top_hat(frame, **parameters):
    return _subtract(frame, opening(frame, **parameters))


def bottom_hat(frame, **parameters):
    return _subtract(closing(frame, **parameters), frame)


def neighbours(frame, radius, border, shape="box"):
    """Each voxel's neighbourhood, along a fourth axis."""
    inside = footprint(in_array_order(frame, radius), shape)
    padded = np.pad(frame, [(side // 2,) * 2 for side in inside.shape], PADDING[border])
    return sliding_window_view(padded, inside.shape)[..., inside]


def percentile(frame, percent, **parameters):
    values = np.sort(neighbours(frame, **parameters))
    return values[..., min(int(values.shape[-1] * percent / 100), values.shape[-1] - 1)]


def median(frame, **parameters):
    return percentile(frame, 50, **parameters)


def entropy(frame, range=None, **parameters):
    levels = (
        frame if range is None else np.floor(np.clip((frame.astype("f4") - range[0]) * 255 / np.ptp(range), 0, 255))
    )
    values = neighbours(levels, **parameters)
    return sum(special.entr((values == level).mean(-1)) for level in np.unique(values)) / np.log(2)


def _bits_agree(result, expected, sample):
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-5, err_msg=str(sample))


def mode(frame, **parameters):
    """The end of the first of the longest runs among the sorted values."""
    values = np.sort(neighbours(frame, **parameters))
    place = np.arange(values.shape[-1])
    start = np.maximum.accumulate(place * (values != np.roll(values, 1, -1)), -1)
    return np.take_along_axis(values, (place - start).argmax(-1)[..., None], -1)[..., 0]


def mean(frame, radius, border, shape="box"):
    if shape == "box":
        return _rank(ndimage.uniform_filter, frame.astype(float), radius, border, shape)
    return neighbours(frame, radius, border, shape).mean(-1, float)


def variance(frame, **parameters):
    return neighbours(frame, **parameters).var(-1, float)


def _each_within_rounding(result, expected, sample):
    """Relative to each voxel's own variance. Wide integers that are all alike may leave a trace."""
    assert result.dtype == np.float32
    trace = 1e-8 if sample.images[0].dtype in (np.uint32, np.int32) else 0
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=trace, err_msg=str(sample))


def at_most(voxels):
    def images(rng, dtype, awkward):
        shape = list(any_shape(rng))
        while np.prod(shape) > voxels:
            shape[2 + np.argmax(np.multiply(shape[2:], (4, 2, 1)))] //= 2
        return any_image(rng, dtype, awkward, tuple(shape))

    return images


def _patches(voxels, rng, dtype, awkward):
    """Noise, or a few values in patches with specks, like labels."""
    image = at_most(voxels)(rng, dtype, awkward)
    if rng.random() < 0.3:
        return image
    field = ndimage.uniform_filter(rng.random(image.shape), (1, 1, 5, 5, 5)) + (rng.random(image.shape) < 0.1) / 8
    return np.where(np.isfinite(image), rng.choice(image.ravel(), 40)[(field * 32).astype(int)], image)


def _box(rng):
    return {"radius": [pick(rng, 0, 1, 2, 8, 9, 16, 17, 70) for _ in range(3)], "border": any_border(rng)}


def _long(rng):
    radius = [pick(rng, 0, 0, 1, 12) for _ in range(3)]
    radius[rng.integers(3)] = pick(rng, 9, 15, 24, 50, 64, 135, 300)
    return {"radius": radius, "border": any_border(rng)}


def _sphere(rng):
    return {"radius": [pick(rng, 0, 1, 2, 3, 5) for _ in range(3)], "shape": "sphere", "border": any_border(rng)}


def _either(rng):
    radius = [pick(rng, 0, 1, 2, 4) for _ in range(3)]
    radius[rng.integers(3)] = pick(rng, 0, 1, 2, 3, 5, 10)
    return {"radius": radius, "shape": pick(rng, "box", "sphere"), "border": any_border(rng)}


def _small_box(rng):
    return {"radius": pick(rng, [1, 1, 0], [1, 1, 1], [2, 2, 0], [2, 2, 1], [2, 2, 2]), "border": any_border(rng)}


def _few(rng):
    return {"radius": [pick(rng, 0, 1, 1, 2, 2) for _ in range(3)], "shape": "sphere", "border": any_border(rng)}


def _large(rng):
    return {
        "radius": [pick(rng, 5, 7), 6, pick(rng, 5, 6)],
        "shape": pick(rng, "box", "sphere"),
        "border": any_border(rng),
    }


def _fractional(rng):
    disc = {"radius": pick(rng, 0.5, 1, 1.5, 2, 2.5, 4.2) * np.ones(3), "shape": "disc"}
    sphere = {"radius": [pick(rng, 0, 1, 1.5, 2.3, 2.99) for _ in range(3)], "shape": "sphere"}
    return pick(rng, disc, sphere) | {"border": any_border(rng)}


def _any_percent(rng):
    return pick(rng, _either, _either, _small_box, _fractional, _large)(rng) | {
        "percent": pick(rng, 0, 10, 33.3, 50, 75, 100)
    }


def _texture(rng, image):
    return pick(rng, _either, _fractional)(rng) | ({} if image.dtype == "u1" else {"range": [-128, 127]})


CASES = [
    Case("maximum", _fractional, maximum),
    Case("percentile", _any_percent, percentile, images=at_most(1000)),
    Case("entropy", _texture, entropy, images=at_most(1500), sees_image=True, check=_bits_agree),
    Case("minimum", _box, minimum),
    Case("minimum", _sphere, minimum),
    Case("maximum", _box, maximum),
    Case("maximum", _long, maximum),
    Case("maximum", _sphere, maximum),
    Case("open", _either, opening, images=at_most(10_000)),
    Case("close", _either, closing, images=at_most(10_000)),
    Case("top-hat", _box, top_hat),
    Case("top-hat", _sphere, top_hat),
    Case("bottom-hat", _either, bottom_hat, images=at_most(10_000)),
    Case("median", _small_box, median, images=at_most(10_000)),
    Case("median", _few, median, images=at_most(10_000)),
    Case("median", _either, median, images=at_most(3000)),
    Case("median", _large, median, images=at_most(600)),
    Case("mode", _either, mode, images=partial(_patches, 3000)),
    Case("mode", _large, mode, images=partial(_patches, 400)),
    Case("mean", _box, mean, 1e-6),
    Case("mean", _long, mean, 1e-6),
    Case("mean", _sphere, mean, 1e-6, images=at_most(10_000)),
    Case("variance", _either, variance, images=at_most(10_000), check=_each_within_rounding),
]
