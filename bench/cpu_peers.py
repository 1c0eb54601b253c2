"""The CPU beside the strongest libraries for single jobs: OpenCV, connected-components-3d and edt, on all cores."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binding import Context
from harness import Bench, check_agreement, is_installed, median_seconds, show_speed


def _run(context: Context, array: NDArray[Any], chain: str) -> NDArray[Any]:
    volume = context.wrap(array).apply(chain)
    return volume.read(out=np.empty(volume.shape, volume.dtype))


def _race(case: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], target: float = 1) -> None:
    """They take turns, since the speed of a shared machine drifts."""
    times = np.median([(median_seconds(ours, 2), median_seconds(theirs, 2)) for _ in range(3)], axis=0)
    show_speed(case, times[0], peer, times[1], target)


def beside_opencv(bench: Bench) -> None:
    """The tolerance is relative to the largest value. OpenCV rounds a rotation's positions to 1/32 of a pixel."""
    if not is_installed("cv2"):
        return
    cv = importlib.import_module("cv2")
    context = bench.context(device="cpu")
    image = context.apply("phantom", size="4096,4096,1").read(np.float32)[0]
    edge, square = {"borderType": cv.BORDER_REPLICATE}, np.ones((11, 11), np.uint8)
    turn = cv.getRotationMatrix2D((2047.5, 2047.5), 30, 1)
    weights = np.exp(-2.0 * np.arange(-2, 3) ** 2)
    weights /= weights.sum()
    races: dict[str, tuple[Callable[[], Any], float]] = {
        "gaussian sigma=2": (lambda: cv.GaussianBlur(image, (17, 17), 2, **edge), 1e-5),
        "mean radius=5": (lambda: cv.blur(image, (11, 11), **edge), 1e-5),
        "maximum radius=5": (lambda: cv.dilate(image, square, **edge), 0),
        "median radius=1": (lambda: cv.medianBlur(image, 3), 0),
        "median radius=2": (lambda: cv.medianBlur(image, 5), 0),
        "laplace": (lambda: cv.Laplacian(image, -1, **edge), 1e-5),
        "transpose order=yxz": (lambda: cv.transpose(image), 0),
        "rotate angle=30": (lambda: cv.warpAffine(image, turn, (4096, 4096)), 0.05),
        "resample scale=0.5 antialias=no": (lambda: cv.resize(image, (2048, 2048)), 1e-5),
        "resample scale=0.5": (
            lambda: cv.resize(cv.sepFilter2D(image, -1, weights, weights, **edge), (2048, 2048)),
            1e-5,
        ),
    }
    for chain, (peer, tolerance) in races.items():
        check_agreement(_run(context, image, chain)[0], peer(), tolerance * float(image.max()))
        _race(f"4096x4096 float32, {chain}", partial(_run, context, image, chain), "OpenCV", peer)


def beside_cc3d_and_edt(bench: Bench) -> None:
    if not is_installed("cc3d") or not is_installed("edt"):
        return
    cc3d, edt = importlib.import_module("cc3d"), importlib.import_module("edt")
    context = bench.context(device="cpu")
    mask = context.apply("phantom", size="512,512,128").apply("gaussian sigma=1 | threshold").read()
    label = partial(cc3d.connected_components, mask, out_dtype=np.uint32)
    labels = _run(context, mask, "label")
    check_agreement(labels, label(), 0)
    _race("512x512x128, label", partial(_run, context, mask, "label"), "cc3d", label, 2)

    table = context.wrap(labels).apply("measure")
    np.testing.assert_array_equal(table.read()["voxels"], cc3d.statistics(labels)["voxel_counts"][1:])
    write = partial(table.write, bench.folder / "table.csv", force="yes")
    _race("512x512x128, measure", write, "cc3d", partial(cc3d.statistics, labels), 2)

    distance = partial(edt.edt, mask, parallel=os.cpu_count())
    check_agreement(_run(context, mask, "distance"), distance(), 1e-4)
    _race("512x512x128, distance", partial(_run, context, mask, "distance"), "edt", distance)


CPU_CASES = (beside_opencv, beside_cc3d_and_edt)
