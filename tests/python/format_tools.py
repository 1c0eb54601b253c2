"""What the tests of file formats share: seeded volumes, and checks that go through the library or the command."""

import json

import numpy as np
import pytest

from binding import VoxmillError

TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def volume(shape, dtype="u2", seed=0):
    """Values that use the whole range of an integer type."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return (random.standard_normal(shape) * 100).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype.newbyteorder("="), endpoint=True).astype(dtype)


def five(array, axes=None):
    """The array as t, c, z, y, x. Without `axes`, the leading ones are missing."""
    axes = axes or "tczyx"[5 - array.ndim :]
    named = "".join(axis for axis in "tczyx" if axis not in axes) + axes
    return array.reshape((1,) * (5 - array.ndim) + array.shape).transpose([named.index(axis) for axis in "tczyx"])


def assert_same(actual, expected):
    assert actual.dtype.newbyteorder("=") == expected.dtype.newbyteorder("=")
    np.testing.assert_array_equal(five(actual), five(expected))


def assert_reads(context, path, expected, **options):
    """The whole file, and then seeded boxes of it."""
    expected = five(expected)
    assert_same(context.open(path, **options).read(), expected)
    random = np.random.default_rng(expected.size)
    for _ in range(3):
        ends = [np.sort(random.choice(side + 1, 2, replace=False)) for side in expected.shape]
        t, c, z, y, x = (f"{first}:{end}" for first, end in ends)
        part = context.open(path, region=f"{x},{y},{z}", channel=c, time=t, **options).read()
        assert_same(part, expected[tuple(slice(*pair) for pair in ends)])


def assert_refused(context, path, words, status=3, **options):
    with pytest.raises(VoxmillError, match=words) as caught:
        context.open(path, **options).read()
    assert caught.value.status == status
    assert status != 3 or path.name.split(":")[0].split("{")[0] in str(caught.value)


def describe(voxmill, path, *options):
    return json.loads(voxmill("info", path, "--json", *options).stdout)


def assert_voxel_size(voxmill, path, size, unit):
    facts = describe(voxmill, path)
    assert facts["voxel_size"] == pytest.approx(size, rel=1e-5)
    assert facts["unit"] == unit


def truncate(path, keep):
    path.write_bytes(path.read_bytes()[:keep])
