"""The reader, the writers and the sample."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._text import path_text
from .._volume import Volume
from ..operations import phantom
from .layers import LayerData, geometry_of, layers_of, volume_of


def read(path: str) -> list[LayerData]:
    return layers_of(path_text(path))


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Lists of files and addresses are left to other readers."""
    return read if isinstance(path, str) and Path(path).exists() else None


def write_image(path: str, data: Any, facts: dict[str, Any]) -> list[str]:
    """napari's dialog has asked before replacing a file."""
    volume_of(data, facts, False).write(path, force=True)
    return [path]


def write_labels(path: str, data: Any, facts: dict[str, Any]) -> list[str]:
    volume_of(data, facts, True).write(path, force=True)
    return [path]


def sample() -> list[LayerData]:
    """Dark objects in noise, and a cross of strokes that is cut from their true labels."""
    size = (64, 192, 256)
    image = 4 * phantom(size=size, kind="noise", seed=2).astype(np.float32) - phantom(size=size)
    truth = 1 + (phantom(size=size, kind="nuclei-labels") > 0)
    strokes = np.zeros(size, np.uint8)
    for line in (np.s_[31, 94:97], np.s_[31, :, 126:129]):
        strokes[line] = truth[line]
    geometry = geometry_of(Volume(image, voxel_size=2, unit="nm"))
    return [
        (image, geometry | {"name": "tomogram"}, "image"),
        (strokes, geometry | {"name": "sample strokes"}, "labels"),
    ]
