"""Formulas and rescaling. The oracle of calc reads an expression with Python's own parser."""

import ast
import functools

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


def is_constant(value):
    return np.ndim(value) == 0


def integer_range(value):
    """None for a float."""
    if is_constant(value):
        return (value, value) if value == np.floor(value) and -(2**31) <= value < 2**32 else None
    if value.dtype == bool:
        return 0, 1
    return None if value.dtype.kind == "f" else (np.iinfo(value.dtype).min, np.iinfo(value.dtype).max)


def holding_type(*values):
    ranges = [integer_range(value) for value in values]
    fitting = [t for t in INTEGERS if all(r and np.iinfo(t).min <= r[0] and r[1] <= np.iinfo(t).max for r in ranges)]
    return fitting[0] if fitting else np.dtype(np.float32)


def compare(function, a, b):
    """Exactly, but that a constant beside a float32 is rounded to one."""
    weak = any(is_constant(x) and not is_constant(y) and y.dtype.kind == "f" for x, y in ((a, b), (b, a)))
    return np.atleast_1d(function(*(np.asarray(x).astype(np.float32 if weak else float) for x in (a, b))))


def calculate(function, *values):
    return function(*(values if all(map(is_constant, values)) else (np.float32(value) for value in values)))


def call(name, values):
    if name == "where":
        kept = holding_type(*values[1:])
        return np.atleast_1d(np.where(values[0] != 0, *(np.asarray(value).astype(kept) for value in values[1:])))
    if name in ("min", "max"):
        extreme = np.minimum if name == "min" else np.maximum
        return functools.reduce(
            lambda a, b: np.atleast_1d(extreme(np.float64(a), np.float64(b))).astype(holding_type(a, b)), values
        )
    return getattr(np, name)(*(np.atleast_1d(np.float32(value)) for value in values))


def evaluate(node, inputs):
    def each(nodes):
        return [evaluate(child, inputs) for child in nodes]

    match node:
        case ast.Constant():
            return np.float64(node.value)
        case ast.Name():
            return inputs[node.id] if node.id in inputs else np.float64(getattr(np, node.id))
        case ast.UnaryOp(op=ast.Not()):
            return np.atleast_1d(evaluate(node.operand, inputs) == 0)
        case ast.UnaryOp():
            return calculate(np.negative, evaluate(node.operand, inputs))
        case ast.BinOp():
            return calculate(ARITHMETIC[type(node.op)], *each([node.left, node.right]))
        case ast.BoolOp():
            join = np.logical_and if isinstance(node.op, ast.And) else np.logical_or
            return np.atleast_1d(functools.reduce(join, each(node.values)))
        case ast.Compare():
            values = each([node.left, *node.comparators])
            tests = [compare(COMPARISONS[type(op)], *values[i : i + 2]) for i, op in enumerate(node.ops)]
            return functools.reduce(np.logical_and, tests)
    return call(node.func.id, each(node.args))


def calc(*images, expr):
    tree = ast.parse(expr, mode="eval").body
    with np.errstate(all="ignore"):
        values = np.asarray(evaluate(tree, dict(zip("abcdef", images, strict=False))))
        chosen = isinstance(tree, ast.Call) and tree.func.id == "where"
        kept = values.dtype == bool or chosen or (values.dtype.itemsize == 4 and values.ndim)
        stored = values.astype(np.uint8 if values.dtype == bool else values.dtype if kept else np.float32)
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
