"""SLIC beside scikit-image and SimpleITK: its speed, connectivity included, and how well it fits electron microscopy.

EM_DATA in the environment names a folder with image.h5 and its true segmentation, neurons.tif.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from skimage import segmentation

from binding import Context
from harness import Bench, is_installed, median_seconds, show, show_speed, timed
from twins import supervoxels as twins

CELL = 10
PART = 128  # the side of the corner on which scikit-image is timed, where the whole would take minutes


def phantoms(context: Context, size: str) -> dict[str, NDArray[Any]]:
    """Noise sets the number of pieces, and so the work of connecting them."""
    nuclei = context.apply("phantom", size=size)
    return {
        "nuclei": nuclei.read(),
        "smoothed nuclei": nuclei.apply("gaussian sigma=1").read(np.uint16),
        "pure noise": context.apply("phantom", size=size, kind="noise").read(),
    }


def by_simpleitk(image: NDArray[Any]) -> NDArray[Any]:
    """Its weight of distance is the compactness in units of intensity."""
    import SimpleITK as sitk

    low, high = np.percentile(image, (0.1, 99.9))
    labels = sitk.SLIC(sitk.GetImageFromArray(image), [CELL] * 3, 0.2 * float(high - low), 5, True, False)
    return np.asarray(sitk.GetArrayFromImage(labels))


def _peer_seconds(image: NDArray[Any]) -> dict[str, float]:
    peers: dict[str, Callable[[NDArray[Any]], Any]] = {"scikit-image": twins.slic}
    if is_installed("SimpleITK"):
        peers["SimpleITK"] = by_simpleitk
    return {name: timed(peer, image)[0] for name, peer in peers.items()}


def _our_seconds(context: Context, image: NDArray[Any]) -> float:
    out = np.empty(image.shape, np.uint32)
    return median_seconds(lambda: context.wrap(image).apply("supervoxels").read(out=out))


def slic_on_cpu(bench: Bench) -> None:
    context = bench.context(device="cpu", threads=2)
    for name, image in phantoms(context, "256,128,128").items():
        peers = _peer_seconds(image)
        faster = min(peers, key=peers.__getitem__)
        show_speed(f"on the CPU, 256x128x128, SLIC, {name}", _our_seconds(context, image), faster, peers[faster], 10)
        show("  all peers", ", ".join(f"{peer} {seconds:.2f} s" for peer, seconds in peers.items()))


def slic_on_card(bench: Bench) -> None:
    context = bench.context(device="gpu")
    images = phantoms(context, "500,500,500")
    for name, image in images.items():
        seconds = _our_seconds(context, image)
        show(f"host to host, 500^3, SLIC, {name}", f"{seconds * 1e3:9.2f} ms", seconds <= 0.5, "500 ms")
        corner = image[:PART, :PART, :PART].copy()
        scaled = timed(twins.slic, corner)[0] * image.size / corner.size
        show(f"  scikit-image, timed on {PART}^3 and scaled by voxels", f"{scaled:9.2f} s")
    if is_installed("SimpleITK"):
        show("SimpleITK on all of the nuclei, with all cores", f"{timed(by_simpleitk, images['nuclei'])[0]:9.2f} s")


def qualities(labels: NDArray[Any], image: NDArray[Any], truth: NDArray[Any]) -> NDArray[Any]:
    """Achievable accuracy without the truth's label 0; recall of its boundaries within a voxel; explained variation."""
    known = truth > 0
    shared = sparse.coo_matrix((np.ones(known.sum()), (labels[known], truth[known]))).tocsr()
    boundaries = partial(segmentation.find_boundaries, mode="inner", background=-1)
    recalled = ndimage.binary_dilation(boundaries(labels.astype(np.int64)))[boundaries(truth.astype(np.int64))]
    means = np.bincount(labels.ravel(), image.ravel()) / np.maximum(np.bincount(labels.ravel()), 1)
    return np.array([shared.max(axis=1).sum() / known.sum(), recalled.mean(), means[labels].var() / image.var()])


def supervoxel_quality(bench: Bench) -> None:
    folder = Path(os.environ.get("EM_DATA", ""))
    if not (folder / "neurons.tif").exists():
        print("(EM_DATA names no folder with image.h5 and neurons.tif)")
        return
    context = bench.context()
    volume, truth = context.open(folder / "image.h5"), context.open(folder / "neurons.tif").read()
    image = volume.read()
    cells = np.indices(image.shape) // CELL
    results = {
        "plain grid": np.ravel_multi_index(tuple(cells), cells.max(axis=(1, 2, 3)) + 1),
        "scikit-image": twins.slic(image, sigma=1),
        "slic": volume.apply("supervoxels sigma=1").read(),
        "watershed": volume.apply("supervoxels method=watershed sigma=2").read(),
    }
    scores = {name: qualities(labels, image, truth) for name, labels in results.items()}
    targets = {
        "slic": (bool((scores["slic"] >= scores["scikit-image"]).all()), "scikit-image's three"),
        "watershed": (bool(scores["watershed"][0] >= 0.96), "ASA 0.96"),
    }
    for name, labels in results.items():
        figure = "ASA {:.4f}, boundary recall {:.4f}, explained variation {:.4f}".format(*scores[name])
        show(f"{name}, {len(np.unique(labels))} regions", figure, *targets.get(name, (None, "")))


CPU_CASES = (supervoxel_quality, slic_on_cpu)
GPU_CASES = (slic_on_card,)
