"""Holds a job at a known point with tests/layer/pause.c, so that interrupting it is no race against its end."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path


class Pause:
    def __init__(self, build: Path, folder: Path) -> None:
        self.library = build / "tests" / "libpause.so"
        self.request = folder / "request"

    def added_to(self, environment: dict[str, str]) -> dict[str, str]:
        preloaded = f"{environment.get('LD_PRELOAD', '')} {self.library}"
        return environment | {"LD_PRELOAD": preloaded, "PAUSE_REQUEST": str(self.request)}

    def after(self, note: str, size: int = 1) -> None:
        """Will hold the first process that has written so many bytes of such a note in its journal."""
        self.request.write_text(f"{size} */voxmill-notes/{note}")

    def wait(self, is_running: Callable[[], bool]) -> int:
        """Returns the id of the process that is held."""
        while self.request.exists():
            assert is_running(), "the job ended before the point at which it was to be held"
            time.sleep(0.002)
        (taken,) = self.request.parent.glob("request.*")
        return int(taken.suffix[1:])

    def release(self) -> None:
        for path in self.request.parent.glob("request*"):
            path.unlink()
