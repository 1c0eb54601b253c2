"""Every operation on the CPU beside its twin. Each other module of this package lists a family's as TWINS."""

from __future__ import annotations

import importlib
import os
import pkgutil
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from binding import Context
from harness import Bench, check_agreement, median_seconds, show_speed, timed
from twins.twin import Twin

SIZE = "256,256,64"


def derived(context: Context, image: NDArray[Any], labels: NDArray[Any]) -> dict[str, NDArray[Any]]:
    grey, objects = context.wrap(image), context.wrap(labels)
    return {
        "bytes": grey.apply("normalize percentiles=0,100 | calc expr='uint8(255 * a)'").read(),
        "lowered": grey.apply("calc expr='uint16(a - 300)'").read(),
        "cells": objects.apply("expand-labels radius=40").read(),
        "skeleton": grey.apply("calc expr='normal()' | gaussian sigma=3 | threshold value=0.01 | skeletonize").read(),
        "dx": grey.apply("calc expr='5 * sin(y / 20)'").read(),
        "dy": grey.apply("calc expr='5 * cos(x / 30 + z / 9)'").read(),
    }


def phantoms(context: Context, size: str) -> dict[str, NDArray[Any]]:
    image = context.apply("phantom", size=size).read()
    labels = context.apply("phantom", size=size, kind="nuclei-labels").read()
    return {
        "image": image,
        "floats": image.astype(np.float32),
        "mask": (labels > 0).astype(np.uint8),
        "labels": labels,
        "seeds": labels * ndimage.binary_erosion(labels, iterations=3),
        "small kernel": np.random.default_rng(1).random((5, 5, 5), np.float32),
        "large kernel": np.random.default_rng(2).random((15, 31, 31), np.float32),
        "shifted": np.roll(labels, 3, axis=2),
    } | derived(context, image, labels)


def _race(context: Context, twin: Twin, arrays: list[NDArray[Any]]) -> None:
    def ours() -> NDArray[Any]:
        volume = context.apply(twin.operation, *map(context.wrap, arrays), **twin.parameters)
        return volume.read() if volume.is_table else volume.read(out=np.empty(volume.shape, volume.dtype))

    seconds, theirs = timed(twin.peer, *arrays)
    if seconds < 0.5:
        seconds = median_seconds(lambda: twin.peer(*arrays), 3)
    result = ours()
    if callable(twin.agreement):
        twin.agreement(result, theirs)
    else:
        check_agreement(result, theirs.reshape(result.shape), twin.agreement * float(np.abs(theirs).max()))
    words = " ".join(f"{name}={value}" for name, value in twin.parameters.items())
    show_speed(f"{twin.operation} {words}"[:52], median_seconds(ours, 3), "twin", seconds, twin.target)


def every() -> Iterator[Twin]:
    """TWINS=name,name in the environment picks some operations or families."""
    wanted = set(filter(None, os.environ.get("TWINS", "").split(",")))
    for module in pkgutil.iter_modules(__path__):
        for twin in getattr(importlib.import_module(f"twins.{module.name}"), "TWINS", ()):
            if not wanted or wanted & {module.name, twin.operation}:
                yield twin


def twins(bench: Bench) -> None:
    context = bench.context(device="cpu")
    arrays = phantoms(context, SIZE)
    for twin in every():
        _race(context, twin, [arrays[name] for name in twin.inputs])


CPU_CASES = (twins,)
