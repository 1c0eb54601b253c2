"""The median, maximum and mean beside their peers, and their time against the radius.

rank.py IN.npy OUT.npy OPERATION RADIUS gpu|cpu    prints pyclesperanto's seconds for data that is on the device
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import peers
from binding import Context, Volume
from harness import ENVIRONMENT, Bench, check_agreement, is_installed, median_seconds, show, show_speed, timed

TYPES = (np.float32, np.uint16)
# The operation, its radius, its name in ndimage, and the targets on the card and on the CPU.
RACES = (
    ("median", 1, "median_filter", 6, 20),
    ("maximum", 5, "maximum_filter", 5, 10),
    ("mean", 5, "uniform_filter", 5, 10),
)


def _noise(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    image = np.random.default_rng(1).random(shape, dtype=np.float32)
    return image if dtype is np.float32 else (image * 65535).astype(dtype)


def _tolerance(operation: str, image: NDArray[Any]) -> float:
    return 0 if operation != "mean" else 1e-5 if image.dtype == np.float32 else 0.1


def _against_radius(where: str, seconds: Callable[[str], float]) -> None:
    for operation in ("minimum", "maximum", "mean"):
        near, far = (seconds(f"{operation} radius={radius}") for radius in (5, 50))
        figure = f"{near * 1e3:9.2f} and {far * 1e3:.2f} ms, {far / near:.2f}x the time"
        show(f"{where}, {operation} radius 5 and 50", figure, far < 1.5 * near, "under 1.5x")


def _on_card_seconds(volume: Volume, chain: str) -> float:
    return median_seconds(lambda: volume.apply(chain).keep(), 10)


def _time_pyclesperanto(source: str, out: str, operation: str, radius: str, kind: str) -> float:
    cle = peers.pyclesperanto_on(kind)
    cle.wait_for_kernel_to_finish(True)
    image = np.load(source)
    function = getattr(cle, operation if operation == "median" else f"{operation}_filter")
    pushed, result = cle.push(image), cle.create(image.shape, dtype=np.float32 if operation == "mean" else image.dtype)
    seconds = median_seconds(lambda: function(pushed, result, *[int(radius)] * 3, "box"), 3 if kind == "gpu" else 1)
    np.save(out, cle.pull(result))
    return seconds


def _beside_pyclesperanto(
    bench: Bench, case: str, seconds: float, result: NDArray[Any], tolerance: float, *task: object
) -> None:
    """Its input is in peer_in.npy."""
    if is_installed("pyclesperanto"):
        source, answer = bench.folder / "peer_in.npy", bench.folder / "peer_out.npy"
        line = [sys.executable, __file__, *map(str, (source, answer, *task))]
        peer_seconds = float(subprocess.run(line, check=True, stdout=subprocess.PIPE, env=ENVIRONMENT).stdout)
        check_agreement(result, np.load(answer, mmap_mode="r"), tolerance)
        show_speed(case, seconds, "pyclesperanto", peer_seconds)


def rank_on_card(bench: Bench) -> None:
    import cupy
    from cupyx.scipy import ndimage

    def peer(name: str, radius: int, image: Any, out: Any) -> None:
        getattr(ndimage, name)(image, 2 * radius + 1, output=out, mode="nearest")
        cupy.cuda.Device().synchronize()

    for dtype in TYPES:
        image = _noise((512, 1024, 1024), dtype)
        np.save(bench.folder / "peer_in.npy", image)
        ours, theirs = bench.context(device="gpu").wrap(image).keep(), cupy.asarray(image)
        for operation, radius, name, target, _ in RACES:
            case, chain = f"on the card, {image.dtype}, {operation} radius {radius}", f"{operation} radius={radius}"
            result = ours.apply(chain).read()
            out = cupy.empty(result.shape, result.dtype)
            peer_seconds = median_seconds(partial(peer, name, radius, theirs, out), 3)
            check_agreement(result, out.get(), _tolerance(operation, image))
            seconds = _on_card_seconds(ours, chain)
            show_speed(case, seconds, "CuPy", peer_seconds, target)
            _beside_pyclesperanto(bench, case, seconds, result, _tolerance(operation, image), operation, radius, "gpu")
        _against_radius(f"on the card, {image.dtype}", partial(_on_card_seconds, ours))


def _on_cpu_seconds(context: Context, image: NDArray[Any], chain: str) -> float:
    out = context.wrap(image).apply(chain).read()
    return median_seconds(lambda: context.wrap(image).apply(chain).read(out=out))


def _simpleitk(operation: str, radius: int, image: NDArray[Any]) -> Callable[[], Any]:
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(2)
    theirs = SimpleITK.GetImageFromArray(image.astype(np.float32) if operation == "mean" else image)
    if operation == "maximum":
        return partial(SimpleITK.GrayscaleDilate, theirs, [radius] * 3, SimpleITK.sitkBox)
    return partial(SimpleITK.Median if operation == "median" else SimpleITK.BoxMean, theirs, [radius] * 3)


def rank_on_cpu(bench: Bench) -> None:
    """The peers take seconds, and run once."""
    from scipy import ndimage

    context = bench.context(device="cpu", threads=2)
    for dtype in TYPES:
        image = _noise((128, 512, 512), dtype)
        np.save(bench.folder / "peer_in.npy", image)
        for operation, radius, name, _, target in RACES:
            case, chain = f"2 CPU cores, {image.dtype}, {operation} radius {radius}", f"{operation} radius={radius}"
            result = context.wrap(image).apply(chain).read()
            out = np.ones_like(result)
            peer_seconds, _ = timed(partial(getattr(ndimage, name), image, 2 * radius + 1, output=out, mode="nearest"))
            check_agreement(result, out, _tolerance(operation, image))
            seconds = _on_cpu_seconds(context, image, chain)
            show_speed(case, seconds, "scipy", peer_seconds, target)
            _beside_pyclesperanto(bench, case, seconds, result, _tolerance(operation, image), operation, radius, "cpu")
            if is_installed("SimpleITK"):
                from SimpleITK import GetArrayViewFromImage

                peer_seconds, theirs = timed(_simpleitk(operation, radius, image))
                inner = (slice(radius, -radius),) * 3  # its mean leaves out what lies beyond the edge
                tolerance = max(_tolerance(operation, image), 1e-6)  # its maximum of floats is a few roundings off
                check_agreement(result[inner], GetArrayViewFromImage(theirs)[inner], tolerance)
                show_speed(case, seconds, "SimpleITK", peer_seconds, target)
        _against_radius(f"2 CPU cores, {image.dtype}", partial(_on_cpu_seconds, context, image))


CPU_CASES = (rank_on_cpu,)
GPU_CASES = (rank_on_card,)

if __name__ == "__main__":
    print(_time_pyclesperanto(*sys.argv[1:]))
