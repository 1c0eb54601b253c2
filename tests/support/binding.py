"""The C interface through ctypes, as far as the tests and benchmarks need it. Not a public interface."""

from __future__ import annotations

import ctypes
import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

TYPES = [np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "f4", "u8", "i8", "f2", "f8")]
NOTICE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)
PROGRESS = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_double)
SPELLING = ctypes.CFUNCTYPE(
    None, *[ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t]
)


def _spell_as_command(_user: int, name: bytes, value: bytes | None, _is_switch: int, text: int, _size: int) -> None:
    spelt = b"--" + name + (b" " + value if value else b"") + b"\0"
    ctypes.memmove(text, spelt, len(spelt))


spell_as_command = SPELLING(_spell_as_command)


class Info(ctypes.Structure):
    """The first fields of vxm_info."""

    _fields_ = (("size", ctypes.c_int64 * 5), ("type", ctypes.c_int))


class VoxmillError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _pairs(options: Mapping[str, object]) -> ctypes.Array[ctypes.c_char_p]:
    words = [word.encode() for name, value in options.items() for word in (name.replace("_", "-"), str(value))]
    return (ctypes.c_char_p * (len(words) + 1))(*words, None)


def read_table(path: Path) -> NDArray[Any]:
    with path.open() as file:
        fields = [(name, "f8") for name in file.readline().strip().split(",")]
        rows = file.readlines()
    return np.loadtxt(rows, fields, delimiter=",", ndmin=1) if rows else np.empty(0, fields)


class Context:
    """Arrays are in the order t, c, z, y, x, with leading axes left out as wanted."""

    def __init__(self, library: Path, **settings: object) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.vxm_message.restype = ctypes.c_char_p
        self.library.vxm_describe.restype = ctypes.POINTER(Info)
        self.handle = ctypes.c_void_p()
        self.check(self.library.vxm_context_create(ctypes.byref(self.handle)))
        self.notices: list[str] = []
        self._on_notice = NOTICE(lambda _user, _level, text: self.notices.append(text.decode(errors="replace")))
        self.library.vxm_on_notice(self.handle, self._on_notice, None)
        self.library.vxm_on_spelling(self.handle, spell_as_command, None)
        self.configure(**settings)

    def check(self, status: int) -> None:
        if status:
            raise VoxmillError(status, self.library.vxm_message(self.handle).decode(errors="replace"))

    def configure(self, **settings: object) -> None:
        for name, value in settings.items():
            text = None if value is None else str(value).encode()
            self.check(self.library.vxm_configure(self.handle, name.replace("_", "-").encode(), text))

    def close(self) -> None:
        self.library.vxm_context_destroy(self.handle)
        self.handle = ctypes.c_void_p()

    def volume(self, function: str, *arguments: object, holds: object = None) -> Volume:
        handle = ctypes.c_void_p()
        self.check(getattr(self.library, function)(self.handle, *arguments, ctypes.byref(handle)))
        return Volume(self, handle, holds)

    def open(self, path: Path, **options: object) -> Volume:
        return self.volume("vxm_open", os.fsencode(path), _pairs(options))

    def wrap(self, array: NDArray[Any], **options: object) -> Volume:
        array = np.ascontiguousarray(array)
        size = (ctypes.c_int64 * 5)(*array.shape[::-1], *[1] * (5 - array.ndim))
        data = ctypes.c_void_p(array.ctypes.data)
        return self.volume("vxm_wrap", data, TYPES.index(array.dtype), size, _pairs(options), holds=array)

    def apply(self, operation: str, *inputs: Volume, **parameters: object) -> Volume:
        handles = (ctypes.c_void_p * len(inputs))(*(volume.handle for volume in inputs))
        holds = [volume.holds for volume in inputs]
        return self.volume("vxm_apply", operation.encode(), handles, len(inputs), _pairs(parameters), holds=holds)

    def permute(self, subjects: Sequence[Volume], root: Path, mask: Volume | None = None, **options: object) -> None:
        handles = (ctypes.c_void_p * len(subjects))(*(volume.handle for volume in subjects))
        arguments = handles, len(subjects), mask.handle if mask else None, bytes(root), _pairs(options)
        self.check(self.library.vxm_permute(self.handle, *arguments))

    def on_progress(self, callback: Callable[[float], object] | None) -> None:
        self._on_progress = PROGRESS(lambda _user, done: callback(done) is True) if callback else None
        self.library.vxm_on_progress(self.handle, self._on_progress, None)

    def write_all(self, outputs: Mapping[Path, Volume], **options: object) -> None:
        count, pairs = len(outputs), _pairs(options)
        volumes = (ctypes.c_void_p * count)(*(volume.handle for volume in outputs.values()))
        paths = (ctypes.c_char_p * count)(*map(bytes, outputs))
        lists = (ctypes.c_void_p * count)(*[ctypes.addressof(pairs)] * count)
        self.check(self.library.vxm_write_all(volumes, paths, lists, count))

    def finish(self, path: Path) -> None:
        self.check(self.library.vxm_finish(self.handle, bytes(path), None))

    def reconstruct(self, stacks: Sequence[Volume], masks: Sequence[Volume] = (), **options: object) -> Volume:
        lists = [(ctypes.c_void_p * len(volumes))(*(v.handle for v in volumes)) for volumes in (stacks, masks)]
        return self.volume("vxm_reconstruct", lists[0], len(stacks), lists[1], len(masks), None, _pairs(options))

    def _json(self, function: str) -> Any:
        text = ctypes.c_char_p()
        self.check(getattr(self.library, function)(self.handle, ctypes.byref(text)))
        return json.loads(text.value or b"")

    def report(self) -> Any:
        return self._json("vxm_report")

    def devices(self) -> Any:
        return self._json("vxm_devices")


class Volume:
    def __init__(self, context: Context, handle: ctypes.c_void_p, holds: object) -> None:
        self.context = context
        self.handle = handle
        self.holds = holds
        self.is_table = bool(context.library.vxm_is_table(handle))
        info = context.library.vxm_describe(handle).contents
        self.size = tuple(info.size)
        shape = self.size[::-1]
        self.shape = shape[2:] if shape[:2] == (1, 1) else shape
        self.dtype = TYPES[info.type]

    def __del__(self) -> None:
        if self.context.handle:
            self.context.library.vxm_release(self.handle)

    def apply(self, chain: str) -> Volume:
        return self.context.volume("vxm_apply_chain", chain.encode(), self.handle, holds=self.holds)

    def keep(self) -> Volume:
        self.context.check(self.context.library.vxm_keep(self.handle))
        return self

    def read(self, dtype: DTypeLike | None = None, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """A table comes as a structured array of float64, with a field for each column."""
        if self.is_table:
            with tempfile.TemporaryDirectory() as folder:
                self.write(Path(folder, "table.csv"))
                return read_table(Path(folder, "table.csv"))
        if out is None:
            out = np.full(self.shape, 99, self.dtype if dtype is None else dtype)
        arguments = ctypes.c_void_p(out.ctypes.data), TYPES.index(out.dtype), ctypes.c_size_t(out.nbytes)
        self.context.check(self.context.library.vxm_read(self.handle, *arguments))
        return out

    def read_box(self, first: Sequence[int], size: Sequence[int]) -> NDArray[Any]:
        """The box is in the order x, y, z, c, t, and the array has all five axes."""
        out = np.full(size[::-1], 99, self.dtype)
        box = (ctypes.c_int64 * 5)(*first), (ctypes.c_int64 * 5)(*size)
        arguments = ctypes.c_void_p(out.ctypes.data), TYPES.index(out.dtype), ctypes.c_size_t(out.nbytes)
        self.context.check(self.context.library.vxm_read_box(self.handle, *box, *arguments))
        return out

    def write(self, path: Path, **options: object) -> None:
        self.context.check(self.context.library.vxm_write(self.handle, bytes(path), _pairs(options)))
