"""Lazy volumes. Making one checks its parameters; reading or writing it does the work."""

from __future__ import annotations

import ctypes
import importlib
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _calls
from ._arrays import AXES, Foreign, checked_axes, dimension_names, options_of, source_of, unit_named
from ._boxes import box_of, grown
from ._errors import UsageError, UsageTypeError
from ._library import VALUE_TYPES, c, session
from ._marks import mark
from ._methods import Operations
from ._operators import Operators
from ._places import History, Place, note_place, place_of
from ._recipes import TYPES, Recipe, applied, chained, copy_box, from_boxes, opened, wrapped
from ._reductions import Axis, Reductions, reduce
from ._schema import SCHEMA
from ._text import Lengths, Path, Region, is_path, option_texts, path_text, spatial, voxel_size_text
from ._values import File, Lazy, Model, Results, Table, Transform

Image: TypeAlias = "ArrayLike | Path | Foreign | Volume"
REORIENTS = re.compile(rf"(^|\|)\s*({'|'.join(name for name, facts in SCHEMA.items() if facts['reorients'])})\b")
DASK_CHUNK_VOXELS = 2**25
KINDS = ("intensities", "mask", "labels")
UNITS = (None, "angstrom", "nm", "um", "mm", "cm", "m", "inch")


def voxel_size_option(voxel_size: Lengths | None, unit: str | None, axes: str) -> dict[str, str]:
    if voxel_size is None and unit:
        raise UsageError("a unit needs a voxel_size")
    return {} if voxel_size is None else {"voxel-size": voxel_size_text(voxel_size, unit, axes)}


def is_two_valued(array: NDArray[Any]) -> bool:
    """Another program may have put labels into a file that is marked as a mask."""
    return bool(np.count_nonzero(array) <= np.count_nonzero(array == array.max(initial=0)))


class Volume(Lazy, Operations, Operators, Reductions):
    """An image in a file or an array, or one that is yet to be computed. Each operation is a method.

    Slicing it, or `read`, gives an array, and computes only what that needs. Operators give volumes.

    Parameters
    ----------
    source : a path; or an array, which must not change while the volume is in use. An image of xarray, nibabel or
        SimpleITK brings its axes and geometry.
    axes : of an array of more than three dimensions, or in another order than "zyx"; of a file, as --axes
    voxel_size, unit : where the source states none or a wrong one: (1, 0.2, 0.2) and "um"
    kind : "mask" or "labels", which are never interpolated by default. An array of bool is a mask.
    region, channel, time : a part of the source
    raw, stored_type : for a file, as on the command line
    """

    __module__ = "voxmill"
    _names: Sequence[Any] | None = None  # of its source's dimensions
    _history = History(named=True)
    _unpaired: Recipe | None = None  # a quicker one, for where it meets no other input

    def __init__(
        self,
        source: ArrayLike | Path | Foreign,
        *,
        axes: str | None = None,
        voxel_size: Lengths | None = None,
        unit: str | None = None,
        kind: Literal["intensities", "mask", "labels"] | None = None,
        region: Region | None = None,
        channel: int | slice | None = None,
        time: int | slice | None = None,
        raw: str | None = None,
        stored_type: str | None = None,
    ) -> None:
        if isinstance(source, Lazy):
            raise UsageTypeError(f"a volume cannot be made of a {type(source).__name__}. Give an array or a path")
        given: Any = source
        parts = {"region": region, "channel": channel, "time": time}
        stated = parts | {"kind": kind, "raw": raw, "stored_type": stored_type}
        if is_path(source):
            self._open(path_text(given), axes, stated, voxel_size, unit)
            return
        held = source_of(source, axes)
        self._names = dimension_names(source)
        if held.steps and voxel_size is None:
            held.unit, unit = unit_named(unit) if unit else held.unit, None
        options = options_of(held) | option_texts(stated, held.axes) | voxel_size_option(voxel_size, unit, held.axes)
        recipe, self._history = Recipe(wrapped, held.array, held.axes, options), held.history
        if held.history.moved and held.steps:  # this step tells the library that the grid was changed on purpose
            self._unpaired, recipe = recipe, Recipe(applied, "transpose", [recipe], {"order": "x,y,z"}, ())
        with session() as s:
            told = len(s.watch.notices)
            self._describe(recipe, held.axes)
            while place_of(source) and voxel_size is None and len(s.watch.notices) > told:
                s.watch.notices.pop()  # what there is to say of its voxel size was said of the first input

    @staticmethod
    def from_function(
        read: Callable[[tuple[slice, ...]], ArrayLike],
        shape: Sequence[int],
        dtype: DTypeLike,
        *,
        axes: str | None = None,
        voxel_size: Lengths | None = None,
        unit: str | None = None,
        kind: Literal["intensities", "mask", "labels"] | None = None,
    ) -> Volume:
        """A volume whose boxes a function supplies as they are needed.

        `read` gets a slice for each axis, and may be called from another thread. Its values must not change within
        one job. Nothing made of them is cached, so `keep` a result that will be sliced many times.
        """
        axes, stored = checked_axes(axes, len(shape)), np.dtype(dtype).newbyteorder("=")
        if stored not in TYPES and stored != np.bool_:
            raise UsageTypeError(f"an image cannot be of {stored}. Convert it to integers or floats")
        options = option_texts({"kind": kind}) | voxel_size_option(voxel_size, unit, axes)
        volume = Volume.__new__(Volume)
        volume._describe(Recipe(from_boxes, partial(copy_box, read), axes, tuple(shape), stored, options), axes)
        return volume

    def _open(self, path: str, axes: str | None, stated: dict[str, Any], voxel_size: Any, unit: str | None) -> None:
        layout = {"axes": ",".join(axes) if axes.isalpha() else axes} if axes else {}
        layout |= option_texts({name: stated[name] for name in ("raw", "stored_type")})
        order = "zyx"
        with session() as s:
            if stated["region"] is not None and np.size(stated["region"]) < 3:  # its axes are the file's
                self._describe(Recipe(opened, path, layout), "yx")
                order = spatial(self._axes)
                s.watch.notices.clear()
            options = layout | option_texts(stated, order)
            options |= voxel_size_option(voxel_size, unit, "yx" if np.shape(voxel_size) == (2,) else "zyx")
            self._describe(Recipe(opened, path, options, files=path), "yx")

    def _describe(self, recipe: Recipe, axes: str) -> None:
        """An axis that has grown past 1 joins `axes`, before those that are faster."""
        self._recipe = recipe
        with session():
            info = c.vxm_describe(recipe.handle().pointer).contents
            self._sizes: dict[str, int] = dict(zip("xyzct", info.size, strict=True))
            self._spacing: dict[str, float] = dict(zip("xyz", info.voxel_size, strict=True))
            self._type: int = info.type
            self.kind: str = KINDS[info.kind]
            self.unit: str | None = UNITS[info.unit]
            forms = [form for form in info.placement if form.space]
            self._matrix = [list(row) for row in forms[0].matrix] if forms else None
            self._space: int = forms[0].space if forms and not info.origin_only else 0
            self._time_step: float = info.time_step
            self._time_offset: float = c.vxm_time_offset(recipe.handle().pointer)
        for axis in AXES[::-1]:
            if self._sizes[axis] > 1 and axis not in axes:
                place = min((axes.index(one) for one in AXES[AXES.index(axis) :] if one in axes), default=len(axes))
                axes = axes[:place] + axis + axes[place:]
        self._axes = axes

    def _descend(self, inputs: Sequence[Lazy], steps: str) -> None:
        volumes = [one for one in inputs if isinstance(one, Volume)]
        past = volumes[0]._history if volumes else History()
        mirrored = past.mirrored or bool(REORIENTS.search(steps))
        moved = past.moved or mirrored or any(first._grid() != self._grid() for first in volumes[:1])
        self._history = History(any(one._history.named for one in volumes), moved, mirrored)

    def _grid(self) -> object:
        return [self._sizes[axis] for axis in "xyz"], self._spacing, self._matrix

    def _place(self, first: dict[str, int], sizes: dict[str, int]) -> Place:
        world = self.world if self._space and not self._history.mirrored else None
        times = self._time_step, self._time_offset
        place = Place(self._axes, self._history, self._spacing, self.unit, *times, self._space, world)
        place = place.later(first.get("t", 0))
        return place if all(sizes[axis] == self._sizes[axis] for axis in "xyz") else place.cut(first)

    @staticmethod
    def _of(recipe: Recipe, axes: str, inputs: Sequence[Lazy], steps: str) -> Any:
        with session():
            kind = VALUE_TYPES[c.vxm_type_of_value(recipe.handle().pointer)]
            if kind == "results":
                return Results(recipe, axes)
            if kind != "image":
                return {"table": Table, "transform": Transform, "model": Model}.get(kind, File)(recipe)
            volume = Volume.__new__(Volume)
            volume._describe(recipe, axes)
            volume._descend(inputs, steps)
            return volume

    def _call(self, operation: str, inputs: tuple[Any, ...], parameters: dict[str, Any], **more: Any) -> Any:
        return _calls.call(operation, (self, *inputs), parameters, **more)

    def _step(self, operation: str, others: tuple[Volume, ...], texts: dict[str, str], axes: str) -> Volume:
        volume = Volume.__new__(Volume)
        volume._describe(Recipe(applied, operation, [one._recipe for one in (self, *others)], texts, ()), axes)
        volume._descend((self, *others), operation)
        return volume

    @property
    def axes(self) -> str:
        """The names of its dimensions, out of "tczyx". A file lacks t, c and z where it has only one."""
        return self._axes

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._sizes[axis] for axis in self._axes)

    @property
    def ndim(self) -> int:
        return len(self._axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool) if self.kind == "mask" and self._type == 0 else TYPES[self._type]

    @property
    def voxel_size(self) -> tuple[float, ...]:
        """Along its spatial axes, in `unit`; 0 where unknown."""
        return tuple(self._spacing[axis] for axis in spatial(self._axes))

    @property
    def world(self) -> NDArray[np.float64] | None:
        """The 4x4 matrix from voxels (x, y, z, 1) to world coordinates, as nibabel's affine; or None."""
        return np.array([*self._matrix, [0, 0, 0, 1]], float) if self._matrix else None

    def __repr__(self) -> str:
        return f"<voxmill.Volume {self._axes} {self.shape} {self.dtype}>"

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        return bytes(self.preview())

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise UsageError("a Volume is computed into a new array, so copy cannot be False")
        return np.asarray(self.read(), dtype)

    def _read_box(self, first: dict[str, int], sizes: dict[str, int], dtype: DTypeLike | None) -> NDArray[Any]:
        stored = TYPES[self._type] if dtype is None else np.dtype(dtype)
        if stored not in TYPES:
            raise UsageError(f"a result cannot be read as {stored}")
        order = [axis for axis in AXES if axis in self._axes]
        out = np.empty([sizes[axis] for axis in order], stored)
        box = [(ctypes.c_int64 * 5)(*(values.get(axis, 0) for axis in "xyzct")) for values in (first, sizes)]
        data = ctypes.c_void_p(out.ctypes.data), TYPES.index(stored), ctypes.c_size_t(out.nbytes)
        if out.size:
            with session(job=sizes is self._sizes) as s:
                s.run(c.vxm_read_box, self._recipe.handle().pointer, *box, *data)
        note_place(out, order, self._place(first, sizes))
        if dtype is None and self.dtype == bool and out.max(initial=0) <= 1:
            out = out.view(bool)
        elif self.kind == "labels" or (self.kind == "mask" and is_two_valued(out)):
            mark(out, self.kind)
        return out.transpose([order.index(axis) for axis in self._axes])

    def read(self, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Computes it into a new array. A `dtype` rounds to nearest and saturates."""
        return self._read_box({}, self._sizes, dtype)

    def __getitem__(self, key: Any) -> Any:
        box, inner = box_of(key, self.shape, self._axes)
        lines = dict(zip(self._axes, box, strict=True))
        sizes = self._sizes | {axis: line.stop - line.start for axis, line in lines.items()}
        return self._read_box({axis: line.start for axis, line in lines.items()}, sizes, None)[inner]

    @overload
    def mean(self, radius: Lengths, **options: Any) -> Volume: ...

    @overload
    def mean(self, *, axis: Axis = None, **options: Any) -> Any: ...

    def mean(self, radius: Lengths | None = None, *, shape: Any = None, border: Any = None, **options: Any) -> Any:
        """Replace each voxel by the mean around it, as `voxmill.mean`. Without a radius, it is NumPy's mean."""
        if radius is None:
            return reduce(self, "mean", options.pop("axis", None), options)
        return super().mean(radius, shape=shape, border=border, **options)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Volume:
        """Drops fractions, as NumPy does, but clips what the type cannot hold. Types of 64 bits give those of 32."""
        wanted = np.dtype(dtype)
        if wanted == np.bool_:
            return self != 0
        if wanted.kind not in "uif":
            raise UsageTypeError(f"a volume cannot be of {wanted}")
        name = "float32" if wanted.kind == "f" else np.dtype(f"{wanted.kind}{min(wanted.itemsize, 4)}").name
        if wanted == np.int64 and self.dtype == np.uint32:  # int32 would clip what int64 holds
            return self
        value = "1 * (a != 0)" if self.dtype == bool else "trunc(a)" if self.dtype.kind == "f" != wanted.kind else "a"
        return self if self.dtype == name else self.calc(f"{name}({value})")

    def to_dask(self, chunks: Any = None) -> Any:
        """A Dask array, each of whose chunks is a slice of this volume."""
        if chunks is None:
            block = [min(side, 256) if axis in "xyz" else 1 for axis, side in zip(self._axes, self.shape, strict=True)]
            chunks = tuple(grown(block, self.shape, DASK_CHUNK_VOXELS))
        meta = np.empty((0,) * self.ndim, self.dtype)
        return importlib.import_module("dask.array").from_array(self, chunks, name=False, fancy=False, meta=meta)

    def run(self, chain: str) -> Any:
        """Applies a chain as the command takes it, with triples as x,y,z: "gaussian sigma=2,2,1 | threshold"."""
        return Volume._of(Recipe(chained, chain, self._recipe, files=f"a file of {chain!r}"), self._axes, [self], chain)

    def _wrap_kept(self, handle: Any) -> Recipe | None:
        """Of its values as an array, if they are in RAM."""
        address = c.vxm_kept_values(handle.pointer)
        if not address:
            return None
        order = [axis for axis in AXES if axis in self._axes]
        memory: Any = (ctypes.c_char * (math.prod(self.shape) * TYPES[self._type].itemsize)).from_address(address)
        memory.handle, handle.holds = handle, None
        array: NDArray[Any] = np.ndarray([self._sizes[axis] for axis in order], TYPES[self._type], memory)
        note_place(array, order, self._place({}, self._sizes))
        kind: Any = None if self.kind == "intensities" else self.kind
        twin = Volume(array.transpose([order.index(axis) for axis in self._axes]), axes=self._axes, kind=kind)
        return twin._recipe

    def keep(self) -> Volume:
        """Computes it now, and holds it for later steps: on the device, in RAM or on disk, whichever fits."""
        with session(job=True) as s:
            handle = self._recipe.handle()
            s.run(c.vxm_keep, handle.pointer)
            handle.tables.clear()
            self._recipe.forget_past(self._wrap_kept(handle))
        self._formula = self._unpaired = None
        return self
