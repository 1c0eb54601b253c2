"""Strokes that were painted in SuRVoS, SuRVoS2 or ilastik."""

from __future__ import annotations

import importlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path as FilePath
from typing import Any

import numpy as np

from ._boxes import slabs
from ._calls import as_volume
from ._errors import Error, InputError, UsageError
from ._sparse import SparseArray
from ._text import Path, path_text
from ._volume import Image, Volume

SLAB_VOXELS = 2**24
SURVOS2_CLASS_BITS = 15  # the others are its history for undoing
Parent = tuple[str, int] | None


@dataclass
class PaintedClass:
    value: int
    name: str
    colour: str  # as in "#ff8000"


@dataclass
class Level:
    """Classes that are painted in one layer. They lie within the `parent`: another level's name, and a value of it."""

    name: str
    classes: list[PaintedClass]
    parent: Parent
    painted: SparseArray

    @property
    def strokes(self) -> Volume:
        """For `train`, or to write."""
        return self.painted.volume()


Found = tuple[str, list[tuple[PaintedClass, Parent]], SparseArray]  # a level with a parent for each class


def grid_of(image: Volume) -> tuple[tuple[int, ...], str]:
    """The shape and axes of strokes on it."""
    axes = "".join(axis for axis in "tzyx" if axis in image.axes)
    return tuple(image._sizes[axis] for axis in axes), axes


def text_of(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def open_hdf5(path: FilePath) -> Any:
    return importlib.import_module("h5py").File(path, "r")


def put(painted: SparseArray, axes: str, first: Any, block: Any) -> None:
    """The block has its own order of axes, and may have further ones of one voxel."""
    lines = {axis: slice(at, at + side) for axis, at, side in zip(axes, first, block.shape, strict=True)}
    sizes = dict(zip(painted.axes, painted.shape, strict=True))
    if any(line.stop > sizes.get(axis, 1) for axis, line in lines.items()):
        raise InputError(f"some strokes lie outside the image, which is {painted.axes} {painted.shape}")
    box = tuple(lines.get(axis, slice(0, 1)) for axis in painted.axes)
    block = block.transpose(sorted(range(len(axes)), key=lambda i: "ctzyx".index(axes[i])))
    painted[box] = np.maximum(painted[box], block.reshape(painted[box].shape))


def empty_for(shape: Any, image: Volume | None) -> SparseArray:
    grid = grid_of(image) if image is not None else (tuple(shape), "zyx"[-len(shape) :])
    if [side for side in shape if side > 1] != [side for side in grid[0] if side > 1]:
        raise InputError(f"the strokes are for an image of {tuple(shape)}, but this one is {grid[0]}")
    return SparseArray(*grid)


def from_survos(path: FilePath, image: Volume | None) -> Found | None:
    """Unpainted is -1 there, and classes start at 0. A level that was removed is still on disk, but not active."""
    with open_hdf5(path) as file:
        data = file["data"]
        if not data.attrs.get("active", True):
            return None
        painted = empty_for(data.shape, image)
        for box in slabs(data.shape, (1, 1, 1), SLAB_VOXELS):
            put(painted, "zyx", [line.start for line in box], data[box] + 1)
        lists = (data.attrs.get(key, ()) for key in ("label", "names", "colors", "parent_levels", "parent_labels"))
        classes: list[tuple[PaintedClass, Parent]] = []
        for value, name, colour, level, parent in zip(*lists, strict=True):
            home = (f"Level {level}", int(parent) + 1) if level >= 0 and parent >= 0 else None
            classes.append((PaintedClass(int(value) + 1, text_of(name), text_of(colour)), home))
        return f"Level {data.attrs['levelid']}", classes, painted


def from_survos2(path: FilePath, image: Volume | None) -> Found:
    """A class's key is one more than the value that it paints. A parent is given by its value."""
    parse: Callable[[str], Any] = json.loads if path.suffix == ".json" else importlib.import_module("yaml").safe_load
    facts = parse(path.read_text(encoding="utf-8"))
    shape, sides = facts["__data__"]["shape"], facts["__data__"]["chunk_size"]
    painted = empty_for(shape, image)
    for chunk in path.parent.glob("chunk_*.h5"):
        first = np.multiply(list(map(int, chunk.stem.removeprefix("chunk_").split("x"))), sides)
        with open_hdf5(chunk) as file:
            block = file["data"][tuple(slice(0, rest) for rest in shape - first)]
        put(painted, "zyx"[-len(shape) :], first.tolist(), block.astype(np.uint32) & SURVOS2_CLASS_BITS)
    classes: list[tuple[PaintedClass, Parent]] = []
    for key, label in facts.get("labels", {}).items():
        value = int(label.get("parent_label", -1))
        parent = (str(label["parent_level"]).rpartition("/")[2], value) if value > 0 else None
        classes += [(PaintedClass(int(key) - 1, str(label["name"]), label["color"]), parent)] * (int(key) > 1)
    return path.parent.name, classes, painted


def axes_of_tags(tags: Any) -> str:
    return "".join(axis["key"] for axis in json.loads(tags)["axes"])


def from_ilastik(path: FilePath, image: Volume | None, index: int) -> Found:
    with open_hdf5(path) as file:
        if f"PixelClassification/LabelSets/labels{index:03}" not in file:
            raise InputError(f"{path} has no strokes of pixel classification for an image with the index {index}")
        group, source = file["PixelClassification"], file[f"Input Data/infos/lane{index:04}/Raw Data"]
        axes = axes_of_tags(source["axistags"][()])
        if "shape" in source:
            sizes = dict(zip(axes, source["shape"][()].tolist(), strict=True))
            order = "".join(axis for axis in "tzyx" if axis in axes)
            shape = [sizes[axis] for axis in order]
            painted = SparseArray(shape, order) if image is None else empty_for(shape, image)
        elif image is None:
            raise UsageError(f"{path} does not state the size of its image. Give the image too")
        else:
            painted = SparseArray(*grid_of(image))
        for block in group[f"LabelSets/labels{index:03}"].values():
            first = map(int, re.findall(r"(\d+):", text_of(block.attrs["blockSlice"])))
            own = axes_of_tags(block.attrs["axistags"]) if "axistags" in block.attrs else axes + "c" * ("c" not in axes)
            put(painted, own, list(first), block[...])
        colours = ["#" + bytes(colour.tolist()).hex() for colour in group["LabelColors"][...]]
        named = enumerate(zip(group["LabelNames"][...], colours, strict=False), 1)
        return (
            "Labels",
            [(PaintedClass(value, text_of(name), colour), None) for value, (name, colour) in named],
            painted,
        )


def split_by_parent(found: list[Found]) -> list[Level]:
    """A level of ours has one parent."""
    levels: list[Level] = []
    homes: dict[Parent, Parent] = {}
    for name, classes, painted in found:
        for number, parent in enumerate(dict.fromkeys(parent for _, parent in classes) or [None]):
            own = [one for one, its_parent in classes if its_parent == parent]
            others = [one.value for one, its_parent in classes if its_parent != parent]
            part = SparseArray(painted.shape, painted.axes)
            for cell, chunk in painted.cells.items():
                part.edit(cell, ..., np.where(np.isin(chunk, others), 0, chunk))
            levels.append(Level(f"{name}, part {number + 1}" if number else name, own, parent, part))
            homes |= {(name, one.value): (levels[-1].name, one.value) for one in own}
    for level in levels:
        level.parent = homes.get(level.parent)
    return levels


def find_levels(path: FilePath, image: Volume | None, index: int) -> list[Found | None]:
    if path.suffix.lower() == ".ilp":
        return [from_ilastik(path, image, index)]
    survos = [path] if path.is_file() else sorted(path.glob("annotations/annotations*.h5"))
    folders = ("default/annotations/*", "annotations/*", ".")
    survos2 = sorted(one for at in folders for kind in ("yaml", "json") for one in path.glob(f"{at}/dataset.{kind}"))
    return [*(from_survos(one, image) for one in survos), *(from_survos2(one, image) for one in survos2)]


def read_annotations(path: Path, image: Image | None = None, *, index: int = 0) -> list[Level]:
    """The levels of a workspace of SuRVoS or SuRVoS2, or of an ilastik project. It needs h5py and PyYAML.

    Parameters
    ----------
    path : a workspace's folder or one of its levels, or an .ilp file
    image : what they were painted on, to check the size. Old projects of ilastik need it.
    index : which of an ilastik project's images, from 0
    """
    volume = None if image is None else as_volume(image)
    try:
        found = [one for one in find_levels(FilePath(path_text(path)), volume, index) if one]
    except Error:
        raise
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged, or has no annotations of SuRVoS or ilastik: {error}") from error
    if not found:
        raise InputError(f"{path} is no workspace of SuRVoS or SuRVoS2 with annotations, and no project of ilastik")
    return split_by_parent(found)
