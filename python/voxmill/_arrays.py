"""Other packages' images as arrays, with the axes and the geometry that they state. No package is imported."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._boxes import LazyArray, is_a, is_elsewhere
from ._errors import UsageError, UsageTypeError
from ._marks import kind_of
from ._places import History, Place, place_of
from ._text import plain_text, spatial, voxel_size_text

AXES = "tczyx"
NAMES = {
    "t": ("t", "time", "times", "timepoint", "subject", "subjects"),
    "c": ("c", "ch", "channel", "channels", "band", "s", "samples", "rgb"),
    "z": ("z", "d", "depth", "plane", "pln", "slice"),
    "y": ("y", "h", "row", "height"),
    "x": ("x", "w", "col", "column", "width"),
}
LETTERS = {name: letter for letter, names in NAMES.items() for name in names}
METRES = {"angstrom": 1e-10, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "inch": 0.0254}
SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
SPELLINGS = {
    r"^(micro|\u00b5|\u03bc)": "u",
    r"^un(s)?$": "um",
    r"^nano": "n",
    r"^milli": "m",
    r"^centi": "c",
    r"met(er|re)s?$": "m",
    r"sec(ond)?s?$": "s",
    r"^minutes?$": "min",
    r"^hours?$": "h",
    r"^(\u00e5|angstroms)$": "angstrom",
}
SCANNER = 1  # NIfTI's codes
LABEL_INTENT = 1002
EVEN_STEPS = 1e-2  # the share of a step by which regular coordinates may be off


class NibabelImage(Protocol):
    @property
    def dataobj(self) -> Any: ...


class SimpleITKImage(Protocol):
    def GetDirection(self) -> Any: ...


Foreign: TypeAlias = NibabelImage | SimpleITKImage  # the images that are no arrays to a type checker


@dataclass
class Source:
    """An image that is no file. Its steps and its origin are in `unit`."""

    array: NDArray[Any] | LazyArray
    axes: str = ""
    kind: str | None = None
    steps: dict[int, Any] = field(default_factory=dict)  # for a dimension, the way to its next voxel in the world
    origin: Any = (0, 0, 0)
    space: int = 0  # 0 if only the steps' lengths are known
    unit: str | None = None
    time_step: float = 0.0
    time_offset: float = 0.0
    history: History = field(default_factory=History)


def type_name(value: object) -> str:
    return f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}".removeprefix("builtins.")


def check_array(image: Any, array: NDArray[Any] | LazyArray) -> None:
    parts = image if isinstance(image, list | tuple) else [getattr(image, "_meta", None)]  # of Dask's chunks
    if any(map(np.ma.isMaskedArray, (array, *parts))):
        raise UsageTypeError("a MaskedArray would lose its mask. Give its filled(value), and the mask apart")
    if array.dtype == object:
        raise UsageTypeError(f"a {type_name(image)} is no image. Give an array of numbers, a path or a Volume")
    if array.dtype.kind not in "buif" or array.dtype.itemsize > 8:
        raise UsageTypeError(f"an image cannot be of {array.dtype}. Convert it to integers or floats")
    if np.isnan(array.shape).any():
        raise UsageError("the Dask array's shape is unknown. Call its compute_chunk_sizes first")


def plain_array(image: Any) -> NDArray[Any]:
    array = np.asanyarray(image)
    check_array(image, array)
    return np.asarray(array)


def values_of(image: Any) -> NDArray[Any] | LazyArray:
    """Values that are not in RAM stay where they are."""
    image = image.detach() if is_a(image, "torch", "Tensor") else image
    if is_a(image, "xarray", "Variable") and (image.chunks or image._in_memory):
        image = image.data
    if not is_elsewhere(image):
        return plain_array(image)
    array = LazyArray(image)
    check_array(image, array)
    return array


def unit_named(name: object) -> str:
    """The short spelling, as in "um" for "micrometers"."""
    text = str(name).strip()
    text = text if text == "Mm" else text.lower()
    for spelling, short in SPELLINGS.items():
        text = re.sub(spelling, short, text)
    return text


def dimension_names(image: Any) -> Sequence[Any] | None:
    if is_a(image, "xarray", "DataArray") or is_a(image, "xarray", "Variable"):
        return [None if re.fullmatch(r"dim_\d+", str(name)) else name for name in image.dims]
    if is_a(image, "h5py", "Dataset"):
        return [dimension.label for dimension in image.dims]
    if is_a(image, "zarr", "Array"):
        stated = getattr(getattr(image, "metadata", None), "dimension_names", None)
        return list(stated or image.attrs.get("_ARRAY_DIMENSIONS", ()))
    return getattr(image, "names", None) if is_a(image, "torch", "Tensor") else None


def stated_axes(image: Any) -> str | None:
    """The axes that an image names. None for a plain array."""
    if place := place_of(image):
        return place.axes if place.history.named else None
    if is_a(image, "nibabel.spatialimages", "SpatialImage") or is_a(image, "nibabel.arrayproxy", "ArrayProxy"):
        return "xyztc"[: image.ndim]
    if is_a(image, "SimpleITK", "Image"):
        return "tzyx"[-image.GetDimension() :] + "c" * int(image.GetNumberOfComponentsPerPixel() > 1)
    if is_a(image, "PIL.Image", "Image"):
        return "yx" + "c" * (len(image.getbands()) > 1)
    if is_bioio(image):
        return from_bioio(image, None).axes
    names = dimension_names(image)
    if not names or not any(names):
        return None
    axes = "".join(LETTERS.get(str(name).lower(), "") for name in names)
    if len(set(axes)) == len(names):
        return axes
    if set(axes) <= set("zyx") and not is_a(image, "xarray", "DataArray") and axes == "zyx"[3 - len(axes) :]:
        return None  # other names in a file, such as a writer's own, which do not contradict the usual order
    raise UsageError(
        f"the dimensions are named {', '.join(map(str, names))}, which are not each one of t, c, z, y and x. Rename "
        'them, or say which they are, as in axes="cyx"'
    )


def from_nibabel(image: Any) -> Source:
    """As the library reads the file that nibabel would save."""
    header, stored = image.header, image.dataobj
    array = plain_array(stored)
    if array.dtype == np.float64 and stored.dtype.itemsize < 8:
        array = array.astype(np.float32)  # nibabel scales in float64
    matrix = header.get_best_affine() if image.affine is None else image.affine
    source = Source(array, space=0 if image.affine is None else SCANNER, unit="mm")
    seconds = 1e-3 if is_a(image, "nibabel.freesurfer.mghformat", "MGHImage") else 1.0
    zooms = [*map(float, header.get_zooms()), 0.0, 0.0, 0.0]
    if hasattr(header, "get_xyzt_units"):
        length, time = map(unit_named, header.get_xyzt_units())
        source.unit = length if length in METRES else None
        seconds = SECONDS.get(time, float(time == "unknown" and zooms[3] != 1))  # writers put 1 for "unknown"
        source.time_offset = float(header["toffset"]) * SECONDS.get(time, float(time == "unknown"))
        source.kind = "labels" if header["intent_code"] == LABEL_INTENT else None
        stated = int(header["sform_code"]) or int(header["qform_code"])
        source.space = stated or (0 if np.array_equal(matrix, header.get_base_affine()) else SCANNER)
    source.steps, source.origin = dict(enumerate(matrix[:3, :3].T)), matrix[:3, 3]
    source.time_step = zooms[3] * seconds
    return source


def from_simpleitk(image: Any) -> Source:
    """ITK's world is LPS and in mm. Its default geometry, as of an image made from an array, states nothing."""
    source = Source(plain_array(sys.modules["SimpleITK"].GetArrayFromImage(image)))
    rank = image.GetDimension()
    count = min(rank, 3)
    matrix = np.eye(3, 4)
    matrix[:count, :count] = (np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing())[:count, :count]
    matrix[:count, 3] = image.GetOrigin()[:count]
    if not np.array_equal(matrix, np.eye(3, 4)):
        matrix[:2] *= -1
        source.steps = {rank - 1 - axis: matrix[:, axis] for axis in range(count)}
        source.origin, source.space, source.unit = matrix[:, 3], SCANNER, "mm"
        source.time_step = image.GetSpacing()[3] if rank > 3 else 0.0
    return source


def regular(coordinate: Any) -> tuple[float, float, str] | None:
    """The first value, the step and the unit of an xarray's coordinate, if its values are evenly spaced."""
    values = np.asarray(coordinate)
    unit = unit_named(coordinate.attrs.get("units", coordinate.attrs.get("unit", "")))
    if values.dtype.kind in "mM":
        values, unit = (values - values[0]) / np.timedelta64(1, "s"), "s"
    if values.dtype.kind not in "uif" or len(values) < 2:
        return None
    first, step = float(values[0]), (float(values[-1]) - float(values[0])) / (len(values) - 1)
    even = step != 0 and np.abs(values - (first + step * np.arange(len(values)))).max() <= EVEN_STEPS * abs(step)
    return (first, step, unit) if even else None


def from_xarray(image: Any, axes: str) -> Source:
    source = Source(values_of(image.variable))
    lines = {axis: regular(image[name]) for axis, name in zip(axes, image.dims, strict=True) if name in image.coords}
    time = lines.get("t")
    source.time_step = max(time[1], 0) * SECONDS.get(time[2], 0) if time else 0.0
    found = {axis: line for axis, line in lines.items() if line and axis in "xyz"}
    units = {unit if unit in METRES else None for _, _, unit in found.values()}
    if len(units) > 1 and None in units:
        found = {axis: line for axis, line in found.items() if line[2] in METRES}  # the others count voxels
    if units == {None} and all(abs(step) == 1 for _, step, _ in found.values()):
        return source
    source.unit = min(filter(None, units), key=METRES.__getitem__, default=None)
    source.origin, source.space = np.zeros(3), SCANNER
    for axis, (first, step, unit) in found.items():
        along = np.eye(3)["xyz".index(axis)] * (METRES[unit] / METRES[source.unit] if source.unit else 1)
        source.steps[axes.index(axis)] = step * along
        source.origin += first * along
    return source


def is_bioio(image: Any) -> bool:
    return is_a(image, "bioio_base.image_container", "ImageContainer")


def from_bioio(image: Any, axes: str | None) -> Source:
    """Its current scene, with any mosaic stitched. Other dimensions than t, c, z, y and x must have one element."""
    tiled = "M" in image.dims.order and hasattr(image, "mosaic_xarray_dask_data")
    labelled = image.mosaic_xarray_dask_data if tiled else image.xarray_dask_data
    labelled = labelled.squeeze([name for name, size in labelled.sizes.items() if size == 1 and name not in "YX"])
    source = Source(values_of(labelled.variable), checked_axes(axes or stated_axes(labelled), labelled.ndim))
    sizes = {axis: getattr(image.physical_pixel_sizes, axis.upper()) for axis in "xyz" if axis in source.axes}
    for axis, size in sizes.items():
        if size:
            source.steps[source.axes.index(axis)] = abs(size) * np.eye(3)["xyz".index(axis)]
    source.unit = "um" if source.steps else None
    interval: Any = getattr(image, "time_interval", None) or 0
    source.time_step = float(interval.total_seconds() if hasattr(interval, "total_seconds") else interval)
    source.history = History(named=True)
    return source


def from_result(array: NDArray[Any], place: Place, axes: str) -> Source:
    """Axes that nothing stated may be renamed, and keep their lengths. Otherwise other axes make it a plain array."""
    source = Source(plain_array(array))
    if axes != place.axes and (place.history.named or spatial(axes) != axes or spatial(place.axes) != place.axes):
        return source
    columns = np.diag([place.spacing[axis] for axis in "xyz"])
    if place.world is not None and axes == place.axes:
        columns, source.origin, source.space = place.world[:3, :3].T, place.world[:3, 3], place.space
    names = place.axes + "z" * ("z" not in place.axes)
    source.steps = {names.index(axis): step for axis, step in zip("xyz", columns, strict=True) if step.any()}
    source.unit, source.time_step, source.history = place.unit, place.time_step, place.history
    source.time_offset = place.time_offset
    return source


def checked_axes(axes: str | None, rank: int) -> str:
    if axes is None and not 1 <= rank <= 3:
        raise UsageError(f'the array has {rank} dimensions. An image has up to three, or names them: axes="czyx"')
    axes = "zyx"[-rank:] if axes is None else "".join(axes).lower().replace(",", "")
    if len(axes) != rank or len(set(axes) & set(AXES)) != len(axes):
        raise UsageError(f"axes is {axes!r}, but must name each of the {rank} dimensions once, out of {AXES!r}")
    return axes


def source_of(image: Any, axes: str | None) -> Source:
    if is_a(image, "xarray", "Dataset"):
        raise UsageTypeError("an xarray.Dataset holds several images. Give one of its variables")
    if is_a(image, "PIL.Image", "Image") and getattr(image, "n_frames", 1) > 1:
        raise UsageTypeError(f"Pillow gives only one of the image's {image.n_frames} planes. Give the file's path")
    if is_bioio(image):
        return from_bioio(image, axes)
    axes = axes or stated_axes(image)
    named = bool(axes)
    if place := place_of(image):
        axes = checked_axes(axes or place.axes, image.ndim)
        source = from_result(image, place, axes)
    elif is_a(image, "nibabel.spatialimages", "SpatialImage"):
        source = from_nibabel(image)
    elif is_a(image, "SimpleITK", "Image"):
        source = from_simpleitk(image)
    elif is_a(image, "xarray", "DataArray"):
        source = from_xarray(image, checked_axes(axes, image.ndim))
    elif hasattr(image, "GetSpacing") or (hasattr(image, "spacing") and hasattr(image, "direction")):
        raise UsageTypeError(f"a {type_name(image)} would lose its geometry. Give its file, or an array and voxel_size")
    else:
        source = Source(values_of(image))
    source.axes = checked_axes(axes, source.array.ndim)
    source.history = source.history._replace(named=named)
    if isinstance(source.array, np.ndarray):
        source.kind = source.kind or kind_of(source.array)
    return source


def options_of(source: Source) -> dict[str, str]:
    """What a source states, as options of vxm_wrap."""
    axes = source.axes
    options = {"kind": source.kind} if source.kind else {}
    if source.time_step > 0 and "t" in axes:
        options["time-step"] = plain_text(source.time_step)
        options |= {"time-offset": plain_text(source.time_offset)} if abs(source.time_offset) > 0 else {}
    names = axes + "".join(axis for axis in "xyz" if axis not in axes)
    steps = {names[dimension]: step for dimension, step in source.steps.items()}
    if 0 < len(steps) < 3 and not source.space:
        options["steps"] = plain_text([np.linalg.norm(steps.get(axis, 0.0)) for axis in "xyz"])
        return options | ({"unit": source.unit} if source.unit else {})
    sizes = dict(zip(axes, source.array.shape, strict=True))
    if not steps or any(sizes.get(axis, 1) > 1 and axis not in steps for axis in "xyz"):
        return options
    finest = min(float(np.linalg.norm(step)) for step in steps.values())
    columns = [steps.get(axis, finest * along) for axis, along in zip("xyz", np.eye(3), strict=True)]
    if source.space:
        options["placement"] = plain_text([source.space, *np.column_stack([*columns, source.origin]).ravel()])
        return options | ({"unit": source.unit} if source.unit else {})
    lengths = np.linalg.norm(columns, axis=1)
    if source.unit or (lengths != 1).any():
        options["voxel-size"] = voxel_size_text(lengths.tolist(), source.unit, "xyz")
    return options
