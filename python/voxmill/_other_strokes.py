"""Strokes that were painted in SuRVoS, SuRVoS2 or ilastik."""

from __future__ import annotations

import colorsys
import importlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path as FilePath
from typing import Any

import numpy as np

from ._boxes import Box, pieces, slabs, within
from ._calls import as_volume
from ._errors import Error, InputError, UsageError
from ._sparse import SparseArray, sides_of
from ._text import Path, path_text
from ._volume import Image, Volume

SLAB_VOXELS = 2**24
SURVOS2_CLASS_BITS = 15  # the others are its history for undoing
PALETTE = ("#1f8fff", "#ffb000", "#e8308a", "#20c060", "#a060ff", "#00d0d0", "#ff5030", "#c0d020")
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


@dataclass
class Found:
    """A level of another program. Each class has a parent of its own, which names a level by its `key`."""

    key: str
    name: str
    classes: list[tuple[PaintedClass, Parent]]
    painted: SparseArray

    def unlisted(self) -> list[tuple[PaintedClass, Parent]]:
        """Classes for the values that are painted but have none."""
        values = {value for chunk in self.painted.cells.values() for value in np.unique(chunk[chunk > 0]).tolist()}
        values -= {one.value for one, _ in self.classes}
        return [(PaintedClass(value, f"class {value}", colour_of(value)), None) for value in sorted(values)]


def colour_of(value: int) -> str:
    """Past the palette, hues step by the golden ratio."""
    if value <= len(PALETTE):
        return PALETTE[value - 1]
    return "#" + bytes(round(255 * part) for part in colorsys.hsv_to_rgb(value * 0.618034 % 1, 0.55, 0.95)).hex()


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
    if np.any(block != block.astype(np.uint8)):
        raise InputError("strokes must be whole numbers, for at most 255 classes")
    box = tuple(lines.get(axis, slice(0, 1)) for axis in painted.axes)
    block = block.transpose(sorted(range(len(axes)), key=lambda i: "ctzyx".index(axes[i])))
    painted[box] = np.maximum(painted[box], block.reshape(painted[box].shape))


def empty_for(shape: Any, image: Volume | None) -> SparseArray:
    grid = grid_of(image) if image is not None else (tuple(shape), "zyx"[-len(shape) :])
    if [side for side in shape if side > 1] != [side for side in grid[0] if side > 1]:
        raise InputError(f"the strokes are for an image of {tuple(shape)}, but this one is {grid[0]}")
    return SparseArray(*grid)


def from_survos(path: FilePath, image: Volume | None) -> list[Found]:
    """Unpainted is -1 there, and classes start at 0. A level that was removed is still on disk, but not active."""
    with open_hdf5(path) as file:
        data = file["data"]
        if "levelid" not in data.attrs or not data.attrs.get("active", True):
            return []
        name = f"Level {data.attrs['levelid']}"
        found = Found(name, name, [], empty_for(data.shape, image))
        for box in slabs(data.shape, (1, 1, 1), SLAB_VOXELS):
            put(found.painted, "zyx", [line.start for line in box], data[box] + 1)
        lists = [data.attrs.get(key, ()) for key in ("label", "names", "colors", "parent_levels", "parent_labels")]
    # The lists differ in length if a save failed midway, as it does at a name that is not ASCII.
    for value, text, colour, level, parent in zip(*lists, strict=False):
        home = (f"Level {level}", int(parent) + 1) if level >= 0 and parent >= 0 else None
        found.classes.append((PaintedClass(int(value) + 1, text_of(text), text_of(colour)), home))
    found.classes += found.unlisted()
    return [found]


def survos2_datasets(folder: FilePath, pattern: str) -> list[FilePath]:
    return sorted(one for kind in ("yaml", "json") for one in folder.glob(f"{pattern}/dataset.{kind}"))


def survos2_facts(path: FilePath) -> Any:
    parse: Callable[[str], Any] = json.loads if path.suffix == ".json" else importlib.import_module("yaml").safe_load
    try:
        return parse(path.read_text(encoding="utf-8"))
    except importlib.import_module("yaml").YAMLError as error:
        raise InputError(f"{path} is damaged: {error}") from error


def read_survos2(folder: FilePath, layout: dict[str, Any], box: Box) -> Any:
    """A chunk that was never written has no file."""
    sides = layout["chunk_size"]
    values = np.full(sides_of(box), layout["fillvalue"], layout["dtype"])
    for part in pieces(box, sides):
        cell = [line.start // side for line, side in zip(part, sides, strict=True)]
        whole = tuple(slice(at * side, (at + 1) * side) for at, side in zip(cell, sides, strict=True))
        if (chunk := folder / f"chunk_{'x'.join(map(str, cell))}.h5").exists():
            with open_hdf5(chunk) as file:
                values[within(part, box)] = file["data"][within(part, whole)]
    return values


def from_survos2(path: FilePath, image: Volume | None) -> list[Found]:
    """A class's key is one more than the value that it paints. A parent is given by its value."""
    facts, folder = survos2_facts(path), path.parent
    layout, shape = facts["__data__"], facts["__data__"]["shape"]
    if facts.get("kind") != "level":
        return []
    found = Found(folder.name, str(facts.get("name") or folder.name), [], empty_for(shape, image))
    for box in slabs(shape, [1] * len(shape), SLAB_VOXELS):
        block = read_survos2(folder, layout, box).astype(np.uint8) & SURVOS2_CLASS_BITS
        put(found.painted, "zyx"[-len(shape) :], [line.start for line in box], block)
    for key, label in facts.get("labels", {}).items():
        value = int(label.get("parent_label", -1))
        parent = (str(label["parent_level"]).rpartition("/")[2], value) if value > 0 else None
        if int(key) > 1:
            found.classes.append((PaintedClass(int(key) - 1, str(label["name"]), label["color"]), parent))
    # Deleting a class leaves its strokes, which must not be learnt with the others.
    if unlisted := found.unlisted():
        return [found, Found("", f"{found.name}, deleted or unnamed classes", unlisted, found.painted)]
    return [found]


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
        found = Found("", "Labels", [], painted)
        found.classes += [(PaintedClass(value, text_of(name), colour), None) for value, (name, colour) in named]
        found.classes += found.unlisted()
        return found


def unused_name(name: str, levels: list[Level]) -> str:
    names = [name, *(f"{name} ({number + 2})" for number in range(len(levels)))]
    return next(one for one in names if one not in {level.name for level in levels})


def break_circles(levels: list[Level]) -> None:
    """SuRVoS2 lets a class lie within itself, or within one of its own children."""
    by_name = {level.name: level for level in levels}
    for level in levels:
        above = level
        for _ in levels:
            if above.parent and (above := by_name[above.parent[0]]) is level:
                level.parent = None


def split_by_parent(found: list[Found]) -> list[Level]:
    """A level of ours has one parent. A parent that was deleted counts as none."""
    levels: list[Level] = []
    homes: dict[Parent, Parent] = {}
    existing = {(level.key, one.value) for level in found for one, _ in level.classes if level.key}
    for level in found:
        groups: dict[Parent, list[PaintedClass]] = {}
        for one, parent in level.classes:
            groups.setdefault(parent if parent in existing else None, []).append(one)
        for number, (parent, own) in enumerate(groups.items() or [(None, [])]):
            part = SparseArray(level.painted.shape, level.painted.axes)
            for cell, chunk in level.painted.cells.items():
                part.edit(cell, ..., np.where(np.isin(chunk, [one.value for one in own]), chunk, 0))
            name = unused_name(f"{level.name}, part {number + 1}" if number else level.name, levels)
            levels.append(Level(name, own, parent, part))
            homes |= {(level.key, one.value): (name, one.value) for one in own}
    for made in levels:
        made.parent = homes.get(made.parent)
    break_circles(levels)
    return levels


def find_levels(path: FilePath, image: Volume | None, index: int) -> list[Found]:
    if path.suffix.lower() == ".ilp":
        return [from_ilastik(path, image, index)]
    files = [path] if path.is_file() else list(path.glob("annotations/[!.]*.h5"))
    files.sort(key=lambda one: (len(one.name), one.name))  # 2 before 10
    found = [level for one in files for level in from_survos(one, image)]
    for pattern in ("default/annotations/*", "annotations/*", "."):
        found += [level for one in survos2_datasets(path, pattern) for level in from_survos2(one, image)]
    return found


@contextmanager
def reading(path: Path) -> Iterator[FilePath]:
    try:
        yield FilePath(path_text(path))
    except Error:
        raise
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged, or has no annotations of SuRVoS or ilastik: {error}") from error


def workspace_image(path: Path) -> Volume:
    """What was painted on: SuRVoS and SuRVoS2 keep a rescaled copy, which may be cropped."""
    with reading(path) as folder:
        for dataset in survos2_datasets(folder, "__data__"):
            layout = survos2_facts(dataset)["__data__"]
            read = partial(read_survos2, dataset.parent, layout)
            return Volume.from_function(read, layout["shape"], layout["dtype"], axes="zyx"[-len(layout["shape"]) :])
    if not (folder / "data.h5").exists():
        raise InputError(f"{path} holds no image. Name the folder of a whole workspace of SuRVoS or SuRVoS2")
    return Volume(folder / "data.h5")


def read_annotations(path: Path, image: Image | None = None, *, index: int = 0) -> list[Level]:
    """The levels of a workspace of SuRVoS or SuRVoS2, or of an ilastik project. It needs h5py and PyYAML.

    Parameters
    ----------
    path : a workspace's folder or one of its levels, or an .ilp file
    image : what they were painted on, to check the size. Old projects of ilastik need it.
    index : which of an ilastik project's images, from 0
    """
    volume = None if image is None else as_volume(image)
    with reading(path) as source:
        found = find_levels(source, volume, index)
    if not found:
        raise InputError(f"{path} is no workspace of SuRVoS or SuRVoS2 with annotations, and no project of ilastik")
    return split_by_parent(found)
