"""Images for the jobs that take many: the subjects of a study, and the stacks of a reconstruction."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ._arrays import SCANNER, stated_axes
from ._calls import as_volume, own_axes
from ._errors import UsageTypeError
from ._library import Handle
from ._recipes import Recipe, wrapped
from ._text import is_path, path_text, plain_text, spatial
from ._volume import Volume
from ._watch import warn


def as_subjects(image: Any, options: dict[str, Any], others: Sequence[Any] = ()) -> Recipe:
    """A plain array of four dimensions has its subjects first. One of fewer takes the spatial axes of the others."""
    if is_path(image) or isinstance(image, Volume):
        return as_volume(image)._recipe
    if stated_axes(image):
        return Volume(image, **options)._recipe
    if np.ndim(image) != 4:
        named = (spatial(axes) for axes in map(own_axes, others) if axes and len(spatial(axes)) == np.ndim(image))
        return Volume(image, axes=next(named, None), **options)._recipe
    if isinstance(image, np.ndarray) and np.isfortran(image):
        warn(
            f"taking the first axis of the array as {len(image)} subjects, though it is stored as nibabel's are, which "
            'have them last. If it is one, give the image itself, or Volume(array, axes="xyzt")'
        )
    return Volume(image, axes="tzyx", **options)._recipe


def as_placed(image: Any) -> Volume:
    if is_path(image) or isinstance(image, Volume):
        return as_volume(image)
    volume = Volume(image)
    if volume.world is None:
        raise UsageTypeError(
            "an array has no place in the scanner. Give paths, Volumes, or images of nibabel or SimpleITK"
        )
    return volume


@contextmanager
def as_file(image: Any) -> Iterator[str | None]:
    """For an option that the library takes only as a path."""
    if image is None or is_path(image):
        yield None if image is None else path_text(image)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "reference.nii")
        as_placed(image).write(path)
        yield path


def computed(handle: Handle) -> Volume:
    """A placed volume that is in memory already. Its pickle holds the voxels, and so depends on no file."""
    recipe = Recipe(wrapped)
    recipe.made = handle
    volume = Volume.__new__(Volume)
    volume._describe(recipe, "zyx")
    options = {"placement": plain_text([SCANNER, *np.ravel(volume._matrix or [])]), "unit": volume.unit or "mm"}
    volume._recipe = Recipe(wrapped, volume.read(), volume.axes, options)
    volume._recipe.made = handle
    return volume
