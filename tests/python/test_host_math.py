"""The host's own elementary and special functions against mpmath, and its SVD against numpy's."""

import ctypes
import math

import mpmath
import numpy as np
import pytest

COUNT = 1500


@pytest.fixture
def ours(cpu):
    function = cpu.library.probe_function
    function.restype, function.argtypes = ctypes.c_double, (ctypes.c_char_p, ctypes.c_double, ctypes.c_double)
    return lambda name, x, y=0: function(name.encode(), x, y)


def between(low, high):
    return lambda rng: rng.uniform(low, high, COUNT)


def decades(low, high, signs=(1,)):
    return lambda rng: rng.choice(signs, COUNT) * 10 ** rng.uniform(low, high, COUNT)


def errors(ours, name, draws, unit):
    rng = np.random.default_rng(list(name.encode()))
    with mpmath.workprec(200):
        exact = (lambda x: mpmath.log(x, 2)) if name == "log2" else getattr(mpmath, name)
        for point in zip(*(draw(rng).tolist() for draw in draws), strict=True):
            expected = exact(*map(mpmath.mpf, point))
            yield float(abs(ours(name, *point) - expected) / unit(float(expected)))


@pytest.mark.parametrize(
    ("name", "draws"),
    [
        ("exp", [between(-700, 700)]),
        ("exp", [decades(-20, 0, (1, -1))]),
        *((name, [draw]) for name in ("log", "log2", "log10") for draw in (decades(-320, 308), between(0.9, 1.1))),
        ("log1p", [decades(-25, -0.001, (1, -1))]),
        ("log1p", [decades(0, 300)]),
        *((name, [draw]) for name in ("sin", "cos") for draw in (between(-7, 7), decades(-20, 9, (1, -1)))),
        ("power", [decades(-5, 5), between(-50, 50)]),
        ("power", [between(0.999, 1.001), between(-1e5, 1e5)]),
        ("hypot", [decades(-300, 300, (1, -1))] * 2),
        ("hypot", [between(-9, 9)] * 2),
        ("atan2", [decades(-9, 9, (1, -1))] * 2),
        ("atan2", [between(-9, 9)] * 2),
    ],
)
def test_an_elementary_function_is_nearly_always_rounded_rightly(ours, name, draws):
    assert max(errors(ours, name, draws, math.ulp)) < 0.55


@pytest.mark.parametrize(
    ("name", "draw", "unit", "bound"),
    [
        ("erfc", between(-6, 26), abs, 1e-13),
        ("erfc", between(-1, 4), abs, 1e-13),
        ("loggamma", decades(-8, 9), lambda value: max(abs(value), 1), 1e-14),
        ("j0", between(-60, 60), lambda _: 1, 1e-14),
        ("j0", decades(-5, 5), lambda _: 1, 1e-14),
    ],
)
def test_a_special_function_is_as_accurate_as_it_states(ours, name, draw, unit, bound):
    assert max(errors(ours, name, [draw], unit)) < bound


EDGES = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, math.inf, -math.inf, math.nan, 5e-324, 800.0, -800.0]


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "log2", "log10", "power", "hypot"])
def test_zeros_infinities_and_nan_give_what_numpy_does(ours, name):
    function = getattr(np, name)
    points = np.reshape(np.meshgrid(*[EDGES] * function.nin), (function.nin, -1))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose([ours(name, *point) for point in points.T], function(*points), rtol=3e-16)


@pytest.mark.parametrize(
    ("rows", "width", "rank"), [(1, 1, 1), (40, 7, 7), (40, 7, 3), (5, 9, 5), (60, 60, 60), (6, 4, 0)]
)
def test_the_svd_has_numpy_s_values_and_gives_the_matrix_back(cpu, rows, width, rank):
    rng = np.random.default_rng([rows, width, rank])
    matrix = np.asfortranarray(rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, width)))
    count = min(rows, width)
    values, left, right = np.empty(count), np.empty((count, rows)), np.empty((count, width))
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in (matrix, values, left, right))
    cpu.check(cpu.library.probe_decompose(cpu.handle, rows, width, *pointers))
    rounding = 1e-13 * values[0]
    np.testing.assert_allclose(values, np.linalg.svd(matrix, compute_uv=False), rtol=0, atol=rounding)
    np.testing.assert_allclose(left.T * values @ right, matrix, rtol=0, atol=rounding)
    for vectors in (left[:rank], right[:rank]):
        np.testing.assert_allclose(vectors @ vectors.T, np.eye(rank), atol=1e-13)
