"""The harnesses that every case of cases.py goes through."""

import numpy as np
import pytest

from binding import VoxmillError
from cases import ALL_TYPES, CASES, assert_same_bits, samples

pytestmark = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def opencl_samples(case, context):
    """PoCL takes seconds to build each tuned kernel for each type, so it gets one integer type beside float."""
    on_gpu = "GPU" in context.devices()["devices"][0]["class"]
    return samples(case, 70, ALL_TYPES) if on_gpu else samples(case, 16, ("u2", "f4"))


def test_matches_its_oracle(case, cpu):
    for _, image, parameters, chain in samples(case, 42, awkward=False):
        result = cpu.wrap(image).apply(chain).read().reshape(image.shape)
        expected = np.array([[case.oracle(frame, **parameters) for frame in time] for time in image])
        if case.tolerance:
            assert result.dtype == np.float32
            assert np.abs(result - expected).max() <= case.tolerance * np.abs(image.astype(float)).max(), chain
        else:
            assert_same_bits(result, expected, chain)


def test_tuned_cpu_forms_equal_the_plain_one(case, cpu):
    for _, image, _, chain in samples(case, 21):
        volume = cpu.wrap(image).apply(chain)
        widest = cpu.library.probe_widest_isa()
        cpu.library.probe_set_forms(cpu.handle, 1, widest)
        plain = volume.read()
        for isa in range(widest + 1):
            cpu.library.probe_set_forms(cpu.handle, 0, isa)
            assert_same_bits(volume.read(), plain, f"{chain} with instruction set {isa}")


def test_both_opencl_forms_equal_the_cpu(case, cpu, opencl):
    for rng, image, _, chain in opencl_samples(case, opencl):
        expected = cpu.wrap(image).apply(chain).read()
        tile = ",".join(str(rng.integers(side // 3, side) + 1) for side in image.shape[:1:-1])
        for plain, tiles in ((0, None), (0, tile), (1, None)):
            opencl.library.probe_set_forms(opencl.handle, plain, 0)
            opencl.configure(tile=tiles)
            assert_same_bits(opencl.wrap(image).apply(chain).read(), expected, f"{chain}, plain {plain}, tile {tiles}")
    assert not [notice for notice in opencl.notices if "plain form" in notice or "failed" in notice]


def test_any_tiling_budget_and_thread_count_equal_none(case, cpu):
    tiled_by_budget = 0
    for rng, image, _, chain in samples(case, 21):
        volume = cpu.wrap(image).apply(chain)
        cpu.configure(tile=1 << 20, device_memory=None, threads=1)
        whole = volume.read()
        tile = ",".join(str(rng.integers(side // 8, side) + 1) for side in image.shape[:1:-1])
        cpu.configure(tile=tile, threads=rng.integers(1, 5))
        assert_same_bits(volume.read(), whole, f"{chain} in tiles of {tile}")

        # Converting the result keeps it from being written in place, so even one step needs buffers.
        cpu.configure(tile=None, device_memory=max(whole[(0,) * (whole.ndim - 3)].nbytes // 2, 256))
        try:
            assert_same_bits(volume.read(np.float64), whole.astype(np.float64), f"{chain} within a budget")
            tiled_by_budget += cpu.report()["tiles"] > cpu.report()["passes"] * image.shape[0] * image.shape[1]
        except VoxmillError as refusal:
            assert refusal.status == 4
            cpu.configure(device_memory=str(refusal).split("--device-memory ")[1])
            assert_same_bits(volume.read(np.float64), whole.astype(np.float64), f"{chain} within the least budget")
    assert tiled_by_budget >= 3
