"""One frame shared among several processes or GPUs, pass by pass."""

import json
import re
import subprocess
import time

import numpy as np
import pytest
import zarr

from cases import assert_close
from conftest import BUILD, command_environment, layer, pocl_devices
from test_parts import contents, leftovers

NUCLEI = "gaussian sigma=1 | threshold | label | measure image=input"
OPTICS = "na=1.2 wavelength=520nm ni=1.33 model=gaussian"


@pytest.fixture(autouse=True)
def stack(voxmill):
    voxmill("phantom", "in.tif", "--size", "96,80,40", "--voxel-size", "0.1,0.1,0.3um")


@pytest.fixture
def side_by_side(tmp_path):
    """Starts parts of a job, each of which does all passes."""

    def start(line, part, parts, *more):
        words = [BUILD / "voxmill", *line, "--part", f"{part}/{parts}", "--pass", "all", "--threads", "1", *more]
        environment = command_environment(VOXMILL_DEVICE="cpu")
        return subprocess.Popen(words, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True)

    return start


def ended(processes):
    said = [process.communicate()[1] for process in processes]
    assert not any(process.returncode for process in processes), said
    return "".join(said)


def values(path):
    return zarr.open(path, mode="r")["0"][:]


@pytest.mark.parametrize(
    "chain",
    [
        "top-hat radius=5 | voronoi-otsu spot-sigma=3",
        "gaussian sigma=1 | threshold | fill-holes | split",
        "threshold | distance",
        "supervoxels",
        "predict model=cells.vxmodel",
        "predict model=voxels.vxmodel",
    ],
)
def test_parts_with_other_tiles_and_budgets_give_the_same_bits(voxmill, side_by_side, tmp_path, chain):
    if model := re.search(r"(\w+)\.vxmodel", chain):
        voxmill("phantom", "truth.npy", "--size", "96,80,40", "--kind", "nuclei-labels")
        strokes = np.zeros((40, 80, 96), np.uint8)
        strokes[::13] = 1 + (np.load(tmp_path / "truth.npy")[::13] > 0)
        np.save(tmp_path / "strokes.npy", strokes)
        cells = ("--method", "slic") if model[1] == "cells" else ("--method", "voxels")
        voxmill("train", "in.tif", "strokes.npy", model[0], "--scales", 1, *cells)
    voxmill("run", "in.tif", "whole.zarr", chain, "--chunk", "32,32,16")
    line = "run", "in.tif", "out.zarr", chain, "--chunk", "32,32,16"
    settings = (), ("--tile", "32,32,16"), ("--memory", "24M")
    ended([side_by_side(line, part, 3, *own) for part, own in enumerate(settings)])
    voxmill("finish", "out.zarr")
    assert contents(tmp_path / "out.zarr") == contents(tmp_path / "whole.zarr")
    assert not leftovers(tmp_path)


@pytest.mark.parametrize(
    "method",
    ["rl-fast iterations=6", "rl tolerance=0.01", "rl-tv iterations=3", "rl-wb", "wiener", "gold iterations=3"],
)
def test_deconvolution_agrees_to_rounding_and_stops_at_the_same_iteration(voxmill, side_by_side, tmp_path, method):
    chain = f"deconvolve {OPTICS} method={method}"
    alone = voxmill("run", "in.tif", "whole.zarr", chain).stderr
    said = ended([side_by_side(("run", "in.tif", "out.zarr", chain), part, 3) for part in range(3)])
    voxmill("finish", "out.zarr")
    assert_close(values(tmp_path / "out.zarr"), values(tmp_path / "whole.zarr"), 1e-5)
    assert re.findall(r"\d+ iterations", said) == re.findall(r"\d+ iterations", alone)


@pytest.mark.linux
@pytest.mark.parametrize("number", range(6))
def test_parts_that_are_killed_in_any_pass_go_on(voxmill, side_by_side, tmp_path, number):
    """In odd passes all die, as when a whole job is cancelled."""
    line = "run", "in.tif", "out.csv", "voronoi-otsu | measure image=input"
    voxmill("run", "in.tif", "whole.csv", line[-1])
    parts = [side_by_side(line, part, 3, "--tile", "24,24,8") for part in range(2)]
    for earlier in range(number):
        while "must wait" in voxmill(*line, "--part", "2/3", "--pass", earlier, status=None).stderr:
            time.sleep(0.01)
    while number and not (tmp_path / f"out.csv.parts/voxmill-notes/0.pass{number - 1}.done").exists():
        time.sleep(0.001)
    time.sleep(0.004)
    for part in range(1 + number % 2):
        parts[part].kill()
        parts[part].communicate()
        parts[part] = side_by_side(line, part, 3)
    ended([*parts, side_by_side(line, 2, 3)])
    voxmill("finish", "out.csv")
    assert contents(tmp_path / "out.csv") == contents(tmp_path / "whole.csv")


def test_a_pass_waits_for_those_before_and_damage_is_named(voxmill, tmp_path):
    line = "run", "in.tif", "out.csv", "median radius=1 | threshold | label | measure"
    voxmill(*line, "--part", "0/2", "--pass", 0)
    assert "which part 1 has not done" in voxmill(*line, "--part", "0/2", "--pass", 1, status=3).stderr
    assert "--pass all" in voxmill("finish", "out.csv", status=3).stderr
    assert "parts was 2" in voxmill(*line, "--dry-run", "--workers", 3, status=2).stderr
    voxmill(*line, "--dry-run", "--workers", 2)
    voxmill(*line, "--part", "1/2", "--pass", 0)
    voxmill(*line[:-1], line[-1].replace("=1", "=2"), "--part", "0/2", "--pass", 1, status=2)
    for part in range(2):
        voxmill(*line, "--part", f"{part}/2", "--pass", 1)
    for name in ("1.pass1.done", "0.pass0.volume"):
        path = tmp_path / "out.csv.parts/voxmill-notes" / name
        whole = path.read_bytes()
        for broken in (whole[:-9], whole[:20], whole[:60] + bytes([whole[60] ^ 1]) + whole[61:]):
            path.write_bytes(broken)
            assert re.search(f"{name} is .*damaged", voxmill(*line, "--part", "0/2", "--pass", 2, status=3).stderr)
        path.write_bytes(whole)
    voxmill(*line, "--part", "0/2", "--pass", 2)


def test_a_dry_run_tells_of_each_worker_and_the_shared_folder(voxmill, tmp_path):
    def plan(workers):
        budget = "--memory", "1G"  # the peak counts a share of it, and by default it follows the RAM that is free
        line = "run", "in.tif", "out.csv", NUCLEI, *budget
        said = voxmill(*line, "--dry-run", "--workers", workers, "--report", "r.json").stdout
        assert re.search(r"shared folder: about .* written.*\nserial share: ", said)
        return json.loads((tmp_path / "r.json").read_text())

    two, eight = plan(2), plan(8)
    assert eight["peak_host_bytes"] < two["peak_host_bytes"]
    assert eight["sharing"]["written_bytes"] == two["sharing"]["written_bytes"] > 0
    assert eight["sharing"]["serial_share"] > 0
    assert not leftovers(tmp_path)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("--workers", 2), 2, "--workers goes with"),
        (("--pass", 0), 2, "--part I/N"),
        (("--part", "0/2", "--pass", "first"), 2, "--pass"),
        (("--slurm",), 2, "--slurm"),
        (("--sbatch", "-p long"), 2, "Give --slurm too"),
        (("--gpus", "all", "--slurm"), 2, "--gpus does not go with --slurm"),
        (("--gpus", "all", "--part", "0/2"), 2, "does not go with --part"),
        (("--gpus", "all", "--device", "cpu"), 2, "--device cpu"),
        (("--gpus", "0,1"), 2, "how many"),
        (("--part", "0/2", "--pass", 0, "--memory", "1M"), 4, "--memory 8192K"),
        (("--gpus", 99), 5, "can be used here"),
        (("--scheduler", "tcp://127.0.0.1:1", "--dry-run"), 2, "--workers"),
    ],
)
def test_options_that_do_not_suit_are_refused(voxmill, tmp_path, options, status, words):
    assert words in voxmill("run", "in.tif", "out.csv", NUCLEI, *options, status=status).stderr
    assert not leftovers(tmp_path)


@pytest.mark.parametrize(
    ("name", "chain"),
    [
        ("m.ply", "gaussian sigma=1 | threshold | label | mesh"),
        ("p.png", "median radius=1 | preview labels=(input | threshold | label)"),
        ("o.png", "overlay over=(input | threshold | fill-holes)"),
    ],
)
def test_the_steps_before_a_mesh_or_a_picture_are_shared(voxmill, side_by_side, tmp_path, name, chain):
    def plan(*more):
        said = voxmill("run", "in.tif", name, chain, "--dry-run", "--report", "r.json", *more).stderr
        assert "not shared" not in said
        return json.loads((tmp_path / "r.json").read_text())

    alone, shared = plan(), plan("--workers", 3)
    assert alone["device"] == "cpu" and any("label tiles" in one["steps"] for one in alone["plan"])
    assert shared["sharing"]["passes"] > 3 and 0 < shared["sharing"]["serial_share"] < 1
    voxmill("run", "in.tif", f"whole_{name}", chain)
    ended([side_by_side(("run", "in.tif", name, chain), part, 3) for part in range(3)])
    voxmill("finish", name)
    assert contents(tmp_path / name) == contents(tmp_path / f"whole_{name}")
    assert not leftovers(tmp_path)


def test_a_budget_that_only_the_last_pass_exceeds_is_refused_before_the_first(voxmill, tmp_path):
    voxmill("phantom", "wide.tif", "--size", "256,256,64")
    line = "run", "wide.tif", "out.tif", "gaussian sigma=1 | threshold | label", "--part", "0/2", "--pass", 0
    assert "least that would do" in voxmill(*line, "--memory", "8M", status=4).stderr
    assert not leftovers(tmp_path)


def test_only_the_first_part_plans_a_mesh(voxmill):
    def plan(part):
        line = "run", "in.tif", "out.ply", "threshold | label | mesh", "--dry-run"
        return voxmill(*line, "--part", f"{part}/3", "--pass", 0).stdout

    assert plan(0).count("label tiles") == plan(1).count("label tiles") == 1
    assert "copy -> memory" in plan(0) and "copy -> memory" not in plan(1)


def test_what_is_not_shared_says_so(voxmill):
    done = voxmill("mesh", "in.tif", "out.ply", "--dry-run", "--workers", 4)
    assert "a mesh, which is not shared" in done.stderr and "passes:        1" in done.stdout


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f4"])
def test_volumes_of_every_texture_pass_through_the_folder_unchanged(voxmill, side_by_side, tmp_path, dtype):
    """Slabs of zeros, of one value, of a few runs, of many short runs, and of noise; no side is whole chunks."""
    random = np.random.default_rng(3)
    image = random.integers(0, 2**32, (85, 37, 150), "u4").astype(dtype)
    image[:17] = 0
    image[17:34] = image[-1, 0, 0]
    image[34:51] = np.repeat(image[34:51, :, :6], 25, 2) * (random.random((17, 37, 1)) < 0.3)
    image[51:68] = np.repeat(image[51, 0, :50], 3)
    np.save(tmp_path / "in.npy", image)
    chain = "flip axis=y | flip axis=y | calc expr='where(b < 2, a, a)' b=(input | calc expr=x | threshold)"
    line = "run", "in.npy", "out.npy", chain
    ended([side_by_side(line, part, 2, "--report", f"{part}.json") for part in range(2)])
    voxmill("finish", "out.npy")
    reports = [json.loads((tmp_path / f"{part}.json").read_text()) for part in range(2)]
    assert sum(report["sharing"]["written_bytes"] for report in reports) > image.nbytes / 6
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), image)


@pytest.mark.linux
def test_one_command_spreads_a_job_over_all_cards(voxmill, tmp_path):
    cards = layer() | pocl_devices("pthread pthread pthread")
    line = "threshold", "in.tif", "out.tif", "--device", "gpu", "--gpus"
    voxmill("threshold", "in.tif", "whole.tif")
    assert "workers:       3" in voxmill(*line, "all", "--dry-run", env=cards).stdout
    said = voxmill(*line, "all", env=cards).stderr
    assert said.count("otsu threshold") == 1 and said.count("wrote part") == 3
    assert contents(tmp_path / "out.tif") == contents(tmp_path / "whole.tif")
    assert "--force" in voxmill(*line, 2, env=cards, status=2).stderr
    voxmill("run", "in.tif", "whole.csv", NUCLEI)
    voxmill("run", "in.tif", "out.csv", NUCLEI, "--gpus", 2, env=cards)
    assert contents(tmp_path / "out.csv") == contents(tmp_path / "whole.csv")
    assert not leftovers(tmp_path)
