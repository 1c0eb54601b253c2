"""A volume's operators, against NumPy's."""

import operator
import pickle

import numpy as np
import pandas
import pytest
import xarray

RNG = np.random.default_rng(0)
A, B = RNG.integers(1, 9, (2, 4, 5, 6), np.uint8)
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod, operator.pow]


def read(vx, volume):
    assert isinstance(volume, vx.Volume)
    return volume.read()


@pytest.mark.parametrize("function", COMPARISONS + ARITHMETIC, ids=lambda function: function.__name__)
def test_numbers_arrays_and_volumes_on_either_side(vx, function):
    volume = vx.Volume(A)
    for other in (3, -2, 2.5, True, np.float32(0.5), np.int64(4), np.array(2), B, vx.Volume(B), volume):
        plain = np.asarray(other, float)
        for found, expected in ((function(volume, other), (A, plain)), (function(other, volume), (plain, A))):
            assert (found.dtype == bool) == (function in COMPARISONS)
            np.testing.assert_allclose(read(vx, found), function(*expected), 1e-6, err_msg=repr(other))


@pytest.mark.parametrize("dtype", ["u4", "i4", "i8"])
def test_wide_integers_are_exact(vx, dtype):
    wide = (2**30 + A.astype("i8")).astype(dtype)
    volume, other = vx.Volume(wide.astype(dtype.replace("8", "4"))), wide[::-1]
    for operand in (2**30 + 3, np.dtype(dtype).type(3), other - 2**30 + 1):
        for function in (*COMPARISONS, operator.sub, operator.floordiv, operator.mod):
            np.testing.assert_array_equal(read(vx, function(volume, operand)), function(wide.astype("i8"), operand))
        assert read(vx, volume // operand == wide // operand).all()
        np.testing.assert_array_equal(read(vx, (volume * 3 - operand) % 7), (wide.astype("i8") * 3 - operand) % 7)


def test_integers_divide_as_numpy_s(vx):
    a, b = RNG.integers(-9, 9, (2, 40, 40), np.int16)
    with np.errstate(divide="ignore"):
        for function in (operator.floordiv, operator.mod):
            np.testing.assert_array_equal(read(vx, function(vx.Volume(a), b)), function(a, b))
            np.testing.assert_array_equal(read(vx, function(-7, vx.Volume(b))), function(-7, b))


def test_whole_results_are_integers_or_an_error(vx):
    large = np.uint16(65_000) + A
    np.testing.assert_array_equal(read(vx, vx.Volume(large) * large), large.astype("u4") * large, strict=True)
    np.testing.assert_array_equal(read(vx, vx.Volume(np.int32([2**24 + 1, -5])) + 2), [2**24 + 3, -3])
    with pytest.raises(vx.InputError, match="do not fit int32"):
        (vx.Volume(np.int32([2**31 - 1])) + 1).read()


def test_long_formulas_and_many_inputs(vx):
    total, expected = vx.Volume(A), A.astype(float)
    for step in range(40):
        total, expected = (total + np.roll(B, step)) % 11, (expected + np.roll(B, step)) % 11
    for _ in range(40):
        total, expected = (total * total + 1) % 13, (expected * expected + 1) % 13
    np.testing.assert_array_equal(read(vx, total), expected)


def test_logic_is_of_masks_and_never_of_bits(vx):
    volume = vx.Volume(A)
    for function in (operator.and_, operator.or_, operator.xor):
        for other in (B > 4, vx.Volume(B) > 4, True, np.False_):
            expected = function(A > 3, np.asarray(other))
            np.testing.assert_array_equal(read(vx, function(volume > 3, other)), expected, strict=True)
            np.testing.assert_array_equal(read(vx, function(other, volume > 3)), expected, strict=True)
        with pytest.raises(TypeError, match="masks"):
            function(volume, 1)
    stored = vx.Volume(np.uint8(255) * (B > 4), kind="mask")
    np.testing.assert_array_equal(read(vx, volume * stored + (stored == 1)), (A + 1) * (B > 4))
    np.testing.assert_array_equal(read(vx, ~(volume == 1)), A != 1, strict=True)
    np.testing.assert_array_equal(read(vx, abs(-(+volume - 4))), abs(A - 4.0))


def test_shapes_broadcast_as_numpy_s_and_named_axes_by_name(vx):
    movie = RNG.integers(0, 99, (3, 4, 5, 6), np.int16)
    volume = vx.Volume(movie, axes="czyx")
    for other in (A, A[0], A[0, 0], A[:, :1, :1], movie[:, :1, :1, :1], A[0, 0].tolist(), movie.astype("i8")):
        np.testing.assert_array_equal(read(vx, volume - other), movie - np.array(other))
    np.testing.assert_array_equal(read(vx, vx.Volume(A) - volume), A - movie)
    np.testing.assert_array_equal(read(vx, vx.Volume(A).project() - vx.Volume(A)), A.max(0) - A)
    np.testing.assert_array_equal(read(vx, volume - volume.project(axis="y")), movie - movie.max(2, keepdims=True))
    np.testing.assert_array_equal(read(vx, vx.Volume(A) > xarray.DataArray(B.T, dims=list("xyz"))), A > B)
    np.testing.assert_array_equal(read(vx, pandas.DataFrame(B[0]) < vx.Volume(A[0])), B[0] < A[0])
    with pytest.raises(vx.InputError, match="6x5x3"):
        volume + A[1:]


def test_a_volume_has_no_truth_and_is_still_a_key_and_an_array(vx):
    volume = vx.Volume(A)
    for mistake in (lambda: bool(volume), lambda: 1 < volume < 5, lambda: volume == "a.tif"):
        with pytest.raises(TypeError):
            mistake()
    assert {volume: 1}[volume] == 1
    assert volume not in (None,)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(2 * volume == B)).read(), 2 * A == B)
    np.testing.assert_array_equal(np.maximum(volume, 4), np.maximum(A, 4), strict=True)
    assert np.sum(volume) == A.sum()
    total = B.copy()
    total += volume
    np.testing.assert_array_equal(total, A + B, strict=True)
    np.testing.assert_array_equal(A[volume > 4], A[A > 4])
