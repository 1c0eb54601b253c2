"""Supervoxels: the reports that other tools failed, the meaning of each setting, and small budgets and cards."""

import itertools
import json

import numpy as np
import pytest
from scipy import ndimage

from binding import VoxmillError
from cases import assert_same_bits
from conftest import limited
from families.supervoxels import assert_numbered_pieces, by_first_voxel, slic
from test_card import MIB, on_card  # noqa: F401

RNG = np.random.default_rng(11)
NOISE = RNG.normal(2000, 300, (40, 50, 60)).astype(np.uint16)
BLOBS = ndimage.gaussian_filter(RNG.normal(size=(30, 41, 52)), 2).astype(np.float32)
METHODS = ("slic", "watershed")


def supervoxels(context, image, settings="", **options):
    return context.wrap(image, **options).apply(f"supervoxels {settings}").read()


def grid(shape, cell):
    cells = np.indices(shape) // np.reshape(cell, (-1, 1, 1, 1))
    return by_first_voxel(1 + np.ravel_multi_index(tuple(cells), shape))


def accuracy(labels, truth):
    """If each region took the commonest object in it."""
    shared = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(shared, (labels, truth), 1)
    return shared.max(axis=1).sum() / labels.size


@pytest.fixture(scope="module")
def foam():
    """Cells, and the membranes between them."""
    seeds = np.zeros((40, 48, 56), int)
    seeds.flat[np.random.default_rng(3).choice(seeds.size, 12, replace=False)] = np.arange(1, 13)
    cells = seeds[tuple(ndimage.distance_transform_edt(seeds == 0, return_indices=True)[1])]
    return cells, ndimage.maximum_filter(cells, 3) != ndimage.minimum_filter(cells, 3)


def test_a_constant_volume_is_a_grid_even_on_a_small_stack(voxmill, tmp_path):
    """DiamondLightSource/SuRVoS#106."""
    np.save(tmp_path / "in.npy", np.full((40, 40, 40), 7, np.float32))
    voxmill("supervoxels", "in.npy", "out.npy", "--cell-size", 20, **limited("RLIMIT_STACK", 256 << 10))
    assert_same_bits(np.load(tmp_path / "out.npy"), grid((40, 40, 40), 20), "eight cubes")


def test_every_side_up_to_two_cells_and_a_voxel(cpu):
    """DiamondLightSource/SuRVoS#46."""
    for shape in itertools.product(range(1, 8), repeat=3):
        image = NOISE[tuple(map(slice, shape))]
        assert_same_bits(supervoxels(cpu, image, "cell-size=3"), slic(image, cell_size=(3, 3, 3)), shape)


@pytest.mark.parametrize("settings", ["", "compactness=0.01", "cell-size=4 iterations=20", "method=watershed sigma=1"])
def test_every_label_is_one_piece(cpu, settings):
    """scikit-image/scikit-image#8295."""
    labels = supervoxels(cpu, NOISE, settings)
    assert labels.all()
    assert_numbered_pieces(labels)


@pytest.mark.parametrize("settings", ["", "sigma=1", "range=30,200", "method=watershed sigma=1"])
def test_the_type_of_the_values_does_not_matter(cpu, settings):
    """scikit-image/scikit-image#5512."""
    values = np.clip(BLOBS * 1000 + 128, 0, 255).astype(np.uint8)
    for dtype in ("u2", "i4", "f4"):
        assert_same_bits(supervoxels(cpu, values.astype(dtype), settings), supervoxels(cpu, values, settings), dtype)


def test_a_step_in_intensity_moves_a_boundary_as_the_distance_says(cpu):
    """Cell 1 is at 14.5 with intensity 0.3 and cell 0 at 4.5 with 0, so a dark voxel at x goes to cell 0 while
    (x - 4.5)^2 / 10^2 < (x - 14.5)^2 / 10^2 + 0.3^2 / compactness^2."""
    line = (np.arange(20) >= 17).astype(np.float32)[None, None]
    for compactness in (0.3, 0.42, 0.6, 2):
        labels = supervoxels(cpu, line, f"range=0,1 iterations=1 compactness={compactness}")
        assert (labels == 1).sum() == np.ceil(9.5 + 5 * 0.3**2 / compactness**2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 3, 4), (4, 5, 6)])
def test_a_flat_volume_smaller_than_a_cell_is_one_region(cpu, method, shape):
    assert (supervoxels(cpu, np.zeros(shape, np.uint8), f"method={method}") == 1).all()


def test_sums_past_32_bits_carry(cpu, opencl):
    image = np.where(RNG.random((48, 48, 96)) < 0.2, 40000, 65535).astype(np.uint16)
    expected = slic(image, cell_size=(48, 48, 48), compactness=2, iterations=2, range=(0, 65535))
    for context in (cpu, opencl):
        labels = supervoxels(context, image, "cell-size=48 compactness=2 iterations=2 range=0,65535")
        assert_same_bits(labels, expected, "two cells")


def test_distances_count_the_voxel_size(cpu):
    labels = supervoxels(cpu, BLOBS, "cell-size=4um", voxel_size="0.5,0.5,2um")
    assert_same_bits(labels, slic(BLOBS, cell_size=(8, 8, 2), sides=(0.5, 0.5, 2)), "anisotropic")
    assert not np.array_equal(labels, supervoxels(cpu, BLOBS, "cell-size=8,8,2"))


def test_one_hot_voxel_does_not_flatten_the_scale(cpu):
    hot = BLOBS.copy()
    hot[15, 20, 25] = 1e30
    assert accuracy(supervoxels(cpu, hot), supervoxels(cpu, BLOBS)) > 0.98
    assert accuracy(supervoxels(cpu, hot, "range=-1,1e30"), supervoxels(cpu, BLOBS)) < 0.7


def test_an_object_rarer_than_the_percentiles_still_shows(cpu):
    image = np.zeros((60, 60, 60), np.uint8)
    image[20:25, 20:25, 21:27] = 9
    assert accuracy(supervoxels(cpu, image, "cell-size=5"), image) == 1


def test_noise_gives_about_a_region_for_each_cell(cpu):
    """Hardly any piece has half a cell here."""
    for compactness in (0.2, 0.05):
        sizes = np.bincount(supervoxels(cpu, NOISE, f"compactness={compactness}").ravel())[1:]
        assert 60 <= len(sizes) <= 240
        assert sizes.max() < 10_000


@pytest.mark.parametrize("method", METHODS)
def test_only_nan_and_what_the_mask_leaves_out_are_0(cpu, method):
    image, mask = BLOBS.copy(), NOISE[:30, :41, :52] > 2100
    image[3:9, 5:30, 7], image[20, 20, 20:22] = np.nan, (np.inf, -np.inf)
    for inside in (mask, np.zeros_like(mask)):
        volumes = cpu.wrap(image), cpu.wrap(inside.astype(np.uint8))
        labels = cpu.apply("supervoxels", *volumes, mask="@1", method=method).read()
        assert np.array_equal(labels > 0, inside & ~np.isnan(image))
        assert_numbered_pieces(labels)


@pytest.mark.parametrize("boundaries", ["dark", "bright", "edges"])
def test_basins_follow_the_boundaries_that_are_named(cpu, foam, boundaries):
    cells, membranes = foam
    clean = {"dark": 100.0 - 60 * membranes, "bright": 60.0 * membranes, "edges": 40.0 * cells}[boundaries]
    image = (clean + np.random.default_rng(4).normal(0, 5, cells.shape)).astype(np.float32)
    labels = supervoxels(cpu, image, f"method=watershed sigma=1.5 boundaries={boundaries}")
    assert labels.max() < cells.size / 100
    assert accuracy(labels, cells) > 0.94
    assert_numbered_pieces(labels)


def test_edges_in_one_plane_divide_two_flat_halves(cpu):
    halves = np.repeat([[[0, 9]]], 20, axis=1).repeat(15, axis=2).astype(np.uint8)
    assert np.array_equal(supervoxels(cpu, halves, "method=watershed boundaries=edges"), 1 + halves // 9)


def test_smoothing_is_the_gaussian(cpu):
    smoothed = cpu.wrap(NOISE).apply("gaussian sigma=2,1,0.5").read()
    assert_same_bits(supervoxels(cpu, NOISE, "sigma=2,1,0.5"), supervoxels(cpu, smoothed), "smoothed")


def test_the_compactness_of_survos_gets_a_warning(cpu):
    supervoxels(cpu, BLOBS)
    assert not cpu.notices
    assert_same_bits(supervoxels(cpu, BLOBS[:, :40, :50], "compactness=20"), grid((30, 40, 50), 10), "a grid")
    assert "SuRVoS" in cpu.notices[0]


def test_a_setting_of_the_other_method_gets_a_warning(cpu):
    supervoxels(cpu, BLOBS, "method=watershed cell-size=5")
    assert "cell-size has no effect on the method watershed" in cpu.notices[0]


@pytest.mark.parametrize("settings", ["cell-size=0", "cell-size=1001", "compactness=0", "iterations=0", "range=5,1"])
def test_settings_past_their_limits_are_refused(cpu, settings):
    with pytest.raises(VoxmillError, match=settings.split("=")[0]):
        supervoxels(cpu, BLOBS, settings)


def test_a_mask_of_another_size_is_refused(cpu):
    with pytest.raises(VoxmillError, match="60x50x40"):
        cpu.apply("supervoxels", cpu.wrap(BLOBS), cpu.wrap(NOISE), mask="@1")


@pytest.mark.parametrize("settings", ["cell-size=3", "cell-size=20", "method=watershed sigma=1"])
def test_a_series_several_times_the_memory_spills_its_centres_and_pieces(voxmill, tmp_path, cpu, settings):
    image = np.random.default_rng(6).normal(size=(2, 1, 80, 100, 100)).astype(np.float32)
    np.save(tmp_path / "in.npy", image)
    options = "--axes", "t,c,z,y,x", "--memory", "1280K", "--threads", 2, "--report", "report.json"
    voxmill("run", "in.npy", "out.npy", f"supervoxels {settings}", *options)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["peak_host_bytes"] <= 1280 << 10 < report["scratch_disk_bytes"]
    assert_same_bits(np.load(tmp_path / "out.npy"), supervoxels(cpu, image, settings), settings)


@pytest.mark.parametrize(("cell", "sigma"), [(5, 1), (10, 0), (20, 0)])
def test_report_4_in_small(on_card, cell, sigma):  # noqa: F811
    """In one launch the card would take 0.18 s to visit each voxel."""
    chain = f"supervoxels cell-size={cell} sigma={sigma}"
    outcome = on_card(f"memory={MIB // 2} item_ns=1500 watchdog_ms=150", chain=chain, image=NOISE, device="gpu")
    assert outcome.report["recoveries"] == 0
    assert outcome.log["peak_bytes"] <= MIB // 2
    assert 0 < outcome.log["longest_ms"] < 150


def test_a_costly_phase_does_not_lengthen_the_launches_of_a_cheap_one(on_card):  # noqa: F811
    """Merging pieces takes strips, and painting them takes single voxels, for 0.67 s in one launch."""
    image = np.broadcast_to(np.uint8(7), (64, 256, 256))
    outcome = on_card("item_ns=160 watchdog_ms=500", chain="supervoxels iterations=1", image=image, device="gpu")
    assert outcome.report["recoveries"] == 0


@pytest.mark.parametrize("memory", [MIB, 64 * MIB])
def test_a_context_may_be_lost_in_any_step(on_card, memory):  # noqa: F811
    job = {"chain": "supervoxels iterations=2", "image": NOISE[:24], "device": "gpu"}
    launches = on_card(f"memory={memory}", **job).log["launches"]
    for launch in np.linspace(launches // 12, launches, 6, dtype=int):
        assert on_card(f"memory={memory} lose_at={launch}", **job).report["recoveries"] == 1
