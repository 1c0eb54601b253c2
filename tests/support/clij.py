"""CLIJ2's commands through the library's own call, on arrays."""

from __future__ import annotations

import ctypes
import json
from typing import Any

import numpy as np

from binding import Context, Volume


class Value(ctypes.Structure):
    _fields_ = (("image", ctypes.c_void_p), ("number", ctypes.c_double), ("text", ctypes.c_char_p))


def commands_of(context: Context) -> dict[str, list[dict[str, str]]]:
    text = ctypes.c_char_p()
    context.check(context.library.vxm_clij_commands(context.handle, ctypes.byref(text)))
    return {command["name"]: command["parameters"] for command in json.loads(text.value or b"")}


def apply(context: Context, name: str, roles: list[str], arguments: list[Any]) -> list[Any]:
    """Gives the results, with images and tables as volumes. None is a new destination, or a place for a result."""
    given = [context.wrap(one) if isinstance(one, np.ndarray) else one for one in arguments]
    values = (Value * len(roles))()
    for value, one in zip(values, given, strict=False):
        if isinstance(one, Volume):
            value.image = one.handle
        elif isinstance(one, str):
            value.text = one.encode()
        elif one is not None:
            value.number = one
    context.check(context.library.vxm_clij_run(context.handle, name.encode(), values, len(values)))
    holds = [one.holds for one in given if isinstance(one, Volume)]
    return [
        value.number if role in ("returned", "reported") else Volume(context, ctypes.c_void_p(value.image), holds)
        for value, role in zip(values, roles, strict=True)
        if role not in ("image", "number", "text")
    ]
