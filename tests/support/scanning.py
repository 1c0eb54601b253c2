"""A synthetic fMRI study. As a command, it writes one subject as a BIDS folder, and a template.

Lengths are millimetres, and arrays are indexed x, y, z, t, as nibabel has them.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy import ndimage, signal, stats

from moving import Array, Volume, centred, head, motion, moved, save

TR = 2.0
SPOTS = {"faces": (18.0, -14.0, 6.0), "houses": (-18.0, 14.0, -6.0)}  # where each is seen, in the template
SCALE = 2.2  # from the head of `moving` to these brains

Events = Sequence[tuple[float, float, str]]


def save_series(path: Path, voxels: Array, world: Array, tr: float = TR) -> Path:
    image: Any = nibabel.Nifti1Image(voxels, world)  # type: ignore[no-untyped-call]
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = tr
    image.to_filename(path)
    return path


def save_events(path: Path, events: Events) -> Path:
    path.write_text("onset\tduration\ttrial_type\n" + "".join(f"{a}\t{b}\t{name}\n" for a, b, name in events))
    return path


def blocks(seconds: float, first: int = 0) -> Events:
    starts = np.arange(6, seconds - 14, 24)
    return [(float(start), 12.0, list(SPOTS)[(first + i) % 2]) for i, start in enumerate(starts)]


def response(events: Events, name: str, times: Array) -> Array:
    def integral(seconds: Array) -> Array:
        return np.asarray(1.2 * (stats.gamma.cdf(seconds, 6) - stats.gamma.cdf(seconds, 16) / 6))

    return np.asarray(sum(integral(times - a) - integral(times - a - b) for a, b, own in events if own == name))


def noise(rng: np.random.Generator, shape: Sequence[int], correlation: float = 0.4) -> Array:
    """Stationary, and autoregressive along the last axis."""
    white = rng.standard_normal((*shape[:-1], shape[-1] + 30), np.float32)
    return np.asarray(signal.lfilter([1], [1, -correlation], white)[..., 30:], np.float32)


def textured(radius: float, voxel: float) -> Volume:
    """A head with detail everywhere, so that every motion shows."""
    plain = head(radius, voxel)
    detail = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=plain.voxels.shape), 2 / voxel)
    voxels = ndimage.gaussian_filter(plain.voxels * (1 + 0.25 * detail / detail.std()), 0.7 / voxel)
    return Volume(voxels.astype(np.float32), plain.world)


def template(voxel: float = 2.2) -> Volume:
    small = head(24, voxel / SCALE, seed=3)
    return Volume(small.voxels, centred(small.voxels.shape, [voxel] * 3))


def bend(points: Array, height: float = 3, length: float = 70) -> Array:
    """A smooth map without folds."""
    return np.asarray(points + height * np.sin(points[..., [1, 2, 0]] * (2 * np.pi / length) + [0, 1, 2]))


def to_template(points: Array) -> Array:
    return bend(moved(motion((6, -3, 5), (3, -4, 2)) @ np.diag([1.05, 0.96, 1.03, 1]), points), 2)


def anatomy(atlas: Volume, voxel: float = 2.4) -> tuple[Volume, Array]:
    """The subject's head, with a dark skull and a bright scalp; and where its brain is."""
    size = (int(160 / voxel), int(146 / voxel), int(128 / voxel))
    grid = Volume(np.empty(size), centred(size, [voxel] * 3))
    brain = atlas.at(to_template(grid.points()))
    away = ndimage.distance_transform_edt(brain < 1) * voxel
    scalp = ndimage.gaussian_filter(800.0 * ((away > 6) & (away < 11)), 0.5)
    return Volume((brain + scalp).astype(np.float32), grid.world), brain > 100


def bold(atlas: Volume, events: Events, count: int, seed: int = 0) -> tuple[Array, Array, Array]:
    """Of another contrast, with interleaved slices and a swaying head. Returns it, its grid, and its slices' times."""
    rng, size = np.random.default_rng(seed), (38, 34, 24)
    grid = Volume(np.empty(size), centred(size, (3.6, 3.6, 4.2), motion((8, 0, 0))))
    slice_times = np.argsort(np.argsort(np.arange(size[2]) % 2, kind="stable")) * TR / size[2]
    contrast = np.interp(atlas.voxels, [0, 250, 520, 950], [0, 1000, 650, 850])
    tissue = Volume(ndimage.gaussian_filter(contrast, 1.2 / atlas.world[0, 0]), atlas.world)
    sway = 0.6 * np.sin(np.arange(count)[:, None] * rng.uniform(0.03, 0.2, 6) + rng.uniform(0, 7, 6))
    voxels = 12 * noise(rng, (*size, count), 0.3)
    for t in range(count):
        points = to_template(moved(motion(sway[t, :3] + (2, 0, -3), sway[t, 3:] + (2, 1, -2)), grid.points()))
        gain = 1 + sum(
            0.05 * response(events, name, t * TR + slice_times) * np.exp(-((points - spot) ** 2).sum(-1) / 72)
            for name, spot in SPOTS.items()
        )
        voxels[..., t] += tissue.at(points) * gain
    return np.abs(voxels).astype(np.int16), grid.world, slice_times


def save_study(folder: Path, runs: int = 2, count: int = 60) -> None:
    atlas, subject = template(), folder / "study" / "sub-01"
    for kind in ("anat", "func"):
        (subject / kind).mkdir(parents=True)
    save(folder / "template.nii.gz", atlas.voxels, atlas.world)
    t1 = anatomy(atlas)[0]
    save(subject / "anat" / "sub-01_T1w.nii.gz", t1.voxels, t1.world)
    for run in range(1, runs + 1):
        stem, events = subject / "func" / f"sub-01_task-viewing_run-{run}", blocks(count * TR, run)
        voxels, world, slice_times = bold(atlas, events, count, run)
        save_series(Path(f"{stem}_bold.nii.gz"), voxels, world)
        save_events(Path(f"{stem}_events.tsv"), events)
    sidecar = {"RepetitionTime": TR, "SliceTiming": slice_times.tolist()}
    (folder / "study" / "task-viewing_bold.json").write_text(json.dumps(sidecar))


if __name__ == "__main__":
    save_study(Path(sys.argv[1]))
