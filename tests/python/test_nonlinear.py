"""Non-linear registration, fields and matrices, against known maps and against ITK."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from conftest import layer
from moving import Volume, centred, motion, moved, save
from scanning import anatomy, bend, template, textured

HEAD = textured(17, 1)
GRID = Volume(np.empty((36, 34, 26)), centred((36, 34, 26), (-1.2, 1.1, 1.4), motion((5, 10, 0))))
FLIP = np.array([-1, -1, 1])
QUICK = "--model", "nonlinear", "--search", "no", "--iterations", 3


def truth(points):
    return bend(moved(motion((4, -3, 6), (1, -1, 2)), points), 1.2, 35)


def vectors(path):
    return Volume.load(path).voxels[..., 0, :] * FLIP


@pytest.fixture
def pair(tmp_path):
    save(tmp_path / "moving.nii", HEAD.voxels, HEAD.world)
    save(tmp_path / "fixed.nii", 5 + 0.1 * HEAD.at(truth(GRID.points())), GRID.world)


@pytest.fixture
def field(tmp_path, pair):
    """The true one, as ITK writes it."""
    image = sitk.GetImageFromArray(((truth(GRID.points()) - GRID.points()) * FLIP).transpose(2, 1, 0, 3), isVector=True)
    image.CopyInformation(sitk.ReadImage(tmp_path / "fixed.nii"))
    sitk.WriteImage(image, tmp_path / "field.nii")
    return sitk.DisplacementFieldTransform(image)


def by_itk(tmp_path, transform, interpolation=sitk.sitkLinear):
    moving, fixed = (sitk.ReadImage(tmp_path / name) for name in ("moving.nii", "fixed.nii"))
    return sitk.GetArrayFromImage(sitk.Resample(moving, fixed, transform, interpolation)).T


@pytest.mark.unsanitized
def test_a_deformation_is_found_without_folds_and_its_inverse_leads_back(voxmill, pair, tmp_path):
    outputs = "--save-transform", "field.nii", "--inverse", "back.nii", "--picture", "fit.png"
    voxmill("register", "moving.nii", "fixed.nii", "out.nii", "--model", "nonlinear", *outputs)
    points, inside = GRID.points(), Volume.load(tmp_path / "fixed.nii").voxels > 20
    found = points + vectors(tmp_path / "field.nii")
    basis = np.c_[points[inside], np.ones(inside.sum())]
    left = basis @ np.linalg.lstsq(basis, truth(points)[inside])[0] - truth(points)[inside]  # by the best affine map
    assert np.linalg.norm(found - truth(points), axis=-1)[inside].mean() < np.linalg.norm(left, axis=1).mean() / 2
    back = np.stack([Volume(one, HEAD.world).at(found) for one in np.moveaxis(vectors(tmp_path / "back.nii"), 3, 0)], 3)
    assert np.linalg.norm(found + back - points, axis=-1)[inside].max() < 0.1
    voxmill("jacobian", "field.nii", "volumes.nii")
    assert Volume.load(tmp_path / "volumes.nii").voxels.min() > 0
    itk = sitk.DisplacementFieldTransform(sitk.ReadImage(tmp_path / "field.nii", sitk.sitkVectorFloat64))
    np.testing.assert_allclose(Volume.load(tmp_path / "out.nii").voxels, by_itk(tmp_path, itk), atol=0.1)


def test_tiles_and_a_small_card_give_the_same_bits(voxmill, pair, tmp_path):
    ways = [((), None), (("--tile", "20,16,12"), None), (("--device-memory", "3M"), layer())]
    for index, (options, env) in enumerate(ways):
        line = "moving.nii", "fixed.nii", f"{index}.npy", *QUICK, "--shrink", 2, "--inverse", f"back{index}.npy"
        voxmill("register", *line, *options, env=env)
        for name in (f"{index}.npy", f"back{index}.npy"):
            assert np.array_equal(np.load(tmp_path / name), np.load(tmp_path / name.replace(str(index), "0")))


def test_two_planes_are_deformed_in_their_plane(voxmill, tmp_path):
    image = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(90, 100)), 3).astype("f4")
    y, x = np.indices(image.shape)
    np.save(tmp_path / "moving.npy", image)
    np.save(
        tmp_path / "fixed.npy", fixed := ndimage.map_coordinates(image, [y + 2 * np.sin(x / 14), x], mode="nearest")
    )
    voxmill("register", "moving.npy", "fixed.npy", "out.npy", "--model", "nonlinear", "--search", "no")
    assert np.abs(np.load(tmp_path / "out.npy") - fixed)[..., 8:-8, 8:-8].mean() < 0.05 * image.std()


@pytest.mark.parametrize(
    ("name", "kind"), [("nearest", sitk.sitkNearestNeighbor), ("linear", sitk.sitkLinear), ("cubic", sitk.sitkBSpline)]
)
def test_a_field_and_a_matrix_of_itk_are_composed(voxmill, field, tmp_path, name, kind):
    matrix = sitk.AffineTransform(motion((3, 4, -5))[:3, :3].ravel() * 0.95, (1, -1, 0.5), (2, 3, -1))
    sitk.WriteTransform(matrix, str(tmp_path / ("matrix.mat" if name == "linear" else "matrix.tfm")))
    (path,) = tmp_path.glob("matrix.*")
    voxmill("warp", "moving.nii", "out.nii", "--transform", "field.nii", path, "--interpolation", name, "--tile", "16")
    wrong = (
        np.abs(
            Volume.load(tmp_path / "out.nii").voxels - by_itk(tmp_path, sitk.CompositeTransform([matrix, field]), kind)
        )
        > 0.05
    )
    wrong[[0, -1]] &= name != "cubic"  # ITK goes on mirroring in the outer half of a voxel, where we stop
    assert wrong.sum() <= 3 * (name == "nearest")  # of ties


def test_the_jacobian_and_the_inverse_follow_the_formula(voxmill, field, tmp_path):
    voxmill("jacobian", "field.nii", "volumes.nii")
    slopes = np.stack(np.gradient(truth(GRID.points()), axis=(0, 1, 2)), -1) @ np.linalg.inv(GRID.world[:3, :3])
    np.testing.assert_allclose(Volume.load(tmp_path / "volumes.nii").voxels, np.linalg.det(slopes), atol=1e-4)
    voxmill("invert-field", "field.nii", "back.nii", "--like", "moving.nii")
    there = truth(HEAD.points() + vectors(tmp_path / "back.nii"))
    assert np.abs(there - HEAD.points())[HEAD.voxels > 500].max() < 0.03


def test_matrices_go_to_itk_and_fsl_and_back(voxmill, pair, tmp_path):
    np.savetxt(tmp_path / "ours.txt", matrix := motion((3, 4, -5), (1, 2, 3)))
    images = "--moving", "moving.nii", "--fixed", "fixed.nii"
    voxmill("convert-matrix", "ours.txt", "itk.tfm", "--to", "itk")
    point = np.array([3.0, -7, 2])
    np.testing.assert_allclose(
        sitk.ReadTransform(str(tmp_path / "itk.tfm")).TransformPoint(point * FLIP), moved(matrix, point) * FLIP
    )
    voxmill("convert-matrix", "itk.tfm", "flirt.mat", "--to", "fsl", *images)
    scaled = np.diag([-1.0, 1, 1, 1])  # FSL counts x backwards where the axes are right-handed
    scaled[0, 3] = HEAD.voxels.shape[0] - 1
    expected = np.diag([1.2, 1.1, 1.4, 1]) @ np.linalg.inv(matrix @ GRID.world) @ HEAD.world @ np.linalg.inv(scaled)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "flirt.mat"), expected, atol=1e-4)
    assert "FSL" in voxmill("warp", "moving.nii", "out.nii", "--transform", "flirt.mat", status=None).stderr
    voxmill("convert-matrix", "flirt.mat", "back.txt", "--from", "fsl", "--invert", *images)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "back.txt"), np.linalg.inv(matrix), atol=1e-6)


def test_what_is_no_field_and_a_fit_that_fails_are_refused(voxmill, pair, tmp_path):
    assert "three channels" in voxmill("warp", "moving.nii", "out.nii", "--transform", "fixed.nii", status=3).stderr
    assert "nonlinear" in voxmill("register", "moving.nii", "fixed.nii", "out.nii", "--stiffness", 2, status=2).stderr
    save(tmp_path / "noise.nii", np.random.default_rng(1).random((30, 30, 30), "f4"), GRID.world)
    assert "no pose" in voxmill("register", "noise.nii", "fixed.nii", "out.nii", *QUICK, status=3).stderr


@pytest.mark.unsanitized
def test_the_brain_is_taken_out_of_a_head(voxmill, tmp_path):
    atlas = template(3)
    t1, brain = anatomy(atlas, 3)
    save(tmp_path / "template.nii", atlas.voxels, atlas.world)
    save(tmp_path / "head.nii", t1.voxels, t1.world)
    voxmill("extract-brain", "head.nii", "brain.nii", "--template", "template.nii", "--mask", "mask.nii")
    mask = Volume.load(tmp_path / "mask.nii").voxels > 0
    assert 2 * (mask & brain).sum() / (mask.sum() + brain.sum()) > 0.96
    assert np.array_equal(Volume.load(tmp_path / "brain.nii").voxels, t1.voxels * mask)


def test_python_takes_a_field_as_any_image(voxmill, vx, field, tmp_path):
    voxmill("warp", "moving.nii", "out.nii", "--transform", "field.nii", "--like", "fixed.nii")
    moving, fixed, path = (tmp_path / f"{name}.nii" for name in ("moving", "fixed", "field"))
    for image in sitk.ReadImage(path), nibabel.load(path):
        warped = vx.warp(nibabel.load(moving), transform=image, like=fixed)
        np.testing.assert_allclose(warped, Volume.load(tmp_path / "out.nii").voxels, atol=0.05)


def test_a_field_in_the_world_is_not_taken_for_voxels(voxmill, field):
    voxmill("invert-field", "field.nii", "back.nii", "--like", "moving.nii")
    assert "--transform" in voxmill("warp", "fixed.nii", "out.nii", "--field", "back.nii", status=3).stderr


def test_a_matrix_in_micrometres_goes_to_itk_in_millimetres(voxmill, pair, tmp_path):
    image = nibabel.Nifti1Image(HEAD.voxels, np.diag([1000, 1000, 1000, 1]) @ HEAD.world)
    image.header.set_xyzt_units("micron")
    image.to_filename(tmp_path / "small.nii")
    np.savetxt(tmp_path / "ours.txt", matrix := motion((3, 4, -5), (1000, 2000, 3000)))
    voxmill("convert-matrix", "ours.txt", "itk.tfm", "--to", "itk", "--moving", "small.nii")
    np.testing.assert_allclose(
        sitk.ReadTransform(str(tmp_path / "itk.tfm")).TransformPoint((0, 0, 0)), FLIP * (1, 2, 3)
    )
    voxmill("convert-matrix", "itk.tfm", "back.txt", "--moving", "small.nii")
    np.testing.assert_allclose(np.loadtxt(tmp_path / "back.txt"), matrix, atol=1e-6)
