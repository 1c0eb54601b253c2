"""Thresholds."""

import numpy as np
from skimage import filters

from cases import Case, pick


def after_bin(values, centre, top):
    """`top` is where the next bin starts."""
    if values.dtype.kind != "f":
        return max(centre, np.ceil(top) - 1)
    exact = values.astype(float)
    lower, upper = ((exact >= 2 * centre - top) & (exact <= centre)).sum(), ((exact > centre) & (exact < top)).sum()
    return np.nextafter(top, -np.inf) if upper >= 10 * (lower + 1) else centre


def threshold_value(values, method):
    exact = values.astype(float).ravel()
    low, span = exact.min(), np.ptp(exact)
    if span == 0 or method == "mean":
        return exact.mean()
    if method == "otsu" and (values.dtype.kind == "f" or span > 255):
        counts = np.bincount(np.floor(255 * (exact - low) / span + 0.5).astype(int))
        k = filters.threshold_otsu(hist=(counts.astype(float), np.arange(256.0)))
        return after_bin(values, low + k * span / 255, low + (k + 0.5) * span / 255)
    by_value = values.dtype.kind != "f" and span < 65536
    if method == "li" and not by_value:
        bins = np.floor(65535 * (exact - low) / span + 0.5).astype(np.int64)
        return low + filters.threshold_li(bins) * span / 65535
    function = getattr(filters, f"threshold_{method}")
    if by_value:
        return low + function((exact - low).astype(np.int64))
    return after_bin(values, function(exact), function(exact) + span / 512)


def threshold(frame, value=None, method=None):
    if method is None:
        return (frame > (value if frame.dtype.kind == "f" else np.float64(value))).astype(np.uint8)
    return (frame.astype(float) > threshold_value(frame, method)).astype(np.uint8)


def _fixed(rng):
    return {"value": pick(rng, -1e12, -3, 0, 0.1, 57.5, 100, 1e12)}


def _automatic(rng):
    return {"method": pick(rng, "otsu", "otsu", "yen", "li", "triangle", "isodata", "mean")}


CASES = [
    Case("threshold", _fixed, threshold),
    Case("threshold", _automatic, threshold),
]
