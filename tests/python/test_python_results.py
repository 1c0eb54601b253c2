"""What a result keeps when it is passed on, and the axes that parameters name."""

import warnings

import nibabel
import numpy as np
import pytest
import xarray
from scipy import ndimage

RNG = np.random.default_rng(0)
CUBE = RNG.integers(1, 4000, (8, 8, 8)).astype("f4")
RAS = np.array([[2.0, 0, 0, -7], [0, 1, 0, 3], [0, 0, 3, 5], [0, 0, 0, 1]])
IMAGE = nibabel.Nifti1Image(CUBE, RAS)
IMAGE.header.set_xyzt_units("mm")
LAS = IMAGE.slicer[::-1]


def test_a_result_keeps_its_orientation(vx, tmp_path):
    nibabel.save(IMAGE, tmp_path / "ras.nii")
    nibabel.save(LAS, tmp_path / "las.nii")
    for first in (IMAGE, tmp_path / "ras.nii"):
        result = vx.calc(vx.maximum(first, 0), "a")
        assert type(result) is np.ndarray
        for other in (LAS, tmp_path / "las.nii", vx.maximum(LAS, 0), vx.maximum(tmp_path / "las.nii", 0)):
            assert not vx.calc(result, "a - b", b=other).any()
            assert not vx.calc(other, "a - b", b=result).any()
        assert not (vx.Volume(LAS) - result).read().any()
    mask = vx.threshold(IMAGE, 2000)
    np.testing.assert_array_equal(vx.calc(mask, "a * b", b=LAS), CUBE * (CUBE > 2000))
    vx.Volume(mask).write(tmp_path / "mask.nii")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "mask.nii").affine, RAS)


def test_a_box_of_a_result_keeps_its_place(vx):
    box = np.s_[2:6, 1:, :5]
    expected = IMAGE.slicer[box]
    for part in (vx.maximum(IMAGE, 0)[box], vx.Volume(IMAGE)[box], vx.maximum(vx.crop(IMAGE, box), 0)):
        np.testing.assert_array_equal(vx.Volume(part).world, expected.affine)
        assert not vx.calc(part, "a - b", b=expected.slicer[::-1]).any()


def test_what_was_moved_on_purpose_pairs_by_index(vx):
    result = vx.maximum(IMAGE, 0)
    for other in (result[::-1], result.T, vx.flip(result, "x"), vx.transpose(result), vx.run(result, "flip axis=y")):
        np.testing.assert_array_equal(vx.calc(result, "a - b", b=other), CUBE - other)
        assert vx.Volume(other).world is None
    np.testing.assert_array_equal(vx.calc(result[1:], "a - b", b=result[:-1]), np.diff(CUBE, axis=0))
    np.testing.assert_array_equal(vx.calc(vx.resample(result, 2)[:8, :8, :8], "b", b=IMAGE), CUBE)


def test_a_result_and_a_plain_array_pair_by_index(vx):
    result = vx.maximum(IMAGE, 0)
    for plain in (CUBE, vx.Volume(CUBE), vx.maximum(CUBE, 0), vx.maximum(CUBE, 0, voxel_size=(2, 1, 3), unit="mm")):
        assert not np.any(np.asarray(vx.calc(plain, "a - b", b=result)))
    assert not (vx.Volume(CUBE) - result).read().any()
    assert not vx.calc(CUBE, "a - b", b=result, axes="tyx").any()
    assert vx.Volume(result, axes="zyx").world is None


def test_a_result_keeps_its_axes_and_voxel_size(vx):
    named = xarray.DataArray(CUBE, dims=list("zyx"))
    labels = vx.label(vx.threshold(named, 3500))
    expected = ndimage.minimum(CUBE, labels, np.arange(1, labels.max() + 1))
    np.testing.assert_array_equal(vx.measure(labels, image=named.transpose("z", "x", "y"))["min"], expected)
    colours = vx.maximum(CUBE, 0, axes="yxc")
    for radius in (1, (1, 1), (1, 1, 0)):
        np.testing.assert_array_equal(vx.maximum(colours, radius), ndimage.maximum_filter(CUBE, (3, 3, 1)))
    sized = vx.maximum(CUBE, 0, voxel_size=(2, 1, 1), unit="um")
    np.testing.assert_array_equal(vx.maximum(sized, "2um"), ndimage.maximum_filter(CUBE, (3, 5, 5)))
    with pytest.warns(vx.VoxmillWarning, match="no unit"):
        bare = vx.maximum(CUBE, 0, voxel_size=(2, 1, 1))
    with warnings.catch_warnings(action="error"):
        assert vx.Volume(bare).voxel_size == (2, 1, 1)


@pytest.mark.parametrize("image", [CUBE, IMAGE], ids=["array", "nibabel"])
@pytest.mark.parametrize("axis", [0, np.int64(1), -1])
def test_an_axis_may_be_a_number(vx, image, axis):
    np.testing.assert_array_equal(vx.project(image, axis=axis), CUBE.max(axis))
    np.testing.assert_array_equal(vx.flip(image, axis), np.flip(CUBE, axis))
    np.testing.assert_array_equal(vx.flip(image, (0, 2)), np.flip(CUBE, (0, 2)))
    np.testing.assert_array_equal(vx.sobel(image, axis=axis, border="reflect"), ndimage.sobel(CUBE, axis))
    np.testing.assert_array_equal(vx.stack(CUBE, CUBE + 1, axis=axis), np.concatenate([CUBE, CUBE + 1], axis))
    with pytest.raises(vx.UsageError, match="has 3 dimensions"):
        vx.project(image, axis=3)


def test_only_zeros_and_ones_are_read_as_bool(vx):
    labels = (CUBE % 83).astype("u1")
    volume = vx.Volume(labels, kind="mask")
    np.testing.assert_array_equal(volume.read(), labels, strict=True)
    np.testing.assert_array_equal(volume[2], labels[2], strict=True)
    assert vx.Volume(volume.read()).kind != "mask"
    np.testing.assert_array_equal(vx.Volume(labels % 2, kind="mask").read(), labels % 2 == 1, strict=True)
