"""reconstruct, as a whole process, on simulated stacks of a moving subject."""

from __future__ import annotations

import json
import os
from pathlib import Path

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


def accuracy_on_atlas(bench: Bench) -> None:
    """Needs a fetal brain atlas. The result is aligned and scaled to it, and scored inside the brain."""
    path = Path(os.environ.get("FETAL_ATLAS", ""))
    if not path.is_file() or not is_installed("nibabel"):
        print("(FETAL_ATLAS names no NIfTI file of a fetal brain with 0 around it)")
        return
    from scipy import ndimage
    from skimage.metrics import structural_similarity

    import moving

    voxels = (atlas := moving.Volume.load(path)).voxels
    inside = voxels > 0
    voxels = voxels * (1000 / np.percentile(voxels[inside], 99.9))
    spacing = np.linalg.norm(atlas.world[:3, :3], axis=0)
    world = np.diag([*spacing, 1.0])
    world[:3, 3] = -spacing * ndimage.center_of_mass(inside)
    truth = moving.Volume(voxels, world)
    result, poses = bench.folder / "volume.nii", bench.folder / "poses.csv"
    for unrest, bending, method in ((0, 0, "svr"), (1, 0, "svr"), (3, 0, "svr"), (1, 2, "svr"), (1, 2, "pvr")):
        protocol = moving.Protocol((96, 96, 36), (1.125, 1.125, 3), 3, noise=28, unrest=unrest, bending=bending)
        stacks = moving.examine(truth, protocol, 6)
        images, masks = moving.save_all(bench.folder, stacks)
        line = "reconstruct", "-i", *images, "-m", *masks, "--resolution", 0.8, "--force", "-o", result
        bench.run(*line, *(("--poses", poses) if method == "svr" else ("--method", method)))
        to_result = moving.pose_errors(stacks, read_table(poses))[1]  # patches start from the slices' poses
        found = moving.Volume.load(result).at(moving.moved(to_result, truth.points()))
        found *= found[inside] @ voxels[inside] / (found[inside] @ found[inside])
        psnr = 10 * np.log10(1000**2 / np.mean((found - voxels)[inside] ** 2))
        similarity = structural_similarity(found, voxels, data_range=1000, full=True)[1]
        figure = f"PSNR {psnr:.1f} dB, SSIM {similarity[inside].mean():.3f}"
        show(f"{method}, shifts of {unrest} mm, bending by {bending} mm", figure)


CPU_CASES = (reconstruct_on_cpu, accuracy_on_atlas)
GPU_CASES = (reconstruct_on_card, patches_on_small_card)
