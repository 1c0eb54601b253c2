"""Registration of a phantom to a moved copy, judged against the true matrix."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from moving import Volume, centred, head, motion, moved, save

HEAD = head(20, 1)
INSIDE = HEAD.points()[HEAD.voxels > 0][::50]
SKEW = np.array([[1.08, 0.05, 0, 0], [0, 0.94, -0.04, 0], [0.03, 0, 1.03, 0], [0, 0, 0, 1]])


@pytest.fixture
def pair(tmp_path):
    """The fixed image has another grid, gain and offset."""

    def make(matrix):
        grid = Volume(np.empty((50, 56, 36)), centred((50, 56, 36), (-1.2, 1.1, 1.7), motion((5, 10, 0))))
        save(tmp_path / "moving.nii", HEAD.voxels, HEAD.world)
        save(tmp_path / "fixed.nii", 40 + 0.01 * HEAD.at(moved(matrix, grid.points())), grid.world)

    return make


def error_of(path, matrix):
    return np.linalg.norm(moved(np.linalg.inv(matrix) @ np.loadtxt(path), INSIDE) - INSIDE, axis=1).max()


@pytest.mark.parametrize("rotation", [(0, 0, 0), (6, -4, 9), (40, 10, -30), (20, 150, 60)])
@pytest.mark.unsanitized
def test_a_rigid_motion_is_found_and_affine_repeats_it(voxmill, pair, tmp_path, rotation):
    pair(matrix := motion(rotation, (3, -2, 4)))
    voxmill("register", "moving.nii", "fixed.nii", "out.nii", "--save-transform", "matrix.txt")
    assert error_of(tmp_path / "matrix.txt", matrix) < 0.1
    voxmill("affine", "moving.nii", "again.nii", "--transform", "matrix.txt", "--like", "fixed.nii")
    assert (tmp_path / "again.nii").read_bytes() == (tmp_path / "out.nii").read_bytes()


def test_an_affine_map_is_found(voxmill, pair, tmp_path):
    pair(matrix := motion((8, 0, -12), (1, 2, -3)) @ SKEW)
    for model in ("rigid", "affine"):
        voxmill("run", "moving.nii", f"{model}.txt", f"register fixed.nii model={model} | save-transform")
    assert error_of(tmp_path / "affine.txt", matrix) < 0.15 < 1 < error_of(tmp_path / "rigid.txt", matrix)


@pytest.mark.unsanitized
def test_headers_that_are_far_apart_need_the_search(voxmill, pair, tmp_path):
    pair(np.eye(4))
    save(tmp_path / "moving.nii", HEAD.voxels, motion(shift=(300, 0, 0)) @ HEAD.world)
    line = "register", "moving.nii", "fixed.nii", "out.nii", "--save-transform", "matrix.txt"
    assert "no pose was found" in voxmill(*line, "--search", "no", status=3).stderr
    voxmill(*line)
    assert error_of(tmp_path / "matrix.txt", motion(shift=(300, 0, 0))) < 0.1


def test_planes_without_a_voxel_size_are_registered_in_voxels(voxmill, tmp_path):
    plane = np.pad(head(40, 1).voxels[:, :, 48], 10)
    fixed = ndimage.shift(ndimage.rotate(plane, 70, reshape=False), (3.3, -5.1))
    fixed[50:55, 50:55] = np.nan
    tifffile.imwrite(tmp_path / "moving.tif", np.stack([plane, 2 * plane]), imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite(tmp_path / "fixed.tif", fixed)
    assert "applies it to all" in voxmill("register", "moving.tif", "fixed.tif", "out.tif").stderr
    known = np.isfinite(fixed)
    for channel in tifffile.imread(tmp_path / "out.tif"):
        assert np.corrcoef(channel[known], fixed[known])[0, 1] > 0.995


def test_devices_and_tiles_give_the_same_bits(cpu, opencl, pair, tmp_path):
    pair(motion((6, -4, 9), (3, -2, 4)))
    opencl.configure(tile="20,30,9")
    ours, theirs = (
        context.apply(
            "register", *(context.open(tmp_path / f"{name}.nii") for name in ("moving", "fixed")), search="no"
        )
        for context in (cpu, opencl)
    )
    np.testing.assert_array_equal(ours.read(), theirs.read())


def test_mistakes_are_named_and_lose_nothing(voxmill, pair, tmp_path):
    pair(np.eye(4))
    save(tmp_path / "flat.nii", np.ones((9, 9, 9), "f4"), np.eye(4))
    save(tmp_path / "plane.nii", HEAD.voxels[:, :, 20:21], np.eye(4))
    (tmp_path / "old.txt").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for line, status, message in (
        ("register moving.nii flat.nii out.nii", 3, "flat.nii is the same everywhere"),
        ("register plane.nii fixed.nii out.nii", 3, "Swap the two"),
        ("register moving.nii fixed.nii fixed.nii --force", 2, "input"),
        ("register moving.nii fixed.nii out.nii --search no --save-transform old.txt", 2, "old.txt exists"),
        ("register moving.nii fixed.nii out.nii --search no --save-transform matrix.mat", 2, ".txt"),
        ("save-transform moving.nii out.txt", 2, "must follow register"),
    ):
        assert message in voxmill(*line.split(), status=status).stderr
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize("masked", ["fixed", "moving"])
@pytest.mark.unsanitized
def test_a_masked_organ_is_found_in_a_whole_body(voxmill, tmp_path, masked):
    body = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(64, 64, 64)), 2.5)
    body = Volume(10 + body / body.std(), centred(body.shape, (1, 1, 1), np.eye(4)))
    matrix = motion((5, -8, 6), (2, -1, 2))
    grid = Volume(np.empty((44, 44, 44)), centred((44, 44, 44), (1, 1, 1), np.eye(4)))
    organ = body.at(moved(matrix, grid.points())) * (np.linalg.norm(grid.points(), axis=-1) < 18)
    save(tmp_path / f"{masked}.nii", organ, grid.world)
    save(tmp_path / ("moving.nii" if masked == "fixed" else "fixed.nii"), body.voxels, body.world)
    voxmill("register", "moving.nii", "fixed.nii", "out.nii", "--save-transform", "matrix.txt")
    assert error_of(tmp_path / "matrix.txt", matrix if masked == "fixed" else np.linalg.inv(matrix)) < 0.5


CONTRASTS = {
    "inverted": lambda v: 1 - v,
    "folded": lambda v: np.sin(4.5 * v) ** 2,
    "swapped": lambda v: (v > 0.1) * (1.5 - v),
}


def change_contrast(tmp_path, name):
    values = CONTRASTS[name](HEAD.voxels / HEAD.voxels.max()) + np.random.default_rng(0).normal(
        0, 0.02, HEAD.voxels.shape
    )
    save(tmp_path / "moving.nii", values.astype("f4"), HEAD.world)


@pytest.mark.parametrize("contrast", CONTRASTS)
@pytest.mark.parametrize("model", ["rigid", "affine"])
@pytest.mark.unsanitized
def test_another_contrast_needs_no_option(voxmill, pair, tmp_path, contrast, model):
    pair(matrix := motion((14, -8, 12), (5, -3, 4)) @ (SKEW if model == "affine" else np.eye(4)))
    change_contrast(tmp_path, contrast)
    done = voxmill("run", "moving.nii", "matrix.txt", f"register fixed.nii model={model} | transform")
    assert "across contrasts" in done.stderr
    assert error_of(tmp_path / "matrix.txt", matrix) < 0.5


@pytest.mark.unsanitized
def test_a_shaded_head_of_another_contrast_is_registered_by_the_inside_of_a_stripped_one(voxmill, tmp_path):
    """The organ's bright rim was cut off with the skull, so the outlines mislead."""
    rng, world = np.random.default_rng(4), centred((72, 72, 72), (1, 1, 1), np.eye(4))
    tissue = np.tanh(40 * ndimage.gaussian_filter(rng.normal(size=(72, 72, 72)), 2))
    points = Volume(tissue, world).points()
    radius, matrix = np.linalg.norm(points / (1, 1.1, 0.9), axis=-1), motion((5, -3, 4), (2, -1, 2))
    shading = 0.6 + (np.linalg.norm(points - (3, 4, 0), axis=-1) / 26) ** 2
    shaded = (1 - 0.08 * tissue + rng.normal(0, 0.03, tissue.shape)) * shading * (radius < 30)
    stripped = Volume(2 + tissue, world).at(moved(matrix, points))
    save(tmp_path / "moving.nii", shaded.astype("f4"), world)
    save(tmp_path / "fixed.nii", stripped * (np.linalg.norm((points - (0, 0, 3)) / (1, 1.1, 0.9), axis=-1) < 25), world)
    voxmill("register", "moving.nii", "fixed.nii", "out.nii", "--save-transform", "matrix.txt")
    assert error_of(tmp_path / "matrix.txt", matrix) < 0.5


def test_mutual_information_has_the_same_bits_on_any_threads_and_fails_on_noise(voxmill, pair, tmp_path):
    pair(motion((5, 0, 3)))
    change_contrast(tmp_path, "folded")
    chain = "register fixed.nii metric=mutual-information search=no | transform"
    for threads in (1, 3):
        voxmill("run", "moving.nii", f"{threads}.txt", chain, "--threads", threads)
    assert (tmp_path / "1.txt").read_text() == (tmp_path / "3.txt").read_text()
    save(tmp_path / "moving.nii", np.random.default_rng(0).random(HEAD.voxels.shape, "f4"), HEAD.world)
    for steps in (chain, "register fixed.nii search=no | transform"):
        assert "no pose was found" in voxmill("run", "moving.nii", "noise.txt", steps, status=3).stderr


def test_a_plane_of_another_contrast(vx):
    plane = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(150, 170)), 5).astype("f4")
    other = np.abs(ndimage.shift(plane, (2.5, -4.25), mode="nearest"))
    assert vx.Volume(other).register(plane).transform().read()[:2, 3] == pytest.approx((-4.25, 2.5), abs=0.15)


@pytest.mark.unsanitized
def test_masks_leave_out_a_part_that_moved_alone(voxmill, pair, tmp_path):
    pair(matrix := motion((4, 0, -5), (1, 2, 0)))
    spoilt, mask = HEAD.voxels.copy(), np.ones(HEAD.voxels.shape, "u1")
    half = len(mask) // 2
    spoilt[:half], mask[: half + 1] = np.roll(spoilt[:half], 4, 1), 0
    save(tmp_path / "moving.nii", spoilt, HEAD.world)
    save(tmp_path / "mask.nii", mask, HEAD.world)
    line = "register", "moving.nii", "fixed.nii", "out.nii", "--force", "--save-transform"
    voxmill(*line, "whole.txt")
    voxmill(*line, "masked.txt", "--moving-mask", "mask.nii")
    assert error_of(tmp_path / "masked.txt", matrix) < 0.2 < 1 < error_of(tmp_path / "whole.txt", matrix)
    voxmill("affine", "moving.nii", "again.nii", "--transform", "masked.txt", "--like", "fixed.nii")
    assert (tmp_path / "again.nii").read_bytes() == (tmp_path / "out.nii").read_bytes()


@pytest.mark.parametrize("noises", [(0.7, 0.7), (0, 1)])
def test_noise_is_not_taken_for_another_contrast(voxmill, tmp_path, noises):
    rng = np.random.default_rng(0)
    for name, noise in zip(("a.nii", "b.nii"), noises, strict=True):
        values = HEAD.voxels + rng.normal(0, noise * HEAD.voxels.std(), HEAD.voxels.shape)
        save(tmp_path / name, values.astype("f4"), HEAD.world)
    assert "with a correlation of" in voxmill("register", "a.nii", "b.nii", "out.nii", "--search", "no").stderr
