"""Timing, checking and reporting, for the cases in this folder."""

from __future__ import annotations

import importlib.util
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binding import Context

# For child processes. In a peer, some OpenCL loaders cut OCL_ICD_FILENAMES short in place, which hides the GPU.
ENVIRONMENT = dict(os.environ)


@dataclass(frozen=True)
class Bench:
    build: Path
    folder: Path

    def _find(self, name: str, folder: str) -> Path:
        return self.build / name if (self.build / name).exists() else self.build / folder / name

    @property
    def command(self) -> Path:
        return self._find("voxmill", "bin")

    @property
    def library(self) -> Path:
        return self._find("libvoxmill.so", "lib")

    def context(self, **settings: object) -> Context:
        return Context(self.library, **settings)

    def run(self, *arguments: object, environment: dict[str, str] | None = None) -> Usage:
        return run_process([self.command, *arguments, "--quiet"], environment)


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_rss: int


def run_process(arguments: Sequence[object], environment: dict[str, str] | None = None) -> Usage:
    """The peak is at least this process's own when it forks, so measure memory before loading large data."""
    start = time.perf_counter()
    process = subprocess.Popen([str(argument) for argument in arguments], env=ENVIRONMENT | (environment or {}))
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{arguments} exited with {process.returncode}")
    return Usage(time.perf_counter() - start, usage.ru_maxrss * 1024)


def timed(work: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    """The seconds of one call, and its result."""
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def median_seconds(work: Callable[[], object], repeats: int = 5, before: Callable[[], object] = lambda: None) -> float:
    """After one run that is not counted."""
    times = []
    for _ in range(repeats + 1):
        before()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def finished(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls it, and waits for the work that it gave CuPy."""
    result = function(*arguments)
    importlib.import_module("cupy").cuda.Device().synchronize()
    return result


def check_agreement(ours: NDArray[Any], theirs: NDArray[Any], tolerance: float) -> None:
    """The largest difference, plane by plane."""
    worst = max(float(np.abs(a.astype(np.float32) - b).max()) for a, b in zip(ours, theirs, strict=True))
    if not worst <= tolerance:
        raise RuntimeError(f"the results differ by {worst}, more than {tolerance}")


def is_installed(name: str) -> bool:
    found = importlib.util.find_spec(name) is not None
    if not found:
        print(f"({name} is not installed)")
    return found


SHOWN: dict[str, float] = {}  # the first time in each line of this run, in seconds
SAVED: dict[str, float] = {}  # those of the run that it is compared with
SLIP = 1.05


def show(case: str, figure: str, met: bool | None = None, target: str = "") -> None:
    verdict = "" if met is None else f"  [target {target}: {'met' if met else 'MISSED'}]"
    if found := re.search(r"([\d.]+) (m?)s\b", figure):
        name = case
        while name in SHOWN:
            name += "'"
        SHOWN[name] = float(found[1]) / (1000 if found[2] else 1)
        if SAVED.get(name):
            ratio = SHOWN[name] / SAVED[name]
            verdict += f"  [{ratio:.2f}x the saved time{': SLOWER' if ratio > SLIP else ''}]"
    print(f"{case:<52} {figure}{verdict}", flush=True)


def show_speed(case: str, ours: float, peer: str, theirs: float, target: float = 1) -> None:
    figure = f"{ours * 1e3:9.2f} ms, {peer} {theirs * 1e3:.1f} ms, {theirs / ours:.2f}x"
    show(case, figure, theirs / ours >= target, f"{target:g}x")
