"""Chains with several inputs, scripts, and one workflow over many files."""

import ctypes
import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from binding import VoxmillError, read_table
from conftest import BUILD, command_environment

VERSION_1 = Path(__file__).parent / "scripts" / "version_1.vxm"
RNG = np.random.default_rng(4)
BLOBS = (ndimage.gaussian_filter(RNG.normal(size=(16, 50, 60)), 2) * 7000 + 1200).clip(0).astype(np.uint16)
LABELS = ndimage.label(BLOBS > 1500, np.ones((3, 3, 3)))[0].astype(np.uint32)
MOVIE = np.stack([[np.roll(BLOBS, 7 * t, 2), RNG.integers(0, 999, BLOBS.shape, np.uint16)] for t in range(3)])


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    for name, array in (("in", BLOBS), ("labels", LABELS), ("movie", MOVIE)):
        np.save(tmp_path / f"{name}.npy", array)


@pytest.fixture
def script(voxmill, tmp_path):
    def run(text, *arguments, **options):
        (tmp_path / "s.vxm").write_bytes(text if isinstance(text, bytes) else text.encode())
        return voxmill("run", "--script", "s.vxm", *arguments, **options)

    return run


def made_in(folder):
    names = {str(path.relative_to(folder)) for path in folder.rglob("*")}
    return sorted(names - {"in.npy", "labels.npy", "movie.npy", "s.vxm"})


def means(image, labels):
    return ndimage.mean(image, labels, np.arange(1, labels.max() + 1))


def test_a_chain_measures_its_own_input_or_a_file(voxmill, tmp_path):
    for image in ("input", "in.npy"):
        chain = f"threshold value=1500 | label | measure image={image}"
        assert f"({LABELS.max()} rows)" in voxmill("run", "in.npy", "out.csv", chain, "--force").stderr
        np.testing.assert_allclose(read_table(tmp_path / "out.csv")["mean"], means(BLOBS, LABELS))


def test_a_chain_takes_a_second_input_and_bare_switches(voxmill):
    voxmill("watershed", "in.npy", "labels.npy", "flooded.npy")
    voxmill("filter-labels", "flooded.npy", "a.npy", "--drop-border")
    voxmill("run", "in.npy", "b.npy", "watershed labels.npy | filter-labels drop-border")
    voxmill("run", "in.npy", "c.npy", "input | watershed (input | threshold value=1500 | label)")
    voxmill("compare", "a.npy", "b.npy")
    voxmill("compare", "flooded.npy", "c.npy")
    voxmill("compare", "flooded.npy", "a.npy", status=1)


def test_a_quoted_formula_survives(voxmill, script, tmp_path):
    formula = "where((a >= 1500) | (b == 0), max(a, 1300), 7)"
    expected = np.where((BLOBS >= 1500) | (LABELS == 0), np.maximum(BLOBS, 1300), 7)
    voxmill("run", "in.npy", "a.npy", f"calc expr='{formula}' b=labels.npy")
    script(f'x = raw | calc expr="{formula}" b=labels.npy  # "', "raw=in.npy", "x=b.npy")
    voxmill("run", "in.npy", "c.npy", "calc expr=a-b b=(input | calc expr=(a>=9)*max(1, 2))")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), expected)
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), expected)
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), BLOBS - 2.0 * (BLOBS >= 9))


def test_segment_one_channel_and_measure_another_over_time(voxmill, script, tmp_path):
    segment = "select channel=0 | threshold value=1500 | label"
    voxmill("run", "movie.npy", "a.csv", f"{segment} | measure image=(input | select channel=1)")
    text = f"nuclei = raw | {segment}\nsignal = raw | select channel=1\ntable = nuclei | measure image=signal"
    script(text, "raw=movie.npy", "table=b.csv", "nuclei=nuclei.npy", "--memory", "4M")
    voxmill("measure", "nuclei.npy", "c.csv", "--image", "movie.npy", "--channel", 1, "--axes", "tzyx")
    expected = [means(signal, ndimage.label(nuclei > 1500, np.ones((3, 3, 3)))[0]) for nuclei, signal in MOVIE]
    for name in ("a.csv", "b.csv", "c.csv"):
        table = read_table(tmp_path / name)
        np.testing.assert_allclose(table["mean"], np.concatenate(expected))
        np.testing.assert_array_equal(np.bincount(table["t"].astype(int)), [len(frame) for frame in expected])


def test_scripts_series_and_batches_give_the_same_files_on_opencl(voxmill, tmp_path):
    chain = "select channel=0 | voronoi-otsu | measure image=(input | select channel=1)"
    np.save(tmp_path / "other.npy", MOVIE[::-1])
    for device in ("cpu", "opencl"):
        options = "--device", device, "--device-memory", "2M"
        voxmill("run", "--each", "movie.npy", "other.npy", "-o", f"{device}/{{name}}.csv", chain, *options)
        outputs = (f"{name.split('.')[0]}={device}/{name}" for name in ("cells.npy", "table.csv", "sizes.npy"))
        voxmill("run", "--script", VERSION_1, "raw=in.npy", *outputs, *options)
    ours, theirs = ({path.name: path.read_bytes() for path in (tmp_path / d).iterdir()} for d in ("cpu", "opencl"))
    assert len(ours) == 5
    assert ours == theirs


def test_input_options_reach_the_inputs_that_they_suit(voxmill, tmp_path):
    LABELS.tofile(tmp_path / "labels.raw")
    options = ["--raw", "60,50,16,uint32", "--channel", 1, "--time", 2, "--region", "10:40,:,1:", "--voxel-size", "2um"]
    voxmill("measure", "labels.raw", "out.csv", "--image", "movie.npy", *options)
    table, part = read_table(tmp_path / "out.csv"), np.s_[1:, :, 10:40]
    np.testing.assert_allclose(table["mean"], ndimage.mean(MOVIE[2, 1][part], LABELS[part], table["label"]))
    np.testing.assert_array_equal(table["volume_um3"], 8 * table["voxels"])
    refusal = voxmill("measure", "labels.npy", "x.csv", "--image", "in.npy", "--channel", 1, status=2)
    assert "from 0 to 0" in refusal.stderr


def test_a_region_does_not_hide_that_two_inputs_differ(voxmill, tmp_path):
    np.save(tmp_path / "small.npy", BLOBS[:, :30])
    line = ["measure", "labels.npy", "x.csv", "--image", "small.npy", "--region", "0:9,0:9,:"]
    assert "small.npy is not of the size of labels.npy" in voxmill(*line, status=3).stderr


def test_a_script_of_version_1_equals_its_single_commands(voxmill, tmp_path):
    outputs = ["smooth=smooth.tif", "table=table.csv", "sizes=sizes.npy", "inner-cells=inner.npy"]
    voxmill("run", "--script", VERSION_1, "raw=in.npy", *outputs)
    for line in (
        "convert in.npy raw.tif --voxel-size 0.5,0.5,2um",
        "gaussian raw.tif 1.tif --sigma 1,1,0.5",
        "convert 1.tif 2.tif --type uint16",
        "threshold 1.tif 3.tif --value 1500",
        "minimum 3.tif 4.tif --radius 2,2,0 --shape sphere",
        "label 4.tif 5.tif",
        "watershed raw.tif 5.tif 6.tif --mask 3.tif",
        "filter-labels 6.tif 7.tif --drop-border --min-size 5",
        "maximum raw.tif 8.tif --radius 1um",
        "measure 7.tif 9.csv --image 8.tif",
        "paint 7.tif 10.tif --table 9.csv --column voxels",
        "compare smooth.tif 2.tif",
        "compare inner.npy 7.tif",
        "compare sizes.npy 10.tif",
    ):
        voxmill(*line.split())
    assert (tmp_path / "table.csv").read_text() == (tmp_path / "9.csv").read_text()
    assert len(read_table(tmp_path / "9.csv")) > 0
    with tifffile.TiffFile(tmp_path / "smooth.tif") as file:
        assert (file.pages[0].dtype, file.pages[0].compression != 1) == (np.uint16, True)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(" ", "\t").strip().encode(),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").replace("\n", "  \n").encode(),
        lambda text: f"# Größe\n{text}".encode("utf-16"),
    ],
    ids=["windows", "old-mac", "tabs", "pasted", "utf-16"],
)
def test_a_script_means_the_same_however_it_is_saved(voxmill, script, save):
    voxmill("run", "--script", VERSION_1, "raw=in.npy", "-o", "a.npy")
    script(save(VERSION_1.read_text()), "raw=in.npy", "sizes=b.npy")
    voxmill("compare", "a.npy", "b.npy")


def test_a_shared_step_is_computed_once(script, tmp_path):
    text = "cells = raw | gaussian sigma=1 | threshold | label\nedges = cells | label-edges\ntable = cells | measure"
    script(text, "raw=in.npy", "cells=a.npy", "edges=b.npy", "table=c.csv", "--report", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert sum("gaussian" in step["steps"] for step in report["plan"]) == 1
    assert made_in(tmp_path) == ["a.npy", "b.npy", "c.csv", "r.json"]


def test_names_may_be_those_of_operations_and_unneeded_steps_are_skipped(script, tmp_path):
    text = "distance = stack | threshold value=1500 | distance\ncopy = distance\nscore = overlap distance truth"
    assert "skipping what no output needs: score" in script(text, "stack=in.npy", "copy=a.npy", "distance=b.npy").stderr
    for name in ("a.npy", "b.npy"):
        np.testing.assert_allclose(np.load(tmp_path / name), ndimage.distance_transform_edt(BLOBS > 1500), rtol=1e-6)


def test_a_common_type_goes_to_the_images_that_state_none(script, tmp_path):
    text = "a = raw | gaussian sigma=1\nb = a\ntable = raw | histogram\nwrite b type=int32"
    script(text, "raw=in.npy", "a=a.npy", "b=b.npy", "table=t.csv", "--type", "uint16")
    assert [np.load(tmp_path / name).dtype for name in ("a.npy", "b.npy")] == [np.uint16, np.int32]


START = "# first\n\nsmooth = raw | gaussian sigma=1\n"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (START + "x = smoth | threshold", 4, "Did you mean smooth?"),
        (START + "x = smooth\n  | treshold", 5, "Did you mean threshold?"),
        (START + "x = smooth | threshold \\\n metod=li", 4, "Did you mean method?"),
        (START + "x = smooth | gaussian", 4, "needs either sigma or fwhm"),
        (START + "x = smooth | gaussian sigma=1um", 4, "voxel size"),
        (START + "x = smooth\nunused = x | minimum radius=-1", 5, "from 0"),
        (START + "x = smooth | gaussianBlur3D", 4, "gaussian sigma="),
        (START + "x = smooth | gaussian --sigma 2", 4, "write sigma=VALUE"),
        (START + "x = smooth | gaussian\n  sigma=2", 5, "end that with \\"),
        (START + "x = gaussian(smooth, sigma=2)", 4, "without brackets"),
        (START + "x = smooth | gaussian 2", 4, "It takes sigma"),
        (START + "x = smooth | threshold label", 4, "put | before it"),
        (START + "x = smooth threshold", 4, "put | after it"),
        (START + "x = threshold method=li", 4, "needs an input"),
        (START + "x = smooth | watershed", 4, "needs two inputs"),
        (START + "x = smooth | measure | label", 4, "a table where it needs an image"),
        (START + "x = smooth |", 4, "missing after the last |"),
        (START + "x =\n", 4, "input is missing"),
        (START + "x = smooth | measure image=(raw\n", 4, "bracket is not closed"),
        (START + "x = " + "(" * 9 + "raw" + ")" * 9, 4, "limit of 8"),
        (START + "x = smooth | threshold method='li\ny = 'x", 4, "not closed"),
        (START + "x = smooth | threshold method=\u201cli\u201d", 4, "curly quote"),
        (START + "smooth = raw | threshold", 4, "already assigned on line 3"),
        (START + "raw = raw | threshold", 4, "line 3 uses it before"),
        (START + "smooth | threshold", 4, "must name a result"),
        (START + "x.tif = smooth", 4, "cannot be a name"),
        (START + "x = smooth\nwrite x type=unit8", 5, "Did you mean uint8?"),
        (START + "x = smooth\nwrite raw type=uint8", 5, "read line"),
        (START + "x = smooth\nwrite x out.tif", 5, "on the command line"),
        (START + "x = smooth\nread raw channel=3", 5, "from 0 to 0"),
        (START + "x = smooth | histogram\nwrite x type=uint8", 5, "is a table"),
        ("\nversion 2\nloop over everything {", 2, "Install a newer voxmill"),
        (START + "version 1", 4, "must come first"),
        ("x = raw" + " | label" * 1024, 1, "limit of 1024"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_mistake_is_reported_with_its_line(script, tmp_path, text, line, cause):
    message = script(text, "raw=in.npy", "x=out.npy", status=2).stderr
    assert f"s.vxm, line {line}: " in message
    assert cause in message
    assert made_in(tmp_path) == []


@pytest.mark.parametrize(
    ("bindings", "cause"),
    [
        ("raw=in.npy smoth=a.npy", "Did you mean smooth?"),
        ("raw=in.npy smooth=a.npy extra=labels.npy", "has no name 'extra'"),
        ("rwa=in.npy smooth=a.npy", "given for rwa"),
        ("raw=in.npy", "nothing would be written"),
        ("raw=in.npy raw=labels.npy mask=a.npy", "twice"),
        ("in.npy a.npy", "not NAME=FILE"),
        ("raw=in.npy mask=", "is missing"),
        ("raw=in.npy smooth=a.npy mask=./a.npy", "smooth and mask would both be written"),
        ("raw=in.npy smooth=a.h5:/x mask=a.h5:/y", "both be written"),
        ("raw=in.npy smooth=a.npy mask=./in.npy --force", "both an input and the output"),
        ("raw=in.npy smooth=a.npy mask=labels.npy", "--force"),
        ("raw=in.npy smooth=a.npy mask=b.csv", "the result is an image"),
    ],
)
def test_wrong_files_for_a_script_are_refused(script, tmp_path, bindings, cause):
    assert cause in script(START + "mask = smooth | threshold", *bindings.split(), status=2).stderr
    assert made_in(tmp_path) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n# Größe".encode("cp1252"), "line 2: the byte 0xF6 is not valid UTF-8"),
        (b"# none", "no steps"),
        (b"#" * 70_000, "limit"),
    ],
    ids=["ansi", "empty", "long"],
)
def test_a_file_that_is_no_script_is_refused(script, text, cause):
    assert cause in script(text, "raw=in.npy", "smooth=a.npy", status=2).stderr


def words(*texts):
    return (ctypes.c_char_p * (len(texts) + 1))(*(str(text).encode() for text in texts), None)


def test_scripts_and_several_outputs_from_c(cpu, tmp_path):
    files = words("raw", tmp_path / "in.npy", "mask", tmp_path / "mask.npy")
    cpu.check(cpu.library.vxm_run_script(cpu.handle, bytes(VERSION_1), files, words("type", "int16")))
    smooth = cpu.wrap(BLOBS).apply("gaussian sigma=1,1,0.5")
    mask = smooth.apply("threshold value=1500")
    volumes = (ctypes.c_void_p * 2)(smooth.handle, mask.handle)
    with pytest.raises(VoxmillError, match="both be written"):
        cpu.check(cpu.library.vxm_write_all(volumes, words(tmp_path / "a.npy", tmp_path / "a.npy"), None, 2))
    cpu.check(cpu.library.vxm_write_all(volumes, words(tmp_path / "a.npy", tmp_path / "b.npy"), None, 2))
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy") > 1500, np.load(tmp_path / "b.npy"))
    np.testing.assert_array_equal(np.load(tmp_path / "mask.npy"), np.load(tmp_path / "b.npy").astype("i2"), strict=True)


def test_each_carries_on_past_bad_files_and_lists_them(voxmill, tmp_path):
    good = ["a.ome.tif", "b.1.nii.gz", "c d.zarr", "e=f.npy"]
    for name in good:
        voxmill("convert", "in.npy", name)
    (tmp_path / "bad.tif").write_text("not an image")
    inputs = ["bad.tif", *good[:2], "absent.tif", *good[2:]]
    line = ["-o", "out/{name}/mask.npy", "threshold value=1500", "--report", "out/r.json"]
    ending = voxmill("run", "--each", *inputs, *line, status=3).stderr.splitlines()[-3:]
    assert [text.split(":")[0].strip() for text in ending] == ["voxmill", "bad.tif", "absent.tif"]
    assert "2 of 6 files failed" in ending[0]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a", "b.1", "c d", "e=f", "r.json"]
    for path in tmp_path.glob("out/*/mask.npy"):
        np.testing.assert_array_equal(np.load(path), BLOBS > 1500)
    files = json.loads((tmp_path / "out/r.json").read_text())["files"]
    assert [(entry["input"], entry["status"]) for entry in files] == list(zip(inputs, [3, 0, 0, 3, 0, 0], strict=True))
    assert files[1]["report"]["tiles"] > 0


def test_each_with_a_script_pairs_files_by_name(script, tmp_path):
    for name, shift in (("a", 0), ("b", 5)):
        np.save(tmp_path / f"{name}.npy", BLOBS + shift)
        np.save(tmp_path / f"{name}-labels.npy", LABELS)
    bindings = ["cells={name}-labels.npy", "table=out/{name}.csv", "--report", "out/{name}.json"]
    script("table = cells | measure image=raw", "--each", "a.npy", "b.npy", *bindings)
    np.testing.assert_allclose(read_table(tmp_path / "out/b.csv")["mean"], means(BLOBS + 5, LABELS))
    assert made_in(tmp_path / "out") == ["a.csv", "a.json", "b.csv", "b.json"]


def test_each_fails_only_the_files_that_the_workflow_does_not_suit(voxmill, tmp_path):
    done = voxmill("run", "threshold", "--each", "in.npy", "movie.npy", "-o", "{name}.tif", "--channel", 1, status=2)
    assert "1 of 2 files failed" in done.stderr
    assert made_in(tmp_path) == ["movie.tif"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in.npy labels.npy -o out/{name}.tif treshold", "Did you mean threshold?"),
        ("absent.npy in.npy labels.npy -o out/{name}.tif gaussian", "needs either sigma"),
        ("in.npy labels.npy -o out/{name}.tif measure", "must end in .csv"),
        ("in.npy labels.npy -o out/{name}.tif label --type unit8", "Did you mean uint8?"),
        ("in.npy labels.npy -o out/all.tif label", "Put {name} in it"),
        ("labels.npy in.npy other/in.tif -o out/{name}.tif label", "both be written to out/in.tif"),
        ("labels.npy in.npy -o {name}.npy label --force", "both an input and the output"),
        ("in.npy in2.npy -o {name}2.npy label --force", "both an input and the output"),
        ("in.npy labels.npy label", "needs files, an output and a chain"),
    ],
)
def test_each_refuses_a_mistake_once_and_before_any_work(voxmill, tmp_path, arguments, cause):
    (message,) = voxmill("run", "--each", *arguments.split(), status=2).stderr.splitlines()
    assert cause in message
    assert made_in(tmp_path) == []


def test_a_dry_run_of_each_plans_every_file_and_leaves_nothing(voxmill, tmp_path):
    plans = voxmill("run", "--each", "in.npy", "movie.npy", "-o", "new/out/{name}.tif", "label", "--dry-run").stdout
    assert [line.split()[1] for line in plans.splitlines() if line.startswith("input:")] == ["in.npy", "movie.npy"]
    assert made_in(tmp_path) == []


@pytest.mark.linux
def test_a_signal_stops_each(tmp_path):
    np.lib.format.open_memmap(tmp_path / "big.npy", "w+", np.uint8, (40, 1500, 1500)).flush()
    line = ["run", "--each", "in.npy", "big.npy", "labels.npy", "-o", "out/{name}.npy", "gaussian sigma=4000,0,0"]
    line += ["--device", "cpu", "--tile", "1500,20,1", "--threads", "2"]
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True, "env": command_environment()}
    with subprocess.Popen([BUILD / "voxmill", *line], **options) as job:
        while job.poll() is None and not (tmp_path / "out/big.npy.partial").exists():
            time.sleep(0.01)
        job.send_signal(signal.SIGINT)
        assert "after 1 of 3 files" in job.communicate()[1]
    assert job.returncode == 128 + signal.SIGINT
    assert made_in(tmp_path) == ["big.npy", "out", "out/in.npy"]
