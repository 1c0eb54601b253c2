"""A volume's operators. Those that follow one another become one formula of calc, within which integers stay exact."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from . import _calls, _values, _volume
from ._arrays import type_name, values_of
from ._errors import UsageError, UsageTypeError
from ._library import session
from ._text import is_path, plain_text, spatial

if TYPE_CHECKING:
    from ._volume import Volume

# By the names of NumPy's functions for them.
FORMULAS = {
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "floor_divide": "{} // {}",
    "remainder": "{} % {}",
    "power": "{} ** {}",
    "bitwise_and": "{} and {}",
    "bitwise_or": "{} or {}",
    "bitwise_xor": "(not {}) != (not {})",
    "invert": "not {}",
    "negative": "-{}",
    "absolute": "abs({})",
}
# calc gives floats where a divisor may be 0. These divide by max(abs(b), 1), in a form that it knows to be positive,
# and so stay integers. They give 0 for a divisor of 0, as NumPy does.
OF_INTEGERS = {
    "floor_divide": "({1} != 0) * (where({1} < 0, -{0}, {0}) // (abs(abs({1}) - ({1} != 0)) + 1))",
    "remainder": "where({1} < 0, -1, 1) * (where({1} < 0, -{0}, {0}) % (abs(abs({1}) - ({1} != 0)) + 1))",
}
LOGIC = ("bitwise_and", "bitwise_or", "bitwise_xor", "invert")
NAMES = "abcdef"
LONGEST_SHARED = 300  # the characters, and the brackets, of a formula that may become part of another
DEEPEST_SHARED = 10


class Formula(NamedTuple):
    text: str  # with {0}, {1} and so on for the inputs
    inputs: tuple[Volume, ...] = ()


def as_operand(value: Any, volume: Volume) -> Volume | np.generic | int | float:
    """A plain array lines up with the volume's last axes, as in NumPy."""
    if isinstance(value, int | float):
        return value
    if isinstance(value, str | _values.Lazy) and not isinstance(value, _volume.Volume):
        raise UsageTypeError(f"a Volume cannot be combined with a {type_name(value)}. Give a number or an image")
    if is_path(value) or isinstance(value, _volume.Volume) or _calls.axes_beside(value, volume):
        return _calls.as_volume(value)
    array = values_of(value)
    if array.ndim == 0:
        return cast("np.generic", array[()])
    if array.ndim > volume.ndim:
        raise UsageError(f"an array of shape {array.shape} has more dimensions than the volume, of {volume.shape}")
    operand = _volume.Volume(array if isinstance(array, np.ndarray) else value, axes=volume.axes[-array.ndim :])
    operand._history = operand._history._replace(named=False)
    return operand


def stretched(volume: Volume, other: Volume) -> Volume:
    """One voxel along x, y or z serves all of the other's. For channels and time points, calc does that itself."""
    missing = [other._sizes[axis] - 1 if volume._sizes[axis] == 1 else 0 for axis in "xyz"]
    if not any(missing):
        return volume
    axes = other.axes if set(spatial(volume.axes)) <= set(other.axes) else volume.axes
    return volume._step("pad", (), {"after": plain_text(missing), "border": "nearest"}, axes)


def is_truth(operand: Any) -> bool:
    return operand.kind == "mask" if isinstance(operand, _volume.Volume) else isinstance(operand, bool | np.bool_)


def is_integer(operand: Any) -> bool:
    return isinstance(operand, int) or (not isinstance(operand, float) and operand.dtype.kind in "biu")


def formula_of(operand: Any) -> Formula:
    """Two of them have no more inputs than calc takes."""
    if not isinstance(operand, _volume.Volume):
        return Formula(plain_text(int(operand) if is_truth(operand) else operand))
    own = operand._formula
    if own and 2 * len(own.inputs) <= len(NAMES) and len(own.text) <= LONGEST_SHARED:
        depths = itertools.accumulate((letter == "(") - (letter == ")") for letter in own.text)
        if max(depths) <= DEEPEST_SHARED:
            return own
    return Formula("{0} != 0" if operand.dtype == bool else "{0}", (operand,))  # a file may store True as 255


def joined(name: str, operands: list[Any], leading: int) -> Formula:
    """The leading operand's inputs come first, since the result takes their geometry."""
    parts = [formula_of(operand) for operand in operands]
    inputs = {id(one): one for part in (parts[leading], *parts) for one in part.inputs}
    places = {key: f"{{{place}}}" for place, key in enumerate(inputs)}
    words = [f"({part.text.format(*(places[id(one)] for one in part.inputs))})" for part in parts]
    by_image = name in OF_INTEGERS and isinstance(operands[1], _volume.Volume) and all(map(is_integer, operands))
    return Formula((OF_INTEGERS if by_image else FORMULAS)[name].format(*words), tuple(inputs.values()))


def operate(name: str, *values: Any) -> Volume:
    with session():
        leading = next(place for place, value in enumerate(values) if isinstance(value, _volume.Volume))
        operands: list[Any] = [as_operand(value, values[leading]) for value in values]
        if name in LOGIC and not all(map(is_truth, operands)):
            raise UsageTypeError("&, |, ^ and ~ take masks, and do not work on bits. Compare first, as in volume != 0")
        axes = values[leading].axes
        if sum(isinstance(operand, _volume.Volume) for operand in operands) == 2:
            axes = next((one.axes for one in operands if set(axes) < set(one.axes)), axes)
            operands = [stretched(operands[0], operands[1]), stretched(operands[1], operands[0])]
        formula = joined(name, operands, leading)
        first, *others = formula.inputs
        named = {NAMES[place]: f"@{place}" for place in range(1, len(formula.inputs))}
        result = first._step("calc", tuple(others), {"expr": f"exact({formula.text.format(*NAMES)})"} | named, axes)
        result._formula = formula
        return result


class Operators:
    _formula: Formula | None = None  # that an operator made it by
    __array_priority__ = 100.0  # so that the arrays of pandas and others leave an operator to the volume
    __pandas_priority__ = 5000

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy calls this for `array + volume`. Any function but an operator gets the computed array."""
        if method == "__call__" and not options and ufunc.__name__ in FORMULAS:
            return operate(ufunc.__name__, *inputs)
        written = (*options.get("out", ()), *inputs[: method == "at"])
        if any(isinstance(one, Operators) for one in written):
            raise UsageTypeError("a Volume cannot be changed. Read it into an array first")
        if isinstance(options.get("where"), Operators):
            options["where"] = np.asarray(options["where"])
        arrays = [np.asarray(one) if isinstance(one, Operators) else one for one in inputs]
        return getattr(ufunc, method)(*arrays, **options)

    def __bool__(self) -> bool:
        raise UsageTypeError("a Volume is neither true nor false. Use volume.any() or .all(), or 'is None'")

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> Volume:  # type: ignore[override]
        return NotImplemented if other is None else operate("equal", self, other)

    def __ne__(self, other: object) -> Volume:  # type: ignore[override]
        return NotImplemented if other is None else operate("not_equal", self, other)

    def __lt__(self, other: Any) -> Volume:
        return operate("less", self, other)

    def __le__(self, other: Any) -> Volume:
        return operate("less_equal", self, other)

    def __gt__(self, other: Any) -> Volume:
        return operate("greater", self, other)

    def __ge__(self, other: Any) -> Volume:
        return operate("greater_equal", self, other)

    def __add__(self, other: Any) -> Volume:
        return operate("add", self, other)

    def __radd__(self, other: Any) -> Volume:
        return operate("add", other, self)

    def __sub__(self, other: Any) -> Volume:
        return operate("subtract", self, other)

    def __rsub__(self, other: Any) -> Volume:
        return operate("subtract", other, self)

    def __mul__(self, other: Any) -> Volume:
        return operate("multiply", self, other)

    def __rmul__(self, other: Any) -> Volume:
        return operate("multiply", other, self)

    def __truediv__(self, other: Any) -> Volume:
        return operate("divide", self, other)

    def __rtruediv__(self, other: Any) -> Volume:
        return operate("divide", other, self)

    def __floordiv__(self, other: Any) -> Volume:
        return operate("floor_divide", self, other)

    def __rfloordiv__(self, other: Any) -> Volume:
        return operate("floor_divide", other, self)

    def __mod__(self, other: Any) -> Volume:
        return operate("remainder", self, other)

    def __rmod__(self, other: Any) -> Volume:
        return operate("remainder", other, self)

    def __pow__(self, other: Any) -> Volume:
        return operate("power", self, other)

    def __rpow__(self, other: Any) -> Volume:
        return operate("power", other, self)

    def __and__(self, other: Any) -> Volume:
        return operate("bitwise_and", self, other)

    def __rand__(self, other: Any) -> Volume:
        return operate("bitwise_and", other, self)

    def __or__(self, other: Any) -> Volume:
        return operate("bitwise_or", self, other)

    def __ror__(self, other: Any) -> Volume:
        return operate("bitwise_or", other, self)

    def __xor__(self, other: Any) -> Volume:
        return operate("bitwise_xor", self, other)

    def __rxor__(self, other: Any) -> Volume:
        return operate("bitwise_xor", other, self)

    def __invert__(self) -> Volume:
        return operate("invert", self)

    def __neg__(self) -> Volume:
        return operate("negative", self)

    def __abs__(self) -> Volume:
        return operate("absolute", self)

    def __pos__(self) -> Volume:
        return cast("Volume", self)
