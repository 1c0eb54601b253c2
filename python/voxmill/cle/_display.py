"""Pictures of arrays, by Matplotlib. A stack is shown as its maximum projection."""

from __future__ import annotations

import base64
import importlib
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _array, _table

MOST_SHOWN = 1 << 22  # voxels, that printing an array computes
LEAST_PICTURED = 100
LABEL_COLOURS = 1 << 16


def plane_of(image: Any) -> NDArray[Any]:
    array = _array.push(image)
    _table.run("_keep", array)
    return np.atleast_2d(_table.run("maximum_z_projection", array).get().reshape(array.shape[-2:]))


def style_of(plane: NDArray[Any], labels: bool) -> tuple[NDArray[Any], dict[str, Any]]:
    if not labels:
        return plane, {"cmap": "gray"}
    colours = np.random.default_rng(0).uniform(0.15, 1, (LABEL_COLOURS + 1, 3))
    colours[0] = 0
    colormap = importlib.import_module("matplotlib.colors").ListedColormap(colours)
    return np.where(plane > 0, (plane - 1.0) % LABEL_COLOURS + 1, 0), {
        "cmap": colormap,
        "vmin": 0,
        "vmax": LABEL_COLOURS,
    }


def imshow(
    image: Any,
    title: str | None = None,
    labels: bool = False,
    min_display_intensity: float | None = None,
    max_display_intensity: float | None = None,
    color_map: Any = None,
    plot: Any = None,
    colorbar: bool = False,
    colormap: Any = None,
    alpha: float | None = None,
    continue_drawing: bool = False,
) -> None:
    """`plot` is the axes to draw on. With `labels`, each value has a colour of its own."""
    pyplot = importlib.import_module("matplotlib.pyplot")
    plane, style = style_of(plane_of(image), labels)
    given = {"cmap": colormap or color_map, "vmin": min_display_intensity, "vmax": max_display_intensity}
    axes = pyplot.gca() if plot in (None, pyplot) else plot
    style |= {name: value for name, value in given.items() if value is not None}
    shown = axes.imshow(plane, interpolation="nearest", alpha=alpha, **style)
    if colorbar:
        axes.figure.colorbar(shown, ax=axes)
    if title is not None:
        axes.set_title(title)
    if plot is None and not continue_drawing:
        pyplot.show()


def html_of(array: _array.Array) -> str | None:
    """For a notebook. As in clEsperanto, uint32 means labels."""
    if array.ndim < 2 or array.size < LEAST_PICTURED:
        return None
    figure = importlib.import_module("matplotlib.figure").Figure(figsize=(5, 4))
    labels, png = array.dtype == np.uint32, io.BytesIO()
    imshow(array, f"{array.shape} {array.dtype}", labels, plot=figure.subplots(), colorbar=not labels)
    figure.savefig(png, format="png", bbox_inches="tight")
    return f'<img src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
