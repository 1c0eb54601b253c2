"""Reconstruction on OpenCL and on small and failing cards, and by fetalReconstruction's command lines."""

import json
import os
import subprocess

import numpy as np
import pytest

from binding import read_table
from card import card_events
from conftest import BUILD, command_environment, layer
from moving import Protocol, Volume, examine, head, report_5, save, save_all, similarity
from test_card import MIB

SMALL = head(16)
BRIEF = {"resolution": 1.5, "iterations": 1, "steps": 4, "last-steps": 2}
FLAGS = [word for name, value in BRIEF.items() for word in (f"--{name}", value)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    stacks = examine(SMALL, Protocol(size=(36, 34, 15), unrest=0.7))
    return save_all(tmp_path_factory.mktemp("stacks"), stacks)


@pytest.fixture
def on_card(voxmill, tmp_path):
    """Runs a command on the card and on the CPU, which must write the same bytes."""

    def run(card, *line, device="prefer-gpu"):
        log = tmp_path / "card.log"
        force = ["--force"] * (line[0] == "reconstruct")
        done = voxmill(
            *line, *force, "-o", "card.nii", "--device", device, "--report", "report.json", env=layer(card, log)
        )
        voxmill(*line, *force, "-o", "cpu.nii")
        events = card_events(log)
        assert events["live_objects"] == 0
        assert (tmp_path / "card.nii").read_bytes() == (tmp_path / "cpu.nii").read_bytes()
        return events, json.loads((tmp_path / "report.json").read_text()), done.stderr

    return run


@pytest.mark.parametrize("method", [{}, {"method": "pvr"}, {"superpixels": "yes"}], ids=str)
def test_variants_threads_and_devices_give_the_same_bits(cpu, opencl, files, method):
    def by(context):
        stacks, masks = ([context.open(path) for path in paths] for paths in files)
        return context.reconstruct(stacks, masks, **BRIEF, **method).read()

    expected = by(cpu)
    np.testing.assert_array_equal(by(opencl), expected)
    widest = cpu.library.probe_widest_isa()
    for threads, plain, isa in ((1, 1, widest), (3, 0, 0), (5, 0, min(widest, 1))):
        cpu.configure(threads=threads)
        cpu.library.probe_set_variants(cpu.handle, plain, isa)
        np.testing.assert_array_equal(by(cpu), expected)


@pytest.mark.parametrize("stride", [16, 32])
def test_groups_of_64_give_the_same_volume(on_card, tmp_path, stride):
    stacks, _ = save_all(tmp_path, examine(SMALL, Protocol(size=(32, 32, 4), orientations=1), 2))
    line = "PVRreconstructionGPU", "-i", *stacks, "--patchSize", 32, 32, "--patchStride", stride, stride
    log, report, _ = on_card("group=64", *line, "--iterations", 1, "--resolution", 1.5)
    assert "group_too_large" not in log
    assert report["device"] != "cpu"
    assert report["recoveries"] == 0


@pytest.mark.parametrize("shrink", [8, pytest.param(1, marks=pytest.mark.large)])
@pytest.mark.unsanitized
def test_report_5_runs_on_a_small_card(on_card, tmp_path, shrink):
    subject, line = report_5(tmp_path, shrink)
    log, report, _ = on_card(f"memory={2048 * MIB // shrink} group=64", *line, *(["--iterations", 1] * (shrink > 1)))
    assert (report["recoveries"], report["device"] != "cpu") == (0, True)
    assert log["peak_bytes"] <= report["peak_device_bytes"]
    result = Volume.load(tmp_path / "card.nii")
    assert similarity(result, subject, np.eye(4)) > 0.6


def test_a_card_that_is_too_small_leaves_the_work_to_the_cpu(on_card, files):
    _, report, said = on_card(f"memory={MIB}", "reconstruct", "-i", *files[0], *FLAGS)
    assert report["device"] == "cpu"
    assert "it runs on the CPU" in said


@pytest.mark.parametrize(
    ("fault", "counter"),
    [
        ("fail_allocation", "allocations"),
        ("fail_launch", "launches"),
        ("lose_at", "launches"),
        ("spoil_transfer", "transfers"),
    ],
)
def test_a_fault_early_or_late_changes_no_bit(on_card, files, fault, counter):
    line = "reconstruct", "-i", *files[0], "-m", *files[1], *FLAGS, "--method", "pvr"
    count = on_card("", *line)[0][counter]
    for at in (1, count * 2 // 3, count):
        assert on_card(f"{fault}={at}", *line)[1]["recoveries"] >= 1


@pytest.mark.parametrize("fault", ["fail_allocation=2", "fail_launch=3", "lose_at=5", "spoil_transfer=4"])
def test_a_fault_in_register_changes_no_bit(on_card, files, fault):
    events, _, said = on_card(fault, "register", *files[0][:2], "--search", "no")
    assert events[fault.split("=")[0]] and "failed while" in said


def given(tmp_path):
    return json.loads((tmp_path / "report.json").read_text())["parameters"][0]


@pytest.mark.unsanitized
def test_the_old_tools_keep_their_defaults_and_overwrite(voxmill, files, tmp_path):
    (tmp_path / "out.nii").write_text("earlier")
    common = {"thickness": "2x", "template": "1", "dilate": "0", "bias": "0", "resolution": "2"}
    for tool, own in (
        ("SVRreconstructionGPU", {"iterations": "4", "steps": "4", "last-steps": "13", "smoothing": "1", "edge": "1"}),
        ("PVRreconstructionGPU", {"iterations": "7", "steps": "7", "patch-size": "32", "patch-stride": "16"}),
    ):
        said = voxmill(tool, "-o", "out.nii", "-i", *files[0], "--resolution", 2, "--report", "report.json").stderr
        assert given(tmp_path)["options"].items() >= (common | own).items()
        assert "5.6 mm thick, 2 times their spacing" in said
        assert similarity(SMALL, Volume.load(tmp_path / "out.nii"), np.eye(4)) > 0.3


@pytest.mark.parametrize(
    ("line", "options"),
    [
        (
            "SVR --thickness 2 2.5 3 -p 2 2 1 -t id id id --sigma=9",
            {"thickness": "2,2.5,3", "packages": "2,2,1", "bias": "9"},
        ),
        (
            "SVR --lambda 0.04 --lastIterLambda 0.005 --delta 300",
            {"round-smoothing": "2", "smoothing": "0.5", "edge": "2"},
        ),
        ("SVR --force_exclude 2 7 9 --no_intensity_matching 0", {"exclude": "2,7,9", "match-intensity": "no"}),
        ("SVR --force_exclude 7 9", {"exclude": "7,9"}),
        ("SVR --force_exclude 0", {"exclude": "0"}),
        ("SVR --iterations 1 --resolution -1 --multires 3 --debug 0", {"motion": "stacks", "resolution": "0"}),
        ("SVR --patchBased --useGPUReg", {"patch-size": "64", "patch-stride": "32"}),
        ("PVR -s --spxSize 12 --spxExtend 30", {"superpixels": "yes", "patch-size": "12", "superpixel-growth": "30"}),
        ("PVR --patchSize 16 24 --patchStride 8 8 --sr_iterations 3", {"patch-size": "16,24", "steps": "3"}),
    ],
)
def test_old_flags_become_options(voxmill, files, tmp_path, line, options):
    tool, *flags = line.split()
    voxmill(
        f"{tool}reconstructionGPU", "-o", "out.nii", "-i", *files[0], *flags, "--dry-run", "--report", "report.json"
    )
    assert given(tmp_path)["options"].items() >= options.items()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("PVR --hierarchical", "--hierarchical is not implemented"),
        ("PVR --resample", "--resample is not implemented"),
        ("SVR --useNMI", "--useNMI is not implemented"),
        ("SVR --global_bias_correction 1", "--global_bias_correction is not implemented"),
        ("SVR -t id a.dof b.dof", "dof files is not implemented"),
        ("PVR -p 2 2", "packages has 2 values, but there are 3 inputs"),
        ("PVR --patchsize 8 8", "Did you mean --patchSize"),
        ("PVR --sigma 3", "has no flag '--sigma'"),
        ("SVR --iterations", "takes one value"),
    ],
)
def test_an_old_flag_is_refused_by_name(voxmill, files, line, message):
    tool, *flags = line.split()
    assert message in voxmill(f"{tool}reconstructionGPU", "-o", "out.nii", "-i", *files[0], *flags, status=2).stderr


@pytest.mark.unsanitized
def test_the_old_masks_are_smoothed_and_dilated(voxmill, files, tmp_path):
    mask = Volume.load(files[1][0])
    mask.voxels[3, 3, 2] = 1
    save(tmp_path / "mask.nii", mask.voxels, mask.world)

    def region(tool, *flags):
        voxmill(f"{tool}reconstructionGPU", "-o", "out.nii", "-i", *files[0], "-m", "mask.nii", "--iterations", 1,
                "--resolution", 1.25, *flags)  # fmt: skip
        result = Volume.load(tmp_path / "out.nii")
        return (result.voxels != 0).sum(), result.at(mask.points()[3:4, 3, 2])[0] != 0

    assert not region("SVR")[1]
    assert region("SVR", "--smooth_mask", 0)[1]
    assert region("PVR", "--dilateMask", 2)[0] > 1.3 * region("PVR")[0]


@pytest.mark.linux
def test_a_link_runs_without_any_gpu(files, tmp_path):
    os.symlink(BUILD / "voxmill", tmp_path / "SVRreconstructionGPU")
    line = ["./SVRreconstructionGPU", "-o", "out.nii.gz", "-i", *files[0], "--useCPU", "--resolution", "2"]
    environment = command_environment(OCL_ICD_VENDORS=str(tmp_path))
    subprocess.run(
        [*line, "--saveSliceTransformations"], cwd=tmp_path, env=environment, check=True, capture_output=True
    )
    assert len(read_table(tmp_path / "out_poses.csv")) == 45
