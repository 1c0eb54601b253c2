"""The command as a user meets it: arguments, messages, outputs, signals, and the commands that look at images."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from conftest import BUILD, ROOT, command_environment, limited

STACK = np.random.default_rng(9).integers(0, 4000, (6, 20, 30), dtype=np.uint16)


@pytest.fixture(autouse=True)
def _input(tmp_path):
    np.save(tmp_path / "in.npy", STACK)


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("gausian in.npy out.tif --sigma 2", 2, "Did you mean gaussian?"),
        ("gaussian in.npy out.tif --simga 2", 2, "Did you mean sigma?"),
        ("gaussian in.npy out.tif", 2, "needs either --sigma or --fwhm"),
        ("gaussian in.npy --sigma 2", 2, "too few arguments"),
        ("gaussian in.npy out.tif other.tif --sigma 2", 2, "too many arguments"),
        ("gaussian in.npy out.tif --sigma", 2, "needs a value"),
        ("gaussian in.npy out.tif --sigma 1 --sigma 2", 2, "twice"),
        ("gaussian in.npy out.tif --sigma 1,5", 2, "decimals take a point"),
        ("gaussian in.npy out.tif --sigma -1", 2, "from 0 to 4096"),
        ("gaussian in.npy out.tif --sigma nan", 2, "not a number"),
        ("gaussian in.npy out.tif --sigma 1 --border refelct", 2, "Did you mean reflect?"),
        ("gaussian in.npy out.tif --sigma 1 --type float", 2, "Did you mean float32?"),
        ("gaussian in.npy out.tif --sigma 1 --memory lots", 2, "256M or 6G"),
        ("gaussian in.npy out.tif --sigma 1 --device nonesuch", 2, "no device answers"),
        ("gaussian in.npy out.tif --sigma 1 --scratch nowhere", 2, "no folder nowhere"),
        ("gaussian in.npy out.tif --sigma 1 --report in.npy", 2, "must end in .json"),
        ("gaussian in.npy out.jpg --sigma 1", 2, "End its name with .tif"),
        ("gaussian in.npy nowhere/out.tif --sigma 1", 2, "no folder nowhere"),
        ("gaussian in.npy ./in.npy --sigma 1 --force", 2, "both an input and the output"),
        ("gaussian absent.npy out.tif --sigma 1", 3, "absent.npy"),
        ("minimum in.npy out.tif --radius 1.5", 2, "whole"),
        ("minimum in.npy out.tif --radius 200 --shape sphere", 2, "limit"),
        ("threshold in.npy out.tif --value 3 --method li", 2, "not both"),
        ("convert in.npy out.tif --region 0:31,:,:", 2, "from 1 to 30"),
        ("convert in.npy out.tif --channel 1", 2, "from 0 to 0"),
        ("run in.npy out.tif threshold|", 2, "step 2"),
        ("run in.npy out.tif threshold|top_hat", 2, "Did you mean top-hat?"),
        ("phantom out.tif --size 100000,100000,10000", 4, "free"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(voxmill, tmp_path, line, status, cause):
    assert cause in voxmill(*line.split(), status=status).stderr
    assert files_in(tmp_path) == ["in.npy"]


def test_the_ways_to_say_one_thing_agree(voxmill):
    voxmill("gaussian", "in.npy", "a.tif", "--sigma", "1,1,1")
    voxmill("gaussian", "--sigma=1", "-o", "b é ü.nii", "in.npy")
    voxmill("run", "in.npy", " gaussian\tsigma = 1, 1, 1\r\n border='nearest' ", "-o", "c.npy")
    for other in ("b é ü.nii", "c.npy"):
        assert voxmill("compare", "a.tif", other).stdout == "identical\n"


def test_every_listed_operation_has_its_help(voxmill):
    names = re.findall(r"^  ([a-z][a-z-]*)", voxmill("operations").stdout, re.MULTILINE)
    assert {"gaussian", "permute"} <= set(names)
    for name in names:
        assert voxmill("help", name).stdout == voxmill(name, "--help").stdout
    assert voxmill("--version").stdout.startswith("voxmill 0.")


def test_help_shows_inputs_switches_other_names_and_units(voxmill):
    assert voxmill("help", "watershed").stdout.startswith("voxmill watershed IMAGE SEEDS OUT\n")
    assert "watershed IMAGE SEEDS OUT" in voxmill("watershed", "in.npy", "out.tif", status=2).stderr
    assert "  --drop-border   " in voxmill("help", "filter-labels").stdout
    text = " ".join(voxmill("help", "expand-labels").stdout.split())
    assert "In voxels, up to 1000000, or with a unit: 0.5um. Also called distance [required]" in text
    assert "--type" not in voxmill("help", "measure").stdout


def test_an_output_is_replaced_only_by_force(voxmill, tmp_path):
    (tmp_path / "out.npy").write_text("earlier")
    assert "--force" in voxmill("convert", "in.npy", "out.npy", status=2).stderr
    assert (tmp_path / "out.npy").read_text() == "earlier"
    assert voxmill("convert", "in.npy", "out.npy", "--force", "--quiet").stderr == ""
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), STACK)


@pytest.mark.linux
def test_without_opencl_auto_is_the_cpu_and_gpu_is_an_error(voxmill, tmp_path):
    (tmp_path / "none").mkdir()
    env = {"OCL_ICD_VENDORS": str(tmp_path / "none"), "OCL_ICD_FILENAMES": "", "VOXMILL_DEVICE": "prefer-gpu"}
    assert "on cpu" in voxmill("threshold", "in.npy", "out.tif", env=env).stderr
    assert "no GPU" in voxmill("threshold", "in.npy", "other.tif", "--device", "gpu", env=env, status=5).stderr


@pytest.mark.linux
def test_an_unregistered_driver_is_pointed_out(voxmill, tmp_path):
    shutil.copy(BUILD / "tests" / "libcard.so", tmp_path / "libnvidia-opencl.so.1")
    (tmp_path / "none").mkdir()
    env = {
        "OCL_ICD_VENDORS": str(tmp_path / "none"),
        "OCL_ICD_FILENAMES": "",
        "LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}",
    }
    assert "nvidia.icd" in voxmill("devices", env=env).stdout
    assert "nvidia.icd" in voxmill("threshold", "in.npy", "out.tif", "--device", "prefer-gpu", env=env).stderr


@pytest.mark.parametrize("name", ["out.tif", "out.nii.gz"])
def test_a_full_disk_leaves_the_earlier_output(voxmill, tmp_path, name):
    (tmp_path / name).write_text("earlier")
    said = voxmill("convert", "in.npy", name, "--force", status=4, **limited("RLIMIT_FSIZE", 4096)).stderr
    assert "Free some space" in said
    assert (tmp_path / name).read_text() == "earlier"
    assert files_in(tmp_path) == ["in.npy", name]


@pytest.mark.parametrize("name", ["cut.tif", "cut.nii", "cut.nii.gz", "cut.npy"])
def test_a_truncated_input_is_refused(voxmill, tmp_path, name):
    voxmill("convert", "in.npy", name)
    whole = (tmp_path / name).read_bytes()
    for length in (100, len(whole) // 2, len(whole) - 200):
        (tmp_path / name).write_bytes(whole[:length])
        assert f"{name} is truncated" in voxmill("gaussian", name, "out.tif", "--sigma", 1, status=3).stderr
    assert files_in(tmp_path) == [name, "in.npy"]


@pytest.fixture
def long_job(tmp_path):
    """Starts minutes of work over an earlier output, and waits until it is writing."""
    np.lib.format.open_memmap(tmp_path / "big.npy", "w+", np.uint8, (40, 1500, 1500)).flush()
    (tmp_path / "out.npy").write_text("earlier")
    jobs = []

    def start(stderr=subprocess.PIPE):
        line = [BUILD / "voxmill", "gaussian", "big.npy", "out.npy", "--sigma", "4000,0,0", "--force"]
        line += ["--device", "cpu", "--tile", "1500,20,1", "--threads", "2"]
        jobs.append(subprocess.Popen(line, cwd=tmp_path, stderr=stderr, env=command_environment()))
        partial = tmp_path / "out.npy.partial"
        while jobs[-1].poll() is None and not (partial.exists() and partial.stat().st_size):
            time.sleep(0.01)
        return jobs[-1]

    yield start
    for job in jobs:
        job.kill()
        job.communicate()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.linux
def test_a_signal_stops_the_work_and_cleans_up(long_job, tmp_path, number):
    job = long_job()
    job.send_signal(number)
    time.sleep(0.001)
    job.send_signal(number)  # as timeout does, to the process and to its group
    assert job.wait() == 128 + number
    assert (tmp_path / "out.npy").read_text() == "earlier"
    assert files_in(tmp_path) == ["big.npy", "in.npy", "out.npy"]


def test_the_next_run_waits_for_a_live_one_and_cleans_up_after_a_killed_one(long_job, voxmill, tmp_path):
    job = long_job()
    assert "another run" in voxmill("convert", "in.npy", "out.npy", "--force", status=2).stderr
    job.kill()
    job.wait()
    assert (tmp_path / "out.npy").read_text() == "earlier"
    assert "killed" in voxmill("convert", "in.npy", "out.npy", "--force").stderr
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), STACK)
    assert files_in(tmp_path) == ["big.npy", "in.npy", "out.npy"]


@pytest.mark.linux
def test_long_work_shows_time_left_on_a_terminal(long_job):
    ours, theirs = os.openpty()
    long_job(stderr=theirs)
    os.close(theirs)
    shown = b""
    while b" left" not in shown:
        shown += os.read(ours, 1000)
    os.close(ours)
    assert b"%" in shown


def test_statistics_are_exact_in_any_tiling(voxmill, tmp_path):
    rng = np.random.default_rng(2)
    values = rng.normal(size=(5, 40, 50)) * 10.0 ** rng.integers(-20, 20, (5, 40, 50))
    values[1, 2, 3] = np.nan
    np.save(tmp_path / "wide.npy", values)
    numbers = values[~np.isnan(values)]
    for tile in ("50,40,5", "7,9,2"):
        facts = json.loads(voxmill("info", "wide.npy", "--stats", "--json", "--tile", tile).stdout)
        assert [facts[key] for key in ("min", "max", "sum", "nan_count")] == [
            numbers.min(),
            numbers.max(),
            math.fsum(numbers),
            1,
        ]
    assert f"sum:         {STACK.sum()}" in voxmill("info", "in.npy", "--stats").stdout


def test_compare_finds_the_first_difference_and_weighs_all(voxmill, tmp_path):
    other = STACK.astype(np.float32)
    other[4, 0, 0] += 0.5
    other[2, 11, 17] += 0.25
    np.save(tmp_path / "near.npy", other)
    assert "2 of 3600 voxels differ, by at most 0.5" in voxmill("compare", "in.npy", "near.npy", status=1).stdout
    assert "x=17 y=11 z=2" in voxmill("compare", "in.npy", "near.npy", "--tile", "9,9,9", status=1).stdout
    relative = np.hypot(0.5, 0.25) / np.linalg.norm(other)
    voxmill("compare", "in.npy", "near.npy", "--tolerance", relative * 1.01)
    voxmill("compare", "in.npy", "near.npy", "--tolerance", relative * 0.99, status=1)
    other[0, 0, 0] = np.nan
    np.save(tmp_path / "nan.npy", other)
    voxmill("compare", "nan.npy", "nan.npy")
    voxmill("compare", "nan.npy", "near.npy", "--tolerance", 1, status=1)
    np.save(tmp_path / "a.npy", np.array([2**60]))
    np.save(tmp_path / "b.npy", np.array([2**60 + 1]))
    voxmill("compare", "a.npy", "b.npy", status=1)
    assert "different sizes" in voxmill("compare", "a.npy", "in.npy", status=1).stdout


def test_the_phantom_is_seeded_and_its_labels_are_true(voxmill, tmp_path):
    def make(kind, *options):
        voxmill("phantom", "p.tif", "--kind", kind, "--size", "100,70,40", "--force", *options)
        return tifffile.imread(tmp_path / "p.tif")

    image, labels, noise = make("nuclei"), make("nuclei-labels"), make("noise")
    np.testing.assert_array_equal(image, make("nuclei", "--tile", "33,9,7"))
    assert (image != make("nuclei", "--seed", 2)).mean() > 0.9
    assert ndimage.label(labels, np.ones((3, 3, 3)))[1] == len(np.unique(labels)) - 1 == 9
    assert labels[20, 35, 50]
    assert image[labels > 0].mean() > image[labels == 0].mean() + 800
    assert (noise.mean(), noise.std()) == pytest.approx((1000, 148), abs=1)


def test_labels_that_do_not_fit_the_type_are_refused(voxmill, tmp_path):
    voxmill("phantom", "labels.nii", "--kind", "nuclei-labels", "--size", "640,640,8")
    assert "reach 441" in voxmill("maximum", "labels.nii", "out.tif", "--radius", 1, "--type", "uint8", status=2).stderr
    assert files_in(tmp_path) == ["in.npy", "labels.nii"]
    voxmill("convert", "labels.nii", "out.tif", "--type", "uint16")


def test_the_preview_shows_a_ball_round_in_all_three_views(voxmill, tmp_path):
    z, y, x = np.ogrid[:20, :60, :80]
    np.save(tmp_path / "ball.npy", ((3 * (z - 10)) ** 2 + (y - 30) ** 2 + (x - 40) ** 2 < 20**2).astype(np.uint8))
    voxmill("preview", "ball.npy", "ball.png", "--voxel-size", "1,1,3um")
    pieces, _ = ndimage.label(np.array(Image.open(tmp_path / "ball.png"))[..., 0] == 255)
    sizes = [(rows.stop - rows.start, columns.stop - columns.start) for rows, columns in ndimage.find_objects(pieces)]
    assert [size for size in sizes if size[0] > 50] == [(312, 312)] * 3
    assert (5, 160) in sizes  # a bar of 20 um, at 8 pixels each

    voxmill("preview", "ball.npy", "tinted.png", "--labels", "ball.npy")
    assert np.ptp(np.array(Image.open(tmp_path / "tinted.png")), axis=2).max() > 100
    assert "30x20x6" in voxmill("preview", "ball.npy", "bad.png", "--labels", "in.npy", status=3).stderr


@pytest.mark.skipif(not shutil.which("patchelf"), reason="bundles are made with patchelf")
@pytest.mark.linux
def test_a_bundle_runs_from_anywhere_on_its_own_libraries(tmp_path):
    options = {"check": True, "env": command_environment(), "capture_output": True, "text": True}
    subprocess.run([ROOT / "scripts" / "bundle.sh", BUILD, tmp_path / "made"], **options)
    command = (tmp_path / "made").rename(tmp_path / "moved here") / "bin" / "voxmill"
    subprocess.run([command, "convert", tmp_path / "in.npy", tmp_path / "out.tif"], **options)
    (tiff,) = [line for line in subprocess.run(["ldd", command], **options).stdout.splitlines() if "libtiff" in line]
    assert "moved here" in tiff


@pytest.mark.linux
def test_the_commands_of_the_manual_run(tmp_path):
    script = (ROOT / "docs" / "usage.md").read_text().split("```sh\n")[1].split("```")[0]
    environment = command_environment(VOXMILL_DEVICE="cpu", PATH=f"{BUILD}:{os.environ['PATH']}")
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "check.png").exists()
