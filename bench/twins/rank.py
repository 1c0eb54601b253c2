"""Rank filters, the mean and the variance."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import rank
from skimage.morphology import ball

from twins.twin import Twin


def _box(operation: str, radius: int, peer: Callable[..., Any], image: str = "floats", agreement: float = 0) -> Twin:
    return Twin(operation, {"radius": radius}, partial(peer, size=2 * radius + 1, mode="nearest"), (image,), agreement)


def _sphere(operation: str, radius: int, peer: Callable[..., Any], image: str = "floats", agreement: float = 0) -> Twin:
    in_ball = partial(peer, footprint=ball(radius), mode="nearest")
    return Twin(operation, {"radius": radius, "shape": "sphere"}, in_ball, (image,), agreement)


def _mean(image: NDArray[Any], footprint: NDArray[Any], mode: str) -> Any:
    return ndimage.correlate(image, footprint / footprint.sum(), mode=mode)


def _variance(mean: Callable[..., Any], image: NDArray[Any], **options: object) -> Any:
    wide = image.astype(np.float64)
    return mean(wide * wide, **options) - mean(wide, **options) ** 2


def _modal(labels: NDArray[Any]) -> Any:
    """scikit-image leaves out what lies beyond the edge."""
    padded = np.pad(labels.astype(np.min_scalar_type(labels.max())), 2, "edge")
    return rank.modal(padded, np.ones((5, 5, 5), np.uint8))[2:-2, 2:-2, 2:-2]


TWINS = [
    _box("minimum", 1, ndimage.minimum_filter, "image"),
    _box("maximum", 20, ndimage.maximum_filter),
    _sphere("maximum", 2, ndimage.maximum_filter),
    _box("open", 3, ndimage.grey_opening),
    _box("close", 3, ndimage.grey_closing, "mask"),
    _box("top-hat", 10, ndimage.white_tophat, "image"),
    _box("bottom-hat", 10, ndimage.black_tophat, "image"),
    _box("median", 1, ndimage.median_filter, "image"),
    _box("median", 2, ndimage.median_filter),
    _sphere("median", 1, ndimage.median_filter),
    _sphere("median", 3, ndimage.median_filter),
    _sphere("median", 3, ndimage.median_filter, "image"),
    Twin("mode", {"radius": 2}, _modal, ("labels",)),
    _box("mean", 2, ndimage.uniform_filter, agreement=1e-6),
    _box("mean", 20, ndimage.uniform_filter, agreement=1e-6),
    _sphere("mean", 2, _mean, agreement=1e-6),
    _box("variance", 2, partial(_variance, ndimage.uniform_filter), agreement=1e-5),
    _box("variance", 20, partial(_variance, ndimage.uniform_filter), agreement=1e-5),
    _box("variance", 50, partial(_variance, ndimage.uniform_filter), agreement=1e-5),
    _sphere("variance", 2, partial(_variance, _mean), agreement=1e-5),
]
