"""One notebook of ten steps, from an array to an array, with voxmill.cle and with pyclesperanto.

notebook.py IN.npy OUT.npy gpu|cpu    prints pyclesperanto's seconds
"""

from __future__ import annotations

import importlib
import subprocess
import sys
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import peers
from harness import ENVIRONMENT, Bench, is_installed, median_seconds, show_speed


def nuclei(cle: Any, array: NDArray[Any]) -> Any:
    image = cle.push(array)
    image = cle.median(image, None, 1, 1, 0)
    image = cle.top_hat(image, None, 12, 12, 0)
    image = cle.gaussian_blur(image, None, 2, 2, 2)
    image = cle.power(image, None, 0.8)
    mask = cle.threshold_otsu(image)
    mask = cle.binary_opening(mask, None, 1, 1, 1)
    labels = cle.connected_component_labeling(mask)
    labels = cle.remove_small_labels(labels, None, 30)
    labels = cle.dilate_labels(labels, None, 2)
    return cle.pull(cle.reduce_labels_to_label_edges(labels))


def _seconds(cle: Any, array: NDArray[Any]) -> float:
    return median_seconds(partial(nuclei, cle, array), 3 if array.ndim == 3 else 50)


def _race(bench: Bench, kind: str, sizes: dict[str, float]) -> None:
    if not is_installed("pyclesperanto"):
        return
    sys.path.insert(0, str(bench.build / "python"))
    importlib.import_module("voxmill").configure(device="auto" if kind == "gpu" else kind, progress=False)
    cle = importlib.import_module("voxmill.cle")
    source, out = bench.folder / "peer_in.npy", bench.folder / "peer_out.npy"
    for size, target in sizes.items():
        array = bench.context().apply("phantom", size=size).read().squeeze()
        np.save(source, array)
        line = [sys.executable, __file__, str(source), str(out), kind]
        theirs = float(subprocess.run(line, check=True, stdout=subprocess.PIPE, env=ENVIRONMENT).stdout)
        np.testing.assert_array_less(np.mean(nuclei(cle, array) != np.load(out, "r")), 1e-4)
        show_speed(f"ten steps of a notebook, {size}", _seconds(cle, array), "pyclesperanto", theirs, target)


def notebook_on_card(bench: Bench) -> None:
    _race(bench, "gpu", {"1024,1024,256": 3, "512,512,1": 1})


def notebook_on_cpu(bench: Bench) -> None:
    _race(bench, "cpu", {"256,256,64": 3, "512,512,1": 1})


CPU_CASES = (notebook_on_cpu,)
GPU_CASES = (notebook_on_card,)

if __name__ == "__main__":
    peer, loaded = peers.pyclesperanto_on(sys.argv[3]), np.load(sys.argv[1])
    np.save(sys.argv[2], nuclei(peer, loaded))
    print(_seconds(peer, loaded))
