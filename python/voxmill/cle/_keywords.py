"""The prototype's keywords, as pyclesperanto's."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

# Each group stands for the first of these that a function has.
GROUPS = {
    "source src image": "input_image input_image0 intensity labels",
    "intensity_image": "intensity input_image",
    "labels label_map label_image labelmap": "labels label label_image input_image_label input_image",
    "labels_input label_map_input labeling_source label_source label_src input_image_label input_spots": "input_image",
    "binary_input binary_source pointlist positions_and_values source_stack": "input_image input_binary",
    "source1 operand1 summand1 factor1 image1 stack1 divident label_map1 labels_input1": "input_image0",
    "source2 operand2 summand2 factor2 image2 stack2 divisor label_map2 labels_input2": "input_image1",
    "convolution_kernel new_values_vector src_sums": "input_image1",
    "exponent constant": "scalar input_image1",
    "input_labelled_spots label_index": "label",
    "parametric_map map_image": "map",
    "values_vector values_image": "values_map",
    "values src_values": "vector",
    "touch_matrix": "matrix input_image_touch_matrix",
    "distance_matrix source_matrix touch_portion_matrix": "input_image_matrix input_image_distance_matrix",
    "flag_dst output_image0": "flag",
    "name device_index": "device_id",
}
RENAMED = {old: news.split() for olds, news in GROUPS.items() for old in olds.split()} | {
    old.format(axis): [new.format(axis)]
    for old, new in {
        "a_min": "min_intensity",
        "a_max": "max_intensity",
        "angle_in_degrees": "angle",
        "angle_around_{}_in_degrees": "angle_{}",
        "auto_size": "resize",
        "binary_flaglist": "list",
        "dev_type": "device_type",
        "exclude_in_{}": "exclude_{}",
        "ignore_touching_background": "ignore_background",
        "linear_interpolation": "interpolate",
        "mask_image": "mask",
        "minimum_touch_portion": "min_distance",
        "maximum_touch_portion": "max_distance",
        "relabel_islands": "relabel",
        "rotate_around_center": "centered",
        "transform": "transform_matrix",
        "z_position": "position",
        "small_eigenvalue_destination": "small_eigenvalue",
        "middle_eigenvalue_destination": "middle_eigenvalue",
        "large_eigenvalue_destination": "large_eigenvalue",
    }.items()
    for axis in "xyz"
}
OUTPUTS = ("destination", "dst", "target", "output", "intensity_map", "count_map", "count_vector", "distance_map")


def with_current_keywords(given: Mapping[str, Any], names: Collection[str], output: str | None) -> dict[str, Any]:
    """`names` are those that a call has not been given by position. What fits none stays, for the caller to refuse."""
    found = {name: value for name, value in given.items() if name in names}
    for old in (name for name in given if name not in names):
        is_output = old not in RENAMED and any(word in old for word in OUTPUTS)
        new = next((name for name in ([output] if is_output else RENAMED.get(old, [])) if name in names), None)
        found[new if new and new not in found else old] = given[old]
    return found


def taking_old_keywords(function: Callable[..., Any]) -> Callable[..., Any]:
    """For the functions that are not in the table. All take `device`, and ignore it."""
    names = list(inspect.signature(function).parameters)

    def call(*values: Any, device: object = None, **named: Any) -> Any:
        return function(*values, **with_current_keywords(named, names[len(values) :], "output_image"))

    return functools.wraps(function)(call)
