"""A study among other runs: the files of an earlier one, folders that move, old tallies, and its budget."""

import json
import re
import shutil
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import pytest

from conftest import BUILD, command_environment
from studies import save_image, save_study, smooth_noise

GROUPS = np.repeat(np.eye(2), 6, axis=0)
DATA = smooth_noise(1, 12, (5, 4, 4)) + 3


def files(folder, root):
    return {path.name[len(root) :]: path.read_bytes() for path in folder.glob(f"{root}_*")}


def run_in(folder, *words):
    line = [BUILD / "voxmill", *map(str, words)]
    subprocess.run(line, cwd=folder, env=command_environment(VOXMILL_DEVICE="cpu"), check=True, capture_output=True)


# ---- An earlier study ----

EVERYTHING = "-xTRNP", "-c", 2, "--fdr", "--uncorrp", "--glm_output"


@pytest.fixture
def study(voxmill, tmp_path):
    def permute(root, count, *flags, command="permute", status=0):
        given = save_study(tmp_path, DATA, GROUPS, [[1, -1], [-1, 1]][:count])
        return voxmill(command, *given, "-n", 20, "-o", root, *flags, status=status).stderr

    return permute


@pytest.mark.parametrize("flags", [["-x"], ["-T", "--extension", ".nii", "--summary=no"]])
def test_force_leaves_nothing_of_the_earlier_study(study, tmp_path, flags):
    study("out", 2, *EVERYTHING)
    before = files(tmp_path, "out")
    assert "--force" in study("out", 1, *flags, status=2)
    study("out", 1, *flags, "--force", "--dry-run")
    assert files(tmp_path, "out") == before
    study("out", 1, *flags, "--force")
    study("new", 1, *flags)
    assert files(tmp_path, "out") == files(tmp_path, "new")


def test_force_removes_nothing_else(study, tmp_path):
    study("out", 2, "-xP")
    for root in ("out_tfce", "out_b"):
        study(root, 2, "-x")
    save_image(tmp_path / "out_tstat3.nii.gz", DATA[0])
    shutil.copy(tmp_path / "out_tstat2.nii.gz", tmp_path / "out_tstat2_kept.nii.gz")
    for name in ("out_vox_corrp_tstat2.txt", "out_fstat1.nii", "out_notes.txt"):
        (tmp_path / name).write_text("my notes")
    before = files(tmp_path, "out")
    study("out", 1, "-x", "--force", "--shuffle-file", "out_perm_tstat1.txt")
    assert sorted(before.keys() - files(tmp_path, "out").keys()) == [
        "_perm_tstat2.txt",
        "_tstat2.nii.gz",
        *(f"_vox_corrp_tstat2.{ending}" for ending in ("csv", "nii.gz", "png")),
    ]


def test_force_leaves_a_converted_copy(voxmill, study, tmp_path):
    study("out", 1, "-T")
    voxmill("convert", "out_tfce_corrp_tstat1.nii.gz", "out_tfce_corrp_tstat1.nii")
    study("out", 1, "-c", 2, "--force")
    assert [path.name for path in tmp_path.glob("out_tfce*")] == ["out_tfce_corrp_tstat1.nii"]


def test_maps_without_a_mark_are_neither_removed_nor_mixed_with_new_ones(study, tmp_path):
    for name in ("tstat1", "tstat2"):
        save_image(tmp_path / f"out_{name}.nii.gz", DATA[0])
    before = files(tmp_path, "out")
    assert "out_tstat2.nii.gz would stay" in study("out", 1, "-x", "--force", status=2)
    assert files(tmp_path, "out") == before


def test_randomise_adds_to_an_earlier_run_as_its_original_does(study, tmp_path):
    for flag in ("-T", "-x"):
        study("out", 1, flag, command="randomise")
    assert len(files(tmp_path, "out")) == 3


# ---- Stored state ----


def as_version_1(notes, shuffles=None):
    """Rewrites the notes as version 1 had them, with every maximum of a tally replaced by 77."""
    words = (notes / "job").read_bytes()[:-9].split(b"\0")
    entries = zip(words[::2], words[1::2], strict=True)
    later = b".option randomise", b".release"
    other = {b"the set of shuffles": shuffles} if shuffles else {}
    text = b"".join(b"%s\0%s\0" % (key, other.get(key, value)) for key, value in entries if key not in later)
    (notes / "job").write_bytes(text + b"%08x" % zlib.crc32(text))
    for path in notes.glob("*.paths"):
        path.unlink()
    for path in notes.glob("*.tally"):
        body = path.read_bytes()[24:-4]
        body = body[:8] + np.full(len(body[8:]) // 4, 77, "<f4").tobytes()
        path.write_bytes(body + np.uint32(zlib.crc32(body)).tobytes())


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("root", ["out", "results/out"])
def test_a_study_whose_folder_moves_between_parts_finishes(tmp_path, old, root):
    first, second = tmp_path / "first", tmp_path / "deeper" / "second"
    for folder in (first / "results", first / "images", second.parent):
        folder.mkdir(parents=True)
    for number, volume in enumerate(DATA):
        nibabel.Nifti1Pair(volume, np.eye(4)).to_filename(first / "images" / f"{number:02}.hdr")
    save_image(first / "mask.nii", DATA[0] > 2, np.eye(4))
    tables = save_study(first, DATA, GROUPS, [[1, -1]])[2:]
    job = "permute", "-i", *(f"images/{i:02}.hdr" for i in range(12)), *tables, "-m", "mask.nii", "-xN", "-n", 21
    run_in(first, *job, "-o", root, "--part", "0/2")
    if old:
        as_version_1(first / f"{root}.parts" / "voxmill-notes")
    first.rename(second)
    first.mkdir()
    np.savetxt(first / "design.txt", GROUPS[::-1])
    run_in(second, *job, "-o", root, "--part", "1/2")
    run_in(tmp_path, "finish", second / root)
    run_in(second, *job, "-o", "whole")
    expected = np.loadtxt(second / "whole_vox_corrp_tstat1.txt")
    expected[1:11] = 77 if old else expected[1:11]
    np.testing.assert_array_equal(np.loadtxt(second / f"{root}_vox_corrp_tstat1.txt"), expected)


def test_inputs_that_move_apart_from_the_outputs_are_found_where_a_later_part_found_them(voxmill, tmp_path):
    (tmp_path / "a").mkdir()
    save_study(tmp_path / "a", DATA)
    voxmill("permute", "-i", "a/data.nii", "-1xn", 20, "-o", "whole")
    voxmill("permute", "-i", "a/data.nii", "-1xn", 20, "-o", "out", "--part", "1/2")
    (tmp_path / "a").rename(tmp_path / "b")
    voxmill("permute", "-i", "b/data.nii", "-1xn", 20, "-o", "out", "--part", "0/2")
    voxmill("finish", "out")
    assert files(tmp_path, "out") == files(tmp_path, "whole")


CUT = np.concatenate([DATA[:1] * (np.arange(4) < 3), DATA[1:]])


@pytest.mark.parametrize("again", [[], [0]])
@pytest.mark.parametrize(
    ("data", "design", "contrast", "tables", "shuffles"),
    [
        (CUT, GROUPS, [[1, -1]], {}, None),
        (DATA, np.arange(12), [1], {}, None),
        (DATA, np.ones(12), [1], {"blocks": np.arange(12) // 2}, b"0123456789abcdef"),
    ],
)
def test_tallies_of_version_1_are_redone_where_a_rule_differs(
    voxmill, tmp_path, data, design, contrast, tables, shuffles, again
):
    job = "permute", *save_study(tmp_path, data, design, contrast, **tables), "-xN", "-n", 31
    voxmill(*job, "-o", "whole")
    for part in range(2):
        voxmill(*job, "-o", "out", "--part", f"{part}/3")
    as_version_1(tmp_path / "out.parts" / "voxmill-notes", shuffles)
    for part in [*again, 2]:
        voxmill(*job, "-o", "out", "--part", f"{part}/3")
    assert f"part {len(again)} of out was done under other rules" in voxmill("finish", "out").stderr
    assert files(tmp_path, "out") == files(tmp_path, "whole")


def test_tallies_of_version_1_without_inference_are_redone(voxmill, tmp_path):
    job = "permute", *save_study(tmp_path, DATA), "-1", "-n", 31
    voxmill(*job, "-o", "whole")
    for part in range(2):
        voxmill(*job, "-o", "out", "--part", f"{part}/2")
    notes = tmp_path / "out.parts" / "voxmill-notes"
    as_version_1(notes)
    for path in notes.glob("*.tally"):
        path.write_bytes(np.uint32(zlib.crc32(b"")).tobytes())
    assert "other rules" in voxmill("finish", "out").stderr
    assert files(tmp_path, "out") == files(tmp_path, "whole")


@pytest.mark.parametrize("command", ["permute", "randomise"])
def test_parts_keep_their_command_s_rule_for_zeros(voxmill, tmp_path, command):
    job = command, *save_study(tmp_path, CUT, GROUPS, [[1, -1]]), "-x", "--uncorrp", "-n", 31
    voxmill(*job, "-o", "whole")
    for part in range(2):
        voxmill(*job, "-o", "out", "--part", f"{part}/2")
    assert "other rules" not in voxmill("finish", "out").stderr
    assert files(tmp_path, "out") == files(tmp_path, "whole")


# ---- The budget ----


def test_the_null_distributions_of_many_shuffles_are_within_the_budget(voxmill, tmp_path):
    study = save_study(tmp_path, smooth_noise(2, 20, (1, 1, 1)), np.ones(20), np.ones((12, 1)))
    job = "permute", *study, "-x", "-n", 60000, "-o", "out", "--summary=no", "--report", "report.json"
    budget = re.search(r"would do is --memory (\w+)", voxmill(*job, "--memory", "2M", status=4).stderr)[1]
    voxmill(*job, "--memory", budget)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["peak_host_bytes"] <= report["host_budget_bytes"]


@pytest.mark.linux
def test_shuffles_past_the_budget_are_refused_before_they_take_memory(tmp_path):
    """The peak is measured from a small process, since a child's starts at its parent's size."""
    study = "permute", *save_study(tmp_path, smooth_noise(2, 30, (2, 2, 2))), "-1", "-o", "out", "--memory", "16M"
    measure = "import os, sys; _, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0); "
    measure += "print(os.waitstatus_to_exitcode(status), used.ru_maxrss // 1024)"

    def status_and_peak(shuffles):
        line = [sys.executable, "-S", "-c", measure, BUILD / "voxmill", *study, "-n", shuffles]
        said = subprocess.check_output(line, cwd=tmp_path, env=command_environment(VOXMILL_DEVICE="cpu"))
        return [*map(int, said.split())]

    refused, small = status_and_peak("2000000"), status_and_peak("20")
    assert (refused[0], small[0]) == (4, 0)
    assert refused[1] < small[1] + 16
