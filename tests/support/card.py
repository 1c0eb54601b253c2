"""The simulated card of tests/layer/card.c, for the tests and benchmarks."""

from __future__ import annotations

import functools
import subprocess
from pathlib import Path


@functools.cache
def _run_self_tests(build: Path) -> None:
    """Caches their results, so that the calls which the card counts and fails are a job's own."""
    subprocess.run([build / "voxmill", "devices"], capture_output=True, check=True)


def card_environment(build: Path, settings: str, log: Path | None = None) -> dict[str, str]:
    """The variables that put a process on the card. The log starts empty."""
    _run_self_tests(build)
    variables = {"OPENCL_LAYERS": str(build / "tests" / "libcard.so"), "CARD": settings}
    if log:
        log.write_text("")
        variables["CARD_LOG"] = str(log)
    return variables


def card_events(log: Path) -> dict[str, int]:
    """The last number that the card noted for each event."""
    events = {name: int(number) for name, number in map(str.split, log.read_text().splitlines())}
    if "active" not in events:
        raise RuntimeError("the OpenCL loader ignored the layer; build the tests, and put ocl-icd's libOpenCL first")
    return events
