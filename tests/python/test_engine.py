"""Plans, budgets, scratch volumes and kept volumes."""

import gzip
import json

import numpy as np
import pytest

from binding import VoxmillError
from cases import assert_same_bits

CHAIN = "gaussian sigma=1 | top-hat radius=3 | threshold"
STACK = np.random.default_rng(3).integers(0, 4000, (40, 120, 130), dtype=np.uint16)


@pytest.fixture
def expected(cpu):
    return cpu.wrap(STACK).apply(CHAIN).read()


def results_of(report):
    return [step["result"] for step in report["plan"]]


@pytest.mark.parametrize(
    ("budgets", "place"),
    [({}, "device"), ({"device_memory": "2M"}, "memory"), ({"device_memory": "2M", "memory": "3M"}, "disk")],
)
def test_scratch_goes_wherever_it_fits(opencl, expected, budgets, place):
    opencl.configure(scratch="/var/tmp", **budgets)
    assert_same_bits(opencl.wrap(STACK).apply(CHAIN).read(), expected, place)
    report = opencl.report()
    assert results_of(report)[-3] == place
    assert (report["scratch_disk_bytes"] > 0) == (place == "disk")
    assert report["peak_device_bytes"] <= report["device_budget_bytes"]
    assert report["peak_host_bytes"] <= report["host_budget_bytes"]


def test_data_that_fits_crosses_the_bus_once_each_way(opencl):
    opencl.wrap(STACK).apply(CHAIN).read()
    assert opencl.report()["uploaded_bytes"] == STACK.nbytes
    assert opencl.report()["downloaded_bytes"] == STACK.size


def test_halos_that_outgrow_the_tiles_cut_the_chain(cpu):
    chain = " | ".join(["gaussian sigma=3"] * 6)
    whole = cpu.wrap(STACK).apply(chain).read()
    assert cpu.report()["passes"] == 1
    cpu.configure(device_memory="1M")
    assert_same_bits(cpu.wrap(STACK).apply(chain).read(), whole, chain)
    assert cpu.report()["passes"] > 1


def test_a_long_series_goes_in_batches_that_fit(cpu):
    series = np.stack([STACK[:2] + 10 * t for t in range(30)])[:, None]
    frames = [cpu.wrap(frame).apply(CHAIN).read() for frame in series[:, 0]]
    cpu.configure(memory="4M", threads=1)
    assert_same_bits(cpu.wrap(series).apply(CHAIN).read(), np.array(frames), "the series")
    assert cpu.report()["batches"] > 1
    assert cpu.report()["scratch_disk_bytes"] == 0


def test_a_kept_volume_is_not_computed_or_uploaded_again(opencl, expected):
    blurred = opencl.wrap(STACK).apply("gaussian sigma=1").keep()
    assert_same_bits(blurred.apply("top-hat radius=3 | threshold").read(), expected, "from the kept volume")
    assert opencl.report()["uploaded_bytes"] == 0
    assert not any("gaussian" in step["steps"] for step in opencl.report()["plan"])


def test_a_kept_volume_survives_a_change_of_device(cpu, expected):
    cpu.configure(device="opencl")
    kept = cpu.wrap(STACK).keep()
    cpu.configure(device="cpu")
    assert_same_bits(kept.apply(CHAIN).read(), expected, "computed again")


def test_a_result_cannot_be_read_over_its_input(cpu):
    image = STACK.copy()
    with pytest.raises(VoxmillError, match="overlaps"):
        cpu.wrap(image).apply("maximum radius=1").read(out=image)
    assert_same_bits(image, STACK, "the input")


def test_a_workflow_past_the_limit_is_refused(cpu):
    with pytest.raises(VoxmillError, match="limit of 1024"):
        cpu.wrap(STACK).apply(" | ".join(["maximum radius=1"] * 600))


@pytest.mark.parametrize("options", [(), ("--tile", "50,50,7"), ("--memory", "3M", "--scratch", "/var/tmp")])
def test_streams_in_and_out_take_any_plan(voxmill, tmp_path, expected, options):
    np.save(tmp_path / "in.npy", STACK)
    voxmill("convert", "in.npy", "in.nii.gz")
    voxmill("run", "in.nii.gz", "out.nii.gz", CHAIN, "--threads", 2, *options)
    voxmill("run", "in.npy", "plain.nii.gz", CHAIN)
    voxmill("convert", "out.nii.gz", "out.npy")
    assert_same_bits(np.load(tmp_path / "out.npy"), expected, "through gzip")
    out, plain = (gzip.decompress((tmp_path / name).read_bytes()) for name in ("out.nii.gz", "plain.nii.gz"))
    assert out == plain


@pytest.mark.parametrize("name", ["out.tif", "out.nii"])
def test_many_threads_write_the_same_file_as_one(voxmill, tmp_path, name):
    voxmill("phantom", name, "--size", "1001,1100,3", "--threads", 1)
    voxmill("phantom", f"other-{name}", "--size", "1001,1100,3", "--threads", 6, "--tile", "1001,600,2")
    assert (tmp_path / name).read_bytes() == (tmp_path / f"other-{name}").read_bytes()


def test_a_dry_run_writes_nothing_and_foretells_the_run(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", STACK)
    job = "run", "in.npy", "out.tif", CHAIN, "--memory", "3M", "--scratch", "/var/tmp", "--threads", 2
    printed = voxmill(*job, "--dry-run", "--report", "plan.json").stdout
    assert all(
        word in printed for word in ("device:", "passes:", "tiles:", "device memory:", "host memory:", "scratch disk:")
    )
    assert not list(tmp_path.glob("out*"))
    voxmill(*job, "--report", "run.json")
    plan, run = (json.loads((tmp_path / name).read_text()) for name in ("plan.json", "run.json"))
    assert [plan[key] for key in ("plan", "tiles", "scratch_disk_bytes")] == [
        run[key] for key in ("plan", "tiles", "scratch_disk_bytes")
    ]
    assert run["peak_host_bytes"] <= plan["peak_host_bytes"] <= 3 << 20
    assert run["parameters"][1] == {"operation": "gaussian", "sigma": "1", "order": "0", "border": "nearest"}


@pytest.mark.parametrize("option", ["--memory", "--device-memory"])
def test_a_refusal_names_a_budget_that_does(voxmill, tmp_path, option):
    np.save(tmp_path / "in.npy", STACK[:4, :30, :30])
    job = "gaussian", "in.npy", "out.tif", "--sigma", 40, "--scratch", "/var/tmp", option
    least = voxmill(*job, "1K", status=4).stderr.split(f"{option} ")[1].strip()
    assert not list(tmp_path.glob("out*"))
    voxmill(*job, least)


@pytest.mark.linux
def test_scratch_in_tmpfs_counts_as_memory(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", STACK)
    refusal = voxmill(
        "run", "in.npy", "out.tif", CHAIN, "--memory", "2M", "--threads", 2, "--scratch", "/dev/shm", status=4
    )
    assert "real disk" in refusal.stderr


def sparse_volume(path, shape):
    volume = np.lib.format.open_memmap(path, "w+", np.uint8, shape)
    volume[0, 0, 0], volume[-1, -1, -1] = 3, 200
    volume.flush()


def test_voxels_past_2_to_the_32_are_reached(voxmill, tmp_path):
    sparse_volume(tmp_path / "in.npy", (1030, 2048, 2048))
    voxmill("maximum", "in.npy", "out.npy", "--radius", 1, "--region", "2000:,2000:,1020:")
    assert np.load(tmp_path / "out.npy").sum() == 8 * 200


@pytest.mark.large
@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_whole_volume_past_2_to_the_32_voxels(voxmill, tmp_path, device):
    sparse_volume(tmp_path / "in.npy", (1030, 2048, 2048))
    voxmill("run", "in.npy", "out.tif", "maximum radius=1 | threshold method=mean", "--device", device)
    facts = json.loads(voxmill("info", "out.tif", "--stats", "--json").stdout)
    corner = json.loads(voxmill("info", "out.tif", "--stats", "--json", "--region", "2046:,2046:,1028:").stdout)
    (tmp_path / "out.tif").unlink()
    assert (facts["size"], facts["sum"], corner["sum"]) == ([2048, 2048, 1030], 16, 8)
