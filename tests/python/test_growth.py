"""Awkward shapes and tight budgets: mazes, single lines, and many threads."""

import json

import numpy as np
import pytest
from scipy import ndimage

from conftest import SANITIZED, limited


def maze(side, seed):
    """Corridors one voxel wide, with a few rooms in which a frontier widens."""
    rng = np.random.default_rng(seed)
    mask = np.zeros((side, side), bool)
    mask[::2] = mask[1::4, -1] = mask[3::4, 0] = True
    for y, x in rng.integers(0, side - 24, (2, 2)):
        mask[y : y + 24, x : x + 24] = True
    return mask


def grow(labels, mask):
    steps = [np.ones((3,) * mask.ndim), ndimage.generate_binary_structure(mask.ndim, 1)]
    while True:
        before = labels
        for step in steps:
            labels = np.where(mask & (labels == 0), ndimage.grey_dilation(labels, footprint=step), labels)
        if np.array_equal(labels, before):
            return labels


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_voronoi_otsu_shares_a_maze_as_synchronous_steps_do(cpu, depth, seed):
    mask = np.stack([maze(70, seed)] * depth)
    image, seeds = mask * np.float32(100), np.zeros(mask.shape, int)
    for number, (y, x) in enumerate([(0, 0), (68, 31), (30, 50)], 1):
        image[0, y, x], seeds[0, y, x] = 101, number
    expected = grow(seeds, mask)
    for tile in (None, "32,32,2"):
        cpu.configure(tile=tile)
        labels = cpu.wrap(image).apply("voronoi-otsu spot-sigma=0 outline-sigma=0").read()
        assert len(np.unique(labels * 4 + expected)) == len(np.unique(labels)) == 4


@pytest.mark.parametrize("connectivity", [6, 26])
def test_watershed_of_a_maze_is_the_same_by_frontier_in_tiles_and_on_opencl(cpu, opencl, connectivity):
    mask = maze(70, 0)[None].astype("u1")
    heights = np.random.default_rng(0).integers(0, 3, mask.shape).astype("u1")
    seeds = np.zeros_like(mask)
    seeds[0, 0, 0], seeds[0, 68, 31] = 1, 2
    results = []
    for context, tile in ((opencl, None), (cpu, None), (cpu, "8,8,1")):
        context.configure(tile=tile)
        inputs = map(context.wrap, (heights, seeds, mask))
        results.append(context.apply("watershed", *inputs, mask="@2", connectivity=connectivity).read())
    assert np.array_equal(results[0] > 0, mask > 0)
    assert np.array_equal(results[0], results[1]) and np.array_equal(results[0], results[2])


@pytest.mark.parametrize("shape", [(-1, 1, 1), (1, -1, 1)])
@pytest.mark.parametrize("tile", [None, "64"])
def test_a_line_along_y_or_z_is_filtered_as_any_volume_is(cpu, opencl, shape, tile):
    line = np.random.default_rng(0).integers(0, 999, 300).astype("u2").reshape(shape)
    for step in ("gaussian sigma=2", "maximum radius=20", "mean radius=3"):
        expected = cpu.wrap(np.repeat(line, 2, 2)).apply(step).read()[..., :1]
        for context in (cpu, opencl):
            context.configure(tile=tile)
            assert np.array_equal(context.wrap(line).apply(step).read(), expected)


def test_a_budget_too_small_for_all_threads_runs_on_fewer(voxmill, tmp_path):
    data = np.random.default_rng(0).random((20, 64, 64), "f4")
    np.save(tmp_path / "in.npy", data)
    options = ("--sigma", 3, "--memory", "4M", "--report", "run.json")
    assert "of 128 threads" in voxmill("gaussian", "in.npy", "out.npy", *options, "--threads", 128).stderr
    assert json.loads((tmp_path / "run.json").read_text())["peak_host_bytes"] <= 4 << 20
    assert np.allclose(np.load(tmp_path / "out.npy"), ndimage.gaussian_filter(data, 3, mode="nearest"), atol=1e-5)


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer reserves terabytes of addresses")
@pytest.mark.parametrize(("megabytes", "threads"), [(300, 2), (600, 128)])
def test_a_limited_address_space_runs_on_fewer_threads(voxmill, tmp_path, megabytes, threads):
    mask = np.random.default_rng(0).random((128, 256, 256)) > 0.9
    np.save(tmp_path / "in.npy", mask)
    limit = limited("RLIMIT_AS", megabytes << 20)
    done = voxmill("label", "in.npy", "out.npy", "--threads", threads, "--connectivity", 6, **limit)
    assert "warning" not in done.stderr
    assert np.load(tmp_path / "out.npy").max() == ndimage.label(mask)[1]


@pytest.mark.parametrize(("connectivity", "in_one_plane"), [(4, 6), (8, 26)])
def test_watershed_with_connectivity_4_or_8_floods_each_plane_alone(cpu, connectivity, in_one_plane):
    rng = np.random.default_rng(0)
    heights, seeds = rng.integers(0, 9, (3, 12, 14), "u1"), rng.integers(1, 99, (3, 12, 14), "u1")
    seeds[rng.random(seeds.shape) > 0.03] = 0

    def flood(index, neighbours):
        return cpu.apply("watershed", cpu.wrap(heights[index]), cpu.wrap(seeds[index]), connectivity=neighbours).read()

    assert np.array_equal(flood(..., connectivity), np.concatenate([flood(z, in_one_plane) for z in range(3)]))


@pytest.mark.parametrize("width", [170, 192])
@pytest.mark.parametrize("connectivity", [4, 8, 6, 26])
def test_a_flood_over_open_ground_is_the_same_along_lines(cpu, opencl, connectivity, width):
    """A few seeds have far to go, so OpenCL takes rounds of lines, which the CPU never does."""
    rng = np.random.default_rng(connectivity)
    image = rng.integers(0, 4, (9, 150, width), "u1") + 9 * (rng.random((9, 150, width)) < 0.2).astype("u1")
    seeds = np.zeros(image.shape, "u4")
    seeds[:, 3, 5], seeds[:, 140, 20], seeds[:, 70, 160] = 1, 2, 3
    ours, theirs = (
        c.apply("watershed", c.wrap(image), c.wrap(seeds), connectivity=connectivity) for c in (opencl, cpu)
    )
    assert np.array_equal(ours.read(), theirs.read())
