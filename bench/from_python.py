"""The Python package: what a call and a second plane cost, and what a second Dask worker gains."""

from __future__ import annotations

import importlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import Bench, show


def load_package(bench: Bench, device: str = "cpu") -> Any:
    sys.path.insert(0, str(bench.build / "python"))
    package = importlib.import_module("voxmill")
    package.configure(device=device, progress=False)
    return package


def python_call(bench: Bench) -> None:
    """The C call takes at least the time of its job, so the figure is an upper bound."""
    vx = load_package(bench)
    image = np.random.default_rng(0).random((16, 64, 64), np.float32)
    labels = vx.label(image > 0.999)
    calls = {
        "gaussian": partial(vx.gaussian, image, sigma=(0, 2, 2)),
        "measure": partial(vx.measure, labels, image=image),
    }
    for name, call in calls.items():
        extra = []
        for _ in range(2000):
            start = time.perf_counter()
            call()
            extra.append(time.perf_counter() - start - vx.report()["seconds"]["total"])
        cost = statistics.median(extra)
        show(f"{name} from Python, beyond the library's job", f"{cost * 1e3:.3f} ms", cost < 1e-3, "1 ms")


def second_plane(bench: Bench) -> None:
    """Each run has a file of its own, so that its first plane finds nothing in the cache."""
    vx = load_package(bench)
    times = []
    for seed in range(3):
        path = bench.folder / f"stack{seed}.tif"
        vx.phantom(size=(256, 1024, 1024), seed=seed, lazy=True).write(path)
        labels, seconds, planes = vx.Volume(path).voronoi_otsu(spot_sigma=4), [], {}
        for z in (100, 101, 102):
            start = time.perf_counter()
            planes[z] = (labels if z < 102 else vx.Volume(path).voronoi_otsu(spot_sigma=4))[z]
            seconds.append(time.perf_counter() - start)
        whole = vx.voronoi_otsu(vx.Volume(path).read(), spot_sigma=4)
        assert all(np.array_equal(plane, whole[z]) for z, plane in planes.items())
        times.append(seconds)
        path.unlink()
    first, second, rebuilt = np.median(times, axis=0)
    for name, later in (("a second plane", second), ("a plane of the chain built again", rebuilt)):
        figure = f"{later * 1e3:.1f} ms; the first {first:.2f} s, {first / later:.0f}x"
        show(f"{name}, voronoi-otsu of 1024x1024x256", figure, first / later >= 50, "50x")


def _race(name: str, job: Callable[..., object], output: Path, client: Any) -> None:
    """The three take turns, and each writes a new output. One part keeps one worker busy."""
    ways: list[dict[str, Any]] = [{}, {"client": client, "parts": 1}, {"client": client, "parts": 2}]
    times: list[list[float]] = [[] for _ in ways]
    for _ in range(6):
        for way, own in zip(ways, times, strict=True):
            with tempfile.TemporaryDirectory(dir=output.parent) as folder:
                start = time.perf_counter()
                job(Path(folder, output.name), **way)
                own.append(time.perf_counter() - start)
    alone, one, two = (statistics.median(own[1:]) for own in times)
    figure = f"without Dask {alone:.2f} s, one worker {one:.2f} s, two {two:.2f} s, {one / two:.2f}x"
    show(name, figure, one / two >= 1.7, "1.7x")


def two_workers(bench: Bench) -> None:
    """Each process has one thread."""
    vx, distributed = load_package(bench), importlib.import_module("distributed")
    folder = bench.folder
    vx.phantom(size=(256, 1024, 1024), lazy=True).write(folder / "stack.zarr")
    noise = np.random.default_rng(0).normal(size=(30, 60, 70, 60)).astype(np.float32)
    vx.Volume(noise, axes="tzyx").gaussian(1.5).write(folder / "subjects.nii")
    vx.configure(threads=1)
    chain = vx.Volume(folder / "stack.zarr").median(1).gaussian(4).top_hat((2, 16, 16))
    study = partial(vx.permute, folder / "subjects.nii", one_sample=True, tfce=True, shuffles=2000)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, **options) as client:
        client.run(vx.configure, device="cpu")
        _race("three filters, 1024x1024x256, Zarr to Zarr", chain.write, folder / "out.zarr", client)
        _race("TFCE of 30 subjects, 2000 shuffles", study, folder / "study", client)
    vx.configure(threads=None)


CPU_CASES = (python_call, second_plane, two_workers)
