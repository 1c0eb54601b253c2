"""Conversions of a 2 GB stack from the page cache, whole process, beside the reference Python libraries.

Needs 8 GB in the working folder.
"""

from __future__ import annotations

import shutil
import statistics
import sys
from pathlib import Path

import format_peers
from harness import Bench, run_process, show, show_speed

SIZE = (1024, 1024, 960)
PACKED_REPEATS, PLAIN_REPEATS = 3, 5

# A format, its compression, the reference library, and how many times faster voxmill must be.
Format = tuple[str, str, str, float]
PLAIN = (
    ("ome.tif", "", "tifffile", 1),
    ("nii", "", "nibabel", 1),
    ("mrc", "", "mrcfile", 1),
    ("h5", "", "h5py", 1),
    ("npy", "", "NumPy", 1),
)
PACKED = (
    ("tif", "deflate", "tifffile", 1),
    ("nii.gz", "", "nibabel", 1.5),
    ("h5", "deflate", "h5py", 1),
    ("zarr", "", "zarr", 1),
)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def _stack(bench: Bench) -> Path:
    path = bench.folder / "formats.tif"
    bench.run("phantom", path, "--size", ",".join(map(str, SIZE)), "--type", "uint16", "--force")
    return path


def _race(bench: Bench, case: str, source: Path, out: Path, compression: str, peer: str, target: float) -> None:
    """The two take turns, since the price of new pages in the cache drifts. Leaves voxmill's result at `out`."""
    options = ("--compression", compression) if compression else ()
    theirs, ours = [], []
    for turn in range(PACKED_REPEATS if compression or ".gz" in case or ".zarr" in case else PLAIN_REPEATS):
        _remove(out)
        theirs.append(run_process([sys.executable, format_peers.__file__, source, out, compression]).seconds)
        if turn == 0:
            bench.run("compare", source, out)
        _remove(out)
        ours.append(bench.run("convert", source, out, *options, "--memory", "512M"))
    show_speed(case, statistics.median(run.seconds for run in ours), peer, statistics.median(theirs), target)
    peak = max(run.peak_rss for run in ours)
    show("  with --memory 512M", f"peak RSS {peak / 1e6:.0f} MB", peak < 600e6, "under 600 MB")


def _convert(bench: Bench, formats: tuple[Format, ...]) -> None:
    stack, back = _stack(bench), bench.folder / "back.tif"
    for extension, compression, peer, target in formats:
        other, name = bench.folder / f"other.{extension}", f".{extension} {compression}".strip()
        _race(bench, f".tif to {name}", stack, other, compression, peer, target)
        _race(bench, f"{name} to .tif", other, back, "", peer, target)
        bench.run("compare", stack, back)
        _remove(other)
        _remove(back)
    _remove(stack)


def plain_formats(bench: Bench) -> None:
    _convert(bench, PLAIN)


def packed_formats(bench: Bench) -> None:
    _convert(bench, PACKED)


def folder_of_slices(bench: Bench) -> None:
    stack, folder, out = _stack(bench), bench.folder / "slices", bench.folder / "joined.tif"
    folder.mkdir()
    for z in range(SIZE[2]):
        bench.run("convert", stack, folder / f"{z:04}.tif", "--region", f":,:,{z}")
    _race(bench, f"{SIZE[2]} TIFF slices to .tif", folder, out, "", "tifffile", 1)
    bench.run("compare", stack, out)
    for path in (stack, folder, out):
        _remove(path)


def syncing(bench: Bench) -> None:
    """What it costs that outputs are on the disk before they take their names, beside a copy with and without that."""
    stack, out = _stack(bench), bench.folder / "synced.npy"
    lines: dict[str, list[object]] = {
        "convert": [bench.command, "convert", stack, out, "--quiet"],
        "cp": ["cp", stack, out],
        "cp and sync": ["sh", "-c", 'cp "$0" "$1" && sync "$1"', stack, out],
    }
    times: dict[str, list[float]] = {name: [] for name in lines}
    for _ in range(PLAIN_REPEATS):
        for name, line in lines.items():
            times[name].append(run_process(line).seconds)
            _remove(out)
    for name, seconds in times.items():
        show(f"2 GB by {name}", f"{statistics.median(seconds):.2f} s")
    _remove(stack)


CPU_CASES = (plain_formats, packed_formats, folder_of_slices, syncing)
