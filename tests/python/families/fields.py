"""Sampling by fields of positions, and what is built on it."""

import numpy as np
from scipy import ndimage

from cases import Case, any_image, any_shape, pick
from families import rank

MODES = {"zero": "grid-constant", "nearest": "nearest"}


def _sampling(rng):
    return {"interpolation": pick(rng, "nearest", "linear"), "border": pick(rng, *MODES)}


def sampled(frame, positions, interpolation, border):
    if interpolation == "nearest":
        positions = np.floor(np.add(positions, 0.5))
    values = ndimage.map_coordinates(frame.astype(float), positions, order=1, mode=MODES[border])
    return values.astype(frame.dtype if interpolation == "nearest" else "f4")


def _agrees(result, expected, sample):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), sample
    slack = 1e-6 * np.abs(sample.images[0].astype(float)).max() * (sample.parameters["interpolation"] == "linear")
    np.testing.assert_allclose(result, expected, rtol=0, atol=slack, err_msg=str(sample))


def _field(rng, shape, awkward):
    """Smooth or rough, and with positions on whole and half voxels."""
    noise = ndimage.gaussian_filter(rng.normal(size=shape), (0, 0, *[pick(rng, 0, 3)] * 3))
    field = (np.rint(noise * pick(rng, 8, 100)) / 4 + pick(rng, 0, 0.3, -2)).astype("f4")
    if awkward:
        field.flat[rng.integers(field.size, size=3)] = pick(rng, np.nan, np.nan, np.inf), np.nan, pick(rng, 0, -1e30)
    return field


def _displaced(rng, dtype, awkward):
    image = any_image(rng, dtype, awkward)
    return [image, *(_field(rng, (1, 1, *image.shape[2:]), awkward) for _ in range(3))]


def _by_displacements(rng):
    return _sampling(rng)


def warp(frame, dx, dy, dz, **sampling):
    return sampled(frame, np.indices(frame.shape) + np.array([dz, dy, dx], float), **sampling)


def _placed(rng, dtype, awkward):
    image, shape = any_image(rng, dtype, awkward), (1, 1, *any_shape(rng)[2:])
    ramps = np.tensordot(rng.uniform(-0.3, 1, (3, 3)), np.indices(shape)[2:], 1)
    return [image, *(_field(rng, shape, awkward) + ramp.astype("f4") for ramp in ramps)]


def _by_positions(rng):
    return _sampling(rng)


def read_at(images, x, y, z, **sampling):
    positions = np.array([z[0, 0], y[0, 0], x[0, 0]], float)
    return np.array([[sampled(frame, positions, **sampling) for frame in time] for time in images])


def _unrolled(rng):
    return {
        "to": pick(rng, "polar", "radial", "cylinder", "sphere"),
        "angles": pick(rng, 4, 37, 90),
        "radius": pick(rng, 3, 20),
        "interpolation": "linear",
        "border": pick(rng, *MODES),
    }


def reslice(frame, to, angles, radius, **sampling):
    thirds = (angles + 1) // 2 if to == "sphere" else len(frame)
    r, turn, third = np.indices((radius + 1, angles, thirds), float)
    tilt, turn = (third + 0.5) * np.pi / thirds, turn * 2 * np.pi / angles
    across = r * np.sin(tilt) if to == "sphere" else r
    z, y, x = (np.array(frame.shape) - 1) / 2
    positions = z + r * np.cos(tilt) if to == "sphere" else third, y + across * np.sin(turn), x + across * np.cos(turn)
    order = {"polar": (2, 1, 0), "radial": (1, 2, 0)}.get(to, (0, 2, 1))
    return sampled(frame, positions, **sampling).transpose(order)


def _in_focus(rng):
    return {"radius": pick(rng, 1, 3), "sigma": pick(rng, 0, 2)}


def extended_focus(frame, radius, sigma):
    """The values of the planes that are the sharpest, to rounding; NaN for the others."""
    sharpness = rank.variance(frame, radius=[radius, radius, 0], shape="sphere", border="nearest")
    sharpness = ndimage.gaussian_filter(sharpness, (0, sigma, sigma), mode="nearest")
    return np.where(sharpness >= sharpness.max(0) * (1 - 1e-4), frame, np.nan)


def _is_among(result, expected, sample):
    assert (result.dtype, result.shape[2]) == (sample.images[0].dtype, 1), sample
    assert (result == expected).any(2).all(), sample


CASES = [
    Case("warp", _by_displacements, warp, images=_displaced, named=("dx", "dy", "dz"), check=_agrees),
    Case("warp", _by_positions, read_at, images=_placed, named=("x", "y", "z"), by_frame=False, check=_agrees),
    Case("reslice", _unrolled, reslice, 1e-4, images=lambda *given: any_image(*given)[..., :20, :40, :70]),
    Case("extended-focus", _in_focus, extended_focus, images=rank.at_most(10_000), check=_is_among),
]
