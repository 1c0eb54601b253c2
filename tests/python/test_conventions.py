"""What operations and conversions do at the edges of their definitions."""

import itertools

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from binding import TYPES, VoxmillError
from cases import ALL_TYPES, assert_same_bits
from families import thresholds

RNG = np.random.default_rng(7)
STACK = (RNG.normal(500, 60, (6, 30, 40)) + 400 * (RNG.random((6, 30, 40)) < 0.2)).astype(np.uint16)


def run(context, image, chain, **options):
    return context.wrap(image, **options).apply(chain).read()


def test_top_hat_keeps_a_one_pixel_line(cpu):
    image = np.zeros((1, 5, 9), np.uint8)
    image[0, 2] = 10
    assert_same_bits(run(cpu, image, "top-hat radius=0,1,0"), image, "the line")


def test_rank_filters_pass_over_nan(cpu):
    row = np.array([1, np.nan, 3, np.nan, np.nan, np.nan], np.float32)
    np.testing.assert_array_equal(run(cpu, row, "maximum radius=1").ravel(), [1, 3, 3, 3, np.nan, np.nan])
    np.testing.assert_array_equal(run(cpu, row, "erode radius=1").ravel(), [1, 1, 3, 3, np.nan, np.nan])


def test_nan_spreads_no_further_than_the_gaussian_reaches(cpu):
    image = np.ones((1, 41, 41), np.float32)
    image[0, 20, 20] = np.nan
    assert np.isnan(run(cpu, image, "gaussian sigma=1")).sum() == 9 * 9


def test_a_derivative_along_z_matches_scipy(cpu):
    expected = ndimage.gaussian_filter(STACK.astype(float), 1.5, order=(1, 0, 2), mode="nearest")
    np.testing.assert_allclose(run(cpu, STACK, "gaussian sigma=1.5 order=2,0,1"), expected, atol=1e-4)


def test_a_length_with_a_unit_goes_by_the_voxel_size(cpu):
    physical = run(cpu, STACK, "gaussian sigma=500nm | maximum radius=1um", voxel_size="0.25,0.25,1um")
    assert_same_bits(physical, run(cpu, STACK, "gaussian sigma=2,2,0.5 | maximum radius=4,4,1"), "in voxels")
    with pytest.raises(VoxmillError, match=r"voxel size .* unknown"):
        run(cpu, STACK, "gaussian sigma=0.5um")


def test_a_series_has_one_threshold_for_each_channel(cpu):
    series = np.array([[STACK * (1 + t) + 3000 * c for c in range(2)] for t in range(3)], np.uint16)
    cpu.configure(tile="40,7,4")
    mask = run(cpu, series, "threshold scope=series")
    for c in range(2):
        np.testing.assert_array_equal(mask[:, c], series[:, c] > thresholds.threshold_value(series[:, c], "otsu"))


def test_a_hot_voxel_gets_a_warning_and_range_cures_it(cpu):
    image = STACK.astype(np.float32)
    image[0, 0, 0] = 1e6
    run(cpu, image, "threshold")
    assert any("outliers" in notice for notice in cpu.notices)
    cpu.notices.clear()
    mask = run(cpu, image, f"threshold range={STACK.min()},{STACK.max()}")
    np.testing.assert_array_equal(mask, image > thresholds.threshold_value(STACK.astype(np.float32), "otsu"))
    assert not any("outliers" in notice for notice in cpu.notices)


def test_thresholds_leave_out_nan_and_count_it(cpu):
    image = STACK.astype(np.float32)
    image[1, :2] = np.nan
    for method in ("otsu", "mean"):
        expected = image > thresholds.threshold_value(image[~np.isnan(image)], method)
        np.testing.assert_array_equal(run(cpu, image, f"threshold method={method}"), expected)
    assert any("80 voxels are NaN" in notice for notice in cpu.notices)


@pytest.mark.parametrize("value", [7, np.nan])
def test_a_featureless_image_gives_an_empty_mask_and_a_warning(cpu, value):
    for method in ("otsu", "yen", "li", "triangle", "isodata", "mean"):
        cpu.notices.clear()
        assert not run(cpu, np.full((2, 3, 4), value, np.float32), f"threshold method={method}").any()
        assert any("no contrast" in notice for notice in cpu.notices)


def rounded(values, dtype):
    """In Python's integers, which are exact at any size."""
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        wide = values.astype(float)
        return np.where(np.isfinite(wide), np.clip(wide, -largest, largest), wide).astype(dtype)
    limits = np.iinfo(dtype)
    return np.array([0 if v != v else round(min(max(v, limits.min), limits.max)) for v in values.tolist()], dtype)


def edge_values(dtype):
    edges = [
        sign * 2**bits + step for sign in (1, -1) for bits in (0, 7, 8, 15, 16, 24, 31, 32, 63) for step in (-1, 0)
    ]
    if dtype.kind != "f":
        return np.array([v for v in edges if np.iinfo(dtype).min <= v <= np.iinfo(dtype).max], dtype)
    with np.errstate(over="ignore"):
        return np.array([*edges, 0.5, 1.5, 2.5, -0.5, 254.5, 255.5, 1e-7, 1e300, np.nan, -np.inf], float).astype(dtype)


def test_conversion_on_the_host_rounds_to_even_and_saturates(cpu):
    for source, target in itertools.product(TYPES, TYPES):
        values = edge_values(source)
        np.testing.assert_array_equal(cpu.wrap(values).read(target).ravel(), rounded(values, target), f"{source}")


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_conversion_in_a_kernel_does_the_same(request, device):
    context = request.getfixturevalue(device)
    for source, target in itertools.product(map(np.dtype, ALL_TYPES), repeat=2):
        values = edge_values(source)
        context.library.probe_set_variants(context.handle, device == "opencl", 0)
        result = context.wrap(values).apply("maximum radius=0").read(target)
        np.testing.assert_array_equal(result.ravel(), rounded(values, target), f"{source}")


@pytest.mark.parametrize("chain", [None, "maximum radius=0"])
def test_what_a_conversion_loses_is_said(cpu, chain):
    def notices(values):
        cpu.notices.clear()
        volume = cpu.wrap(np.array(values, np.float32))
        (volume.apply(chain) if chain else volume).read(np.uint8)
        return " ".join(cpu.notices)

    assert notices([1, 2]) == notices([0, 0]) == ""
    assert "2 voxels lie outside" in notices([-1, 5, 300])
    assert "1 NaN voxels" in notices([np.nan, 5])
    assert "all zeros" in notices([0.1, 0.4])


def test_wide_types_are_narrowed_with_a_warning_or_refused(cpu):
    assert_same_bits(
        run(cpu, STACK.astype(np.int64), "maximum radius=1"), run(cpu, STACK.astype(np.int32), "maximum radius=1"), ""
    )
    assert any("int64" in notice for notice in cpu.notices)
    with pytest.raises(VoxmillError, match="as large as") as error:
        run(cpu, np.array([1, 2**40]), "maximum radius=1")
    assert error.value.status == 3


def test_otsu_reproduces_published_results(cpu, shared_data):
    folder = shared_data / "microscopy"
    cpu.open(folder / "blobs.tif").apply("threshold").read()
    assert "otsu threshold: 120" in cpu.notices
    mask = cpu.open(folder / "mini_blobs.tif").apply("threshold").read()
    np.testing.assert_array_equal(mask[0] > 0, tifffile.imread(folder / "mini_blobs_otsu_imagej.tif") > 0)
