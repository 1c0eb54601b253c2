"""How each lazy result is made. A recipe can be pickled, so another process can make the same result again."""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import AXES
from ._errors import InputError, arguments
from ._library import Handle, Session, c, encode, pairs, pointers, session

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

    def __init__(self, function: Callable[..., Handle], *values: object, files: str | None = None) -> None:
        self.make = partial(function, *values)
        self.made: Handle | None = None
        self.files = files
        self.stamp: int | None = None

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"made": None}

    def handle(self) -> Handle:
        with session() as s:
            if self.made is None or self.made.session is not s:
                made = self.make(s)
                stamp = s.stamp(made) if self.files else None
                if self.stamp not in (None, stamp):
                    raise changed(self.files)
                self.made, self.stamp = made, stamp
            for path, then in self.made.tables.items():
                if is_rewritten(path, then):
                    raise changed(path)
            return self.made


def opened(path: str, options: dict[str, str], s: Session) -> Handle:
    return s.make(c.vxm_open, encode(path), pairs(options))


def applied(operation: str, inputs: Sequence[Recipe], parameters: dict[str, str], s: Session) -> Handle:
    handles = [recipe.handle() for recipe in inputs]
    holds = [handle.holds for handle in handles]
    made = s.make(c.vxm_apply, encode(operation), pointers(handles), len(handles), pairs(parameters), holds=holds)
    made.tables = {path: then for handle in handles for path, then in handle.tables.items()}
    if os.path.isabs(parameters.get("table", "")):
        made.tables.setdefault(parameters["table"], os.stat(parameters["table"]))
    return made


def chained(chain: str, image: Recipe, s: Session) -> Handle:
    handle = image.handle()
    made = s.make(c.vxm_apply_chain, encode(chain), handle.pointer, holds=handle.holds)
    made.tables = dict(handle.tables)
    return made


def saved(values: Any) -> Any:
    """A temporary CSV file of an array, or of a table with its header."""
    file = tempfile.NamedTemporaryFile("w", suffix=".csv", encoding="utf-8")  # noqa: SIM115 (it lives as long as its reader)
    if hasattr(values, "to_csv"):
        named = not all(isinstance(name, int) for name in getattr(values, "columns", ["a series"]))
        values.to_csv(file, header=named, index=False, na_rep="NaN")
    else:
        values = np.asarray(values)
        np.savetxt(file, values, "%.17g", ",", header=",".join(values.dtype.names or ()), comments="")
    file.flush()
    return file


def painted(rows: Any, inputs: Sequence[Recipe], parameters: dict[str, str], s: Session) -> Handle:
    file = saved(rows)
    arguments[file] = "table", 1
    handle = applied("paint", inputs, parameters | {"table": file.name}, s)
    handle.holds = handle.holds, file
    return handle


def dense(array: NDArray[Any], options: dict[str, str], s: Session) -> Handle:
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    size = (ctypes.c_int64 * 5)(*array.shape[::-1])
    data = ctypes.c_void_p(array.ctypes.data)
    return s.make(c.vxm_wrap, data, TYPES.index(array.dtype), size, pairs(options), holds=array)


def wrapped(array: NDArray[Any], axes: str, options: dict[str, str], s: Session) -> Handle:
    """An array in Fortran's order is read as it lies, and transposed tile by tile."""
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
    return applied("transpose", [Recipe(dense, turned, options)], {"order": "z,y,x"}, s)
