"""Geometry beside NumPy, scipy and scikit-image."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import transform

from twins.twin import Twin

_FOLDER = tempfile.TemporaryDirectory()
MATRIX_FILE = Path(_FOLDER.name) / "matrix.txt"
MATRIX = np.array([[0.95, 0.2, -0.1, -9.3], [-0.2, 0.95, 0.15, 22.1], [0.05, -0.08, 1.0, 3.7]])
np.savetxt(MATRIX_FILE, MATRIX)
ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}


def _affine(image: NDArray[Any], order: int) -> Any:
    return ndimage.affine_transform(image, MATRIX[::-1, 2::-1], MATRIX[::-1, 3] + 2**-25, order=order, mode="nearest")


def _deskew(image: NDArray[Any]) -> Any:
    depth, height, width = image.shape
    shear = np.cos(np.radians(30))
    shape = depth, int(np.ceil(height + (depth - 1) * shear)), width
    return ndimage.affine_transform(
        image, [[1, 0, 0], [-shear, 1, 0], [0, 0, 1]], 0, shape, order=1, mode="grid-constant"
    )


def _warp(image: NDArray[Any], dx: NDArray[Any], dy: NDArray[Any]) -> Any:
    rows, columns = np.indices(image.shape[1:], np.float32)
    planes = zip(image, rows + dy, columns + dx, strict=True)
    return np.array([transform.warp(plane, np.array(places), order=1, mode="edge") for plane, *places in planes])


def _polar(image: NDArray[Any]) -> Any:
    return np.array([transform.warp_polar(plane, radius=121, order=1) for plane in image])


TWINS = [
    Twin("warp", {"dx": "@1", "dy": "@2", "border": "nearest"}, _warp, ("floats", "dx", "dy"), 1e-4, 5),
    Twin("reslice", {"to": "polar", "radius": 120}, _polar, agreement=1e-4, target=5),
    Twin("project", {"method": "median"}, partial(np.median, axis=0), agreement=1e-6),
    Twin("project", {"method": "percentile", "percent": 10}, partial(np.percentile, q=10, axis=0), ("image",), 1e-6),
    Twin("select", {"channel": 0}, np.copy),
    Twin("stack", {"axis": "z"}, lambda a, b: np.concatenate([a, b]), ("labels", "shifted")),
    Twin("crop", {"region": "16:240,16:240,4:60"}, lambda image: image[4:60, 16:240, 16:240].copy()),
    Twin("pad", {"width": 8, "border": "reflect"}, lambda image: np.pad(image, 8, "symmetric")),
    Twin("flip", {"axis": "x"}, lambda image: image[..., ::-1].copy()),
    Twin("transpose", {"order": "y,x,z"}, lambda image: image.transpose(0, 2, 1).copy()),
    Twin("transpose", {"order": "z,y,x"}, lambda image: image.T.copy()),
    Twin("resample", {"scale": 0.5}, partial(transform.rescale, scale=0.5, mode="edge"), agreement=1e-5),
    Twin("resample", {"scale": 1.5}, partial(transform.rescale, scale=1.5, mode="edge"), agreement=1e-5),
    *(
        Twin(
            "affine",
            {"interpolation": name, "border": "nearest", "transform": MATRIX_FILE},
            partial(_affine, order=order),
            agreement=1e-5,
        )
        for name, order in ORDERS.items()
    ),
    Twin(
        "rotate",
        {"angle": 30},
        partial(ndimage.rotate, angle=30, axes=(1, 2), reshape=False, order=1, mode="grid-constant"),
        agreement=1e-5,
    ),
    Twin("deskew", {"angle": 30}, _deskew, agreement=1e-5),
    *(
        Twin(
            "project",
            {"method": method, "axis": axis},
            partial(getattr(np, method), axis="zyx".index(axis)),
            agreement=1e-5,
        )
        for method in ("max", "mean", "std", "argmax")
        for axis in "zx"
    ),
]
