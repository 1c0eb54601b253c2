"""clEsperanto's array: a mutable image of up to three dimensions. Behind it is a lazy volume, which never changes."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._arrays import plain_array
from .._boxes import is_a
from .._errors import UsageError, UsageTypeError
from .._library import Handle, Session, c, session
from .._recipes import KERNEL_TYPES, TYPES
from . import _devices, _display, _indexing, _table
from ._operators import Operators
from ._reductions import Reductions

NARROWED = {"b1": "u1", "u8": "u4", "i8": "i4", "f2": "f4", "f8": "f4"}
LEAST_RESIDENT = 1 << 23  # voxels, from which `auto` would give every job to a GPU


def stored_type(dtype: DTypeLike) -> np.dtype[Any]:
    """Types have at most 32 bits."""
    code = np.dtype(dtype).str[1:]
    if np.dtype(NARROWED.get(code, code)) not in KERNEL_TYPES:
        raise UsageTypeError(f"an image cannot be of {np.dtype(dtype)}. Convert it to integers or floats")
    return np.dtype(NARROWED.get(code, code))


def sizes_of(shape: Sequence[int]) -> list[int]:
    """Along x, y and z."""
    if len(shape) > 3 or 0 in shape:
        raise UsageError(f"the shape is {tuple(shape)}, but an image has up to three dimensions, and none is empty")
    return [*map(int, shape[::-1]), 1, 1, 1][:3]


def on_host(image: Any) -> NDArray[Any]:
    if is_a(image, "cupy", "ndarray"):
        return np.asarray(image.get())
    return plain_array(image.detach().cpu() if is_a(image, "torch", "Tensor") else image)


def narrowed(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if array.dtype.kind in "iu" and array.dtype.itemsize == 8 and dtype.kind in "iu" and dtype.itemsize == 4:
        least, greatest = int(array.min()), int(array.max())
        if least < np.iinfo(dtype).min or greatest > np.iinfo(dtype).max:
            raise UsageError(f"the values run from {least} to {greatest}, which {dtype} cannot hold. Choose a dtype")
    return np.ascontiguousarray(array, dtype)


def push(array: Any, dtype: DTypeLike | None = None, mtype: object = None, device: object = None) -> Array:
    """A copy of the array, on the device if that pays and it fits. An Array is given back as it is."""
    if isinstance(array, Array):
        return array if dtype is None else array.astype(dtype, copy=False)
    values = on_host(array)
    size = (ctypes.c_int64 * 5)(*sizes_of(values.shape), 1, 1)
    values = narrowed(values, stored_type(values.dtype if dtype is None else dtype))
    with session(job=True) as s:
        handle = s.make(c.vxm_wrap_copy, ctypes.c_void_p(values.ctypes.data), TYPES.index(values.dtype), size, None)
        if (values.size >= LEAST_RESIDENT or _devices.is_named()) and values.nbytes <= _devices.room() // 8:
            s.run(c.vxm_keep, handle.pointer)
    return Array(handle, values.ndim)


class Array(Operators, Reductions):
    """Made by `push`, `create` and the other functions. `get` or `numpy.asarray` computes it."""

    __module__ = "voxmill.cle"
    mtype = "buffer"

    def __init__(self, handle: Handle, ndim: int) -> None:
        info = c.vxm_describe(handle.pointer).contents
        self.handle = handle
        self.width, self.height, self.depth = info.size[:3]
        self.dtype: np.dtype[Any] = TYPES[info.type]
        self.ndim: int = max(ndim, 3 if self.depth > 1 else 2 if self.height > 1 else 1)
        self.shape: tuple[int, ...] = (self.depth, self.height, self.width)[-self.ndim :]
        self.size: int = math.prod(self.shape)

    @staticmethod
    def made_from(handle: Handle, source: Array, keeps_dimensions: bool) -> Array:
        """With another size than its source, it has as few dimensions as it needs."""
        made = Array(handle, 1)
        alike = (made.width, made.height, made.depth) == (source.width, source.height, source.depth)
        return Array(handle, source.ndim) if made.ndim < source.ndim and (alike or keeps_dimensions) else made

    def pointer(self, s: Session) -> ctypes.c_void_p:
        if s is not self.handle.session:
            raise UsageError("the array belongs to another process, or a job of this one is waiting for this thread")
        return self.handle.pointer

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> _devices.Device:
        return _devices.get_device()

    @property
    def T(self) -> Array:
        order = *range(self.ndim)[::-1], *range(self.ndim, 3)
        return Array(_table.run("_transpose", self, None, *order).handle, self.ndim)

    @property
    def mT(self) -> Array:
        return Array(_table.run("transpose_xy", self).handle, self.ndim)

    def get(self) -> NDArray[Any]:
        """Its values in a new NumPy array. They are also held, for later steps."""
        values = np.empty(self.shape, self.dtype)
        with session(job=True) as s:
            _table.run("_keep", self)
            data = ctypes.c_void_p(values.ctypes.data), TYPES.index(self.dtype), ctypes.c_size_t(values.nbytes)
            s.run(c.vxm_read, self.pointer(s), *data)
        return values

    def set(self, values: Any) -> Array:
        self.handle = push(values, self.dtype).reshape(self.shape).handle
        return self

    def fill(self, value: float) -> None:
        _table.run("set", self, value)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise UsageError("an Array is computed into a new array, so copy cannot be False")
        return np.asarray(self.get(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return push, (self.get(),)

    def copy(self) -> Array:
        return Array(self.handle, self.ndim)

    __copy__ = copy

    def astype(self, dtype: DTypeLike, casting: str = "unsafe", copy: bool = True) -> Array:
        """Integers are clamped, and then truncated."""
        if stored_type(dtype) == self.dtype:
            return self.copy() if copy else self
        source = self != 0 if np.dtype(dtype) == np.bool_ else self
        converted: Array = _table.run("copy", source, create(self.shape, dtype))
        return converted

    def reshape(self, *shape: Any) -> Array:
        """It passes through the host, unless only dimensions of 1 come or go."""
        wanted = np.broadcast_to(0, self.shape).reshape(*shape).shape
        sizes = sizes_of(wanted)
        if [side for side in wanted if side > 1] != [side for side in self.shape if side > 1]:
            return push(self.get().reshape(wanted))
        old, new = sizes_of(self.shape), sizes
        places = [sorted(range(3), key=[side == 1 for side in sides].__getitem__) for sides in (old, new)]
        order = [axis for _, axis in sorted(zip(places[1], places[0], strict=True))]
        moved = self if old == new else _table.run("_transpose", self, None, *order)
        return Array(moved.handle, len(wanted))

    def squeeze(self, axis: int | tuple[int, ...] | None = None) -> Array:
        return self.reshape(np.broadcast_to(0, self.shape).squeeze(axis).shape)

    def ravel(self) -> Array:
        return self.reshape(-1)

    flatten = ravel

    def item(self, *index: Any) -> Any:
        return self.get().item(*index)

    def tolist(self) -> Any:
        return self.get().tolist()

    def clip(self, min: float | None = None, max: float | None = None, out: Array | None = None) -> Any:
        return _table.run("clip", self, out, min, max)

    def round(self, decimals: int = 0, out: Array | None = None) -> Any:
        if decimals:
            raise UsageError("an Array rounds only to whole numbers")
        return _table.run("round", self, out)

    def __getitem__(self, key: Any) -> Any:
        return _indexing.get_item(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        _indexing.set_item(self, key, value)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        if self.ndim == 1:
            return iter(list(self.tolist()))
        _table.run("_keep", self)
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.get())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __repr__(self) -> str:
        return (
            repr(self.get()) if self.size <= _display.MOST_SHOWN else f"<voxmill.cle.Array {self.shape} {self.dtype}>"
        )

    def __str__(self) -> str:
        return str(self.get()) if self.size <= _display.MOST_SHOWN else repr(self)

    def _repr_html_(self) -> str | None:
        return _display.html_of(self)

    from_array = to_device = staticmethod(push)


def create(dim: Any, dtype: DTypeLike | None = None, mtype: object = None, device: object = None) -> Array:
    """Zeros of a shape, by default as float32; or of an array's shape and type. They take no memory."""
    if hasattr(dim, "shape"):
        dim, dtype = dim.shape, dim.dtype if dtype is None else dtype
    shape = tuple(dim) if np.iterable(dim) else (dim,)
    voxel = push(np.zeros(1, stored_type(dtype or np.float32)))
    return Array(_table.run("_create", voxel, None, *sizes_of(shape)).handle, len(shape))
