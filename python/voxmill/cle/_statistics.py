"""Measurements of labels, as dictionaries with an array for each property and an element for each label."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import UsageError
from .._recipes import Recipe
from .._values import Table
from ._array import Array, push
from ._creation import ones
from ._table import run

__all__ = [
    "labels_neighbors_statistics",
    "labels_statistics",
    "parametric_map",
    "percentile",
    "push_regionprops_column",
    "statistics_of_background_and_labelled_pixels",
    "statistics_of_image",
    "statistics_of_labelled_neighbors",
    "statistics_of_labelled_pixels",
]

Statistics = dict[str, NDArray[Any]]
# From CLIJ2's names for the columns, in lower case.
RENAMED = (
    ("identifier", "label"),
    ("pixel_count", "area"),
    ("max_mean", "mean_max"),
    ("minimum", "min"),
    ("maximum", "max"),
    ("bounding_box_end", "bbox_max"),
    *((f"bounding_box_{axis}", f"bbox_min_{axis}") for axis in "xyz"),
    ("bounding_box", "bbox"),
)
POINT_LISTS = (
    "centroids_of_labels",
    "label_centroids_to_pointlist",
    "labelled_spots_to_pointlist",
    "spots_to_pointlist",
)
TOUCH_PORTIONS = (0, 0.16, 0.2, 0.33, 0.5, 0.75)


def property_of(column: str) -> str:
    column = column.lower()
    for old, new in RENAMED:
        column = column.replace(old, new)
    return column


def perhaps_empty(function: Callable[..., Any]) -> Callable[..., Any]:
    """An Array is never empty, so a list without points is one of NumPy."""

    @functools.wraps(function)
    def list_points(*values: Any, **named: Any) -> Any:
        try:
            return function(*values, **named)
        except UsageError as error:
            if "there are no labels" not in str(error):
                raise
        return np.empty((3, 0), np.float32)

    return list_points


def labels_statistics(label: Any = None, intensity: Any = None, include_background: bool = False) -> Statistics:
    """For each number up to the highest label. One that is absent has an area of 0, and otherwise NaN."""
    if label is None and intensity is None:
        raise UsageError("give labels, an image, or both")
    image = push(label if intensity is None else intensity)
    labels = ones(image.shape, np.uint8) if label is None else push(label)
    if labels.shape != image.shape:
        raise UsageError(f"the labels have the shape {labels.shape}, but the image has {image.shape}")
    handle = run("_statistics", image, labels, include_background)
    rows = Table(Recipe(lambda _session: handle)).read()
    found = {property_of(column): rows[column].copy() for column in rows.dtype.names or ()}
    return found | {"label": found["label"].astype(int), "original_label": found["label"].astype(int)}


def statistics_of_labelled_pixels(intensity: Any = None, label: Any = None) -> Statistics:
    return labels_statistics(label, intensity)


def statistics_of_background_and_labelled_pixels(intensity: Any = None, label: Any = None) -> Statistics:
    return labels_statistics(label, intensity, True)


def statistics_of_image(intensity: Any) -> Statistics:
    return labels_statistics(None, intensity)


def push_regionprops_column(regionprops: Mapping[str, Any], column: str) -> Array:
    return push([regionprops[column]], np.float32)


def parametric_map(
    labels: Any, properties: Mapping[str, Any], output_image: Any = None, property: str = "label"
) -> Any:
    """Each label gets its value of the property, and the background 0."""
    if property.lower() not in properties:
        raise UsageError(f"there is no property {property!r}. There are {', '.join(properties)}")
    image, values = push(labels), np.asarray(properties[property.lower()], np.float32)
    highest = int(image.max())
    numbers = np.asarray(
        properties["label"] if "label" in properties else np.arange(-len(values), 0) + highest + 1, int
    )
    vector = np.full(max(highest, numbers.max(initial=0)) + 1, np.nan, np.float32)
    vector[numbers], vector[0] = values, 0
    return run("replace_values", image, vector, output_image)


def percentile(input_image: Any, percentile: float = 50) -> float:
    """Interpolated in a histogram of 256 bins, and rounded for integers."""
    image = push(input_image)
    if not 0 <= percentile <= 100:
        raise UsageError(f"percentile is {percentile}, but must be from 0 to 100")
    levels = np.linspace(image.min(), image.max(), 256)
    counts = run("histogram", image, None, 256, levels[0], levels[-1]).get().astype(float)
    totals = counts.cumsum()
    wanted = totals[-1] * percentile / 100
    place = int(np.searchsorted(totals, wanted))
    value = levels[place] - (levels[place] - levels[max(place - 1, 0)]) * (totals[place] - wanted) / counts[place]
    return float(value if image.dtype.kind == "f" else np.floor(value + 0.5))


def of_contacts(labels: Array, distances: NDArray[Any]) -> tuple[Statistics, NDArray[Any]]:
    """Also gives the share of each label's surface, by column, that each other one has."""
    faces = run("generate_touch_count_matrix", labels).get().astype(float).reshape(len(distances) + 1, -1)
    portions, faces = (faces / faces.sum(axis=0).clip(1))[1:, 1:], faces[1:, 1:]
    touching = faces > 0
    found = {"touching_neighbor_count": touching.sum(axis=0), "touch_count_sum": faces.sum(axis=0)}
    for name, values in {
        "distance_of_touching_neighbors": distances,
        "touch_count": faces,
        "touch_portion": portions,
    }.items():
        found[f"minimum_{name}"] = np.ma.array(values, mask=~touching).min(axis=0).filled(0)
        found[f"maximum_{name}"] = values.max(axis=0, where=touching, initial=0)
    least, most = (found[f"{end}_distance_of_touching_neighbors"] for end in ("minimum", "maximum"))
    found["average_distance_of_touching_neighbors"] = distances.sum(axis=0, where=touching) / touching.sum(axis=0).clip(
        1
    )
    found["max_min_distance_ratio_of_touching_neighbors"] = most / np.where(least, least, np.nan)
    return found, portions


def distances_between(labels: Array) -> NDArray[Any]:
    centroids = run("centroids_of_labels", labels)
    distances: NDArray[Any] = run("generate_distance_matrix", centroids, centroids).get()[1:, 1:].astype(float)
    np.fill_diagonal(distances, np.nan)
    return distances


def labels_neighbors_statistics(
    label: Any,
    proximal_distances: Sequence[float] = (10, 20, 40, 80, 160),
    nearest_neighbor_ns: Sequence[int] = (1, 2, 3, 4, 5, 6, 7, 8, 10, 20),
    dilation_radii: Sequence[int] = (5, 10),
    include_background: bool = False,
) -> Statistics:
    """It holds matrices with a row and a column for each label, on the host."""
    labels = push(label)
    if labels.max() < 1:
        one = labels_neighbors_statistics(
            [0, 1], proximal_distances, nearest_neighbor_ns, dilation_radii, include_background
        )
        return {name: values[:-1] for name, values in one.items()}
    distances = distances_between(labels)
    found, portions = of_contacts(labels, distances)
    found = {"label": np.arange(len(distances)) + 1} | found
    for limit in proximal_distances:
        found[f"proximal_neighbor_count_d{limit}"] = (distances <= limit).sum(axis=0)
    ordered = np.ma.masked_invalid(np.sort(distances, axis=0))
    for count in nearest_neighbor_ns:
        found[f"maximum_distance_of_n{count}_nearest_neighbors"] = ordered[:count].max(axis=0).filled(np.nan)
        found[f"average_distance_of_n{count}_nearest_neighbors"] = ordered[:count].mean(axis=0).filled(np.nan)
    found["distance_to_most_distant_other"] = ordered.max(axis=0).filled(np.nan)
    for share in TOUCH_PORTIONS:
        for spelling in (f"{share}", f"{share:f}"):  # the prototype's, and pyclesperanto's
            found[f"touch_portion_above_{spelling}_neighbor_count"] = (portions > share).sum(axis=0)
    found["standard_deviation_touch_portion"] = run("standard_deviation_touch_portion", labels).get()[1:]
    for radius in dilation_radii:
        dilated = run("dilate_labels", labels, radius=radius)
        more = of_contacts(dilated, distances_between(dilated))[0]
        found |= {f"{name}_dilated_r_{radius}": values for name, values in more.items()}
    return {name: np.append(0, values) for name, values in found.items()} if include_background else found


statistics_of_labelled_neighbors = labels_neighbors_statistics
