"""Volumes that are paired voxel by voxel: brought to one orientation, refused, or paired by index."""

import itertools
import json

import nibabel
import nibabel as nib
import numpy as np
import pytest
import tifffile

RAS = np.array([[2, 0, 0, -7], [0, 3, 0, 5], [0, 0, 4, 1], [0, 0, 0, 1.0]])
SHAPE = (7, 6, 5)
IMAGE = np.random.default_rng(0).integers(1, 999, SHAPE).astype("u2")
LABELS = np.random.default_rng(1).integers(0, 4, SHAPE).astype("u1")
ORIENTATIONS = [
    np.c_[order, signs] for order in itertools.permutations(range(3)) for signs in itertools.product((1, -1), repeat=3)
]
MIRRORED, TURNED = ORIENTATIONS[4], ORIENTATIONS[27]


def save(path, array, matrix=RAS, orientation=None):
    image = nib.Nifti1Image(array, matrix, dtype=array.dtype)
    image.header.set_xyzt_units("mm")
    nib.save(image if orientation is None else image.as_reoriented(orientation), path)


def load(path):
    return np.asarray(nib.load(path).dataobj)


def shifted(by):
    return RAS + np.pad([[by]], ((0, 3), (3, 0)))


@pytest.fixture
def pair(tmp_path):
    save(tmp_path / "image.nii", IMAGE)
    save(tmp_path / "labels.nii", LABELS, orientation=TURNED)
    return tmp_path


@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_all_48_orientations_are_brought_to_the_first(cpu, tmp_path, dtype):
    oblique = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.3, 0.2, 0.1)) @ RAS
    save(tmp_path / "image.nii", IMAGE, oblique)
    cpu.configure(tile="4,3,2")
    for orientation in ORIENTATIONS:
        save(tmp_path / "labels.nii", LABELS.astype(dtype), oblique, orientation)
        product = cpu.apply("calc", cpu.open(tmp_path / "image.nii"), expr="a*b", b=tmp_path / "labels.nii")
        assert np.array_equal(product.read().T, IMAGE * LABELS)


def test_tables_pair_by_position(voxmill, pair):
    assert "is stored as" in voxmill("measure", "labels.nii", "m.csv", "--image", "image.nii").stderr
    means = np.genfromtxt(pair / "m.csv", delimiter=",", names=True)["mean"]
    assert np.allclose(means, [IMAGE[n == LABELS].mean() for n in (1, 2, 3)])
    save(pair / "same.nii", LABELS)
    voxmill("overlap", "same.nii", "labels.nii", "o.csv")
    assert np.genfromtxt(pair / "o.csv", delimiter=",", names=True)["dice"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "chain",
    [
        "calc expr=a*b b=labels.nii",
        "calc expr=a*b b=(labels.nii | maximum radius=0)",
        "maximum radius=0 | calc expr=a*b b=labels.nii",
    ],
)
@pytest.mark.parametrize("region", [":,:,:", "1:4,2:6,0:2"])
def test_chains_and_regions_pair_by_position(voxmill, pair, chain, region):
    voxmill("run", "image.nii", "out.nii", chain, "--region", region)
    part = np.s_[1:4, 2:6, 0:2] if "1" in region else ...
    assert np.array_equal(load(pair / "out.nii"), (IMAGE * LABELS)[part])


@pytest.mark.parametrize("axis", ["t", "z"])
def test_stack_reorients_its_inputs(voxmill, pair, axis):
    voxmill("stack", "image.nii", "labels.nii", "out.nii", "--axis", axis)
    expected = np.stack([IMAGE, LABELS], 3) if axis == "t" else np.concatenate([IMAGE, LABELS], 2)
    assert np.array_equal(load(pair / "out.nii"), expected)


def test_compare_and_preview_pair_by_position(voxmill, pair):
    save(pair / "same.nii", LABELS)
    save(pair / "elsewhere.nii", LABELS, shifted(2))
    assert voxmill("compare", "same.nii", "labels.nii").stdout == "identical\n"
    assert "different grids" in voxmill("compare", "same.nii", "elsewhere.nii", status=1).stdout
    voxmill("compare", "same.nii", "elsewhere.nii", "--pair-by", "index")
    for name in ("same", "labels"):
        voxmill("preview", "image.nii", f"{name}.png", "--labels", f"{name}.nii")
    assert (pair / "same.png").read_bytes() == (pair / "labels.png").read_bytes()


def test_subjects_and_masks_of_a_study_pair_by_position(voxmill, tmp_path):
    subjects = np.random.default_rng(2).normal(1, 1, (6, *SHAPE))
    for i, subject in enumerate(subjects):
        save(tmp_path / f"s{i}.nii", subject.astype("f8" if i % 2 else "f4"), orientation=ORIENTATIONS[7 * i])
    save(tmp_path / "mask.nii", LABELS, orientation=MIRRORED)
    voxmill("permute", "-i", *(f"s{i}.nii" for i in range(6)), "-m", "mask.nii", "-1", "-x", "-o", "out")
    t = subjects.mean(0) / subjects.std(0, ddof=1) * np.sqrt(6)
    assert np.allclose(load(tmp_path / "out_tstat1.nii.gz"), t * (LABELS > 0), atol=1e-4)


@pytest.mark.parametrize("matrix", [shifted(1), RAS @ np.diag([0.5, 1, 1, 1]), RAS @ np.diag([-1, 1, 1, 1])])
@pytest.mark.parametrize(
    "line",
    [
        "calc image.nii out.nii --expr a*b --b other.nii",
        "watershed image.nii image.nii out.nii --mask other.nii",
        "stack image.nii other.nii out.nii --axis t",
        "measure other.nii out.csv --image image.nii",
    ],
)
def test_other_grids_are_refused_with_the_cure(voxmill, pair, matrix, line):
    save(pair / "other.nii", LABELS, matrix)
    message = voxmill(*line.split(), status=3).stderr
    assert "voxmill resample" in message and "--pair-by index" in message
    assert not list(pair.glob("out*"))
    voxmill(*line.split(), "--pair-by", "index")


def test_two_inputs_that_state_grids_are_matched_though_the_first_states_none(voxmill, pair):
    np.save(pair / "ones.npy", np.ones(SHAPE[::-1], "u1"))
    voxmill("calc", "ones.npy", "out.npy", "--expr", "a*b*c", "--b", "image.nii", "--c", "labels.nii")
    assert np.array_equal(np.load(pair / "out.npy").T, IMAGE * LABELS)


def test_steps_that_move_an_image_on_purpose_pair_by_index(voxmill, pair):
    voxmill("run", "image.nii", "mirror.nii", "calc expr=a-b b=(input | flip axis=x)")
    assert np.array_equal(load(pair / "mirror.nii"), IMAGE.astype(int) - IMAGE[::-1])
    voxmill("run", "image.nii", "step.nii", "crop region=1:,: | calc expr=a-b b=(input | crop region=:6,:)")
    assert np.array_equal(load(pair / "step.nii"), np.diff(IMAGE.astype(int), axis=0))


def test_a_file_that_was_flipped_by_hand_is_not_flipped_again(voxmill, pair):
    save(pair / "mirrored.nii", LABELS, orientation=MIRRORED)
    voxmill("run", "image.nii", "out.nii", "calc expr=a*b b=(mirrored.nii | flip axis=x)")
    assert np.array_equal(load(pair / "out.nii"), IMAGE * LABELS)


def test_voxel_sizes_must_agree_only_as_far_as_they_are_typed_and_known(voxmill, tmp_path):
    for name, size in (("exact", 0.108333), ("typed", 0.108), ("other", 0.2)):
        tifffile.imwrite(
            tmp_path / f"{name}.tif",
            IMAGE,
            imagej=True,
            resolution=(1 / size,) * 2,
            metadata={"axes": "ZYX", "unit": "um"},
        )
    tifffile.imwrite(tmp_path / "plain.tif", IMAGE, photometric="minisblack")
    for name, status in (("typed", 0), ("plain", 0), ("other", 3)):
        voxmill("calc", "exact.tif", f"{name}.npy", "--expr", "a-b", "--b", f"{name}.tif", status=status)


def test_a_crop_of_a_calibrated_image_has_an_origin_and_a_flip_gives_it_no_orientation(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", IMAGE)
    voxmill("run", "in.npy", "part.zarr", "crop region=1:4,2:6,3:", "--voxel-size", "0.5,0.5,2um")
    voxmill("flip", "part.zarr", "flipped.zarr", "--axis", "x")
    for name in ("part", "flipped"):
        matrix = json.loads(voxmill("info", f"{name}.zarr", "--json").stdout)["matrix"]
        assert matrix == [[0.5, 0, 0, 0.5], [0, 0.5, 0, 1], [0, 0, 2, 6]]
    voxmill("calc", "part.zarr", "out.npy", "--expr", "a-b", "--b", "flipped.zarr")
    part = IMAGE[3:, 2:6, 1:4].astype(int)
    assert np.array_equal(np.load(tmp_path / "out.npy"), part - part[..., ::-1])


@pytest.mark.parametrize("step", ["resample like=labels.nii", "affine transform=same.txt like=labels.nii"])
def test_a_result_on_another_grid_pairs_as_that_grid_does(voxmill, pair, step):
    np.savetxt(pair / "same.txt", np.eye(4))
    save(pair / "labels.nii", LABELS, orientation=MIRRORED)
    voxmill("run", "image.nii", "out.nii", f"{step} interpolation=nearest | calc expr=a-b b=image.nii")
    assert not load(pair / "out.nii").any()


@pytest.fixture
def whole(tmp_path):
    image = np.random.default_rng(2).integers(1, 999, (4, 20, 30)).astype("u2")
    tifffile.imwrite(
        tmp_path / "whole.tif", image, imagej=True, resolution=(5, 5), metadata={"axes": "ZYX", "unit": "um"}
    )
    return image


def test_a_part_is_resampled_from_and_into_its_place_in_the_whole(voxmill, tmp_path, whole):
    voxmill("convert", "whole.tif", "part.tif", "--region", "15:30,4:12,:")
    voxmill("resample", "whole.tif", "cut.npy", "--like", "part.tif", "--interpolation", "nearest")
    assert np.array_equal(np.load(tmp_path / "cut.npy"), whole[:, 4:12, 15:])
    voxmill("resample", "part.tif", "back.npy", "--like", "whole.tif", "--interpolation", "nearest")
    assert np.array_equal(np.load(tmp_path / "back.npy"), np.pad(whole[:, 4:12, 15:], ((0, 0), (4, 8), (15, 0))))


@pytest.mark.usefixtures("whole")
def test_a_rotated_part_still_pairs_with_that_part(voxmill):
    voxmill("convert", "whole.tif", "part.tif", "--region", "15:30,4:12,:")
    voxmill("rotate", "part.tif", "turned.tif", "--angle", 3)
    assert not voxmill("calc", "part.tif", "out.tif", "--b", "turned.tif", "--expr", "a-b", "--quiet").stderr


def save_slices(folder, heights):
    for z, height in enumerate(heights):
        save(folder / f"s{z}.nii", IMAGE[..., z : z + 1], RAS + np.pad([[height]], ((2, 1), (3, 0))))


@pytest.mark.parametrize(("step", "stated"), [(-4, -4), (4, 4), (6.5, 6.5), (0, 4)])
def test_slices_of_a_series_lie_where_their_files_say(voxmill, tmp_path, step, stated):
    save_slices(tmp_path, step * np.arange(5))
    voxmill("convert", "s{z}.nii", "out.nii")
    assert np.allclose(nib.load(tmp_path / "out.nii").affine, RAS + np.diag([0, 0, stated - 4, 0]))
    assert np.array_equal(load(tmp_path / "out.nii"), IMAGE)


def test_slices_at_uneven_places_are_refused(voxmill, tmp_path):
    save_slices(tmp_path, [0, 4, 8, 16, 20])
    assert "evenly along z, up to s3.nii" in voxmill("convert", "s{z}.nii", "out.nii", status=3).stderr
    voxmill("convert", "s{z}.nii", "out.nii", "--pair-by", "index")


def test_axes_are_for_every_input_of_that_shape_that_names_none(voxmill, tmp_path):
    series = np.arange(120, dtype="u1").reshape(2, 3, 4, 5)
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", series)
    voxmill("calc", "a.npy", "out.npy", "--b", "b.npy", "--expr", "a+b", "--axes", "t,z,y,x")
    assert np.array_equal(np.load(tmp_path / "out.npy").squeeze(), 2.0 * series)
    np.save(tmp_path / "b.npy", series[0])
    voxmill("calc", "a.npy", "one.npy", "--b", "b.npy", "--expr", "a+b", "--axes", "t,z,y,x")
    assert np.array_equal(np.load(tmp_path / "one.npy").squeeze(), 1.0 * series + series[0])


def test_series_of_different_time_steps_stack_without_one(voxmill, tmp_path):
    for name, step in {"a.nii": 2, "b.nii": 0.8}.items():
        image = nib.Nifti1Image(np.stack([IMAGE, IMAGE], -1), RAS)
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = step
        nib.save(image, tmp_path / name)
    assert "states none" in voxmill("stack", "a.nii", "b.nii", "out.nii", "--axis", "t").stderr
    assert nib.load(tmp_path / "out.nii").header.get_xyzt_units()[1] == "unknown"


def test_a_template_without_a_unit_leaves_the_subject_its_own(voxmill, pair):
    nib.save(nib.Nifti1Image(IMAGE, shifted(1)), pair / "template.nii")
    assert "taking it to be mm" in voxmill("resample", "image.nii", "out.nii", "--like", "template.nii").stderr
    assert nib.load(pair / "out.nii").header.get_xyzt_units()[0] == "mm"


@pytest.mark.parametrize("chain", ["warp z=plane.nii", "paste plane.nii at=0,0,2", "calc expr=a-b b=plane.nii"])
def test_a_mirrored_plane_is_reoriented(voxmill, tmp_path, chain):
    rng = np.random.default_rng(3)
    world = np.array([[2, 0.1, 0, -7], [-0.1, 2, 0, 3], [0, 0, 3, 11], [0, 0, 0, 1]])
    mirror = np.array([[-1, 0, 0, 5], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    plane = rng.integers(0, 4, (6, 5, 1)).astype("f4")
    nibabel.save(nibabel.Nifti1Image(rng.random((6, 5, 4), "f4"), world), tmp_path / "stack.nii")
    for name, image in (("a.nii", (plane, world)), ("b.nii", (plane[::-1], world @ mirror))):
        nibabel.save(nibabel.Nifti1Image(*image), tmp_path / "plane.nii")
        voxmill("run", "stack.nii", name, chain)
    first, second = (nibabel.load(tmp_path / name) for name in ("a.nii", "b.nii"))
    np.testing.assert_array_equal(first.dataobj, second.dataobj)
    np.testing.assert_allclose([first.affine, second.affine], [world, world], atol=1e-5)
