"""Making arrays, reading and writing them."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._library import c, encode, pairs, session
from .._recipes import KERNEL_TYPES
from .._volume import Volume
from ._array import Array, create, push, stored_type
from ._table import run

__all__ = [
    "arange",
    "artificial_tissue",
    "artificial_tissue_2d",
    "create_binary_like",
    "create_labels_like",
    "create_like",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "imread",
    "imsave",
    "is_image",
    "linspace",
    "ones",
    "ones_like",
    "pull",
]


def pull(array: Any) -> NDArray[Any]:
    return np.asarray(array)


def is_image(value: Any) -> bool:
    return isinstance(value, Array | list | tuple) or (hasattr(value, "__array__") and not np.isscalar(value))


def create_like(array: Any, dtype: DTypeLike | None = None, mtype: object = None) -> Array:
    """Zeros of its shape, by default as float32."""
    return create(np.shape(array), dtype)


def create_labels_like(array: Any) -> Array:
    return create_like(array, np.uint32)


def create_binary_like(array: Any) -> Array:
    return create_like(array, np.uint8)


def empty(shape: Any, dtype: DTypeLike | None = None, mtype: object = None) -> Array:
    return create(shape, dtype)


def empty_like(arr: Any, dtype: DTypeLike | None = None, mtype: object = None) -> Array:
    return create(arr, dtype)


def full(shape: Any, fill_value: float, dtype: DTypeLike | None = None, mtype: object = None) -> Any:
    return run("set", create(shape, dtype or np.asarray(fill_value).dtype), fill_value)


def full_like(arr: Any, fill_value: float, dtype: DTypeLike | None = None, mtype: object = None) -> Any:
    return run("set", create(arr, dtype), fill_value)


def ones(shape: Any, dtype: DTypeLike | None = None, mtype: object = None) -> Any:
    return full(shape, 1.0, dtype)


def ones_like(arr: Any, dtype: DTypeLike | None = None, mtype: object = None) -> Any:
    return full_like(arr, 1, dtype)


def arange(start: float, stop: float | None = None, step: float = 1, dtype: DTypeLike | None = None) -> Array:
    return push(np.arange(start, stop, step), dtype)


def linspace(start: float, stop: float, num: int = 50, endpoint: bool = True, dtype: DTypeLike | None = None) -> Array:
    return push(np.linspace(start, stop, num, endpoint), dtype)


def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike | None = None) -> Array:
    return push(np.eye(N, M, k), dtype)


def from_dlpack(tensor: Any) -> Array:
    """A copy, through the host."""
    return push(tensor)


def imread(filename: str | os.PathLike[str]) -> Array:
    """A file of one channel and time point is read as its parts are needed, so it may be of any size. The
    channels of a plane come last, as in scikit-image."""
    volume = Volume(filename)
    if not set(volume.axes) <= set("zyx"):
        return push(np.moveaxis(volume.read(), 0, -1) if volume.axes == "cyx" else volume.read())
    dtype = stored_type(volume.dtype)
    if volume.dtype not in KERNEL_TYPES and volume.dtype != np.bool_:
        volume = volume.calc(expr=f"{dtype}(a)")
    with session(job=True):
        opened: Array = run("copy", Array(volume._recipe.handle(), volume.ndim))
        return opened


def imsave(filename: str | os.PathLike[str], image: Any, force: bool = False) -> None:
    """Computes it tile by tile into a file of any of voxmill's formats. `force` replaces one that exists."""
    array = push(image)
    with session(job=True) as s:
        s.run(c.vxm_write, array.pointer(s), encode(os.fspath(filename)), pairs({"force": "yes" if force else "no"}))


def artificial_tissue(
    width: int = 256,
    height: int = 256,
    depth: int = 1,
    delta_x: float = 10,
    delta_y: float = 10,
    delta_z: float = 0,
    sigma_x: float = 3,
    sigma_y: float = 3,
    sigma_z: float = 0,
) -> Any:
    """Cells around the jittered points of a grid, with odd rows shifted by half. `numpy.random.seed` fixes them."""
    points = np.array(
        [
            (x, y, z)
            for z in np.arange(0, depth, delta_z or depth)
            for row, y in enumerate(np.arange(0, height, delta_y))
            for x in np.arange(row % 2 * delta_x / 2, width, delta_x)
        ]
    )
    points += np.random.normal(0, (sigma_x, sigma_y, sigma_z), points.shape)
    seeds = create((depth, height, width)[depth == 1 :], np.uint32)
    run("pointlist_to_labelled_spots", points.clip(0, (width - 1, height - 1, depth - 1)).T, seeds)
    return run("extend_labeling_via_voronoi", run("relabel_sequential", seeds))


def artificial_tissue_2d(
    width: int = 256,
    height: int = 256,
    delta_x: float = 24,
    delta_y: float = 16,
    random_sigma_x: float = 3,
    random_sigma_y: float = 3,
) -> Any:
    return artificial_tissue(width, height, 1, delta_x, delta_y, 0, random_sigma_x, random_sigma_y)
