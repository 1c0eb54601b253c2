"""Volumes as napari's layers, and layers as volumes."""

from __future__ import annotations

import json
import math
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import METRES, unit_named
from .._boxes import Box
from .._library import c, session
from .._other_strokes import grid_of
from .._sparse import BoxArray, SparseArray
from .._volume import Volume

LayerData = tuple[Any, dict[str, Any], str]
SMALLEST_LEVEL = 512  # pixels along a plane's longer side
CACHED_BOXES = 4
COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


class VolumeArray(BoxArray):
    """napari reads a plane several times in a row, so the last few are kept."""

    def __init__(self, volume: Volume) -> None:
        super().__init__(volume.shape, volume.dtype)
        self.volume = volume
        self.recent: OrderedDict[str, NDArray[Any]] = OrderedDict()

    def read(self, box: Box) -> NDArray[Any]:
        values = self.recent.pop(str(box), None)
        self.recent[str(box)] = values = np.asarray(self.volume[box], self.dtype) if values is None else values
        if len(self.recent) > CACHED_BOXES:
            self.recent.popitem(last=False)
        return values


def geometry_of(volume: Volume) -> dict[str, Any]:
    """As a layer takes it. Time is counted in frames."""
    axes = grid_of(volume)[1]
    known = {axis: side for axis, side in volume._spacing.items() if side > 0}
    units = [volume.unit if axis in known and volume.unit else "pixel" for axis in axes]
    return {"scale": [known.get(axis, 1) for axis in axes], "units": units, "axis_labels": tuple(axes)}


def channels_of(volume: Volume) -> list[Volume]:
    return [volume.select(channel=one) for one in range(volume._sizes["c"])] if "c" in volume.axes else [volume]


def stored_levels(path: str) -> list[str]:
    """The coarser resolutions of an OME-Zarr."""
    for name in (".zattrs", "zarr.json"):
        if Path(path, name).is_file():
            facts = json.loads(Path(path, name).read_bytes())
            facts = facts.get("attributes", facts)
            for image in facts.get("ome", facts).get("multiscales", [])[:1]:
                return [f"{path}/{level['path']}" for level in image["datasets"][1:]]
    return []


def pyramid_of(levels: list[Volume]) -> list[VolumeArray]:
    """Further levels take every second pixel of each plane, so that a step of the slider reads one plane."""
    levels = [level for level in levels if level.axes == levels[0].axes]
    coarsest = levels[-1]
    for halvings in range(1, 1 + math.ceil(math.log2(max(coarsest.shape[-2:]) / SMALLEST_LEVEL))):
        scales = [max(0.5**halvings, 1 / side) for side in coarsest.shape[-2:]]
        levels.append(coarsest.resample(scale=(1, *scales), interpolation="nearest"))
    if "z" in coarsest.axes and coarsest._sizes["z"] > SMALLEST_LEVEL:  # the 3D view reads the last one whole
        scale = SMALLEST_LEVEL / 2 / coarsest._sizes["z"], *(max(0.5, 1 / side) for side in levels[-1].shape[-2:])
        levels.append(levels[-1].resample(scale=scale, interpolation="nearest"))
    return list(map(VolumeArray, levels))


def limits_of(values: NDArray[Any], percent: float = 0.1) -> tuple[float, float]:
    finite = values[np.isfinite(values)].astype(float)
    low, high = np.percentile(finite, (percent, 100 - percent)) if finite.size else (0, 1)
    if low == high and finite.size:
        low, high = finite.min(), finite.max()
    return float(low), float(high if high > low else low + max(1, abs(low)))


def channel_names(volume: Volume) -> list[str]:
    with session() as s:
        details = s.json(c.vxm_inspect, volume._recipe.handle().pointer)["channel_details"]
    stated = [one["name"] for one in details] or [None] * volume._sizes["c"]
    return [name or f"channel {number}" for number, name in enumerate(stated)]


def layers_of(path: str) -> list[LayerData]:
    """A layer for each channel. Its metadata has the path, and the channel if there are several."""
    whole = Volume(path)
    names = channel_names(whole)
    layers: list[LayerData] = []
    for number, levels in enumerate(zip(*map(channels_of, [whole, *map(Volume, stored_levels(path))]), strict=True)):
        arrays = pyramid_of(list(levels))
        origin = {"path": path, "channel": number if len(names) > 1 else None}
        facts = geometry_of(whole) | {"metadata": {"voxmill": origin}, "multiscale": len(arrays) > 1}
        facts["name"] = Path(path).name.partition(".")[0] + f" {names[number]}" * (len(names) > 1)
        is_image = whole.kind == "intensities" or whole.dtype.kind == "f"
        if is_image:
            middle = arrays[-1][tuple(side // 2 for side in arrays[-1].shape[:-2])]
            facts |= {"contrast_limits": limits_of(middle), "rgb": False}
        if is_image and len(names) > 1:
            is_rgb = len(names) == 3 and whole.dtype == np.uint8
            facts |= {"colormap": ("red", "green", "blue")[number] if is_rgb else COLOURS[number % len(COLOURS)]}
            facts |= {"blending": "additive"}
        layers.append((arrays if len(arrays) > 1 else arrays[0], facts, "image" if is_image else "labels"))
    return layers


def axes_of(facts: dict[str, Any]) -> str:
    """Without names, a layer's axes are the last of t, z, y and x."""
    axes, rank = "".join(facts["axis_labels"]), len(facts["scale"])
    if len(axes) == rank == len(set(axes) & set("tczyx")):
        return axes
    return "tczyx" if rank == 5 else "tzyx"[-rank:]


def calibration_of(facts: dict[str, Any]) -> dict[str, Any]:
    """A layer's, as Volume takes it."""
    lengths = [abs(float(side)) for axis, side in zip(axes_of(facts), facts["scale"], strict=True) if axis in "xyz"]
    units = {unit_named(unit) for axis, unit in zip(axes_of(facts), facts["units"], strict=True) if axis in "xyz"}
    unit = min(units) if len(units) == 1 and units <= METRES.keys() else None
    return {"voxel_size": lengths, "unit": unit} if unit or set(lengths) != {1} else {}


def correction_of(facts: dict[str, Any], volume: Volume) -> dict[str, Any]:
    """The layer's calibration, if the user has made it another than its volume's."""
    return {} if calibration_of(facts) == calibration_of(geometry_of(volume)) else calibration_of(facts)


def volume_of(data: Any, facts: dict[str, Any], is_labels: bool) -> Volume:
    """Of a layer's data and state."""
    data = data[0] if facts.get("multiscale") else data
    axes, geometry = axes_of(facts), calibration_of(facts)
    volume = getattr(data, "volume", None)
    if isinstance(volume, Volume) and correction_of(facts, volume):
        return Volume.from_function(volume.__getitem__, volume.shape, volume.dtype, axes=volume.axes, **geometry)
    if isinstance(volume, Volume):
        return volume
    if isinstance(data, SparseArray):
        return data.volume(**geometry)
    axes += "c" * bool(facts.get("rgb"))
    return Volume(data, axes=axes, kind="labels" if is_labels else None, **geometry)


def volume_of_layer(layer: Any) -> Volume:
    data, facts, kind = layer.as_layer_data_tuple()
    return volume_of(data, facts, kind == "labels")
