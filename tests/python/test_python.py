"""The Python package, against scipy and the command."""

import inspect
import json
import logging
import pickle
import subprocess
import sys
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import pandas
import pytest
import tifffile
from scipy import ndimage

from card import card_environment
from cases import assert_same_bits
from conftest import BUILD
from moving import Protocol, examine, head, save_all
from studies import load, save_study, smooth_noise
from tomograms import dice, strokes_on, tomogram

STACK = np.random.default_rng(0).integers(0, 4000, (9, 30, 41), np.uint16)
MOVIE = np.random.default_rng(1).integers(0, 4000, (3, 2, 5, 12, 17), np.uint16)


def maximum(array, radii):
    return ndimage.maximum_filter(array, [2 * radius + 1 for radius in radii], mode="nearest")


def test_every_operation_is_a_function_and_a_method_with_all_its_parameters(vx, voxmill):
    for operation in json.loads(voxmill("operations", "--json").stdout)["operations"]:
        name = operation["name"].replace("-", "_")
        first = next((one["type"] for one in operation["inputs"] if one["positional"] and not one["list"]), None)
        for owner in (vx, vx.Table if first == "table" else vx.Volume) if first else (vx,):
            function = getattr(owner, name)
            assert function.__doc__.startswith(operation["summary"])
            words = {word.rstrip("_") for word in inspect.signature(function).parameters}
            assert words >= {one["name"].replace("-", "_") for one in operation["parameters"]}
    assert vx.dilate is vx.maximum
    assert vx.__version__ in voxmill("--version").stdout


@pytest.mark.unsanitized
@pytest.mark.linux
def test_the_stubs_tell_arrays_from_volumes_and_catch_mistakes(tmp_path):
    (tmp_path / "use.py").write_text(
        "import numpy as np, voxmill\n"
        "reveal_type(voxmill.gaussian(np.ones(3), sigma=(0, 30, 30)))\n"
        "reveal_type(voxmill.measure(voxmill.Volume('a.tif').threshold().label()))\n"
        "voxmill.Volume('a.tif').gaussian(2, border='wrap')\n"
    )
    line = [
        sys.executable,
        "-m",
        "mypy",
        "--follow-imports=silent",
        "--cache-dir",
        BUILD.parent / ".mypy_cache",
        "use.py",
    ]
    said = subprocess.run(line, cwd=tmp_path, env={"MYPYPATH": BUILD / "python"}, capture_output=True, text=True).stdout
    array, table, mistake, total = said.splitlines()
    assert ("ndarray" in array, "Table" in table, '"border"' in mistake, "1 error" in total) == (True,) * 4, said


def test_tuples_are_in_the_order_of_the_array(vx):
    result = vx.gaussian(STACK, sigma=(0, 3, 1))
    assert type(result) is np.ndarray
    np.testing.assert_allclose(result, ndimage.gaussian_filter(STACK.astype(float), (0, 3, 1), mode="nearest"), 1e-5)
    np.testing.assert_array_equal(vx.maximum(STACK[0], (3, 1)), maximum(STACK[0], (3, 1)))
    np.testing.assert_array_equal(vx.maximum(STACK[0, 0], 2), maximum(STACK[0, 0], (2,)))
    np.testing.assert_array_equal(vx.maximum(STACK, np.array([1, 0, 2]), axes="xzy"), maximum(STACK, (1, 0, 2)))
    result = vx.maximum(STACK, ("2um", "1um", 0), voxel_size=(2, 0.5, 0.5), unit="um")
    np.testing.assert_array_equal(result, maximum(STACK, (1, 2, 0)))
    assert vx.resample(STACK[0], (2, 1)).shape == (60, 41)
    psf = vx.psf(na=1.4, wavelength=520, ni=1.5, voxel_size=("300nm", "100nm", "100nm"), size=(5, 7, 9), lazy=True)
    assert vx.phantom(size=(4, 5, 6)).shape == (4, 5, 6)
    assert psf.voxel_size[0] == pytest.approx(3 * psf.voxel_size[2])
    np.testing.assert_array_equal(vx.crop(STACK, np.s_[2:, :7]), STACK[2:, :7])
    np.testing.assert_array_equal(vx.transpose(STACK, order=(1, 2, 0)), STACK.transpose(1, 2, 0))
    np.testing.assert_array_equal(vx.project(STACK, axis="y"), STACK.max(1))


@pytest.mark.parametrize("axes", ["tczyx", "tzcyx", "xyzct", "ctyxz"])
def test_axes_in_any_order(vx, axes):
    movie = np.ascontiguousarray(MOVIE.transpose(["tczyx".index(axis) for axis in axes]))
    radii = [{"z": 1, "y": 2, "x": 3}.get(axis, 0) for axis in axes]
    np.testing.assert_array_equal(vx.maximum(movie, list(filter(None, radii)), axes=axes), maximum(movie, radii))
    np.testing.assert_array_equal(vx.select(movie, channel=1, axes=axes), movie.take(1, axes.index("c")))


def test_any_layout_gives_the_same(vx):
    odd = np.zeros(STACK.nbytes + 1, "u1")[1:].view("u2").reshape(STACK.shape)
    odd[:] = STACK
    frozen = np.frombuffer(STACK.tobytes(), "u2").reshape(STACK.shape)
    reversed_, spaced = STACK[::-1].copy()[::-1], STACK.repeat(2, 2)[..., ::2]
    for array in (np.asfortranarray(STACK), reversed_, spaced, STACK.astype(">u2"), odd, frozen):
        result = vx.maximum(array, ("1um", "1um", "1um"), voxel_size=(1, 0.5, 0.25), unit="um")
        assert_same_bits(result, maximum(STACK, (1, 2, 4)), str(array.strides))


@pytest.mark.parametrize("order", "CF")
def test_a_contiguous_array_is_not_copied(vx, order):
    array = np.ones((64, 256, 256), "f4", order)
    tracemalloc.start()
    result = vx.project(array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.min() == 1
    assert peak < array.nbytes / 10


def test_masks_are_bool_and_are_not_interpolated(vx):
    mask = vx.threshold(STACK, 2000)
    assert_same_bits(mask, STACK > 2000, "mask")
    assert vx.rotate(mask, 30).dtype == bool
    labels = vx.label(mask, connectivity=6)
    np.testing.assert_array_equal(labels, ndimage.label(mask)[0])
    assert vx.Volume(labels, kind="labels").rotate(30).dtype == np.uint32


def test_a_chain_runs_per_tile_from_file_to_file_as_the_command_does(vx, voxmill, tmp_path, monkeypatch):
    voxmill("phantom", "in.tif", "--size", "200,160,48", "--voxel-size", "0.2,0.3,1um")
    voxmill("run", "in.tif", "whole.nii", "gaussian sigma=2,1,0 | median radius=1", "--type", "uint16")
    monkeypatch.chdir(tmp_path)
    volume = vx.Volume("in.tif").gaussian((0, 1, 2)).median(1)
    assert (volume.shape, volume.axes, volume.unit, volume.dtype) == ((48, 160, 200), "zyx", "um", "f4")
    assert volume.voxel_size == pytest.approx((1, 0.3, 0.2))
    vx.configure(memory="2M", threads=2)
    volume.write("out.nii", dtype="u2")
    assert (tmp_path / "out.nii").read_bytes() == (tmp_path / "whole.nii").read_bytes()
    assert vx.report()["tiles"] > vx.report()["passes"] == 1
    vx.configure(memory=None)
    assert_same_bits(vx.run("in.tif", "gaussian sigma=2,1,0 | median radius=1"), np.asarray(volume), "chain")
    assert_same_bits(pickle.loads(pickle.dumps(volume)).keep().read(), volume.read(), "pickled")


def test_slices_are_numpy_s_and_compute_only_what_they_need(vx, tmp_path):
    tifffile.imwrite(tmp_path / "in.ome.tif", MOVIE, metadata={"axes": "TCZYX"})
    volume, whole = vx.Volume(tmp_path / "in.ome.tif").maximum(1), maximum(MOVIE, (0, 0, 1, 1, 1))
    for key in np.s_[1, -1, :, (..., 3), (0, 1, 2, 3, 4), ::2, 5:, (1, ..., slice(9, 2, -3)), (), np.int64(2)]:
        np.testing.assert_array_equal(volume[key], whole[key], strict=True)
    volume[2, 1, 0]
    assert vx.report()["read_bytes"] == MOVIE[2, 1, :2].nbytes
    volume.threshold()[1, 0]
    assert vx.report()["read_bytes"] == MOVIE[1, 0].nbytes
    for key in (3, (0,) * 6, [0, 1], None, True, (..., ...)):
        with pytest.raises(IndexError):
            volume[key]


def test_tables_are_ready_for_pandas_and_can_be_painted(vx, tmp_path):
    labels = vx.Volume(MOVIE, axes="tczyx").threshold(3500).label()
    table = vx.measure(labels.read(), image=MOVIE, axes="tczyx")
    vx.write({tmp_path / "table.csv": labels.measure(image=MOVIE), tmp_path / "labels.tif": labels}, dtype="u2")
    frame = pandas.DataFrame(table)
    pandas.testing.assert_frame_equal(frame, pandas.read_csv(tmp_path / "table.csv"), check_dtype=False)
    assert (frame.label.dtype, frame.bbox_max_x.dtype, frame["mean"].dtype) == ("i8", "i8", "f8")
    expected = labels.paint(labels.measure(), "voxels").read()
    for rows in (table, frame, tmp_path / "table.csv"):
        assert_same_bits(vx.paint(tmp_path / "labels.tif", rows, "voxels"), expected, type(rows))
    with pytest.warns(vx.VoxmillWarning, match="no labels"):
        assert list(pandas.DataFrame(vx.measure(np.zeros((3, 3), "u1"))).columns[:2]) == ["label", "voxels"]


def test_a_script(vx, tmp_path):
    np.save(tmp_path / "in.npy", STACK)
    (tmp_path / "a.vxm").write_text("high = raw | maximum radius=1\n")
    vx.run_script(tmp_path / "a.vxm", {"raw": tmp_path / "in.npy", "high": tmp_path / "out.npy"}, dtype="f4")
    assert_same_bits(np.load(tmp_path / "out.npy"), maximum(STACK, (1, 1, 1)).astype("f4"), "script")


def test_permute_takes_arrays_or_files(vx, voxmill, tmp_path):
    data, design = smooth_noise(1, 10, (6, 5, 4)), np.repeat(np.eye(2), 5, axis=0)
    voxmill("permute", *save_study(tmp_path, data, design, [[1, -1]]), "-o", "cli", "-T", "-n", 50)
    files = {"design": tmp_path / "design.txt", "contrasts": tmp_path / "contrasts.txt"}
    found = vx.permute(tmp_path / "data.nii", tmp_path / "files", **files, tfce=True, shuffles=50)
    arrays = {"design": pandas.DataFrame(design, columns=["old", "young"]), "contrasts": [1, -1]}
    subjects = data.transpose(0, 3, 2, 1)
    vx.permute(subjects, tmp_path / "arrays", **arrays, mask=subjects[0] != 0, tfce=True, shuffles=50)
    assert str(tmp_path / "files_tfce_corrp_tstat1.nii.gz") in found["outputs"]
    assert found["tests"][0]["shuffles"] == 50
    for root in ("files", "arrays"):
        assert_same_bits(*(load(tmp_path / f"{one}_tfce_corrp_tstat1.nii.gz") for one in (root, "cli")), root)
    with pytest.raises(vx.UsageError, match="is no file"):
        vx.permute(subjects, tmp_path / "parts", **files, voxel=True, part=(0, 2))


def test_reconstruct_keeps_its_place_in_the_scanner(vx, voxmill, tmp_path):
    images, masks = save_all(tmp_path, examine(head(), Protocol()))
    voxmill("reconstruct", "-o", "cli.nii", "-i", *images, "-m", *masks, "--resolution", 2, "--motion", "none")
    inputs = ([tmp_path / name for name in names] for names in (images, masks))
    volume = vx.reconstruct(*inputs, tmp_path / "out.nii", resolution=2, motion="none")
    assert (tmp_path / "out.nii").read_bytes() == (tmp_path / "cli.nii").read_bytes()
    assert_same_bits(volume.read(), load(tmp_path / "cli.nii").T, "volume")
    np.testing.assert_allclose(volume.world, nibabel.load(tmp_path / "cli.nii").affine, atol=1e-4)


def test_train_and_predict(vx, tmp_path):
    image, truth = tomogram((24, 48, 48), noise=0.5)
    vx.train(image, strokes_on(truth, 0.03), tmp_path / "m.vxmodel", cell_size=4, scales=(1, 2))
    assert dice(vx.predict(image, tmp_path / "m.vxmodel"), truth, 2) > 0.85
    classes = vx.Volume(image).predict(tmp_path / "m.vxmodel", class_=2)
    assert 0.5 < classes.confidence().read().mean() <= 1


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda vx: vx.gaussian("absent.tif", 2), "InputError", "absent.tif"),
        (lambda vx: vx.gaussian(STACK, -2), "UsageError", "sigma"),
        (lambda vx: vx.gaussian(STACK, (1, 2)), "UsageError", "one for each of z, y, x"),
        (lambda vx: vx.gaussian(STACK, "1,2,3"), "UsageError", "order is unclear"),
        (lambda vx: vx.gaussian(STACK, ("2um", 1, 1)), "UsageError", "each value a unit"),
        (lambda vx: vx.gaussian(MOVIE, 2), "UsageError", "axes="),
        (lambda vx: vx.gaussian(STACK, 2, axes="zyy"), "UsageError", "once"),
        (lambda vx: vx.gaussian(STACK.astype(complex), 2), "UsageError", "complex"),
        (lambda vx: vx.gaussian(STACK[:0], 2), "UsageError", "the array"),
        (lambda vx: vx.gaussian(np.ma.masked_less(STACK, 9), 2), "UsageError", "MaskedArray"),
        (lambda vx: vx.calc(STACK, "a\0+b"), "UsageError", "null"),
        (lambda vx: vx.calc(STACK, "a+b", b=STACK[1:]), "InputError", "41x30x8"),
        (lambda vx: vx.configure(memory="1K") or vx.gaussian(STACK, 2), "SpaceError", "least that would do"),
        (lambda vx: vx.configure(device="gpu0x") or vx.gaussian(STACK, 2), "UsageError", "no device answers"),
        (lambda vx: vx.configure(memroy="1G"), "UsageError", "memory"),
    ],
)
def test_errors_are_exceptions_and_leave_the_package_working(vx, call, kind, words):
    with pytest.raises(getattr(vx, kind), match=words) as caught:
        call(vx)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), vx.Error)
    vx.configure(memory=None, device="cpu")
    assert vx.project(STACK).shape == (30, 41)


def test_warnings_are_warnings_at_the_caller_s_line_and_notes_are_logged(vx, caplog):
    with pytest.warns(vx.VoxmillWarning, match="float64") as caught:
        vx.gaussian(STACK / 2, 1)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(vx.VoxmillWarning):
        vx.gaussian(STACK / 2, 1)
    with caplog.at_level(logging.INFO, "voxmill"):
        vx.threshold(STACK)
    assert "otsu threshold" in caplog.text


def test_threads_may_share_volumes_and_other_threads_run_meanwhile(vx):
    shared = vx.Volume(STACK).maximum(1)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda radius: shared.maximum(radius % 4).read(), range(60)))
    for radius, result in enumerate(results):
        np.testing.assert_array_equal(result, maximum(STACK, [1 + radius % 4] * 3))

    slow = vx.Volume(np.tile(STACK, (2, 3, 3))).median(4, shape="sphere")
    worker, turns = threading.Thread(target=slow.read), 0
    worker.start()
    while worker.is_alive():
        time.sleep(0)  # any longer sleep lasts 16 ms on Windows
        turns += 1
    assert turns > 20


@pytest.mark.linux
def test_ctrl_c_stops_the_work_and_long_work_shows_a_bar(python, tmp_path):
    done = python("""
        import os, signal, sys, threading
        class Terminal:
            def write(self, text):
                os.write(2, text.encode())
                if "%|" in text and not signalled:
                    signalled.append(os.kill(os.getpid(), signal.SIGINT))
            def flush(self): pass
        signalled, sys.stderr = [], Terminal()
        vx.configure(tile=(4, 64, 64))
        try:
            vx.phantom(kind="noise", size=(4000, 1024, 1024), lazy=True).median(5, shape="sphere").write("out.zarr")
        except KeyboardInterrupt:
            print("stopped", vx.gaussian(np.ones(3, "f4"), 1).shape)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    """)
    assert done.stdout == "stopped (3,)\n"
    assert "%|" in done.stderr and "Exception" not in done.stderr
    assert not list(tmp_path.glob("out.*"))


@pytest.mark.linux
def test_forked_children_work_even_while_the_parent_is_in_a_call(python):
    python("""
        import multiprocessing, threading
        image = np.random.default_rng(0).random((12, 40, 40), "f4")
        vx.Volume(image).write("in.h5")
        volume = vx.Volume("in.h5").convolve(np.ones((7, 7, 7), "f4"))
        expected, running = volume.read(), True
        def child(_):
            return np.array_equal(volume.read(), expected)
        def busy():
            while running:
                vx.convolve("in.h5", np.ones((7, 7, 9), "f4"))
        thread = threading.Thread(target=busy)
        thread.start()
        try:
            with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
                assert all(pool.map(child, range(12), chunksize=1))
        finally:
            running = False
    """)


@pytest.mark.linux
def test_the_gpu_is_opened_once_and_a_forked_child_says_that_it_cannot_have_it(python, tmp_path):
    done = python(
        """
        import os, sys
        image = np.arange(600, dtype="f4").reshape(6, 10, 10)
        for _ in range(3):
            vx.configure(device="prefer-gpu")
            expected = vx.gaussian(image, 1)
        assert vx.report()["device"] != "cpu"
        if os.fork() == 0:
            os._exit(not (np.array_equal(vx.gaussian(image, 1), expected) and vx.report()["device"] == "cpu"))
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        """,
        env=card_environment(BUILD, "gpu=1", tmp_path / "card.log") | {"VOXMILL_DEVICE": "prefer-gpu"},
    )
    assert "was forked from one that had opened the GPU" in done.stderr
    assert (tmp_path / "card.log").read_text().split().count("context") == 1
