"""Non-linear registration, motion correction and the first-level model, beside ANTs and nilearn.

`BRAINS` names a folder with NAME_t1.nii.gz and FreeSurfer's NAME_labels.nii.gz at 1 mm, `EPI` a real volume, and
`ANTS_PYTHON` a Python that has antspyx.
"""

from __future__ import annotations

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from scipy import ndimage

from harness import ENVIRONMENT, Bench, is_installed, median_seconds, show, show_speed, timed
from moving import Array, Volume, centred, motion, moved, save
from scanning import TR, blocks, noise, response, save_events, save_series, textured

STRUCTURES = [2, 3, 4, 7, 8, 10, 11, 12, 13, 16, 17, 18, 28, 41, 42, 43, 46, 47, 49, 50, 51, 52, 53, 54, 60]
SYN = """
found = ants.registration(read("fixed.nii"), read("moving.nii"), "SyN", syn_metric="CC", syn_sampling=2,
                          reg_iterations=(40, 20, 10), random_seed=1)
print(time.time() - start)
moved = ants.apply_transforms(read("wanted.nii"), read("labels.nii"), found["fwdtransforms"], "nearestNeighbor")
moved.to_file("theirs.nii")
"""
MOTION = """
series = read("bold.nii")
found = ants.motion_correction(series, ants.slice_image(series, 3, series.shape[3] // 2), "BOLDRigid")
print(time.time() - start)
"""


def ants_seconds(folder: Path, script: str) -> float | None:
    if "ANTS_PYTHON" not in os.environ:
        print("(ANTS_PYTHON is not set)")
        return None
    line = [os.environ["ANTS_PYTHON"], "-c", f"import ants, time; read = ants.image_read; start = time.time(){script}"]
    return float(subprocess.run(line, cwd=folder, env=ENVIRONMENT, check=True, capture_output=True).stdout)


def brains() -> list[Path]:
    """Their names without the ending. The first is the fixed one."""
    found = sorted(Path(os.environ["BRAINS"]).glob("*_labels.nii.gz")) if "BRAINS" in os.environ else []
    if not found:
        print("(BRAINS names no labelled brains)")
    return [Path(str(path).removesuffix("_labels.nii.gz")) for path in found]


def save_brain(stem: Path, image: Path, labels: Path, halves: bool) -> None:
    t1 = Volume.load(Path(f"{stem}_t1.nii.gz"))
    halving = np.array([[2, 0, 0, 0.5], [0, 2, 0, 0.5], [0, 0, 2, 0.5], [0, 0, 0, 1]])
    if halves:
        size = np.array(t1.voxels.shape) // 2
        t1 = Volume(
            ndimage.affine_transform(ndimage.gaussian_filter(t1.voxels, 0.7), halving, 0, size, order=1),
            t1.world @ halving,
        )
    save(image, t1.voxels, t1.world)
    save(
        labels,
        Volume.load(Path(f"{stem}_labels.nii.gz")).voxels.astype("u2"),
        Volume.load(Path(f"{stem}_labels.nii.gz")).world,
    )


def dice(one: Path, other: Path) -> float:
    a, b = (Volume.load(path).voxels.astype(int).ravel() for path in (one, other))
    both, first, second = (np.bincount(labels, minlength=61)[STRUCTURES] for labels in (a[a == b], a, b))
    return float(np.mean(2 * both / (first + second)))


def _register(bench: Bench, device: str) -> None:
    stems, on_cpu = brains(), device == "cpu"
    fixed, moving, wanted, labels, field, ours = (
        bench.folder / f"{name}.nii" for name in ("fixed", "moving", "wanted", "labels", "field", "ours")
    )
    for stem in stems[1:]:
        save_brain(stems[0], fixed, wanted, on_cpu)
        save_brain(stem, moving, labels, on_cpu)
        line = (
            "register",
            moving,
            fixed,
            ours,
            "--model",
            "nonlinear",
            "--save-transform",
            field,
            "--device",
            device,
            "--force",
        )
        seconds = median_seconds(lambda line=line: bench.run(*line), 3)  # type: ignore[misc]
        bench.run("jacobian", field, ours, "--force")
        least = Volume.load(ours).voxels.min()
        bench.run("warp", labels, ours, "--transform", field, "--like", wanted, "--interpolation", "nearest", "--force")
        case, score = f"{stem.name} to {stems[0].name} at {1 + on_cpu} mm", dice(ours, wanted)
        show(
            case,
            f"{seconds:.2f} s, Dice {score:.3f}, least Jacobian {least:.2f}",
            least > 0 and (on_cpu or seconds < 1),
            "no fold" if on_cpu else "1 s",
        )
        if on_cpu and (theirs := ants_seconds(bench.folder, SYN)):
            show_speed(case, seconds, "ANTs", theirs, 15)
            peer = dice(bench.folder / "theirs.nii", wanted)
            show(case, f"ANTs' Dice {peer:.3f}", score > peer, "above it")


def nonlinear_on_cpu(bench: Bench) -> None:
    _register(bench, "cpu")


def nonlinear_on_card(bench: Bench) -> None:
    _register(bench, "gpu")


def known_motion(bench: Bench) -> None:
    """Up to 2 degrees and 2 mm along each axis, with 2% of noise."""
    if "EPI" not in os.environ:
        print("(EPI is not set)")
        return
    epi, rng, folder = Volume.load(Path(os.environ["EPI"])), np.random.default_rng(1), bench.folder
    epi = Volume(epi.voxels.reshape(*epi.voxels.shape[:3], -1)[..., 0], epi.world)
    brain, centre = epi.voxels > epi.voxels.mean(), epi.points().mean((0, 1, 2))
    poses = [
        motion(shift=centre) @ motion(*rng.uniform(-2, 2, (2, 3)) * (t != 20)) @ motion(shift=-centre)
        for t in range(41)
    ]
    series = np.stack(
        [
            ndimage.affine_transform(epi.voxels, np.linalg.inv(pose @ epi.world) @ epi.world, mode="nearest")
            for pose in poses
        ],
        -1,
    )
    save_series(
        folder / "bold.nii",
        (series + rng.normal(0, 0.02 * epi.voxels[brain].mean(), series.shape)).astype("f4"),
        epi.world,
    )
    line = (
        "motion-correct",
        folder / "bold.nii",
        folder / "still.nii",
        "--matrices",
        folder / "found.csv",
        "--device",
        "cpu",
        "--force",
    )
    seconds, points = median_seconds(lambda: bench.run(*line), 3), epi.points()[brain]
    found = pd.read_csv(folder / "found.csv").to_numpy().reshape(-1, 3, 4)
    error = np.mean(
        [np.linalg.norm(moved(a, points) - moved(b, points), axis=1).mean() for a, b in zip(found, poses, strict=True)]
    )
    show(f"known motion of {len(poses)} volumes", f"{seconds:.2f} s, {error:.3f} mm", bool(error < 0.05), "0.05 mm")
    if theirs := ants_seconds(folder, MOTION):
        show_speed("known motion", seconds, "ANTs", theirs, 10)


def save_long_run(path: Path, size: tuple[int, int, int], count: int) -> None:
    """A head that fills the grid, in twelve poses, with noise and a response."""
    subject, grid = textured(24, 0.5), Volume(np.empty(size), centred(size, np.array([56, 50, 42]) / size))
    poses = np.random.default_rng(1).uniform(-0.3, 0.3, (12, 2, 3))
    frames = [subject.at(moved(motion(*pose), grid.points())) for pose in poses]
    course = response(blocks(count * TR), "faces", TR * np.arange(count))
    spot = 0.03 * np.exp(-((grid.points() - 8) ** 2).sum(-1) / 20)
    voxels = np.empty((*size, count), "i2", order="F")

    def fill(z: int) -> None:
        plane = np.stack([frames[t // 10 % 12][..., z] for t in range(count)], -1)
        voxels[:, :, z] = (
            100 + plane * (1 + spot[:, :, z, None] * course) + 15 * noise(np.random.default_rng(z), plane.shape)
        )

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(size[2])))
    save_series(path, voxels, centred(size, (2, 2, 2)))


def by_nilearn(folder: Path) -> Array:
    from nilearn.glm.first_level import FirstLevelModel
    from nilearn.maskers import NiftiMasker

    events, mask = pd.read_csv(folder / "events.tsv", sep="\t"), folder / "fit_mask.nii.gz"
    model = FirstLevelModel(TR, hrf_model="spm", high_pass=1 / 128, mask_img=NiftiMasker(mask).fit(), n_jobs=-1).fit(
        folder / "raw.nii", events
    )
    return np.asarray(model.compute_contrast("faces", output_type="stat").get_fdata())


def _first_level(bench: Bench, device: str, size: tuple[int, int, int], count: int) -> None:
    folder, case = bench.folder, f"{'x'.join(map(str, size))}x{count}"
    save_long_run(folder / "raw.nii", size, count)
    events = save_events(folder / "events.tsv", blocks(count * TR))
    line = (
        "glm",
        folder / "raw.nii",
        "--events",
        events,
        "--test",
        "faces",
        "-o",
        folder / "fit",
        "--device",
        device,
        "--force",
    )
    seconds = median_seconds(lambda: bench.run(*line), 2)
    (folder / "steps.vxm").write_text(
        "moved = raw | motion-correct\n"
        "timed = raw | slice-timing order=interleaved\n"
        "still = timed | warp motion=(moved | matrices) interpolation=cubic border=nearest\n"
        "map = still | glm events=events confounds=(moved | parameters) test=faces smooth=5 | tstat1\n"
    )
    line2 = (
        "run",
        "--script",
        folder / "steps.vxm",
        f"raw={folder}/raw.nii",
        f"events={events}",
        "-o",
        folder / "t.nii",
        "--device",
        device,
        "--force",
    )
    whole = median_seconds(lambda: bench.run(*line2), 2)
    if not Volume.load(folder / "t.nii").voxels.max() > 8:
        raise RuntimeError("the response was not found")
    show(f"{case}, from raw series to t map", f"{whole:.2f} s", None if device == "cpu" else whole < 5, "5 s")
    if is_installed("nilearn"):
        theirs, peer = timed(by_nilearn, folder)
        ours: Any = nibabel.load(folder / "fit_tstat1.nii.gz")
        if np.corrcoef(ours.get_fdata().ravel(), peer.ravel())[0, 1] < 0.95:
            raise RuntimeError("the t maps differ")
        show_speed(f"{case}, glm alone", seconds, "nilearn", theirs, 1 if device == "cpu" else 20)


def first_level_on_cpu(bench: Bench) -> None:
    _first_level(bench, "cpu", (64, 64, 36), 300)


def first_level_on_card(bench: Bench) -> None:
    _first_level(bench, "gpu", (100, 100, 60), 1200)


CPU_CASES = (nonlinear_on_cpu, known_motion, first_level_on_cpu)
GPU_CASES = (nonlinear_on_card, first_level_on_card)
