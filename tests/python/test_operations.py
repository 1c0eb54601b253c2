"""The harnesses that every case of families/ goes through."""

from functools import partial

import numpy as np
import pytest

from binding import VoxmillError
from cases import ALL_TYPES, assert_a_box_equals_the_whole, assert_parts_equal_the_whole, assert_same_bits, samples
from conftest import SANITIZED
from families import all_cases

pytestmark = pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
EACH_TYPE = len(ALL_TYPES) * (1 if SANITIZED else 3)  # samples; the test of tilings shows the sanitizers more shapes


def opencl_samples(case, context):
    """PoCL takes seconds to build each tuned kernel for each type, so it gets one integer type beside float."""
    on_gpu = "GPU" in context.devices()["devices"][0]["class"]
    return samples(case, 42, ALL_TYPES) if on_gpu else samples(case, 16, ("u2", "f4"))


def any_tile(sample, volume, parts):
    size = sample.images[0].shape[:1:-1] if volume.is_table else volume.size[:3]
    return ",".join(str(sample.rng.integers(side // parts, side) + 1) for side in size)


def test_matches_its_oracle(case, cpu):
    for sample in samples(case, 2 * EACH_TYPE, awkward=False):
        volume, expected = sample.apply(cpu), sample.expected()
        result = volume.read() if volume.is_table else volume.read().reshape(volume.size[::-1])
        if case.check:
            case.check(result, expected, sample)
        elif case.tolerance:
            assert (result.dtype, result.shape) == (np.float32, expected.shape), sample
            largest = np.abs(sample.images[0].astype(float)).max()
            assert np.abs(result - expected).max() <= case.tolerance * largest, sample
        else:
            assert result.shape == expected.shape, sample
            assert_same_bits(result, expected, sample)


def test_tuned_cpu_variants_equal_the_plain_one(case, cpu):
    for sample in samples(case, 21):
        volume = sample.apply(cpu)
        widest = cpu.library.probe_widest_isa()
        cpu.library.probe_set_variants(cpu.handle, 1, widest)
        plain = volume.read()
        for isa in range(widest + 1):
            cpu.library.probe_set_variants(cpu.handle, 0, isa)
            assert_same_bits(volume.read(), plain, f"{sample} with instruction set {isa}")


def test_both_opencl_variants_equal_the_cpu(case, cpu, opencl):
    for sample in opencl_samples(case, opencl):
        expected = sample.apply(cpu).read()
        volume = sample.apply(opencl)
        for plain, tile in ((0, None), (0, any_tile(sample, volume, 3)), (1, None)):
            opencl.library.probe_set_variants(opencl.handle, plain, 0)
            opencl.configure(tile=tile)
            assert_same_bits(volume.read(), expected, f"{sample}, plain {plain}, tile {tile}")
    assert not [notice for notice in opencl.notices if "plain variant" in notice or "failed" in notice]


def test_any_tiling_budget_and_thread_count_equal_none(case, cpu):
    tiled_by_budget = 0
    for index, sample in enumerate(samples(case, 21)):
        volume = sample.apply(cpu)
        if volume.is_table or index % 2:  # an array is read in place, which hides a step that needs more than it says
            volume = sample.apply(cpu, "maximum radius=0")
        cpu.configure(tile=1 << 20, device_memory=None, threads=1)
        whole, wide = volume.read(), volume.read(np.float64)
        tiles = cpu.report()["tiles"]
        tile = any_tile(sample, volume, 8)
        cpu.configure(tile=tile, threads=sample.rng.integers(1, 5))
        assert_same_bits(volume.read(), whole, f"{sample} in tiles of {tile}")

        # Converting the result keeps it from being written in place, so even one step needs buffers.
        cpu.configure(tile=None, device_memory=max(int(np.prod(volume.size[:3])) * volume.dtype.itemsize // 2, 256))
        try:
            result = volume.read(np.float64)
        except VoxmillError as refusal:
            assert refusal.status == 4
            cpu.configure(device_memory=str(refusal).split("--device-memory ")[1])
            result = volume.read(np.float64)
        assert_same_bits(result, wide, f"{sample} within a budget")
        tiled_by_budget += cpu.report()["tiles"] > tiles
    assert tiled_by_budget >= 3 or not case.needs_buffers


def test_any_box_and_any_parts_equal_the_whole(case, cpu, tmp_path):
    for sample in samples(case, EACH_TYPE):
        make = partial(sample.apply, cpu, "maximum radius=0")
        assert_parts_equal_the_whole(make, sample.rng, tmp_path, sample)
        if not (volume := make()).is_table:
            assert_a_box_equals_the_whole(volume, sample.rng, sample)
