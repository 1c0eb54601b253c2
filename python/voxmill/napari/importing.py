"""Strokes from other programs and layers, added to a project."""

from __future__ import annotations

import numpy as np

from .._boxes import slabs
from .._errors import InputError
from .._other_strokes import SLAB_VOXELS, Level, grid_of
from .._sparse import SparseArray
from .._volume import Volume
from .project import MOST_CLASSES, Project, ProjectLevel


def sparse_of(volume: Volume, image: Volume) -> SparseArray:
    strokes = SparseArray(*grid_of(image))
    if volume.shape != strokes.shape:
        raise InputError(f"the strokes are {volume.shape}, but the image is {strokes.shape}")
    for box in slabs(volume.shape, strokes.sides, SLAB_VOXELS):
        values = volume[box]
        if np.any(values != values.astype(np.uint8)):
            raise InputError("strokes must be whole numbers from 0 to 255")
        strokes[box] = values
    if len({value for chunk in strokes.cells.values() for value in np.unique(chunk).tolist()} - {0}) > MOST_CLASSES:
        raise InputError(f"the strokes have over {MOST_CLASSES} values. Paint all objects of one kind with one value")
    return strokes


def paint_over(strokes: SparseArray, more: SparseArray) -> None:
    for cell, chunk in more.cells.items():
        strokes.edit(cell, chunk > 0, chunk[chunk > 0])


def add_levels(project: Project, image: int, levels: list[Level]) -> int:
    """A level of the same name takes the strokes, as does a first one that has none. Gives the first one's index."""
    if len(project.levels) == 1 and not any(project.strokes(one, 0).cells for one in range(len(project.images))):
        project.levels.clear()
    places = {level.name: place for place, level in enumerate(project.levels)}
    new = [level for level in levels if level.name not in places]
    places |= {level.name: len(project.levels) + offset for offset, level in enumerate(new)}
    for level in new:
        parent = level.parent and (places[level.parent[0]], level.parent[1])
        project.levels.append(ProjectLevel(level.name, level.classes, parent))
        for _ in range(2 - len(level.classes)):
            project.levels[-1].add_class()
    for level in levels:
        own = project.levels[places[level.name]]
        own.classes += [one for one in level.classes if one.value not in {known.value for known in own.classes}]
        paint_over(project.strokes(image, places[level.name]), level.painted)
    project.save()
    return places[levels[0].name]
