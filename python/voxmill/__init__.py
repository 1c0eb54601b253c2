"""3D image processing of any size, on any GPU or none.

Every operation is a function of an array or a path, and a method of a lazy Volume:

    smooth = voxmill.gaussian(stack, sigma=(0, 30, 30))
    voxmill.Volume("stack.tif").gaussian(2).threshold().label().write("labels.zarr")

Tuples are in the order of the array's axes, usually (z, y, x).
"""

from ._background import Job, start
from ._errors import DeviceError, Error, InputError, SpaceError, UsageError, VoxmillWarning
from ._jobs import finish, run, run_script, write
from ._library import __version__, configure, devices, report
from ._other_strokes import read_annotations
from ._values import File, Model, Results, Table, Transform
from ._volume import Volume
from .operations import *  # noqa: F403
from .operations import __all__ as _operations

__all__ = [
    "DeviceError",
    "Error",
    "File",
    "InputError",
    "Job",
    "Model",
    "Results",
    "SpaceError",
    "Table",
    "Transform",
    "UsageError",
    "Volume",
    "VoxmillWarning",
    "__version__",
    "configure",
    "devices",
    "finish",
    "read_annotations",
    "report",
    "run",
    "run_script",
    "start",
    "write",
]
__all__ += _operations
