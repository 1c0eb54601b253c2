"""The rolling ball, as an opening by scipy."""

import numpy as np
from scipy import ndimage

from cases import Case, pick
from families import rank


def _opening(plane, heights):
    """The ball may lie partly outside."""
    half = len(heights) // 2
    shape = {"footprint": heights >= 0, "structure": np.maximum(heights, 0), "mode": "constant"}
    centres = ndimage.grey_erosion(np.pad(plane, half, constant_values=np.inf), cval=np.inf, **shape)
    return ndimage.grey_dilation(centres, cval=-np.inf, **shape)[half : half + len(plane), half : half + plane.shape[1]]


def _heights(radius, half, outside):
    y, x = np.ogrid[(slice(-half, half + 1),) * 2]
    square = radius**2 - x * x - y * y
    return np.where(square >= 0, np.sqrt(np.abs(square)), outside)


def _enlarged(lines, shrink, length):
    """Along the first axis: linear between the centres of the blocks, and beyond the last."""
    place = (np.arange(length) + 0.5) / shrink - 0.5
    first = np.clip(np.floor(place), 0, max(len(lines) - 2, 0)).astype(int)
    return lines[first] + (place - first)[:, None] * (lines[np.minimum(first + 1, len(lines) - 1)] - lines[first])


def _background(plane, radius, method):
    if method == "exact":
        return _opening(plane, _heights(radius, int(radius), -1))
    shrink, trim = next(
        row[1:] for row in ((10, 1, 24), (30, 2, 24), (100, 4, 32), (np.inf, 8, 40)) if radius <= row[0]
    )
    small = ndimage.uniform_filter(plane, 3, mode="nearest")
    for axis in range(2):
        small = np.minimum.reduceat(small, np.arange(0, plane.shape[axis], shrink), axis)
    radius = max(radius / shrink, 1)
    small = _opening(small, _heights(radius, int(radius - int(trim * radius) // 100 + 0.5), 0))
    return _enlarged(_enlarged(small, shrink, len(plane)).T, shrink, plane.shape[1]).T


def rolling_ball(frame, radius, method, light_background):
    sign = -1 if light_background == "yes" else 1
    result = np.array([plane - sign * _background(sign * plane, radius, method) for plane in frame.astype(float)])
    if frame.dtype not in ("u1", "u2"):
        return result
    white = np.iinfo(frame.dtype).max
    return np.clip(result + white * (sign < 0), 0, white)


def _agrees(result, expected, sample):
    image = sample.images[0]
    rounded = image.dtype in ("u1", "u2")
    assert result.dtype == (image.dtype if rounded else "f4"), sample
    slack = 2e-6 * (np.abs(image.astype(float)).max() + 30) + 0.5 * rounded
    np.testing.assert_allclose(result, expected, rtol=0, atol=slack, err_msg=str(sample))


def _any_ball(rng):
    radius, method = pick(rng, (1, "exact"), (5.5, "exact"), *((radius, "imagej") for radius in (3, 10, 17.5, 40, 104)))
    return {"radius": radius, "method": method, "light_background": pick(rng, "no", "yes")}


CASES = [Case("rolling-ball", _any_ball, rolling_ball, images=rank.at_most(5000), check=_agrees)]
