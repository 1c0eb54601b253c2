"""A project's folder: project.json, a Zarr array of strokes for each image and level, and each level's last model.

Every file is written beside its place, synced and renamed, so a kill leaves either the old one or the new one.
"""

from __future__ import annotations

import json
import os
import re
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import Error, InputError, UsageError
from .._other_strokes import PaintedClass, colour_of, grid_of
from .._sparse import SparseArray
from .._volume import Volume
from .layers import channels_of, limits_of

VERSION = 1
FILE = "project.json"
MOST_CLASSES = 100
RANGE_BOXES, RANGE_SIDE = 7, 1024  # the planes, and their greatest side, from which a range is taken


def replace_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def save_strokes(folder: Path, strokes: SparseArray, saved: SparseArray) -> None:
    """Only the chunks that differ from those that were saved."""
    if not (folder / ".zarray").exists():
        facts = {"zarr_format": 2, "shape": strokes.shape, "chunks": strokes.sides, "dtype": "|u1", "order": "C"}
        facts |= {"compressor": {"id": "zlib", "level": 1}, "fill_value": 0, "filters": None}
        replace_file(folder / ".zattrs", json.dumps({"_ARRAY_DIMENSIONS": list(strokes.axes)}).encode())
        replace_file(folder / ".zarray", json.dumps(facts).encode())
    for cell in strokes.differing(saved):
        path = folder / ".".join(map(str, cell))
        if cell in strokes.cells:
            replace_file(path, zlib.compress(strokes.cells[cell].tobytes(), 1))
        else:
            path.unlink(missing_ok=True)


def load_strokes(folder: Path, strokes: SparseArray) -> SparseArray:
    for path in folder.glob("[0-9]*"):
        if re.fullmatch(r"[\d.]+", path.name):
            try:
                chunk = np.frombuffer(zlib.decompress(path.read_bytes()), np.uint8).reshape(strokes.sides)
            except (zlib.error, ValueError) as error:
                raise InputError(f"{path} is damaged. Restore it, or delete it and lose its strokes") from error
            strokes.cells[tuple(map(int, path.name.split(".")))] = chunk
    return strokes


def ranges_of(image: Volume) -> list[float]:
    """Each channel's, from a few planes along the diagonal, so that no size takes longer."""
    shape, axes = grid_of(image)
    sides = [min(side, RANGE_SIDE if axis in "xy" else 1) for axis, side in zip(axes, shape, strict=True)]
    shares = (np.arange(RANGE_BOXES) + 0.5) / RANGE_BOXES
    corners = {
        tuple(int(share * (full - side + 1)) for full, side in zip(shape, sides, strict=True)) for share in shares
    }
    boxes = [tuple(slice(at, at + side) for at, side in zip(corner, sides, strict=True)) for corner in corners]
    return [end for channel in channels_of(image) for end in limits_of(np.array([channel[box] for box in boxes]))]


def described(volume: Volume) -> str:
    sides = f"voxels of {volume.voxel_size} {volume.unit or ''}" if any(volume.voxel_size) else "no voxel size"
    return f"{volume.axes} {volume.shape} with {sides}"


@dataclass(eq=False)
class ExtraImage:
    """Its values are features as they are. Compared by identity, since a file may change between two choices of it."""

    path: str
    channel: int | None  # or all of them
    ranges: list[float]
    calibration: dict[str, Any]

    @property
    def name(self) -> str:
        return Path(self.path).name + ("" if self.channel is None else f", channel {self.channel}")


@dataclass
class ProjectImage:
    path: str  # relative to the folder, where that is possible
    shape: list[int]
    axes: str
    ranges: list[float]
    calibration: dict[str, Any]  # a voxel_size and unit that replace the file's, or nothing
    extras: list[ExtraImage] = field(default_factory=list)


@dataclass
class ProjectLevel:
    name: str
    classes: list[PaintedClass] = field(default_factory=list)
    parent: tuple[int, int] | None = None  # the index of a level, and a value of it

    def add_class(self, value: int | None = None) -> PaintedClass:
        if len(self.classes) == MOST_CLASSES:
            raise UsageError(f"a level has at most {MOST_CLASSES} classes")
        value = value or min(set(range(1, MOST_CLASSES + 1)) - {one.value for one in self.classes})
        self.classes.append(PaintedClass(value, f"class {value}", colour_of(value)))
        return self.classes[-1]


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.images: list[ProjectImage] = []
        self.volumes: list[Volume] = []
        self.extra_volumes: dict[ExtraImage, Volume] = {}
        self.levels: list[ProjectLevel] = []
        self.settings = {"scales": "1,2,4,8", "features": ""}
        self._strokes: dict[tuple[int, int], SparseArray] = {}
        self._saved: dict[tuple[int, int], SparseArray] = {}
        self._text = ""

    @staticmethod
    def create(folder: Path) -> Project:
        """It is saved once it has an image."""
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty. Name a new folder for the project")
        project = Project(folder)
        project.add_level("Level 1")
        return project

    @staticmethod
    def open(path: Path) -> Project:
        project = Project(path.parent if path.name == FILE else path)
        try:
            project._load(json.loads((project.folder / FILE).read_bytes()))
        except Error:
            raise
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{project.folder / FILE} is missing or damaged: {error}") from error
        return project

    def _load(self, facts: dict[str, Any]) -> None:
        if facts["voxmill_project"] > VERSION:
            raise InputError(
                f"{self.folder} is of format version {facts['voxmill_project']}. Upgrade voxmill to open it"
            )
        self.settings = facts["settings"]
        for one in facts["images"]:
            extras = [ExtraImage(**extra) for extra in one.pop("extras", [])]
            self.images.append(ProjectImage(**one, extras=extras))
        for one in facts["levels"]:
            classes = [PaintedClass(**facts) for facts in one["classes"]]
            self.levels.append(ProjectLevel(one["name"], classes, one["parent"] and tuple(one["parent"])))
        for index, image in enumerate(self.images):
            self.volumes.append(self._open(image))
            if (list(self.volumes[-1].shape), self.volumes[-1].axes) != (image.shape, image.axes):
                raise InputError(
                    f"{self.path_of(index)} is {self.volumes[-1].axes} {self.volumes[-1].shape}, but the strokes were "
                    f"painted on {image.axes} {tuple(image.shape)}"
                )
            for extra in image.extras:
                self.extra_volumes[extra] = self._open_extra(index, extra)
            for level in range(len(self.levels)):
                self.strokes(index, level)

    def _absolute(self, path: str) -> str:
        return os.path.normpath(self.folder / path)

    def _relative(self, path: str) -> str:
        with suppress(ValueError):  # on another drive
            return Path(os.path.relpath(os.path.realpath(path), self.folder)).as_posix()
        return os.path.realpath(path)

    def path_of(self, image: int) -> str:
        return self._absolute(self.images[image].path)

    def input_paths(self) -> list[str]:
        extras = [self._absolute(extra.path) for image in self.images for extra in image.extras]
        return [*map(self.path_of, range(len(self.images))), *extras]

    def _open(self, image: ProjectImage | ExtraImage) -> Volume:
        path = self._absolute(image.path)
        if not os.path.exists(path) and ":" not in image.path:
            raise InputError(f"{path} is missing. Put it back, or correct its path in {FILE}")
        return Volume(path, **image.calibration)

    def _open_extra(self, image: int, extra: ExtraImage) -> Volume:
        volume, own = self._open(extra), self.volumes[image]
        if extra.channel is not None:
            volume = volume.select(channel=extra.channel)
        refusal = InputError(
            f"{extra.name} is {described(volume)}, but {Path(self.path_of(image)).name} is {described(own)}. An extra "
            "image needs the same size, voxel size and position. Correct its layer's scale, or resample it: "
            f"voxmill resample {self._absolute(extra.path)} NEW --like {self.path_of(image)}"
        )
        if grid_of(volume) != grid_of(own):
            raise refusal
        try:
            own.features(extra=[volume], scales="1")
        except InputError as error:
            raise refusal from error
        return volume

    def new_extra(self, image: int, path: str, channel: int | None, **calibration: Any) -> ExtraImage:
        """Checked and measured, for `set_extras`."""
        extra = ExtraImage(self._relative(path), channel, [], calibration)
        if extra.path == self.images[image].path:
            raise UsageError(f"{extra.name} is the image itself, whose channels are all used. Select another layer")
        self.extra_volumes[extra] = self._open_extra(image, extra)
        extra.ranges = ranges_of(self.extra_volumes[extra])
        return extra

    def set_extras(self, image: int, extras: list[ExtraImage]) -> None:
        """One that is repeated keeps its first place."""
        self.images[image].extras = list({(one.path, one.channel): one for one in extras}.values())
        self.save()

    def add_image(self, path: str, **calibration: Any) -> None:
        volume, path = Volume(path, **calibration), os.path.realpath(path)
        for first in self.volumes[:1]:
            alike = first._sizes["c"] == volume._sizes["c"] and ("z" in first.axes) == ("z" in volume.axes)
            if not alike or first.unit != volume.unit or not np.allclose(first.voxel_size, volume.voxel_size, 0.1, 0):
                raise InputError(
                    f"{path} is {described(volume)}, but the first image is {described(first)}. They need the same "
                    "channels and voxel size"
                )
        path = self._relative(path)
        self.images.append(ProjectImage(path, list(volume.shape), volume.axes, ranges_of(volume), calibration))
        self.volumes.append(volume)
        self.save()

    def add_copy(self, volume: Volume) -> None:
        """For an image that has no file."""
        path = self.folder / "images" / f"image{len(self.images) + 1}.zarr"
        path.parent.mkdir(parents=True, exist_ok=True)
        volume.write(path, force=True)
        self.add_image(str(path))

    def add_level(self, name: str, parent: tuple[int, int] | None = None) -> None:
        self.levels.append(ProjectLevel(name, parent=parent))
        for _ in range(2):
            self.levels[-1].add_class()

    def _store(self, image: int, level: int) -> Path:
        return self.folder / "strokes" / f"image{image + 1}_level{level + 1}.zarr"

    def strokes(self, image: int, level: int) -> SparseArray:
        if (image, level) not in self._strokes:
            strokes = load_strokes(self._store(image, level), SparseArray(*grid_of(self.volumes[image])))
            self._strokes[image, level], self._saved[image, level] = strokes, strokes.copy()
        return self._strokes[image, level]

    def save(self) -> None:
        facts = {"voxmill_project": VERSION, "settings": self.settings}
        facts |= {"images": list(map(asdict, self.images)), "levels": list(map(asdict, self.levels))}
        text = json.dumps(facts, indent=1)
        if text != self._text:
            replace_file(self.folder / FILE, text.encode())
            self._text = text
        for key, strokes in self._strokes.items():
            save_strokes(self._store(*key), strokes, self._saved[key])
            self._saved[key] = strokes.copy()

    def save_model(self, level: int, data: bytes) -> None:
        replace_file(self.folder / f"level{level + 1}.vxmodel", data)
