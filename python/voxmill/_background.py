"""Work on a thread of its own, which the caller follows and may cancel."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Generic, ParamSpec, TypeVar

from ._library import session
from ._watch import follower

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class Job(Generic[Result]):
    """What `start` gives."""

    __module__ = "voxmill"

    def __init__(self, work: Callable[[], Result]) -> None:
        self.progress = 0.0
        """The share that is done of the call that it is at, from 0 to 1."""
        self._stop = threading.Event()
        self._future: Future[Result] = Future()
        threading.Thread(target=self._run, args=(work,), name="voxmill job").start()

    def _show(self, done: float) -> None:
        self.progress = min(done, 1.0)

    def _run(self, work: Callable[[], Result]) -> None:
        follower.show, follower.stop = self._show, self._stop
        try:
            with session(job=True):
                if self._stop.is_set():
                    raise CancelledError
                result = work()
        except BaseException as exception:
            self._future.set_exception(exception)
        else:
            self.progress = 1.0
            self._future.set_result(result)

    def cancel(self) -> None:
        """Asks it to stop, and returns at once. Unless it ends first, `result` raises a CancelledError."""
        self._stop.set()

    def done(self) -> bool:
        return self._future.done()

    def result(self, timeout: float | None = None) -> Result:
        """Waits for its end, and gives what the function returned or raises what it raised."""
        return self._future.result(timeout)

    def add_done_callback(self, callback: Callable[[Job[Result]], object]) -> None:
        """It is called on the job's thread; or at once, if that has ended."""
        self._future.add_done_callback(lambda _: callback(self))


def start(
    function: Callable[Arguments, Result], /, *arguments: Arguments.args, **keywords: Arguments.kwargs
) -> Job[Result]:
    """Calls a function that uses voxmill on another thread, as in `start(volume.write, "out.zarr")`."""
    return Job(lambda: function(*arguments, **keywords))
