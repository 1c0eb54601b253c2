"""From Python's values, in the order of an array's axes, to the text that the library takes, in the order x, y, z."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np

from ._errors import UsageError, UsageTypeError

Path: TypeAlias = str | os.PathLike[str]
Lengths: TypeAlias = float | str | Sequence[float | str]
Region: TypeAlias = slice | Sequence[slice]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_list(value: object) -> bool:
    return isinstance(value, tuple | list | range) or getattr(value, "ndim", 0) > 0


def path_text(path: Path) -> str:
    """Absolute, since the work may be done later and by another process."""
    if isinstance(path, str) and path.startswith(("http://", "https://", "s3://")):
        return path
    return os.path.join(os.getcwd(), os.path.expanduser(path))


def plain_text(value: Any) -> str:
    if isinstance(value, Set | Mapping | Iterator | bytes) or np.ma.is_masked(value):
        raise UsageTypeError(f"{value!r} cannot be a parameter. Give a number, a text, or a tuple of them")
    if getattr(value, "ndim", None) == 0 and not isinstance(value, np.generic) and not hasattr(value, "unit"):
        value = value.item() if hasattr(value, "item") else np.asarray(value).item()
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, os.PathLike):
        return path_text(value)
    if isinstance(value, float | np.floating):
        return repr(float(value))
    if isinstance(value, slice):
        if value.step not in (None, 1):
            raise UsageError(f"{value} has a step, which a range cannot have")
        return ":".join("" if end is None else str(end) for end in (value.start, value.stop))
    return ",".join(map(plain_text, value)) if is_list(value) else str(value)


def spatial(axes: str) -> str:
    return "".join(axis for axis in axes if axis in "xyz")


def in_order(value: Any, axes: str) -> Any:
    """A dict or a pandas Series that has a value for each spatial axis goes by name."""
    names = set(value.keys()) if hasattr(value, "keys") else set()
    return [value[axis] for axis in spatial(axes)] if set(spatial(axes)) <= names <= set("xyz") and names else value


def triple_text(name: str, value: Any, axes: str, otherwise: object) -> str:
    """`otherwise` goes to an axis that the image lacks."""
    value = in_order(value, axes)
    if not is_list(value):
        if "," in plain_text(value):
            raise UsageError(f"{name} is {value!r}, whose order is unclear. Give a tuple, in the order of the axes")
        return plain_text(value)
    order = "zyx" if len(value) == 3 and len(spatial(axes)) < 3 else spatial(axes)
    if len(value) == len(axes) == 3 and not axes.endswith("yx"):
        order = axes
        if any(axis in "ct" and one not in (0, otherwise) for axis, one in zip(axes, value, strict=True)):
            raise UsageError(f"{name} is {value!r}, but needs one value, or one for each of {', '.join(spatial(axes))}")
    if len(value) != len(order):
        raise UsageError(f"{name} has {len(value)} values, but needs one, or one for each of {', '.join(order)}")
    words = [plain_text(dict(zip(order, value, strict=True)).get(axis, otherwise)) for axis in "xyz"]
    if len({word[-1:].isalpha() for word in map(plain_text, value) if word not in ("0", "0.0")}) > 1:
        raise UsageError(f"{name} is {value!r}. Give each value a unit, or none")
    return ",".join(words)


def voxel_size_text(value: Lengths, unit: str | None, axes: str) -> str:
    value = in_order(value, axes)
    if isinstance(value, str) and "," in value:
        raise UsageError(f"voxel_size is {value!r}, whose order is unclear. Give a tuple, in the order of the axes")
    values: Any = value if is_list(value) else [value] * (len(spatial(axes)) or 3)
    words = [plain_text(one) + (unit or "") for one in values]
    return triple_text("voxel_size", words, axes, words[-1])


def region_text(value: Any, axes: str) -> str:
    parts = list(value) if is_list(value) else [value]
    if not all(isinstance(part, slice) for part in parts):
        raise UsageError(f"region is {value!r}, but must be slices in the order of the axes, as in np.s_[2:, :, 8:24]")
    if len(parts) < len(spatial(axes)) and set(axes[: len(parts)]) & set("ct"):
        raise UsageError(
            f"region has slices for {', '.join(spatial(axes))}. Give each, and use channel or time for the rest"
        )
    return triple_text("region", parts + [slice(None)] * (len(spatial(axes)) - len(parts)), axes, slice(None))


def is_dtype(name: str) -> bool:
    try:
        np.dtype(name)
    except TypeError:
        return False
    return True


def option_texts(options: Mapping[str, Any], axes: str = "zyx") -> dict[str, str]:
    """For the options of inputs, outputs and studies. None is no option."""
    texts = {}
    for key, value in options.items():
        if value is None or (key in ("force", "dry_run", "resume") and not value):
            continue
        if key == "dtype":
            key, value = "type", value if isinstance(value, str) and not is_dtype(value) else np.dtype(value).name
        elif key == "chunk" or (key == "shard" and not isinstance(value, str)):
            value = triple_text(key, value, axes, 1)
        elif key == "region":
            value = region_text(value, axes)
        elif key == "part" and is_list(value):
            value = "/".join(map(str, value))
        texts[key.replace("_", "-")] = plain_text(value)
    return texts
