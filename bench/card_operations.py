"""Operations on 1024x1024x256 nuclei that are kept on the card: in copies of that volume as float32, and beside CuPy or
cuCIM, each with its own semantics. Each result is first checked against the CPU's.

OPERATIONS=name,name in the environment picks some.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import twins
from binding import Context, Volume
from harness import Bench, finished, is_installed, median_seconds, show
from twins.labels import INTENSITIES, PROPERTIES

SIZE = "1024,1024,256"


@dataclass(frozen=True)
class Row:
    chain: str  # or an operation's name, if it has several inputs or `parameters`
    target: float | None = None  # in copies
    peer: Callable[..., Any] | None = None  # given the libraries, and the inputs on the card
    inputs: tuple[str, ...] = ("floats",)
    parameters: dict[str, Any] = field(default_factory=dict)
    parts: int = 1  # a slow peer is timed on one of as many slabs, and its time is scaled

    def __str__(self) -> str:
        return " ".join([self.chain, *(f"{name}={value}" for name, value in self.parameters.items())])

    def apply(self, volumes: list[Volume]) -> Volume:
        if len(volumes) == 1 and not self.parameters:
            return volumes[0].apply(self.chain)
        return volumes[0].context.apply(self.chain, *volumes, **self.parameters)


def _ball(p: Any, radius: int) -> Any:
    return p.cp.asarray((np.square(np.indices((2 * radius + 1,) * 3) - radius)).sum(0) <= radius**2)


def _variance(p: Any, a: Any) -> Any:
    return p.ndi.uniform_filter(a * a, 5) - p.ndi.uniform_filter(a, 5) ** 2


def _sobel(p: Any, a: Any) -> Any:
    return p.cp.sqrt(sum(p.ndi.sobel(a, axis) ** 2 for axis in range(3)))


def _hessian(p: Any, a: Any) -> Any:
    feature = p.skimage("feature")
    return feature.hessian_matrix_eigvals(feature.hessian_matrix(a, 1, use_gaussian_derivatives=True))[0]


def _large_labels(p: Any, labels: Any) -> Any:
    return p.cp.where((p.cp.bincount(labels.ravel()) >= 500)[labels], labels, 0)


def _measure(p: Any, labels: Any, a: Any) -> Any:
    return p.skimage("measure").regionprops_table(labels, a, PROPERTIES + INTENSITIES)


def _sauvola(p: Any, a: Any) -> Any:
    return a > p.skimage("filters").threshold_sauvola(a, (1, 31, 31), 0.5, 128)


def _warp(p: Any, a: Any, dx: Any, dy: Any) -> Any:
    z, y, x = p.cp.indices(a.shape, "f4")
    return p.ndi.map_coordinates(a, p.cp.stack([z, y + dy, x + dx]), order=1)


def _polar(p: Any, a: Any) -> Any:
    return [p.skimage("transform").warp_polar(plane, preserve_range=True) for plane in a]


def _feret(p: Any, labels: Any) -> Any:
    return p.skimage("measure").regionprops_table(labels, properties=["feret_diameter_max"])


ROWS = (
    Row("calc expr='2 * a + 1'", 1.3, lambda p, a: 2 * a + 1),
    Row("calc expr='sqrt(a) + exp(-a / 1000)'", 1.3, lambda p, a: p.cp.sqrt(a) + p.cp.exp(-a / 1000)),
    Row("calc expr='a - 100' | calc expr='a / 3' | threshold value=500", 1.3, lambda p, a: (a - 100) / 3 > 500),
    Row("flip axis=x", 1.3, lambda p, a: p.cp.ascontiguousarray(a[..., ::-1])),
    Row("transpose order=yxz", 1.5, lambda p, a: p.cp.ascontiguousarray(a.transpose(0, 2, 1))),
    Row("rotate angle=30", 2.5, lambda p, a: p.ndi.rotate(a, 30, (1, 2), reshape=False, order=1)),
    Row("resample scale=0.5", 2, lambda p, a: p.skimage("transform").rescale(a, 0.5, 1, anti_aliasing=True)),
    Row("laplace", 1.5, lambda p, a: p.ndi.laplace(a)),
    Row("sobel", 2, _sobel),
    Row("gaussian sigma=2", 1.8, lambda p, a: p.ndi.gaussian_filter(a, 2)),
    Row("dog sigma1=1 sigma2=4", 5, lambda p, a: p.ndi.gaussian_filter(a, 1) - p.ndi.gaussian_filter(a, 4)),
    Row("laplacian-of-gaussian sigma=2", 5, lambda p, a: p.ndi.gaussian_laplace(a, 2)),
    Row("hessian", 10, _hessian),
    Row("correlate", 4, lambda p, a, kernel: p.ndi.correlate(a, kernel), ("floats", "small kernel")),
    Row("variance radius=2", 5, _variance),
    Row("mean radius=3 shape=sphere", 8, lambda p, a: p.ndi.correlate(a, _ball(p, 3).astype("f4") / 123)),
    Row("maximum radius=5 shape=sphere", 25, lambda p, a: p.ndi.maximum_filter(a, footprint=_ball(p, 5))),
    Row("median radius=5,5,0", 60, lambda p, a: p.ndi.median_filter(a, (1, 11, 11))),
    Row("local-maxima", 6, lambda p, a: p.ndi.maximum_filter(a, 3) == a),
    Row("local-maxima strict", 6, lambda p, a: p.ndi.maximum_filter(a, 3) == a),
    Row("filter-labels min-size=500", 6, _large_labels, ("labels",)),
    Row("relabel", 6, lambda p, labels: p.skimage("segmentation").relabel_sequential(labels), ("labels",)),
    Row("fill-holes", 12, lambda p, mask: p.ndi.binary_fill_holes(mask), ("mask",)),
    Row("measure", 10, _measure, ("labels", "floats"), {"image": "@1"}),
    Row("voronoi-otsu spot-sigma=4", 35),
    Row("watershed", 150, None, ("gradient", "seeds")),
    Row("tv-denoise weight=100", 200),
    Row(
        "percentile percent=10 radius=5,5,0", None, lambda p, a: p.ndi.percentile_filter(a, 10, (1, 11, 11)), ("bytes",)
    ),
    Row("entropy radius=5,5,0 shape=sphere", inputs=("bytes",)),
    Row("local-threshold radius=15,15,0", None, _sauvola, ("bytes",)),
    Row("rolling-ball radius=15"),
    Row("warp", None, _warp, ("floats", "dx", "dy"), {"dx": "@1", "dy": "@2"}),
    Row("reslice to=polar", None, _polar),
    Row("project method=median", None, lambda p, a: p.cp.median(a, 0)),
    Row(
        "grey-reconstruct",
        None,
        lambda p, a, b: p.skimage("morphology").reconstruction(a, b),
        ("lowered", "image"),
        parts=128,
    ),
    Row("local-maxima prominence=300", inputs=("image",)),
    Row("split", inputs=("mask",)),
    Row("measure feret", None, _feret, ("labels",), parts=16),
    Row("measure", None, None, ("labels", "image"), {"image": "@1", "median": "yes"}),
)


def _phantoms(context: Context) -> dict[str, NDArray[Any]]:
    labels = context.apply("phantom", size=SIZE, kind="nuclei-labels").keep()
    image = context.apply("phantom", size=SIZE).keep()
    return {
        "image": image.read(),
        "floats": image.read(np.float32),
        "gradient": image.apply("gradient-magnitude sigma=2").read(),
        "mask": labels.apply("threshold value=0").read(),
        "labels": labels.read(),
        "seeds": labels.apply("erode-labels radius=3").read(),
        "shifted": np.roll(labels.read(), 3, axis=2),
        "small kernel": np.random.default_rng(1).random((5, 5, 5), np.float32),
        "large kernel": np.random.default_rng(2).random((15, 31, 31), np.float32),
    } | twins.derived(context, image.read(), labels.read())


def _wrap(context: Context, arrays: dict[str, NDArray[Any]], name: str) -> Volume:
    """With the mark that the step which made it gave."""
    marks = {"mask": "mask", "labels": "labels", "seeds": "labels", "shifted": "labels", "cells": "labels"}
    return context.wrap(arrays[name], **({"kind": marks[name]} if name in marks else {}))


def _check(ours: Volume, on_cpu: Volume) -> None:
    """An image is compared in some planes, which for a filter saves computing the rest."""
    if ours.is_table:
        np.testing.assert_equal(ours.read().tobytes(), on_cpu.read().tobytes())
        return
    depth = min(ours.size[2], 6)
    box = (0, 0, min(61, ours.size[2] - depth), 0, 0), (*ours.size[:2], depth, 1, 1)
    plan = ours.keep().context.report()["plan"]
    found, expected = ours.read_box(*box), on_cpu.read_box(*box)
    if found.tobytes() != expected.tobytes():
        by_fft = found.dtype == "f4" and any("volve" in one["steps"] for one in plan)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max() * by_fft)


def _finish(row: Row, volumes: list[Volume], bench: Bench) -> None:
    result = row.apply(volumes)
    if result.is_table:
        result.write(bench.folder / "table.csv", force="yes")
    else:
        result.keep()


def _race(bench: Bench, rows: tuple[Row, ...]) -> None:
    import cupy

    has_cucim = is_installed("cucim")
    libraries = SimpleNamespace(cp=cupy, ndi=importlib.import_module("cupyx.scipy.ndimage"))
    libraries.skimage = lambda name: importlib.import_module(f"cucim.skimage.{name}")
    gpu, cpu = bench.context(device="gpu"), bench.context(device="cpu")
    arrays = _phantoms(gpu)
    kept = {name: _wrap(gpu, arrays, name) for name in arrays}
    kept = {name: volume if "kernel" in name else volume.keep() for name, volume in kept.items()}
    floats = cupy.asarray(arrays["floats"])
    copy = median_seconds(partial(finished, cupy.copyto, cupy.empty_like(floats), floats), 20)
    show("one copy", f"{copy * 1e3:9.2f} ms")
    wanted = set(filter(None, os.environ.get("OPERATIONS", "").split(",")))
    for row in rows:
        if wanted and row.chain.split()[0] not in wanted:
            continue
        volumes = [kept[name] for name in row.inputs]
        _check(row.apply(volumes), row.apply([_wrap(cpu, arrays, name) for name in row.inputs]))
        seconds = median_seconds(partial(_finish, row, volumes, bench), 5)
        figure = f"{seconds * 1e3:9.2f} ms, {seconds / copy:.1f} copies"
        if row.peer and (has_cucim or "skimage" not in row.peer.__code__.co_names):
            inputs = [floats if name == "floats" else cupy.asarray(arrays[name]) for name in row.inputs]
            slabs = [one[: len(one) // row.parts] for one in inputs]
            theirs = row.parts * median_seconds(partial(finished, row.peer, libraries, *slabs), 1)
            figure += f"; a lead of {theirs / seconds:.1f}x{'' if theirs > seconds else ', LOST'}"
        met = None if row.target is None else seconds / copy <= row.target
        show(str(row)[:52], figure, met, f"{row.target} copies")


def operations_on_card(bench: Bench) -> None:
    _race(bench, ROWS)


def twins_on_card(bench: Bench) -> None:
    """Every operation, with the parameters of its race on the CPU."""
    _race(bench, tuple(Row(t.operation, inputs=tuple(t.inputs), parameters=dict(t.parameters)) for t in twins.every()))


GPU_CASES = (operations_on_card, twins_on_card)
