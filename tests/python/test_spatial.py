"""Clusters, TFCE and smoothing of many maps over a mask, and what is particular to the operation tfce."""

import ctypes

import numpy as np
import pytest
from scipy import ndimage

from binding import VoxmillError
from cases import assert_same_bits, pick
from families.tfce import REACH, assert_close, brute_force

KINDS = {"extent": 1, "mass": 2, "tfce": 3}


class Support(ctypes.Structure):
    _fields_ = (("size", ctypes.c_int64 * 3), ("count", ctypes.c_int64), ("voxels", ctypes.c_void_p))


class Scoring(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        ("two_sided", ctypes.c_bool),
        ("neighbours", ctypes.c_int),
        ("threshold", ctypes.c_double),
        ("inclusive", ctypes.c_bool),
        ("height_power", ctypes.c_double),
        ("extent_power", ctypes.c_double),
        ("step_count", ctypes.c_int),
        ("steps", ctypes.POINTER(ctypes.c_double)),
    )


def scoring(kind, neighbours=6, two_sided=False, threshold=0, inclusive=False, powers=(2, 0.5), steps=()):
    held = (ctypes.c_double * len(steps))(*steps)
    return Scoring(KINDS[kind], two_sided, neighbours, threshold, inclusive, *powers, len(steps), held)


def call(context, function, mask, maps, *arguments):
    voxels = np.flatnonzero(mask).astype(np.uint32)
    support = Support(mask.shape[::-1], len(voxels), voxels.ctypes.data)
    volume = context.wrap(maps) if isinstance(maps, np.ndarray) else maps
    return context.volume(function, ctypes.byref(support), *arguments, volume.handle, holds=volume.holds)


def scores(context, mask, maps, how):
    return call(context, "probe_score", mask, maps, ctypes.byref(how), 0)


def peaks(context, mask, maps, scorings):
    return call(context, "probe_score", mask, maps, (Scoring * len(scorings))(*scorings), len(scorings))


def smoothed(context, mask, maps, sigma):
    return call(context, "probe_smooth", mask, maps, (ctypes.c_double * 3)(*sigma))


def spread(mask, row):
    volume = np.full(mask.shape, np.nan)
    volume[mask] = row
    return volume


def clusters(volume, how):
    result = np.zeros(volume.shape)
    for side in (volume, -volume)[: 1 + how.two_sided]:
        inside = (side >= how.threshold if how.inclusive else side > how.threshold) & (result == 0)
        labels, _ = ndimage.label(inside, ndimage.generate_binary_structure(3, REACH[how.neighbours]))
        weights = side[inside] if how.kind == KINDS["mass"] else None
        result[inside] = np.bincount(labels[inside], weights)[labels[inside]]
    return result


def expected_scores(mask, maps, how):
    def one(y):
        volume = spread(mask, maps[y])
        if how.kind != KINDS["tfce"]:
            return clusters(volume, how)
        words = ("no" if how.step_count else "yes", "yes" if how.two_sided else "no")
        step = how.steps[y % how.step_count] if how.step_count else None
        return np.abs(brute_force(volume, how.neighbours, *words, step, how.height_power, how.extent_power))

    return np.array([one(y)[mask] for y in range(len(maps))])


def any_study(seed, shape=(9, 14, 37), count=5):
    """A ragged mask that may reach the faces of its grid, and maps that are rough or smooth, with ties and NaN."""
    rng = np.random.default_rng(seed)
    mask = ndimage.gaussian_filter(rng.normal(size=shape), pick(rng, 0.5, 2)) > pick(rng, -9, -0.03, 0.03)
    fields = [ndimage.gaussian_filter(rng.normal(size=shape), pick(rng, 0, 1, 2))[mask] for _ in range(count)]
    maps = np.array([field / field.std() for field in fields], np.float32)
    maps[1] = np.round(2 * maps[1]) / 2
    maps[rng.random(maps.shape) < 0.02] = np.nan
    return rng, mask, maps


def any_scorings(rng, exact=True):
    def shape():
        return pick(rng, 6, 18, 26), pick(rng, False, True)

    return [
        scoring("extent", *shape(), pick(rng, 0.5, 1, 2.3), pick(rng, False, True)),
        scoring("tfce", *shape(), powers=pick(rng, (2, 0.5), (2, 1), (1.5, 0.7)), steps=(0.25, 0.1, 0.07)),
        scoring("mass", *shape(), pick(rng, 0.5, 1, 2.3), pick(rng, False, True)),
        *[scoring("tfce", *shape())] * exact,
    ]


def results(context, mask, maps, scorings):
    each = [scores(context, mask, maps, how).read()[0] for how in scorings]
    return np.hstack([*each, peaks(context, mask, maps, scorings).read()[0]])


@pytest.mark.parametrize("seed", range(12))
def test_scores_match_labelling_and_peaks_are_their_maxima(cpu, seed):
    exact = seed % 2 == 1
    rng, mask, maps = any_study(seed, (4, 6, 21) if exact else (9, 14, 37))
    scorings = any_scorings(rng, exact)
    highest = peaks(cpu, mask, maps, scorings).read()[0]
    for column, how in enumerate(scorings):
        found = scores(cpu, mask, maps, how).read()[0]
        assert_close(found, expected_scores(mask, maps, how), column)
        assert_same_bits(highest[:, column], found.max(axis=1), column)


def awkward_study(seed):
    rng, mask, maps = any_study(seed, (12, 20, 45), 9)
    maps[2] *= 1000
    maps[3, ::97] = rng.choice([np.inf, -np.inf, 3e38, 1e-42, -0.0], maps[3, ::97].size)
    maps[4] = np.nan
    maps[5] = 3
    return rng, mask, maps


@pytest.mark.parametrize("seed", range(3))
def test_variants_tiles_threads_and_devices_give_the_same_bits(cpu, opencl, seed):
    rng, mask, maps = awkward_study(seed)
    scorings, sigma = any_scorings(rng), (1.5, pick(rng, 0, 9), 0.8)

    def everything(context):
        return np.hstack([results(context, mask, maps, scorings), smoothed(context, mask, maps, sigma).read()[0]])

    expected = everything(cpu)
    forms = [(cpu, 1, 0), *((cpu, 0, isa) for isa in range(cpu.library.probe_widest_isa() + 1))]
    for context, plain, isa in [*forms, (opencl, 0, 0), (opencl, 1, 0)]:
        context.library.probe_set_variants(context.handle, plain, isa)
        context.configure(tile=f"1,{rng.integers(1, 10)},1", threads=rng.integers(1, 5))
        assert_same_bits(everything(context), expected, (plain, isa))
    assert not [notice for notice in opencl.notices if "plain variant" in notice or "failed" in notice]


def test_more_maps_than_one_batch_keep_their_steps(cpu, opencl):
    mask = np.ones((1, 1, 3), bool)
    maps = np.random.default_rng(0).uniform(0, 2, (7, 3)).astype(np.float32)
    maps[6] *= 200
    how = scoring("tfce", steps=np.linspace(0.1, 0.3, 7))
    expected = np.tile(expected_scores(mask, maps, how), (1300, 1))
    for context in (cpu, opencl):
        context.configure(tile=1 << 20)
        assert_close(scores(context, mask, np.tile(maps, (1300, 1)), how).read()[0], expected, context)


@pytest.mark.parametrize("levels", [1024, 1025, 1026, 3000])
def test_stepped_sums_hold_on_both_sides_of_the_kernels_last_level(cpu, levels):
    volume = np.float32([[[0.3, 1, 0.7, 0.1, 0.9, -1, 0.5]]]) * levels
    for powers in ({}, {"height_power": 0.5}, {"height_power": 8, "extent_power": 4}):
        result = cpu.apply("tfce", cpu.wrap(volume), step=1, **powers).read()
        assert_close(result, brute_force(volume, step=1, **powers), powers)


def test_a_peak_a_billion_steps_high_nears_the_integral_and_spares_the_rest(cpu):
    mask, maps = np.ones((1, 1, 7), bool), np.float32([[1e8, 0, np.inf, 0.25, 0, 3e38, np.nan]])
    found = scores(cpu, mask, maps, scoring("tfce", steps=[0.1])).read()[0, 0]
    np.testing.assert_allclose(found, [1e24 / 3, 0, np.inf, 2**0.5 * 0.1 * (0.1**2 + 0.2**2), 0, np.inf, 0], rtol=1e-6)


@pytest.mark.parametrize("step", [0, -1, np.inf, np.nan])
def test_a_step_that_is_not_positive_and_finite_gives_zeros(cpu, step):
    assert not scores(cpu, np.ones((1, 1, 2), bool), np.float32([[1, 2]]), scoring("tfce", steps=[step])).read().any()


def test_mass_neither_wraps_nor_loses_small_clusters(cpu):
    volume = np.zeros((40, 50, 60), np.float32)
    volume[2:] = 12345.678
    volume[0, 0, :9] = [1e-40, 2e-40, 0, 1e38, 2e38, 0, 3e38, 3e38, 1]
    volume[0, 2, :2] = [np.inf, 1]
    mask, how = np.ones(volume.shape, bool), scoring("mass")
    with np.errstate(over="ignore"):
        expected = clusters(volume.astype(float), how).astype(np.float32)
    assert_same_bits(scores(cpu, mask, volume.reshape(1, -1), how).read(), expected, "mass")


def test_a_long_winding_slope_is_one_cluster(cpu):
    path = np.zeros((1, 401, 400), np.float32)
    rows = np.arange(201 * 401, dtype=np.float32).reshape(201, 401) + 1
    path[0, ::2] = rows[:, :400]
    path[0, 2::4] = path[0, 2::4, ::-1].copy()
    path[0, 1::4, -1], path[0, 3::4, 0] = rows[:-1:2, 400], rows[1::2, 400]
    for volume in (path, path[:, ::-1]):
        found = scores(cpu, np.ones(path.shape, bool), volume.reshape(1, -1), scoring("extent")).read()
        assert np.array_equal(found.reshape(path.shape), (volume > 0) * np.count_nonzero(path))


@pytest.mark.parametrize("sigma", [(1, 1, 1), (2.5, 0, 0.7), (30, 30, 30), (0, 0, 0)])
def test_smoothing_is_a_normalised_convolution(cpu, sigma):
    _, mask, maps = any_study(7)
    maps = maps**2 + 1

    def blur(volume):
        return ndimage.gaussian_filter(volume, sigma[::-1], mode="constant")[mask]

    for row, found in zip(maps, smoothed(cpu, mask, maps, sigma).read()[0], strict=True):
        volume = spread(mask, row)
        weight = np.where(np.isnan(row), np.nan, blur(1.0 - np.isnan(volume)))
        np.testing.assert_allclose(found, blur(np.nan_to_num(volume)) / weight, rtol=1e-6)


@pytest.mark.parametrize(
    ("how", "words"),
    [
        (scoring("mass", threshold=-1), "threshold is -1, but must be 0 or more"),
        (scoring("tfce", powers=(9, 0.5)), "H = 9 and E = 0.5, but H must be from 0 to 8"),
        (scoring("extent", neighbours=7), "6, 18 or 26 neighbours, not 7"),
    ],
)
def test_a_scoring_out_of_range_is_refused(cpu, how, words):
    with pytest.raises(VoxmillError, match=words):
        scores(cpu, np.ones((1, 1, 1), bool), np.float32([[1]]), how)


@pytest.mark.parametrize(
    ("line", "expected"),
    [([0, 2, 2, 0], [0, 3.771236, 3.771236, 0]), ([0, 2, 1, 0], [0, 2.804738, 0.471405, 0]), ([3], [9])],
)
def test_exact_tfce_of_a_line_is_its_integral(voxmill, tmp_path, line, expected):
    np.save(tmp_path / "in.npy", np.float32([[line]]))
    voxmill("tfce", "in.npy", "out.npy", "--exact")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy").ravel(), expected, atol=1e-6)


def test_tfce_refuses_a_useless_step_and_a_frame_past_its_limit(cpu):
    image = cpu.wrap(np.ones((2, 2, 2), np.float32))
    for parameters, words in (({"step": 0}, "must be above 0"), ({"step": 1, "exact": "yes"}, "either step or exact")):
        with pytest.raises(VoxmillError, match=words):
            cpu.apply("tfce", image, **parameters)
    with pytest.raises(VoxmillError, match=r"1100x1000x1000 is past the limit"):
        cpu.apply("tfce", cpu.apply("phantom", size="1100,1000,1000"))


def test_tfce_says_when_a_frame_has_nothing_to_enhance(cpu):
    frames = np.float32([1, -1]).reshape(2, 1, 1, 1, 1)
    assert cpu.apply("tfce", cpu.wrap(frames), two_sided="yes").read().all()
    assert not cpu.notices
    assert not cpu.apply("tfce", cpu.wrap(frames)).read()[1].any()
    assert "only zeros for 1 of the 2 frames" in cpu.notices[0]


def test_a_map_too_big_for_the_card_is_enhanced_on_the_host(cpu, opencl):
    volume = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(40, 50, 60)), 2).astype(np.float32)
    opencl.configure(device_memory="1M")
    found = opencl.apply("tfce", opencl.wrap(volume)).read()
    assert_same_bits(found, cpu.apply("tfce", cpu.wrap(volume)).read(), "on the host")
    assert opencl.report()["peak_device_bytes"] <= 1 << 20
