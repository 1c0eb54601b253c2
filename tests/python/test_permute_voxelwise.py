"""Voxelwise regressors, missing subjects, combination and fitted tails, by brute force and by their error rates."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from conftest import layer
from studies import counts_of, load, reaching, save_study, smooth_noise
from test_permute_groups import false_positives

SHAPE = (11, 5, 2)
DATA, GREY, OTHER = (smooth_noise(seed, 16, SHAPE) for seed in (1, 2, 3))
DESIGN = np.column_stack([np.eye(2)[np.arange(16) % 2], np.random.default_rng(1).normal(size=16), np.zeros(16)])
CONTRASTS = np.array([[1, -1, 0, 0], [0, 0, 0, 1]])
HOLED = np.where(np.random.default_rng(2).random(DATA.shape) < 0.1, np.float32("nan"), DATA)


def save(path, series):
    nibabel.Nifti1Image(np.moveaxis(series, 0, -1), np.eye(4)).to_filename(path)


@pytest.fixture
def study(tmp_path):
    def make(data=DATA, design=DESIGN, contrasts=CONTRASTS, images=(), **more):
        line = save_study(tmp_path, data, design, contrasts, **more)
        grid = nibabel.load(tmp_path / "data.nii")
        for name, series in dict(images).items():
            nibabel.Nifti1Image(np.moveaxis(series, 0, -1), grid.affine, grid.header).to_filename(tmp_path / name)
        return *line, "--force"

    return make


def fit(values, design, contrast, shuffle=None):
    """t or F of one voxel, and its tail, under a shuffle as -P writes it."""
    present = np.flatnonzero(np.isfinite(values))
    x, rank = design[present], len(contrast)
    effects = np.linalg.pinv(x).T @ contrast.T
    residuals = values[present] - x @ np.linalg.lstsq(x, values[present])[0]
    y = values.astype(float)
    y[present] = residuals + effects @ np.linalg.lstsq(effects, values[present])[0]
    if shuffle is not None:
        flips = np.abs(shuffle).max() == 1
        given = np.arange(len(y)) if flips else np.argsort(shuffle)
        subjects = given.copy()
        while (lacking := np.isnan(y[subjects]) & np.isfinite(y)).any():
            subjects[lacking] = given[subjects[lacking]]
        y = y[subjects] * np.sign(shuffle)
    y, freedom = y[present], len(present) - np.linalg.matrix_rank(x)
    variance = ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum() / freedom
    if rank == 1:
        t = (effects.T @ y)[0] / np.sqrt((effects**2).sum() * variance)
        return t, stats.t.sf(t, freedom)
    f = ((effects @ np.linalg.lstsq(effects, y)[0]) ** 2).sum() / rank / variance
    return f, stats.f.sf(f, rank, freedom)


def fit_all(data, contrast, shuffle=None, grey=GREY):
    found = [
        fit(values, np.column_stack([DESIGN[:, :3], column]), contrast, shuffle)
        for values, column in zip(data.reshape(16, -1).T, grey.reshape(16, -1).T, strict=True)
    ]
    return np.transpose(found).reshape(2, *data.shape[1:])


@pytest.mark.parametrize(
    ("data", "more"), [(DATA, ()), (HOLED, ("--allow-missing", 0.5)), (HOLED, ("--allow-missing", 0.5, "-1"))]
)
def test_statistics_and_maxima_are_those_of_brute_force(voxmill, tmp_path, study, data, more):
    line = study(data, images={"grey.nii": GREY}, **{"f-tests": [[1, 1]]})
    voxmill("permute", *line, "--vxf", "grey.nii", "--vxl", 4, "-o", "out", "-n", 4, "-N", "-P", *more)
    np.testing.assert_array_equal(load(tmp_path / "out_dof.nii.gz"), np.isfinite(data).sum(0) - 4)
    for name, contrast in ("tstat1", CONTRASTS[:1]), ("tstat2", CONTRASTS[1:]), ("fstat1", CONTRASTS):
        np.testing.assert_allclose(load(tmp_path / f"out_{name}.nii.gz"), fit_all(data, contrast)[0], 1e-5, 1e-5)
        least = [fit_all(data, contrast, row)[1].min() for row in np.loadtxt(tmp_path / f"out_perm_{name}.txt")]
        expected = stats.f.isf(least, 2, 12) if name == "fstat1" else stats.t.isf(least, 12)
        np.testing.assert_allclose(np.loadtxt(tmp_path / f"out_vox_corrp_{name}.txt"), expected, 2e-3 if more else 1e-5)


def test_an_image_that_is_constant_in_space_gives_the_result_of_a_plain_column(voxmill, tmp_path, study):
    column = GREY[:, :1, :1, :1]
    more = {"f-tests": [[1, 1]], "images": {"flat.nii": np.broadcast_to(column, DATA.shape)}}
    options = "-n", 60, "-x", "-T", "-C", 1.5, "--uncorrp", "--glm_output", "--summary=no"
    voxmill("permute", *study(design=np.c_[DESIGN[:, :3], column.ravel()], **more), *options, "-o", "plain")
    voxmill("randomise", *study(**more)[:-1], *options, "--vxl=4", "--vxf=flat.nii", "-o", "image")
    plain = list(tmp_path.glob("plain_*"))
    assert len(plain) > 15
    for path in plain:
        np.testing.assert_allclose(
            load(tmp_path / path.name.replace("plain", "image")), load(path), 1e-4, 1e-5, err_msg=path.name
        )


def test_a_column_that_marks_one_subject_gives_the_t_of_the_study_without_it(voxmill, tmp_path, study):
    lesions = np.zeros((2, *DATA.shape), "f4")
    lesions[0, 3, :6] = lesions[1, 8, 4:9] = 1
    line = study(DATA, np.c_[DESIGN, np.zeros(16)], [[1, -1, 0, 0, 0]], {"a.nii": lesions[0], "b.nii": lesions[1]})
    voxmill("permute", *line, "--vxf", "a.nii,b.nii", "--vxl", "4,5", "-o", "out", "-n", 20)
    expected = fit_all(np.where(lesions.any(0), np.nan, DATA), CONTRASTS[:1], grey=0 * GREY)[0]
    np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), expected, 1e-5, 1e-5)


def test_a_negative_column_marks_missing_subjects_as_in_randomise(voxmill, tmp_path, study):
    marks = np.isnan(HOLED).astype("f4")
    line = study(DATA, np.c_[DESIGN[:, :3], np.eye(16)], [[1, -1] + [0] * 17], {"marks.nii": marks})
    voxmill("randomise", *line[:-1], "--vxf=marks", "--vxl=-4", "-o", "out", "-n", 20, "-x")
    expected = fit_all(HOLED, CONTRASTS[:1], grey=0 * GREY)[0]
    np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), expected, 1e-5, 1e-5)


def test_unequal_variances_are_found_in_any_modality(voxmill, study):
    scales = np.where(np.arange(16) < 4, 4, 1).astype("f4")[:, None, None, None]
    line = study(DATA, np.eye(2)[np.repeat([0, 1], (4, 12))], [[1, -1]], {"b.nii": OTHER * scales})
    assert "50 of 65536 sign flips" in voxmill("permute", *line, "--modalities", "b.nii", "-o", "out", "-n", 50).stderr


def test_families_that_lack_subjects_are_flipped(voxmill, study):
    tree = np.c_[np.ones(16), np.arange(16) // 2 + 1, 1:17]
    line = study(HOLED, DESIGN[:, :3], [[0, 0, 1]], blocks=tree)
    assert "50 of 256 sign flips" in voxmill("permute", *line, "--allow-missing", 0.5, "-o", "out", "-n", 50).stderr


def test_voxels_without_what_the_test_needs_are_left_out(voxmill, tmp_path, study):
    data = DATA.copy()
    data[::2, 0, 0, 0] = data[:11, 1, 0, 0] = data[:3, 2, 0, 0] = np.nan
    line = study(data, DESIGN[:, :3], [[1, -1, 0]])
    told = voxmill("permute", *line, "--allow-missing", 0.5, "-o", "out", "-n", 20).stderr
    assert (
        "1 of 110 voxels is left out: missing in more than 8" in told
        and "1 of 110 voxels is left out: without the subjects" in told
    )
    assert list(load(tmp_path / "out_dof.nii.gz")[:4, 0, 0]) == [0, 0, 10, 13]


def test_a_subject_is_missing_outside_its_field_of_view(voxmill, tmp_path, study):
    data = smooth_noise(5, 16, (12, 12, 6)) + 5
    data[2, :, :, :2] = 0
    voxmill("permute", *study(data, DESIGN[:, :3], [[1, -1, 0]]), "--allow-missing", 0.1, "-o", "out", "-n", 20)
    expected = fit_all(np.where(data == 0, np.nan, data), CONTRASTS[:1], grey=0 * data)[0]
    np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), expected, 1e-5, 1e-5)


@pytest.mark.parametrize("method", ["fisher", "stouffer", "tippett"])
@pytest.mark.parametrize("over", ["modalities", "contrasts"])
def test_combinations_follow_their_formulas(voxmill, tmp_path, study, method, over):
    contrasts = np.array([[1, -1, 0, 0], [0, 0, 1, 0]])
    if over == "modalities":
        line, name = (
            (*study(DATA, DESIGN[:, :3], contrasts[:1, :3], {"b.nii": OTHER}), "--modalities", "b.nii"),
            "npc_tstat1",
        )
        parts = {"m1_tstat1": (DATA, contrasts[:1]), "m2_tstat1": (OTHER, contrasts[:1])}
    else:
        line, name = study(DATA, DESIGN[:, :3], contrasts[:, :3], **{"f-tests": [[1, 1]]}), "npc"
        parts = {"tstat1": (DATA, contrasts[:1]), "tstat2": (DATA, contrasts[1:]), "fstat1": (DATA, contrasts)}
    voxmill("permute", *line, "--combine", method, "-o", "out", "-n", 6, "-x", "--uncorrp", "-P")
    for part, (data, contrast) in parts.items():
        np.testing.assert_allclose(
            load(tmp_path / f"out_{part}.nii.gz"), fit_all(data, contrast, grey=0 * GREY)[0], 1e-5, 1e-5
        )
    p = [
        [fit_all(*part, row, 0 * GREY)[1] for part in parts.values()]
        for row in np.loadtxt(tmp_path / f"out_perm_{name}.txt")
    ]
    z = stats.norm.isf(stats.combine_pvalues(p, method, axis=1).pvalue)
    np.testing.assert_allclose(load(tmp_path / f"out_{name}.nii.gz"), z[0], atol=2e-4)
    np.testing.assert_array_equal(counts_of(tmp_path / f"out_vox_p_{name}.nii.gz", 6), reaching(z, z[0]))


def test_copies_of_one_input_give_its_own_p_values(voxmill, tmp_path, study):
    line = *study(DATA, DESIGN[:, :3], [[1, -1, 0]]), "-n", 200, "-x", "--uncorrp", "--two-sided"
    voxmill("permute", *line, "-o", "one")
    voxmill("permute", *line, "-o", "three", "--modalities", "data.nii", "data.nii")
    for kind in "p", "corrp":
        np.testing.assert_array_equal(
            load(tmp_path / f"three_vox_{kind}_npc_tstat1.nii.gz"), load(tmp_path / f"one_vox_{kind}_tstat1.nii.gz")
        )


@pytest.mark.opencl
@pytest.mark.parametrize("more", [(), ("--modalities", "b.nii")])
def test_voxelwise_models_give_the_same_bits_everywhere(voxmill, tmp_path, study, more):
    line = (
        *study(HOLED, images={"grey.nii": GREY, "b.nii": OTHER}, **{"f-tests": [[1, 1]]}),
        *more,
        "--allow-missing",
        0.3,
    )
    line += "--vxf", "grey.nii", "--vxl", 4, "-n", 40, "-x", "-T", "-c", 2, "--uncorrp", "-N", "--extension", ".nii"
    voxmill("permute", *line, "-o", "cpu")
    voxmill("permute", *line, "-o", "card", "--device-memory", "1M", env=layer())
    for path in tmp_path.glob("cpu_*"):
        assert path.read_bytes() == (tmp_path / path.name.replace("cpu", "card")).read_bytes(), path.name


@pytest.mark.parametrize("as_pattern", [True, False])
def test_a_table_takes_an_image_into_its_formula_and_may_be_run_in_parts(voxmill, tmp_path, as_pattern):
    table = pd.DataFrame({"participant_id": [f"s{i}" for i in range(16)], "group": ["a", "b"] * 8, "age": DESIGN[:, 2]})
    table["site"], table.loc[5, "age"] = np.repeat(["x", "y"], 8), np.nan
    table.to_csv(tmp_path / "people.csv", index=False)
    for name, series in ("fa", DATA), ("grey", GREY):
        save(tmp_path / f"{name}.nii", series)
        for i in range(16):
            nibabel.Nifti1Image(series[i], np.eye(4)).to_filename(tmp_path / f"s{i}_{name}.nii")
    start = "{participant_id}_" * as_pattern
    line = "permute", "-i", f"{start}fa.nii", "--voxelwise", f"{start}grey.nii", "--voxelwise-columns", "gm", "-n", 30
    line += "--table", "people.csv", "--model", "group * gm + age", "--test", "group: a - b", "--blocks", "site"
    voxmill(*line, "-o", "whole")
    kept, sign = np.arange(16) != 5, DESIGN[:, 0] - DESIGN[:, 1]
    grey = GREY[:, 3, 2, 1] - GREY[kept, 3, 2, 1].mean()
    design = np.column_stack([DESIGN[:, :3], grey, grey * sign])[kept]
    expected = fit(DATA[kept, 3, 2, 1], design, np.array([[1, -1, 0, 0, 0]]))[0]
    assert load(tmp_path / "whole_tstat1.nii.gz")[3, 2, 1] == pytest.approx(expected, 1e-5)
    assert set(pd.read_csv(tmp_path / "whole_design.csv")["gm"]) == {"voxelwise"}
    wild = [word.replace("{participant_id}_grey", "s*_grey") if isinstance(word, str) else word for word in line]
    assert not as_pattern or "Give a pattern" in voxmill(*wild, "-o", "wild", status=2).stderr
    for part in 0, 1:
        voxmill(*line, "-o", "shared", "--part", f"{part}/2")
    voxmill("finish", "shared")
    np.testing.assert_array_equal(*(load(tmp_path / f"{root}_vox_corrp_tstat1.nii.gz") for root in ("whole", "shared")))


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (("--vxf", "grey.nii"), "Give a column for each"),
        (("--vxf", "grey.nii", "--vxl", 5), "from 1 to 4"),
        (("--vxf", "grey.nii,grey.nii", "--vxl", "4,4"), "two voxelwise regressors"),
        (("--vxf", "short.nii", "--vxl", 4), "a volume for each of the 16 rows"),
        (("--vxf", "grey.nii", "--vxl", 4, "-v", 5), "neither"),
        (("--combine", "fisher"), "several tests"),
    ],
)
def test_refusals(voxmill, study, more, words):
    line = study(contrasts=CONTRASTS[:1], images={"grey.nii": GREY, "short.nii": GREY[1:]})
    assert words in voxmill("permute", *line, *more, "-o", "out", status=3 if "rows" in words else 2).stderr


def noisy(rng, scales=1):
    return rng.normal(size=(32, 2, 6, 6)) * np.reshape(scales, (-1, 1, 1, 1))


TWO_GROUPS = {"design": np.c_[np.eye(2)[np.repeat([0, 1], (8, 24))], np.zeros(32)], "contrasts": [[1, -1, 0]]}
CONFOUND = noisy(np.random.default_rng(7)) + TWO_GROUPS["design"][:, 0, None, None, None]
WITH_CONFOUND = TWO_GROUPS | {"voxelwise": [CONFOUND.astype("f4")], "voxelwise_columns": "3"}


@pytest.mark.unsanitized
@pytest.mark.filterwarnings("ignore:.*(groups of|left out|no Pareto)")
@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda rng: noisy(rng) + 3 * CONFOUND, WITH_CONFOUND),
        (lambda rng: noisy(rng, np.repeat([3, 1], (8, 24))), WITH_CONFOUND),
        (lambda rng: np.where(noisy(rng) > 0.5, np.nan, noisy(rng)), TWO_GROUPS | {"allow_missing": 0.6}),
        (noisy, TWO_GROUPS | {"tail": True}),
    ],
    ids=["regressor", "unequal variances", "missing", "tail"],
)
def test_the_error_rate_is_kept(vx, make, options):
    assert 0.03 < false_positives(vx, make, **options) < 0.065


@pytest.mark.unsanitized
@pytest.mark.filterwarnings("ignore:2 groups of")
def test_a_combination_of_dependent_modalities_keeps_the_error_rate(vx):
    rng, found = np.random.default_rng(3), 0
    for seed in range(1000):
        first = noisy(rng).astype("f4")
        second = first + noisy(rng).astype("f4")
        result = vx.permute(first, modalities=[second], shuffles=100, seed=seed, summary=False, **TWO_GROUPS)
        found += np.asarray(result["vox_corrp_npc_tstat1"]).max() >= 0.95 - 1e-6
    assert 30 < found < 65


@pytest.mark.unsanitized
def test_a_tail_of_500_shuffles_follows_the_count_of_100_000(vx):
    data = (
        smooth_noise(8, 30, (10, 10, 8))
        + np.linspace(0, 1.2, 800, dtype="f4").reshape(10, 10, 8) * smooth_noise(8, 30, (10, 10, 8)).std()
    )

    def p_values(**options):
        return 1 - np.asarray(vx.permute(data, one_sample=True, summary=False, **options)["vox_corrp_tstat1"])

    counted = p_values(shuffles=100_000)
    fitted = np.array([p_values(shuffles=500, tail=True, seed=seed) for seed in range(41)])
    small = (counted >= 0.001) & (counted < 0.1)
    ratios = np.median(fitted, 0)[small] / counted[small]
    assert counted[small].min() < 0.0015 and ratios.min() > 0.5 and ratios.max() < 2
    assert fitted.min() == pytest.approx(1 / 5000, 1e-3)
