"""The same Python with voxmill.cle and with pyclesperanto: a notebook of ten steps, and single functions.

notebook.py IN.npy OUT.npy gpu|cpu [FUNCTION]    prints pyclesperanto's seconds
"""

from __future__ import annotations

import importlib
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import ndimage

import imagej
import peers
from harness import ENVIRONMENT, Bench, is_installed, median_seconds, show_speed

# With the phantom's input for each. Skeletons differ by method, so only their objects are compared.
FUNCTIONS = {
    "skeletonize": "threshold value=0",
    "touching_neighbor_count_map": "expand-labels radius=8",
    "merge_touching_labels": "expand-labels radius=3",
    "generate_touch_matrix": "expand-labels radius=8",
    "extended_depth_of_focus_variance_projection": "calc expr='float32(a) + normal()'",
    "z_position_of_maximum_z_projection": "calc expr='float32(a) + normal()'",
}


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


def _function_seconds(cle: Any, name: str, array: NDArray[Any]) -> tuple[float, NDArray[Any]]:
    """From the card to the card. Asking for the maximum makes both finish."""
    image = cle.push(array)
    return median_seconds(lambda: getattr(cle, name)(image).max(), 1), cle.pull(getattr(cle, name)(image))


def _ours(bench: Bench, kind: str) -> Any:
    sys.path.insert(0, str(bench.build / "python"))
    importlib.import_module("voxmill").configure(device="auto" if kind == "gpu" else kind, progress=False)
    return importlib.import_module("voxmill.cle")


def _theirs(bench: Bench, array: NDArray[Any], *task: str) -> tuple[float, NDArray[Any]]:
    source, out = bench.folder / "peer_in.npy", bench.folder / "peer_out.npy"
    np.save(source, array)
    line = [sys.executable, __file__, str(source), str(out), *task]
    return float(subprocess.run(line, check=True, stdout=subprocess.PIPE, env=ENVIRONMENT).stdout), np.load(out)


def _macro_seconds(bench: Bench, kind: str, array: NDArray[Any]) -> float:
    """CLIJ2 keeps integer types where clEsperanto has floats, so only the objects' share of the image is compared."""
    folder = bench.folder
    if not (folder / "plugins").exists():
        imagej.install_plugin(bench.build, bench.library, folder)
    tifffile.imwrite(folder / "in.tif", array, imagej=True)
    macro, environment = Path(__file__).with_name("macros") / "ten_steps.ijm", ENVIRONMENT | {"VOXMILL_DEVICE": kind}
    seconds = float(imagej.run_macro(imagej.on_linux(folder, "16g"), folder, macro, folder, environment))
    found, expected = tifffile.imread(folder / "macro.tif"), np.load(folder / "peer_out.npy")
    np.testing.assert_allclose(np.count_nonzero(found), np.count_nonzero(expected), rtol=0.2)
    return seconds


def _race(bench: Bench, kind: str, sizes: dict[str, float]) -> None:
    for size, target in sizes.items() if is_installed("pyclesperanto") else ():
        cle, array = _ours(bench, kind), bench.context().apply("phantom", size=size).read().squeeze()
        theirs, expected = _theirs(bench, array, kind)
        np.testing.assert_array_less(np.mean(nuclei(cle, array) != expected), 1e-4)
        show_speed(f"ten steps of a notebook, {size}", _seconds(cle, array), "pyclesperanto", theirs, target)
        if shutil.which("xvfb-run"):
            show_speed(
                f"ten steps of a macro, {size}", _macro_seconds(bench, kind, array), "pyclesperanto", theirs, target
            )


def functions_on_card(bench: Bench) -> None:
    labels = bench.context(device="gpu").apply("phantom", size="1024,1024,128", kind="nuclei-labels")
    for name, chain in FUNCTIONS.items() if is_installed("pyclesperanto") else ():
        array = labels.apply(chain).read()
        (theirs, expected), (seconds, found) = (
            _theirs(bench, array, "gpu", name),
            _function_seconds(_ours(bench, "gpu"), name, array),
        )
        if name.startswith(("skeletonize", "merge")):
            found, expected = (
                np.array([ndimage.label(one, np.ones((3, 3, 3)))[1] if name == "skeletonize" else one.max()])
                for one in (found, expected)
            )
        np.testing.assert_array_less(np.mean(~np.isclose(found, expected, rtol=0.02)), 0.05)
        show_speed(name, seconds, "pyclesperanto", theirs)


def notebook_on_card(bench: Bench) -> None:
    _race(bench, "gpu", {"1024,1024,256": 3, "512,512,1": 1})


def notebook_on_cpu(bench: Bench) -> None:
    _race(bench, "cpu", {"256,256,64": 3, "512,512,1": 1})


CPU_CASES = (notebook_on_cpu,)
GPU_CASES = (notebook_on_card, functions_on_card)

if __name__ == "__main__":
    peer, loaded = peers.pyclesperanto_on(sys.argv[3]), np.load(sys.argv[1])
    taken, made = (
        _function_seconds(peer, sys.argv[4], loaded) if sys.argv[4:] else (_seconds(peer, loaded), nuclei(peer, loaded))
    )
    np.save(sys.argv[2], made)
    print(taken)
