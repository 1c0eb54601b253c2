"""What the Python package makes of other packages' images and values: the right result, or a clear error."""

import io
import pickle
import sys
import types
import warnings

import dask.array
import h5py
import nibabel
import numpy as np
import pandas
import pytest
import SimpleITK
import tifffile
import xarray
import zarr
from PIL import Image
from scipy import ndimage, sparse

from cases import assert_same_bits
from moving import Protocol, examine, head, save_all
from studies import load

RNG = np.random.default_rng(0)
STACK = RNG.integers(0, 4000, (5, 12, 17), np.uint16)
MOVIE = RNG.integers(0, 4000, (3, 2, 5, 12, 17), np.uint16)
SPECKS = RNG.random((8, 16, 16)) > 0.8
OBLIQUE = np.array([[0, -0.6, 2.4, 11], [-2, 0, 0, -7], [0, 0.8, 1.8, 3], [0, 0, 0, 1]])


def maximum(array, radii):
    return ndimage.maximum_filter(array, [2 * radius + 1 for radius in radii], mode="nearest")


def test_labels_stay_labels_when_they_are_passed_on(vx):
    labels = vx.label(SPECKS, connectivity=6)
    assert type(labels) is np.ndarray
    for array in (labels, labels[2:, ::-1], labels.T, labels.copy(), xarray.DataArray(labels)):
        result = vx.resample(array, 2)
        np.testing.assert_array_equal(result, np.kron(array, np.ones((2, 2, 2), "u4")), strict=True)
        assert vx.Volume(result).kind == "labels"
    assert vx.Volume(vx.Volume(labels)[3]).kind == vx.Volume(vx.Volume(labels).read("f4")).kind == "labels"
    assert vx.Volume(vx.Volume(SPECKS).read("u2")).kind == "mask"
    assert (vx.Volume(labels.astype("i2")).kind, vx.Volume(labels.astype("f4")).kind) == ("labels", "intensities")
    assert vx.Volume(labels, kind="intensities").kind == "intensities"
    with warnings.catch_warnings(action="error"):
        np.save(io.BytesIO(), labels)
    assert b"voxmill" not in pickle.dumps(labels)


@pytest.mark.parametrize("repeats", [1, 3])
def test_edited_labels_are_labels_and_what_arithmetic_makes_of_them_is_not(vx, repeats):
    labels = vx.label(np.tile(SPECKS, (repeats,) * 3), connectivity=6)
    noise = np.random.default_rng(1).integers(0, 4000, labels.shape, "u4")
    for other in (labels * 0.5, labels + noise, labels.view("f4"), vx.distance(labels > 0)):
        assert vx.Volume(other).kind == "intensities"
    labels[labels % 3 == 0] = 0
    labels[labels > 0] += 7
    labels[:2] = 999_999
    assert vx.Volume(labels).kind == "labels"
    labels += noise
    assert vx.Volume(labels).kind == "intensities"
    mask = vx.Volume(SPECKS).read("u4")
    mask *= noise[:8, :16, :16]
    assert vx.Volume(mask).kind == "intensities"


def test_the_note_on_labels_ends_with_their_memory(vx):
    for _ in range(20):
        vx.label(SPECKS)
        assert vx.Volume(STACK.astype("u4")).kind == "intensities"
    assert len(vx._marks.marks) < 5


@pytest.mark.parametrize(
    ("dims", "radii"),
    [(("c", "y", "x"), (0, 1, 1)), (("X", "Channel", "Y"), (1, 0, 1)), (("time", "row", "col"), (0, 1, 1))],
)
def test_an_xarray_s_axes_go_by_name(vx, dims, radii):
    np.testing.assert_array_equal(vx.maximum(xarray.DataArray(STACK, dims=dims), 1), maximum(STACK, radii))


def test_xarrays_pair_by_name_and_unknown_names_are_refused(vx):
    movie = xarray.DataArray(MOVIE, dims=list("tczyx"))
    assert not vx.calc(movie, "a - b", b=movie.transpose("x", "c", "z", "t", "y").chunk()).any()
    np.testing.assert_array_equal(
        vx.project(movie.transpose("x", "c", "z", "t", "y")), movie.max("z").transpose(*"xcty")
    )
    np.testing.assert_array_equal(vx.maximum(xarray.DataArray(STACK), 1), maximum(STACK, (1, 1, 1)))
    spectra = xarray.DataArray(STACK, dims=("wavelength", "y", "x"))
    with pytest.raises(vx.UsageError, match=r"wavelength, y, x.*axes="):
        vx.maximum(spectra, 1)
    np.testing.assert_array_equal(vx.maximum(spectra, 1, axes="cyx"), maximum(STACK, (0, 1, 1)))
    assert not vx.calc(spectra, "a - b", b=spectra, axes="cyx").any()


def test_regular_coordinates_give_the_voxel_size(vx):
    def coordinates(**lines):
        return {name: (name, values, {"units": unit}) for name, (values, unit) in lines.items()}

    lines = {"z": (np.arange(5) * 2.0, "µm"), "y": (np.arange(12)[::-1] * 500, "nanometers")}
    lines["x"] = (7 + np.arange(17, dtype="f4") / 4, "micron")
    image = xarray.DataArray(STACK, coordinates(**lines), list("zyx"))
    volume = vx.Volume(image)
    assert (volume.unit, volume.voxel_size) == ("nm", pytest.approx((2000, 500, 250)))
    np.testing.assert_allclose(volume.world @ [0, 11, 0, 1], [7000, 0, 0, 1], atol=1e-6)
    np.testing.assert_array_equal(vx.maximum(image.T, ("1um", "1um", "2um")), maximum(STACK, (1, 2, 4)).T)
    assert not vx.calc(image, "a - b", b=image.sortby("y")).any()
    assert vx.Volume(image, voxel_size=(3, 2, 1), unit="mm").voxel_size == pytest.approx((3, 2, 1))
    assert vx.Volume(image.assign_coords(z=[0, 1, 2, 4, 8])).voxel_size[0] == 0
    counted = xarray.DataArray(STACK, {name: np.arange(n) for name, n in zip("zyx", STACK.shape, strict=True)})
    assert (vx.Volume(counted).voxel_size, vx.Volume(counted).world) == ((0, 0, 0), None)
    assert vx.Volume(counted.assign_coords(z=counted.z * 3), unit="um").voxel_size == pytest.approx((3, 1, 1))


@pytest.mark.parametrize("order", "CF")
def test_a_nibabel_image_is_read_as_its_file_is(vx, tmp_path, order):
    made = nibabel.Nifti1Image(np.array(MOVIE[:, 0].T.astype("i2"), order=order), OBLIQUE)
    made.header.set_xyzt_units("micron", "msec")
    made.header["pixdim"][4] = 2500
    nibabel.save(made, tmp_path / "plain.nii")
    made.header.set_slope_inter(0.5, -3)
    nibabel.save(made, tmp_path / "scaled.nii")
    for image, name in ((made, "plain.nii"), (nibabel.load(tmp_path / "scaled.nii"), "scaled.nii")):
        volume, file = vx.Volume(image), vx.Volume(tmp_path / name)
        assert (volume.axes, volume.shape, volume.unit) == ("xyzt", image.shape, "um")
        assert volume.voxel_size == pytest.approx((2, 1, 3))
        np.testing.assert_array_equal(volume.read(), image.get_fdata())
        assert_same_bits(vx.gaussian(image, (2, 1, 0)), file.gaussian((0, 1, 2)).read().T, name)
        volume.write(tmp_path / "out.nii", force=True)
        written = nibabel.load(tmp_path / "out.nii")
        np.testing.assert_allclose(written.affine, OBLIQUE, atol=1e-5)
        assert written.header.get_zooms()[3] * {"sec": 1, "msec": 1e-3}[written.header.get_xyzt_units()[1]] == 2.5
    assert vx.Volume(nibabel.load(tmp_path / "plain.nii").dataobj).axes == "xyzt"


def test_nibabel_s_other_formats_and_labels(vx):
    np.testing.assert_allclose(vx.Volume(nibabel.MGHImage(STACK.astype("i2"), OBLIQUE)).world, OBLIQUE, atol=1e-5)
    labels = nibabel.Nifti2Image(STACK, None)
    labels.header.set_intent("label")
    assert (vx.Volume(labels).kind, vx.Volume(labels).world) == ("labels", None)


def test_an_array_pairs_with_the_image_that_it_came_from(vx):
    cube = RNG.random((9, 9, 9), "f4")
    image = nibabel.Nifti1Image(cube, OBLIQUE)
    labels = vx.label(vx.threshold(image, 0.9))
    expected = ndimage.mean(cube, labels, np.arange(1, labels.max() + 1))
    for other in (image, vx.Volume(image)):
        np.testing.assert_allclose(vx.measure(labels, image=other)["mean"], expected, 1e-5)
    np.testing.assert_array_equal(vx.calc(image, "a * b", b=labels > 0), cube * (labels > 0))
    assert not vx.calc(image, "a - b", b=nibabel.as_closest_canonical(image)).any()


def test_permute_takes_nibabel_images_and_xarrays(vx, tmp_path):
    data = np.random.default_rng(2).normal(0.5, 1, (6, 5, 4, 8)).astype("f4")
    image, mask = nibabel.Nifti1Image(data, OBLIQUE), data[..., 0] > -0.5
    nibabel.save(image, tmp_path / "data.nii")
    nibabel.save(nibabel.Nifti1Image(mask.astype("u1"), OBLIQUE), tmp_path / "mask.nii")
    options = {"one_sample": True, "voxel": True, "shuffles": 30, "force": True}
    vx.permute(tmp_path / "data.nii", tmp_path / "file", mask=tmp_path / "mask.nii", **options)
    expected = load(tmp_path / "file_tstat1.nii.gz")
    named = xarray.DataArray(data, dims=("x", "y", "z", "subject"))
    for subjects, within in (
        (named, mask),
        (image, nibabel.load(tmp_path / "mask.nii")),
        (nibabel.four_to_three(image), mask),
        (image, mask),
    ):
        vx.permute(subjects, tmp_path / "held", mask=within, **options)
        assert_same_bits(load(tmp_path / "held_tstat1.nii.gz"), expected, type(subjects))
    np.testing.assert_allclose(nibabel.load(tmp_path / "held_tstat1.nii.gz").affine, OBLIQUE, atol=1e-5)


def test_reconstruct_takes_images_that_have_a_place(vx, tmp_path):
    stacks, masks = ([tmp_path / name for name in names] for names in save_all(tmp_path, examine(head(), Protocol())))
    options = {"resolution": 3, "motion": "none", "thickness": 3}
    expected = vx.reconstruct(stacks, masks, **options)
    volume = vx.reconstruct(list(map(nibabel.load, stacks)), list(map(nibabel.load, masks)), **options)
    assert_same_bits(volume.read(), expected.read(), "nibabel")
    with pytest.raises(vx.UsageError, match="no place"):
        vx.reconstruct([STACK] * 3)
    for path in stacks:
        path.unlink()
    again = pickle.loads(pickle.dumps(expected))
    assert_same_bits(again.read(), volume.read(), "pickled")
    np.testing.assert_allclose(again.world, volume.world)


def test_a_simpleitk_image_is_read_as_its_file_is(vx, tmp_path):
    nibabel.save(nibabel.Nifti1Image(STACK.T, OBLIQUE), tmp_path / "in.nii")
    volume = vx.Volume(SimpleITK.ReadImage(tmp_path / "in.nii"))
    assert (volume.unit, volume.voxel_size) == ("mm", pytest.approx((3, 1, 2)))
    np.testing.assert_allclose(volume.world, OBLIQUE, atol=1e-5)
    np.testing.assert_array_equal(volume.read(), STACK)
    colours = SimpleITK.GetImageFromArray(STACK, isVector=True)
    np.testing.assert_array_equal(vx.maximum(colours, 1), maximum(STACK, (1, 1, 0)))
    assert vx.Volume(colours).world is None
    colours.SetSpacing((0.5, 2))
    assert vx.Volume(colours).voxel_size == pytest.approx((2, 0.5))


def test_stored_and_chunked_arrays_and_their_names(vx, tmp_path):
    rgb = STACK[..., :3].astype("u1")
    np.testing.assert_array_equal(vx.maximum(Image.fromarray(rgb), 1), maximum(rgb, (1, 1, 0)))
    np.testing.assert_array_equal(vx.maximum(pandas.DataFrame(STACK[0]), (1, 2)), maximum(STACK[0], (1, 2)))
    with h5py.File(tmp_path / "in.h5", "w") as file:
        dataset = file.create_dataset("image", data=STACK.astype(">u2"))
        for array in (dataset, zarr.array(STACK), dask.array.from_array(STACK, 4)):
            np.testing.assert_array_equal(vx.maximum(array, 1), maximum(STACK, (1, 1, 1)))
        for dimension, name in zip(dataset.dims, "cyx", strict=True):
            dimension.label = name
        for array in (dataset, zarr.create_array({}, data=STACK, dimension_names=list("cyx"))):
            np.testing.assert_array_equal(vx.maximum(array, 1), maximum(STACK, (0, 1, 1)))


def test_a_tensor_that_records_gradients_is_taken(vx, monkeypatch):
    class Tensor:
        """As much of PyTorch's as is used."""

        names = ("C", "H", "W")

        def detach(self):
            return STACK

    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor))
    np.testing.assert_array_equal(vx.maximum(Tensor(), 1), maximum(STACK, (0, 1, 1)))


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (np.ma.masked_less(STACK, 9), "MaskedArray"),
        (list(np.ma.masked_less(STACK, 9)), "MaskedArray"),
        (dask.array.ma.masked_less(dask.array.from_array(STACK), 9), "MaskedArray"),
        (xarray.Dataset({"a": (list("zyx"), STACK)}), "one of its variables"),
        (pandas.DataFrame({"a": ["x"], "b": [1]}), "DataFrame is no image"),
        (sparse.csr_array(STACK[0]), "csr_array is no image"),
        (None, "NoneType is no image"),
        (["a.tif", "b.tif"], "cannot be of"),
        (STACK.astype("M8[s]"), "datetime64"),
        (types.SimpleNamespace(spacing=(1, 1, 2), direction=np.eye(3)), "lose its geometry"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_image_is_a_type_error(vx, image, words):
    with pytest.raises(TypeError, match=words) as caught:
        vx.maximum(image, 1)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), vx.UsageError)


def test_parameters_may_be_numpy_s_and_pandas_s(vx):
    expected = maximum(STACK, (0, 1, 2))
    by_name = {"x": 2, "z": 0, "y": 1}
    for radius in (np.array([0.0, 1, 2], "f4"), (np.uint8(0), np.array(1), 2), pandas.Series([0, 1, 2]), by_name):
        np.testing.assert_array_equal(vx.maximum(STACK, radius), expected)
    np.testing.assert_array_equal(vx.maximum(STACK, pandas.Series(by_name)), expected)
    np.testing.assert_array_equal(vx.threshold(STACK, xarray.DataArray(STACK).median()), np.median(STACK) < STACK)
    np.testing.assert_array_equal(vx.crop(STACK, np.s_[np.int8(1) : np.uint64(3)]), STACK[1:3])
    for radius in ({0, 1, 2}, iter((0, 1, 2)), {"x": 1}, np.ma.masked):
        with pytest.raises(TypeError, match="cannot be a parameter"):
            vx.maximum(STACK, radius)
    vx.configure(tile=np.array([1, 12, 17]), progress=np.False_, memory=1e9)
    vx.gaussian(STACK, (0, 1, 1))
    assert vx.report()["tiles"] == 5


def test_a_region_is_in_the_order_of_the_file_s_axes(vx, tmp_path):
    tifffile.imwrite(tmp_path / "plane.tif", STACK[0])
    np.testing.assert_array_equal(vx.Volume(tmp_path / "plane.tif", region=np.s_[:, 3:9]).read(), STACK[0, :, 3:9])
    with pytest.raises(vx.UsageError, match="region has slices for z, y, x"):
        vx.crop(MOVIE[0], np.s_[:1], axes="czyx")


def test_paint_takes_a_table_whose_labels_are_its_index(vx):
    labels = vx.label(SPECKS, connectivity=6)
    frame = pandas.DataFrame(vx.measure(labels)).set_index("label").sort_values("voxels")
    np.testing.assert_array_equal(vx.paint(labels, frame, "voxels"), np.bincount(labels.ravel())[labels] * SPECKS)
