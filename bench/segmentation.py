"""predict on 500^3 by supervoxels: its time on the card, and its memory on the CPU."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binding import Context
from harness import Bench, median_seconds, show

SIZE = "500,500,500"
SCRIPT = """
small = phantom size=256,256,64 seed=2
classes = phantom size=256,256,64 seed=2 kind=nuclei-labels | calc expr='where(a > 0, 2, 1)'
strokes = classes | crop region=:,64:192,32:33 | pad before=0,64,32 after=0,64,31
model = small | train strokes method=slic
"""


def _train(bench: Bench) -> Path:
    """On half a plane of another phantom."""
    script, model = bench.folder / "train.vxm", bench.folder / "nuclei.vxmodel"
    script.write_text(SCRIPT)
    bench.run("run", "--script", script, f"model={model}", "--device", "cpu", "--force")
    return model


def _check(context: Context, classes: NDArray[Any]) -> None:
    found, truth = classes == 2, context.apply("phantom", size=SIZE, kind="nuclei-labels").read() > 0
    dice = 2 * np.count_nonzero(found & truth) / (np.count_nonzero(found) + np.count_nonzero(truth))
    show("  Dice against the phantom's nuclei", f"{dice:9.3f}")
    if not dice > 0.8:
        raise RuntimeError("predict missed the nuclei")


def predict_within_1g(bench: Bench) -> None:
    image, out = bench.folder / "tomogram.npy", bench.folder / "classes.npy"
    bench.run("phantom", image, "--size", SIZE, "--force")
    usage = bench.run("predict", image, _train(bench), out, "--device", "cpu", "--memory", "1G", "--force")
    figure = f"{usage.seconds:9.2f} s, peak RSS {usage.peak_rss / 2**20:.0f} MiB"
    show("predict 500^3 on the CPU, --memory 1G", figure, usage.peak_rss <= 2**30, "1 GiB")
    _check(bench.context(device="cpu"), np.load(out))


def predict_on_card(bench: Bench) -> None:
    context, model = bench.context(device="gpu"), _train(bench)
    image = context.apply("phantom", size=SIZE).read()
    classes = np.zeros(image.shape, np.uint8)
    seconds = median_seconds(lambda: context.apply("predict", context.wrap(image), model=model).read(out=classes), 3)
    show("predict 500^3, host memory to host memory", f"{seconds:9.2f} s", seconds <= 5, "5 s")
    np.save(bench.folder / "tomogram.npy", image)
    files = bench.folder / "tomogram.npy", model, bench.folder / "classes.npy"
    seconds = bench.run("predict", *files, "--device", "gpu", "--force").seconds
    show("  the whole command", f"{seconds:9.2f} s", seconds <= 5, "5 s")
    _check(context, classes)


CPU_CASES = (predict_within_1g,)
GPU_CASES = (predict_on_card,)
