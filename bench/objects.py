"""Classifying objects and meshing them, beside scikit-image and scikit-learn. These run on the host."""

from __future__ import annotations

from typing import Any

import numpy as np
from skimage import measure
from sklearn.ensemble import RandomForestClassifier

from harness import Bench, median_seconds, show_speed, timed

ROWS, PAINTED, FEATURES = 100_000, 2000, 20


def forest_on_rows(bench: Bench) -> None:
    context, folder = bench.context(device="cpu"), bench.folder
    rows = np.random.default_rng(1).normal(size=(ROWS, FEATURES)).astype("f4")
    classes = 1 + (rows[:, 0] + rows[:, 1] * rows[:, 2] > 0)
    header = ",".join(["painted", *(f"f{i}" for i in range(FEATURES))])
    for name, count in (("painted.csv", PAINTED), ("all.csv", ROWS)):
        np.savetxt(folder / name, np.c_[classes, rows][:count], "%.9g", ",", header=header, comments="")

    def fit() -> None:
        context.apply("fit", table=folder / "painted.csv").write(folder / "rows.vxmodel", force="yes")

    def classify() -> Any:
        return context.apply("classify", table=folder / "all.csv", model=folder / "rows.vxmodel").read()["class"]

    def peer_rows(name: str) -> Any:
        return np.loadtxt(folder / name, "f4", delimiter=",", skiprows=1)[:, 1:]

    forest = RandomForestClassifier(100, n_jobs=-1, oob_score=True, random_state=0)
    fitting = timed(lambda: forest.fit(peer_rows("painted.csv"), classes[:PAINTED]))[0]
    voting, theirs = timed(lambda: forest.predict(peer_rows("all.csv")))
    fit()
    if np.mean(classify() == classes) < np.mean(theirs == classes) - 0.02:
        raise RuntimeError("the forest is worse than scikit-learn's")
    show_speed(f"fit, {PAINTED} rows of CSV", median_seconds(fit, 3), "scikit-learn", fitting, 1)
    show_speed(f"classify, {ROWS} rows of CSV", median_seconds(classify, 3), "scikit-learn", voting, 1)


def mesh_of_labels(bench: Bench) -> None:
    """The peer meshes each label in its box, and writes no file."""
    context, path = bench.context(device="cpu"), bench.folder / "nuclei.stl"
    labels = context.apply("phantom", size="512,512,128", kind="nuclei-labels").read()

    def ours() -> None:
        context.apply("mesh", context.wrap(labels)).write(path, force="yes")

    seconds, meshes = timed(lambda: [measure.marching_cubes(np.pad(r.image, 1)) for r in measure.regionprops(labels)])
    ours()
    triangles = (path.stat().st_size - 84) // 50
    np.testing.assert_allclose(triangles, sum(len(mesh[1]) for mesh in meshes), rtol=0.02)
    show_speed(f"mesh, {triangles} triangles", median_seconds(ours, 3), "marching cubes", seconds, 1)


CPU_CASES = (forest_on_rows, mesh_of_labels)
