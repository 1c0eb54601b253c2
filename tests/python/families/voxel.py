"""Formulas and rescaling. The oracle of calc reads an expression with Python's own parser."""

import ast
import functools
import itertools
from dataclasses import dataclass

import numpy as np

from cases import ALL_TYPES, Case, any_image, pick

ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.FloorDiv: np.floor_divide,
    ast.Pow: np.power,
}
COMPARISONS = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
INTEGERS = [np.dtype(code) for code in ALL_TYPES[:-1]]


@dataclass
class Whole:
    """Exact integers, and what the formula alone says of them."""

    values: np.ndarray
    least: int
    most: int
    wide: bool = False  # from an input of 32 bits
    computed: bool = False
    chosen: bool = False  # by where, or as a truth
    floats: np.ndarray | None = None  # in float32 arithmetic, which serves small types until exactness is needed

    @property
    def fits_a_float(self):
        return max(-self.least, self.most) <= 2**24

    @property
    def holding_type(self):
        return next((t for t in INTEGERS if np.iinfo(t).min <= self.least and self.most <= np.iinfo(t).max), None)


def is_constant(value):
    return isinstance(value, np.float64)


def as_whole(value):
    """None for a float."""
    if is_constant(value) and value == np.floor(value) and abs(value) <= 2**53:
        return Whole(np.array([int(value)]), int(value), int(value), computed=not -(2**31) <= value < 2**32)
    return value if isinstance(value, Whole) else None


def exactly(value):
    return value.values if isinstance(value, Whole) else value


def as_float(value):
    if isinstance(value, Whole) and value.floats is not None:
        return value.floats
    return np.atleast_1d(exactly(value)).astype(np.float32)


def truth(values):
    return Whole(np.atleast_1d(values).astype(np.int64), 0, 1, chosen=True)


def compare(function, a, b):
    """Exactly, but that a constant beside a float32 is rounded to one."""
    weak = any(is_constant(x) and isinstance(y, np.ndarray) for x, y in ((a, b), (b, a)))
    return function(*(np.atleast_1d(exactly(x)).astype(np.float32 if weak else object) for x in (a, b)))


def bounds(function, a, b=None):
    if function is np.mod:
        return min(b.least + 1, 0), min(max(b.most - 1, 0), a.most if a.least >= 0 else np.inf)
    ends = [[x.least, x.most] + [0] * (x.least < 0 < x.most) for x in (a, b) if x]
    corners = [function(*(np.array([x], object) for x in corner))[0] for corner in itertools.product(*ends)]
    return min(corners), max(corners)


def calculate(function, *values):
    if all(map(is_constant, values)) and function is not np.abs:
        return function(*values)
    if function is np.power and is_constant(values[1]) and values[1] == 2:
        function, values = np.square, values[:1]
    wholes, floats = [as_whole(value) for value in values], function(*map(as_float, values))
    if not all(wholes) or function in (np.divide, np.power):
        return floats
    divides = function in (np.mod, np.floor_divide)
    exact = function(*(whole.values for whole in wholes))
    if divides and wholes[1].least <= 0 <= wholes[1].most:
        return np.where(wholes[1].values != 0, exact.astype(np.float32), function(wholes[0].values.astype("f4"), 0))
    result = Whole(exact, *bounds(function, *wholes), wide=any(whole.wide for whole in wholes), computed=True)
    small = all(whole.fits_a_float for whole in (*wholes, result))
    result.floats = floats if small or not (divides or result.wide or result.fits_a_float) else None
    return result if max(-result.least, result.most) <= 2**62 else floats


def choose(function, a, b, chosen=False):
    floats, a, b = function(as_float(a), as_float(b)), as_whole(a), as_whole(b)
    if not a or not b:
        return floats
    least, most = min(a.least, b.least), max(a.most, b.most)
    result = Whole(function(a.values, b.values), least, most, a.wide or b.wide, a.computed or b.computed, chosen)
    if not chosen and result.holding_type is None:
        result.least, result.most = function(a.least, b.least), function(a.most, b.most)
    result.floats = floats if result.fits_a_float or not result.wide else None
    return result


def call(name, values):
    if name == "where":
        return choose(functools.partial(np.where, exactly(values[0]) != 0), *values[1:], chosen=True)
    if name in ("min", "max"):
        return functools.reduce(functools.partial(choose, np.minimum if name == "min" else np.maximum), values)
    if name in ("abs", "pow"):
        return calculate(np.abs if name == "abs" else np.power, *values)
    if name in ("floor", "ceil", "round") and as_whole(values[0]):
        return calculate(np.multiply, as_whole(values[0]), np.float64(1))
    result = getattr(np, name)(*map(as_float, values))
    return truth(result) if result.dtype == bool else result


def evaluate(node, inputs):
    def each(nodes):
        return [evaluate(child, inputs) for child in nodes]

    match node:
        case ast.Constant():
            return np.float64(node.value)
        case ast.Name():
            return inputs[node.id] if node.id in inputs else np.float64(getattr(np, node.id))
        case ast.UnaryOp(op=ast.Not()):
            return truth(exactly(evaluate(node.operand, inputs)) == 0)
        case ast.UnaryOp():
            return calculate(np.negative, evaluate(node.operand, inputs))
        case ast.BinOp():
            return calculate(ARITHMETIC[type(node.op)], *each([node.left, node.right]))
        case ast.BoolOp():
            join = np.logical_and if isinstance(node.op, ast.And) else np.logical_or
            return truth(functools.reduce(join, map(exactly, each(node.values))))
        case ast.Compare():
            values = each([node.left, *node.comparators])
            tests = [compare(COMPARISONS[type(op)], *values[i : i + 2]) for i, op in enumerate(node.ops)]
            return truth(functools.reduce(np.logical_and, tests))
    return call(node.func.id, each(node.args))


def as_input(image):
    if image.dtype.kind == "f":
        return image
    return Whole(image.astype(np.int64), np.iinfo(image.dtype).min, np.iinfo(image.dtype).max, image.itemsize == 4)


def as_stored(value):
    if not isinstance(value, Whole) or value.holding_type is None:
        return as_float(value)
    integer = value.wide and not value.fits_a_float if value.computed else value.chosen or not value.fits_a_float
    return value.values.astype(value.holding_type) if integer else as_float(value)


def calc(*images, expr):
    inputs = dict(zip("abcdef", map(as_input, images), strict=False))
    with np.errstate(all="ignore"):
        stored = as_stored(evaluate(ast.parse(expr, mode="eval").body, inputs))
    return np.broadcast_to(stored, np.broadcast_shapes(*(image.shape for image in images)))


def three_images(rng, dtype, awkward):
    """The second may serve several channels, and the third has the first's type."""
    a = any_image(rng, dtype, awkward)
    b = any_image(rng, np.dtype(pick(rng, *ALL_TYPES)), awkward, (len(a), pick(rng, 1, a.shape[1]), *a.shape[2:]))
    return [a, b, any_image(rng, dtype, awkward, a.shape)]


def equal_values(result, expected, sample):
    np.testing.assert_array_equal(result, expected, strict=True, err_msg=str(sample))


def close_values(result, expected, sample):
    np.testing.assert_allclose(result, expected, rtol=1e-6, atol=1e-37, strict=True, err_msg=str(sample))


def normalize(image, scope, method="percentiles", percentiles=(1, 99.8), clip="no"):
    values = image.astype(float)
    over = {"axis": (0, 2, 3, 4) if scope == "series" else (2, 3, 4), "keepdims": True}
    finite = np.where(np.isfinite(values), values, np.nan)
    if method == "z-score":
        origin, span = np.nanmean(finite, **over), np.nanstd(finite, **over)
    else:
        origin, high = np.nanpercentile(finite, percentiles, **over)
        span = high - origin
    result = (values - origin) / np.where(span > 0, span, 1)
    return result.clip(0, 1) if clip == "yes" else result


def close_scores(result, expected, sample):
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, expected, rtol=3e-7, atol=1e-7, err_msg=str(sample))


def _exact(rng):
    formulas = (
        "(a - b) / (c + 0.5) * 3 - -a**2",
        "where(b > 60, a, c)",
        "where(a >= b and not b == c or a < 20, 0, c)",
        "max(a, c, 70)",
        "min(a, c) <= b != 59",
        "sqrt(abs(a)) + floor(b / 7) - ceil(c / 3) * round(a / 2)",
        "a % b + c % -7.5",
        "(a * b - c) % 1000 + a // 7",
        "where(a + c > b * 3, abs(a) // 2, (b > 60) * c)",
        "where(isnan(a) or isinf(b) or not isfinite(c), -1, min(a, 100))",
    )
    return {"expr": pick(rng, *formulas)}


def _transcendental(rng):
    formulas = ("exp(a / 16)", "log(a)", "log2(abs(b)) * log10(abs(c))", "a ** (b % 5 - 1.5)", "pow(c, -3)", "a // b")
    return {"expr": pick(rng, *formulas)}


def _percentiles(rng):
    limits = pick(rng, (1, 99.8), (0, 100), (25, 75), (49.9, 50.1), (0.1, 3))
    return {"percentiles": limits, "clip": pick(rng, "no", "no", "yes"), "scope": pick(rng, "frame", "series")}


def _z_score(rng):
    return {"method": "z-score", "scope": pick(rng, "frame", "series")}


CASES = [
    Case("calc", _exact, calc, images=three_images, named=("b", "c"), by_frame=False, check=equal_values),
    Case("calc", _transcendental, calc, images=three_images, named=("b", "c"), by_frame=False, check=close_values),
    Case("normalize", _percentiles, normalize, by_frame=False, check=close_scores),
    Case("normalize", _z_score, normalize, by_frame=False, check=close_scores),
]
