"""Choosing a device, by clEsperanto's functions. Arrays follow the choice."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from typing import Any

from .. import _library
from .._errors import UsageError

CHOOSING = (None, "", "auto")


@dataclass(frozen=True)
class Device:
    name: str
    index: int
    type: str
    info: str
    budget: int

    def __str__(self) -> str:
        return self.info

    def set_wait_to_finish(self, wait: bool = True) -> None:
        """Has no effect, like `wait_for_kernel_to_finish`."""


def device_of(facts: dict[str, Any]) -> Device:
    info = f"{facts['name']} ({facts['class']}, {facts['driver']}, {facts['memory_bytes'] / 2**30:.1f} GiB)"
    return Device(
        facts["name"], facts["number"], "gpu" if "GPU" in facts["class"] else "cpu", info, facts["budget_bytes"]
    )


@functools.cache
def usable() -> tuple[Device, ...]:
    """The best comes first."""
    found = _library.devices()
    every = sorted(found["devices"], key=lambda one: one["number"] != found["auto"])
    return tuple(device_of(one) for one in every if not one["refusal"])


def setting() -> str | None:
    return _library.settings.get("device") or os.environ.get("VOXMILL_DEVICE")


def is_named() -> bool:
    return setting() not in CHOOSING


def room() -> int:
    """The bytes that the current device has apart from the host's."""
    return 0 if setting() == "cpu" or get_device().type == "cpu" else get_device().budget


def of_type(device_type: str | None) -> list[Device]:
    if device_type not in (None, "all", "gpu", "cpu"):
        raise UsageError(f"device_type is {device_type!r}, but must be 'all', 'gpu' or 'cpu'")
    return [one for one in usable() if device_type in (None, "all", one.type)]


def get_device() -> Device:
    """The one that large jobs go to."""
    word = (setting() or "").lower()
    named = (one for one in usable() if word == str(one.index) or (not word.isdigit() and word in one.name.lower()))
    return next(named, usable()[0])


def select_device(device_id: str | int | None = "", device_type: str | None = "all") -> Device:
    """By a part of its name, or its place in `list_available_devices`. A notebook names its author's card, so one
    that is absent leaves the choice as it is."""
    choices = of_type(device_type)
    if isinstance(device_id, int):
        choices = choices[device_id : device_id + 1]
    else:
        choices = [one for one in choices if (device_id or "").lower() in one.name.lower()]
    if choices and get_device() not in choices:
        _library.configure(device=choices[0].index)
    return get_device()


def list_available_devices(device_type: str | None = "all") -> list[str]:
    return [one.name for one in of_type(device_type)]


def info() -> None:
    print(*(f"{place} - {one}" for place, one in enumerate(usable())), sep="\n")


def wait_for_kernel_to_finish(wait: bool = True, device: object = None) -> None:
    """Has no effect: an array is computed when its values are needed, so time that."""


def list_available_backends() -> list[str]:
    return ["opencl"]


def get_backend_name() -> str:
    return "opencl"


def select_backend(name: str = "opencl") -> str:
    """Has no effect: voxmill has one back end for all GPUs."""
    return get_backend_name()
