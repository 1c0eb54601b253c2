"""What the rank filters, the mean and the variance promise beyond agreeing with their oracles on random images."""

import numpy as np
import pytest

from binding import VoxmillError
from cases import assert_same_bits
from families import rank

NAN = np.nan


@pytest.fixture(params=["cpu", "opencl"])
def run(request):
    context = request.getfixturevalue(request.param)
    return lambda image, chain: context.wrap(image).apply(chain).read().reshape(image.shape)


def test_the_hats_keep_a_line_one_pixel_high(run):
    image = np.zeros((1, 5, 7), np.uint16)
    image[0, 2] = 10
    assert_same_bits(run(image, "top-hat radius=0,1,0"), image, "bright")
    assert_same_bits(run(10 - image, "bottom-hat radius=0,1,0"), image, "dark")
    assert not run(image, "top-hat radius=1,0,0").any()


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "u4", "f4"])
def test_a_median_of_radius_10(run, dtype):
    image = np.random.default_rng(1).integers(0, 2**32, (6, 30, 8)).astype(dtype)
    expected = rank.median(image, radius=(10, 10, 10), border="nearest")
    assert_same_bits(run(image, "median radius=10"), expected, dtype)


def test_a_median_that_jumps_across_the_whole_range_down_long_columns(run):
    rng = np.random.default_rng(2)
    image = (rng.integers(0, 900, (1, 1100, 5)) + 64_000 * (np.arange(1100) // 3 % 2)[:, None]).astype(np.uint16)
    for radius in (2, 40):
        expected = rank.median(image, radius=(1, radius, 0), border="reflect")
        assert_same_bits(run(image, f"median radius=1,{radius},0 border=reflect"), expected, radius)


def test_the_median_takes_nan_as_the_greatest(run):
    row = np.array([[[1, NAN, 3, 2, -NAN, NAN, 5, 5]]], np.float32)
    np.testing.assert_array_equal(run(row, "median radius=1,0,0").ravel(), [1, 3, 3, 3, NAN, NAN, 5, 5])


def test_the_mode_takes_the_lowest_of_ties_and_keeps_large_labels_apart(run):
    top = 2**32 - 1
    row = np.array([[[top, top - 1, top - 2, top, top, 0]]], np.uint32)
    assert run(row, "mode radius=1,0,0").ravel().tolist() == [top, top - 2, top - 2, top, top, 0]


def test_the_mode_joins_both_zeros_and_all_nans(run):
    row = np.array([[[-1, 0.0, -0.0, NAN, 7, -NAN, NAN]]], np.float32)
    np.testing.assert_array_equal(run(row, "mode radius=1,0,0").ravel(), [-1, 0, 0, 0, NAN, NAN, NAN])


def test_a_mode_among_many_values_down_long_columns(run):
    image = np.random.default_rng(3).integers(0, 3000, (2, 300, 3)).astype(np.uint16)
    expected = rank.mode(image, radius=(4, 10, 2), border="mirror")
    assert_same_bits(run(image, "mode radius=4,10,2 border=mirror"), expected, "noise")


@pytest.mark.parametrize("radius", [1, 5, 50])
def test_the_mean_of_a_constant_is_that_constant(run, radius):
    assert (run(np.full((1, 40, 70), 1001, np.uint16), f"mean radius={radius}") == 1001).all()


@pytest.mark.parametrize("radius", [3, 20])
@pytest.mark.parametrize("outlier", [NAN, np.inf, 1e30])
def test_an_outlier_changes_only_the_means_that_hold_it(run, radius, outlier):
    image = np.ones((1, 90, 90), np.float32)
    image[0, 40, 45] = outlier
    expected = np.ones_like(image)
    expected[0, 40 - radius : 41 + radius, 45 - radius : 46 + radius] = outlier / (2 * radius + 1) ** 2
    np.testing.assert_allclose(run(image, f"mean radius={radius}"), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", ["box", "sphere"])
@pytest.mark.parametrize(("dtype", "offset"), [("f4", 3e4), ("f4", 3e6), ("u2", 3e4), ("u4", 4e9)])
def test_the_variance_is_accurate_far_from_zero(run, shape, dtype, offset):
    image = np.random.default_rng(4).normal(offset, 3, (9, 20, 20)).astype(dtype)
    expected = rank.variance(image, radius=(3, 3, 3), border="nearest", shape=shape)
    np.testing.assert_allclose(run(image, f"variance radius=3 shape={shape}"), expected, rtol=1e-5)


def test_the_variance_is_zero_on_flat_ground_beside_a_cliff(run):
    image = np.full((8, 8, 30), 0.1, np.float32)
    image[..., 15:] = 12345.678
    result = run(image, "variance radius=2")
    assert not result[..., :13].any()
    assert not result[..., 17:].any()
    assert (result[..., 13:17] > 0).all()


@pytest.mark.parametrize(
    ("chain", "words"),
    [
        ("median radius=102", "box of radius 102,102,102 is past the limit of 2"),
        ("mean radius=102 shape=sphere", "sphere of radius 102,102,102 is past the limit of 2"),
        ("mode radius=25", "132651 voxels, past mode's limit of 131072"),
    ],
)
def test_a_neighbourhood_past_its_limit_is_refused_at_once(cpu, chain, words):
    with pytest.raises(VoxmillError, match=words):
        cpu.wrap(np.zeros((2, 2, 2), np.uint8)).apply(chain)


@pytest.mark.parametrize(("operation", "warns"), [("mean", True), ("variance", True), ("mode", False)])
def test_averaging_labels_draws_a_warning(cpu, operation, warns):
    cpu.apply("phantom", size="16,16,4", kind="nuclei-labels").apply(f"{operation} radius=1").read()
    assert any("holds labels" in notice for notice in cpu.notices) == warns
