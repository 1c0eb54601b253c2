"""Small images from array to array through the Python package, beside pyclesperanto; and a small job as a process.

small_jobs.py IN.npy    prints pyclesperanto's seconds and number of objects for each job, as JSON
"""

from __future__ import annotations

import importlib
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import peers
from harness import ENVIRONMENT, Bench, is_installed, median_seconds, show, show_speed
from small_cards import NUCLEI

REPEATS = 30


def _time_pyclesperanto(path: str) -> dict[str, tuple[float, float]]:
    cle, image = peers.pyclesperanto_on("gpu"), np.load(path)
    jobs: dict[str, Callable[[], Any]] = {
        "gaussian": lambda: cle.pull(cle.gaussian_blur(cle.push(image), None, 2, 2, 2 * (image.ndim - 2))),
        "otsu and label": lambda: cle.pull(cle.connected_component_labeling(cle.threshold_otsu(cle.push(image)))),
        "voronoi-otsu": lambda: cle.pull(cle.voronoi_otsu_labeling(cle.push(image), spot_sigma=4, outline_sigma=1)),
    }
    return {name: (median_seconds(job, REPEATS), float(job().max())) for name, job in jobs.items()}


def small_arrays(bench: Bench) -> None:
    """With the default device, in a session whose GPU has started, as pyclesperanto's has."""
    if not is_installed("pyclesperanto"):
        return
    sys.path.insert(0, str(bench.build / "python"))
    vx = importlib.import_module("voxmill")
    jobs: dict[str, Callable[[Any], Any]] = {
        "gaussian": lambda image: vx.gaussian(image, sigma=2),
        "otsu and label": lambda image: vx.Volume(image).threshold().label().read(),
        "voronoi-otsu": lambda image: vx.voronoi_otsu(image, spot_sigma=4, outline_sigma=1),
    }
    vx.configure(device="auto", progress=False)
    vx.Volume(np.ones((8, 8), np.float32)).gaussian(1).keep()
    for shape in ((512, 512), (2048, 2048), (64, 256, 256)):
        image = vx.phantom(size=shape).astype(np.float32)
        np.save(bench.folder / "small.npy", image)
        done = subprocess.run(
            [sys.executable, __file__, bench.folder / "small.npy"], env=ENVIRONMENT, check=True, capture_output=True
        )
        theirs = json.loads(done.stdout.splitlines()[-1])
        for name, job in jobs.items():
            np.testing.assert_allclose(job(image).max(), theirs[name][1], rtol=0.02)
            seconds = median_seconds(partial(job, image), REPEATS)
            case = f"{name}, {'x'.join(map(str, shape[::-1]))}, on {vx.report()['device'][:11]}"
            show_speed(case, seconds, "pyclesperanto", theirs[name][0], 2)


def small_process(bench: Bench) -> None:
    stack, table = bench.folder / "small.tif", bench.folder / "small.csv"
    bench.run("phantom", stack, "--size", "256,256,64", "--force")
    times = {
        device: median_seconds(partial(bench.run, "run", stack, table, NUCLEI, "--force", "--device", device), 3)
        for device in ("auto", "cpu", "gpu")
    }
    figure = f"{times['auto']:.3f} s; the CPU {times['cpu']:.3f}, the GPU {times['gpu']:.3f}"
    show("256x256x64 to a table of nuclei", figure, times["auto"] <= 1.2 * min(times.values()), "1.2x the faster")


GPU_CASES = (small_arrays, small_process)

if __name__ == "__main__":
    print(json.dumps(_time_pyclesperanto(sys.argv[1])))
