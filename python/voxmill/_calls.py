"""One call of an operation: from its arguments to a lazy result, and from that to an array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _volume
from ._arrays import dimension_names, stated_axes
from ._errors import UsageError, UsageTypeError
from ._library import session
from ._places import place_of
from ._recipes import Recipe, applied, painted
from ._table import KINDS
from ._text import is_list, is_path, path_text, plain_text, region_text, spatial, triple_text, voxel_size_text

FILES = {("predict", "model"), ("affine", "transform")}  # parameters that the table knows only as text


def as_volume(image: Any, **options: Any) -> _volume.Volume:
    if not isinstance(image, _volume.Volume):
        return _volume.Volume(image, **options)
    if any(value is not None for value in options.values()):
        raise UsageError("axes, voxel_size and unit are for arrays and paths. Give them when the Volume is made")
    return image


def own_axes(image: Any) -> str | None:
    return image.axes if isinstance(image, _volume.Volume) else stated_axes(image)


def as_first(image: Any, others: Sequence[Any], options: dict[str, Any]) -> _volume.Volume:
    """A plain array takes the axes of another input of its shape, as labels do of the image that they came from."""
    if options.get("axes") or is_path(image) or isinstance(image, _volume.Lazy) or stated_axes(image):
        return as_volume(image, **options)
    alike = (own_axes(one) for one in others if getattr(one, "shape", ()) == getattr(image, "shape", None))
    return as_volume(image, **options | {"axes": next(filter(None, alike), None)})


def axes_beside(image: Any, first: _volume.Volume) -> str | None:
    """A result goes by its names only where the first input has names too."""
    return None if place_of(image) and not first._history.named else stated_axes(image)


def as_further(image: Any, first: _volume.Volume, options: dict[str, Any]) -> _volume.Volume:
    """An array takes the voxel size that was given with the first input. Unless it names its axes, it takes the first
    input's, or its spatial ones."""
    if is_path(image) or isinstance(image, _volume.Lazy):
        return as_volume(image)
    is_renamed = options.get("axes") and (place_of(image) or is_named_like(image, first))
    own = None if is_renamed else axes_beside(image, first)
    axes = own or next((axes for axes in (first.axes, spatial(first.axes)) if len(axes) == np.ndim(image)), None)
    if not axes or options.get("voxel_size") is None:
        volume = as_volume(image, axes=axes)
    else:
        sides = tuple(first._spacing[axis] for axis in spatial(axes))
        volume = as_volume(image, axes=axes, voxel_size=sides, unit=first.unit)
    volume._history = volume._history._replace(named=bool(own))
    return volume


def is_named_like(image: Any, first: _volume.Volume) -> bool:
    """Whether it has the names that `axes` has replaced in the first input."""
    return first._names is not None and dimension_names(image) == first._names


def order_text(order: Any, axes: str) -> str:
    """As numpy.transpose takes it, for the spatial axes."""
    names = spatial(axes)
    if sorted(order) != list(range(len(names))):
        raise UsageError(f"order is {order!r}, but must have each number from 0 to {len(names) - 1} once")
    return ",".join(names[order[names.index(axis)]] if axis in names else axis for axis in "xyz")


def axis_text(name: str, value: Any, axes: str) -> str:
    """Numbers count the array's dimensions, as in NumPy."""
    if is_list(value):
        return ",".join(axis_text(name, one, axes) for one in value)
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        return plain_text(value)
    if not -len(axes) <= value < len(axes):
        raise UsageError(f"{name} is {value}, but the image has {len(axes)} dimensions: {', '.join(axes)}")
    return axes[int(value)]


def parameter_text(operation: str, name: str, value: Any, axes: str) -> str:
    kind = KINDS[operation][name]
    if kind in ("triple", "extent"):
        return triple_text(name, value, axes, int(kind == "extent"))
    if kind == "table" or (operation, name) in FILES:
        if not is_path(value):
            raise UsageTypeError(f"{name} must be the path of a file")
        return path_text(value)
    if name in ("axis", "direction"):
        return axis_text(name, value, axes)
    if name == "region":
        return region_text(value, axes)
    if name == "voxel-size":
        return voxel_size_text(value, None, axes)
    if name == "order" and operation == "transpose" and is_list(value):
        return order_text(value, axes)
    return plain_text(value)


def rows_of(table: Any) -> Any:
    """A copy, so that a lazy result and its pickle have the rows as they were. A named index is a column."""
    if np.ma.isMaskedArray(table):
        raise UsageTypeError("a MaskedArray would lose its mask. Give its filled(value)")
    if hasattr(table, "reset_index"):
        columns = getattr(table, "columns", ())
        return table.reset_index(drop=not any(name and name not in columns for name in table.index.names)).copy()
    if not getattr(getattr(table, "dtype", None), "names", None):
        raise UsageTypeError("table must be a structured array, a DataFrame, a Table or the path of a CSV file")
    return np.array(table)


def axes_after(operation: str, texts: dict[str, str], axes: str) -> str:
    """An axis goes where NumPy would drop it."""
    gone = texts.get("axis", "z") if operation == "project" else ""
    if operation == "select":
        gone = "".join(name[0] for name, text in texts.items() if ":" not in text)
    return "".join(axis for axis in axes if axis not in gone) or "x"


def apply(operation: str, inputs: tuple[Any, ...], parameters: dict[str, Any], options: dict[str, Any]) -> Any:
    named = [value for name, value in parameters.items() if KINDS[operation][name] == "image"]
    volumes: list[Any] = [as_first(inputs[0], [*inputs[1:], *named], options)] if inputs else []
    volumes += [as_further(image, volumes[0], options) for image in inputs[1:]]
    axes = volumes[0].axes if volumes else "yx" if np.shape(parameters.get("size", ())) == (2,) else "zyx"
    texts, rows, files = {}, None, []
    for name, value in parameters.items():
        kind = KINDS[operation][name]
        if value is None:
            continue
        if kind == "image" or (kind == "table" and isinstance(value, _volume.Table)):
            texts[name] = f"@{len(volumes)}"
            volumes.append(value if kind == "table" else as_further(value, volumes[0], options))
        elif kind == "table" and not is_path(value):
            rows = rows_of(value)
        else:
            texts[name] = parameter_text(operation, name, value, axes)
            files += [texts[name]] * (kind == "table" or (operation, name) in FILES)
    recipes = [volume._recipe for volume in volumes]
    if len(volumes) == 1 and volumes[0] is not inputs[0]:
        recipes = [volumes[0]._unpaired or recipes[0]]
    if rows is None:
        recipe = Recipe(applied, operation, recipes, texts, files=" or ".join(files))
    else:
        recipe = Recipe(painted, rows, recipes, texts)
    result = _volume.Volume._of(recipe, axes_after(operation, texts, axes), volumes, operation)
    if operation == "predict" and isinstance(result, _volume.Volume) and result._sizes["c"] < volumes[0]._sizes["c"]:
        return _volume.Volume._of(recipe, axes.replace("c", ""), volumes, operation)  # the model has picked its channel
    return result


def call(
    operation: str,
    inputs: tuple[Any, ...],
    parameters: dict[str, Any],
    *,
    lazy: bool = False,
    path: Any = None,
    force: bool = False,
    **options: Any,
) -> Any:
    """With a `path`, the result is a file of its own kind. Else it is lazy if its first input is."""
    with session():
        result = apply(operation, inputs, parameters, options)
        if path is not None:
            return result.write(path, force=force)
        return result if lazy or (inputs and isinstance(inputs[0], _volume.Volume)) else result.read()
