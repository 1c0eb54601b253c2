"""Strokes as an array of any size that holds only the chunks that were painted."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._boxes import Box, box_of, pieces, within
from ._volume import Volume

Cell = tuple[int, ...]  # a chunk's place in the grid of chunks
CHUNK_SIDES = {"t": 1, "z": 16, "y": 128, "x": 128}


def sides_of(box: Box) -> tuple[int, ...]:
    return tuple(one.stop - one.start for one in box)


class BoxArray:
    """What napari asks of a layer's data, for a class that can read a box."""

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(np.uint8 if dtype == np.bool_ else dtype)
        self.ndim, self.size = len(shape), math.prod(shape)

    def read(self, box: Box) -> NDArray[Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        box, inner = box_of(key, self.shape)
        return self.read(box)[inner]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype)


def is_points(key: Any) -> bool:
    return isinstance(key, tuple) and all(np.ndim(one) == 1 for one in key)


class SparseArray(BoxArray):
    """Of uint8. An edit replaces a chunk and never changes it, so a `copy` is cheap and safe on another thread."""

    def __init__(self, shape: Sequence[int], axes: str) -> None:
        super().__init__(shape, np.uint8)
        self.axes = axes
        self.sides = tuple(min(CHUNK_SIDES[axis], side) for axis, side in zip(axes, shape, strict=True))
        self.cells: dict[Cell, NDArray[np.uint8]] = {}
        self.on_change: Callable[[], object] = lambda: None

    def copy(self) -> SparseArray:
        twin = SparseArray(self.shape, self.axes)
        twin.cells = dict(self.cells)
        return twin

    def volume(self, **geometry: Any) -> Volume:
        """As it is now."""
        return Volume.from_function(self.copy().read, self.shape, self.dtype, axes=self.axes, kind="labels", **geometry)

    def cell_of(self, box: Box) -> Cell:
        return tuple(one.start // side for one, side in zip(box, self.sides, strict=True))

    def box_of(self, cell: Cell) -> Box:
        return tuple(slice(at * side, (at + 1) * side) for at, side in zip(cell, self.sides, strict=True))

    def chunk(self, cell: Cell) -> NDArray[np.uint8]:
        return self.cells[cell] if cell in self.cells else np.zeros(self.sides, np.uint8)

    def differing(self, other: SparseArray) -> list[Cell]:
        return sorted(cell for cell in self.cells | other.cells if self.cells.get(cell) is not other.cells.get(cell))

    def read(self, box: Box) -> NDArray[Any]:
        out = np.zeros(sides_of(box), np.uint8)
        for part in pieces(box, self.sides):
            if (cell := self.cell_of(part)) in self.cells:
                out[within(part, box)] = self.cells[cell][within(part, self.box_of(cell))]
        return out

    def edit(self, cell: Cell, key: Any, values: Any) -> None:
        if np.any(self.chunk(cell)[key] != values):
            self.cells[cell] = chunk = self.chunk(cell).copy()
            chunk[key] = values
            if not chunk.any():
                del self.cells[cell]
            self.on_change()

    def by_cell(self, points: Any) -> list[tuple[Cell, NDArray[np.bool_], Any]]:
        """For each chunk: which of the points lie in it, and where."""
        cells, places = np.divmod(np.array(points, int).T, self.sides)
        found, numbers = np.unique(cells, axis=0, return_inverse=True)
        groups = [(tuple(cell), numbers.ravel() == number) for number, cell in enumerate(found.tolist())]
        return [(cell, own, tuple(places[own].T)) for cell, own in groups]

    def __getitem__(self, key: Any) -> Any:
        if not is_points(key):
            return super().__getitem__(key)
        values = np.zeros(len(key[0]), np.uint8)
        for cell, own, places in self.by_cell(key):
            values[own] = self.chunk(cell)[places]
        return values

    def __setitem__(self, key: Any, values: Any) -> None:
        if is_points(key):
            for cell, own, places in self.by_cell(key):
                self.edit(cell, places, np.broadcast_to(values, own.shape)[own])
            return
        box, inner = box_of(key, self.shape)
        block = self.read(box)
        block[inner] = values
        for part in pieces(box, self.sides):
            cell = self.cell_of(part)
            self.edit(cell, within(part, self.box_of(cell)), block[within(part, box)])
