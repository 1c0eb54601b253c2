"""A group study on disk, and the command run on it."""

from __future__ import annotations

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from harness import ENVIRONMENT, Bench

Array = NDArray[Any]
REPORT_3_SHAPE, REPORT_3_SUBJECTS, BRAIN_AT_1_MM = (256, 256, 256), 362, 1_827_243
HEADER_BYTES = 352


@dataclass(frozen=True)
class Study:
    bench: Bench
    folder: Path
    design: Array
    contrasts: Array
    mask: Array

    @property
    def data(self) -> Array:
        shape = len(self.design), *self.mask.shape
        return np.memmap(self.folder / "data.nii", np.float32, "r+", HEADER_BYTES, shape)

    def run(self, root: str, *flags: object, masked: bool = True, layer: dict[str, str] | None = None) -> Any:
        """Returns the report, with the seconds of the whole process as `wall`."""
        files = "-i", "data.nii", "-d", "design.txt", "-t", "contrasts.txt", *(("-m", "mask.nii") if masked else ())
        line = [self.bench.command, "permute", *files, "-o", root, *flags, "--report", "report.json", "--force"]
        start = time.perf_counter()
        environment = ENVIRONMENT | (layer or {})
        subprocess.run([*map(str, line), "--quiet"], check=True, cwd=self.folder, env=environment)
        return {"wall": time.perf_counter() - start} | json.loads((self.folder / "report.json").read_text())

    def read(self, name: str) -> Array:
        path = self.folder / name
        return np.loadtxt(path) if path.suffix == ".txt" else self.bench.context(device="cpu").open(path).read()


def brain(shape: tuple[int, int, int], count: int) -> Array:
    """An ellipsoid of a brain's proportions, with exactly that many voxels."""
    z, y, x = (np.arange(side) - side / 2 + 0.3 for side in shape)
    radii = np.add.outer(np.add.outer((z / 0.83) ** 2, y**2), (x / 0.79) ** 2).ravel()
    mask = np.zeros(radii.size, bool)
    mask[np.argpartition(radii, count)[:count]] = True
    return mask.reshape(shape)


def save(path: Path, array: Array) -> Path:
    nibabel.Nifti1Image(array.T, np.eye(4)).to_filename(path)  # type: ignore[no-untyped-call]
    return path


def new_study(bench: Bench, name: str, subjects: int, regressors: int, contrasts: int, mask: Array) -> Study:
    """An intercept, two groups and covariates; the contrasts test the columns after the first. The data is zeros."""
    design = np.random.default_rng(3).normal(size=(subjects, regressors))
    design[:, 0], design[:, 1] = 1, np.arange(subjects) % 2
    study = Study(bench, bench.folder / name, design, np.eye(regressors)[1 : contrasts + 1], mask)
    study.folder.mkdir()
    np.savetxt(study.folder / "design.txt", design)
    np.savetxt(study.folder / "contrasts.txt", study.contrasts)
    save(study.folder / "mask.nii", mask.astype(np.uint8))
    header: Any = nibabel.load(study.folder / "mask.nii").header
    header.set_slope_inter(1, 0)
    header.set_data_shape((*mask.shape[::-1], subjects))
    header.set_data_dtype(np.float32)
    header.set_data_offset(HEADER_BYTES)
    with (study.folder / "data.nii").open("wb") as file:
        header.write_to(file)
        file.truncate(HEADER_BYTES + 4 * subjects * mask.size)
    return study
