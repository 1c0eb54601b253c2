"""The library's table of commands, as functions with clEsperanto's parameters."""

from __future__ import annotations

import ctypes
import functools
import inspect
import json
import math
from typing import Any

import numpy as np

from .._errors import UsageError, UsageTypeError
from .._library import Handle, Session, c, session
from . import _array
from ._keywords import with_current_keywords

PREFIX = "cle."
USUAL_KEYWORDS = {"source": "input_image", "first": "input_image0", "second": "input_image1", "result": "output_image"}
DEFAULTS = {"True": True, "False": False, "box": "box"}
CONNECTIVITIES = {"box": 0, "sphere": 1, "diamond": 1}


class Value(ctypes.Structure):
    _fields_ = (("image", ctypes.c_void_p), ("number", ctypes.c_double), ("text", ctypes.c_char_p))


def number_of(keyword: str, value: Any) -> float:
    if keyword == "connectivity":
        if value not in CONNECTIVITIES:
            raise UsageError(f"connectivity is {value!r}, but must be 'box' or 'sphere'")
        return CONNECTIVITIES[value]
    if value is None:
        return math.nan
    if not hasattr(value, "__float__"):
        raise UsageTypeError(f"{keyword} must be a number, but is {value!r}")
    return float(value)


class Command:
    """Gives its numbers, or else its last image. A given output takes the result, in its own shape and type."""

    def __init__(self, name: str, parameters: list[dict[str, str]]) -> None:
        self.__name__ = self.__qualname__ = name.removeprefix(PREFIX)
        self.__doc__ = f"clEsperanto's {self.__name__}, computed by voxmill when its values are needed."
        self._name = name.encode()
        self._roles = [one["role"] for one in parameters]
        self._places: dict[str, int] = {}
        self._defaults: dict[str, Any] = {}
        self._synonyms: dict[str, str] = {}
        self._output = None
        for place, one in enumerate(parameters):
            if one["role"] in ("returned", "table"):
                continue
            keyword, *others = (one.get("keyword") or USUAL_KEYWORDS.get(one["name"], one["name"])).split("|")
            self._synonyms |= dict.fromkeys(others, keyword)
            self._places[keyword] = place
            if one["role"] == "destination":
                self._output, self._defaults[keyword] = keyword, None
            elif "default" in one:
                text = one["default"]
                self._defaults[keyword] = DEFAULTS[text] if text in DEFAULTS else float(text)

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        defaults = {name: self._defaults.get(name, inspect.Parameter.empty) for name in self._places} | {"device": None}
        return inspect.Signature([inspect.Parameter(name, kind, default=value) for name, value in defaults.items()])

    def __repr__(self) -> str:
        return f"<function voxmill.cle.{self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return command, (self.__name__,)

    def _bind(self, values: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        named.pop("device", None)
        given = dict(zip(self._places, values, strict=False))
        if not named.keys() <= self._places.keys():
            free = self._places.keys() - given.keys()
            usual = {old: new for old, new in self._synonyms.items() if new not in named}
            named = with_current_keywords({usual.get(name, name): named[name] for name in named}, free, self._output)
        wrong = sorted(name for name in named if name in given or name not in self._places)
        given = self._defaults | given | named
        if wrong or len(given) < len(self._places) or len(values) > len(self._places):
            cause = f"cannot take {wrong[0]}" if wrong else "has too many or too few arguments"
            raise UsageTypeError(f"{self.__name__}{self.__signature__} {cause}")
        return given

    def __call__(self, *values: Any, **named: Any) -> Any:
        given = self._bind(values, named)
        slots = (Value * len(self._roles))()
        images: dict[int, _array.Array] = {}
        with session(job=True) as s:
            for keyword, place in self._places.items():
                role, value = self._roles[place], given[keyword]
                if role == "number":
                    slots[place].number = number_of(keyword, value)
                elif role == "transform":
                    slots[place].image = value.pointer
                elif role != "image" and np.isscalar(value):
                    raise UsageTypeError(
                        f"{self.__name__}{self.__signature__} needs an array for {keyword}, not {value!r}"
                    )
                elif value is not None or role != "destination":
                    images[place] = _array.push(value)
                    slots[place].image = images[place].pointer(s)
            s.run(c.vxm_clij_run, s.context, self._name, slots, len(slots))
            return self._results(s, slots, images, bool(given.get("keep_dims")))

    def _results(self, s: Session, slots: Any, images: dict[int, _array.Array], keeps_dimensions: bool) -> Any:
        first = next(iter(images.values()))
        numbers, result = [], None
        for place, role in enumerate(self._roles):
            if role == "returned":
                numbers.append(slots[place].number)
            elif role in ("destination", "changed", "table"):
                handle = Handle(s, ctypes.c_void_p(slots[place].image), None)
                if role == "table":
                    return handle
                if place in images:
                    result, images[place].handle = images[place], handle
                else:
                    result = _array.Array.made_from(handle, first, keeps_dimensions)
        return result if not numbers else numbers if len(numbers) > 1 else numbers[0]


@functools.cache
def commands() -> dict[str, Command]:
    text = ctypes.c_char_p()
    with session() as s:
        s.check(c.vxm_clij_commands(s.context, ctypes.byref(text)))
        every = json.loads(text.value or b"")
    made = [Command(one["name"], one["parameters"]) for one in every if one["name"].startswith(PREFIX)]
    return {one.__name__: one for one in made}


def command(name: str) -> Command:
    return commands()[name]


def run(name: str, *values: Any, **named: Any) -> Any:
    return commands()[name](*values, **named)
