"""Indexes as in NumPy, but a part is a copy. Integers and slices stay lazy, and other indexes pass through the host."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from . import _array, _table


def is_integer(one: Any) -> bool:
    return isinstance(one, int | np.integer) and not isinstance(one, bool)


def as_tuple(array: _array.Array, key: Any) -> tuple[Any, ...]:
    """A list with an entry for each dimension is a tuple, as in clEsperanto. An Array of its shape is a mask."""
    if isinstance(key, _array.Array):
        return (key.get() != 0 if key.shape == array.shape else key.get(),)
    if isinstance(key, list) and len(key) == array.ndim > 1:
        return tuple(key)
    return key if isinstance(key, tuple) else (key,)


def ranges_of(array: _array.Array, key: tuple[Any, ...]) -> list[range] | None:
    """Along x, y and z; or None if the index is of another kind."""
    if not all(is_integer(one) or isinstance(one, slice) or one is Ellipsis for one in key):
        return None
    place = next((place for place, one in enumerate(key) if one is Ellipsis), len(key))
    given = key[:place], key[place + 1 :]
    every = (*given[0], *[slice(None)] * (array.ndim - sum(map(len, given))), *given[1])
    picked = [range(side)[one] for side, one in zip(array.shape, every, strict=True)]
    return [*(one if isinstance(one, range) else range(one, one + 1) for one in picked[::-1]), range(1), range(1)][:3]


def get_item(array: _array.Array, key: Any) -> Any:
    key = as_tuple(array, key)
    shape = np.shape(np.broadcast_to(0, array.shape)[key])
    ranges = ranges_of(array, key)
    if 0 in shape:
        return np.empty(shape, array.dtype)
    if ranges is None:
        return _array.push(array.get()[key])
    steps = (one.step if len(one) > 1 else 1 for one in ranges)
    part = _table.run("_gather", array, None, *(one[0] for one in ranges), *steps, *map(len, ranges))
    return part.reshape(shape) if shape else part.item()


def set_item(array: _array.Array, key: Any, value: Any) -> None:
    if isinstance(key, _array.Array) and key.shape == array.shape and np.isscalar(value):
        _table.run("_set_where", array, key, value)
        return
    key = as_tuple(array, key)
    shape = np.shape(np.broadcast_to(0, array.shape)[key])
    ranges = ranges_of(array, key)
    if 0 in shape and np.isscalar(value):
        return
    if ranges is None or 0 in shape or any(one.step != 1 for one in ranges):
        values = array.get()
        values[key] = _array.push(value).astype(array.dtype).get().reshape(np.shape(value))
        array.set(values)
        return
    patch = _array.push(value)
    sides = itertools.zip_longest(patch.shape[::-1], shape[::-1], fillvalue=1)
    if any(given not in (1, wanted) for given, wanted in sides):
        raise IndexError(f"a value of shape {patch.shape} does not fit a part of shape {shape}")
    patch = _table.run("_fit", patch, None, *_array.sizes_of(shape)).reshape([len(one) for one in ranges[::-1]])
    _table.run("paste", patch, array, *(one[0] for one in ranges))
