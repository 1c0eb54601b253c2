"""Steps that only move voxels make no new values: in 64-bit types, and in labels that are not marked."""

import nibabel as nib
import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

RNG = np.random.default_rng(0)
WIDE = {
    "f8": 1e9 + RNG.random((2, 5, 6, 7)),
    "i8": RNG.integers(-(2**62), 2**62, (2, 5, 6, 7)),
    "u8": RNG.integers(2**63, 2**64 - 1, (2, 5, 6, 7), "u8"),
}
MARGIN = ((0, 0), (1, 1), (8, 8), (3, 3))
MOVES = {
    "flip axis=x,z": lambda a: a[:, ::-1, :, ::-1],
    "transpose order=z,x,y": lambda a: a.transpose(0, 2, 3, 1),
    "crop region=1:5,2:,:3": lambda a: a[:, :3, 2:, 1:5],
    "select channel=1": lambda a: a[1],
    "pad width=3,8,1": lambda a: np.pad(a, MARGIN),
    "pad width=3,8,1 border=reflect": lambda a: np.pad(a, MARGIN, "symmetric"),
    "pad width=3,8,1 border=nearest": lambda a: np.pad(a, MARGIN, "edge"),
    "stack (input | flip axis=y) axis=x": lambda a: np.concatenate([a, a[:, :, ::-1]], 3),
    "stack (input | select channel=0) axis=z": lambda a: np.concatenate([a, a[[0, 0]]], 1),
    "stack input axis=c | select channel=1:3 | flip axis=y | crop region=2:,:": lambda a: a[::-1, :, ::-1, 2:],
}


@pytest.mark.parametrize("chain", MOVES)
@pytest.mark.parametrize("dtype", WIDE)
def test_64_bit_values_are_moved_exactly(voxmill, tmp_path, chain, dtype):
    np.save(tmp_path / "in.npy", WIDE[dtype])
    assert not voxmill("run", "in.npy", "out.npy", chain, "--axes", "czyx", "--tile", "4,3,2", "--quiet").stderr
    result = np.load(tmp_path / "out.npy")
    assert result.dtype == dtype and np.array_equal(result, MOVES[chain](WIDE[dtype]))


def test_a_stream_is_flipped_exactly_and_is_still_an_input(voxmill, tmp_path):
    data = WIDE["f8"][0]
    nib.save(nib.Nifti1Image(data, np.eye(4)), tmp_path / "in.nii.gz")
    voxmill("run", "in.nii.gz", "out.npy", "flip axis=z", "--tile", "8,8,2")
    assert np.array_equal(np.load(tmp_path / "out.npy").T, data[..., ::-1])
    (tmp_path / "other.nii.gz").hardlink_to(tmp_path / "in.nii.gz")
    assert "both an input" in voxmill("flip", "in.nii.gz", "other.nii.gz", "--axis", "x", "--force", status=2).stderr


def test_stack_widens_to_a_type_that_holds_all(voxmill, tmp_path):
    small = RNG.integers(0, 2**32, (5, 6, 7), "u4")
    for name, array in (("f8", WIDE["f8"][0]), ("i8", WIDE["i8"][0]), ("u4", small)):
        np.save(tmp_path / f"{name}.npy", array)
    for name in ("f8", "i8"):
        voxmill("stack", "u4.npy", f"{name}.npy", "out.npy", "--force")
        result = np.load(tmp_path / "out.npy")
        assert result.dtype == name and np.array_equal(result, np.stack([small, WIDE[name][0]]))
    assert "no type" in voxmill("stack", "i8.npy", "f8.npy", "bad.npy", status=3).stderr


def blocks(dtype="u2"):
    labels = np.zeros((16, 32, 32), dtype)
    labels[2:8, 2:16, 2:16], labels[2:8, 16:30, 2:16], labels[8:14, 5:25, 16:30] = 10, 200, 77
    return labels


def test_int64_labels_past_two_to_the_31_are_measured(voxmill, tmp_path):
    labels = blocks("i8")
    labels[labels == 200] = 3_000_000_000
    np.save(tmp_path / "in.npy", labels)
    voxmill("measure", "in.npy", "out.csv")
    assert np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True)["label"].tolist() == [10, 77, 3e9]


def cells():
    seeds = np.zeros((12, 150, 150), "i4")
    seeds.flat[np.random.default_rng(1).choice(seeds.size, 400, replace=False)] = np.arange(1, 401)
    return seeds[tuple(ndimage.distance_transform_edt(seeds == 0, return_distances=False, return_indices=True))]


UNMARKED = {
    "blocks": blocks,
    "floats": lambda: blocks("f4"),
    "cells": cells,
    "slabs": lambda: np.repeat([3, 50, 9], 5).astype("u1")[:, None, None] + np.zeros((1, 9, 9), "u1"),
    "mask": lambda: (np.random.default_rng(2).random((9, 20, 20)) > 0.5).astype("u1") * 255,
}


@pytest.mark.parametrize("name", UNMARKED)
@pytest.mark.parametrize("chain", ["resample scale=0.6", "flip axis=x | rotate angle=20 | resample scale=1.5"])
def test_unmarked_labels_get_no_new_values(voxmill, tmp_path, name, chain):
    labels = UNMARKED[name]()
    np.save(tmp_path / "in.npy", labels)
    assert "nearest value" in voxmill("run", "in.npy", "out.npy", chain).stderr
    result = np.load(tmp_path / "out.npy")
    assert result.dtype == labels.dtype and set(np.unique(result)) <= {0, *np.unique(labels)}


def intensities(name):
    rng = np.random.default_rng(3)
    smooth = ndimage.gaussian_filter(rng.normal(size=(8, 96, 96)), 8)
    smooth = (smooth - smooth.min()) / np.ptp(smooth)
    padded = np.full((8, 96, 96), -1024, "i2")
    padded[2:6, 30:60, 30:60] = rng.normal(40, 10, (4, 30, 30))
    return {
        "smooth": (smooth * 40).astype("u1"),
        "photons": rng.poisson(smooth * 0.5).astype("u1"),
        "saturated": rng.normal(smooth * 500, 5).clip(0, 255).astype("u1"),
        "padded": padded,
    }[name]


@pytest.mark.parametrize("name", ["smooth", "photons", "saturated", "padded"])
def test_intensities_are_still_interpolated(voxmill, tmp_path, name):
    np.save(tmp_path / "in.npy", intensities(name))
    voxmill("resample", "in.npy", "usual.npy", "--scale", 1.5)
    voxmill("resample", "in.npy", "linear.npy", "--scale", 1.5, "--interpolation", "linear")
    assert np.array_equal(np.load(tmp_path / "usual.npy"), np.load(tmp_path / "linear.npy"))


@pytest.mark.parametrize(
    "line",
    [
        "resample scale=1.5 interpolation=linear",
        "gaussian sigma=0.5 | resample scale=1.5",
        "resample scale=1.5;--kind;intensities",
    ],
)
def test_the_user_or_a_filter_overrides_the_look_of_labels(voxmill, tmp_path, line):
    np.save(tmp_path / "in.npy", blocks())
    voxmill("run", "in.npy", "out.npy", *line.split(";"))
    assert len(np.unique(np.load(tmp_path / "out.npy"))) > 20


def test_kind_marks_labels_that_do_not_look_so(voxmill, tmp_path):
    labels = RNG.integers(0, 9, (6, 20, 20)).astype("u2") * 100
    np.save(tmp_path / "in.npy", labels)
    voxmill("resample", "in.npy", "out.tif", "--scale", 1.5, "--kind", "labels")
    assert set(np.unique(tifffile.imread(tmp_path / "out.tif"))) == set(np.unique(labels))
    assert "labels" in voxmill("info", "out.tif").stdout


@pytest.mark.parametrize("options", [(), ("--resume",)])
def test_a_pyramid_of_unmarked_labels_is_sampled(voxmill, tmp_path, options):
    labels = blocks()
    tifffile.imwrite(tmp_path / "in.tif", labels)
    assert "nearest value" in voxmill("convert", "in.tif", "out.zarr", "--pyramid", 3, *options).stderr
    assert np.array_equal(zarr.open(tmp_path / "out.zarr")["2"][:], labels[::4, ::4, ::4])
