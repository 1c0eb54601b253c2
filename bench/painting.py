"""The classifier of voxels: from a stroke to the plane, and all voxels beside scikit-learn and APOC."""

from __future__ import annotations

import importlib
import itertools
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from from_python import load_package
from harness import Bench, is_installed, median_seconds, show, show_speed, timed

SIDE = 500
# For each of the four scales: the Gaussian, its gradient and two eigenvalues of the Hessian.
APOC_FEATURES = "original " + " ".join(
    f"{name}={sigma}"
    for sigma in (1, 2, 4, 8)
    for name in (
        "gaussian_blur",
        "sobel_of_gaussian_blur",
        "small_hessian_eigenvalue_of_gaussian_blur",
        "large_hessian_eigenvalue_of_gaussian_blur",
    )
)


def _example(vx: Any, size: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Nuclei in noise, their classes, and strokes of those on every 25th row of the middle plane."""
    image = 4 * vx.phantom(size=size, kind="noise", seed=2, lazy=True) + vx.phantom(size=size, lazy=True)
    truth = (1 + (vx.phantom(size=size, kind="nuclei-labels", lazy=True) > 0)).read("u1")
    strokes = np.zeros(size, np.uint8)
    strokes[size[0] // 2, ::25] = truth[size[0] // 2, ::25]
    return image.read("u2"), truth, strokes


def _check(name: str, classes: NDArray[Any], truth: NDArray[Any]) -> None:
    accuracy = np.mean(classes == truth)
    show(f"  accuracy of {name}", f"{accuracy:9.3f}")
    if not accuracy > 0.9 and name == "voxmill":
        raise RuntimeError("the classes are wrong")


def _stroke_to_plane(bench: Bench, device: str, target: float) -> None:
    """As in the window, less napari's drawing: the stroke is saved, the model learns, and the plane is classified."""
    vx = load_package(bench, device)
    projects, learners = (importlib.import_module(f"voxmill.napari.{name}") for name in ("project", "learner"))
    image, truth, strokes = _example(vx, (SIDE,) * 3)
    times = []
    for copies in (1, 10):
        path = bench.folder / "tall.npy"
        tall = np.lib.format.open_memmap(path, "w+", image.dtype, (copies * SIDE, SIDE, SIDE))
        tall.reshape(copies, *image.shape)[:] = image
        del tall
        project = projects.Project.create(bench.folder / f"project_{device}_{copies}")
        project.add_image(str(path))
        project.strokes(0, 0)[SIDE // 2] = strokes[SIDE // 2]
        learner, rows = learners.Learner(project), itertools.count(10, 60)

        def stroke(project: Any = project, learner: Any = learner, rows: Any = rows) -> Any:
            row = next(rows)
            line = np.s_[SIDE // 2, row : row + 3, 150:350]
            project.strokes(0, 0)[line] = truth[line]
            project.save()
            return learner.classes(learners.State(project), 0, 0)[SIDE // 2]

        times.append(median_seconds(stroke))
        limit = target if copies == 1 else 1.1 * times[0]
        show(
            f"stroke to plane, {copies} x 500^3, {device}", f"{times[-1]:9.3f} s", times[-1] <= limit, f"{limit:.2g} s"
        )
        _check("voxmill", stroke(), truth[SIDE // 2])
        path.unlink()


def stroke_on_cpu(bench: Bench) -> None:
    _stroke_to_plane(bench, "cpu", 0.5)


def stroke_on_card(bench: Bench) -> None:
    _stroke_to_plane(bench, "gpu", 0.1)


def voxels_on_cpu(bench: Bench) -> None:
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    vx = load_package(bench, "cpu")
    image, truth, strokes = _example(vx, (64, 256, 256))
    model = vx.train(image, strokes).read()
    ours = median_seconds(lambda: vx.predict(image, model), 3)
    describing, rows = timed(lambda: multiscale_basic_features(image, sigma_min=1, sigma_max=8).reshape(image.size, -1))
    forest = RandomForestClassifier(100, n_jobs=os.cpu_count(), random_state=0)
    voting, theirs = timed(forest.fit(rows[strokes.ravel() > 0], strokes[strokes > 0]).predict, rows)
    show_speed("classify 256x256x64 voxels", ours, "scikit-image and scikit-learn", describing + voting, 10)
    _check("voxmill", vx.predict(image, model), truth)
    _check("scikit-learn", theirs, truth.ravel())


def voxels_on_card(bench: Bench) -> None:
    vx = load_package(bench, "gpu")
    image, truth, strokes = _example(vx, (SIDE,) * 3)
    model = vx.train(image, strokes).read()
    ours = median_seconds(lambda: vx.predict(image, model), 3)
    show("classify 500^3 voxels, host memory to host memory", f"{ours:9.2f} s", ours <= 2, "2 s")
    _check("voxmill", vx.predict(image, model), truth)
    if is_installed("apoc"):
        apoc = importlib.import_module("apoc")
        slab = np.s_[SIDE // 2 - 32 : SIDE // 2 + 33]
        peer = apoc.PixelClassifier(opencl_filename=str(bench.folder / "apoc.cl"))  # 100 trees of depth 2
        peer.train(APOC_FEATURES, strokes[slab], image[slab])
        show_speed("  the same", ours, "APOC", median_seconds(lambda: np.asarray(peer.predict(image)), 3))
        _check("APOC", np.asarray(peer.predict(image)), truth)


CPU_CASES = (stroke_on_cpu, voxels_on_cpu)
GPU_CASES = (stroke_on_card, voxels_on_card)
