"""An array's operators, NumPy's functions of arrays, and `evaluate`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._errors import UsageError
from .._library import c, pairs, pointers, session
from .._text import plain_text
from . import _array, _table

# By the name of NumPy's function: the command for two images, that for an image and a number, and that for a number and
# an image. A formula stands where there is no command.
OF_TWO = {
    "add": ("add_images", "add_image_and_scalar", "add_image_and_scalar"),
    "subtract": ("subtract_images", None, "subtract_image_from_scalar"),
    "multiply": ("multiply_images", "multiply_image_and_scalar", "multiply_image_and_scalar"),
    "divide": ("divide_images", None, "divide_scalar_by_image"),
    "power": ("power_images", "power", None),
    "maximum": ("maximum_images", None, None),
    "minimum": ("minimum_images", None, None),
    "equal": ("equal", "equal_constant", "equal_constant"),
    "not_equal": ("not_equal", "not_equal_constant", "not_equal_constant"),
    "greater": ("greater", "greater_constant", "smaller_constant"),
    "greater_equal": ("greater_or_equal", "greater_or_equal_constant", "smaller_or_equal_constant"),
    "less": ("smaller", "smaller_constant", "greater_constant"),
    "less_equal": ("smaller_or_equal", "smaller_or_equal_constant", "greater_or_equal_constant"),
} | {f"{kind}_{name}": (f"binary_{name}",) * 3 for kind in ("bitwise", "logical") for name in ("and", "or", "xor")}
OF_ONE = {"absolute": "absolute", "negative": "invert", "invert": "binary_not", "logical_not": "binary_not"}
OF_ONE |= {
    "positive": "copy",
    "square": "square",
    "sign": "sign",
    "ceil": "ceil",
    "floor": "floor",
    "trunc": "truncate",
}
FORMULAS = {"subtract": "a - b", "divide": "a / b", "floor_divide": "a // b", "remainder": "a % b", "power": "a ** b"}
FORMULAS |= {"maximum": "max(a, b)", "minimum": "min(a, b)", "hypot": "hypot(a, b)", "arctan2": "atan2(a, b)"}
FORMULAS |= {name: f"{name}(a)" for name in ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan")}
C_NAMES = {"fabs": "abs", "fmin": "min", "fmax": "max", "clamp": "clip", "rint": "round", "M_PI": "pi"}
INPUTS = "abcdef"


def broadcast(images: list[_array.Array]) -> list[_array.Array]:
    shape = np.broadcast_shapes(*(image.shape for image in images))
    sizes = _array.sizes_of(shape)
    return [
        image if image.shape == shape else _array.Array(_table.run("_fit", image, None, *sizes).handle, len(shape))
        for image in images
    ]


def evaluate(expression: str, parameters: Mapping[str, Any], output_image: Any = None, device: object = None) -> Any:
    """A formula of numbers and up to six images, in float32. It has the operators and functions of `voxmill.calc`."""
    names = [name for name, value in parameters.items() if not np.isscalar(value)]
    images = [_array.push(parameters[name]) for name in names]
    if not 1 <= len(images) <= len(INPUTS):
        raise UsageError(f"evaluate takes from 1 to {len(INPUTS)} images, but was given {len(images)}")
    try:
        images = broadcast(images)
    except ValueError:
        shapes = ", ".join(str(image.shape) for image in images)
        raise UsageError(f"All Array parameters must have the same shape, but these have {shapes}") from None

    def replace(found: re.Match[str]) -> str:
        number, name, bracket = found.groups()
        if name in parameters:
            return (
                f"float32({INPUTS[names.index(name)]})" if name in names else f"({plain_text(float(parameters[name]))})"
            )
        if name and not bracket and name not in C_NAMES:
            raise UsageError(f"the expression has {name}, which is not among the parameters")
        return number or C_NAMES.get(name, name) + bracket

    formula = re.sub(r"([\d.]+(?:[eE][-+]?\d+)?)f?|([A-Za-z_]\w*)((?:\s*\()?)", replace, expression)
    options = {"expr": f"float32({formula})"} | {INPUTS[place]: f"@{place}" for place in range(1, len(images))}
    with session(job=True) as s:
        handles = [image.handle for image in images if image.pointer(s)]
        made = s.make(c.vxm_apply, b"calc", pointers(handles), len(handles), pairs(options))
        return _table.run("copy", _array.Array(made, images[0].ndim), output_image)


def operate(name: str, *operands: Any) -> Any:
    if len(operands) == 1 and name in OF_ONE:
        return _table.run(OF_ONE[name], *operands)
    numbers = [np.ndim(one) == 0 if not isinstance(one, _array.Array) else False for one in operands]
    if any(is_number and not hasattr(one, "__float__") for one, is_number in zip(operands, numbers, strict=True)):
        return NotImplemented
    command = OF_TWO[name][numbers[1] + 2 * numbers[0]] if name in OF_TWO else None
    if not command:
        values = (float(one) if is_number else one for one, is_number in zip(operands, numbers, strict=True))
        return evaluate(FORMULAS[name], dict(zip(INPUTS, values, strict=False)))
    if any(numbers) and not command.startswith("binary"):
        return _table.run(command, operands[numbers[0]], None, operands[numbers[1]])
    return _table.run(command, *broadcast([_array.push(one) for one in operands]))


def forward(name: str) -> Callable[..., Any]:
    return lambda *operands: operate(name, *operands)


def reflected(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: operate(name, other, self)


def in_place(name: str) -> Callable[[Any, Any], Any]:
    def change(self: _array.Array, other: Any) -> Any:
        result = operate(name, self, other)
        if result is NotImplemented:
            return result
        if result.shape != self.shape:
            raise UsageError(f"a result of shape {result.shape} does not fit the array, of {self.shape}")
        rounds = np.isscalar(other) and self.dtype.kind != "f"
        return _table.run("add_image_and_scalar", result, self, 0) if rounds else _table.run("copy", result, self)

    return change


def operators(name: str) -> tuple[Callable[..., Any], ...]:
    return forward(name), reflected(name), in_place(name)


class Operators:
    __add__, __radd__, __iadd__ = operators("add")
    __sub__, __rsub__, __isub__ = operators("subtract")
    __mul__, __rmul__, __imul__ = operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = operators("floor_divide")
    __mod__, __rmod__, __imod__ = operators("remainder")
    __pow__, __rpow__, __ipow__ = operators("power")
    __and__, __rand__, __iand__ = operators("logical_and")
    __or__, __ror__, __ior__ = operators("logical_or")
    __xor__, __rxor__, __ixor__ = operators("logical_xor")
    __eq__, __ne__ = forward("equal"), forward("not_equal")
    __gt__, __ge__, __lt__, __le__ = map(forward, ("greater", "greater_equal", "less", "less_equal"))
    __pos__, __neg__, __abs__, __invert__ = map(forward, ("positive", "negative", "absolute", "invert"))
    __hash__ = object.__hash__

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """What has no command is left to NumPy, and gives its arrays."""
        name = function.__name__
        if method == "__call__" and not options and (name in OF_TWO or name in OF_ONE or name in FORMULAS):
            return operate(name, *operands)
        if any(isinstance(one, _array.Array) for one in options.get("out", ())):
            return options["out"][0].set(
                self.__array_ufunc__(function, method, *operands, **options | {"out": (None,)})
            )
        return getattr(function, method)(
            *(one.get() if isinstance(one, _array.Array) else one for one in operands), **options
        )
