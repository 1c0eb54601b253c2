"""The C interface, and the contexts of a process.

Jobs take turns at the main context. While one runs, other threads make lazy results and read boxes of them in a second
context, which shares its cache and budgets.
"""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import json
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import BY_STATUS, Error, SpaceError, UsageError, message_text, spell
from ._text import is_list, path_text, plain_text, triple_text
from ._watch import Watch

LIBRARY = {"win32": "voxmill.dll", "darwin": "libvoxmill.dylib"}.get(sys.platform, "libvoxmill.so")
c = ctypes.CDLL(str(Path(__file__).with_name(LIBRARY)))


@functools.cache
def offer_dcm2niix() -> None:
    """Its wheel's program is on PATH only in an environment that has been activated."""
    package = importlib.util.find_spec("dcm2niix")
    if package and package.origin:
        program = Path(package.origin).with_name("dcm2niix.exe" if sys.platform == "win32" else "dcm2niix")
        if program.exists():
            os.environ.setdefault("VOXMILL_DCM2NIIX", str(program))


class Placement(ctypes.Structure):
    _fields_ = (("space", ctypes.c_int), ("matrix", ctypes.c_double * 4 * 3))


class Info(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_int64 * 5),
        ("type", ctypes.c_int),
        ("kind", ctypes.c_int),
        ("voxel_size", ctypes.c_double * 3),
        ("unit", ctypes.c_int),
        ("time_step", ctypes.c_double),
        ("placement", Placement * 2),
        ("origin_only", ctypes.c_int),
    )


c.vxm_version.restype = c.vxm_message.restype = ctypes.c_char_p
c.vxm_describe.restype = ctypes.POINTER(Info)
c.vxm_time_offset.restype = ctypes.c_double
c.vxm_column_names.restype = c.vxm_output_names.restype = ctypes.POINTER(ctypes.c_char_p)
c.vxm_column_words.restype = ctypes.POINTER(ctypes.c_char_p)
c.vxm_kept_values.restype = ctypes.c_void_p
NoticeCallback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)
ProgressCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_double)
RowsCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
BytesCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
Sizes = ctypes.POINTER(ctypes.c_int64)
BoxCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, Sizes, Sizes, ctypes.c_void_p)
SpellingCallback = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t
)
VALUE_TYPES = ("image", "table", "transform", "model", "picture", "list", "mesh", "results")
PATIENCE = 0.05  # seconds that a call which is no job waits for the main context

__version__: str = c.vxm_version().decode()
settings: dict[str, str | None] = {}


def encode(text: str) -> bytes:
    if "\0" in text:
        raise UsageError(f"{text!r} holds a null character")
    return os.fsencode(text)


def texts(words: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * (len(words) + 1))(*map(encode, words))


Options = Mapping[str, str] | Sequence[tuple[str, str]]  # the second may repeat a name


def pairs(options: Options) -> ctypes.Array[ctypes.c_char_p]:
    return texts([word for pair in (options.items() if isinstance(options, Mapping) else options) for word in pair])


def names_at(pointer: Any) -> list[str]:
    names: list[str] = []
    while pointer and pointer[len(names)]:
        names.append(pointer[len(names)].decode())
    return names


def write_spelling(_user: int, name: bytes, value: bytes | None, is_switch: int, text: int, size: int) -> None:
    spelt = spell(name.decode(), (value and value.decode(errors="replace")) or None, bool(is_switch)).encode()
    ctypes.memmove(text, spelt[: size - 1] + b"\0", min(len(spelt) + 1, size))


on_spelling = SpellingCallback(write_spelling)


class Session:
    """A context, and the call that is using it."""

    def __init__(self, beside: Session | None = None) -> None:
        self.lock = threading.RLock()
        self.depth = 0
        self.calls_back = 0
        self.has_job = False
        self.watch = Watch(False)
        self.settings: dict[str, str | None] = {}
        self.dropped: deque[tuple[ctypes.c_void_p, object]] = deque()
        self.context = ctypes.c_void_p()
        made = ctypes.byref(self.context)
        if c.vxm_context_create_beside(beside.context, made) if beside else c.vxm_context_create(made):
            raise SpaceError("out of memory")
        self.on_notice = NoticeCallback(lambda _user, level, text: self.watch.notices.append((level, text)))
        self.on_progress = ProgressCallback(lambda _user, done: self.watch.on_progress(done))
        c.vxm_on_notice(self.context, self.on_notice, None)
        c.vxm_on_progress(self.context, self.on_progress, None)
        c.vxm_on_spelling(self.context, on_spelling, None)

    def begin(self) -> None:
        """With the lock held, which it releases if it fails."""
        try:
            if self.depth == 0:
                offer_dcm2niix()
                self.watch = Watch(settings.get("progress") != "no")
                self.watch.hold_signals()
                for name, value in list(settings.items()) if self.settings != settings else ():
                    self.configure(name, value)
        except BaseException:
            self.watch.release_signals()
            self.lock.release()
            raise
        self.depth += 1
        this_thread.session = self

    def end(self) -> None:
        watch = self.watch
        outermost = self.depth == 1
        if outermost:
            self.release_dropped()
            this_thread.session = None
        self.depth -= 1
        self.lock.release()
        if outermost:
            watch.release_signals()
            watch.end()

    def call_back(self, function: Callable[..., Any], *arguments: object) -> Any:
        """For a function of the user's, which may use voxmill itself."""
        within, this_thread.session = this_thread.session, None
        self.calls_back += 1
        try:
            return function(*arguments)
        finally:
            self.calls_back -= 1
            this_thread.session = within

    def release_dropped(self) -> None:
        while self.dropped:
            c.vxm_release(self.dropped.popleft()[0])

    def drop(self, pointer: ctypes.c_void_p, holds: object) -> None:
        """The collector calls this on any thread at any time, even from within a job."""
        self.dropped.append((pointer, holds))
        if self in sessions and self.lock.acquire(blocking=False):
            try:
                if self.depth == 0:
                    self.release_dropped()
            finally:
                self.lock.release()

    def check(self, status: int) -> None:
        if status:
            raise BY_STATUS.get(status, Error)(message_text(c.vxm_message(self.context)))

    def configure(self, name: str, value: str | None) -> None:
        is_new = name not in self.settings or self.settings[name] != value  # naming the device closes it
        if is_new and name != "progress":
            self.check(c.vxm_configure(self.context, encode(name), None if value is None else encode(value)))
        self.settings[name] = value

    def run(self, function: Any, *arguments: object) -> None:
        """For the calls that leave a report."""
        this_thread.last = self
        self.check(function(*arguments))

    def make(self, function: Any, *arguments: object, holds: object = None) -> Handle:
        pointer = ctypes.c_void_p()
        self.check(function(self.context, *arguments, ctypes.byref(pointer)))
        return Handle(self, pointer, holds)

    def stamp(self, handle: Handle) -> int:
        stamp = ctypes.c_uint64()
        self.check(c.vxm_stamp_files(handle.pointer, ctypes.byref(stamp)))
        return stamp.value

    def json(self, function: Any, *arguments: object) -> dict[str, Any]:
        """Without arguments, the function takes the context."""
        text = ctypes.c_char_p()
        self.check(function(*arguments or [self.context], ctypes.byref(text)))
        return dict(json.loads(text.value or b""))


class Handle:
    """A vxm_volume, with the arrays and files that it reads."""

    def __init__(self, owner: Session, pointer: ctypes.c_void_p, holds: object) -> None:
        self.session = owner
        self.pointer = pointer
        self.holds = holds
        self.tables: dict[str, os.stat_result] = {}  # open files whose rows are read when the work is done

    def __del__(self) -> None:
        if self.pointer:
            self.session.drop(self.pointer, self.holds)


def pointers(handles: Sequence[Handle]) -> ctypes.Array[ctypes.c_void_p]:
    return (ctypes.c_void_p * len(handles))(*(handle.pointer for handle in handles))


class ThreadState(threading.local):
    session: Session | None = None  # that it is within
    last: Session | None = None  # that ran its last job


this_thread = ThreadState()
sessions = [Session()]  # the main one, and further ones once they are needed
forsaken: list[Session] = []


def free_session(job: bool) -> Session:
    """Takes its lock. A job waits for the main one, and only a job waits for a job. Nobody waits for one that is in a
    function of the user's, which may itself be waiting for this thread."""
    index = 0
    while True:
        if len(sessions) == index:
            sessions.append(Session(beside=sessions[0]))
        candidate = sessions[index]
        if not candidate.calls_back and candidate.lock.acquire(timeout=PATIENCE):
            candidate.has_job = job
            return candidate
        if candidate.calls_back or (not job and (index == 0 or candidate.has_job)):
            index += 1


class session:
    """Everything that calls the library does so within `with session():`, which may be nested."""

    def __init__(self, job: bool = False) -> None:
        self.job = job

    def __enter__(self) -> Session:
        within = this_thread.session
        if within:
            within.lock.acquire()
        self.chosen = within or free_session(self.job)
        self.chosen.begin()
        return self.chosen

    def __exit__(self, *_exception: object) -> None:
        self.chosen.end()


def start_anew() -> None:
    """A forked child has the parent's contexts in any state, and none of its threads, so it never uses them."""
    if sessions[0].depth:
        sessions[0].watch.release_signals()
    forsaken.extend(sessions)
    sessions[:] = [Session()]
    this_thread.session = this_thread.last = None


if sys.platform != "win32":
    os.register_at_fork(after_in_child=start_anew)


def configure(**changes: str | int | Sequence[int] | os.PathLike[str] | None) -> None:
    """Changes the settings of this process. None restores a default.

    Parameters
    ----------
    device : "auto", "prefer-gpu", "gpu", "cpu", "opencl", or a number or name from `devices`
    device_memory, memory : budgets, in bytes or as in "6G"
    tile : (z, y, x), instead of the planner's choice
    threads : on the host
    scratch : the folder where scratch volumes spill
    pair_by : how several inputs are paired: by "position" in the world, or by "index"
    progress : whether work that takes over a second shows a bar
    """
    with session(job=True) as s:
        value: Any
        for key, value in changes.items():
            name = key.replace("_", "-")
            if is_list(value):
                value = triple_text(key, value, "zyx"[-np.size(value) :], 1)
            elif isinstance(value, float | np.floating) and value % 1 == 0:
                value = int(value)
            text = None if value is None else plain_text(value)
            if name == "scratch" and value is not None:
                text = path_text(value)
            if name == "progress":
                text = None if value is None or value else "no"
            s.configure(name, text)
            settings[name] = text


def devices() -> dict[str, Any]:
    """Every device with its limits, and the one that "auto" picks."""
    with session() as s:
        return s.json(c.vxm_devices)


def report() -> dict[str, Any]:
    """What the last job did: parameters, device, tiles, peak memory, recoveries and times."""
    last = this_thread.last or sessions[0]
    with last.lock:
        return last.json(c.vxm_report)
