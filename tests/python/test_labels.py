"""Labels and tables: inputs that broke other tools, published results, long objects, small budgets and bad input."""

import json

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage import measure

from binding import VoxmillError, read_table
from cases import assert_same_bits

RNG = np.random.default_rng(7)


@pytest.fixture(params=["cpu", "opencl"])
def context(request):
    return request.getfixturevalue(request.param)


def same_partition(a, b):
    pairs = np.unique(np.stack([a.ravel(), b.ravel()]), axis=1)
    return ((a > 0) == (b > 0)).all() and pairs.shape[1] == len(np.unique(a)) == len(np.unique(b))


def snake(side):
    """One path that covers half of a plane."""
    mask = np.zeros((1, side, side), np.uint8)
    mask[0, ::2] = mask[0, 1::4, -1] = mask[0, 3::4, 0] = 1
    return mask


def test_voxels_past_the_integers_of_a_float_stay_apart(context):
    mask = np.zeros((256, 256, 257), np.uint8)
    mask[2, 0, 256] = mask[4, 0, 256] = 1
    labels = context.wrap(mask).apply("label").read()
    assert (labels[2, 0, 256], labels[4, 0, 256], labels.sum()) == (1, 2, 3)


@pytest.mark.large
def test_the_ends_of_a_volume_past_two_billion_voxels_are_two_objects(voxmill, tmp_path):
    mask = np.lib.format.open_memmap(tmp_path / "ends.npy", "w+", np.uint8, (1291,) * 3)
    mask[0, 0, 0] = mask[-1, -1, -1] = 1
    mask.flush()
    voxmill("run", "ends.npy", "ends.csv", "label | measure", "--device", "auto")
    table = read_table(tmp_path / "ends.csv")
    assert table[["label", "voxels", "centroid_x", "centroid_z"]].tolist() == [(1, 1, 0, 0), (2, 1, 1290, 1290)]


def test_eroding_keeps_256_labels(context):
    mask = np.tile(np.pad(np.ones((1, 7, 7), np.uint8), ((0, 0), (1, 1), (1, 1))), (1, 16, 16))
    assert context.wrap(mask).apply("label | erode-labels radius=2 | measure").read()["voxels"].tolist() == [9] * 256


@pytest.mark.parametrize(("connectivity", "count"), [(26, 2), (8, 2), (6, 3), (4, 3)])
def test_diagonal_neighbours_join_only_when_asked(context, connectivity, count):
    mask = np.array([[[0, 1, 0], [1, 0, 0], [1, 0, 1]]], np.uint8)
    assert context.wrap(mask).apply(f"label connectivity={connectivity}").read().max() == count


@pytest.mark.parametrize("corner", [(0, 0, 0), (0, 0, 1), (0, 1, 0), (0, 1, 1)])
def test_opposite_corners_join_across_tiles_of_one_voxel(context, corner):
    mask = np.zeros((2, 2, 2), np.uint8)
    mask[corner] = mask[tuple(1 - np.array(corner))] = 1
    context.configure(tile=1)
    np.testing.assert_array_equal(context.wrap(mask).apply("label").read(), mask)
    assert context.report()["plan"][0]["tiles"] == 8


def test_a_long_object_takes_no_more_passes_or_tiles_than_short_ones(cpu):
    cpu.configure(tile="32,32,1")
    tiles = []
    for mask in (snake(255), snake(255) * (np.arange(255) % 8 > 2).astype(np.uint8)):
        np.testing.assert_array_equal(cpu.wrap(mask).apply("label").read(), ndimage.label(mask)[0])
        tiles.append(cpu.report()["tiles"])
    assert tiles[0] == tiles[1]


def test_a_flood_follows_a_snake_through_many_tiles(context):
    mask = snake(47)
    seeds = np.zeros_like(mask)
    seeds[0, 0, 0], seeds[0, -1, 0] = 2, 1
    volumes = [context.wrap(array) for array in (mask, seeds, mask)]
    whole = context.apply("watershed", *volumes, mask="@2").read()
    assert abs(int((whole == 1).sum()) - int((whole == 2).sum())) <= 1
    np.testing.assert_array_equal(whole > 0, mask)
    context.configure(tile="8,8,1")
    assert_same_bits(context.apply("watershed", *volumes, mask="@2").read(), whole, "in tiles")


def test_tables_spill_within_the_budget_and_change_nothing(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", (RNG.random((48, 96, 128)) < 0.15).astype(np.uint8))
    chain = "label connectivity=6 | filter-labels max-size=5 | relabel order=position | measure image=in.npy"
    voxmill("run", "in.npy", "roomy.csv", chain)
    voxmill("run", "in.npy", "tight.csv", chain, "--memory", "1500K", "--threads", 2, "--report", "tight.json")
    report = json.loads((tmp_path / "tight.json").read_text())
    assert report["peak_host_bytes"] <= 1500 << 10
    assert report["scratch_disk_bytes"] > 10 << 20
    assert (tmp_path / "tight.csv").read_bytes() == (tmp_path / "roomy.csv").read_bytes()
    sizes = np.bincount(ndimage.label(np.load(tmp_path / "in.npy"))[0].ravel())[1:]
    np.testing.assert_array_equal(read_table(tmp_path / "tight.csv")["voxels"], sizes[sizes <= 5])


def test_a_time_lapse_is_measured_in_batches(cpu):
    series = ndimage.gaussian_filter(RNG.random((7, 2, 12, 40, 40), np.float32), (0, 0, 1, 1, 1))
    table = cpu.apply(
        "measure", cpu.wrap(series, channel=0).apply("voronoi-otsu"), cpu.wrap(series, channel=1), image="@1"
    )
    whole = table.read()
    assert np.unique(whole["t"]).tolist() == list(range(7))
    cpu.configure(memory="1500K", threads=1)
    assert_same_bits(table.read(), whole, "in batches")
    assert cpu.report()["batches"] > 1


def test_physical_columns_name_their_unit_and_match_scikit_image(cpu):
    z, y, x = np.ogrid[-12:13, -20:21, -30:31]
    labels = (((x + y) / 24) ** 2 + ((y - z) / 9) ** 2 + (z / 7) ** 2 < 1).astype(np.uint8)
    (row,) = cpu.wrap(labels, voxel_size="0.2,0.3,1um").apply("measure").read()
    (region,) = measure.regionprops(labels, spacing=(1, 0.3, 0.2))
    names = ("volume_um3", "centroid_z_um", "centroid_y_um", "centroid_x_um", "axis_major_um", "axis_minor_um")
    expected = (region.area, *region.centroid, region.axis_major_length, region.axis_minor_length)
    np.testing.assert_allclose([row[name] for name in names], expected, rtol=1e-9)
    (row,) = cpu.wrap(np.ones((2, 3, 4), np.uint8), voxel_size="1,10,100nm").apply("measure").read()
    assert row["surface_area_nm2"] == 2 * (4 * 30 + 30 * 200 + 200 * 4)


def test_intensities_leave_out_nan_and_keep_a_small_spread_on_a_large_mean(cpu):
    image = (1e6 + RNG.random((3, 20, 20))).astype(np.float32)
    labels = np.ones(image.shape, np.uint8)
    labels[0, 0, 0] = 2
    image[0, 0, :2] = np.nan
    table = cpu.apply("measure", cpu.wrap(labels), cpu.wrap(image), image="@1").read()
    np.testing.assert_allclose(table["std"], [np.nanstd(image.astype(float)), np.nan], rtol=1e-10)
    assert any("2 voxels of the image are NaN" in notice for notice in cpu.notices)


@pytest.mark.parametrize("size", ["0.13,0.13,0.3", "0.1083333,0.2,1.7320508"])
def test_physical_distances_match_scipy(context, size):
    mask = (RNG.random((20, 30, 70)) > 0.002).astype(np.uint8)
    volume = context.wrap(mask, voxel_size=f"{size}um")
    expected = ndimage.distance_transform_edt(mask, [float(side) for side in size.split(",")][::-1])
    np.testing.assert_allclose(volume.apply("distance units=physical").read(), expected, rtol=3e-7)
    finest = min(map(float, size.split(",")))
    np.testing.assert_allclose(volume.apply("distance").read(), expected / finest, rtol=3e-7)
    counted = volume.apply("distance units=voxels").read()
    np.testing.assert_allclose(counted, ndimage.distance_transform_edt(mask), rtol=2e-7)
    assert not context.notices


@pytest.mark.parametrize("zeros", [1, 5, 60])
def test_distances_to_few_zeros_match_scipy(context, zeros):
    """Some lines are searched, and others take their envelope."""
    mask = np.ones((141, 203, 110), np.uint8)
    mask.flat[np.random.default_rng(zeros).integers(mask.size, size=zeros)] = 0
    expected = ndimage.distance_transform_edt(mask)
    np.testing.assert_allclose(context.wrap(mask).apply("distance").read(), expected, rtol=2e-7)


def test_distances_past_65535_voxels_are_right(cpu):
    mask = np.ones((1, 100_000, 3), np.uint8)
    mask[0, 0, 0] = 0
    np.testing.assert_allclose(cpu.wrap(mask).apply("distance").read(), ndimage.distance_transform_edt(mask), rtol=2e-7)


def test_every_ball_has_one_seed_in_its_distance_map(cpu):
    z, y, x = np.ogrid[:16, :16, :16]
    centres, radii = 7 + RNG.integers(2, size=(40, 3)) / 2, RNG.integers(3, 7, 40)
    balls = np.concatenate(
        [(z - c[0]) ** 2 + (y - c[1]) ** 2 + (x - c[2]) ** 2 < r**2 for c, r in zip(centres, radii, strict=True)]
    )
    seeds = cpu.wrap(balls.astype(np.uint8)).apply("distance | local-maxima").read()
    assert seeds.reshape(40, -1).sum(1).tolist() == [1] * 40


def test_islands_without_a_seed_are_counted(cpu):
    image = np.zeros((1, 30, 60), np.float32)
    image[0, 5:10, 5:10] = image[0, 5:10, 20:25] = image[0, 20:25, 40:45] = 10
    image[0, 22, 42] = 11
    for tile in (None, "7,7,1"):
        cpu.configure(tile=tile)
        assert cpu.wrap(image).apply("voronoi-otsu spot-sigma=0 outline-sigma=0").read().sum() == 25
        assert "2 islands" in " ".join(cpu.notices)
        cpu.notices.clear()


@pytest.mark.parametrize(
    ("image", "chain", "status", "words"),
    [
        (np.full((1, 2, 2), 1.5, np.float32), "measure", 3, "holds 1.5"),
        (np.full((1, 2, 2), 2.0**24 + 1), "measure", 3, "--type uint32"),
        (np.full((1, 2, 2), -3, np.int16), "relabel", 3, "holds -3"),
        (np.ones((1, 2, 2), np.uint8), "measure | label", 2, "a table where it needs an image"),
        (np.ones((1, 2, 2), np.uint8), "distance units=physical", 2, "--voxel-size"),
        (np.ones((1, 2, 2), np.uint8), "filter-labels", 2, "needs min-size"),
        (np.ones((1, 2, 2), np.uint8), "filter-labels min-size=9 max-size=2", 2, "more than max-size"),
    ],
)
def test_mistakes_are_named(cpu, image, chain, status, words):
    with pytest.raises(VoxmillError, match=words) as refusal:
        cpu.wrap(image).apply(chain).read()
    assert refusal.value.status == status


@pytest.mark.parametrize(
    ("value", "chain", "words"),
    [(1, "distance", "no zeros"), (0, "measure", "no labels"), (1, "filter-labels min-size=9", "dropped every label")],
)
def test_empty_results_are_said(cpu, value, chain, words):
    cpu.wrap(np.full((1, 2, 2), value, np.uint8)).apply(chain).read()
    assert words in " ".join(cpu.notices)


def test_inputs_of_other_sizes_are_refused_with_both(cpu):
    with pytest.raises(VoxmillError, match=r"the image .* is 5x3x2, but the first input .* is 4x3x2"):
        cpu.apply("measure", cpu.wrap(np.ones((2, 3, 4), "u1")), cpu.wrap(np.ones((2, 3, 5), "u1")), image="@1")


def test_blobs_give_the_published_counts(cpu, shared_data):
    blobs = cpu.open(shared_data / "microscopy" / "blobs.tif")
    assert blobs.apply("voronoi-otsu spot-sigma=3.5 outline-sigma=1").read().max() == 66
    assert blobs.apply("gaussian sigma=1 | threshold | label").read().max() == 62


def test_imagej_s_mask_and_labels_are_reproduced(cpu, shared_data):
    folder = shared_data / "microscopy"
    mask = cpu.open(folder / "mini_blobs.tif").apply("threshold")
    np.testing.assert_array_equal(mask.read()[0], tifffile.imread(folder / "mini_blobs_otsu_imagej.tif") > 0)
    labels = mask.apply("label | filter-labels drop-border=yes | relabel").read()[0]
    np.testing.assert_array_equal(labels, tifffile.imread(folder / "mini_blobs_labels_imagej.tif"))


def test_clesperanto_s_cells_are_reproduced_in_47_of_48_frames(cpu, shared_data):
    folder = shared_data / "microscopy"
    published = tifffile.imread(folder / "cells_2d_time_labels.tif")
    cells = cpu.open(folder / "cells_2d_time.tif", axes="t,y,x")
    labels = cells.apply("voronoi-otsu spot-sigma=5 outline-sigma=3").read().reshape(published.shape)
    assert sum(map(same_partition, labels, published)) >= 47
