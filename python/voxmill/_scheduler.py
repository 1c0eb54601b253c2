"""What the command's --scheduler hands over to: its request, run on the workers of a Dask scheduler."""

from __future__ import annotations

import ctypes
import json
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ._errors import BY_STATUS, Error, UsageError
from ._jobs import finish
from ._library import SpellingCallback, c, configure, encode, on_spelling, pairs, session, settings
from ._watch import logger

FIELDS = ("operation", "chain", "script", "input", "output")


class Request(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in FIELDS),
        *((name, ctypes.c_void_p) for name in ("arguments", "options", "each", "on_job", "user")),
    )


def write_flag(_user: int, name: bytes, value: bytes | None, is_switch: int, text: int, size: int) -> None:
    spelt = b"--" + name + ((b"=" if is_switch else b" ") + value if value else b"")
    ctypes.memmove(text, spelt[: size - 1] + b"\0", min(len(spelt) + 1, size))


spell_as_flag = SpellingCallback(write_flag)


@dataclass(frozen=True)
class Command:
    folder: str
    fields: list[str]
    arguments: list[tuple[str, str]]
    settings: dict[str, str]

    @contextmanager
    def as_typed(self) -> Iterator[Any]:
        """Paths may stand anywhere in a chain, so the worker goes to the command's folder for the time."""
        with session(job=True) as s:
            folder, before = os.getcwd(), {name: settings.get(name) for name in self.settings}
            if not os.path.isdir(self.folder):
                raise UsageError(f"a worker has no folder {self.folder}. Work in one that all machines share")
            os.chdir(self.folder)
            c.vxm_on_spelling(s.context, spell_as_flag, None)
            try:
                configure(**self.settings)
                yield s
            finally:
                configure(**before)
                c.vxm_on_spelling(s.context, on_spelling, None)
                os.chdir(folder)

    def run(self, options: dict[str, str]) -> None:
        lists = pairs(self.arguments), pairs(options)
        request = Request(*(encode(text) or None for text in self.fields), *map(ctypes.addressof, lists))
        with self.as_typed() as s:
            s.run(c.vxm_execute, s.context, ctypes.byref(request))

    def finish(self, paths: Sequence[str]) -> None:
        with self.as_typed():
            for path in paths:
                finish(path)


def run_request(request: dict[str, list[str]]) -> None:
    try:
        from distributed import Client

        from ._cluster import share
    except ImportError as lack:
        raise UsageError(f"--scheduler needs Dask ({lack}). Install it: pip install 'voxmill[dask]'") from None
    words = {key: [os.fsdecode(bytes.fromhex(word)) for word in listed] for key, listed in request.items()}
    given = {key: list(zip(listed[::2], listed[1::2], strict=False)) for key, listed in words.items()}
    own = dict(given["command"])
    command = Command(os.getcwd(), words["fields"], given["arguments"], dict(given["settings"]))
    configure(progress="quiet" not in own and sys.stderr.isatty())
    logger.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter("voxmill: %(message)s"))
    logger.setLevel(logging.WARNING if "quiet" in own else logging.INFO)
    workers = own.get("workers")
    if workers and not workers.isdecimal():
        raise UsageError(f"--workers is '{workers}', but must be a whole number")
    try:
        client = Client(own["scheduler"])
    except (OSError, ValueError) as cause:
        raise UsageError(f"no Dask scheduler answers at {own['scheduler']}: {cause}") from None
    with client:
        share(client, int(workers) if workers else None, command.run, dict(given["options"]), command.finish)


def interrupt(number: int, _frame: object) -> None:
    raise KeyboardInterrupt(number)


def main() -> int:
    signal.signal(signal.SIGTERM, interrupt)
    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_, **__: print(f"voxmill: warning: {text}", file=sys.stderr)
        try:
            run_request(json.loads(os.environ.pop("VOXMILL_REQUEST")))
        except Error as error:
            print(f"voxmill: {error}", file=sys.stderr)
            return next((status for status, kind in BY_STATUS.items() if isinstance(error, kind)), 1)
        except KeyboardInterrupt as stop:
            print("voxmill: cancelled; what is done stays, and the same command will continue it", file=sys.stderr)
            return 128 + int(stop.args[0] if stop.args else signal.SIGINT)
    return 0
