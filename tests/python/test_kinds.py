"""Labels, masks and intensities are told apart by their values where a mark is missing or stale."""

import h5py
import nibabel as nib
import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage


def field(seed=0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(6, 96, 96)), 6)
    return (smooth - smooth.min()) / np.ptp(smooth)


def seeds(count, shape=(6, 96, 96)):
    image = np.zeros(shape, "i2")
    image.flat[np.random.default_rng(1).choice(image.size, count, replace=False)] = np.arange(1, count + 1)
    return image


def parcels(count):
    points = seeds(count)
    return points[tuple(ndimage.distance_transform_edt(points == 0, return_distances=False, return_indices=True))]


def outlines():
    cells = parcels(40)
    return cells * (ndimage.minimum_filter(cells, (1, 3, 3)) != cells)


def strokes(background):
    image = np.full((3, 96, 96), background, "u1")
    for i in range(3):
        image[1, np.arange(40) + 20 * i, np.arange(40) + 5] = i + 1
    return image


def noisy():
    return np.random.default_rng(2).normal(field() * 2000 + 200, 40).astype("u2")


LABELS = {
    "small parcels": lambda: parcels(1500),
    "NaN background": lambda: np.where(field() > 0.5, parcels(60), np.nan).astype("f4"),
    "background of -1": lambda: outlines() - 1,
    "outlines": outlines,
    "strokes": lambda: strokes(0),
    "strokes on white": lambda: strokes(255),
    "three spots": lambda: ndimage.grey_dilation(
        seeds(3, (40, 200, 200)), footprint=ndimage.generate_binary_structure(3, 2)
    ),
    "tissues": lambda: np.array([0, 2, 3, 4, 10, 11, 24, 41, 42, 43, 60], "u1")[(field() * 10).astype(int)],
    "numbered grid": lambda: np.arange(1152, dtype="u2").reshape(2, 24, 24).repeat(4, 1).repeat(4, 2),
}
INTENSITIES = {
    "masked smooth map": lambda: (np.round(85 + 30 * field()) * (field(1) > 0.4)).astype("i2"),
    "smooth map in steps of 8": lambda: (np.round(30 * field()) * 8).astype("u1"),
    "enlarged": lambda: noisy().repeat(2, 1).repeat(2, 2),
    "enlarged along x": lambda: noisy().repeat(4, 2),
    "dim photons": lambda: np.random.default_rng(3).poisson(0.05, (6, 96, 96)).astype("u1"),
    "camera offset": lambda: np.random.default_rng(4).normal(100, 0.4, (6, 96, 96)).round().astype("u2"),
    "mostly zero": lambda: (noisy().astype("i2") - 1800).clip(0),
    "ramp along z": lambda: np.arange(40, dtype="u1")[:, None, None] + np.zeros((1, 9, 9), "u1"),
}


@pytest.mark.parametrize("name", LABELS)
def test_unmarked_labels_of_any_shape_get_no_new_values(voxmill, tmp_path, name):
    labels = LABELS[name]()
    np.save(tmp_path / "in.npy", labels)
    assert "nearest value" in voxmill("resample", "in.npy", "out.npy", "--scale", 0.7).stderr
    result = np.load(tmp_path / "out.npy")
    assert np.isin(result[np.isfinite(result)], labels).all()


@pytest.mark.parametrize("name", INTENSITIES)
def test_intensities_with_equal_neighbours_are_interpolated(voxmill, tmp_path, name):
    np.save(tmp_path / "in.npy", INTENSITIES[name]())
    assert "labels" not in voxmill("resample", "in.npy", "usual.npy", "--scale", 0.7).stderr.replace(str(tmp_path), "")
    voxmill("resample", "in.npy", "linear.npy", "--scale", 0.7, "--interpolation", "linear")
    assert np.array_equal(np.load(tmp_path / "usual.npy"), np.load(tmp_path / "linear.npy"))


def test_lone_voxels_are_said_to_be_unclear(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", seeds(30))
    assert "--kind labels" in voxmill("resample", "in.npy", "out.npy", "--scale", 0.7).stderr


def objects():
    """Objects of 8, 27 and 64 voxels."""
    labels = np.zeros((6, 20, 20), "u1")
    labels[:2, :2, :2], labels[:3, 5:8, 5:8], labels[:4, 12:16, 12:16] = 3, 5, 9
    return labels


def overwrite(path, values):
    if path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            next(iter(file.values()))[...] = values
    elif path.suffix == ".zarr":
        zarr.open(path, mode="r+")["0"][...] = values
    elif path.suffix == ".nii":
        image = nib.load(path, mmap=False)
        nib.Nifti1Image(values.T, image.affine, image.header).to_filename(path)
    else:
        mapped = tifffile.memmap(path)
        mapped[...] = values
        mapped.flush()


def stale_mask(voxmill, path, values):
    np.save(path.with_name("image.npy"), values)
    voxmill("threshold", "image.npy", path.name, "--value", 0)
    overwrite(path, values)
    assert "mask" in voxmill("info", path.name).stdout


@pytest.mark.parametrize("name", ["m.h5", "m.zarr", "m.nii", "m.tif"])
def test_labels_written_into_a_mask_stay_labels(voxmill, tmp_path, name):
    labels = objects()
    stale_mask(voxmill, tmp_path / name, labels)
    voxmill("filter-labels", name, "out.npy", "--min-size", 10)
    assert np.array_equal(np.load(tmp_path / "out.npy"), labels * (labels != 3))
    voxmill("convert", name, "copy.tif")
    assert "labels" in voxmill("info", "copy.tif").stdout


@pytest.mark.parametrize("before", ["", "flip axis=z | flip axis=z | "])
def test_labels_that_a_sample_misses_are_not_merged(voxmill, tmp_path, before):
    labels = np.stack([objects() > 0, objects()]).astype("u1")
    tifffile.imwrite(tmp_path / "series.tif", labels, imagej=True, metadata={"axes": "TZYX"})
    voxmill("threshold", "series.tif", "m.h5", "--value", 0)
    with h5py.File(tmp_path / "m.h5", "r+") as file:
        stored = next(iter(file.values()))
        stored[...] = labels.reshape(stored.shape)
    voxmill("run", "m.h5", "out.npy", before + "filter-labels min-size=10")
    assert np.array_equal(np.load(tmp_path / "out.npy").squeeze()[1], objects() * (objects() != 3))


@pytest.mark.parametrize("value", [np.uint8(1), np.uint8(255), np.float32(255)])
@pytest.mark.parametrize("before", ["", "flip axis=x | flip axis=x | "])
def test_an_unmarked_mask_is_filtered_by_object(voxmill, tmp_path, value, before):
    np.save(tmp_path / "in.npy", (objects() > 0) * value)
    assert "--kind labels" in voxmill("run", "in.npy", "out.npy", before + "filter-labels min-size=10").stderr
    assert np.array_equal(np.load(tmp_path / "out.npy"), (objects() > 3) * value)


def test_one_label_in_pieces_is_judged_whole(voxmill, tmp_path):
    labels = (objects() > 0).astype("u1") * 7
    np.save(tmp_path / "in.npy", labels)
    voxmill("convert", "in.npy", "marked.tif", "--kind", "labels")
    voxmill("filter-labels", "marked.tif", "out.npy", "--min-size", 70)
    assert np.array_equal(np.load(tmp_path / "out.npy"), labels)
    labels[5] = 2
    np.save(tmp_path / "in.npy", labels)
    voxmill("filter-labels", "in.npy", "part.npy", "--min-size", 70, "--region", ":,:,:5")
    assert np.array_equal(np.load(tmp_path / "part.npy"), labels[:5])


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4"])
@pytest.mark.parametrize("name, oracle", [("top-hat", ndimage.white_tophat), ("bottom-hat", ndimage.black_tophat)])
def test_top_hats_of_signed_integers_are_not_clipped(voxmill, tmp_path, dtype, name, oracle):
    limits = np.iinfo(dtype)
    image = np.random.default_rng(5).integers(limits.min, limits.max, (7, 9, 11), dtype, endpoint=True)
    np.save(tmp_path / "in.npy", image)
    voxmill(name, "in.npy", "out.npy", "--radius", 1)
    expected = oracle(image.astype("f8"), 3, mode="nearest")
    assert expected.max() > limits.max and np.array_equal(np.load(tmp_path / "out.npy"), expected)
