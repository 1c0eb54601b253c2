"""Which arrays are masks or labels.

Results are plain NumPy arrays, so the kind is noted beside the memory that holds one. Its views share the note, and
what arithmetic makes of it has other memory. A sample of its values shows what was done to it in place.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SAMPLES = 8192
SHARES = np.sort(np.arange(SAMPLES) * (5**0.5 - 1) / 2 % 1)  # the golden ratio falls evenly on rows of any length
PAINTED_LABELS = 8  # how many an edit may add to the sample


class Mark(NamedTuple):
    owner: weakref.ref[NDArray[Any]]
    kind: str
    sample: NDArray[Any]


marks: dict[int, Mark] = {}


def sample_of(owner: NDArray[Any]) -> NDArray[Any]:
    if owner.size <= SAMPLES:
        return owner.flatten()
    places: NDArray[np.intp] = (SHARES * owner.size).astype(np.intp)
    return np.asarray(owner.flat[places])


def mark(owner: NDArray[Any], kind: str) -> None:
    """The array must own its memory."""
    key, forget = id(owner), marks.pop
    marks[key] = Mark(weakref.ref(owner, lambda _: forget(key, None)), kind, sample_of(owner))


def kind_of_copy(array: NDArray[Any]) -> str | None:
    """Integers that equal a marked array in every voxel, as after `copy` or `astype`, are of its kind."""
    sample = None
    for noted in marks.copy().values() if array.dtype.kind in "iu" else ():
        original = noted.owner()
        if original is None or original.shape != array.shape:
            continue
        sample = sample_of(array) if sample is None else sample
        if np.array_equal(sample, sample_of(original)) and np.array_equal(array, original) and array.any():
            return kind_of(original)
    return None


def owner_of(array: NDArray[Any]) -> NDArray[Any]:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def kind_of(array: NDArray[Any]) -> str | None:
    owner = owner_of(array)
    noted = marks.get(id(owner))
    if noted is None:
        return kind_of_copy(array)
    if array.dtype != noted.sample.dtype:
        return None
    now = sample_of(owner)
    changed = now != noted.sample
    new, old = np.unique(now[changed]), np.unique(noted.sample[changed])
    if noted.kind == "mask":
        return noted.kind if np.count_nonzero(np.unique(now)) <= np.count_nonzero(np.unique(noted.sample)) else None
    # Erasing, merging, renumbering and painting make few more values than they replace, and no fractions.
    return noted.kind if len(new) <= len(old) + PAINTED_LABELS and (new % 1 == 0).all() else None
