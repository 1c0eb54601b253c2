"""Richardson-Lucy beside CuPy and scikit-image, within a budget beside the bus, and each method against a truth."""

from __future__ import annotations

import itertools
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from binding import Context, Volume
from harness import Bench, finished, median_seconds, show, show_speed, timed

METHODS = ("rl", "rl-fast", "rl-tv", "rl-wb", "wiener", "gold", "van-cittert")


def _psf(context: Context, size: str) -> NDArray[Any]:
    return context.apply("psf", na=1.4, ni=1.515, wavelength=520, voxel_size="100,100,250nm", size=size).read()


def _deconvolved(image: Volume, psf: NDArray[Any], **parameters: object) -> Volume:
    return image.context.apply("deconvolve", image, image.context.wrap(psf), psf="@1", **parameters)


def _fits(context: Context) -> list[float]:
    return list(context.report()["parameters"][-1]["fit"][0]["values"])


def _difference(ours: Any, theirs: Any) -> float:
    return float((((ours - theirs) ** 2).sum() / (theirs**2).sum()) ** 0.5)


def _require(difference: float, most: float) -> None:
    if not difference <= most:
        raise RuntimeError(f"the results differ by {difference}, more than {most}")


def _widefield(shape: tuple[int, int, int], psf: NDArray[Any]) -> NDArray[Any]:
    """Sparse spots on a background, blurred, with Poisson noise."""
    import cupy
    from cupyx.scipy import signal

    generator = cupy.random.default_rng(1)
    spots = (generator.random(shape, dtype=np.float32) < 1e-3) * np.float32(1e5)
    light = signal.fftconvolve(spots, cupy.asarray(psf), "same").clip(0) + 50
    stack: NDArray[Any] = generator.poisson(light).astype(np.uint16).get()
    cupy.get_default_memory_pool().free_all_blocks()
    return stack


class CuPyLucy:
    """The same formula and edges, as a CuPy user writes it."""

    def __init__(self, image: Any, psf: NDArray[Any]) -> None:
        import cupy

        self.fft, self.cupy = cupy.fft, cupy
        self.grid = tuple(n + k - 1 for n, k in zip(image.shape, psf.shape, strict=True))
        margins = [(k // 2, k // 2) for k in psf.shape]
        self.inner = tuple(slice(k // 2, k // 2 + n) for n, k in zip(image.shape, psf.shape, strict=True))
        laid = cupy.pad(cupy.asarray(psf), [(0, n - 1) for n in image.shape])
        self.forth = self.fft.rfftn(cupy.roll(laid, [-(k // 2) for k in psf.shape], (0, 1, 2)))
        self.back = self.forth.conj()
        self.data = cupy.pad(image.astype(np.float32), margins)
        share = self._apply(cupy.pad(cupy.ones(image.shape, np.float32), margins), self.back)
        self.gain = (share > 0.01) / share.clip(0.01)
        self.estimate = cupy.full(self.grid, image.mean(), np.float32)

    def _apply(self, volume: Any, spectrum: Any) -> Any:
        return self.fft.irfftn(self.fft.rfftn(volume) * spectrum, self.grid)

    def run(self, iterations: int) -> Any:
        for _ in range(iterations):
            ratio = self.data / self.cupy.maximum(self._apply(self.estimate, self.forth), 1e-6)
            self.estimate = self.estimate * self.gain * self._apply(ratio, self.back)
        return self.estimate[self.inner]


def lucy_on_card(bench: Bench) -> None:
    import cupy

    context = bench.context(device="gpu")
    psf = _psf(context, "65,65,33")
    stack = _widefield((224, 960, 960), psf)
    image, theirs = context.wrap(stack).keep(), cupy.asarray(stack)

    def seconds(**parameters: object) -> float:
        return median_seconds(lambda: _deconvolved(image, psf, **parameters).keep(), 3)

    peer = CuPyLucy(theirs, psf)
    _require(_difference(cupy.asarray(_deconvolved(image, psf, method="rl", iterations=20).read()), peer.run(20)), 1e-4)
    peer_seconds = median_seconds(partial(finished, peer.run, 10), 3) / 10
    few, many = (seconds(method="rl", iterations=count) for count in (10, 101))
    goal = _fits(context)[-1]
    show_speed("on the card, one rl iteration, grid 1024x1024x256", (many - few) / 91, "CuPy", peer_seconds, 1.2)

    _deconvolved(image, psf, iterations=60).keep()
    needed = next(count for count, fit in enumerate(_fits(context)) if fit <= goal)
    case = f"the fit of 100 plain iterations: rl-fast takes {needed}"
    whole = median_seconds(partial(finished, lambda: CuPyLucy(theirs, psf).run(100)), 1)
    show_speed(case, seconds(iterations=needed), "CuPy", whole, 4.5)


def _bus_seconds(up: int, down: int) -> tuple[float, float]:
    """For these bytes, from pinned memory: one way after the other, and both at once."""
    import cupy
    import cupyx

    size = 256 << 20
    host, card = [cupyx.empty_pinned(size, np.uint8) for _ in range(2)], [cupy.empty(size, np.uint8) for _ in range(2)]
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]

    def move(ups: int, downs: int) -> None:
        for index in range(max(ups, downs)):
            if index < ups:
                card[0].set(host[0], streams[0])
            if index < downs:
                card[1].get(streams[1], out=host[1], blocking=False)

    def seconds(ups: int, downs: int) -> float:
        return median_seconds(partial(finished, move, ups, downs), 3) * up / (16 * size)

    downs = round(16 * down / up)
    return seconds(16, 0) + seconds(0, downs), seconds(16, downs)


def _by_blocks(stack: NDArray[Any], psf: NDArray[Any], iterations: int, side: int, overlap: int) -> NDArray[Any]:
    """Each block by itself, as other tools do it."""
    import cupy

    result = np.empty(stack.shape, np.float32)
    for y, x in itertools.product(range(0, stack.shape[1], side), range(0, stack.shape[2], side)):
        top, left = (
            min(max(at - overlap, 0), whole - side - 2 * overlap)
            for at, whole in zip((y, x), stack.shape[1:], strict=True)
        )
        block = cupy.asarray(stack[:, top : top + side + 2 * overlap, left : left + side + 2 * overlap])
        restored = CuPyLucy(block, psf).run(iterations)
        result[:, y : y + side, x : x + side] = restored[:, y - top : y - top + side, x - left : x - left + side].get()
    return result


def lucy_within_a_budget(bench: Bench) -> None:
    """Needs 20 GB of memory."""
    import cupy

    roomy, tight = bench.context(device="gpu"), bench.context(device="gpu", device_memory="2G")
    psf = _psf(roomy, "65,65,33")
    stack = np.tile(_widefield((128, 1024, 1024), psf), (1, 2, 2))
    out = np.ones(stack.shape, np.float32)
    exact = cupy.asarray(_deconvolved(roomy.wrap(stack), psf, method="rl", iterations=20).read(out=out))
    for method in ("rl-fast", "rl"):
        _deconvolved(tight.wrap(stack), psf, method=method, iterations=4).read(out=out)  # compiles its FFTs
        _deconvolved(tight.wrap(stack), psf, method=method, iterations=20).read(out=out)
        report = tight.report()
        seconds, up, down = report["seconds"]["total"], report["uploaded_bytes"], report["downloaded_bytes"]
        in_turn, at_once = _bus_seconds(up, down)
        traffic = f"{up / 1e9:.0f} GB up and {down / 1e9:.0f} down"
        figure = f"{seconds:.2f} s; {traffic} take {in_turn:.2f} s, or {at_once:.2f} s at once"
        show(f"2048x2048x128 in 2G, 20 of {method}", figure, seconds < 1.5 * in_turn, "1.5x the bus")
        show(
            "  tiles and stages", f"{[(entry['tile'], entry['tiles']) for entry in report['plan']]} {report['seconds']}"
        )
    difference = _difference(cupy.asarray(out), exact)
    _require(difference, 1e-4)
    seconds, blocks = timed(_by_blocks, stack, psf, 20, 384, 32)
    show(
        "  off the untiled result",
        f"{difference:.1e}; CuPy by blocks {_difference(cupy.asarray(blocks), exact):.1e}, in {seconds:.2f} s",
    )


def lucy_on_cpu(bench: Bench) -> None:
    from skimage import restoration

    context = bench.context(device="cpu", threads=2)
    psf, image = _psf(context, "31"), context.apply("phantom", size="256,128,128").read(np.float32)

    def ours(count: int) -> NDArray[Any]:
        return _deconvolved(context.wrap(image), psf, method="rl", iterations=count).read()

    peer = partial(restoration.richardson_lucy, image, psf, clip=False)
    middle = (slice(56, -56),) * 3  # which the peer's dark edges do not reach in two iterations
    _require(_difference(ours(2)[middle], peer(2)[middle]), 1e-3)
    show_speed(
        "2 CPU cores, 256x128x128, PSF 31^3, 10 of rl",
        median_seconds(partial(ours, 10)),
        "scikit-image",
        median_seconds(partial(peer, 10), 1),
        4,
    )


def methods_on_bars(bench: Bench) -> None:
    """Needs flowdec's bars-25pct. Its data are 24 times as bright as its truth: sums are matched."""
    from skimage import restoration

    folder = Path(os.environ.get("BARS_DATA", ""))
    if not (folder / "bars_data.tif").exists():
        print("(BARS_DATA names no folder with bars_data.tif, bars_psf.tif and bars_truth.tif)")
        return
    data, psf, truth = (
        tifffile.imread(folder / f"bars_{name}.tif").astype(np.float32) for name in ("data", "psf", "truth")
    )

    def error(result: NDArray[Any]) -> float:
        return _difference(result * (truth.sum() / result.sum()), truth)

    image = bench.context(device="cpu").wrap(data)
    errors = {method: error(_deconvolved(image, psf, method=method).read()) for method in METHODS}
    peers = {
        n: error(restoration.richardson_lucy(data, psf / psf.sum(), n, clip=False))
        for n in (5, 10, 15, 20, 25, 30, 50, 100)
    }
    best = min(peers, key=peers.__getitem__)
    show(
        "bars, relative L2 error",
        ", ".join(f"{name} {value:.3f}" for name, value in {"data": error(data), **errors}.items()),
    )
    show(
        f"  scikit-image at its best count, {best}",
        f"{peers[best]:.3f}",
        errors["rl-fast"] <= peers[best],
        "the default as good",
    )


CPU_CASES = (lucy_on_cpu, methods_on_bars)
GPU_CASES = (lucy_on_card, lucy_within_a_budget)
