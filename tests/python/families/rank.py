"""Rank filters."""

import numpy as np
from scipy import ndimage

from cases import PADDING, Case, any_border, in_array_order, pick


def _rank(function, frame, radius, border, shape):
    """Padded by numpy, since scipy's rank filters misread borders that are wider than the image."""
    radius = in_array_order(frame, radius)
    if shape == "box":
        for axis, r in enumerate(radius):
            padded = np.pad(frame, [(r, r) if a == axis else (0, 0) for a in range(3)], PADDING[border])
            size = [2 * r + 1 if a == axis else 1 for a in range(3)]
            frame = function(padded, size).take(range(r, r + frame.shape[axis]), axis)
        return frame
    offsets = np.ogrid[tuple(slice(-r, r + 1) for r in radius)]
    sphere = sum((d / max(r, 1)) ** 2 for d, r in zip(offsets, radius, strict=True)) <= 1 + 1e-12
    padded = np.pad(frame, [(r, r) for r in radius], PADDING[border])
    return function(padded, footprint=sphere)[tuple(slice(r, r + n) for r, n in zip(radius, frame.shape, strict=True))]


def minimum(frame, radius, border, shape="box"):
    return _rank(ndimage.minimum_filter, frame, radius, border, shape)


def maximum(frame, radius, border, shape="box"):
    return _rank(ndimage.maximum_filter, frame, radius, border, shape)


def top_hat(frame, **parameters):
    opened = maximum(minimum(frame, **parameters), **parameters)
    if frame.dtype.kind == "f":
        return frame - opened
    limits = np.iinfo(frame.dtype)
    return np.clip(frame.astype(np.int64) - opened, limits.min, limits.max).astype(frame.dtype)


def _box(rng):
    return {"radius": [pick(rng, 0, 1, 2, 8, 9, 16, 17, 70) for _ in range(3)], "border": any_border(rng)}


def _sphere(rng):
    return {"radius": [pick(rng, 0, 1, 2, 3, 5) for _ in range(3)], "shape": "sphere", "border": any_border(rng)}


CASES = [
    Case("minimum", _box, minimum),
    Case("minimum", _sphere, minimum),
    Case("maximum", _box, maximum),
    Case("maximum", _sphere, maximum),
    Case("top-hat", _box, top_hat),
    Case("top-hat", _sphere, top_hat),
]
