"""A synthetic head, and stacks of thick slices of it as it moves. As a command, it writes three such stacks and masks.

Lengths are millimetres, and arrays are indexed x, y, z, as nibabel has them.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

Array = NDArray[Any]
FWHM = 2.3548


def save(path: Path, voxels: Array, world: Array) -> Path:
    image: Any = nibabel.Nifti1Image(voxels, world)  # type: ignore[no-untyped-call]
    image.header.set_xyzt_units("mm")
    image.to_filename(path)
    return path


def moved(matrix: Array, points: Array) -> Array:
    return np.asarray(np.einsum("ij,...j->...i", matrix[:3, :3], points, optimize=True) + matrix[:3, 3])


def motion(rotation: Sequence[float] | Array = (0, 0, 0), shift: Sequence[float] | Array = (0, 0, 0)) -> Array:
    """A rotation about the origin, as a vector in degrees, and then a shift."""
    return np.block([[Rotation.from_rotvec(rotation, degrees=True).as_matrix(), np.c_[np.array(shift)]], [0, 0, 0, 1]])


def centred(size: Sequence[int], spacing: Sequence[float], axes: Array | None = None) -> Array:
    """The voxel-to-world matrix of a grid whose middle is the origin."""
    world = np.diag([*spacing, 1.0])
    world[:3, 3] = -np.multiply(np.subtract(size, 1), spacing) / 2
    return world if axes is None else np.asarray(axes @ world)


@dataclass(frozen=True)
class Volume:
    voxels: Array
    world: Array

    @staticmethod
    def load(path: Path) -> Volume:
        image: Any = nibabel.load(path)
        return Volume(image.get_fdata(dtype=np.float32), image.affine)

    def at(self, points: Array) -> Array:
        indices = np.moveaxis(moved(np.linalg.inv(self.world), points), -1, 0)
        return np.asarray(ndimage.map_coordinates(self.voxels, indices, order=1, mode="grid-constant"))

    def points(self) -> Array:
        return moved(self.world, np.moveaxis(np.indices(self.voxels.shape), 0, -1))


def head(radius: float = 26, voxel: float = 0.7, seed: int = 0) -> Volume:
    """A bright rim, a folded dark sheet within it, and cavities some 6 mm across; 0 outside."""
    rng = np.random.default_rng(seed)
    axis = np.arange(-radius * 1.2, radius * 1.2, voxel, dtype=np.float32)
    axis -= axis.mean()

    def waves(length: float) -> Array:
        x, y, z = np.cos(rng.normal(0, 2 * np.pi / length, (3, 40, 1)) * axis + rng.uniform(0, 7, (3, 40, 1)))
        return np.asarray(np.einsum("ki,kj,kl->ijl", x, y, z, optimize=True), np.float32) / np.float32(5**0.5)

    x, y, z = np.ix_(axis / 1.1, axis / 0.95, axis / 0.85)
    depth = radius - np.sqrt(x * x + y * y + z * z)
    sheet = depth - 4.5 + 1.2 * waves(18)
    voxels = np.where(sheet < 0, 900, np.where(sheet < 2, 300, 520 + 50 * waves(14)))
    voxels[(sheet > 3.5) & (waves(22) > 0.9)] = 950
    smooth = ndimage.gaussian_filter(voxels.astype(np.float32), 0.45 / voxel)
    return Volume(smooth * np.clip(depth / 1.2, 0, 1), centred(voxels.shape, [voxel] * 3))


@dataclass(frozen=True)
class Protocol:
    size: tuple[int, int, int] = (56, 56, 24)
    spacing: tuple[float, float, float] = (1.25, 1.25, 2.8)
    thickness: float = 2.8
    packages: int = 2
    noise: float = 15
    tilt: float = 10  # degrees
    orientations: int = 3
    unrest: float = 0  # the usual shift along each axis; the usual rotation about each is twice as many degrees
    bending: float = 0  # the height of a wave that passes through the subject, another for each package


@dataclass(frozen=True)
class Stack(Volume):
    mask: Array
    poses: Array = field(repr=False)  # for each slice, from where the header has it to where it lay in the subject


def _path(rng: np.random.Generator, count: int, unrest: float) -> Array:
    """A pose for each moment: a slow swaying, and one jerk."""
    moments = np.arange(count)[:, None, None]
    sway = np.sin(moments * rng.uniform(0.05, 0.3, (2, 6)) + rng.uniform(0, 7, (2, 6))).sum(1) * 0.7
    sway += rng.normal(0, 0.7, (2, 6))[(np.arange(count) >= rng.integers(count)).astype(int)]
    return np.array([motion(2 * unrest * six[:3], unrest * six[3:]) for six in sway])


def scan(subject: Volume, protocol: Protocol, index: int, seed: int = 0, poses: Array | None = None) -> Stack:
    """The PSF is a Gaussian of 1.2 pixels by the thickness, integrated by Gauss and Hermite's rule across the slice."""
    rng = np.random.default_rng([seed, index])
    width, height, count = protocol.size
    lying = [(0, 0, 0), (90, 0, 0), (0, 90, 0)][index % protocol.orientations]
    world = centred(protocol.size, protocol.spacing, motion(rng.normal(0, protocol.tilt / 3**0.5, 3)) @ motion(lying))
    order = np.argsort(np.argsort(np.arange(count) % protocol.packages, kind="stable"))
    poses = _path(rng, count, protocol.unrest)[order] if poses is None else poses
    flat = 1.2 * protocol.spacing[0] / FWHM
    blurred = Volume(ndimage.gaussian_filter(subject.voxels, flat / subject.world[0, 0]), subject.world)
    depths, weights = np.polynomial.hermite_e.hermegauss(5 if protocol.thickness > 2.6 else 3)
    depths *= max((protocol.thickness / FWHM) ** 2 - flat**2, 0) ** 0.5 / protocol.spacing[2]
    bends = rng.normal(0, 1 / 25, (protocol.packages, 3, 3)), rng.uniform(0, 7, (protocol.packages, 3))
    voxels, mask = np.empty(protocol.size, np.float32), np.empty(protocol.size, np.uint8)
    for z in range(count):
        grid = np.stack(np.meshgrid(np.arange(width), np.arange(height), z + depths, indexing="ij"), -1)
        points = moved(poses[z] @ world, grid)
        if protocol.bending:
            points += protocol.bending * np.sin(
                points @ bends[0][z % protocol.packages] + bends[1][z % protocol.packages]
            )
        voxels[..., z] = blurred.at(points) @ (weights / weights.sum())
        mask[..., z] = subject.at(points[:, :, len(depths) // 2]) > 100
    real, imaginary = protocol.noise * rng.standard_normal((2, *protocol.size), np.float32)
    return Stack(np.hypot(voxels + real, imaginary), world, mask, poses)


def examine(subject: Volume, protocol: Protocol, count: int = 3, seed: int = 0) -> list[Stack]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda index: scan(subject, protocol, index, seed), range(count)))


def save_all(folder: Path, stacks: Sequence[Stack], ending: str = ".nii") -> tuple[list[Path], list[Path]]:
    """The paths of the stacks, and those of their masks."""
    return (
        [save(folder / f"stack_{i}{ending}", stack.voxels, stack.world) for i, stack in enumerate(stacks, 1)],
        [save(folder / f"mask_{i}{ending}", stack.mask, stack.world) for i, stack in enumerate(stacks, 1)],
    )


def report_5(folder: Path, shrink: int = 1) -> tuple[Volume, tuple[object, ...]]:
    """Saves eight oblique stacks. Returns their subject, and the command that reconstructs them, less its output."""
    subject = head(150 / shrink, 0.7 if shrink > 1 else 1.5)
    size = 288 // shrink, 288 // shrink, 84 // shrink
    protocol = Protocol(size, (1.176, 1.176, 1.25), 2.5, tilt=25, unrest=1 / shrink)
    stacks, _ = save_all(folder, examine(subject, protocol, 8))
    flags = "--resolution", 1, "--patchSize", 32, 32, "--patchStride", 16, 16
    return subject, ("PVRreconstructionGPU", "--input", *stacks, *flags)


def pose_errors(stacks: Sequence[Stack], table: Array) -> tuple[Array, Array]:
    """From the rows of --poses: how far each pixel in the masks is from its true place, and the rigid map from the
    subject to the result that leaves those least."""
    found = np.stack([table[f"m{i}{j}"] for i in range(3) for j in range(4)], -1).reshape(-1, 3, 4)
    pairs = []
    for number, stack in enumerate(stacks, 1):
        indices = np.argwhere(stack.mask)[::7]
        points = np.c_[moved(stack.world, indices), np.ones(len(indices))]
        both = stack.poses[indices[:, 2], :3], found[table["stack"] == number][indices[:, 2]]
        pairs.append([np.einsum("nij,nj->ni", poses, points) for poses in both])
    true, ours = np.concatenate(pairs, axis=1)
    rotation = Rotation.align_vectors(ours - ours.mean(0), true - true.mean(0))[0]
    best = motion(rotation.as_rotvec(degrees=True), ours.mean(0) - rotation.apply(true.mean(0)))
    return np.linalg.norm(moved(best, true) - ours, axis=1), best


def similarity(subject: Volume, result: Volume, to_result: Array) -> float:
    """Their correlation inside the subject."""
    inside = subject.voxels > 0
    return float(np.corrcoef(subject.voxels[inside], result.at(moved(to_result, subject.points()[inside])))[0, 1])


if __name__ == "__main__":
    save_all(Path(sys.argv[1] if sys.argv[1:] else "."), examine(head(), Protocol(unrest=2)), ".nii.gz")
