"""How each lazy result is made. A recipe can be pickled, so another process can make the same result again."""

from __future__ import annotations

import copy
import csv
import ctypes
import io
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import AXES
from ._boxes import Box, LazyArray
from ._errors import InputError, UsageTypeError, header_lines
from ._library import VALUE_TYPES, BoxCallback, Handle, Options, Session, c, encode, pairs, pointers, session

TYPES = [np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "f4", "u8", "i8", "f2", "f8")]
KERNEL_TYPES = TYPES[:7]


def changed(files: str | None) -> InputError:
    return InputError(f"{files} has changed since the volume was made. Make the volume again")


def is_rewritten(path: str, then: os.stat_result) -> bool:
    """An open file that is removed or replaced is still read as it was."""
    now = os.stat(path) if os.path.exists(path) else then
    return os.path.samestat(now, then) and (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns)


class Recipe:
    """`files` names the step for a message, if it reads any. Made again, it must find them as they first were."""

    def __init__(self, function: Callable[..., Handle], *values: Any, files: str | None = None) -> None:
        self.function, self.values = function, values
        self.files = files
        self.stamp: int | None = None
        self.made: dict[Session, Handle] = {}
        self.resident: Recipe | None = None  # of its values, if it is kept in RAM
        self.detached = False
        # Holding it holds no array and no kept result.
        self.light: bool = function in (opened, applied, chained) and all(one.light for one in self.inputs())

    def inputs(self) -> list[Recipe]:
        values = (one for value in self.values for one in (value if isinstance(value, list) else [value]))
        return [value for value in values if isinstance(value, Recipe)]

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"made": {}, "resident": None}

    def handle(self) -> Handle:
        with session() as s:
            if s not in self.made and self.resident:
                return self.resident.handle()
            if s not in self.made:
                made = self.function(*self.values, s)
                stamp = s.stamp(made) if self.files else None
                if self.stamp not in (None, stamp):
                    raise changed(self.files)
                self.made[s], self.stamp = made, stamp
            for path, then in self.made[s].tables.items():
                if is_rewritten(path, then):
                    raise changed(path)
            return self.made[s]

    def detach(self, value: Any, copies: dict[int, Recipe]) -> Any:
        """The value with copies of its recipes that hold no handle, and so no volume that an earlier step has kept."""
        if isinstance(value, list | tuple):
            return type(value)(self.detach(one, copies) for one in value)
        if not isinstance(value, Recipe) or value.detached:
            return value
        if id(value) not in copies:
            copies[id(value)] = twin = copy.copy(value)
            twin.values, twin.detached = self.detach(value.values, copies), True
        return copies[id(value)]

    def forget_past(self, resident: Recipe | None) -> None:
        """For one that is kept. Its steps stay only if they are light, or if its values are out of reach."""
        if resident and not self.light:
            self.function, self.values, self.files, self.stamp = resident.function, resident.values, None, None
        else:
            self.values, self.resident = self.detach(self.values, {}), resident
        self.light = False


def opened(path: str, options: dict[str, str], s: Session) -> Handle:
    return s.make(c.vxm_open, encode(path), pairs(options))


def applied(operation: str, inputs: list[Recipe], parameters: Options, tables: Sequence[str], s: Session) -> Handle:
    """`tables` are the files among the parameters whose rows are read only when the work is done."""
    handles = [recipe.handle() for recipe in inputs]
    holds = [handle.holds for handle in handles]
    made = s.make(c.vxm_apply, encode(operation), pointers(handles), len(handles), pairs(parameters), holds=holds)
    made.tables = {path: os.stat(path) for path in tables}
    made.tables |= {path: then for handle in handles for path, then in handle.tables.items()}
    return made


def chained(chain: str, image: Recipe, s: Session) -> Handle:
    handle = image.handle()
    made = s.make(c.vxm_apply_chain, encode(chain), handle.pointer, holds=handle.holds)
    made.tables = dict(handle.tables)
    return made


def from_bytes(name: str, kind: str, data: bytes, s: Session) -> Handle:
    return s.make(c.vxm_wrap_bytes, encode(name), VALUE_TYPES.index(kind), data, ctypes.c_size_t(len(data)))


def from_csv(name: str, text: str, header: bool, s: Session) -> Handle:
    header_lines[name] = int(header)
    return from_bytes(name, "table", text.encode(), s)


def cell_of(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    return "NaN" if value is None or value == "" else value


def table_recipe(name: str, rows: Any) -> Recipe:
    """Of a DataFrame or a structured array."""
    text = io.StringIO()
    if hasattr(rows, "to_csv"):
        named = not all(isinstance(title, int) for title in getattr(rows, "columns", ["a series"]))
        rows.to_csv(text, header=named, index=False, na_rep="NaN")
    else:
        csv.writer(text, lineterminator="\n").writerows(
            [rows.dtype.names, *(map(cell_of, row) for row in rows.tolist())]
        )
    return Recipe(from_csv, name, text.getvalue(), True)


def numbers_recipe(name: str, numbers: NDArray[Any]) -> Recipe:
    """Of a table without a header. One dimension is a column."""
    text = io.StringIO()
    np.savetxt(text, numbers, "%.17g", ",")
    return Recipe(from_csv, name, text.getvalue(), False)


def from_matrix(name: str, numbers: Sequence[float], s: Session) -> Handle:
    return s.make(c.vxm_wrap_transform, encode(name), (ctypes.c_double * 12)(*numbers))


def from_boxes(
    read_into: Callable[[Box, NDArray[Any]], None],
    axes: str,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    options: dict[str, str],
    s: Session,
) -> Handle:
    order = [axis for axis in AXES if axis in axes]

    def fill(first: Any, size: Any, data: int) -> None:
        sides = [size["xyzct".index(axis)] for axis in order]
        memory: Any = (ctypes.c_char * (math.prod(sides) * dtype.itemsize)).from_address(data)
        out: NDArray[Any] = np.ndarray(sides, dtype, memory).transpose([order.index(axis) for axis in axes])
        s.call_back(read_into, tuple(slice(first[i], first[i] + size[i]) for i in map("xyzct".index, axes)), out)

    callback = BoxCallback(lambda _user, *box: s.watch.attempt(fill, *box))
    sizes = (ctypes.c_int64 * 5)(*(dict(zip(axes, shape, strict=True)).get(axis, 1) for axis in "xyzct"))
    stored = TYPES.index(np.dtype(np.uint8) if dtype == np.bool_ else dtype)
    options = {"kind": "mask"} | options if dtype == np.bool_ else options
    return s.make(c.vxm_wrap_callback, callback, None, stored, sizes, pairs(options), holds=callback)


def copy_box(read: Callable[[Box], Any], box: Box, out: NDArray[Any]) -> None:
    """From a function of the user's."""
    values = np.asarray(read(box))
    if values.shape != out.shape:
        raise InputError(f"the function gave an array of shape {values.shape} for the box {box}")
    if not np.can_cast(values.dtype, out.dtype, "same_kind"):
        raise UsageTypeError(f"the function gave {values.dtype}, but its volume is of {out.dtype}")
    out[...] = values


def dense(array: NDArray[Any], options: dict[str, str], s: Session) -> Handle:
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    size = (ctypes.c_int64 * 5)(*array.shape[::-1])
    data = ctypes.c_void_p(array.ctypes.data)
    return s.make(c.vxm_wrap, data, TYPES.index(array.dtype), size, pairs(options), holds=array)


def wrapped(array: NDArray[Any] | LazyArray, axes: str, options: dict[str, str], s: Session) -> Handle:
    """An array in Fortran's order is read as it lies, and transposed tile by tile."""
    if isinstance(array, LazyArray):
        return from_boxes(array.read_into, axes, array.shape, array.dtype.newbyteorder("="), options, s)
    if array.dtype == bool:
        array, options = array.view(np.uint8), {"kind": "mask"} | options
    full = axes + "".join(axis for axis in AXES if axis not in axes)
    array = array.reshape(array.shape + (1,) * (5 - len(axes))).transpose([full.index(axis) for axis in AXES])
    turned = array.swapaxes(2, 4)
    is_placed = options.keys() - {"kind", "voxel-size", "time-step"}
    if array.flags.c_contiguous or not turned.flags.c_contiguous or array.dtype not in KERNEL_TYPES or is_placed:
        return dense(array, options, s)
    if "voxel-size" in options:
        options = options | {"voxel-size": ",".join(options["voxel-size"].split(",")[::-1])}
    return applied("transpose", [Recipe(dense, turned, options)], {"order": "z,y,x"}, (), s)
