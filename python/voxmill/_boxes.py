"""Arrays whose values are not in RAM: those of Dask, Zarr, HDF5 and other devices. They are read box by box."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Box = tuple[slice, ...]
PIECE_BYTES = 2**21  # that are read at once, unless a chunk is larger
DLPACK_CPU = 1


def is_a(value: object, module: str, name: str) -> bool:
    """An instance exists only if its module has been loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_on_a_device(image: Any) -> bool:
    return hasattr(image, "__dlpack_device__") and image.__dlpack_device__()[0] != DLPACK_CPU


def is_elsewhere(image: Any) -> bool:
    kinds = ("dask.array", "Array"), ("zarr", "Array"), ("h5py", "Dataset"), ("xarray", "Variable")
    return (any(is_a(image, *kind) for kind in kinds) or is_on_a_device(image)) and image.ndim > 0


def pieces(box: Box, sides: Sequence[int]) -> Iterator[Box]:
    """The parts of a box in each cell of a grid with these sides."""
    lines = [
        [slice(max(at, one.start), min(at + side, one.stop)) for at in range(one.start // side * side, one.stop, side)]
        for one, side in zip(box, sides, strict=True)
    ]
    return itertools.product(*lines)


def within(part: Box, box: Box) -> Box:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(part, box, strict=True))


def grown(sides: Sequence[int], shape: Sequence[int], voxels: int) -> list[int]:
    """Whole multiples of the sides, from the last axis on, with up to this many voxels."""
    result = list(sides)
    for axis in reversed(range(len(result))):
        result[axis] *= max(1, min(voxels // math.prod(result), math.ceil(shape[axis] / result[axis])))
    return result


def slabs(shape: Sequence[int], sides: Sequence[int], voxels: int) -> Iterator[Box]:
    """All of an array, in boxes whose sides are `grown`."""
    return pieces(tuple(slice(0, side) for side in shape), grown(sides, shape, voxels))


def box_of(key: Any, shape: Sequence[int], axes: str = "01234") -> tuple[Box, tuple[int | slice, ...]]:
    """For an index of integers and slices: the box around it, and the index within that box."""
    keys = list(key) if isinstance(key, tuple) else [key]
    place = next((i for i, one in enumerate(keys) if one is Ellipsis), len(keys))
    if len(keys) - (place < len(keys)) > len(shape):
        raise IndexError(f"too many indices for a volume of {len(shape)} dimensions")
    keys[place : place + 1] = [slice(None)] * (len(shape) - len(keys) + (place < len(keys)))
    box: list[slice] = []
    inner: list[int | slice] = []
    for axis, one, side in zip(axes[: len(shape)], keys, shape, strict=True):
        if not isinstance(one, slice | int | np.integer) or isinstance(one, bool):
            raise IndexError("a volume takes only integers, slices and an ellipsis. Read it for any other index")
        if not isinstance(one, slice) and not -side <= one < side:
            raise IndexError(f"index {one} is outside axis {axis}, of size {side}")
        picked = range(side)[one] if isinstance(one, slice) else [range(side)[int(one)]]
        box.append(slice(min(picked[0], picked[-1]), max(picked[0], picked[-1]) + 1) if picked else slice(0, 0))
        inner.append(slice(None, None, one.step) if isinstance(one, slice) else 0)
    return tuple(box), tuple(inner)


class LazyArray:
    def __init__(self, array: Any) -> None:
        self.array = array
        self.shape: tuple[int, ...] = tuple(array.shape)
        self.ndim = len(self.shape)
        self.dtype: np.dtype[Any] = (
            self[(slice(0, 1),) * self.ndim].dtype if is_on_a_device(array) else np.dtype(array.dtype)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """An open HDF5 file cannot be pickled."""
        return LazyArray, (self.array[...] if is_a(self.array, "h5py", "Dataset") else self.array,)

    def __getitem__(self, box: Box) -> NDArray[Any]:
        part = self.array[box]
        return np.from_dlpack(part, device="cpu", copy=True) if is_on_a_device(part) else np.asarray(part)

    def read_into(self, box: Box, out: NDArray[Any]) -> None:
        """In pieces of whole chunks, so that no second copy of the box is held."""
        if is_a(self.array, "dask.array", "Array"):
            self.array[box].store(out, lock=False, scheduler="threads")
            return
        chunk = getattr(self.array, "chunks", None) or [1] * self.ndim
        for part in pieces(box, grown(chunk, self.shape, PIECE_BYTES // self.dtype.itemsize)):
            out[within(part, box)] = self[part]
