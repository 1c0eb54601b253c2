"""Thresholds."""

import numpy as np
from skimage import filters

from cases import Case, pick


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


def _fixed(rng):
    return {"value": pick(rng, -1e12, -3, 0, 0.1, 57.5, 100, 1e12)}


def _automatic(rng):
    return {"method": pick(rng, "otsu", "otsu", "yen", "li", "triangle", "isodata", "mean")}


CASES = [
    Case("threshold", _fixed, threshold),
    Case("threshold", _automatic, threshold),
]
