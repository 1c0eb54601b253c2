"""One call of an operation: from its arguments to a lazy result, and from that to an array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import _values, _volume
from ._arrays import dimension_names, stated_axes
from ._boxes import is_a
from ._errors import UsageError, UsageTypeError
from ._library import session
from ._places import place_of
from ._recipes import Recipe, applied, from_matrix, numbers_recipe, table_recipe
from ._schema import SCHEMA
from ._text import is_list, is_path, path_text, plain_text, region_text, spatial, triple_text, voxel_size_text

Facts = dict[str, Any]  # an entry of the schema
IMAGES = ("image", "labels")
PLAIN_TABLES = ("times", "confounds", "design")  # which need no header
FIELD_INTENTS = (0, 1007)
TRIPLES = ("lengths", "whole-lengths", "integers", "numbers")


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
    if options.get("axes") or is_path(image) or isinstance(image, _values.Lazy) or stated_axes(image):
        return as_volume(image, **options)
    alike = (own_axes(one) for one in others if getattr(one, "shape", ()) == getattr(image, "shape", None))
    return as_volume(image, **options | {"axes": next(filter(None, alike), None)})


def axes_beside(image: Any, first: _volume.Volume) -> str | None:
    """A result goes by its names only where the first input has names too."""
    return None if place_of(image) and not first._history.named else stated_axes(image)


def as_further(image: Any, first: _volume.Volume, options: dict[str, Any]) -> _volume.Volume:
    """An array takes the voxel size that was given with the first input. Unless it names its axes, it takes the first
    input's, or its spatial ones."""
    if is_path(image) or isinstance(image, _values.Lazy):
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


def parameter_text(facts: Facts, value: Any, axes: str) -> str:
    """An axis that an image lacks takes 0 of a triple; or 1, where the numbers must be above 0."""
    name, role = facts["name"], facts["role"]
    if facts["type"] in TRIPLES:
        return triple_text(name.replace("-", "_"), value, axes, int((facts["minimum"] or 0) > 0))
    if role in ("axis", "reduced-axis"):
        return axis_text(name, value, axes)
    if role == "clauses" and is_list(value):
        return "; ".join(map(plain_text, value))
    if role == "region":
        return region_text(value, axes)
    if role == "voxel-size":
        return voxel_size_text(value, None, axes)
    if role == "axis-order" and is_list(value):
        return order_text(value, axes)
    return plain_text(value[::-1] if role == "pixel-pair" and is_list(value) else value)


def rows_of(table: Any) -> Any:
    """A named index is a column."""
    if np.ma.isMaskedArray(table):
        raise UsageTypeError("a MaskedArray would lose its mask. Give its filled(value)")
    if hasattr(table, "reset_index"):
        columns = getattr(table, "columns", ())
        return table.reset_index(drop=not any(name and name not in columns for name in table.index.names))
    if isinstance(table, dict):
        return _values.records(table)
    if not getattr(getattr(table, "dtype", None), "names", None):
        raise UsageTypeError(
            "table must be a structured array, a DataFrame, a dict of columns, a Table or the path of a CSV file"
        )
    return np.asarray(table)


def matrix_of(transform: Any) -> tuple[float, ...]:
    matrix = np.asarray(transform)
    if matrix.dtype.kind not in "uif" or matrix.shape not in ((3, 4), (4, 4)):
        raise UsageTypeError(
            "transform must be a 4x4 matrix, a Transform, a field with its placement, or the path of a file"
        )
    if len(matrix) == 4 and not np.allclose(matrix[3], (0, 0, 0, 1), rtol=0, atol=1e-6):
        raise UsageError(
            f"the transform's last row is {matrix[3]}, but must be 0 0 0 1. If it holds the shift, transpose the matrix"
        )
    return tuple(map(float, matrix[:3].ravel()))


def is_plain_numbers(value: Any) -> bool:
    return (type(value) is np.ndarray or isinstance(value, list | tuple)) and np.asarray(value).dtype.kind in "buif"


def is_field(value: Any) -> bool:
    """Only an image that states its placement can be a displacement field."""
    if is_a(value, "nibabel.nifti1", "Nifti1Pair") and value.header["intent_code"] not in FIELD_INTENTS:
        raise UsageTypeError("the field's intent is not that of register and ITK. Give the path of its file")
    return bool(place_of(value)) or is_a(value, "nibabel.nifti1", "Nifti1Pair") or is_a(value, "SimpleITK", "Image")


def value_recipe(facts: Facts, value: Any) -> Recipe:
    """Of an input that is no image and no file."""
    if isinstance(value, _values.Lazy):
        return value._recipe
    if facts["type"] == "table" and facts["name"] in PLAIN_TABLES and is_plain_numbers(value):
        return numbers_recipe(facts["name"], np.asarray(value))
    if facts["type"] == "transform" and is_field(value):
        return as_volume(value)._recipe
    if facts["type"] == "table":
        return table_recipe(facts["name"], rows_of(value))
    if facts["type"] == "transform":
        return Recipe(from_matrix, "the transform", matrix_of(value))
    raise UsageTypeError(f"{facts['name']} must be a Model, or the path of a file")


def axes_after(operation: Facts, texts: dict[str, str], axes: str) -> str:
    """An axis goes where NumPy would drop it."""
    gone = ""
    for name, facts in operation["parameters"].items():
        if facts["role"] == "reduced-axis":
            gone += texts.get(name, facts["default"])
        elif facts["role"] == "frame-index" and ":" not in texts.get(name, ":"):
            gone += name[0]
    return "".join(axis for axis in axes if axis not in gone) or "x"


def axes_of_generated(operation: Facts, parameters: dict[str, Any]) -> str:
    sizes = (parameters.get(name) for name, facts in operation["parameters"].items() if facts["role"] == "result-size")
    size: Any = next(sizes, None)
    return "yx" if np.shape(size) == (2,) else "zyx"


def select(recipe: Recipe, output: str, axes: str, volumes: Sequence[_values.Lazy]) -> Any:
    return _volume.Volume._of(Recipe(applied, output, [recipe], {}, ()), axes, volumes, output)


def listed(facts: Facts, value: Any) -> list[Any]:
    if isinstance(value, Iterator):
        raise UsageTypeError(f"{facts['name']} is an iterator, whose order may be any. Give a list, as sorted() makes")
    several = facts["list"] and isinstance(value, list | tuple)
    if several and facts["type"] == "transform" and value and isinstance(value[0], list | tuple):
        several = np.ndim(value[0]) == 2  # or else they are the rows of one matrix
    return list(value) if several else [value]


def apply(name: str, inputs: tuple[Any, ...], parameters: dict[str, Any], options: dict[str, Any]) -> Any:
    """`inputs` are the first of the operation's, and `parameters` have the others."""
    operation = SCHEMA[name]
    given = dict(zip(operation["inputs"], inputs, strict=False)) | parameters
    further: list[tuple[Facts, Any]] = [(facts, given.get(key)) for key, facts in operation["inputs"].items()]
    has_image = bool(further) and further[0][0]["type"] in IMAGES
    further = further[has_image:]
    further = [(facts, value) for facts, value in further if value is not None or facts["positional"]]
    further = [(facts, one) for facts, value in further for one in listed(facts, value)]
    images = [value for facts, value in further if facts["type"] in IMAGES]
    volumes = [as_first(inputs[0], images, options)] if has_image else []
    recipes, files, tables = [volume._recipe for volume in volumes], [], []
    texts: dict[str, str] = {}
    named: list[tuple[str, str]] = []
    for facts, value in further:
        if facts["type"] in IMAGES:
            volumes.append(as_further(value, volumes[0], options))
            recipes.append(volumes[-1]._recipe)
            named += [] if facts["positional"] else [(facts["name"], f"@{len(recipes) - 1}")]
        elif is_path(value):
            named.append((facts["name"], path := path_text(value)))
            files.append(path)
            tables += [path] * (facts["type"] == "table")
        else:
            recipes.append(value_recipe(facts, value))
            named.append((facts["name"], f"@{len(recipes) - 1}"))
    axes = volumes[0].axes if volumes else axes_of_generated(operation, parameters)
    for key, facts in operation["parameters"].items():
        if parameters.get(key) is not None:
            texts[key] = parameter_text(facts, parameters[key], axes)
    if len(volumes) == 1 and volumes[0] is not inputs[0]:
        recipes[0] = volumes[0]._unpaired or recipes[0]
    recipe = Recipe(applied, name, recipes, [*named, *texts.items()], tables, files=" or ".join(files))
    result = _volume.Volume._of(recipe, axes_after(operation, texts, axes), volumes, name)
    has_model = has_image and any(facts["type"] == "model" for facts, _ in further)
    if has_model and result._sizes["c"] < volumes[0]._sizes["c"]:  # it has picked or joined channels
        return _volume.Volume._of(recipe, axes.replace("c", ""), volumes, name)
    return result


def call(
    name: str,
    inputs: tuple[Any, ...],
    parameters: dict[str, Any],
    *,
    lazy: bool = False,
    path: Any = None,
    force: bool = False,
    **options: Any,
) -> Any:
    """Applies an operation, or selects an output. Without a `path`, the result is lazy if its first input is."""
    lazy = path is None and (lazy or any(isinstance(first, _volume.Volume | _values.Table) for first in inputs[:1]))
    with session(job=not lazy):
        if name in SCHEMA:
            result = apply(name, inputs, parameters, options)
        elif isinstance(inputs[0], _values.Table):
            result = select(inputs[0]._recipe, name, "zyx", [])
        else:
            volume = as_volume(inputs[0], **options)
            result = select(volume._recipe, name, volume.axes, [volume])
        if path is not None:
            return result.write(path, force=force)
        return result if lazy else result.read()
