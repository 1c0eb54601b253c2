"""Affine transforms. A matrix takes (x, y, z, 1) from the input to the result, with voxels' centres at halves."""

from __future__ import annotations

import ctypes
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import UsageError
from .._library import c, session
from ._array import Array, create, push, sizes_of
from ._table import run

__all__ = [
    "affine_transform",
    "apply_vector_field",
    "make_anisotropic",
    "make_isotropic",
    "resample",
    "rigid_transform",
    "rotate",
    "scale",
    "translate",
]


class AffineTransform:
    """Each method adds a step after the earlier ones, except that a shear comes before them."""

    __module__ = "voxmill.cle"

    def __init__(self, transform: Any = None) -> None:
        given = np.eye(4) if transform is None else np.asarray(transform)
        if given.dtype.kind not in "uif" or given.size not in (9, 16):
            raise UsageError("a transform must be an AffineTransform, or a matrix of 3x3 or 4x4 numbers")
        axes = [0, 1, 3] if given.size == 9 else [0, 1, 2, 3]
        self._matrix = np.eye(4)
        self._matrix[np.ix_(axes, axes)] = given.reshape(len(axes), -1)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._matrix, dtype)

    def get_matrix(self) -> NDArray[Any]:
        return self._matrix.copy()

    def get_inverse(self) -> NDArray[Any]:
        if not np.isfinite(self._matrix).all() or np.linalg.matrix_rank(self._matrix[:3, :3]) < 3:
            raise UsageError("the transform has no inverse")
        return np.linalg.inv(self._matrix)

    def copy(self) -> AffineTransform:
        return AffineTransform(self)

    def inverse(self) -> AffineTransform:
        self._matrix = self.get_inverse()
        return self

    def concatenate(self, transform: Any) -> AffineTransform:
        self._matrix = np.asarray(transform) @ self._matrix
        return self

    def scale(self, scale_x: float = 1, scale_y: float = 1, scale_z: float = 1) -> AffineTransform:
        return self.concatenate(np.diag([scale_x, scale_y, scale_z, 1]))

    def translate(self, translate_x: float = 0, translate_y: float = 0, translate_z: float = 0) -> AffineTransform:
        self._matrix[:3, 3] += translate_x, translate_y, translate_z
        return self

    def center(self, shape: Sequence[int], undo: bool = False) -> AffineTransform:
        """Moves the middle of an array of this shape to the origin, or back."""
        return self.translate(*((side > 1) * side / (2 if undo else -2) for side in sizes_of(shape)))

    def rotate(self, axis: int = 2, angle_in_degrees: float = 0) -> AffineTransform:
        cosine, sine = (round(function(math.radians(angle_in_degrees)), 15) for function in (math.cos, math.sin))
        step, plane = np.eye(4), [(axis + 1) % 3, (axis + 2) % 3]
        step[np.ix_(plane, plane)] = (cosine, -sine), (sine, cosine)
        return self.concatenate(step)

    def rotate_around_x_axis(self, angle_in_degrees: float) -> AffineTransform:
        return self.rotate(0, angle_in_degrees)

    def rotate_around_y_axis(self, angle_in_degrees: float) -> AffineTransform:
        return self.rotate(1, angle_in_degrees)

    def rotate_around_z_axis(self, angle_in_degrees: float) -> AffineTransform:
        return self.rotate(2, angle_in_degrees)

    def _shear(self, first: int, second: int, *angles: float) -> AffineTransform:
        step = np.eye(4)
        step[first, second], step[second, first] = np.tan(np.radians(angles))
        self._matrix = self._matrix @ step
        return self

    def shear_in_z_plane(self, angle_x_in_degrees: float = 0, angle_y_in_degrees: float = 0) -> AffineTransform:
        return self._shear(0, 1, angle_x_in_degrees, angle_y_in_degrees)

    def shear_in_y_plane(self, angle_x_in_degrees: float = 0, angle_z_in_degrees: float = 0) -> AffineTransform:
        return self._shear(0, 2, angle_x_in_degrees, angle_z_in_degrees)

    def shear_in_x_plane(self, angle_y_in_degrees: float = 0, angle_z_in_degrees: float = 0) -> AffineTransform:
        return self._shear(1, 2, angle_y_in_degrees, angle_z_in_degrees)


def affine_transform(
    input_image: Any,
    output_image: Any = None,
    transform_matrix: Any = None,
    interpolate: bool = False,
    resize: bool = False,
) -> Any:
    """With `resize`, the result is the box that holds all of the image."""
    image, transform = push(input_image), AffineTransform(transform_matrix)
    sizes = sizes_of(image.shape)
    if resize:
        corners = np.array(list(itertools.product(*((0, side) for side in sizes), [1]))) @ transform.get_matrix()[:3].T
        sizes = [max(int(side + 0.5), 1) for side in np.ptp(corners, axis=0)]
        transform.translate(*-corners.min(axis=0))
    back = AffineTransform().translate(0.5, 0.5, 0.5).concatenate(transform.get_inverse()).translate(-0.5, -0.5, -0.5)
    with session(job=True) as s:
        matrix = s.make(c.vxm_wrap_transform, b"the transform", (ctypes.c_double * 12)(*back.get_matrix()[:3].flat))
        result = run("_affine", image, output_image, matrix, *sizes, interpolate)
    return result if output_image is not None else Array(result.handle, image.ndim)


def rigid_transform(
    input_image: Any,
    output_image: Any = None,
    translate_x: float = 0,
    translate_y: float = 0,
    translate_z: float = 0,
    angle_x: float = 0,
    angle_y: float = 0,
    angle_z: float = 0,
    centered: bool = True,
    interpolate: bool = False,
    resize: bool = False,
) -> Any:
    image = push(input_image)
    shape = image.shape if centered else (1,)
    transform = AffineTransform().center(shape).rotate(0, angle_x).rotate(1, angle_y).rotate(2, angle_z)
    transform.center(shape, undo=True).translate(translate_x, translate_y, translate_z)
    return affine_transform(image, output_image, transform, interpolate, resize)


def rotate(
    input_image: Any,
    output_image: Any = None,
    angle_x: float = 0,
    angle_y: float = 0,
    angle_z: float = 0,
    centered: bool = True,
    interpolate: bool = False,
    resize: bool = False,
) -> Any:
    return rigid_transform(input_image, output_image, 0, 0, 0, angle_x, angle_y, angle_z, centered, interpolate, resize)


def translate(
    input_image: Any,
    output_image: Any = None,
    translate_x: float = 0,
    translate_y: float = 0,
    translate_z: float = 0,
    interpolate: bool = False,
) -> Any:
    return rigid_transform(input_image, output_image, translate_x, translate_y, translate_z, interpolate=interpolate)


def scale(
    input_image: Any,
    output_image: Any = None,
    factor_x: float = 1,
    factor_y: float = 1,
    factor_z: float = 1,
    centered: bool = True,
    interpolate: bool = False,
    resize: bool = False,
) -> Any:
    image = push(input_image)
    shape = image.shape if centered and not resize else (1,)
    transform = AffineTransform().center(shape).scale(factor_x, factor_y, factor_z).center(shape, undo=True)
    return affine_transform(image, output_image, transform, interpolate, resize)


def resample(
    input_image: Any,
    output_image: Any = None,
    factor_x: float = 1,
    factor_y: float = 1,
    factor_z: float = 1,
    interpolate: bool = False,
) -> Any:
    """As `scale` from the corner, into a size that is rounded down."""
    image = push(input_image)
    factors = (factor_z, factor_y, factor_x)[-image.ndim :]
    if output_image is None:
        output_image = create([max(int(side * factor), 1) for side, factor in zip(image.shape, factors, strict=True)])
    return scale(image, output_image, factor_x, factor_y, factor_z if image.ndim == 3 else 1, False, interpolate)


def respaced(image: Any, output: Any, before: Sequence[float], after: Sequence[float], interpolate: bool) -> Any:
    if min(*before, *after) <= 0:
        raise UsageError("the spacings must be above 0")
    x, y, z = np.divide(before, after)
    return scale(image, output, x, y, z, interpolate=interpolate, resize=True)


def make_isotropic(
    input_image: Any,
    output_image: Any = None,
    current_spacing_x: float = 1,
    current_spacing_y: float = 1,
    current_spacing_z: float = 1,
    target_spacing: float = -1,
    interpolate: bool = True,
) -> Any:
    """By default at the finest of the spacings."""
    before = current_spacing_x, current_spacing_y, current_spacing_z
    return respaced(
        input_image, output_image, before, [target_spacing if target_spacing > 0 else min(before)], interpolate
    )


def make_anisotropic(
    input_image: Any,
    output_image: Any = None,
    current_spacing: float = -1,
    target_spacing_x: float = -1,
    target_spacing_y: float = -1,
    target_spacing_z: float = -1,
    interpolate: bool = True,
) -> Any:
    after = target_spacing_x, target_spacing_y, target_spacing_z
    return respaced(
        input_image, output_image, [current_spacing if current_spacing > 0 else min(after)], after, interpolate
    )


def apply_vector_field(
    input_image: Any,
    vector_x: Any,
    vector_y: Any,
    vector_z: Any = None,
    output_image: Any = None,
    interpolate: bool = False,
) -> Any:
    return run("_warp", input_image, vector_x, vector_y, 0 if vector_z is None else vector_z, output_image, interpolate)
