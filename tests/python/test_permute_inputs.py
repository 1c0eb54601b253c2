"""What permute is given: awkward data, designs as people save them, subjects' files, masks, and mistakes."""

import json

import nibabel
import numpy as np
import pytest
from scipy import stats

from studies import (
    AFFINE,
    GROUPS,
    T_OF_A,
    A,
    counts_of,
    in_a_row,
    load,
    save_image,
    save_study,
    smooth_noise,
    statistic,
)


@pytest.fixture
def run(voxmill, tmp_path):
    """Runs a study, and returns what was said. A failure must leave no output."""

    def permute(data, design=GROUPS, contrasts=((1, -1),), *flags, status=0, **tables):
        study = save_study(tmp_path, data, design, contrasts, **tables)
        said = voxmill("permute", *study, "-o", "out", "-x", "--force", *flags, status=status).stderr
        assert not list(tmp_path.glob("out*" if status else "*.partial"))
        return said

    return permute


def first_voxel(folder, shuffles=20):
    """Its t, and how many shuffles reach it."""
    counts = counts_of(folder / "out_vox_corrp_tstat1.nii.gz", shuffles)
    return pytest.approx(load(folder / "out_tstat1.nii.gz").flat[0], abs=2e-6), counts.flat[0]


# ---- Data that broke other tools ----


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u1", "u2"])
def test_any_type_gives_the_same_answer(run, tmp_path, dtype):
    run(in_a_row(A), dtype=dtype)
    assert first_voxel(tmp_path) == (T_OF_A, 1)


def test_groups_may_be_interleaved(run, tmp_path):
    order = [0, 3, 1, 4, 2, 5]
    run(in_a_row(A[order]), GROUPS[order])
    assert first_voxel(tmp_path) == (T_OF_A, 1)


@pytest.mark.parametrize(
    ("design", "good", "bad"),
    [(np.c_[GROUPS, np.zeros(6)], [1, -1, 0], [0, 0, 1]), (np.c_[np.ones(6), GROUPS], [0, 1, -1], [0, 1, 0])],
)
def test_a_design_may_lack_rank_but_a_contrast_must_be_estimable(run, tmp_path, design, good, bad):
    said = run(in_a_row(A), design, [good, bad], status=3)
    assert "contrasts.txt, line 2: contrast 2 cannot be estimated" in said
    assert "4 degrees of freedom" in run(in_a_row(A), design, [good])
    assert first_voxel(tmp_path) == (T_OF_A, 1)


def test_a_voxel_without_variance_is_left_out(run, tmp_path):
    said = run(in_a_row([1, 2, 3, 4], [0, 0, 0, 0]), None, None, "-1", "-T")
    assert "1 of 2 voxels is left out: the same in all subjects" in said
    assert first_voxel(tmp_path, 16) == (3.872983, 1)
    assert counts_of(tmp_path / "out_tfce_corrp_tstat1.nii.gz", 16).ravel().tolist() == [1, 16]


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ([1, 2, np.nan, 4, 5, 6], "NaN"),
        ([1, np.inf, 3, 4, 5, 6], "NaN or infinite"),
        ([1, 1, 1, 0, 0, 0], "a perfect fit"),
    ],
)
def test_a_broken_voxel_is_counted_and_leaves_its_neighbour_alone(run, tmp_path, other, reason):
    assert f"1 of 2 voxels is left out: {reason}" in run(
        in_a_row(A, other), GROUPS, [[1, -1]], "-T", "-c", 2, "--quiet"
    )
    assert first_voxel(tmp_path) == (T_OF_A, 1)
    assert load(tmp_path / "out_tstat1.nii.gz").flat[1] == 0
    for kind in ("tfce", "clustere"):
        assert counts_of(tmp_path / f"out_{kind}_corrp_tstat1.nii.gz", 20).ravel().tolist() == [1, 20]


def test_data_without_a_usable_voxel_is_refused(run):
    assert "no voxel is left to test" in run(in_a_row(np.ones(6)), status=3)


def test_a_huge_statistic_has_a_finite_z(run, tmp_path):
    """A t of 50 at 100 degrees of freedom has z = 18.01646. F's tail is twice that of t. A lone z scores z^3 / 3."""
    noise = np.random.default_rng(1).normal(size=101)
    values = stats.zscore(noise, ddof=1) + 50 / np.sqrt(101)
    run(in_a_row(values), None, None, "-1", "--tfce-exact", "-R", "-n", 20, f_tests=[1], dtype="f8")
    assert load(tmp_path / "out_tstat1.nii.gz").item() == pytest.approx(50, rel=1e-6)
    z = np.cbrt(3 * load(tmp_path / "out_tfce_fstat1.nii.gz").item())
    assert stats.norm.isf(stats.norm.sf(z) / 2) == pytest.approx(18.01646, abs=2e-5)


def test_no_p_value_is_zero(run, tmp_path):
    run(smooth_noise(1, 20, (3, 3, 3)) + 50, None, None, "-1", "-n", 100, "-T", "-C", 3, "--uncorrp")
    for name in ("vox_p", "vox_corrp", "tfce_p", "tfce_corrp", "clusterm_corrp"):
        assert (counts_of(tmp_path / f"out_{name}_tstat1.nii.gz", 100) == 1).all()


@pytest.mark.parametrize(("t", "scores"), [([2, 2], [3.771236, 3.771236]), ([2, 1], [2.804738, 0.471405])])
def test_exact_tfce_of_a_line(run, tmp_path, t, scores):
    unit = stats.zscore([1.0, 2, 4, 8], ddof=1)
    run(in_a_row(*(unit + one / 2 for one in (0, *t, 0))), None, None, "-1", "--tfce-exact", "-R", dtype="f8")
    np.testing.assert_allclose(load(tmp_path / "out_tfce_tstat1.nii.gz").ravel(), [0, *scores, 0], atol=3e-6)


def test_the_null_of_f_tfce_starts_with_the_observed_maximum(run, tmp_path):
    run(
        smooth_noise(2, 9, (5, 5, 5)),
        np.eye(3)[np.arange(9) % 3],
        [[1, -1, 0], [0, 1, -1]],
        "-TRN",
        "-n",
        30,
        f_tests=[[1, 1]],
    )
    null = np.loadtxt(tmp_path / "out_tfce_corrp_fstat1.txt", "f4")
    assert null[0] == load(tmp_path / "out_tfce_fstat1.nii.gz").max() > 0


def test_tfce_of_a_map_that_is_nowhere_positive_is_told(run, tmp_path):
    assert "nowhere positive" in run(in_a_row(A), GROUPS, [[-1, 1]], "-T")
    assert load(tmp_path / "out_tfce_corrp_tstat1.nii.gz").item() == 0


@pytest.mark.large
@pytest.mark.parametrize("masked", [True, False])
def test_the_last_voxel_of_over_two_to_the_32_values(voxmill, tmp_path, masked):
    shape, subjects = (256, 256, 256), 258
    header = nibabel.Nifti1Image(np.zeros((1, 1, 1, 1), "u1"), AFFINE).header
    header.set_data_shape((*shape, subjects))
    header["vox_offset"] = 352
    values = np.random.default_rng(3).integers(0, 200, subjects).astype("u1")
    with (tmp_path / "sparse.nii").open("wb") as file:
        header.write_to(file)
        for subject, value in enumerate(values):
            file.seek(352 + (subject + 1) * 256**3 - 1)
            file.write(value.tobytes())
    mask = np.zeros(shape, "u1")
    mask[::51, ::51, ::51] = 1
    save_image(tmp_path / "mask.nii.gz", mask, dtype="u1")
    options = ["--zeros", "data", "--memory", "1G", *["-m", "mask"] * masked]  # one subject's value is 0
    voxmill("permute", "-i", "sparse.nii", "-1", "-x", "-n", 20, "-o", "out", *options)
    t = load(tmp_path / "out_tstat1.nii.gz")
    assert t[-1, -1, -1] == pytest.approx(stats.ttest_1samp(values.astype(float), 0).statistic, rel=1e-5)
    assert np.count_nonzero(t) == 1


# ---- Masks ----


@pytest.mark.parametrize("form", ["0 and 255", "scaled int16", "negative", "NaN outside"])
def test_any_mask_value_but_zero_is_inside(run, tmp_path, form):
    stored = {"0 and 255": np.uint8([255, 0]), "scaled int16": np.int16([7, 4]), "negative": np.float32([-0.5, 0])}
    mask = nibabel.Nifti1Image(stored.get(form, np.float32([1, np.nan])).reshape(2, 1, 1), AFFINE)
    if form == "scaled int16":
        mask.header.set_slope_inter(0.25, -1)
    mask.to_filename(tmp_path / "mask.nii")
    run(in_a_row(A, A**2), GROUPS, [[1, -1]], "-m", "mask.nii")
    assert first_voxel(tmp_path) == (T_OF_A, 1)
    assert load(tmp_path / "out_tstat1.nii.gz").flat[1] == 0
    np.testing.assert_array_equal(nibabel.load(tmp_path / "out_tstat1.nii.gz").affine, AFFINE)


@pytest.mark.parametrize(
    ("mask", "affine", "words"),
    [
        (
            np.ones((2, 1, 1)),
            AFFINE * [-1, 1, 1, 1],
            ["mask.nii is 2x1x1 at 2 mm, RAS", "data.nii is 2x1x1 at 2 mm, LAS"],
        ),
        (np.ones((2, 1, 1)), AFFINE * [1, 1, 1, 2], ["origin 20,-40,-12", "origin 10,-20,-6"]),
        (np.ones((4, 2, 2)), AFFINE, ["4x2x2", "2x1x1", "voxmill resample mask.nii"]),
        (np.zeros((2, 1, 1)), AFFINE, ["no voxel that is not 0"]),
        (np.ones((2, 1, 1, 2)), AFFINE, ["must be one volume"]),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(run, tmp_path, mask, affine, words):
    save_image(tmp_path / "mask.nii", mask, np.r_[affine[:3], [[0, 0, 0, 1]]])
    said = run(in_a_row(A, A**2), GROUPS, [[1, -1]], "-m", "mask.nii", status=3)
    assert all(word in said for word in words), said


# ---- Designs as people save them ----

ROWS = [
    ["1", "0", "0.5"],
    ["1", "0", "-1.25"],
    ["1", "0", "2"],
    ["0", "1", "3.5"],
    ["0", "1", "1e-1"],
    ["0", "1", "-7"],
]


def table(separator=" ", ending="\n", header=None, rows=ROWS):
    return ending.join(separator.join(row) for row in [header, *rows] if row) + ending


HEADER = ["young group", "old", "dose"]
VEST = "/NumWaves\t3\n/NumPoints 6\n/PPheights\t\t1.0e+00 1.0e+00 2\n\n/Matrix\n" + table("\t", "\t\n")
FORMS = {
    "VEST": VEST,
    "VEST from Windows": "\ufeff" + VEST.replace("\n", "\r\n").rstrip(),
    "VEST with commas": VEST.replace(".", ","),
    "BROCCOLI": "NumRegressors 3\nNumSubjects 6\n\n" + table(),
    "BROCCOLI on one line": "NumRegressors 3 NumSubjects 6 " + table(ending=" "),
    "CRLF, a BOM, no final newline": "\ufeff" + table(ending="\r\n").rstrip(),
    "bare CR": table(",", "\r"),
    "aligned": table("   ", "  \n  "),
    "tabs": table("\t", header=HEADER),
    "tabs and blanks": table(" \t").replace("1 \t0", "1 0"),
    "CSV": table(",", header=HEADER),
    "CSV with blanks": table(", "),
    "quoted": table(",", rows=[[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "semicolons": "sep=;\n" + table(";", header=HEADER),
    "semicolons and decimal commas": table(";").replace(".", ","),
    "blanks and decimal commas": table().replace(".", ","),
    "blank lines and empty cells": "\n" + table(",", ",,\n\n,,,\n", HEADER),
    "a title and comments": "My study\n# by group\n" + table(",", header=HEADER),
    "pandas' index": table(",", header=["", *HEADER], rows=[[str(i), *row] for i, row in enumerate(ROWS)]),
    "UTF-16": table("\t", "\r\n", HEADER).encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + VEST).encode("utf-16-be"),
}


@pytest.fixture
def with_design(voxmill, tmp_path):
    def permute(text, *flags, contrasts="1 -1 0\n", status=0):
        save_study(tmp_path, in_a_row(A))
        (tmp_path / "design").write_bytes(text if isinstance(text, bytes) else text.encode())
        (tmp_path / "contrasts").write_text(contrasts)
        return voxmill(
            "permute", "-i", "data", "-d", "design", "-t", "contrasts", "-o", "out", *flags, status=status
        ).stderr

    return permute


@pytest.mark.parametrize("form", FORMS)
def test_a_design_reads_the_same_however_it_was_saved(with_design, tmp_path, form):
    with_design(FORMS[form])
    expected = statistic(in_a_row(A), np.array(ROWS, float), [1, -1, 0])
    np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(rows=ROWS[:5]), "design has 5 rows, but data.nii holds 6 subjects"),
        (table().replace("0 1 3.5", "0 1"), "design, line 4: this row has 2 cells, but line 1 has 3"),
        (table(",", "\r\n\r\n").replace("3.5", ""), "line 7: column 3 is empty"),
        (table().replace("0 1 3.5", "#N/A 1 3.5"), "line 4: column 1 is '#N/A'"),
        (table(",").replace("0,1,3.5", "0,,3.5"), "line 4: column 2 is empty"),
        (table(",", header=HEADER).replace("3.5", "NaN"), "line 5: column 3 is 'NaN', which is not a plain number"),
        (table().replace("1 0 0.5", "1 O 0.5"), "line 1: column 2 is 'O'"),
        (table(",", header=["sex", *HEADER], rows=[["F", *row] for row in ROWS]), "line 2: column 1 is 'F'"),
        (table(";").replace("3.5", "3,5"), "line 4: a number has a comma, but one in line 1 has a point"),
        (table(";").replace("3.5", "3,500"), "line 4: the comma in '3,500' may separate decimals or thousands"),
        (table().replace("3.5", "1e999"), "line 4: column 3 is 1e999, but the limit"),
        (VEST.replace("Points 6", "Points 7"), "line 5: the header states 7 rows of 3 numbers, but 18 numbers follow"),
        (VEST.replace("Waves\t3", "Waves 2"), "the header states 6 rows of 2 numbers, but 18"),
        (VEST.replace("/NumPoints 6", ""), "/NumPoints or /NumContrasts must come before /Matrix"),
        (VEST.replace("/Matrix", ""), "ends before its /Matrix"),
        ("NumRegressors three\n", "line 1: NumRegressors must be followed by a whole number"),
        ("\n\n", "design is empty"),
        (b"PK\3\4\0\0", "design is not text"),
        (table(rows=[row[:2] for row in ROWS]), "a contrast has 3 numbers, but design has 2 columns"),
    ],
)
def test_a_bad_design_is_refused_with_its_line_and_cause(with_design, text, message):
    assert message in with_design(text, status=3)


def test_further_rows_of_a_vest_file_are_refused(with_design):
    assert "states 6 rows of 3 numbers, but 21 numbers follow" in with_design(VEST + "1 1 1\n", status=3)


@pytest.mark.parametrize(
    ("contrasts", "message"),
    [
        (
            "/ContrastName1\t\n/ContrastName2\ta > b \n/NumWaves 3\n/NumPoints 2\n/Matrix\n1 -1 0\n0 0 0",
            "line 7: contrast 2 (a > b) is all zeros",
        ),
        ("name,young group,old,dose\nnothing,0,0,0\n", "line 2: contrast 1 (nothing) is all zeros"),
        ("old,young,dose\n1,-1,0\n", "column 2 of contrasts is 'young', but design has no column of that name"),
    ],
)
def test_a_bad_contrast_is_refused_by_name(with_design, contrasts, message):
    assert message in with_design(table(",", header=HEADER), contrasts=contrasts, status=3)


# ---- Many files ----


@pytest.fixture
def subjects(tmp_path):
    """A's subjects as files, named so that text and numbers sort differently."""
    names = [f"sub {number}.nii.gz" for number in (1, 2, 3, 10, 11, 12)]
    (tmp_path / "study").mkdir()
    for name, value in zip(names, A, strict=True):
        save_image(tmp_path / "study" / name, [[[value]]])
    rows = [f"{name},{a:g},{b:g}\n" for name, (a, b) in zip(names, GROUPS, strict=True)]
    (tmp_path / "study" / "named.csv").write_text("File,a,b\n" + "".join(rows))
    save_study(tmp_path, in_a_row(A), GROUPS, [[1, -1]])
    return [f"study/{name}" for name in names]


REST = "-t", "contrasts.txt", "-o", "out", "-x", "--report", "report.json"


@pytest.mark.parametrize("given", ["none", "in another order", "in order"])
def test_rows_are_paired_with_their_images_and_the_report_says_how(voxmill, tmp_path, subjects, given):
    inputs = {"none": [], "in another order": ["-i", *sorted(subjects)], "in order": ["-i", *subjects]}[given]
    said = voxmill("permute", *inputs, "-d", "design.txt" if given == "in order" else "study/named.csv", *REST).stderr
    assert "warning" not in said
    assert first_voxel(tmp_path) == (T_OF_A, 1)
    pairing = json.loads((tmp_path / "report.json").read_text())["parameters"][0]["subjects"]
    assert [(entry["row"], entry["file"]) for entry in pairing] == list(enumerate(subjects, 1))


def test_names_sorted_as_text_are_refused_where_the_order_matters(voxmill, tmp_path, subjects):
    study = "permute", "-i", *sorted(subjects), "-d", "design.txt", *REST, "--force"
    assert "study/sub 12.nii.gz comes before study/sub 2.nii.gz" in voxmill(*study, status=2).stderr
    voxmill(*study, "--as-given")
    voxmill("permute", "-i", *sorted(subjects), "-1", "-o", "mean")
    voxmill("permute", "-i", *(subjects[i] for i in (3, 2, 1, 0, 4, 5)), *study[8:])
    save_study(tmp_path, in_a_row(A), np.ones(6), [1])
    voxmill(*study)


def test_an_image_that_comes_twice_is_refused_under_any_name(voxmill, subjects):
    study = "permute", "-i", *subjects[:5], f"./{subjects[0]}", "-d", "design.txt", *REST
    assert "used twice, as image 1 and image 6" in voxmill(*study, status=2).stderr
    voxmill(*study, "--as-given")


def test_a_named_image_that_is_missing_is_refused_with_its_line(voxmill, tmp_path, subjects):
    (tmp_path / subjects[2]).rename(tmp_path / "other.nii.gz")
    assert "named.csv, line 4: cannot open" in voxmill("permute", "-d", "study/named.csv", *REST, status=3).stderr
    subjects[2] = "other.nii.gz"
    said = voxmill("permute", "-i", *subjects, "-d", "study/named.csv", *REST, status=3).stderr
    assert "line 4: sub 3.nii.gz is none of the images" in said


def test_a_warning_about_every_file_is_given_once(voxmill, tmp_path):
    for number, value in enumerate(A):
        nibabel.AnalyzeImage(np.float32([[[value]]]), np.eye(4)).to_filename(tmp_path / f"{number}.hdr")
    said = voxmill("permute", "-i", *range(6), "-1", "-x", "-o", "out").stderr
    assert said.count("is Analyze") == 1
    assert "the same holds for 5 more of the 6 files" in said


def test_every_subjects_grid_is_checked(voxmill, tmp_path, subjects):
    for number, name in enumerate(subjects):
        save_image(tmp_path / name, [[[number]], [[3]]], AFFINE * [1 + (number == 5), 1, 1, 1])
    said = voxmill("permute", "-i", *subjects, "-d", "design.txt", *REST, status=3).stderr
    assert "sub 12.nii.gz is 2x1x1 at 4x2x2 mm" in said
    assert "sub 1.nii.gz is 2x1x1 at 2 mm" in said


# ---- Mistakes ----


@pytest.mark.parametrize(
    ("design", "contrasts", "tables", "flags", "status", "message"),
    [
        (np.eye(6), [np.eye(6)[0]], {}, [], 3, "leaves no degrees of freedom"),
        (GROUPS, [[1, 0]], {}, ["-D"], 3, "once -D has removed the means"),
        (GROUPS, [[1, -1]], {"f_tests": [[1, 1]]}, [], 3, "an F-test has 2 numbers, but contrasts.txt has 1"),
        (GROUPS, [[1, -1]], {"f_tests": [[2]]}, [], 3, "F-test 1 must have a 1"),
        (GROUPS, [[1, -1]], {"blocks": [1, 1, 2]}, [], 3, "3 rows of 1, but there are 6 subjects"),
        (GROUPS, [[1, -1]], {"blocks": [1, 1, 1, 2, 2, 2]}, [], 3, "no shuffle changes tstat1"),
        (GROUPS, [[1, -1]], {"blocks": [1, 1, 2, 2, 2, 2]}, ["--permuteBlocks"], 3, "blocks of one size"),
        (
            GROUPS,
            [[1, -1]],
            {"shuffle_file": [[1, 2, 3, 4, 5, 5]]},
            [],
            3,
            "line 1: a shuffle must hold each of 1 to 6",
        ),
        (GROUPS, [[1, 1]], {"shuffle_file": [[1, 2, 3, 4, 5, 6]]}, [], 3, "flips no signs"),
        (GROUPS, [[1, -1], [1, 1]], {}, ["--across-contrasts"], 2, "one flips signs and the other permutes"),
        (GROUPS, [[1, -1]], {"f_tests": [[1]]}, ["--across-contrasts", "-C", 2, "-S", 4], 2, "no common scale"),
        (GROUPS, None, {}, [], 2, "needs contrasts"),
        (None, None, {}, [], 2, "give -d and -t"),
        (GROUPS, [[1, -1]], {}, ["--fonly"], 2, "needs F-tests"),
        (GROUPS, [[1, -1]], {}, ["-c", "2,3"], 2, "decimals take a point"),
        (GROUPS, [[1, -1]], {}, ["-c", -1], 2, "above 0"),
        (GROUPS, [[1, -1]], {}, ["-n"], 2, "-n needs a value"),
        (GROUPS, [[1, -1]], {}, ["-n", 1e8], 2, "from 0 to 10000000"),
        (GROUPS, [[1, -1]], {}, ["--two-side"], 2, "Did you mean two-sided?"),
        (GROUPS, [[1, -1]], {}, ["stray.nii"], 2, "'stray.nii' belongs to no flag"),
        (GROUPS, [[1, -1]], {}, ["--tfce-exact", "--tfce_D=1"], 2, "Keep one"),
    ],
)
def test_mistakes_are_refused(run, design, contrasts, tables, flags, status, message):
    assert message in run(in_a_row(A), design, contrasts, *flags, status=status, **tables)


@pytest.mark.parametrize(
    ("design", "contrasts", "flags", "message"),
    [
        (A[::-1] ** 2, [1], [], "has no intercept"),
        (GROUPS, [[1, 0]], [], "Sign flips (-1) test it fully"),
        (GROUPS, [[1, -1]], ["-n", 10], "no p-value of tstat1 can be as low as 0.05"),
        (GROUPS, [[1, -1]], ["--tfce_H=3"], "--tfce_H has no effect without -T"),
        (np.c_[GROUPS, 1 + 1e-8 * A**3], [[1, -1, 0]], [], "nearly depend"),
    ],
)
def test_doubtful_designs_get_a_warning(run, design, contrasts, flags, message):
    assert message in run(in_a_row(A), design, contrasts, *flags, "--quiet")
