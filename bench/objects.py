"""Classifying objects and meshing them, beside scikit-image and scikit-learn. These run on the host."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import pandas as pd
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

    def classify() -> None:
        bench.run("classify", folder / "all.csv", folder / "rows.vxmodel", folder / "classes.csv", "--force")

    def peer_classify() -> Any:
        table = pd.read_csv(folder / "all.csv")
        shares = forest.predict_proba(table.to_numpy("f4")[:, 1:])
        table.assign(chosen=1 + shares.argmax(1), confidence=shares.max(1)).to_csv(folder / "theirs.csv", index=False)
        return 1 + shares.argmax(1)

    def peer_rows(name: str) -> Any:
        return np.loadtxt(folder / name, "f4", delimiter=",", skiprows=1)[:, 1:]

    forest = RandomForestClassifier(100, n_jobs=-1, oob_score=True, random_state=0)
    fitting = timed(lambda: forest.fit(peer_rows("painted.csv"), classes[:PAINTED]))[0]
    voting, theirs = timed(peer_classify)
    fit()
    classify()
    if np.mean(pd.read_csv(folder / "classes.csv")["class"] == classes) < np.mean(theirs == classes) - 0.02:
        raise RuntimeError("the forest is worse than scikit-learn's")
    show_speed(f"fit, {PAINTED} rows of CSV", median_seconds(fit, 3), "scikit-learn", fitting, 1)
    show_speed(f"classify, {ROWS} rows, CSV to CSV", median_seconds(classify, 3), "pandas and scikit-learn", voting, 1)


def mesh_of_labels(bench: Bench) -> None:
    """The peer meshes each label in its box. Both write the triangles to a file."""
    context, path = bench.context(device="cpu"), bench.folder / "nuclei.stl"
    labels = context.apply("phantom", size="512,512,128", kind="nuclei-labels").read()

    def ours() -> None:
        context.apply("mesh", context.wrap(labels)).write(path, force="yes")

    def peer() -> int:
        with open(bench.folder / "theirs.stl", "wb") as file:
            for region in measure.regionprops(labels):
                corners, faces, normals, _ = measure.marching_cubes(np.pad(region.image, 1))
                records = np.zeros(len(faces), [("normal", "3f4"), ("corners", "(3,3)f4"), ("spare", "u2")])
                records["normal"], records["corners"] = normals[faces[:, 0]], (corners + region.bbox[:3])[faces]
                records.tofile(file)
            os.fsync(file)
            return file.tell() // 50

    seconds, theirs = timed(peer)
    ours()
    triangles = (path.stat().st_size - 84) // 50
    np.testing.assert_allclose(triangles, theirs, rtol=0.02)
    show_speed(f"mesh, {triangles} triangles", median_seconds(ours, 3), "marching cubes", seconds, 1)


CPU_CASES = (forest_on_rows, mesh_of_labels)
