"""What goes on while the library works: notices, the progress bar, and signals."""

from __future__ import annotations

import logging
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from types import FrameType
from typing import Any

from ._errors import VoxmillWarning, message_text

SILENT_SECONDS = 1.0  # shorter work shows no bar
SIGNALS = (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGBREAK" if sys.platform == "win32" else "SIGALRM"))
Handler = Callable[[int, FrameType | None], object]
logger = logging.getLogger("voxmill")


def warn(text: str) -> None:
    """Blames the line that called the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, VoxmillWarning, stacklevel=level)


class Follower(threading.local):
    """Set on a thread that runs a job for `start`."""

    show: Callable[[float], None] | None = None
    stop: threading.Event | None = None


follower = Follower()


class Watch:
    """One call of the package. An exception cannot pass through C, so it waits here while the work is cancelled."""

    def __init__(self, shows_bar: bool) -> None:
        self.shows_bar = shows_bar and not follower.show
        self.speaks = True  # of notices while the work goes on
        self.started = time.monotonic()
        self.notices: deque[tuple[int, bytes]] = deque()
        self.raised: BaseException | None = None
        self.bar: Any = None
        self.handlers: dict[int, Handler] = {}

    def hold_signals(self) -> None:
        for number in SIGNALS if threading.current_thread() is threading.main_thread() else ():
            handler = signal.getsignal(number)
            if callable(handler):
                self.handlers[number] = handler
                signal.signal(number, partial(self.attempt, handler))

    def release_signals(self) -> None:
        for number, handler in reversed(self.handlers.items()):
            signal.signal(number, handler)

    def attempt(self, function: Callable[..., object], *arguments: object) -> bool:
        """Whether the work must stop."""
        try:
            function(*arguments)
        except BaseException as exception:
            self.raised = self.raised or exception
        return self.raised is not None

    def on_progress(self, done: float) -> bool:
        if follower.show:
            follower.show(done)
        if follower.stop and follower.stop.is_set():
            self.raised = self.raised or CancelledError()
        if time.monotonic() > self.started + SILENT_SECONDS:
            self.attempt(self.show, done)
        return self.raised is not None

    def show(self, done: float) -> None:
        if self.speaks:
            self.tell()
        if self.bar is None and self.shows_bar and done < 1:
            from tqdm.auto import tqdm

            layout = "{percentage:3.0f}%|{bar}| {remaining} left"
            self.bar = tqdm(total=1.0, initial=done, leave=False, bar_format=layout, miniters=0)
        if self.bar is not None:
            self.bar.update(min(done, 1) - self.bar.n)

    def tell(self) -> None:
        while self.notices:
            is_warning, text = self.notices.popleft()
            (warn if is_warning else logger.info)(message_text(text))

    def end(self) -> None:
        if self.bar is not None:
            self.bar.close()
        if self.raised:
            raise self.raised from None
        self.tell()
