"""The axes, voxel size and placement of results, noted beside their memory as their kind is.

A note holds for a result and for boxes cut from it. A flip, like any made on purpose, pairs by index, and so keeps no
placement. Any other view is a plain array.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._marks import owner_of


class History(NamedTuple):
    """How a volume came about, as far as that decides how it is paired."""

    named: bool = False  # an input stated its axes
    moved: bool = False  # a step changed its grid
    mirrored: bool = False  # by flip or transpose


class Place(NamedTuple):
    axes: str
    history: History
    spacing: dict[str, float]  # 0 where unknown
    unit: str | None
    time_step: float
    time_offset: float
    space: int
    world: NDArray[np.float64] | None

    def later(self, time_points: int) -> Place:
        return self._replace(time_offset=self.time_offset + time_points * self.time_step)

    def cut(self, first: dict[str, int]) -> Place:
        """Of a box that starts at `first`."""
        shift = np.eye(4)
        shift[:3, 3] = [first.get(axis, 0) for axis in "xyz"]
        world = None if self.world is None else self.world @ shift
        return self._replace(world=world, history=self.history._replace(moved=True))


class Note(NamedTuple):
    owner: weakref.ref[NDArray[Any]]
    order: list[str]  # of the owner's axes
    shape: tuple[int, ...]
    place: Place


notes: dict[int, Note] = {}


def note_place(owner: NDArray[Any], order: list[str], place: Place) -> None:
    """A plane along z, or a line, is left a plain array, and so is an image in its own right."""
    if {"x", "y"} <= set(order) and (place.history.named or any(place.spacing.values())):
        key, forget = id(owner), notes.pop
        notes[key] = Note(weakref.ref(owner, lambda _: forget(key, None)), order, owner.shape, place)


def place_of(array: Any) -> Place | None:
    if not isinstance(array, np.ndarray):
        return None
    owner = owner_of(array)
    noted = notes.get(id(owner))
    if noted is None or owner.shape != noted.shape or array.itemsize != owner.itemsize or not array.size:
        return None
    place = noted.place
    if list(map(abs, array.strides)) != [owner.strides[noted.order.index(axis)] for axis in place.axes]:
        return None
    if min(array.strides) < 0:
        return place._replace(world=None, history=place.history._replace(moved=True))
    sizes = dict(zip(noted.order, owner.shape, strict=True))
    index = np.unravel_index((array.ctypes.data - owner.ctypes.data) // owner.itemsize, owner.shape)
    first = dict(zip(noted.order, map(int, index), strict=True))
    place = place.later(first.get("t", 0))
    whole = all(size == sizes[axis] for axis, size in zip(place.axes, array.shape, strict=True) if axis in "xyz")
    return place if whole else place.cut(first)
