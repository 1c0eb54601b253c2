"""reconstruct, as a whole process, on stacks of a moving phantom."""

from __future__ import annotations

import json

import numpy as np

from binding import read_table
from card import card_environment, card_events
from harness import Bench, is_installed, median_seconds, show


def _require(what: str, value: float, met: bool) -> None:
    show(f"  {what}", f"{value:9.3f}")
    if not met:
        raise RuntimeError("the reconstruction is wrong")


def _six_stacks(bench: Bench, device: str, target: float) -> None:
    """A brain of about 28 weeks, with masks."""
    if not is_installed("nibabel"):
        return
    import moving

    protocol = moving.Protocol((96, 96, 36), (1.125, 1.125, 3), 3, noise=28, unrest=1.6)
    stacks = moving.examine(moving.head(38), protocol, 6)
    images, masks = moving.save_all(bench.folder, stacks, ".nii.gz")
    poses = bench.folder / "poses.csv"
    line = "reconstruct", "-i", *images, "-m", *masks, "--resolution", 0.8, "--poses", poses, "--force"
    seconds = median_seconds(lambda: bench.run(*line, "-o", bench.folder / "volume.nii.gz", "--device", device), 3)
    show(f"reconstruct six stacks at 0.8 mm, {device}", f"{seconds:9.2f} s", seconds <= target, f"{target:g} s")
    error = float(np.median(moving.pose_errors(stacks, read_table(poses))[0]))
    _require("median error of a pixel's place, mm", error, error < 0.2)


def reconstruct_on_cpu(bench: Bench) -> None:
    _six_stacks(bench, "cpu", 60)


def reconstruct_on_card(bench: Bench) -> None:
    _six_stacks(bench, "gpu", 2.5)


def patches_on_small_card(bench: Bench) -> None:
    """Report 5: eight oblique stacks and no mask, on a simulated card of 2 GiB that allows 64 work items a group."""
    library = bench.build / "tests" / "libcard.so"
    if not library.exists() or not is_installed("nibabel"):
        print(f"(this case needs {library} and nibabel)")
        return
    import moving

    subject, line = moving.report_5(bench.folder)
    volume, report, log = bench.folder / "PVR1.nii", bench.folder / "report.json", bench.folder / "card.log"
    layer = card_environment(bench.build, f"memory={2 << 30} group=64", log)
    usage = bench.run(*line, "--output", volume, "--device", "gpu", "--report", report, environment=layer)
    card_events(log)
    facts = json.loads(report.read_text())
    figure = f"{usage.seconds:9.2f} s on {facts['device']}, {facts['peak_device_bytes'] / 2**20:.0f} MiB of it"
    show("eight stacks of 288x288x84 by patches", figure, usage.seconds <= 60, "60 s")
    similarity = moving.similarity(moving.Volume.load(volume), subject, np.eye(4))
    _require("correlation with the phantom", similarity, similarity > 0.6)


CPU_CASES = (reconstruct_on_cpu,)
GPU_CASES = (reconstruct_on_card, patches_on_small_card)
