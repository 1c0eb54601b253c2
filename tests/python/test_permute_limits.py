"""permute within budgets and on small or failing cards; and what it leaves on disk."""

import json
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

from card import card_events
from conftest import BUILD, command_environment, layer, limited
from studies import GROUPS, T_OF_A, A, counts_of, in_a_row, load, save_image, save_study, smooth_noise
from test_card import MIB
from test_docs import DOCS, follow


def outputs(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def permute(voxmill, tmp_path):
    """Returns the files of a run, its report, and the last number that the card noted for each event."""

    def run(*arguments, card=None, status=0):
        folder, log, report = tmp_path / "results", tmp_path / "card.log", tmp_path / "report.json"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        report.unlink(missing_ok=True)
        environment = layer(card, log) if card is not None else {}
        voxmill("permute", *arguments, "-o", folder / "out", "--report", report, env=environment, status=status)
        events = card_events(log) if card is not None else {}
        assert card is None or events["live_objects"] == 0
        return outputs(folder), json.loads(report.read_text()) if report.exists() else None, events

    return run


@pytest.mark.parametrize("masked", [False, True])
def test_more_data_than_the_card_or_the_memory_gives_the_same_files(permute, tmp_path, masked):
    """Report 3's design of 362 subjects, 8 regressors and 3 contrasts, on a smaller grid."""
    random = np.random.default_rng(1)
    design = np.column_stack([np.arange(362) % 2, random.normal(size=(362, 6)), np.ones(362)])
    data = random.standard_normal((362, 32, 32, 32), "f4") + np.float32(100)
    data[:, 10:20, 10:20, 10:20] += 0.5 * design[:, :1, None, None].astype("f4")
    save_image(tmp_path / "mask.nii", np.sum((np.indices(data.shape[1:]) - 15.5) ** 2, 0) < 17**2)
    study = (
        *save_study(tmp_path, data, design, np.eye(8)[:3]),
        "-x",
        "-T",
        "-c",
        2.3,
        "-n",
        20,
        *["-m", "mask"] * masked,
    )
    whole, report, _ = permute(*study)
    assert len(whole) == 30
    assert {test["shuffled_as"] for test in report["parameters"][0]["tests"]} == {"tstat1"}
    assert data.nbytes / 2 > 20 * MIB

    small, report, _ = permute(*study, "--memory", "20M", "--scratch", tmp_path)
    assert small == whole
    assert report["peak_host_bytes"] <= 20 * MIB

    carded, report, events = permute(*study, "--memory", "40M", card=f"memory={20 * MIB}")
    assert carded == whole
    assert (report["recoveries"], "buffer_too_large" in events) == (0, False)
    assert 0 < events["peak_bytes"] <= report["peak_device_bytes"] <= 15 * MIB


def test_a_budget_below_the_data_gives_the_right_answer_or_no_files(permute, voxmill, tmp_path):
    study = *save_study(tmp_path, np.tile(in_a_row(A), (1, 8, 8, 8)), GROUPS, [[1, -1]]), "-x"
    whole, _, _ = permute(*study)
    np.testing.assert_allclose(load(tmp_path / "results" / "out_tstat1.nii.gz"), T_OF_A, atol=2e-6)
    assert (counts_of(tmp_path / "results" / "out_vox_corrp_tstat1.nii.gz", 20) == 1).all()
    for budget in ("8K", "1K"):
        files, report, _ = permute(*study, "--device", "gpu", "--device-memory", budget, card="", status=None)
        assert files == (whole if report else {})


@pytest.mark.parametrize("fault", ["fail_allocation", "lose_at", "spoil_transfer", "dead=1 lose_at"])
def test_a_failing_card_gives_the_right_files_or_none(permute, tmp_path, fault):
    study = *save_study(tmp_path, smooth_noise(2, 6, (6, 5, 4)), GROUPS, [[1, -1]]), "-x", "-T", "--summary=no"
    whole, _, _ = permute(*study)
    n = 1
    while True:
        files, report, events = permute(*study, card=f"{fault}={n}", status=None)
        assert files == (whole if report else {})
        if fault.split()[-1] not in events:
            break
        assert not report or report["recoveries"] >= 1
        n += 1 + n // 2
    assert n > 4
    assert files == whole


def test_the_budget_that_a_refusal_names_is_enough(voxmill, tmp_path):
    study = "permute", *save_study(tmp_path, smooth_noise(3, 12, (24, 24, 24))), "-1", "-T", "-n", 20, "-o", "out"
    said = voxmill(*study, "--memory", "300K", status=4).stderr
    assert not list(tmp_path.glob("out*"))
    voxmill(*study, "--memory", re.search(r"--memory (\w+)", said)[1], "--report", "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["peak_host_bytes"] <= report["host_budget_bytes"]


def test_a_dry_run_prints_the_plan_and_writes_nothing(voxmill, tmp_path):
    study = save_study(tmp_path, smooth_noise(3, 12, (8, 8, 8)))
    before = outputs(tmp_path)
    plan = voxmill("permute", *study, "-1", "-T", "-o", "out", "--dry-run").stdout
    assert all(words in plan for words in ("device:", "host memory:", "scratch disk:", "4 files named out_*"))
    assert outputs(tmp_path) == before


def test_outputs_replace_nothing_without_force_and_never_an_input(voxmill, tmp_path):
    study = "permute", *save_study(tmp_path, in_a_row(A), GROUPS, [[1, -1]]), "-x", "-o", "out"
    (tmp_path / "out_vox_corrp_tstat1.png").write_text("earlier")
    shutil.copy(tmp_path / "design.txt", tmp_path / "out_perm_tstat1.txt")
    save_image(tmp_path / "out_tstat1.nii", np.ones((1, 1, 1)))
    before = outputs(tmp_path)
    assert "out_vox_corrp_tstat1.png exists. Add --force" in voxmill(*study, status=2).stderr
    for flags in (["-m", "./out_tstat1.nii", "--extension=.nii"], ["--effective_design=./out_perm_tstat1.txt", "-P"]):
        assert "both an input and the output" in voxmill(*study, *flags, "--force", status=2).stderr
    assert "there is no folder nowhere" in voxmill(*study[:-1], "nowhere/out", status=2).stderr
    assert outputs(tmp_path) == before


@pytest.mark.linux
def test_an_interrupted_run_keeps_a_second_out_and_leaves_nothing(voxmill, tmp_path):
    study = "permute", *save_study(tmp_path, smooth_noise(4, 40, (32, 32, 32))), "-1", "-T", "-o", "out", "--quiet"
    before = outputs(tmp_path)
    line = [BUILD / "voxmill", *study, "-n", "200000", "--threads", "1"]
    with subprocess.Popen(line, cwd=tmp_path, env=command_environment(VOXMILL_DEVICE="cpu")) as first:
        try:
            while not list(tmp_path.glob("*.partial")) and first.poll() is None:
                time.sleep(0.01)
            assert "another run is writing" in voxmill(*study, "-n", 20, status=2).stderr
        finally:
            first.send_signal(signal.SIGINT)
    assert first.returncode == 128 + signal.SIGINT
    assert outputs(tmp_path) == before


def test_more_files_than_descriptors(voxmill, tmp_path):
    data = smooth_noise(5, 60, (3, 3, 3))
    for number, volume in enumerate(data):
        save_image(tmp_path / f"{number:02}.nii.gz", volume)
    study = save_study(tmp_path, data, np.ones((60, 1)), np.ones((30, 1)))
    flags = *study[2:], "-x", "-n", 20, "--summary=no"
    voxmill("permute", "-i", *sorted(tmp_path.glob("*.gz")), *flags, "-o", "many", **limited("RLIMIT_NOFILE", 32))
    voxmill("permute", *study[:2], *flags, "-o", "one")
    for name in ("tstat30", "vox_corrp_tstat1"):
        assert (tmp_path / f"many_{name}.nii.gz").read_bytes() == (tmp_path / f"one_{name}.nii.gz").read_bytes()


def test_gzip_gives_the_same_bytes_in_every_run(voxmill, tmp_path):
    """ISA-L's output can hang on an address, which differs between runs. Few distinct values make that show."""
    values = np.random.default_rng(6).integers(0, 3, (64, 256, 256), "u1")
    np.save(tmp_path / "in.npy", values)
    packed = set()
    for run in range(24):
        voxmill("convert", "in.npy", "out.nii.gz", "--force", "--threads", 1 + run % 4, "--tile", f"256,256,{1 + run}")
        packed.add((tmp_path / "out.nii.gz").read_bytes())
    assert len(packed) == 1
    np.testing.assert_array_equal(load(tmp_path / "out.nii.gz").T, values)


def test_the_worked_study_gives_the_output_and_the_picture_that_it_shows(voxmill, tmp_path):
    printed = follow("permutation.md", tmp_path)
    text = (DOCS / "permutation.md").read_text()
    for line in "".join(re.findall(r"```text\n(.*?)```", text, re.DOTALL)).splitlines():
        assert line.split(" on cpu")[0] in printed
    (name,) = re.findall(r"\(images/(.*?)\)", text)
    made, shown = (np.array(Image.open(folder / name), int) for folder in (tmp_path, DOCS / "images"))
    assert np.abs(made - shown).max() <= 1  # another LAPACK may round t, and so a shade, the other way
    flags = voxmill("help", "permute").stdout.split("Parameters:")[1].split("Options:")[0]
    assert [flag for flag in re.findall(r"^  (?:\S+, )?(--[\w-]+)", flags, re.MULTILINE) if flag not in text] == []
