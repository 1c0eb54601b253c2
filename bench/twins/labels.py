"""Masks, labels and tables."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import filters, graph, measure, metrics, morphology, segmentation

from twins.twin import Twin

ALL_AROUND = np.ones((3, 3, 3), bool)
PROPERTIES = ("label", "area", "centroid", "bbox", "inertia_tensor_eigvals")
INTENSITIES = ("intensity_mean", "intensity_std", "intensity_min", "intensity_max", "centroid_weighted")


def nearly_all_agree(ours: NDArray[Any], theirs: NDArray[Any]) -> None:
    """The peer breaks exact ties by the order of its queue."""
    if (share := np.mean(ours == theirs)) < 0.98:
        raise RuntimeError(f"only {share:.1%} of the voxels agree")


def same_measurements(ours: NDArray[Any], theirs: Any) -> None:
    for own, other in (("voxels", "area"), ("centroid_x", "centroid-2"), ("mean", "intensity_mean")):
        np.testing.assert_allclose(ours[own], theirs[other], rtol=1e-5)


def same_count(ours: NDArray[Any], theirs: NDArray[Any]) -> None:
    np.testing.assert_allclose(ours.max(), theirs.max(), rtol=0.01)
    nearly_all_agree(ours > 0, theirs > 0)


def regions(labels: NDArray[Any], image: NDArray[Any]) -> Any:
    return measure.regionprops_table(labels, image, PROPERTIES + INTENSITIES)


def voronoi_otsu(image: NDArray[Any], spot_sigma: float = 4, outline_sigma: float = 1) -> Any:
    """As scikit-image's users write it: the seeds grow by a watershed of the flat mask."""
    spots, outlines = (
        ndimage.gaussian_filter(image, sigma, output=np.float32, mode="nearest")
        for sigma in (spot_sigma, outline_sigma)
    )
    mask = outlines > filters.threshold_otsu(outlines)
    seeds, _ = ndimage.label(mask & (spots == ndimage.maximum_filter(spots, 3)))
    return segmentation.watershed(mask, seeds, mask=mask)


def _threshold(method: str) -> Twin:
    function = getattr(filters, f"threshold_{method}")
    return Twin("threshold", {"method": method}, lambda image: image > function(image), ("image",), nearly_all_agree)


def _interior(labels: NDArray[Any]) -> Any:
    return labels * (
        ndimage.minimum_filter(labels, 5, mode="nearest") == ndimage.maximum_filter(labels, 5, mode="nearest")
    )


def _large_and_inside(labels: NDArray[Any]) -> Any:
    return segmentation.clear_border(labels * (np.bincount(labels.ravel()) >= 1500)[labels])


def _same_peaks(ours: NDArray[Any], theirs: NDArray[Any]) -> None:
    np.testing.assert_equal(ours.sum(), ndimage.label(theirs, ALL_AROUND)[1])


TWINS = (
    *map(_threshold, ("otsu", "yen", "li", "triangle", "isodata", "mean")),
    Twin("local-maxima", {}, morphology.local_maxima, ("image",), _same_peaks),
    Twin("fill-holes", {}, ndimage.binary_fill_holes, ("mask",)),
    Twin("distance", {}, ndimage.distance_transform_edt, ("mask",), 1e-7),
    Twin("label", {}, lambda mask: ndimage.label(mask, ALL_AROUND)[0], ("mask",)),
    Twin(
        "watershed",
        {},
        segmentation.watershed,
        ("floats", "seeds"),
        lambda ours, theirs: np.testing.assert_equal(np.unique(ours), np.unique(theirs)),
    ),
    Twin(
        "watershed",
        {"mask": "@2"},
        lambda image, seeds, mask: segmentation.watershed(image, seeds, mask=mask),
        ("floats", "seeds", "mask"),
        nearly_all_agree,
    ),
    Twin("voronoi-otsu", {"spot-sigma": 4, "outline-sigma": 1}, voronoi_otsu, ("image",), same_count),
    Twin(
        "expand-labels",
        {"radius": 5},
        lambda labels: segmentation.expand_labels(labels, 5),
        ("labels",),
        nearly_all_agree,
    ),
    Twin("erode-labels", {"radius": 2}, _interior, ("labels",)),
    Twin("label-edges", {}, lambda labels: labels * segmentation.find_boundaries(labels, mode="inner"), ("labels",)),
    Twin("filter-labels", {"min-size": 1500, "drop-border": "yes"}, _large_and_inside, ("labels",)),
    Twin("relabel", {}, lambda labels: segmentation.relabel_sequential(labels)[0], ("labels",)),
    Twin("measure", {"image": "@1"}, regions, ("labels", "image"), same_measurements),
    Twin(
        "histogram",
        {},
        lambda image: np.histogram(image, 256)[0],
        ("image",),
        lambda ours, theirs: np.testing.assert_equal(ours["count"], theirs),
    ),
    Twin(
        "touching",
        {},
        graph.RAG,
        ("labels",),
        lambda ours, theirs: np.testing.assert_equal(len(ours), sum(0 not in edge for edge in theirs.edges)),
    ),
    Twin(
        "overlap",
        {},
        metrics.contingency_table,
        ("labels", "shifted"),
        lambda ours, theirs: np.testing.assert_equal(ours["voxels_shared"].sum(), theirs.toarray()[1:, 1:].sum()),
    ),
)
