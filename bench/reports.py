"""Replays five public reports of GPU tools that failed, on generated data and under each report's simulated card.

A job passes if it ends on the card with no recovery, within the card's limits, and with the right result.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

import imagej
import moving
from card import card_environment, card_events
from group import BRAIN_AT_1_MM, REPORT_3_SHAPE, REPORT_3_SUBJECTS, Study, brain, new_study
from harness import ENVIRONMENT, Bench

GIB = 1 << 30
SHRINK = 8  # of each side, in the small form
DISPLAY = "watchdog_ms=2000"  # not scaled, so only the full form can reach it
MACROS = Path(__file__).with_name("macros")
ROW = "{:<7}{:<44}{:<10}{:<8}{:>9}{:>13}{:>13}"


class Failure(Exception):
    pass


def require(met: bool, otherwise: str) -> None:
    if not met:
        raise Failure(otherwise)


@dataclass(frozen=True)
class Job:
    name: str
    line: tuple[object, ...]
    check: Callable[[], None]
    memory: int  # of the card
    card: str = ""  # its other settings
    macro: str = ""  # that ImageJ runs in place of the line


@dataclass(frozen=True)
class Replay(Bench):
    shrink: int
    has_gpu: bool

    def size(self, *sides: int) -> tuple[int, ...]:
        return tuple(side // self.shrink for side in sides)

    def memory(self, gib: int) -> int:
        return gib * GIB // self.shrink**3

    def call(self, *line: object, environment: dict[str, str] | None = None) -> None:
        words = [str(word) for word in (self.command, *line)]
        variables = ENVIRONMENT | {"VOXMILL_DEVICE": "prefer-gpu"} | (environment or {})
        done = subprocess.run(words, cwd=self.folder, env=variables, capture_output=True, text=True)
        require(done.returncode == 0, (done.stdout + done.stderr).strip() or f"exit status {done.returncode}")

    def like_the_cpu(self, name: str, line: tuple[object, ...], memory: int, card: str, tolerance: float = 0) -> Job:
        def check() -> None:
            self.call(*line, "-o", "cpu.tif", "--force", "--device", "cpu")
            self.call("compare", "card.tif", "cpu.tif", *(("--tolerance", tolerance) if tolerance else ()))

        return Job(name, (*line, "-o", "card.tif", "--force"), check, memory, card)

    def run_macro(self, name: str, environment: dict[str, str]) -> None:
        """It must say nothing, and so have had no recovery."""
        if not (self.folder / "plugins").exists():
            imagej.install_plugin(self.build, self.library, self.folder)
        (self.folder / "macro.tif").unlink(missing_ok=True)
        variables = ENVIRONMENT | {"VOXMILL_DEVICE": "prefer-gpu"} | environment
        said = imagej.run_macro(imagej.on_linux(self.folder, "8g"), self.folder, MACROS / name, self.folder, variables)
        require(not said and (self.folder / "macro.tif").exists(), said or "the macro saved nothing")

    def as_macro(self, name: str, file: str, memory: int, card: str, tolerance: float = 0) -> Job:
        def check() -> None:
            (self.folder / "macro.tif").replace(self.folder / "card.tif")
            self.run_macro(file, {"VOXMILL_DEVICE": "cpu"})
            self.call("compare", "card.tif", "macro.tif", *(("--tolerance", tolerance) if tolerance else ()))

        return Job(name, (), check, memory, card, file)

    def read(self, name: str) -> Any:
        return self.context(device="cpu").open(self.folder / name).read()


def text(size: tuple[int, ...], between: str = "x") -> str:
    return between.join(map(str, size))


def report_1(replay: Replay) -> Iterator[Job]:
    """One buffer may take a quarter of the card, and an integrated GPU is listed before it."""
    size = replay.size(2359, 2363, 163)
    replay.call("phantom", "in.tif", "--size", text(size, ","))
    line = "gaussian", "in.tif", "--sigma", "30,30,0"
    yield replay.like_the_cpu(f"Gaussian of {text(size)}", line, replay.memory(6), "integrated=1")
    yield replay.as_macro("the same as a macro of CLIJ2", "report_1.ijm", replay.memory(6), "integrated=1")


def report_2(replay: Replay) -> Iterator[Job]:
    """The PSF is twice as wide as the stack. The planes are all kept, so the card shrinks by the area."""
    (side,), context = replay.size(128), replay.context(device="cpu")
    optics = "--na", 1.4, "--ni", 1.515, "--wavelength", 520, "--voxel-size", "80,80,200nm"
    replay.call("psf", "psf.tif", "--size", f"{2 * side},{2 * side},21", *optics)
    rng = np.random.default_rng(2)
    truth = 20 + ndimage.gaussian_filter(40000.0 * (rng.random((21, side, side)) < 0.004), (2, 1.5, 1.5))
    context.wrap(rng.poisson(truth).astype(np.uint16), voxel_size="80,80,200nm").write(replay.folder / "in.tif")
    memory, card = replay.memory(2) * replay.shrink, f"{DISPLAY} item_ns=200"
    deconvolve = "deconvolve", "in.tif", "--psf", "psf.tif"
    lines = {
        "convolution": ("convolve", "in.tif", "psf.tif"),
        "deconvolution by gold": (*deconvolve, "--method", "gold"),
        "default deconvolution": deconvolve,
    }
    for name, line in lines.items():
        yield replay.like_the_cpu(f"{name} of {side}x{side}x21", line, memory, card, 1e-4)
    yield replay.as_macro("Gold's method as a macro of CLIJ2", "report_2.ijm", memory, card, 1e-4)


def _fill(study: Study, index: int) -> None:
    """Noise around 100, with a difference between the groups in a central cube."""
    image = study.data[index]
    np.random.default_rng(index).standard_normal(dtype=np.float32, out=image)
    image += 100
    image[tuple(slice(side * 9 // 20, side * 11 // 20) for side in image.shape)] += float(study.design[index, 1])


def report_3(replay: Replay) -> Iterator[Job]:
    """The data is twice the card. In the full form, it is also six times the host's budget."""
    z, y, x = replay.size(*REPORT_3_SHAPE)
    study = new_study(replay, "study", REPORT_3_SUBJECTS, 8, 3, brain((z, y, x), BRAIN_AT_1_MM // replay.shrink**3))
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(_fill, study), range(REPORT_3_SUBJECTS)))
    shuffles = 5000 // replay.shrink**2
    files = "-i", "study/data.nii", "-d", "study/design.txt", "-t", "study/contrasts.txt"

    def check(line: tuple[object, ...]) -> None:
        replay.call(*line, "-o", "free", "--device", "gpu" if replay.has_gpu else "cpu")
        for free in replay.folder.glob("free_*"):
            same = free.read_bytes() == free.with_name(free.name.replace("free", "card")).read_bytes()
            require(same, f"{free.name} differs from that of the run without limits")
        found = replay.read("card_vox_corrp_tstat1.nii.gz") > 0.95
        require(found[z // 2, y // 2, x // 2] and found.mean() < 0.002, "the effect is missed, or found everywhere")

    for name, mask in {"all voxels": (), "in a mask": ("-m", "study/mask.nii")}.items():
        line = "permute", *files, *mask, "-x", "-n", shuffles, "--summary=no", "--force"
        limited = *line, "-o", "card", "--memory", max(replay.memory(4), 20 << 20)
        yield Job(f"{shuffles} shuffles of 362 x {x}^3, {name}", limited, partial(check, line), replay.memory(11))


def report_4(replay: Replay) -> Iterator[Job]:
    """In one launch the card would take 2.5 s to visit each voxel of the full form."""
    (side,) = replay.size(500)
    replay.call("phantom", "in.tif", "--size", side)
    for cell, sigma in ((cell, sigma) for cell in (5, 10, 20) for sigma in (0, 2)):
        name = f"SLIC of {side}^3, cells of {cell}, {'smoothed' if sigma else 'raw'}"
        line = "supervoxels", "in.tif", "--cell-size", cell, "--sigma", sigma
        yield replay.like_the_cpu(name, line, replay.memory(4), f"{DISPLAY} item_ns=20")


def report_5(replay: Replay) -> Iterator[Job]:
    """Kernels allow 64 work items a group. Patches and kernels keep their sizes, so the card shrinks by one side."""
    subject, line = moving.report_5(replay.folder, replay.shrink)

    def check() -> None:
        similarity = moving.similarity(moving.Volume.load(replay.folder / "PVR1.nii"), subject, np.eye(4))
        require(similarity > 0.6, f"its correlation with the phantom is {similarity:.2f}")

    name = f"8 stacks of {text(replay.size(288, 288, 84))} by patches"
    yield Job(name, (*line, "--output", "PVR1.nii"), check, 2 * GIB // replay.shrink, "group=64")


REPORTS = (report_1, report_2, report_3, report_4, report_5)


def bytes_text(count: int) -> str:
    return f"{count / GIB:.1f} GiB" if count >= GIB else f"{count / 2**20:.{int(count < 100 << 20)}f} MiB"


def attempt(replay: Replay, job: Job, figures: list[str]) -> None:
    """Without a GPU, an OpenCL CPU device plays the card; PoCL gives a second one for the integrated GPU."""
    log, report, paired = replay.folder / "card.log", replay.folder / "report.json", "integrated" in job.card
    settings = f"gpu={int(paired or not replay.has_gpu)} memory={job.memory} {job.card}"
    layer = card_environment(replay.build, settings, log) | {"POCL_WORK_GROUP_SPECIALIZATION": "0"}
    layer |= {"POCL_DEVICES": "basic pthread"} if paired and not replay.has_gpu else {}
    start = time.perf_counter()
    if job.macro:
        replay.run_macro(job.macro, layer)
    else:
        replay.call(*job.line, "--report", report, environment=layer)
    seconds, events = time.perf_counter() - start, card_events(log)
    figures[:2] = f"{seconds:.1f} s", bytes_text(events["peak_bytes"])
    require(events["launches"] > 0, "it did not run on the card")
    require(not paired or not events["integrated_context"], "it ran on the integrated GPU")
    if not job.macro:
        facts = json.loads(report.read_text())
        figures[2] = bytes_text(facts["peak_host_bytes"])
        require(facts["device"] != "cpu", "it did not run on the card")
        require(facts["recoveries"] == 0, "it overran the card, and had to recover")
    job.check()


def replay_job(replay: Replay, number: int, job: Job) -> bool:
    figures, cause = ["", "", ""], ""
    try:
        attempt(replay, job, figures)
    except Failure as failure:
        cause = f"\n{failure}"
    print(ROW.format(number, job.name, bytes_text(job.memory), "FAILED" if cause else "passed", *figures) + cause)
    sys.stdout.flush()
    return not cause


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, metavar="REPORT", help="from 1 to 5; by default all")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder, or a bundle")
    parser.add_argument("--folder", type=Path, help="where to put the files: 25 GB in the full form")
    parser.add_argument("--form", choices=("full", "small"), help="by default full on a GPU, and small elsewhere")
    arguments = parser.parse_args()
    if not set(arguments.numbers) <= set(range(1, len(REPORTS) + 1)):
        parser.error("the reports have the numbers 1 to 5")
    build = arguments.build.resolve()
    devices = [one for one in Bench(build, Path()).context().devices()["devices"] if one["class"] != "native CPU"]
    if not devices:
        sys.exit("The simulated cards need an OpenCL device. Install PoCL, which is Debian's pocl-opencl-icd.")
    has_gpu = "GPU" in devices[0]["class"]
    small = arguments.form == "small" if arguments.form else not has_gpu
    form = f"Scaled down to 1/{SHRINK} of each side, and the cards' memory with it" if small else "At full size"
    print(f"{form}, on {devices[0]['name']}. Times include compiling kernels that are not cached.")
    print(ROW.format("Report", "Job", "Card", "Result", "Time", "Device peak", "Host peak"), flush=True)
    passed = True
    for number in arguments.numbers or range(1, len(REPORTS) + 1):
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            replay = Replay(build, Path(folder).resolve(), SHRINK if small else 1, has_gpu)
            for job in REPORTS[number - 1](replay):
                passed &= replay_job(replay, number, job)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
