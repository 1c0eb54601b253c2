"""The Gaussian beside its peers: on the card, over the bus, from file to file, and on the CPU."""

from __future__ import annotations

import json
import math
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

import peers
from binding import Volume
from harness import ENVIRONMENT, Bench, check_agreement, is_installed, median_seconds, run_process, show, show_speed

REPORT_1_SIZE = (2359, 2363, 163)
REPORT_1 = ("--sigma", "30,30,0", "--type", "uint16")


def _report_1_stack(bench: Bench, times: int = 1) -> Path:
    path = bench.folder / f"stack{times}.tif"
    if not path.exists():
        x, y, z = REPORT_1_SIZE
        bench.run("phantom", path, "--size", f"{x},{y},{z * times}")
    return path


def _keep(volume: Volume, chain: str) -> Volume:
    return volume.apply(chain).keep()


def _beside_pyclesperanto(
    bench: Bench, case: str, ours: float, image: NDArray[Any], result: NDArray[Any], *task: object
) -> None:
    if is_installed("pyclesperanto"):
        source, out = bench.folder / "peer_in.npy", bench.folder / "peer_out.npy"
        np.save(source, image)
        line = [sys.executable, peers.__file__, "time", *map(str, (source, out, *task))]
        seconds = float(subprocess.run(line, check=True, stdout=subprocess.PIPE, env=ENVIRONMENT).stdout)
        check_agreement(result, np.load(out, mmap_mode="r"), 1 if result.dtype == np.uint16 else 1e-4)
        show_speed(case, ours, "pyclesperanto", seconds)


def on_card(bench: Bench) -> None:
    import cupy
    from cupyx.scipy import ndimage

    theirs = cupy.random.default_rng(1).random((512, 1024, 1024), dtype=np.float32)
    out = cupy.empty_like(theirs)
    image = theirs.get()
    ours = bench.context(device="gpu").wrap(image).keep()

    def peer(sigma: int) -> None:
        ndimage.gaussian_filter(theirs, sigma, output=out, mode="nearest")
        cupy.cuda.Device().synchronize()

    copy = median_seconds(lambda: (cupy.copyto(out, theirs), cupy.cuda.Device().synchronize()), 10)
    show("on the card, one copy", f"{copy * 1e3:9.2f} ms")
    for sigma, target in ((2, 10), (8, 15)):
        case = f"on the card, 1024x1024x512 float32, sigma {sigma}"
        blur = partial(_keep, ours, f"gaussian sigma={sigma}")
        peer_seconds = median_seconds(partial(peer, sigma))
        result = blur().read()
        check_agreement(result, out.get(), 1e-5)
        seconds = median_seconds(blur, 20)
        show_speed(case, seconds, "CuPy", peer_seconds, target)
        _beside_pyclesperanto(bench, case, seconds, image, result, "gpu", sigma)


def host_to_host(bench: Bench) -> None:
    stack = tifffile.imread(_report_1_stack(bench))
    context = bench.context(device="gpu")

    def blur(out: NDArray[Any] | None = None) -> NDArray[Any]:
        return (
            context.wrap(stack).apply("gaussian sigma=30,30,0").read(out=np.empty_like(stack) if out is None else out)
        )

    result = blur()
    seconds = median_seconds(blur)
    case = "report 1, host memory to a new host array"
    check_agreement(result, peers.report_1_with_cupy(stack), 1)
    show_speed(case, seconds, "CuPy", median_seconds(partial(peers.report_1_with_cupy, stack), 3), 4)
    _beside_pyclesperanto(bench, case, seconds, stack, result)
    show("report 1, host memory to an existing array", f"{median_seconds(partial(blur, result)) * 1e3:9.2f} ms")


def file_to_file(bench: Bench) -> None:
    stack = _report_1_stack(bench)
    ours, small, theirs = (bench.folder / f"{name}.tif" for name in ("ours", "small", "theirs"))

    def time_ours(out: Path, *options: str) -> float:
        work = partial(bench.run, "gaussian", stack, out, *REPORT_1, "--device", "gpu", *options)
        return median_seconds(work, 5, partial(out.unlink, missing_ok=True))

    seconds = time_ours(ours)
    for name, target in (("cupy", 3), ("pyclesperanto", 1)):
        if is_installed(name):
            peer = partial(run_process, [sys.executable, peers.__file__, name, stack, theirs])
            peer_seconds = median_seconds(peer, 3, partial(theirs.unlink, missing_ok=True))
            check_agreement(tifffile.memmap(ours), tifffile.memmap(theirs), 1)
            show_speed("report 1, whole process, file to file", seconds, name, peer_seconds, target)
    for budget in ("256M", "64M"):
        ratio = time_ours(small, "--device-memory", budget) / seconds
        bench.run("compare", ours, small)
        met = ratio <= 1.25 if budget == "256M" else None
        show(f"the same with --device-memory {budget}", f"{ratio:.2f}x the time", met, "at most 1.25x")


def chain_uploads(bench: Bench) -> None:
    chain = (
        "gaussian sigma=2,2,0 | minimum radius=2,2,0 | maximum radius=2,2,0 | top-hat radius=5,5,0 | threshold value=50"
    )
    report = bench.folder / "chain.json"
    for name, steps in (("in-plane", chain), ("3D", chain.replace("2,2,0", "1").replace("5,5,0", "5,5,1"))):
        options = "--device", "opencl", "--device-memory", "256M", "--report", report, "--force"
        usage = bench.run("run", _report_1_stack(bench), bench.folder / "chain.tif", steps, *options)
        facts = json.loads(report.read_text())
        ratio = facts["uploaded_bytes"] / (2 * math.prod(REPORT_1_SIZE))
        figure = f"{facts['passes']} pass, {ratio:.2f}x the input uploaded, {usage.seconds:.2f} s"
        show(f"five {name} steps on report 1's stack in 256M", figure, facts["passes"] == 1, "once, halos aside")


def on_cpu(bench: Bench) -> None:
    from scipy import ndimage

    image = np.random.default_rng(1).random((128, 512, 512), dtype=np.float32)
    ours, theirs = np.ones_like(image), np.ones_like(image)
    context = bench.context(device="cpu", threads=2)
    seconds = median_seconds(lambda: context.wrap(image).apply("gaussian sigma=2").read(out=ours), 10)
    peer_seconds = median_seconds(lambda: ndimage.gaussian_filter(image, 2, output=theirs, mode="nearest"), 3)
    check_agreement(ours, theirs, 1e-5)
    case = "2 CPU cores, 512x512x128 float32, sigma 2"
    show_speed(case, seconds, "scipy", peer_seconds, 15)
    _beside_pyclesperanto(bench, case, seconds, image, ours, "cpu", 2)


def within_memory(bench: Bench) -> None:
    """Needs 37 GB in the working folder."""
    seconds = []
    for times in (1, 10):
        stack, out = _report_1_stack(bench, times), bench.folder / "out.tif"
        usage = bench.run("gaussian", stack, out, *REPORT_1, "--memory", "512M", "--device", "cpu")
        out.unlink()
        stack.unlink()
        seconds.append(usage.seconds)
        figure = f"{usage.seconds:.1f} s, peak RSS {usage.peak_rss / 1e6:.0f} MB"
        show(f"{times}x report 1, --memory 512M --device cpu", figure, usage.peak_rss < 600e6, "under 600 MB")
    show("ten times the size", f"{seconds[1] / seconds[0]:.1f}x the time", seconds[1] < 12 * seconds[0], "linear")


CPU_CASES = (within_memory, on_cpu)
GPU_CASES = (file_to_file, chain_uploads, host_to_host, on_card)
