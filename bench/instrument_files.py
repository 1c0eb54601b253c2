"""Instruments' files and remote stores, into an array within Python, beside the reference readers.

The peers are not installed with the tests: pip install czifile pylibCZIrw nd2 liffile mrc ncempy pynrrd tensorstore
"""

from __future__ import annotations

import logging
import multiprocessing
import shutil
import statistics
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import instruments
from dicom_series import save_series
from from_python import load_package
from harness import Bench, show, show_speed, timed
from serving import Server

SHAPE = (1, 2, 64, 1024, 1024)
REPEATS = 5
LATENCY = 0.05


def _stack(shape: tuple[int, ...]) -> NDArray[np.uint16]:
    """Noise of six bits on a ramp, which packs to about a half."""
    noise = np.random.default_rng(0).integers(0, 64, shape, np.uint16)
    noise += np.arange(shape[-1], dtype=np.uint16)
    return noise


def _medians(ours: Callable[[], Any], theirs: Callable[[], Any]) -> tuple[float, float]:
    """The two take turns, after a check that they read the same values."""
    if ours().sum(dtype="u8") != theirs().sum(dtype="u8"):
        raise RuntimeError("the readers disagree")
    runs = [(timed(ours)[0], timed(theirs)[0]) for _ in range(REPEATS)]
    return statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)


def _by_zeiss(module: Any, path: str) -> Any:
    with module.open_czi(path) as file:
        return np.array([[file.read(plane={"C": c, "Z": z}) for z in range(SHAPE[2])] for c in range(SHAPE[1])])


def _by_tensorstore(module: Any, driver: str, store: str) -> Any:
    return module.open({"driver": driver, "kvstore": store}).result().read().result()


# A file, the reference reader's module, and its call. A mapped file is copied, so that it is read.
READERS: tuple[tuple[str, str, Callable[[Any, str], Any]], ...] = (
    ("plain.czi", "czifile", lambda module, path: module.imread(path)),
    ("zstd.czi", "pylibCZIrw.czi", _by_zeiss),
    ("plain.nd2", "nd2", lambda module, path: module.imread(path)),
    ("lossless.nd2", "nd2", lambda module, path: module.imread(path)),
    ("plain.lif", "liffile", lambda module, path: module.imread(path)),
    ("plain.lsm", "tifffile", lambda module, path: module.imread(path)),
    ("lzw.lsm", "tifffile", lambda module, path: module.imread(path)),
    ("plain.dv", "mrc", lambda module, path: np.array(module.DVFile(path).data)),
    ("plain.dm4", "ncempy.io.dm", lambda module, path: np.array(module.fileDM(path).getMemmap(0))),
    ("gzip.nrrd", "nrrd", lambda module, path: module.read(path)[0]),
    ("gzip.mgz", "nibabel", lambda module, path: np.asarray(module.load(path).dataobj)),
    ("colour.jpg", "PIL.Image", lambda module, path: np.asarray(module.open(path))),
    ("gzip.n5", "tensorstore", lambda module, path: _by_tensorstore(module, "n5", f"file://{path}")),
)


def _write(package: Any, path: Path, data: NDArray[np.uint16]) -> None:
    packed = not path.name.startswith("plain")
    loops = [instruments.nd2_z_loop(SHAPE[2])]
    writers: dict[str, Callable[[], bytes]] = {
        ".czi": lambda: instruments.czi_of(data, compression=6 * packed),
        ".nd2": lambda: instruments.nd2(data[0].transpose(1, 2, 3, 0), loops, compression=0 if packed else 2),
        ".lif": lambda: instruments.lif({"a": (data[0], "czyx")}),
        ".lsm": lambda: instruments.lsm(data.transpose(0, 2, 1, 3, 4)[None, None], lzw=packed),
        ".dv": lambda: instruments.deltavision(data),
        ".dm4": lambda: instruments.gatan([data.reshape(-1, *SHAPE[3:])]),
        ".jpg": lambda: instruments.codec("jpeg8")((_stack((4096, 4096, 3)) * 2).astype("u1")),
    }
    if path.suffix in writers:
        path.write_bytes(writers[path.suffix]())
    elif path.suffix == ".n5":
        for name, contents in instruments.n5(data[0, 0], (64, 128, 128)).items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(contents)
    else:
        package.Volume(data[0, 0].view("i2")).write(path, compression="deflate" if path.suffix == ".nrrd" else None)


def instrument_formats(bench: Bench) -> None:
    package, data = load_package(bench), _stack(SHAPE)
    logging.getLogger("tifffile").setLevel(logging.ERROR)
    for name, peer, read in READERS:
        path = bench.folder / name
        _write(package, path, data)
        module = import_module(peer)
        ours, theirs = _medians(lambda: package.Volume(path).read(), lambda: read(module, str(path)))  # noqa: B023
        show_speed(name, ours, peer, theirs, 1)
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def dicom_folder(bench: Bench) -> None:
    """The peer only stacks the pixels, and works out no geometry."""
    package, peer, folder = load_package(bench), import_module("pydicom"), bench.folder / "study"
    save_series(folder, 1, _stack((256, 512, 512)).view("i2"))
    ours, theirs = _medians(
        lambda: package.Volume(folder).read(),
        lambda: np.stack([peer.dcmread(path).pixel_array for path in folder.iterdir()]),
    )
    show_speed("256 DICOM slices of 512x512", ours, "pydicom", theirs, 1)
    shutil.rmtree(folder)


def remote_zarr(bench: Bench) -> None:
    """The server is a process of its own, and waits before each answer."""
    package, data, peer = load_package(bench), _stack((128, 1024, 1024)), import_module("tensorstore")
    server = Server(bench.folder, LATENCY)
    process = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
    process.start()
    layouts = {
        "chunks of 128,128,32": (None, (32, 128, 128)),
        "shards of those": ("auto", (32, 128, 128)),
        "shards of 32^3 chunks": (256, 32),
    }
    for case, (shard, chunk) in layouts.items():
        package.Volume(data).write(bench.folder / "remote.zarr", shard=shard, chunk=chunk, force=True)
        address, driver = f"{server.address}/remote.zarr/0", "zarr3" if shard else "zarr"
        ours, theirs = _medians(lambda: package.Volume(address).read(), lambda: _by_tensorstore(peer, driver, address))  # noqa: B023
        show(
            case,
            f"{ours:.2f} s, {ours / theirs:.2f} times tensorstore's {theirs:.2f} s",
            ours <= 1.3 * theirs,
            "at most 1.3 times",
        )
    process.terminate()
    server.server_close()
    shutil.rmtree(bench.folder / "remote.zarr")


CPU_CASES = (instrument_formats, dicom_folder, remote_zarr)
