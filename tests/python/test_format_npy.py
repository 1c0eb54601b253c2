"""NumPy's .npy, against NumPy."""

import numpy as np
import pytest

from format_tools import TYPES, assert_reads, assert_refused, assert_same, five, truncate, volume


@pytest.mark.parametrize(("order", "layout"), [("<", "C"), (">", "F")])
@pytest.mark.parametrize("dtype", TYPES)
def test_reads_every_type_and_order(cpu, tmp_path, dtype, order, layout):
    data = volume((2, 3, 4, 5, 6), order + dtype)
    np.save(tmp_path / "a.npy", np.asarray(data, order=layout))
    assert_reads(cpu, tmp_path / "a.npy", data)


@pytest.mark.parametrize("layout", "CF")
@pytest.mark.parametrize("axes", ["xyzc", "tzyx", "zcxy"])
def test_axes_name_the_dimensions(cpu, tmp_path, axes, layout):
    data = volume((35, 4, 40, 3))
    np.save(tmp_path / "a.npy", np.asarray(data, order=layout))
    assert_reads(cpu, tmp_path / "a.npy", five(data, axes), axes=axes)


@pytest.mark.parametrize("shape", [(2, 3, 4, 5, 6), (2, 1, 4, 5, 6), (1, 1, 1, 5, 6)])
def test_writes_c_order_without_single_channels_or_times(cpu, tmp_path, shape):
    data = volume(shape, "f2")
    cpu.wrap(data).write(tmp_path / "a.npy")
    assert_same(np.load(tmp_path / "a.npy"), data.reshape([side for side in shape[:2] if side > 1] + list(shape[2:])))


@pytest.mark.parametrize("keep", [8, 40, -1])
def test_a_truncated_file_is_refused(cpu, tmp_path, keep):
    np.save(tmp_path / "a.npy", volume((3, 4, 5)))
    truncate(tmp_path / "a.npy", keep)
    assert_refused(cpu, tmp_path / "a.npy", "truncated")


@pytest.mark.parametrize(("data", "words"), [(np.zeros((2, 2), complex), "real"), (np.zeros((0, 2)), "no voxels")])
def test_what_is_no_image_is_refused(cpu, tmp_path, data, words):
    np.save(tmp_path / "a.npy", data)
    assert_refused(cpu, tmp_path / "a.npy", words)
