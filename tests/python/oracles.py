"""What each operation should give for one frame, by scipy, scikit-image or its formula. Triples are x, y, z."""

import numpy as np
from scipy import ndimage
from skimage import filters

PADDING = {"nearest": "edge", "reflect": "symmetric", "mirror": "reflect", "zero": "constant"}


def _in_array_order(frame, triple):
    """An image of one plane is filtered in two dimensions."""
    x, y, z = triple
    return (z if len(frame) > 1 else 0, y, x)


def gaussian(frame, border, sigma=None, fwhm=None, order=(0, 0, 0)):
    sigma = np.divide(fwhm, np.sqrt(8 * np.log(2))) if sigma is None else sigma
    mode = "constant" if border == "zero" else border
    return ndimage.gaussian_filter(frame.astype(float), _in_array_order(frame, sigma), order[::-1], mode=mode)


def _rank(function, frame, radius, border, shape):
    """Padded by numpy, since scipy's rank filters misread borders that are wider than the image."""
    radius = _in_array_order(frame, radius)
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


def threshold_value(values, method):
    exact = values.astype(float).ravel()
    low, span = exact.min(), np.ptp(exact)
    if span == 0 or method == "mean":
        return exact.mean()
    if method == "otsu":
        counts = np.bincount(np.floor(255 * (exact - low) / span + 0.5).astype(int))
        return low + filters.threshold_otsu(hist=(counts.astype(float), np.arange(256.0))) * span / 255
    by_value = values.dtype.kind != "f" and span < 65536
    if method == "li" and not by_value:
        bins = np.floor(65535 * (exact - low) / span + 0.5).astype(np.int64)
        return low + filters.threshold_li(bins) * span / 65535
    function = getattr(filters, f"threshold_{method}")
    return low + function((exact - low).astype(np.int64)) if by_value else function(exact)


def threshold(frame, value=None, method=None):
    if method is None:
        return (frame > (value if frame.dtype.kind == "f" else np.float64(value))).astype(np.uint8)
    return (frame.astype(float) > threshold_value(frame, method)).astype(np.uint8)
