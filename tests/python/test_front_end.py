"""Every job is an operation: the schema, values that pass between steps, and applying without computing."""

import json
import re
import shlex
import subprocess

import nibabel
import numpy as np
import pytest

from binding import read_table
from conftest import BUILD, command_environment
from moving import Protocol, centred, examine, head, motion, moved, save, save_all
from scanning import save_events
from test_series import save_moving

SCHEMA = json.loads(subprocess.check_output([BUILD / "voxmill", "operations", "--json"], env=command_environment()))
OPERATIONS = {one["name"]: one for one in SCHEMA["operations"]}
BRIEF = "resolution=1.5 iterations=1 steps=2 last-steps=2"
SUBJECTS = np.random.default_rng(0).normal(0, 1, (12, 10, 9, 10)).astype("f4")
SUBJECTS[3:8, 3:7, 3:7] += 2


def load(path):
    return np.asarray(nibabel.load(path).dataobj)


def as_flags(parameters):
    return [f"--{word}" for word in parameters.split()]


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    return save_all(tmp_path_factory.mktemp("stacks"), examine(head(16), Protocol(size=(36, 34, 15), unrest=0.7)))


@pytest.fixture
def inputs(tmp_path, stacks):
    """Small files of every kind."""
    subject = head(14, 1)
    grid = centred((32, 34, 30), (1, 1, 1), motion((0, 0, 0)))
    points = moved(grid, np.moveaxis(np.indices((32, 34, 30)), 0, -1))
    save(tmp_path / "moving.nii", subject.voxels, subject.world)
    save(tmp_path / "fixed.nii", subject.at(moved(motion((5, -3, 8), (1, -1, 2)), points)), grid)
    strokes = np.zeros(subject.voxels.shape, "u1")
    strokes[::3] = np.where(subject.voxels[::3] > 0, 7, 2)
    nibabel.save(nibabel.Nifti1Image(strokes, subject.world), tmp_path / "strokes.nii")
    nibabel.save(nibabel.Nifti1Image(SUBJECTS, np.eye(4)), tmp_path / "subjects.nii")
    for number, (stack, mask) in enumerate(zip(*stacks, strict=True), 1):
        (tmp_path / f"stack_{number}.nii").hardlink_to(stack)
        (tmp_path / f"mask_{number}.nii").hardlink_to(mask)


@pytest.fixture
def launches(tmp_path):
    def count(*line):
        command = [BUILD / "tests" / "counting_voxmill", *line, "--device", "cpu"]
        done = subprocess.run(command, cwd=tmp_path, env=command_environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return int(re.search(r"^launches: (\d+)$", done.stderr, re.MULTILINE)[1])

    return count


@pytest.fixture
def script(voxmill, tmp_path):
    def run(text, *files, **options):
        (tmp_path / "steps.vxm").write_text(text)
        return voxmill("run", "--script", "steps.vxm", *files, **options)

    return run


def test_the_schema_types_every_input_output_and_parameter():
    values = {"image", "labels", "table", "transform", "model", "picture", "mesh", "results"}
    for one in OPERATIONS.values():
        assert one["category"] and one["outputs"]
        assert {value["type"] for value in one["inputs"] + one["outputs"]} <= values
        assert not {parameter["type"] for parameter in one["parameters"]} & values
        assert all(value["help"] for value in one["inputs"] + one["outputs"] + one["parameters"])
    (sigma,) = (one for one in OPERATIONS["gaussian"]["parameters"] if one["name"] == "sigma")
    assert (sigma["type"], sigma["minimum"], sigma["maximum"], sigma["unit"]) == ("lengths", 0, 4096, "voxels")
    assert [(one["name"], one["list"], one["required"]) for one in OPERATIONS["reconstruct"]["inputs"]] == [
        ("stacks", True, True),
        ("masks", True, False),
        ("reference", False, False),
    ]
    assert [one["type"] for one in OPERATIONS["register"]["outputs"]] == ["image", "transform", "transform", "picture"]
    assert [OPERATIONS[name]["outputs"][0]["type"] for name in ("train", "permute")] == ["model", "results"]


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_example_runs_and_its_dry_run_launches_no_kernel(voxmill, launches, tmp_path, stacks, name):
    text = voxmill("help", name).stdout
    (example,) = [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("  voxmill ")]
    noise = np.random.default_rng(1).integers(0, 60, (12, 20, 360), "u2")
    np.save(tmp_path / "wide.npy", noise)
    np.save(tmp_path / "movie.npy", noise.reshape(20, 1, 12, 12, 30))
    np.savetxt(tmp_path / "matrix.txt", np.eye(4))
    np.savetxt(tmp_path / "design.csv", np.repeat(np.eye(2), 10, 0), delimiter=",")
    (tmp_path / "contrasts.csv").write_text("1,-1\n")
    (tmp_path / "nuclei.csv").write_text("label,voxels,x,y,z\n1,5,2,3,4\n")
    (tmp_path / "classes.csv").write_text("label,class\n1,2\n")
    (tmp_path / "edges.csv").write_text("label,neighbour\n1,1\n")
    takes_list = any(one["list"] for one in OPERATIONS[name]["inputs"][:1])
    for image in {word for word in example if word.endswith((".tif", ".nii", ".nii.gz")) and "*" not in word}:
        source = ["movie.npy"] if "--time" in example or takes_list or image == "movie.tif" else ["wide.npy"]
        voxmill("convert", *source, image, "--voxel-size", "1um", *["--time", "0"] * (takes_list and "mask" in image))
    if name in ("invert-field", "jacobian"):
        np.save(tmp_path / "field.npy", np.ones((1, 3, 5, 6, 7), "f4"))
        voxmill("convert", "field.npy", "field.nii", "--force")
    if name == "extract-brain":
        brain = head(14, 1)
        for file in "moving.nii", "template.nii":
            save(tmp_path / file, brain.voxels * (brain.voxels > 300), brain.world)
    if "bold.nii" in example:
        save_moving(tmp_path, 24)
        save_events(tmp_path / "events.tsv", [(2, 8, "faces"), (22, 8, "houses")])
        (tmp_path / "volumes.csv").write_text("label,run\n" + "".join(f"{t % 2},{t // 8}\n" for t in range(24)))
    (tmp_path / "cells.csv").write_text("label,voxels,painted\n1,5,1\n2,9,2\n")
    if name == "classify":
        voxmill("fit", "cells.csv", "cells.vxmodel")
    elif any(word.endswith(".vxmodel") for word in example):
        voxmill("train", "wide.npy", "wide.npy", "cells.vxmodel", "--scales", 1)
    patterns = {"stack_*.nii.gz": stacks[0], "mask_*.nii.gz": stacks[1]}
    example = [str(one) for word in example for one in patterns.get(word, [word])] + ["--force"]
    assert launches(*example, "--dry-run") == 0
    only_on_the_host = name in [
        "select",
        "crop",
        "phantom",
        "psf",
        "preview",
        "convert-matrix",
        "mesh",
        "query",
        "join",
        "group",
        "over-neighbours",
        "fit",
        "classify",
    ]
    assert (launches(*example) == 0) == only_on_the_host


@pytest.mark.parametrize(
    "steps",
    [
        "moving.nii | convolve (moving.nii | crop region=9:14,9:14,9:14 | gaussian sigma=1)",
        "moving.nii | deconvolve psf=(moving.nii | crop region=9:14,9:14,9:14 | gaussian sigma=1) iterations=2",
        "moving.nii | gaussian sigma=1 | register (fixed.nii | median radius=1) | threshold",
        "moving.nii | affine transform=(moving.nii | register fixed.nii | transform) like=fixed.nii",
        "moving.nii | predict (moving.nii | train strokes.nii scales=1) | confidence",
        "subjects.nii | gaussian sigma=1 | permute one-sample mask=(subjects.nii | select time=0 | threshold) | tstat1",
        f"reconstruct stack_1.nii stack_2.nii masks=mask_1.nii superpixels reference=moving.nii {BRIEF} | coverage",
    ],
)
def test_steps_that_wait_for_others_are_planned_without_a_kernel(launches, inputs, tmp_path, steps):
    (tmp_path / "steps.vxm").write_text(f"result = {steps}\n")
    line = "run", "--script", "steps.vxm", "-o", "out.nii"
    assert launches(*line, "--dry-run") == 0
    assert not (tmp_path / "out.nii").exists()
    assert launches(*line) > 0


def test_a_reconstruction_goes_on_into_a_filter(voxmill, script, inputs, tmp_path):
    line = "-i", "stack_1.nii", "stack_2.nii", "stack_3.nii", "-m", "mask_1.nii", *as_flags(BRIEF)
    voxmill("reconstruct", *line, "-o", "brain.nii", "--poses", "poses.csv")
    voxmill("gaussian", "brain.nii", "apart.nii", "--sigma", "2mm")
    text = f"brain = first | reconstruct stack_2.nii stack_3.nii masks=mask_1.nii {BRIEF}\n"
    text += "poses = brain | poses\nsmooth = brain | gaussian sigma=2mm\n"
    said = script(text, "first=stack_1.nii", "smooth=joined.nii", "poses=joined.csv").stderr
    assert said.count("reconstructed from") == 1
    np.testing.assert_allclose(load(tmp_path / "joined.nii"), load(tmp_path / "apart.nii"), rtol=0, atol=0)
    assert (tmp_path / "joined.csv").read_bytes() == (tmp_path / "poses.csv").read_bytes()


def test_a_script_thresholds_a_studys_p_map_and_writes_the_study_too(voxmill, script, inputs, tmp_path):
    voxmill("permute", "-i", "subjects.nii", "-1", "-T", "-n", 200, "-o", "apart")
    text = "study = subjects | permute one-sample tfce shuffles=200\n"
    text += "found = study | tfce_corrp_tstat1 | calc expr='a >= 0.95'\nclusters = study | tfce_corrp_tstat1.csv\n"
    said = script(text, "subjects=subjects.nii", "found=found.nii", "clusters=found.csv", "study=joined").stderr
    assert said.count("least corrected p") == 1
    found = load(tmp_path / "found.nii") > 0
    np.testing.assert_array_equal(found, load(tmp_path / "apart_tfce_corrp_tstat1.nii.gz") >= np.float32(0.95))
    assert found[3:8, 3:7, 3:7].mean() > 0.9 and found.sum() == read_table(tmp_path / "found.csv")["voxels"].sum()
    for path in tmp_path.glob("apart_*"):
        assert path.read_bytes() == (tmp_path / path.name.replace("apart", "joined")).read_bytes()


def test_an_output_that_a_step_lacks_is_refused_with_those_that_it_has(script, inputs):
    said = script("p = subjects.nii | permute one-sample | tfce_corrp_tstat1\n", "p=p.nii", status=2).stderr
    assert "line 1: permute has no output 'tfce_corrp_tstat1' here" in said and "vox_corrp_tstat1" in said
    said = script("m = moving.nii | gaussian sigma=1 | transform\n", "m=m.txt", status=2).stderr
    assert "transform must follow register" in said
    said = script("m = moving.nii | register fixed.nii | transform | label\n", "m=m.nii", status=2).stderr
    assert "label was given a transform where it needs an image" in said
    said = script("m = moving.nii | register fixed.nii | transfrom\n", "m=m.txt", status=2).stderr
    assert "Did you mean transform?" in said
    said = script("m = moving.nii | affine transform=(moving.nii | register fixed.nii)\n", "m=m.nii", status=2).stderr
    assert "Select an output of register, as in '| transform'" in said


def test_an_output_among_a_studys_files_is_refused_before_the_study(script, inputs):
    text = "study = subjects.nii | permute one-sample\nsmooth = subjects.nii | gaussian sigma=1\n"
    assert "s_tstat1.nii.gz" in script(text, "study=s", "smooth=s_tstat1.nii.gz", "--dry-run", status=2).stderr


def test_a_transform_and_a_model_pass_between_steps_as_through_their_files(voxmill, script, inputs, tmp_path):
    voxmill("register", "moving.nii", "fixed.nii", "moved.nii", "--transform", "matrix.txt")
    voxmill("train", "moving.nii", "strokes.nii", "model.vxmodel", "--scales", 1)
    voxmill("predict", "moving.nii", "model.vxmodel", "classes.nii", "--confidence", "sure.nii")
    voxmill("affine", "classes.nii", "apart.nii", "--transform", "matrix.txt", "--like", "fixed.nii")
    text = """
        matrix = moving.nii | register fixed.nii | transform
        model = moving.nii | train strokes.nii scales=1
        classes = moving.nii | predict model
        sure = classes | confidence
        moved = classes | affine transform=matrix like=fixed.nii
    """
    said = script(text, "moved=joined.nii", "sure=joined_sure.nii", "matrix=joined.txt", "model=joined.vxmodel").stderr
    assert said.count("registered with") == said.count("out-of-bag") == 1
    assert (tmp_path / "joined.vxmodel").read_bytes() == (tmp_path / "model.vxmodel").read_bytes()
    assert set(np.unique(load(tmp_path / "joined.nii"))) >= {2, 7}
    for joined, apart in (("joined.nii", "apart.nii"), ("joined_sure.nii", "sure.nii"), ("joined.txt", "matrix.txt")):
        assert (tmp_path / joined).read_bytes() == (tmp_path / apart).read_bytes()


@pytest.mark.unsanitized
def test_a_transform_is_written_by_a_job_in_parts(voxmill, inputs, tmp_path):
    voxmill("register", "moving.nii", "fixed.nii", "whole.nii", "--save-transform", "whole.txt")
    for part in ("1/2", "0/2"):
        voxmill("register", "moving.nii", "fixed.nii", "out.nii", "--save-transform", "out.txt", "--part", part)
    voxmill("finish", "out.nii", "out.txt")
    assert (tmp_path / "out.txt").read_text() == (tmp_path / "whole.txt").read_text()
    np.testing.assert_array_equal(load(tmp_path / "out.nii"), load(tmp_path / "whole.nii"))


def test_a_message_spells_an_option_as_its_front_does(voxmill, vx, inputs, tmp_path):
    def refusal(*line):
        return voxmill(*line, status=2).stderr

    assert "--spot-sigma is '-1'" in refusal("voronoi-otsu", "moving.nii", "out.nii", "--spot-sigma=-1")
    assert ": spot-sigma is '-1'" in refusal("run", "moving.nii", "out.nii", "voronoi-otsu spot-sigma=-1")
    with pytest.raises(vx.UsageError, match=r"^spot_sigma is '-1'"):
        vx.voronoi_otsu(np.ones((4, 4)), spot_sigma=-1)
    with pytest.raises(vx.UsageError, match=r"as in sigma=\(1, 2, 2\)"):
        vx.gaussian(np.ones((4, 4)))
    assert "as in weight=100" in refusal("run", "moving.nii", "out.nii", "tv-denoise")
    study = "-i", "subjects.nii", "-o", "out", "-1"
    assert "-n is '-5'" in refusal("randomise", *study, "-n", -5)
    assert "--shuffles is '-5'" in refusal("permute", *study, "--shuffles=-5")
    assert "-significance is '2'" in refusal("RandomiseGroupLevel", "subjects.nii", "-groupmean", "-significance", 2)
    with pytest.raises(vx.UsageError, match=r'as in voxel_size=\("1um", "0.2um", "0.2um"\), or'):
        vx.gaussian(np.ones((4, 4, 4)), "1um")
    with pytest.raises(vx.UsageError, match="force=True"):
        vx.Volume(np.ones((4, 4))).write(tmp_path / "moving.nii")


@pytest.mark.parametrize("method", ["max", "min", "sum", "mean", "std", "argmax"])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_time_course_is_projected_as_a_line_along_z_is(cpu, opencl, method, dtype):
    movie = np.random.default_rng(2).uniform(0, 999, (13, 2, 5, 9, 37)).astype(dtype)
    along_z = np.moveaxis(movie, 2, 0).swapaxes(1, 2)  # time points and planes change places
    expected = cpu.wrap(along_z).apply(f"project axis=z method={method}").read().swapaxes(0, 2)
    np.testing.assert_allclose(expected, getattr(np, method)(movie.astype("f8"), 0, keepdims=True), rtol=1e-6)
    for context in (cpu, opencl):
        for tile in (None, "16,4,2"):
            context.configure(tile=tile)
            result = context.wrap(movie).apply(f"calc expr=a | project axis=t method={method}").read()
            np.testing.assert_array_equal(result, expected)
