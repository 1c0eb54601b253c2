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
