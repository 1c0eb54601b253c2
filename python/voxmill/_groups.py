"""Images for the jobs that take many: the subjects of a study, and the stacks of a reconstruction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import SCANNER, stated_axes
from ._calls import as_volume, own_axes
from ._errors import UsageTypeError
from ._recipes import Recipe, wrapped
from ._text import is_path, plain_text, spatial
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
            f"taking the first axis of the array as {len(image)} volumes, though it is stored as nibabel's are, which "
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


def computed(volume: Volume) -> Volume:
    """Computes a placed volume. Its pickle then holds the voxels, and so depends on no file."""
    options = {"placement": plain_text([SCANNER, *np.ravel(volume._matrix or [])]), "unit": volume.unit or "mm"}
    made = volume._recipe.made
    volume._recipe = Recipe(wrapped, volume.read(), volume.axes, options)
    volume._recipe.made = made
    return volume
