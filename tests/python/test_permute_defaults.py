"""What permute does by default with studies that are easy to get wrong, and where randomise differs."""

import json

import nibabel
import numpy as np
import pandas
import pytest
from scipy import ndimage, stats

from studies import GROUPS, A, in_a_row, load, read_shuffles, save_image, save_study, smooth_noise, statistic

TWO_GROUPS = np.repeat(np.eye(2), 6, axis=0)


@pytest.fixture
def run(voxmill, tmp_path):
    """Runs a study, and returns what was said."""

    def permute(data, design, contrasts, *flags, command="permute", status=0, **more):
        study = save_study(tmp_path, data, design, contrasts, **more)
        return voxmill(command, *study, "-o", "out", "--force", *flags, status=status).stderr

    return permute


def check_map(folder, name, expected):
    np.testing.assert_allclose(load(folder / f"out_{name}.nii.gz"), expected, rtol=1e-4, atol=1e-5)


# ---- Columns by name ----

DATA = smooth_noise(1, 12, (3, 2, 2))
DESIGN = pandas.DataFrame({"control": TWO_GROUPS[:, 0], "patient": TWO_GROUPS[:, 1], "age": np.arange(12) ** 2 % 7})


@pytest.mark.parametrize("text", ["age,patient,control\n0,1,-1\n", "Patient;name;CONTROL\n1;more;-1\n"])
def test_the_columns_of_a_file_of_contrasts_are_matched_by_name(run, tmp_path, text):
    DESIGN.to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "c.csv").write_text(text)
    run(DATA, None, None, "-d", "d.csv", "-t", "c.csv", "-n", 20)
    check_map(tmp_path, "tstat1", statistic(DATA, DESIGN, [-1, 1, 0]))


def test_the_columns_of_f_tests_are_matched_to_the_contrasts_names(run, tmp_path):
    DESIGN.to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "c.csv").write_text("name,control,patient,age\ngroup,-1,1,0\nolder,0,0,1\n")
    flags = "-d", "d.csv", "-t", "c.csv", "-f", "f.csv", "-n", 20
    (tmp_path / "f.csv").write_text("older,group\n1,0\n")
    run(DATA, None, None, *flags)
    check_map(tmp_path, "fstat1", statistic(DATA, DESIGN, [[0, 0, 1]]))
    (tmp_path / "f.csv").write_text("younger,group\n1,0\n")
    assert "'younger', but c.csv has no contrast of that name" in run(DATA, None, None, *flags, status=3)


WEIGHTS = {"age": 0, "patient": 1, "control": -1}
ODD_NAMES = {"control": 'C(g, "a")[T.1]', "patient": "# größe; b", "age": 7}


@pytest.mark.parametrize(
    ("design", "contrasts"),
    [
        (DESIGN, pandas.DataFrame([WEIGHTS], index=["more"])),
        (DESIGN, pandas.Series(WEIGHTS)),
        (DESIGN, {"patient": 1, "control": -1}),
        (DESIGN, [{"patient": 1, "control": -1}, {"age": 1}]),
        (DESIGN, {"more": WEIGHTS}),
        (DESIGN, {"more": [-1, 1, 0], "age": [0, 0, 1]}),
        (DESIGN, {"patient": [-1, 1, 0]}),
        (DESIGN.to_numpy(), {"more": [-1, 1, 0]}),
        (DESIGN.to_dict("records"), WEIGHTS),
        (DESIGN.to_dict("series"), WEIGHTS),
        (DESIGN.to_dict(), WEIGHTS),
        (DESIGN.astype({"control": bool, "patient": bool}), pandas.DataFrame([[-1, 1, 0]], index=["more"])),
        (DESIGN.to_dict("list"), {name: [weight] for name, weight in WEIGHTS.items()}),
        (DESIGN.to_records(index=False), pandas.DataFrame([WEIGHTS]).to_records(index=False)),
        (DESIGN.rename(columns=ODD_NAMES), pandas.Series(WEIGHTS).rename(ODD_NAMES)),
        (pandas.DataFrame(DESIGN.to_numpy()), pandas.Series({1: 1, 0: -1})),
        (pandas.DataFrame(DESIGN.to_numpy()), pandas.DataFrame([[-1, 1, 0]])),
    ],
)
def test_python_s_tables_are_matched_by_name(vx, tmp_path, design, contrasts):
    vx.permute(DATA.transpose(0, 3, 2, 1), tmp_path / "out", design=design, contrasts=contrasts, shuffles=20)
    check_map(tmp_path, "tstat1", statistic(DATA, DESIGN, [-1, 1, 0]))


def test_python_s_f_tests_are_matched_by_name(vx, tmp_path):
    tests = {"contrasts": {"group": WEIGHTS, "older": {"age": 1}}, "f_tests": {"older": 1}}
    vx.permute(DATA.transpose(0, 3, 2, 1), tmp_path / "out", design=DESIGN, **tests, shuffles=20)
    check_map(tmp_path, "fstat1", statistic(DATA, DESIGN, [[0, 0, 1]]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"contrasts": {"patients": 1, "control": -1}}, "has no column of that name"),
        ({"design": DESIGN.to_numpy()}, "have no names"),
        ({"design": DESIGN.to_numpy(), "contrasts": pandas.DataFrame([WEIGHTS])}, "^contrasts gives .* of design have"),
        ({"design": DESIGN.to_numpy(), "contrasts": pandas.Series(WEIGHTS)}, "have no names"),
        ({"design": DESIGN.to_dict("series") | {"age": DESIGN["age"].sort_values()}}, "differ in their index"),
        ({"design": DESIGN.to_dict("series"), "blocks": DESIGN["age"][::-1]}, "same index in different orders"),
        ({"design": [*DESIGN.to_dict("records")[1:], {"control": 1, "patient": 0}]}, "'age' is in only one"),
        ({"design": DESIGN.assign(age=[1, 2, np.nan] * 4)}, "^design, row 3 "),
        ({"contrasts": {"control": [-1, 1, 1], "patient": [1, 0, 2]}}, "could name the tests or"),
        ({"blocks": ["a", "b", None] * 4}, "None is among names"),
        ({"design": DESIGN.set_axis(["control", "patient", "patient"], axis=1), "contrasts": {"patient": 1}}, "more"),
        ({"blocks": DESIGN["age"][::-1]}, "same index in different orders"),
    ],
)
def test_names_that_do_not_match_are_refused(vx, tmp_path, given, message):
    with pytest.raises((vx.InputError, vx.UsageError), match=message):
        vx.permute(DATA, tmp_path / "out", **{"design": DESIGN, "contrasts": WEIGHTS} | given)


# ---- Blocks ----


def test_python_s_blocks_may_be_names(vx, tmp_path):
    names = ["siemens", "ge", "philips"] * 4
    for root, blocks in {
        "numbers": [1, 2, 3] * 4,
        "list": names,
        "series": pandas.Series(pandas.Categorical(names)),
    }.items():
        vx.permute(DATA, tmp_path / root, design=DESIGN, contrasts=WEIGHTS, blocks=blocks, voxel=True, shuffles=20)
        np.testing.assert_array_equal(*(load(tmp_path / f"{one}_vox_corrp_tstat1.nii.gz") for one in (root, "numbers")))


def test_sign_flips_of_blocks_keep_the_error_rate(run, tmp_path):
    """Each voxel is a null study of 12 people with three scans each, which correlate by 0.8."""
    random = np.random.default_rng(2)
    data = 2 * np.repeat(random.normal(size=(12, 20, 20, 10)), 3, axis=0) + random.normal(size=(36, 20, 20, 10))
    run(data, None, None, "-1x", "--uncorrp", "-P", "-n", 200, blocks=np.arange(36) // 3)
    signs = np.sign(read_shuffles(tmp_path / "out_perm_tstat1.txt")).reshape(200, 12, 3)
    assert (signs == signs[..., :1]).all()
    assert 0.035 < np.mean(load(tmp_path / "out_vox_p_tstat1.nii.gz") > 0.95 - 1e-6) < 0.065


@pytest.mark.parametrize(("count", "flags", "needed"), [(2, [], 5), (4, [], 5), (5, ["--two-sided"], 6)])
def test_too_few_blocks_to_reach_alpha_are_refused(run, count, flags, needed):
    said = run(DATA, None, None, "-1x", *flags, blocks=np.arange(12) % count, status=3)
    assert f"That takes {needed} blocks or more" in said
    run(DATA, None, None, "-1x", *flags, blocks=np.arange(12) % needed)


@pytest.mark.parametrize("command", ["permute", "randomise"])
def test_one_block_is_the_same_as_none(run, command):
    assert "all 4096 sign flips" in run(DATA, None, None, "-1x", blocks=np.ones(12), command=command)


def test_one_block_does_not_keep_a_group_s_mean_from_sign_flips(run):
    assert "all 4096 sign flips" in run(DATA, TWO_GROUPS, [[1, 0]], "-x", blocks=np.ones(12))


@pytest.mark.parametrize(("flags", "count"), [([], 2**5), (["-1"], 2**5), (["--permuteBlocks"], 120)])
def test_randomise_does_not_shuffle_block_0(run, tmp_path, flags, count):
    design, blocks = np.c_[np.arange(13) ** 2, np.ones(13)], np.array([1, 0, 1, 2, 2, 0, 3, 3, 4, 4, 5, 5, 0])
    run(smooth_noise(1, 13, (2, 2, 2)), design, [[1, 0]], "-xP", *flags, blocks=blocks, command="randomise")
    rows = read_shuffles(tmp_path / "out_perm_tstat1.txt")
    assert len({*map(tuple, rows)}) == len(rows) == count
    assert (rows[:, blocks == 0] == [2, 6, 13]).all()


# ---- Zeros ----

SHAPE = (11, 10, 9)


def cut(data, *regions):
    """The data with each region zeroed in another subject, and the voxels that all still cover."""
    data, covered = data.copy(), np.ones(data.shape[1:], bool)
    for subject, region in enumerate(regions):
        data[subject][region] = covered[region] = 0
    return data, covered


@pytest.mark.parametrize("flags", [["-x", "--uncorrp", "--fdr"], ["-T", "-c", 2], ["-x", "-v", 3, "--tile", "64,1,1"]])
def test_voxels_outside_a_field_of_view_are_left_out_as_by_a_mask(voxmill, run, tmp_path, flags):
    data, covered = cut(smooth_noise(3, 12, SHAPE) + 10, *[np.s_[:, :, 6:]] * 5, np.s_[0], np.s_[4:8, 7:, :3])
    said = run(data, TWO_GROUPS, [[-1, 1]], *flags, "-n", 30, "--report", "report.json")
    assert f"{np.sum(~covered)} of 990 voxels are left out: exactly 0" in said
    assert json.loads((tmp_path / "report.json").read_text())["parameters"][0]["voxels"]["tested"] == covered.sum()
    save_image(tmp_path / "mask.nii", covered)
    voxmill("permute", *save_study(tmp_path, data, TWO_GROUPS, [[-1, 1]]), *flags, "-n", 30, "-m", "mask", "-o", "in")
    for path in tmp_path.glob("in_*.gz"):
        np.testing.assert_allclose(load(tmp_path / path.name.replace("in_", "out_")), load(path), rtol=1e-6)


def test_chance_zeros_of_integers_stay_beside_a_cut(run, tmp_path):
    data, covered = cut(np.random.default_rng(4).integers(-4, 5, (12, *SHAPE)), np.s_[:, :3])
    run(data, TWO_GROUPS, [[1, -1]], "-n", 20, dtype="i2")
    with np.errstate(invalid="ignore"):
        check_map(tmp_path, "tstat1", statistic(data, TWO_GROUPS, [1, -1]) * covered)


def test_true_zeros_of_clipped_values_stay_beside_a_cut(run, tmp_path):
    data, covered = cut(np.maximum(smooth_noise(4, 12, (20, 18, 16)) + 1.5, 0), np.s_[:, :, 13:], np.s_[:1])
    run(data, TWO_GROUPS, [[1, -1]], "-n", 20)
    np.testing.assert_array_equal(load(tmp_path / "out_tstat1.nii.gz") != 0, covered)


@pytest.mark.parametrize("flags", [[], ["-m", "mask.nii"]])
def test_a_cut_through_a_thin_skeleton_is_found(run, tmp_path, flags):
    x, y, z = np.indices(SHAPE)
    skeleton = x + y + z == 13
    save_image(tmp_path / "mask.nii", skeleton)
    data, covered = cut((smooth_noise(5, 12, SHAPE) / 20 + 0.5) * skeleton, np.s_[:, :, :2])
    run(data, TWO_GROUPS, [[1, -1]], "-n", 20, *flags)
    np.testing.assert_array_equal(load(tmp_path / "out_tstat1.nii.gz") != 0, skeleton & covered)


GRID = (26, 30, 24)
OFFSETS = np.moveaxis(np.indices(GRID), 0, -1) - np.array(GRID) / 2
BRAIN = np.linalg.norm(OFFSETS / GRID, axis=-1) < 0.48


@pytest.mark.parametrize("normal", [(0, 0.4, -1), (0.23, -1, 0.61), (1, 0.9, 0.8)])
def test_a_tilted_cut_through_clipped_values_is_found(run, tmp_path, normal):
    save_image(tmp_path / "mask.nii", BRAIN)
    beyond = OFFSETS @ normal > 5.3 * np.linalg.norm(normal)
    data, covered = cut(np.maximum(smooth_noise(4, 12, GRID) + 2, 0) * BRAIN, *[beyond] * 6)
    run(data, TWO_GROUPS, [[1, -1]], "-n", 20, "-m", "mask.nii")
    tested = load(tmp_path / "out_tstat1.nii.gz") != 0
    assert not tested[~covered].any()
    assert tested[BRAIN & covered & (data == 0).any(0)].mean() > 0.98


@pytest.mark.parametrize("flags", [[], ["-m", "mask.nii"]])
@pytest.mark.parametrize("tilt", [0, 0.3])
def test_slabs_in_most_subjects_are_not_taken_for_sparse_images(run, tmp_path, flags, tilt):
    save_image(tmp_path / "mask.nii", BRAIN)
    data, covered = cut(smooth_noise(4, 12, GRID) * BRAIN, *[abs(OFFSETS @ (0, tilt, 1)) > 2.5] * 10)
    run(data, TWO_GROUPS, [[1, -1]], "-n", 20, *flags)
    np.testing.assert_array_equal(load(tmp_path / "out_tstat1.nii.gz") != 0, BRAIN & covered)


@pytest.mark.parametrize("flags", [[], ["-m", "mask.nii"]])
def test_zeros_that_scaling_has_rounded_are_found(voxmill, tmp_path, flags):
    save_image(tmp_path / "mask.nii", BRAIN)
    data, covered = cut(smooth_noise(4, 6, GRID) * BRAIN, *[np.s_[:, :, 15:]] * 3)
    names = [f"s{i}.nii" for i in range(6)]
    for name, volume in zip(names, data, strict=True):
        image = nibabel.Nifti1Image(volume, nibabel.load(tmp_path / "mask.nii").affine, dtype="i2")
        image.to_filename(tmp_path / name)
        assert load(tmp_path / name).all()
    voxmill("permute", "-i", *names, "-1", "-o", "out", *flags)
    tested = load(tmp_path / "out_tstat1.nii.gz") != 0
    assert not tested[~(BRAIN & covered)].any()
    assert tested[BRAIN & covered & (abs(data) > 1e-3).all(0)].all()


def test_a_floor_under_the_values_is_not_taken_for_a_rounded_zero(run):
    data = np.maximum(smooth_noise(4, 12, GRID) / 5 + 0.3, 0.01)
    data[0, :, :, 15:] = 0.01
    assert "left out" not in run(data, TWO_GROUPS, [[1, -1]], "-n", 20)


def lesions(radii, spread):
    centres = np.random.default_rng(6).normal(4.5, spread, (12, 3, 1, 1, 1))
    return np.linalg.norm(np.indices(SHAPE) - centres, axis=1) < np.linspace(*radii, 12).reshape(12, 1, 1, 1)


@pytest.mark.parametrize(
    ("data", "flags", "command"),
    [
        (lesions((4, 6), 0.5), [], "permute"),
        (ndimage.gaussian_filter(lesions((1, 2), 2) * 1.0, (0, 0.4, 0.4, 0.4)), [], "permute"),
        (lesions((2, 4), 0.5) * smooth_noise(7, 12, SHAPE), [], "permute"),
        (smooth_noise(8, 12, GRID) * (abs(smooth_noise(8, 12, GRID)) > 1) * BRAIN, [], "permute"),
        (np.maximum(smooth_noise(8, 12, SHAPE) + 1.3, 0), [], "permute"),
        (np.random.default_rng(8).poisson(1, (12, *SHAPE)), [], "permute"),
        (cut(smooth_noise(9, 12, SHAPE), np.s_[5, 5, 5], np.s_[2:4, 3, 3])[0], [], "permute"),
        (cut(smooth_noise(9, 12, SHAPE), np.s_[:4])[0], ["--zeros", "data"], "permute"),
        (cut(smooth_noise(9, 12, SHAPE), np.s_[:4])[0], [], "randomise"),
    ],
)
def test_zeros_that_are_values_are_tested(run, tmp_path, data, flags, command):
    data = data.astype("f4")
    assert "field of view" not in run(data, TWO_GROUPS, [[1, -1]], "-x", "-n", 20, *flags, command=command)
    varies = (data[:6].std(0) > 0) | (data[6:].std(0) > 0)
    expected = statistic(data[:, varies], TWO_GROUPS, [1, -1])
    np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz")[varies], expected, rtol=1e-4, atol=1e-5)


def test_every_zero_can_be_taken_as_missing(run, tmp_path):
    data, covered = cut(smooth_noise(9, 12, SHAPE), np.s_[5, 5, 5])
    run(data, TWO_GROUPS, [[1, -1]], "-n", 20, "--zeros", "missing")
    np.testing.assert_array_equal(load(tmp_path / "out_tstat1.nii.gz") != 0, covered)


def test_an_empty_subject_is_named(run):
    data, _ = cut(smooth_noise(9, 12, SHAPE), np.s_[:0], np.s_[:])
    assert "subject 2 covers least, 0%" in run(data, TWO_GROUPS, [[1, -1]], "-n", 20, status=3)


# ---- Thresholds ----


@pytest.mark.parametrize(
    ("flags", "meant"),
    [
        (["-c", 0.001], stats.t.isf(0.001, 10)),
        (["--two-sided", "-C", 0.05], stats.t.isf(0.025, 10)),
        (["-F", 0.01], stats.f.isf(0.01, 1, 10)),
        (["-S", 1e-4], stats.f.isf(1e-4, 1, 10)),
    ],
)
def test_a_p_value_as_a_cluster_threshold_is_refused_with_its_statistic(run, flags, meant):
    assert f"write {flags[-2]} {meant:.3f}" in run(DATA, TWO_GROUPS, [[1, -1]], *flags, f_tests=[1], status=2)


@pytest.mark.parametrize(("value", "maps"), [(-1, 0), (0, 0), (0.001, 4)])
def test_randomise_takes_any_threshold_and_one_up_to_0_as_off(run, tmp_path, value, maps):
    flags = [word for flag in "cCFS" for word in (f"-{flag}", value)]
    run(DATA, TWO_GROUPS, [[1, -1]], "-x", "-n", 20, *flags, f_tests=[1], command="randomise")
    assert len(list(tmp_path.glob("out_cluster*"))) == maps


# ---- The model and its tests ----


@pytest.mark.parametrize(
    ("command", "flags", "added"), [("permute", [], 1), ("permute", ["--intercept", "no"], 0), ("randomise", [], 0)]
)
def test_a_design_gets_the_intercept_that_it_lacks(run, tmp_path, command, flags, added):
    run(DATA + 50, DESIGN["age"], [1], "-n", 20, "--glm_output", *flags, command=command)
    design = np.c_[DESIGN["age"], np.full(12, added)]
    check_map(tmp_path, "tstat1", statistic(DATA + 50, design, [1, 0]))
    check_map(tmp_path, "glm_pe", np.tensordot(np.linalg.pinv(design)[0], DATA + 50, 1))


def test_one_group_s_mean_is_tested_by_sign_flips(run, tmp_path):
    """Each voxel is a study, in which the second group's mean is 1, and the first's is 0 or else 0.6."""
    data = np.random.default_rng(10).normal(1, 1, (30, 2, 60, 60))
    data[:15] -= np.reshape([1, 0.4], (2, 1, 1))
    assert "sign flips" in run(data, np.repeat(np.eye(2), 15, axis=0), [[1, 0]], "--uncorrp", "-x", "-n", 500)
    false, true = np.mean(load(tmp_path / "out_vox_p_tstat1.nii.gz") > 0.95 - 1e-6, (1, 2))
    assert 0.035 < false < 0.065
    assert true > stats.nct.sf(stats.t.isf(0.05, 28), 28, 0.6 * np.sqrt(15)) - 0.05


@pytest.mark.parametrize(
    ("flags", "kinds"),
    [([], ["vox_f", "vox_t"]), (["-c", 2], ["clustere_t", "vox_f"]), (["--voxel=no"], [])],
)
def test_a_test_without_other_inference_gets_voxelwise_p_values(run, tmp_path, flags, kinds):
    run(in_a_row(A), GROUPS, [[1, -1]], *flags, f_tests=[1])
    assert sorted(path.name.replace("_corrp", "")[4:-12] for path in tmp_path.glob("*corrp*gz")) == kinds


# ---- Headers ----


def test_maps_state_their_intent_and_nothing_of_a_subject(voxmill, tmp_path):
    study = save_study(tmp_path, DATA, DESIGN, np.eye(3) - [[0, 1, 0], [0, 0, 0], [0, 0, 0]], f_tests=[[1, 0, 1]])
    image = nibabel.load(tmp_path / "data.nii", mmap=False)
    image.header.set_intent("z score", name="subject")
    image.header["descrip"] = "subject"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"subject"))
    nibabel.Nifti1Image(image.get_fdata(), image.affine, image.header).to_filename(tmp_path / "data.nii")
    voxmill("permute", *study, "-o", "out", "-T", "-R", "-n", 20, "--glm_output")
    for name, intent in {
        "tstat1": ("t test", (9,), ""),
        "fstat1": ("f test", (2, 9), ""),
        "tfce_corrp_tstat1": ("none", (), "1-p"),
        "tfce_fstat1": ("none", (), "TFCE"),
        "glm_cope": ("estimate", (), "contrast"),
    }.items():
        header = nibabel.load(tmp_path / f"out_{name}.nii.gz").header
        assert header.get_intent() == intent
        assert b"subject" not in header.binaryblock
        assert not header.extensions


@pytest.mark.parametrize("flags", [[], ["-automask"]])
def test_smoothing_keeps_its_input_s_metadata(voxmill, tmp_path, flags):
    image = nibabel.Nifti1Image(np.moveaxis(smooth_noise(1, 2, (5, 5, 4)) + 9, 0, -1), np.eye(4))
    image.header.set_dim_info(0, 1, 2)
    image.header.set_xyzt_units("mm", "sec")
    image.header.set_slice_times([0, 1, 0.5, 1.5])
    image.header["descrip"], image.header["toffset"] = "rest", 3
    image.to_filename(tmp_path / "in.nii")
    voxmill("Smoothing", "in.nii", *flags)
    header = nibabel.load(tmp_path / "in_sm.nii").header
    assert (header["descrip"], header["toffset"], header.get_dim_info()) == (b"rest", 3, (0, 1, 2))
    assert header.get_slice_times() == (0, 1, 0.5, 1.5)
