"""Scratch volumes that are packed in bricks, or computed again, where the budget has no room for them whole."""

import json

import numpy as np
import pytest

from cases import assert_same_bits
from conftest import layer

NUCLEI = "top-hat radius=3 | voronoi-otsu spot-sigma=2"


def results_of(report):
    return [one["result"] for one in report["plan"]]


def patchy(dtype, shape):
    """Zeros, constants, little noise and every bit, in blocks that do not follow the bricks."""
    rng, limits = np.random.default_rng(3), np.iinfo(dtype)
    anything = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    kinds = [
        0,
        0,
        limits.max,
        limits.min,
        anything,
        anything % 5,
        limits.max - anything % 100,
        anything * (anything % 2),
    ]
    z, y, x = np.indices(shape[-3:])
    return np.choose((z // 13 * 5 + y // 50 * 3 + x // 90) % len(kinds), [np.asarray(kind, dtype) for kind in kinds])


def stored_and_read_in_other_tiles(context, image, **options):
    """The copy is stored, since a reduction and two boxes of each tile need it."""
    copy = context.wrap(image, **options).apply("maximum radius=0")
    return context.apply("calc", copy, copy.apply("flip axis=y | threshold"), expr="where(b, a, a)", b="@1")


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("u2", (21, 150, 201)), ("i1", (2, 2, 19, 100, 133)), ("i4", (1, 500, 501)), ("u4", (5, 200, 333))],
)
@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_any_integers_come_back_whole(request, device, dtype, shape):
    context, image = request.getfixturevalue(device), patchy(dtype, shape)
    widest = context.library.probe_widest_isa() if device == "cpu" else 0
    for plain, isa in [(1, 0), *((0, isa) for isa in range(widest + 1))]:
        context.library.probe_set_variants(context.handle, plain, isa)
        context.library.probe_always_pack(context.handle)
        context.configure(tile=None if plain else "96,64,8")
        assert_same_bits(stored_and_read_in_other_tiles(context, image).read(), image, f"plain {plain}, set {isa}")
        assert "packed" in results_of(context.report())


@pytest.mark.parametrize(
    "chain", ["voronoi-otsu spot-sigma=2", "threshold | fill-holes | label", "supervoxels", "local-maxima radius=2"]
)
def test_loops_seams_and_lookups_work_on_packed_volumes(cpu, chain):
    image = cpu.apply("phantom", size="150,130,40").read()
    expected = cpu.wrap(image).apply(chain).read()
    cpu.library.probe_always_pack(cpu.handle)
    cpu.configure(tile="64,32,16")
    assert_same_bits(cpu.wrap(image).apply(chain).read(), expected, chain)
    assert "packed" in results_of(cpu.report())


@pytest.mark.linux
def test_volumes_that_pack_worse_than_expected_are_stored_whole_where_there_is_no_disk(cpu):
    image = np.random.default_rng(0).integers(1 << 32, size=(32, 256, 256), dtype="u4")
    cpu.library.probe_always_pack(cpu.handle)
    cpu.configure(memory="18M", scratch="/dev/shm", threads=1)
    assert_same_bits(stored_and_read_in_other_tiles(cpu, image, kind="labels").read(), image, "noise")
    assert [notice for notice in cpu.notices if "continuing without packing" in notice]


@pytest.mark.parametrize(("card", "memory", "most_up", "most_down"), [("6G", "12G", 4, 0), ("2G", "6G", 6, 1)])
def test_a_laptop_plans_to_move_a_large_stack_only_a_few_times(voxmill, tmp_path, card, memory, most_up, most_down):
    stack = np.lib.format.open_memmap(tmp_path / "in.npy", "w+", np.uint16, (512, 2048, 2048)).nbytes
    chain = "top-hat radius=16 | voronoi-otsu spot-sigma=4 | measure image=input"
    options = "--device-memory", card, "--memory", memory, "--device", "gpu", "--dry-run", "--report", "report.json"
    shown = voxmill("run", "in.npy", "out.csv", chain, *options, env=layer(f"units=30 memory={8 << 30}")).stdout
    report = json.loads((tmp_path / "report.json").read_text())
    assert 2 * stack < report["uploaded_bytes"] <= most_up * stack
    assert report["downloaded_bytes"] <= most_down * stack
    assert report["scratch_disk_bytes"] == 0
    assert all(words in shown for words in ("-> packed", "transfers:     about", "time:          roughly"))


@pytest.fixture
def nuclei(voxmill, tmp_path):
    voxmill("phantom", "in.npy", "--size", "250,230,70")
    voxmill("run", "in.npy", "expected.npy", NUCLEI)

    def run(*options, card="", exact=True):
        line = "run", "in.npy", "out.npy", NUCLEI, "--force", "--report", "report.json", "--device", "gpu", *options
        voxmill(*line, env=layer(f"units=30 {card}"))
        if exact:
            assert (tmp_path / "out.npy").read_bytes() == (tmp_path / "expected.npy").read_bytes()
        return json.loads((tmp_path / "report.json").read_text())

    return run


def test_the_dry_run_foresees_the_peaks_and_the_transfers(nuclei):
    budgets = "--device-memory", "20M", "--memory", "60M"
    report, planned = nuclei(*budgets), nuclei(*budgets, "--dry-run", exact=False)
    assert "packed" in results_of(report)
    for key in ("peak_device_bytes", "peak_host_bytes"):
        assert report[key] <= planned[key]
    for key in ("uploaded_bytes", "downloaded_bytes", "read_bytes"):
        assert planned[key] == pytest.approx(report[key], rel=0.1)


def test_what_the_card_cannot_hold_goes_on_to_ram_and_the_disk(nuclei):
    report = nuclei("--device-memory", "5M", "--memory", "6M")
    assert "packed" in results_of(report)
    assert 0 < report["scratch_disk_bytes"] <= report["most_scratch_disk_bytes"]
    assert report["peak_device_bytes"] <= 5 << 20
    assert report["peak_host_bytes"] <= 6 << 20


@pytest.mark.parametrize("fault", ["lose_at=150", "fail_allocation=12", "spoil_transfer=40"])
def test_packed_volumes_are_computed_again_after_a_fault(nuclei, fault):
    assert nuclei("--device-memory", "20M", "--memory", "60M", card=fault)["recoveries"] == 1


def test_a_budget_that_leaves_only_halos_is_warned_of(voxmill, tmp_path):
    np.lib.format.open_memmap(tmp_path / "in.npy", "w+", np.uint16, (100, 400, 400))
    line = "run", "in.npy", "out.npy", "median radius=10", "--threads", 1, "--dry-run", "--memory"
    least = voxmill(*line, "64K", status=4).stderr.split("--memory ")[1].split(";")[0].strip()
    assert "More memory would be far quicker" in voxmill(*line, least).stderr
    assert "More memory" not in voxmill(*line, "100M").stderr


@pytest.mark.linux
def test_without_a_disk_the_least_budget_that_is_named_does_without_one(voxmill, tmp_path):
    np.lib.format.open_memmap(tmp_path / "in.npy", "w+", np.uint16, (100, 400, 400))
    line = "run", "in.npy", "out.npy", "voronoi-otsu", "--scratch", "/dev/shm", "--dry-run", "--memory"
    least = voxmill(*line, "64K", status=4).stderr.split("--memory ")[1].split(";")[0].strip()
    assert "scratch disk:  0 bytes" in voxmill(*line, least).stdout
