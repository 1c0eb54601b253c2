"""NumPy's reductions of a volume, which never hold all of it."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ._boxes import Box, slabs
from ._library import c, session

if TYPE_CHECKING:
    from ._volume import Volume

Axis: TypeAlias = "int | str | tuple[int | str, ...] | None"
SLAB_VOXELS = 2**21


class Totals(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("count", "not_a_number")),
        *((name, ctypes.c_double) for name in ("min", "max", "sum", "mean")),
    )


def totals_of(volume: Volume) -> Totals:
    totals = Totals()
    with session(job=True) as s:
        s.run(c.vxm_statistics, volume._recipe.handle().pointer, ctypes.byref(totals))
    return totals


def slabs_of(volume: Volume, whole: Sequence[int] = ()) -> Iterator[Box]:
    line = [side if number in whole else 1 for number, side in enumerate(volume.shape)]
    return slabs(volume.shape, line, SLAB_VOXELS)


def variance(volume: Volume, ddof: float) -> Any:
    """That within the slabs, and that between them."""
    parts = (volume[box].astype(float) for box in slabs_of(volume))
    counts, means, variances = np.array([(part.size, part.mean(), part.var()) for part in parts]).T
    between = (means - np.average(means, weights=counts)) ** 2
    return np.dot(counts, variances + between) / (counts.sum() - ddof)


def reduce_all(volume: Volume, name: str, dtype: Any = None, ddof: float = 0) -> Any:
    """The library's totals serve where a double holds them exactly."""
    dtype = dtype or getattr(np.zeros(1, volume.dtype), name)().dtype
    if name in ("var", "std"):
        value = variance(volume, ddof) ** (0.5 if name == "std" else 1)
    elif volume.dtype.itemsize <= 2 or volume.dtype == np.float32:
        totals = totals_of(volume != 0 if volume.dtype == bool or name in ("any", "all") else volume)
        value = math.nan if totals.not_a_number else getattr(totals, {"any": "max", "all": "min"}.get(name, name))
    elif name == "mean":
        value = sum(volume[box].sum(dtype=float) for box in slabs_of(volume)) / volume.size
    else:
        value = getattr(np, name)([getattr(volume[box], name)() for box in slabs_of(volume)])
    return np.asarray(value).astype(dtype)


def reduce(volume: Volume, name: str, axis: Axis, options: dict[str, Any]) -> Any:
    """Along axes, NumPy reduces slabs that are cut across the others."""
    options = {key: value for key, value in options.items() if value is not None}
    named = axis if isinstance(axis, tuple) else tuple(range(volume.ndim)) if axis is None else (axis,)
    numbers = tuple(volume.axes.index(one) if isinstance(one, str) else one for one in named)
    if options.keys() - {"keepdims", "dtype", "ddof"}:
        return getattr(volume.read(), name)(numbers, **options)
    np.zeros((1,) * volume.ndim).sum(numbers)  # for NumPy's own errors
    gone = tuple(number % volume.ndim for number in numbers)
    keepdims = options.pop("keepdims", False)
    shape = [1 if number in gone else side for number, side in enumerate(volume.shape)]
    if len(gone) == volume.ndim:
        result = np.full(shape, reduce_all(volume, name, **options))
    else:
        result = np.empty(shape, getattr(np.zeros(3, volume.dtype), name)(**options).dtype)
        for box in slabs_of(volume, gone):
            result[box] = getattr(volume[box], name)(gone, keepdims=True, **options)
    return result if keepdims else result.squeeze(gone)[()]


class Reductions:
    def sum(self: Any, axis: Axis = None, **options: Any) -> Any:
        return reduce(self, "sum", axis, options)

    def min(self: Any, axis: Axis = None, **options: Any) -> Any:
        return reduce(self, "min", axis, options)

    def max(self: Any, axis: Axis = None, **options: Any) -> Any:
        return reduce(self, "max", axis, options)

    def std(self: Any, axis: Axis = None, **options: Any) -> Any:
        return reduce(self, "std", axis, options)

    def var(self: Any, axis: Axis = None, **options: Any) -> Any:
        return reduce(self, "var", axis, options)

    def any(self: Any, axis: Axis = None, **options: Any) -> Any:
        return reduce(self, "any", axis, options)

    def all(self: Any, axis: Axis = None, **options: Any) -> Any:
        return reduce(self, "all", axis, options)
