"""pyclesperanto's and pyclesperanto_prototype's functions and arrays, computed by voxmill at any size.

import voxmill.cle as cle
labels = cle.voronoi_otsu_labeling(cle.top_hat_box(stack, radius_x=10, radius_y=10), spot_sigma=4)
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._library import __version__
from . import _composites, _creation, _devices, _statistics, _table, _transforms
from ._array import Array, create, push
from ._devices import (
    Device,
    get_backend_name,
    get_device,
    info,
    list_available_backends,
    select_backend,
    wait_for_kernel_to_finish,
)
from ._display import imshow
from ._keywords import taking_old_keywords
from ._operators import evaluate
from ._transforms import AffineTransform

Image = Array
AffineTransform3D = AffineTransform
_SYNONYMS = {
    "push": "asarray from_array push_zyx",
    "pull": "nparray pull_zyx",
    "empty": "zeros",
    "empty_like": "zeros_like",
    "array_equal": "array_equiv",
    "gather": "range",
    "info": "cl_info",
    "list_available_devices": "available_device_names",
    "wait_for_kernel_to_finish": "set_wait_for_kernel_finish set_wait_for_kernel_to_finish",
}
_REASONS = dict.fromkeys(("execute", "native_execute"), "It runs no kernels of the user's; evaluate takes a formula")
_REASONS["fft"] = "It has convolve_fft and deconvolve_fft, but hands out no spectrum"


def _gather_functions() -> dict[str, Callable[..., Any]]:
    written = {
        name: getattr(one, name) for one in (_composites, _creation, _statistics, _transforms) for name in one.__all__
    }
    written |= {one.__name__: one for one in (_devices.select_device, _devices.list_available_devices)}
    found: dict[str, Callable[..., Any]] = {name: one for name, one in _table.commands().items() if name[0] != "_"}
    found |= {name: taking_old_keywords(one) for name, one in written.items()}
    found |= {name: _statistics.perhaps_empty(found[name]) for name in _statistics.POINT_LISTS}
    plain: tuple[Callable[..., Any], ...] = (
        push,
        create,
        evaluate,
        imshow,
        info,
        get_device,
        wait_for_kernel_to_finish,
    )
    found |= {one.__name__: one for one in (*plain, get_backend_name, list_available_backends, select_backend)}
    return found | {synonym: found[name] for name, synonyms in _SYNONYMS.items() for synonym in synonyms.split()}


_functions = _gather_functions()


def operations() -> dict[str, Callable[..., Any]]:
    """All functions, by name."""
    return dict(_functions)


def operation(name: str) -> Callable[..., Any]:
    return _functions[name]


def search_operation_names(name: str) -> list[str]:
    return sorted(one for one in _functions if name in one)


def __getattr__(name: str) -> Any:
    if name not in _functions:
        raise AttributeError(
            f"voxmill.cle does not have {name!r}. {_REASONS.get(name, 'cle.md in the manual lists what is missing')}"
        )
    return _functions[name]


def __dir__() -> list[str]:
    return __all__


__all__ = ["AffineTransform", "AffineTransform3D", "Array", "Device", "Image", "__version__", "operation", "operations"]
__all__ += ["search_operation_names", *_functions]
