"""Percentiles, entropy, local thresholds and the rolling ball, beside scikit-image."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage import filters, morphology, restoration
from skimage.filters import rank

from twins.labels import nearly_all_agree
from twins.twin import Twin

INSIDE = np.s_[:, 30:-30, 30:-30]
DISC = morphology.disk(5)
ROUND = {"radius": "5,5,0", "shape": "sphere"}


def by_plane(function: Callable[..., Any], **options: object) -> Callable[[NDArray[Any]], Any]:
    return lambda image: np.array([function(plane, **options) for plane in image])


def _close_inside(ours: NDArray[Any], theirs: NDArray[Any]) -> None:
    """scikit-image leaves out what lies beyond the edge."""
    np.testing.assert_allclose(ours[INSIDE], theirs[INSIDE], atol=1e-3)


def _above(function: Callable[..., Any], plane: NDArray[Any], **options: object) -> Any:
    return plane > function(plane, window_size=31, **options)


def _less_background(plane: NDArray[Any]) -> Any:
    """scikit-image takes the height of the ball's centre, where voxmill takes its surface: half of the work."""
    return plane - restoration.rolling_ball(plane, radius=15)


def _is_an_opening(ours: NDArray[Any], theirs: NDArray[Any]) -> None:
    np.testing.assert_array_less(ours, theirs + 1e-2)
    np.testing.assert_array_less(-1e-2, ours)


LOCAL = {"radius": "15,15,0", "border": "mirror"}
TWINS = (
    Twin(
        "percentile",
        {"percent": 10} | ROUND,
        by_plane(rank.percentile, footprint=DISC, p0=0.1),
        ("bytes",),
        _close_inside,
        5,
    ),
    Twin("entropy", ROUND, by_plane(rank.entropy, footprint=DISC), ("bytes",), _close_inside, 5),
    Twin(
        "local-threshold",
        {"method": "sauvola"} | LOCAL,
        by_plane(partial(_above, filters.threshold_sauvola), k=0.5, r=128),
        ("bytes",),
        nearly_all_agree,
        5,
    ),
    Twin(
        "local-threshold",
        {"method": "niblack"} | LOCAL,
        by_plane(partial(_above, filters.threshold_niblack), k=-0.2),
        ("image",),
        nearly_all_agree,
        5,
    ),
    Twin("rolling-ball", {"radius": 15, "method": "exact"}, by_plane(_less_background), ("floats",), _is_an_opening, 5),
)
