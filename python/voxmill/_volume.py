"""Lazy volumes and tables. Making one checks its parameters; reading or writing it does the work."""

from __future__ import annotations

import ctypes
import operator
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _calls, _jobs
from ._arrays import AXES, Foreign, dimension_names, options_of, source_of, unit_named
from ._errors import UsageError, UsageTypeError
from ._library import RowsCallback, c, session
from ._marks import mark
from ._methods import Operations
from ._operators import Operators
from ._places import History, Place, note_place, place_of
from ._recipes import TYPES, Recipe, applied, chained, opened, wrapped
from ._text import Lengths, Path, Region, is_path, option_texts, path_text, spatial, voxel_size_text

if TYPE_CHECKING:
    from distributed import Client

Image: TypeAlias = "ArrayLike | Path | Foreign | Volume"
KINDS = ("intensities", "mask", "labels")
UNITS = (None, "angstrom", "nm", "um", "mm", "cm", "m", "inch")
WHOLE_COLUMNS = {"t", "c", "label", "label_a", "label_b", "count", "faces", "painted"}
WHOLE_COLUMNS |= {"voxels", "voxels_a", "voxels_b", "voxels_shared"}
WHOLE_COLUMNS |= {f"bbox_{end}_{axis}" for end in ("min", "max") for axis in "xyz"}


class Lazy:
    _recipe: Recipe
    _axes: str = "zyx"

    def write(
        self,
        path: Path,
        *,
        dtype: DTypeLike | None = None,
        compression: str | None = None,
        chunk: int | tuple[int, ...] | None = None,
        pyramid: int | Literal["auto"] | None = None,
        force: bool = False,
        dry_run: bool = False,
        resume: bool = False,
        part: tuple[int, int] | None = None,
        client: Client | None = None,
        parts: int | None = None,
    ) -> None:
        """Computes it tile by tile into a file, which appears whole or not at all.

        The options are those of the command. `part=(i, n)` does one share, for `voxmill.finish` to complete. With a
        Dask `client`, its workers do all `parts`, by default one each, and finish the file.
        """
        packing = {"dtype": dtype, "compression": compression, "chunk": chunk, "pyramid": pyramid}
        running = {"force": force, "dry_run": dry_run, "resume": resume, "part": part}
        _jobs.write_all([(self, path, packing)], running, client, parts)


class Table(Lazy):
    """A table that is yet to be computed."""

    __module__ = "voxmill"

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        with session():
            names = c.vxm_column_names(recipe.handle().pointer)
            self.columns: list[str] = []
            while names and names[len(self.columns)]:
                self.columns.append(names[len(self.columns)].decode())

    def __repr__(self) -> str:
        return f"<voxmill.Table {', '.join(self.columns)}>"

    def read(self) -> NDArray[np.void]:
        """A structured array with a field for each column, as `pandas.DataFrame` takes it."""
        rows = bytearray()

        def take(values: int, count: int) -> None:
            rows.extend(ctypes.string_at(values, 8 * count * len(self.columns)))

        with session() as s:
            callback = RowsCallback(lambda _user, *block: s.watch.attempt(take, *block))
            s.check(c.vxm_read_table(self._recipe.handle().pointer, callback, None))
        table = np.frombuffer(rows, [(name, "f8") for name in self.columns])
        return table.astype([(name, "i8" if name in WHOLE_COLUMNS else "f8") for name in self.columns])


def voxel_size_option(voxel_size: Lengths | None, unit: str | None, axes: str) -> dict[str, str]:
    if voxel_size is None and unit:
        raise UsageError("a unit needs a voxel_size")
    return {} if voxel_size is None else {"voxel-size": voxel_size_text(voxel_size, unit, axes)}


def is_two_valued(array: NDArray[Any]) -> bool:
    """Another program may have put labels into a file that is marked as a mask."""
    return bool(np.count_nonzero(array) <= np.count_nonzero(array == array.max(initial=0)))


class Volume(Lazy, Operations, Operators):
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
            self._unpaired, recipe = recipe, Recipe(applied, "transpose", [recipe], {"order": "x,y,z"})
        with session() as s:
            told = len(s.watch.notices)
            self._describe(recipe, held.axes)
            while place_of(source) and voxel_size is None and len(s.watch.notices) > told:
                s.watch.notices.pop()  # what there is to say of its voxel size was said of the first input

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
        for axis in AXES[::-1]:
            if self._sizes[axis] > 1 and axis not in axes:
                place = min((axes.index(one) for one in AXES[AXES.index(axis) :] if one in axes), default=len(axes))
                axes = axes[:place] + axis + axes[place:]
        self._axes = axes

    def _descend(self, inputs: Sequence[Lazy], steps: str) -> None:
        volumes = [one for one in inputs if isinstance(one, Volume)]
        past = volumes[0]._history if volumes else History()
        mirrored = past.mirrored or bool(re.search(r"(^|\|)\s*(flip|transpose)\b", steps))
        moved = past.moved or mirrored or any(first._grid() != self._grid() for first in volumes[:1])
        self._history = History(any(one._history.named for one in volumes), moved, mirrored)

    def _grid(self) -> object:
        return [self._sizes[axis] for axis in "xyz"], self._spacing, self._matrix

    def _place(self, first: dict[str, int], sizes: dict[str, int]) -> Place:
        world = self.world if self._space and not self._history.mirrored else None
        place = Place(self._axes, self._history, self._spacing, self.unit, self._time_step, self._space, world)
        return place if all(sizes[axis] == self._sizes[axis] for axis in "xyz") else place.cut(first)

    @staticmethod
    def _of(recipe: Recipe, axes: str, inputs: Sequence[Lazy], steps: str) -> Volume | Table:
        with session():
            if c.vxm_is_table(recipe.handle().pointer):
                return Table(recipe)
            volume = Volume.__new__(Volume)
            volume._describe(recipe, axes)
            volume._descend(inputs, steps)
            return volume

    def _call(self, operation: str, inputs: tuple[Any, ...], parameters: dict[str, Any], **more: Any) -> Any:
        return _calls.call(operation, (self, *inputs), parameters, **more)

    def _step(self, operation: str, others: tuple[Volume, ...], texts: dict[str, str], axes: str) -> Volume:
        volume = Volume.__new__(Volume)
        volume._describe(Recipe(applied, operation, [one._recipe for one in (self, *others)], texts), axes)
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
            with session() as s:
                s.check(c.vxm_read_box(self._recipe.handle().pointer, *box, *data))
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
        keys = list(key) if isinstance(key, tuple) else [key]
        place = next((i for i, one in enumerate(keys) if one is Ellipsis), len(keys))
        if len(keys) - (place < len(keys)) > self.ndim:
            raise IndexError(f"too many indices for a volume of {self.ndim} dimensions")
        keys[place : place + 1] = [slice(None)] * (self.ndim - len(keys) + (place < len(keys)))
        first, sizes = {}, dict(self._sizes)
        within: list[int | slice] = []
        for axis, one in zip(self._axes, keys, strict=True):
            if not isinstance(one, slice | int | np.integer) or isinstance(one, bool):
                raise IndexError("a volume takes only integers, slices and an ellipsis. Read it for any other index")
            if not isinstance(one, slice) and not -sizes[axis] <= one < sizes[axis]:
                raise IndexError(f"index {one} is outside axis {axis}, of size {sizes[axis]}")
            every = range(sizes[axis])
            picked = every[one] if isinstance(one, slice) else [every[operator.index(one)]]
            first[axis] = min(picked[0], picked[-1]) if picked else 0
            sizes[axis] = abs(picked[-1] - picked[0]) + 1 if picked else 0
            within.append(slice(None, None, one.step) if isinstance(one, slice) else 0)
        return self._read_box(first, sizes, None)[tuple(within)]

    def run(self, chain: str) -> Any:
        """Applies a chain as the command takes it, with triples as x,y,z: "gaussian sigma=2,2,1 | threshold"."""
        return Volume._of(Recipe(chained, chain, self._recipe, files=f"a file of {chain!r}"), self._axes, [self], chain)

    def keep(self) -> Volume:
        """Computes it now, and holds it for later steps: on the device, in RAM or on disk, whichever fits."""
        with session() as s:
            s.check(c.vxm_keep(self._recipe.handle().pointer))
            self._recipe.handle().tables.clear()
        self._formula = None
        return self
