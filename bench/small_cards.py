"""Large jobs within a laptop's memory: their time, and the bytes that they move. Each is a whole process, and each run
within a budget must give the file of the run without one."""

from __future__ import annotations

import filecmp
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from harness import Bench, show

NUCLEI = "top-hat radius=16 | voronoi-otsu spot-sigma=4 | measure image=input"
LAPTOP = "--device-memory", "6G", "--memory", "12G"
OLD_LAPTOP = "--device-memory", "2G", "--memory", "6G"


def nuclei_stack(bench: Bench, size: str) -> Path:
    path = bench.folder / f"nuclei_{size.replace(',', 'x')}.npy"
    if not path.exists():
        bench.run("phantom", path, "--size", size)
    return path


def _run(bench: Bench, *line: object, runs: int = 1) -> tuple[float, dict[str, Any]]:
    """The least time, which leaves out compiling if there are several runs."""
    report = bench.folder / "report.json"
    seconds = min(bench.run(*line, "--force", "--report", report).seconds for _ in range(runs))
    return seconds, json.loads(report.read_text())


def _traffic(report: dict[str, Any], stack: Path) -> str:
    up, down, disk = (
        report[f"{key}_bytes"] / stack.stat().st_size for key in ("uploaded", "downloaded", "scratch_disk")
    )
    return f"{up:.2f} stacks up, {down:.2f} down, {disk:.2f} on disk"


def _show_forecast(bench: Bench, stack: Path, *line: object) -> None:
    planned = _run(bench, *line, "--dry-run")[1]
    show("    as the dry run has it", f"about {planned['seconds']['estimated']:.1f}; {_traffic(planned, stack)}")


def _require_equal(a: Path, b: Path) -> None:
    if not filecmp.cmp(a, b, shallow=False):
        raise RuntimeError(f"{a.name} and {b.name} differ")


def nuclei_on_a_laptop(bench: Bench) -> None:
    stack, whole, out = nuclei_stack(bench, "2048,2048,512"), bench.folder / "whole.csv", bench.folder / "out.csv"
    unlimited, report = _run(bench, "run", stack, whole, NUCLEI, "--device", "gpu", runs=3)
    show("4.3 GB to a table of nuclei", f"{unlimited:.2f} s; {_traffic(report, stack)}", unlimited <= 0.9, "0.9 s")
    for budgets, target in ((LAPTOP, 2), (OLD_LAPTOP, 3)):
        line = "run", stack, out, NUCLEI, "--device", "gpu", *budgets
        seconds, report = _run(bench, *line, runs=3)
        _require_equal(whole, out)
        met = seconds <= target * unlimited and report["scratch_disk_bytes"] == 0
        met &= (
            budgets != LAPTOP or report["uploaded_bytes"] <= 4 * stack.stat().st_size >= 4 * report["downloaded_bytes"]
        )
        figure = f"{seconds:.2f} s, {seconds / unlimited:.2f}x; {_traffic(report, stack)}"
        show(f"  with {' '.join(budgets)}", figure, met, f"{target}x")
        _show_forecast(bench, stack, *line)


def nuclei_beyond_ram(bench: Bench) -> None:
    """The stack is twice the host's budget. The temporary folder needs 60 GiB free, should nothing pack."""
    stack, whole, out = nuclei_stack(bench, "2048,2048,3072"), bench.folder / "whole.csv", bench.folder / "out.csv"
    options = NUCLEI, "--device", "gpu", "--scratch", tempfile.gettempdir()
    seconds, report = _run(bench, "run", stack, out, *options, *LAPTOP)
    show(f"24 GiB with {' '.join(LAPTOP)}", f"{seconds:.1f} s; {_traffic(report, stack)}")
    show("  without budgets", f"{_run(bench, 'run', stack, whole, *options)[0]:.1f} s")
    _require_equal(whole, out)
    stack.unlink()


def nuclei_without_a_gpu(bench: Bench) -> None:
    """The target is for 16 cores."""
    stack = nuclei_stack(bench, "2048,2048,512")
    seconds, report = _run(bench, "run", stack, bench.folder / "out.csv", NUCLEI, "--device", "cpu")
    show(f"4.3 GB to a table of nuclei, {report['threads']} threads", f"{seconds:.2f} s", seconds <= 6, "6 s")


def deconvolution_on_a_laptop(bench: Bench) -> None:
    stack, psf = nuclei_stack(bench, "2048,2048,128"), bench.folder / "psf.npy"
    z, y, x = np.ogrid[-16:17, -32:33, -32:33]
    np.save(psf, np.exp(-(z * z / 50 + (y * y + x * x) / 30)).astype(np.float32))
    whole, out = bench.folder / "whole.npy", bench.folder / "out.npy"
    options = "--psf", psf, "--device", "gpu"
    unlimited = _run(bench, "deconvolve", stack, whole, *options, runs=2)[0]
    seconds, report = _run(bench, "deconvolve", stack, out, *options, "--device-memory", "6G", runs=2)
    a, b = (np.load(path, "r")[::16] for path in (whole, out))
    if np.linalg.norm(a - b) > 1e-4 * np.linalg.norm(a):
        raise RuntimeError("the deconvolved images differ")
    figure = f"{seconds:.2f} s, {seconds / unlimited:.2f}x the unlimited {unlimited:.2f}; {_traffic(report, stack)}"
    show("deconvolve 2048x2048x128 in 6G", figure, seconds <= 2.5 * unlimited, "2.5x")


def traffic_on_a_laptop(bench: Bench) -> None:
    """At an eighth of the size and of the budgets. Each result is measured, so it is not itself downloaded."""
    stack, folder = nuclei_stack(bench, "1024,1024,256"), bench.folder
    strokes, model, seeds = folder / "strokes.npy", folder / "model.vxmodel", folder / "seeds.npy"
    truth = bench.context(device="cpu").apply("phantom", size="1024,1024,256", kind="nuclei-labels")
    truth.apply("erode-labels radius=3").write(seeds, force="yes")
    painted = np.zeros(truth.shape, np.uint8)
    painted[128, ::16] = 1 + (truth.read_box((0, 0, 128, 0, 0), (1024, 1024, 1, 1, 1))[0, 0, 0, ::16] > 0)
    np.save(strokes, painted)
    bench.run("train", stack, strokes, model, "--force")
    for chain in ("gaussian sigma=2 | threshold | fill-holes", f"watershed {seeds}", "supervoxels", f"predict {model}"):
        line = "run", stack, folder / "out.csv", f"{chain} | measure", "--device", "gpu"
        unlimited = _run(bench, *line, runs=2)[0]
        shutil.copy(folder / "out.csv", folder / "whole.csv")
        budgets = "--device-memory", "768M", "--memory", "1536M"
        seconds, report = _run(bench, *line, *budgets, runs=2)
        _require_equal(folder / "whole.csv", folder / "out.csv")
        name = chain.split(" /")[0].split("| ")[-1]
        show(f"{name} in 768M", f"{seconds:.2f} s, unlimited {unlimited:.2f}; {_traffic(report, stack)}")
        _show_forecast(bench, stack, *line, *budgets)


CPU_CASES = (nuclei_without_a_gpu,)
GPU_CASES = (nuclei_on_a_laptop, nuclei_beyond_ram, deconvolution_on_a_laptop, traffic_on_a_laptop)
