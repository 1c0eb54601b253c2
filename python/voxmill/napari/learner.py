"""The painting loop without its window. Features are computed only where strokes are new, and classes only for the
boxes that are read, so the time from a stroke to a plane does not depend on the volume's size."""

from __future__ import annotations

import copy
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._boxes import Box, pieces
from .._errors import UsageError
from .._sparse import Cell, SparseArray
from .._values import Model
from .._volume import Volume
from .layers import channels_of
from .project import ExtraImage, Project

MOST_SAMPLES = 4096  # of one class in one chunk
ROW = 256  # samples in a row of the image that train is given
BRUSH_BLOCK = {"t": 1, "z": 32, "y": 256, "x": 256}  # supervoxels for the brush are found in each such block alone
Points = tuple[NDArray[Any], ...]


@dataclass
class Samples:
    chunk: NDArray[np.uint8]  # of strokes, that they were taken from
    classes: NDArray[np.uint8]
    features: NDArray[np.float32]  # a row for each feature


class State:
    """A project as it was at one moment, for another thread."""

    def __init__(self, project: Project) -> None:
        self.volumes, self.levels = list(project.volumes), copy.deepcopy(project.levels)
        self.images, self.extra_volumes = list(map(copy.copy, project.images)), dict(project.extra_volumes)
        self.settings: dict[str, Any] = {name: text for name, text in project.settings.items() if text}
        self.strokes = [
            [project.strokes(image, level).copy() for image in range(len(self.volumes))]
            for level in range(len(self.levels))
        ]

    def inputs(self, image: int) -> dict[str, Any]:
        """What features, train and predict take beside the image."""
        own = self.images[image]
        ranges = own.ranges + [end for extra in own.extras for end in extra.ranges]
        return {"extra": [self.extra_volumes[one] for one in own.extras], "ranges": ranges}

    def check_extras(self) -> None:
        counts = [sum(len(extra.ranges) // 2 for extra in image.extras) for image in self.images]
        if len(set(counts)) > 1:
            each = ", ".join(f"{Path(one.path).name} has {n}" for one, n in zip(self.images, counts, strict=True))
            raise UsageError(
                f"all images need as many extra channels, but {each}. Choose one under Image to change its own"
            )


def bounds(points: Points) -> Box:
    return tuple(slice(int(line.min()), int(line.max()) + 1) for line in points)


def shifted(points: Points, box: Box, sign: int = 1) -> Points:
    return tuple(line + sign * one.start for line, one in zip(points, box, strict=True))


def take_samples(features: Volume, strokes: SparseArray, cell: Cell) -> Samples:
    chunk = strokes.cells[cell]
    painted = np.flatnonzero(chunk)
    values = chunk.ravel()[painted]
    kept = [np.random.default_rng(0).permutation(painted[values == one])[:MOST_SAMPLES] for one in np.unique(values)]
    places = np.unravel_index(np.sort(np.concatenate(kept)), chunk.shape)
    points = shifted(places, strokes.box_of(cell))
    box, axis = bounds(points), features.axes.index("c")
    block = np.moveaxis(features[(*box[:axis], slice(None), *box[axis:])], axis, 0)
    return Samples(chunk, chunk[places], block[(slice(None), *shifted(points, box, -1))])


def in_rows(values: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % ROW)])
    return padded.reshape(*values.shape[:-1], -1, ROW)


class Learner:
    def __init__(self, project: Project) -> None:
        self.save_model, self.lock = project.save_model, threading.Lock()
        self.settings: dict[str, Any] = {}
        self.extras: list[ExtraImage] = []
        self.samples: dict[int, dict[tuple[int, Cell], Samples]] = {}  # for each level, by image and chunk
        self.models: dict[int, Model] = {}

    def update_samples(self, state: State, level: int) -> list[Samples]:
        state.check_extras()
        extras = [extra for image in state.images for extra in image.extras]
        if (state.settings, extras) != (self.settings, self.extras):
            self.settings, self.extras, self.samples, self.models = state.settings, extras, {}, {}
        known = self.samples.setdefault(level, {})
        for image, cell in [(image, cell) for image, cell in known if cell not in state.strokes[level][image].cells]:
            self.models.pop(level, None)
            del known[image, cell]
        for image, strokes in enumerate(state.strokes[level]):
            features = state.volumes[image].features(**state.inputs(image), **state.settings)
            for cell, chunk in strokes.cells.items():
                if (image, cell) not in known or known[image, cell].chunk is not chunk:
                    self.models.pop(level, None)
                    known[image, cell] = take_samples(features, strokes, cell)
        return [known[key] for key in sorted(known)]

    def model(self, state: State, level: int) -> Model:
        with self.lock:
            return self.update_model(state, level)

    def update_model(self, state: State, level: int) -> Model:
        samples = self.update_samples(state, level)
        if level not in self.models:
            classes = np.concatenate([np.zeros(0, np.uint8), *(one.classes for one in samples)])
            if len(np.unique(classes)) < 2:
                raise UsageError(f"paint at least two classes of {state.levels[level].name}")
            features = Volume(in_rows(np.concatenate([one.features for one in samples], 1)), axes="cyx")
            given: dict[str, Any] = state.inputs(0) | state.settings | {"precomputed": features}
            model: Model = state.volumes[0].train(Volume(in_rows(classes)), **given).read()
            self.save_model(level, bytes(model))
            self.models[level] = model
        return self.models[level]

    def votes(self, state: State, image: int, level: int) -> Volume:
        given = state.inputs(image)
        if parent := state.levels[level].parent:
            given |= {"mask": self.classes(state, image, parent[0]), "within": parent[1]}
        return state.volumes[image].predict(self.model(state, level), **given)

    def classes(self, state: State, image: int, level: int) -> Volume:
        """Strokes overrule the forest, but not a parent."""
        votes = self.votes(state, image, level)
        return votes.calc("where(b > 0 and a > 0, b, a)", b=state.strokes[level][image].volume())

    def uncertainty(self, state: State, image: int, level: int) -> Volume:
        """The share of the trees that voted for another class."""
        votes = self.votes(state, image, level)
        return votes.confidence().calc("where(b > 0, 1 - a, 0)", b=votes)


def changed_points(before: SparseArray, after: SparseArray) -> Points:
    parts = [
        shifted(np.nonzero(before.chunk(cell) != after.chunk(cell)), after.box_of(cell))
        for cell in after.differing(before)
    ]
    return tuple(np.concatenate([np.zeros((after.ndim, 0), int), *map(np.array, parts)], 1))


def fill_supervoxels(state: State, image: int, points: Points, cell_size: int) -> Points:
    """All voxels of the first channel's supervoxels that hold one of the points."""
    channel = channels_of(state.volumes[image])[0]
    sides = [BRUSH_BLOCK[axis] for axis in channel.axes]
    found = []
    for cell in np.unique(np.array(points).T // sides, axis=0).tolist():
        ends = zip(cell, sides, channel.shape, strict=True)
        box = tuple(slice(at * side, min((at + 1) * side, full)) for at, side, full in ends)
        block = Volume(channel[box], axes=channel.axes)
        labels = block.supervoxels(cell_size=cell_size, sigma=1, range=state.images[image].ranges[:2]).read()
        inside = np.all(np.array(points).T // sides == cell, axis=1)
        touched = labels[shifted(tuple(line[inside] for line in points), box, -1)]
        found.append(np.array(shifted(np.nonzero(np.isin(labels, touched[touched > 0])), box)))
    return tuple(np.concatenate(found, 1))


def values_at(volume: Volume, points: Points) -> NDArray[Any]:
    box = bounds(points)
    values = np.zeros(len(points[0]), volume.dtype)
    for part in pieces(box, [BRUSH_BLOCK[axis] for axis in volume.axes]):
        inside = np.all([(one.start <= line) & (line < one.stop) for line, one in zip(points, part, strict=True)], 0)
        if inside.any():
            values[inside] = volume[part][shifted(tuple(line[inside] for line in points), part, -1)]
    return values
