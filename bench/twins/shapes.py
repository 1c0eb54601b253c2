"""Reconstruction, splitting, skeletons, neighbours and the shapes of objects, beside scikit-image."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import graph, measure, morphology, segmentation

from twins.labels import ALL_AROUND, same_count
from twins.twin import Twin


def _split(mask: NDArray[Any]) -> Any:
    distance = ndimage.distance_transform_edt(mask)
    summits = morphology.local_maxima(morphology.reconstruction(distance - 0.5, distance))
    return segmentation.watershed(-distance, measure.label(summits), ALL_AROUND, mask=mask)


def _among_the_peaks(ours: NDArray[Any], theirs: NDArray[Any]) -> None:
    """The peer marks all of equal peaks."""
    np.testing.assert_array_less(0, theirs[ours > 0])
    np.testing.assert_allclose(ours.sum(), ndimage.label(theirs, ALL_AROUND)[1], rtol=0.05)


def _same_topology(ours: NDArray[Any], theirs: NDArray[Any]) -> None:
    """The peer deletes some small objects whole."""
    np.testing.assert_allclose(measure.euler_number(ours), measure.euler_number(theirs), rtol=0.1)


def _medians(labels: NDArray[Any], image: NDArray[Any]) -> Any:
    return [np.median(region.image_intensity[region.image]) for region in measure.regionprops(labels, image)]


TWINS = (
    Twin("grey-reconstruct", {}, morphology.reconstruction, ("lowered", "image"), target=5),
    Twin(
        "local-maxima",
        {"prominence": 300},
        lambda image: morphology.h_maxima(image, 301),
        ("image",),
        _among_the_peaks,
        5,
    ),
    Twin("split", {}, _split, ("mask",), same_count, 5),
    Twin("skeletonize", {}, morphology.skeletonize, ("mask",), _same_topology, 5),
    Twin(
        "branches",
        {},
        lambda lines: measure.label(lines * (ndimage.correlate(lines, ALL_AROUND, mode="constant") <= 3)).max(),
        ("skeleton",),
        lambda ours, theirs: np.testing.assert_equal(len(ours), theirs),
    ),
    Twin(
        "neighbours",
        {},
        graph.RAG,
        ("cells",),
        lambda ours, theirs: np.testing.assert_equal(len(ours), 2 * sum(0 not in edge for edge in theirs.edges)),
        5,
    ),
    Twin(
        "measure",
        {"feret": "yes"},
        lambda labels: measure.regionprops_table(labels, properties=["feret_diameter_max"])["feret_diameter_max"],
        ("labels",),
        lambda ours, theirs: np.testing.assert_allclose(ours["feret"], theirs, atol=1.5),
        5,
    ),
    Twin(
        "measure",
        {"image": "@1", "median": "yes"},
        _medians,
        ("labels", "image"),
        lambda ours, theirs: np.testing.assert_equal(ours["median"], theirs),
        5,
    ),
)
