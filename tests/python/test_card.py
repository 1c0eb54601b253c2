"""Small and failing cards, simulated by the OpenCL layer in tests/layer. Each test proves that its fault fired."""

import itertools
import json
from dataclasses import dataclass

import numpy as np
import pytest

from card import card_events
from cases import assert_close, assert_same_bits
from conftest import layer, pocl_devices

STACK = np.random.default_rng(5).integers(0, 4000, (24, 200, 260), dtype=np.uint16)
BLUR = "gaussian sigma=6,6,0"
WORKFLOW = "gaussian sigma=6,6,0 | threshold"
MIB = 1 << 20


@dataclass
class Outcome:
    status: int
    said: str
    log: dict  # the last number that the layer noted for each event
    report: dict | None


@pytest.fixture
def on_card(voxmill, tmp_path, cpu):
    """Runs a chain on the card. Whatever happens, the output is right or untouched, and nothing leaks."""

    def run(
        card,
        *options,
        chain=BLUR,
        image=STACK,
        device="prefer-gpu",
        status=0,
        output="out.npy",
        env=None,
        rounding=0,
        **of_input,
    ):
        log, report = tmp_path / "card.log", tmp_path / "report.json"
        report.unlink(missing_ok=True)
        np.save(tmp_path / "in.npy", image)
        (tmp_path / output).write_bytes(b"earlier")
        arguments = "in.npy", output, chain, "--force", "--report", report, "--device", device, *options
        arguments += tuple(f"--{name.replace('_', '-')}={value}" for name, value in of_input.items())
        done = voxmill("run", *arguments, env=layer(card, log) | (env or {}), status=status)
        events = card_events(log)
        assert events["live_objects"] == 0
        assert not list(tmp_path.glob("*.partial"))
        if done.returncode:
            assert (tmp_path / output).read_bytes() == b"earlier"
        else:
            result, expected = cpu.open(tmp_path / output).read(), cpu.wrap(image, **of_input).apply(chain).read()
            assert_close(result, expected, rounding, card) if rounding else assert_same_bits(result, expected, card)
        return Outcome(
            done.returncode, done.stderr, events, json.loads(report.read_text()) if report.exists() else None
        )

    return run


def test_a_small_card_is_planned_for_and_never_overrun(on_card):
    outcome = on_card(f"memory={4 * MIB}", chain=WORKFLOW)
    assert outcome.report["recoveries"] == 0
    assert outcome.report["device"] != "cpu"
    assert 0 < outcome.log["peak_bytes"] <= outcome.report["peak_device_bytes"] <= 3 * MIB


def test_no_buffer_takes_more_than_a_quarter_of_the_card(on_card):
    outcome = on_card(f"memory={16 * MIB}", "--tile", "260,200,24")
    assert "buffer_too_large" not in outcome.log
    assert outcome.report["tiles"] > 1


def test_a_budget_larger_than_the_card_is_cut_down(on_card):
    outcome = on_card(f"memory={4 * MIB}", "--device-memory", "1G")
    assert "less than --device-memory" in outcome.said
    assert outcome.report["recoveries"] == 0


def test_a_chain_of_five_steps_is_uploaded_once(on_card):
    chain = f"{BLUR} | maximum radius=1,1,0 | minimum radius=2,2,0 | top-hat radius=3,3,0 | threshold value=5"
    outcome = on_card(f"memory={4 * MIB}", chain=chain)
    assert outcome.report["tiles"] > 4
    assert STACK.nbytes <= outcome.log["uploaded_bytes"] < 1.01 * STACK.nbytes


def test_memory_held_by_others_halves_the_budget(on_card):
    outcome = on_card(f"memory={32 * MIB} held={31 * MIB}", chain=WORKFLOW, device="gpu")
    assert outcome.log["out_of_memory"]
    assert "another program may hold memory" in outcome.said
    assert outcome.report["recoveries"] >= 1


def test_a_full_card_is_left_by_auto_and_an_error_if_named(on_card):
    card = f"memory={32 * MIB} held={32 * MIB}"
    assert on_card(card, device="gpu", status=4).log["out_of_memory"]
    assert on_card(card).report["device"] == "cpu"


@pytest.mark.parametrize("limit", [64, 16])
def test_groups_keep_to_the_kernels_own_limit(on_card, limit):
    outcome = on_card(f"group={limit}", chain=WORKFLOW, image=STACK[:2])
    assert outcome.log["group_limited"] == outcome.log["largest_group"] == limit
    assert outcome.report["recoveries"] == 0
    assert ("plain variant" in outcome.said) == (limit == 16)


def test_launches_are_sliced_to_stay_clear_of_the_watchdog(on_card):
    """In one launch the card would take over a second for each axis."""
    outcome = on_card("item_ns=10000 watchdog_ms=500", "--tile", "260,200,24", device="gpu")
    assert 0 < outcome.log["longest_ms"] < 500
    assert outcome.log["launches"] > 10
    assert outcome.report["recoveries"] == 0


def test_a_watchdog_that_bites_leads_to_shorter_launches(on_card):
    outcome = on_card("item_ns=2000 watchdog_ms=25", "--tile", "260,200,8", image=STACK[:8], device="gpu")
    assert outcome.log["watchdog"] >= 25
    assert "shorter launches" in outcome.said


@pytest.mark.parametrize("output", ["out.npy", "out.nii.gz"])
def test_a_lost_context_redoes_only_unfinished_tiles(on_card, output):
    series = STACK.reshape(2, 2, 6, 200, 260)
    outcome = on_card("lose_at=70", "--tile", "260,100,1", image=series, device="gpu", output=output)
    assert outcome.log["lose_at"]
    assert (outcome.report["recoveries"], outcome.report["tiles"]) == (1, 48)
    assert outcome.log["uploaded_bytes"] < 1.5 * STACK.nbytes


def test_a_dead_device_is_left_by_auto_and_an_error_if_named(on_card):
    outcome = on_card("lose_at=30 dead=1", "--tile", "100,70,5")
    assert outcome.log["stayed_dead"]
    assert "finishing on" in outcome.said
    named = on_card("lose_at=3 dead=1", device="gpu", status=5)
    assert named.log["stayed_dead"]
    assert "--device cpu" in named.said


def test_a_tuned_kernel_that_does_not_build_gives_way_to_the_plain_one(on_card):
    on_card("", image=STACK[:1])  # so that the cache holds it
    outcome = on_card("fail_build=1", image=STACK[:1], device="gpu")
    assert outcome.log["fail_build"]
    assert "plain variant" in outcome.said


@pytest.mark.parametrize("fault", ["fail_allocation", "fail_launch", "lose_at", "fail_transfer", "spoil_transfer"])
def test_any_call_may_fail(on_card, fault):
    for n in itertools.count(1):
        outcome = on_card(
            f"{fault}={n}", "--tile", "260,20,1", chain=WORKFLOW, image=STACK[:2, :20], device="gpu", status=None
        )
        if fault not in outcome.log:
            break
        assert "failed while" in outcome.said
        assert outcome.report["recoveries"] >= 1 if outcome.status == 0 else outcome.status in (4, 5)
    assert n > 8


@pytest.mark.parametrize("memory", [32 * MIB, MIB])
def test_labels_survive_a_fault_in_any_pass(on_card, memory):
    """The next try has other tiles, or is on the CPU, and must not trust what the old tiles left."""
    chain = "voronoi-otsu spot-sigma=1 outline-sigma=1 | filter-labels min-size=40"
    task = {"chain": chain, "image": STACK[:3, :120]}
    launches = on_card(f"memory={memory}", **task).log["launches"]
    for index, launch in enumerate(np.linspace(1, launches * 0.95, 10).astype(int)):
        outcome = on_card(f"memory={memory} lose_at={launch} dead={index % 2}", **task)
        assert outcome.log["lose_at"]
        assert outcome.report["recoveries"] >= 1


def test_auto_prefers_a_discrete_gpu_to_an_integrated_one_listed_first(voxmill):
    two_devices = pocl_devices("basic pthread")
    listing = json.loads(voxmill("devices", "--json", env=layer("integrated=1") | two_devices).stdout)
    classes = [device["class"] for device in listing["devices"]]
    assert classes[listing["auto"]] == "discrete GPU"
    assert classes[-2:] == ["integrated GPU", "native CPU"]


def test_a_damaged_kernel_cache_is_rebuilt(on_card, tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    small = {"chain": "threshold value=9", "image": STACK[:1], "env": cache}
    on_card("", **small)
    entries = list((tmp_path / "cache" / "voxmill").glob("*.kernel"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:100])
    assert on_card("", **small).report["recoveries"] == 0
    assert sum(entry.stat().st_size > 100 for entry in entries) == 1  # the other is the self-test


@pytest.mark.parametrize("output", ["out.zarr", "out.h5", "out.ome.tif"])
def test_chunked_outputs_are_whole_after_a_recovery(voxmill, cpu, tmp_path, output):
    np.save(tmp_path / "in.npy", STACK)
    options = "--device", "prefer-gpu", "--chunk", "64,64,4", "--compression", "deflate", "--tile", "128,128,4"
    assert "finishing on" in voxmill("run", "in.npy", output, BLUR, *options, env=layer("lose_at=25 dead=1")).stderr
    assert_same_bits(cpu.open(tmp_path / output).read(), cpu.wrap(STACK).apply(BLUR).read(), output)
