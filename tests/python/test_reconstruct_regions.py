"""Where a reconstruction lies and ends: without masks, with masks stored otherwise, and on an atlas."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from scipy.spatial.transform import Rotation

from binding import read_table
from moving import Protocol, Volume, centred, examine, head, motion, moved, pose_errors, save, save_all

HEAD = head(16, 0.9)
QUICK = "--resolution", 1.5, "--iterations", 1, "--last-steps", 4


@pytest.fixture(scope="module")
def stacks():
    return examine(HEAD, Protocol(size=(34, 34, 15), unrest=0.3))


@pytest.fixture
def run(voxmill, tmp_path):
    def reconstruct(*options, command="reconstruct"):
        force = ("--force",) if command == "reconstruct" else ()
        voxmill(command, "-o", "out.nii", *force, *options)
        return Volume.load(tmp_path / "out.nii")

    return reconstruct


def fields_over(points, size, worlds):
    indices = (moved(np.linalg.inv(world), points) for world in worlds)
    return sum(((at > -0.5) & (at < np.subtract(size, 0.5))).all(-1) for at in indices)


def test_without_masks_all_that_two_stacks_cover_is_kept(run, tmp_path):
    size = 24, 22, 4
    worlds = [centred(size, (1, 1, 3), motion(rotation)) for rotation in ((5, 0, 0), (90, 10, 0), (0, 80, 0))]
    files = [save(tmp_path / f"{i}.nii", np.full(size, 100, "f4"), world) for i, world in enumerate(worlds)]
    everywhere = Volume(np.empty((40,) * 3), centred((40,) * 3, (1, 1, 1))).points()
    for least, volume in (
        (2, run("-i", *files, "--resolution", 1)),
        (3, run("-i", *files, "--resolution", 1, "--overlap", 3)),
        (3, run("-i", *files, "--resolution", 1, "--iterations", 0, command="PVRreconstructionGPU")),
    ):
        expected = fields_over(volume.points(), size, worlds) >= least
        assert ((volume.voxels > 0) != expected).sum() < 0.005 * expected.sum()
        assert expected.sum() == pytest.approx((fields_over(everywhere, size, worlds) >= least).sum(), 0.03)
        np.testing.assert_allclose(volume.voxels[volume.voxels > 0], 100, rtol=0.01)


def transposed(path, stack):
    """The mask with its axes in another order, and one of them reversed."""
    world = stack.world[:, [2, 0, 1, 3]] @ motion(shift=(stack.mask.shape[2] - 1, 0, 0)) @ np.diag([-1, 1, 1, 1])
    return save(path, stack.mask.transpose(2, 0, 1)[::-1], world)


@pytest.mark.parametrize("which", [[0, 1, 2], [0], [2]])
def test_masks_may_be_stored_in_any_orientation(run, stacks, tmp_path, which):
    images, masks = save_all(tmp_path, stacks)
    expected = run("-i", *images, "-m", *(masks[i] for i in which), *QUICK)
    result = run("-i", *images, "-m", *(transposed(tmp_path / f"other_{i}.nii", stacks[i]) for i in which), *QUICK)
    np.testing.assert_array_equal(result.voxels, expected.voxels)


@pytest.mark.unsanitized
def test_a_mask_that_states_no_place_lies_on_its_stack(voxmill, run, stacks, tmp_path):
    images, masks = save_all(tmp_path, stacks)
    plain = [tmp_path / f"plain_{i}.tif" for i in range(3)]
    for path, stack in zip(plain, stacks, strict=True):
        tifffile.imwrite(path, stack.mask.T, imagej=True, metadata={"axes": "ZYX"})
    for part, more in ((slice(3), ()), (slice(1, 2), ("--template", 2))):
        expected, result = (run("-i", *images, "-m", *files[part], *more, *QUICK) for files in (masks, plain))
        np.testing.assert_array_equal(result.voxels, expected.voxels)
    assert "--template" in voxmill("reconstruct", "-o", "new.nii", "-i", *images, "-m", plain[1], status=3).stderr


@pytest.mark.unsanitized
def test_an_older_atlas_gives_its_pose_but_not_its_size(run, stacks, tmp_path):
    growth = 1.3
    images, masks = save_all(tmp_path, stacks)
    pose = motion((100, -40, 20), (30, 0, -12))
    world = pose @ np.diag([growth] * 3 + [1]) @ centred(np.add(HEAD.voxels.shape, 10), [0.9] * 3)
    atlas = save(tmp_path / "atlas.nii", np.pad(HEAD.voxels, 5), world)
    run("-i", *images, "-m", *masks, *QUICK, "--coverage", "plain.nii")
    result = run(
        "-i", *images, "-m", *masks, *QUICK, "--reference", atlas, "--poses", "poses.csv", "--coverage", "c.nii"
    )
    errors, found = pose_errors(stacks, read_table(tmp_path / "poses.csv"))
    assert np.median(errors) < 0.4
    assert np.degrees(Rotation.from_matrix(found[:3, :3] @ pose[:3, :3].T).magnitude()) < 1.5
    assert np.linalg.norm(found[:3, 3] - pose[:3, 3]) < 0.7
    assert result.voxels.min() == 0
    region = Volume.load(tmp_path / "c.nii").voxels > 0
    assert not result.voxels[~region].any()
    inside = (Volume.load(tmp_path / "plain.nii").voxels > 0).sum() * 1.5**3
    assert region.sum() * (0.9 * growth) ** 3 == pytest.approx(inside, 0.06)


def test_every_number_of_force_exclude_is_a_slice(run, stacks, tmp_path):
    images, masks = save_all(tmp_path, stacks)
    flags = "--resolution", 2, "--iterations", 1, "--saveSliceTransformations", "--force_exclude", 7, 8, 22
    run("-i", *images, "-m", masks[0], *flags, command="SVRreconstructionGPU")
    pixels = read_table(tmp_path / "out_poses.csv")["pixels"]
    assert not pixels[[7, 8, 22]].any()
    assert pixels[[6, 9, 21, 23]].all()


def test_a_registration_that_fails_writes_nothing(voxmill, tmp_path):
    rng = np.random.default_rng(0)
    for name in ("a.nii", "b.nii"):
        save(tmp_path / name, ndimage.gaussian_filter(rng.random((24, 24, 24), "f4"), 0.8), np.eye(4))
    assert "no pose was found" in voxmill("register", "a.nii", "b.nii", "out.nii", "--search", "no", status=3).stderr
    assert not list(tmp_path.glob("out*"))


def test_noisy_images_are_still_registered(voxmill, tmp_path):
    rng, clean = np.random.default_rng(0), head(28, 1)
    for name, shift in (("a.nii", (2, 0, -1)), ("b.nii", (0, 0, 0))):
        save(
            tmp_path / name,
            (clean.voxels + rng.normal(0, 450, clean.voxels.shape)).astype("f4"),
            motion(shift=shift) @ clean.world,
        )
    said = voxmill("register", "a.nii", "b.nii", "out.nii", "--search", "no", "--save-transform", "matrix.txt").stderr
    assert "as noisy images do" in said
    np.testing.assert_allclose(np.loadtxt(tmp_path / "matrix.txt")[:3, 3], (2, 0, -1), atol=0.7)
