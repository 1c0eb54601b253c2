"""What happens on the disk around a run: outputs appear together or not at all, and inputs must hold still."""

import json
import os
import shutil
import subprocess

import h5py
import numpy as np
import pytest
import tifffile
import zarr

from binding import VoxmillError
from conftest import BUILD, command_environment, needs_linux

DATA = np.random.default_rng(0).integers(1, 999, (16, 32, 32)).astype("u2")
SCRIPT = "x = raw | gaussian sigma=1\ny = raw | threshold value=500\n"


@pytest.fixture
def folder(tmp_path):
    np.save(tmp_path / "in.npy", DATA)
    (tmp_path / "two.vxm").write_text(SCRIPT)
    return tmp_path


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def midway(cpu):
    """Calls a function once, from the progress callback, when the job is under way. The job must then fail."""

    def run(work, act):
        done = []

        def on_progress(share):
            if 0 < share < 1 and not done:
                done.append(act())

        cpu.configure(tile="32,32,2", threads=1)
        cpu.on_progress(on_progress)
        with pytest.raises(VoxmillError) as raised:
            work()
        cpu.on_progress(None)
        assert done
        return raised.value

    return run


@pytest.mark.parametrize("name", ["out.nii", "out.npy", "out.h5", "out.nii.gz", "project.h5:/mask"])
@pytest.mark.linux
def test_messages_never_land_in_an_output_when_the_streams_are_closed(voxmill, folder, name):
    with h5py.File(folder / "project.h5", "w") as file:
        file["raw"] = DATA
    voxmill("convert", "in.npy", "in.zarr")
    line = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", BUILD / "voxmill", "threshold", "in.zarr", name]
    subprocess.run(line, cwd=folder, env=command_environment(VOXMILL_DEVICE="cpu"), check=True)
    voxmill("threshold", "in.zarr", "expected.npy")
    voxmill("compare", name, "expected.npy")
    voxmill("compare", "project.h5:/raw", "in.npy")


@pytest.mark.parametrize("order", [1, -1])
def test_an_output_inside_another_is_refused(voxmill, folder, order):
    voxmill("convert", "in.npy", "o.zarr")
    files = ["x=o.zarr", "y=o.zarr/mask.tif"][::order]
    assert "lies inside" in voxmill("run", "--script", "two.vxm", "raw=in.npy", *files, "--force", status=2).stderr
    voxmill("compare", "o.zarr", "in.npy")


@pytest.mark.parametrize("first", ["x.npy", "x.zarr", "x.h5:/data"])
@pytest.mark.parametrize("order", [1, -1])
def test_no_output_is_replaced_if_another_cannot_be(cpu, midway, folder, first, order):
    source = cpu.open(folder / "in.npy")
    source.write(folder / first)
    before = names(folder)
    outputs = [(folder / first, source.apply("flip axis=x")), (folder / "y.npy", source.apply("flip axis=y"))]
    error = midway(lambda: cpu.write_all(dict(outputs[::order]), force="yes"), (folder / "y.npy").mkdir)
    assert "y.npy" in str(error)
    assert np.array_equal(cpu.open(folder / first).read(), DATA)
    assert names(folder) == sorted([*before, "y.npy"])


def test_an_earlier_file_that_a_kill_left_aside_comes_back(voxmill, folder):
    shutil.copy(folder / "in.npy", folder / "out.npy.earlier.partial")
    assert "exists" in voxmill("flip", "in.npy", "out.npy", "--axis", "x", status=2).stderr
    assert np.array_equal(np.load(folder / "out.npy"), DATA)


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("name", ["out.npy", "out.zarr"])
@pytest.mark.parametrize("taken_over", [False, True])
@pytest.mark.linux
def test_a_run_whose_partial_is_deleted_commits_and_removes_nothing(cpu, midway, folder, name, taken_over):
    partial = folder / f"{name}.partial"
    theirs = partial / "voxmill-lock" if name.endswith("zarr") else partial

    def act():
        remove(partial)
        if taken_over:
            theirs.parent.mkdir(exist_ok=True)
            theirs.write_text("another run's")

    source = cpu.open(folder / "in.npy")
    error = midway(lambda: source.write(folder / name, **({"chunk": "32,32,2"} if "zarr" in name else {})), act)
    assert "was deleted, or taken over" in str(error)
    assert not (folder / name).exists()
    assert theirs.read_text() == "another run's" if taken_over else not partial.exists()


def test_a_store_that_lost_a_chunk_is_not_committed(cpu, midway, folder):
    chunk = folder / "out.zarr.partial/voxmill-new/0/0/0/0"
    error = midway(lambda: cpu.wrap(DATA).write(folder / "out.zarr", chunk="32,32,2"), chunk.unlink)
    assert "another program changed" in str(error)
    assert names(folder) == ["in.npy", "two.vxm"]


def test_a_store_is_locked_by_a_file_which_other_clients_see(voxmill, folder):
    fcntl = pytest.importorskip("fcntl")
    (folder / "out.zarr.partial").mkdir()
    with (folder / "out.zarr.partial/voxmill-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another run" in voxmill("convert", "in.npy", "out.zarr", status=2).stderr


def test_a_leftover_that_is_an_input_or_has_another_name_is_not_emptied(voxmill, folder):
    (folder / "out.npy.partial").hardlink_to(folder / "in.npy")
    assert "is an input" in voxmill("convert", "out.npy.partial", "out.npy", status=2).stderr
    voxmill("phantom", "out.npy", "--size", 8)
    assert np.array_equal(np.load(folder / "in.npy"), DATA)


def test_force_does_not_replace_a_plate_or_an_image_with_labels(voxmill, folder):
    zarr.open_group(folder / "plate.zarr", mode="w").create_array("A/1/0", data=DATA)
    voxmill("convert", "in.npy", "image.zarr")
    zarr.open_group(folder / "image.zarr").create_array("labels/nuclei/0", data=DATA)
    for name, member in (("plate.zarr", "A/1/0"), ("image.zarr", "labels/nuclei/0")):
        assert "more than one image" in voxmill("convert", "in.npy", name, "--force", status=2).stderr
        assert np.array_equal(zarr.open(folder / name / member)[:], DATA)


def test_a_report_replaces_only_a_report(voxmill, folder):
    sidecar = '{"version": "1.0", "SliceThickness": 3}'
    (folder / "in.json").write_text(sidecar)
    assert "no report" in voxmill("convert", "in.npy", "a.npy", "--report", "in.json", "--force", status=2).stderr
    assert (folder / "in.json").read_text() == sidecar
    for _ in range(2):
        voxmill("convert", "in.npy", "a.npy", "--report", "run.json", "--force")
        voxmill("run", "--each", "in.npy", "-o", "{name}.tif", "flip axis=x", "--report", "run.json", "--force")
    report = json.loads((folder / "run.json").read_text())
    assert (report["failed"], [entry["status"] for entry in report["files"]]) == (0, [0])


def save_again(path):
    with path.open("r+b") as file:
        file.seek(-2, os.SEEK_END)
        file.write(b"\0\0")
    os.utime(path, (1, 1))


CHANGES = {
    "in.npy rewritten": lambda folder: save_again(folder / "in.npy"),
    "in.npy replaced": lambda folder: os.replace(shutil.copy(folder / "in.npy", folder / "new"), folder / "in.npy"),
    "in.zarr renamed": lambda folder: (folder / "in.zarr").rename(folder / "moved.zarr"),
    "in.zarr rewritten": lambda folder: zarr.open(folder / "in.zarr", mode="r+").__setitem__(..., DATA + 1000),
    "slices rewritten": lambda folder: save_again(folder / "slices/00.tif"),
}


@pytest.fixture
def inputs(folder):
    zarr.create_array(folder / "in.zarr", data=DATA, chunks=(2, 32, 32))
    (folder / "slices").mkdir()
    for z, plane in enumerate(DATA):
        tifffile.imwrite(folder / f"slices/{z:02}.tif", plane)
    return folder


@pytest.mark.parametrize("change", CHANGES)
def test_an_input_that_changes_in_mid_run_is_an_error(cpu, midway, inputs, change):
    if change in ("in.npy replaced", "in.zarr rewritten"):
        needs_linux()  # Windows refuses to replace an open file
    source = cpu.open(inputs / change.split()[0])
    error = midway(lambda: source.write(inputs / "out.npy"), lambda: CHANGES[change](inputs))
    assert error.status == 3 and "changed, replaced or moved" in str(error)
    assert not (inputs / "out.npy").exists()


@pytest.mark.parametrize("change", ["in.npy rewritten", "in.zarr renamed", "slices rewritten"])
def test_an_input_that_changed_since_it_was_opened_is_an_error(cpu, inputs, change):
    source = cpu.open(inputs / change.split()[0])
    CHANGES[change](inputs)
    with pytest.raises(VoxmillError, match="since it was opened"):
        source.read()


def test_a_file_that_is_held_open_outlives_its_name(cpu, folder):
    source = cpu.open(folder / "in.npy")
    (folder / "in.npy").unlink()
    assert np.array_equal(source.read(), DATA)


@pytest.mark.parametrize("compression", ["none", "deflate"])
def test_many_results_join_one_hdf5_file_and_failures_leave_no_dataset(voxmill, folder, compression):
    with h5py.File(folder / "all.h5", "w") as file:
        file["earlier"] = DATA
    for i in range(12):
        zarr.create_array(folder / f"{i:02}.zarr", data=DATA + i, chunks=(8, 32, 32))
    (folder / "06.zarr/c/1/0/0").write_bytes(b"damaged")  # shows only once its dataset is begun
    (folder / "09.zarr/zarr.json").write_text("{")
    files = [f"{i:02}.zarr" for i in range(12)]
    options = ("--compression", compression, "--report", "all.json")
    voxmill("run", "--each", *files, "-o", "all.h5:/{name}", "flip axis=z", *options, status=3)
    good = [i for i in range(12) if i not in (6, 9)]
    with h5py.File(folder / "all.h5") as file:
        assert sorted(file) == [*(f"{i:02}" for i in good), "earlier"]
        assert all(np.array_equal(file[f"{i:02}"], DATA[::-1] + i) for i in good)
    report = json.loads((folder / "all.json").read_text())
    assert [i for i, entry in enumerate(report["files"]) if entry["status"] == 0] == good
    assert not list(folder.glob("*.partial"))


@pytest.mark.linux
def test_adding_many_datasets_writes_bytes_in_proportion(folder):
    for i in range(64):
        (folder / f"{i}.npy").hardlink_to(folder / "in.npy")
    line = ["sh", "-c", '"$@" && grep wchar /proc/$$/io', "sh", BUILD / "voxmill", "run", "--each"]
    line += [*(f"{i}.npy" for i in range(64)), "-o", "all.h5:/{name}", "flip axis=x", "--quiet"]
    done = subprocess.run(line, cwd=folder, env=command_environment(VOXMILL_DEVICE="cpu"), capture_output=True)
    assert int(done.stdout.split()[1]) < 4 * (folder / "all.h5").stat().st_size


@pytest.mark.parametrize("name", ["in.npy", "in.zarr", "slices"])
def test_another_input_of_the_same_name_size_and_date_is_not_resumed(voxmill, inputs, name):
    zarr.create_array(inputs / "in.zarr", data=DATA, chunks=(2, 32, 32), compressors=None, overwrite=True)
    line = ("gaussian", name, "out.zarr", "--sigma", 1, "--chunk", "32,32,4", "--part")
    voxmill(*line, "0/2")
    path = inputs / {"in.npy": "in.npy", "in.zarr": "in.zarr/c/3/0/0", "slices": "slices/07.tif"}[name]
    before, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "holds other data" in voxmill(*line, "1/2", status=3).stderr
