"""Thresholds."""

import numpy as np
from skimage import filters

from cases import Case, any_border, pick
from families import rank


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


def local_threshold(frame, method, **around):
    """By how much each voxel passes, over the largest value."""
    a = frame.astype(float)
    if method in ("sauvola", "phansalkar") and frame.dtype != "u1":
        a = 255 * (a - a.min()) / (np.ptp(a) or np.inf)
    values = rank.neighbours(a, **around)
    mean, deviation = values.mean(-1), values.std(-1)
    level = {
        "sauvola": lambda: mean * (1 + 0.5 * (deviation / 128 - 1)),
        "niblack": lambda: mean + 0.2 * deviation,
        "phansalkar": lambda: mean * (1 + 2 * np.exp(-10 * mean / 255) + 0.25 * (deviation / 255 / 0.5 - 1)),
        "mean": lambda: mean,
        "median": lambda: np.median(values, -1),
        "mid-grey": lambda: (values.min(-1) + values.max(-1)) / 2,
    }[method]()
    return (a - level) / (np.abs(a).max() or 1)


def _same_unless_close(result, margins, sample):
    assert (result.dtype, result.shape) == (np.uint8, margins.shape), sample
    assert np.all((result == (margins > 0)) | (np.abs(margins) < 1e-6)), sample


def _local(rng):
    return {
        "method": pick(rng, "sauvola", "niblack", "phansalkar", "mean", "median", "mid-grey"),
        "radius": [pick(rng, 1, 3)] * 2 + [pick(rng, 0, 1)],
        "shape": pick(rng, "box", "disc"),
        "border": any_border(rng),
    }


CASES = [
    Case("local-threshold", _local, local_threshold, images=rank.at_most(4000), check=_same_unless_close),
    Case("threshold", _fixed, threshold),
    Case("threshold", _automatic, threshold),
]
