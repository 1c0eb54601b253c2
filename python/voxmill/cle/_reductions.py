"""An array's sums, extremes and other reductions, with NumPy's axes and shapes."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _array, _table

Axis = int | tuple[int, ...] | None


def delivered(result: Any, out: Any) -> Any:
    if out is None:
        return result
    out[...] = result
    return out


def projected(array: _array.Array, name: str, axis: Axis, keepdims: bool, **options: Any) -> Any:
    """`name` is that of the projection, with {0} for its axis."""
    counted = np.zeros((2,) * array.ndim).sum(axis, keepdims=True).shape
    axes = [place for place, side in enumerate(counted) if side == 1]
    for place in axes:
        array = _table.run(name.format("xyz"[array.ndim - 1 - place]), array, keep_dims=True, **options)
    if keepdims:
        return array
    return array.squeeze(tuple(axes)) if len(axes) < array.ndim else array.get().flat[0]


class Reductions:
    def _reduce(self: Any, name: str, axis: Axis, out: Any, keepdims: bool, dtype: Any, **options: Any) -> Any:
        if axis is None and not keepdims:
            whole = {"std": "standard_deviation"}.get(name, name)
            return delivered(np.dtype(dtype).type(_table.run(f"{whole}_of_all_pixels", self, **options)), out)
        if options and np.size(axis if axis is not None else self.shape) > 1:
            return self._on_host({"variance": "var"}.get(name, name), axis, out, keepdims, **options)
        return delivered(projected(self, name + "_{0}_projection", axis, keepdims, **options), out)

    def _on_host(self: Any, name: str, axis: Axis, out: Any, keepdims: bool, **options: Any) -> Any:
        result = getattr(self.get(), name)(axis, keepdims=keepdims, **options)
        return delivered(_array.push(result) if result.ndim else result, out)

    def max(self: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Any:
        return self._reduce("maximum", axis, out, keepdims, self.dtype)

    def min(self: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Any:
        return self._reduce("minimum", axis, out, keepdims, self.dtype)

    def sum(self: Any, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        return self._reduce("sum", axis, out, keepdims, dtype or (float if self.dtype.kind == "f" else np.int64))

    def mean(self, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        return self._reduce("mean", axis, out, keepdims, dtype or float)

    def std(self, axis: Axis = None, dtype: Any = None, out: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
        return self._reduce("std", axis, out, keepdims, dtype or float, ddof=ddof)

    def var(self, axis: Axis = None, dtype: Any = None, out: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
        return self._reduce("variance", axis, out, keepdims, dtype or float, ddof=ddof)

    def prod(self, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        return self._on_host("prod", axis, out, keepdims, dtype=dtype)

    def any(self: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Any:
        return (self != 0)._reduce("maximum", axis, out, keepdims, bool)

    def all(self: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Any:
        return (self != 0)._reduce("minimum", axis, out, keepdims, bool)

    def _position(self: Any, name: str, axis: int | None, out: Any, keepdims: bool) -> Any:
        if axis is None:
            return self._on_host(f"arg{name[:3]}", axis, out, keepdims)
        return delivered(projected(self, f"{{0}}_position_of_{name}_{{0}}_projection", axis, keepdims), out)

    def argmax(self, axis: int | None = None, out: Any = None, keepdims: bool = False) -> Any:
        return self._position("maximum", axis, out, keepdims)

    def argmin(self, axis: int | None = None, out: Any = None, keepdims: bool = False) -> Any:
        return self._position("minimum", axis, out, keepdims)
