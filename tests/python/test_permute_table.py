"""Studies from a table of participants, against designs that are coded by hand."""

import json

import numpy as np
import pandas as pd
import pytest

from studies import AFFINE, load, save_image, save_subjects, smooth_noise, statistic

RNG = np.random.default_rng(3)
TABLE = pd.DataFrame(
    {
        "participant_id": [f"sub-{number}" for number in range(1, 19)],
        "group": ["patient", "control"] * 9,
        "site": np.repeat(["Zürich", "Oslo, east", "Bern"], 6),
        "age": RNG.uniform(20, 60, 18).round(1),
        "family": [f"f{number}" for number in (1, 1, 2, 2, 3, 3, 4, 4, *range(5, 15))],
    }
)
DATA = smooth_noise(1, 18, (5, 4, 3))
PATTERN = "-i", "{participant_id}_fa.nii"
MODEL = "--model", "group + age + site", "--test", "group: patient - control"


@pytest.fixture
def run(voxmill, tmp_path):
    for name, volume in zip(TABLE.participant_id, DATA, strict=True):
        save_image(tmp_path / f"{name}_fa.nii", volume)

    def permute(table, *line, status=0, sep="\t", **saving):
        table.to_csv(tmp_path / "table.tsv", sep=sep, index=False, na_rep="n/a", **saving)
        return voxmill("permute", "--table", "table.tsv", "-o", "out", "-n", 30, "--force", *line, status=status).stderr

    return permute


def agrees(path, columns, contrast, rows=slice(None)):
    expected = statistic(DATA[rows], np.column_stack(columns).astype(float)[rows], contrast)
    np.testing.assert_allclose(load(path), expected, rtol=1e-4, atol=1e-5)


def test_tests_go_by_name(run, tmp_path):
    tests = "site", "-age", "site: Bern - Zürich/2 - Oslo, east/2"
    said = run(TABLE, *PATTERN, *MODEL, *(f"--test={test}" for test in tests))
    assert "control (9), patient (9)" in said and "fstat1 is site" in said
    columns = TABLE.group == "patient", TABLE.age, *(TABLE.site == site for site in TABLE.site.unique())
    agrees(tmp_path / "out_tstat1.nii.gz", columns, [1, 0, 0, 0, 0])
    agrees(tmp_path / "out_tstat2.nii.gz", columns, [0, -1, 0, 0, 0])
    agrees(tmp_path / "out_tstat3.nii.gz", columns, [0, 0, -0.5, -0.5, 1])
    agrees(tmp_path / "out_fstat1.nii.gz", columns, [[0, 0, 1, -1, 0], [0, 0, 0, 1, -1]])
    design = pd.read_csv(tmp_path / "out_design.csv")
    assert list(design) == ["file", "intercept", "group[control]", "age", "site[Bern]", "site[Oslo, east]"]
    assert (tmp_path / "out_design.png").exists() and not (tmp_path / "out_tstat4.nii.gz").exists()


def test_terms_with_commas_are_tested_together(run, tmp_path):
    run(TABLE, *PATTERN, "--model", "group * age + site", "--test", "group , age:group", "--test", "age,site")
    age, sign = TABLE.age - TABLE.age.mean(), np.where(TABLE.group == "patient", 1, -1)
    columns = np.ones(18), sign, sign * age, age, TABLE.site == "Bern", TABLE.site == "Zürich"
    agrees(tmp_path / "out_fstat1.nii.gz", columns, np.eye(6)[1:3])
    agrees(tmp_path / "out_fstat2.nii.gz", columns, np.eye(6)[3:])


def test_a_difference_whose_weights_do_not_cancel_gets_a_warning(run):
    line = *PATTERN, "--model", "site", "--test"
    assert "sum to -1" in run(TABLE, *line, "site: Bern - Zürich - Oslo, east")
    assert "sum to" not in run(TABLE, *line, "site: Bern - Zürich/3 - 2/3*Oslo, east; site: Bern + Zürich")


def test_main_effects_beside_interactions_are_at_the_means(run, tmp_path):
    tests = "group: patient - control; group:age: patient - control; age; mean"
    run(TABLE, *PATTERN, "--model", "group * age", "--test", tests)
    patient, age = TABLE.group == "patient", TABLE.age - TABLE.age.mean()
    for number, contrast in enumerate(([1, -1, 0, 0], [0, 0, 1, -1], [0, 0, 1, 1], [1, 1, 0, 0]), 1):
        agrees(tmp_path / f"out_tstat{number}.nii.gz", (patient, ~patient, patient * age, ~patient * age), contrast)


@pytest.mark.parametrize("images", ["pattern", "names", "frames"])
def test_rows_with_a_missing_value_are_left_out(run, tmp_path, images):
    save_subjects(tmp_path / "all.nii", DATA)
    table = TABLE.assign(age=TABLE.age.where(~TABLE.index.isin([0, 7])), unused=np.nan)
    given = {"pattern": PATTERN, "names": ["-i", *sorted(tmp_path.glob("sub-*"))], "frames": ["-i", "all.nii"]}
    assert "line 9: sub-8 has no age" in run(table, *given[images], "--model", "age", "--test", "age")
    agrees(tmp_path / "out_tstat1.nii.gz", (TABLE.age, np.ones(18)), [1, 0], table.age.notna().to_numpy())


@pytest.mark.parametrize("images", ["pattern", "names", "frames"])
@pytest.mark.usefixtures("run")
def test_mirrored_images_are_matched_in_every_part(voxmill, tmp_path, images):
    mirrored = AFFINE @ [[-1, 0, 0, 4], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    save_image(tmp_path / "sub-3_fa.nii", DATA[2, ::-1], mirrored)
    save_subjects(tmp_path / "first.nii", DATA[:5])
    save_subjects(tmp_path / "rest.nii", DATA[5:, ::-1], affine=mirrored)
    TABLE.assign(age=TABLE.age.where(TABLE.index != 7)).to_csv(tmp_path / "table.csv", index=False)
    given = {"pattern": PATTERN[1:], "names": sorted(tmp_path.glob("sub-*")), "frames": ["first.nii", "rest.nii"]}
    job = "permute", "-i", *given[images], "--table", "table.csv", "--model", "age", "--test", "age", "-n", 30
    for part in range(2):
        assert "is stored as" in voxmill(*job, "-o", "out", "--part", f"{part}/2").stderr
    voxmill("finish", "out")
    agrees(tmp_path / "out_tstat1.nii.gz", (TABLE.age, np.ones(18)), [1, 0], TABLE.index != 7)


def test_spreadsheets_and_data_frames_give_the_same_maps(run, vx, tmp_path):
    run(TABLE, *PATTERN, *MODEL)
    expected = load(tmp_path / "out_vox_corrp_tstat1.nii.gz")
    for saving in (
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"},
        {"encoding": "utf-16", "lineterminator": "\r\n"},
    ):
        run(TABLE.rename(columns=str.title), *PATTERN, *MODEL, **saving)
        assert np.array_equal(load(tmp_path / "out_vox_corrp_tstat1.nii.gz"), expected)
    table = TABLE.set_index("participant_id")
    vx.permute(tmp_path / PATTERN[1], tmp_path / "own", table=table, model=MODEL[1], test=[MODEL[3]], shuffles=30)
    assert np.array_equal(load(tmp_path / "own_vox_corrp_tstat1.nii.gz"), expected)


def test_families_and_blocks_may_be_columns(run, tmp_path):
    line = *PATTERN, "--model", "age", "--test", "age", "-P", "--report", "report.json"
    run(TABLE, *line, "--families", "family")
    rows = np.loadtxt(tmp_path / "out_perm_tstat1.txt", int) - 1
    assert (rows[:, 0:8:2] // 2 == rows[:, 1:8:2] // 2).all() and rows[:, :8].max() == 7
    assert f'"possible_shuffles": {24 * 16 * 3628800}' in json.dumps(json.loads((tmp_path / "report.json").read_text()))
    run(TABLE, *line, "--blocks", "site")
    assert ((np.loadtxt(tmp_path / "out_perm_tstat1.txt", int) - 1) // 6 == np.arange(18) // 6).all()


@pytest.mark.parametrize(
    ("change", "model", "test", "words"),
    [
        ({"group": ["Patient", *TABLE.group[1:]]}, "group", "group", "only by case or blanks"),
        ({"age": ["89+", *TABLE.age[1:]]}, "age", "age", "line 2: age is '89+'"),
        ({"site": np.repeat([1, 2, 3], 6)}, "site", "site", "factor(site)"),
        ({"site": TABLE.group}, "group + site", "group", "cannot be estimated"),
        ({"participant_id": "sub-1"}, "age", "age", "used twice"),
        ({"age": [-999, *TABLE.age[1:]]}, "age", "age", "missing value"),
        ({"site": ["1.1", "1.10", "2"] * 6}, "factor(site)", "site", "one number"),
        ({"age": [f"2021-03-{day:02}" for day in range(1, 19)]}, "group + age", "group", "a date as a count of days"),
        ({"age": [f"{row % 10}%" for row in range(18)]}, "group + age", "group", "text such as '0%', with 10"),
        ({}, "group + age", "age, site", "names no term"),
        ({}, "group + age", "age, group: patient", "names no term"),
        ({}, "age + age:age", "age", "by itself"),
        ({}, "group + agee", "group", "'agee'"),
        ({}, "group - 1", "group", "always has an intercept"),
        ({}, "log(age)", "age", "column of its own"),
        ({}, "group:age", "age", "not all terms below"),
        ({}, "group", "age", "names no term"),
        ({}, "group", "group: patient - contrl", "contrl"),
    ],
)
def test_mistakes_are_named(run, tmp_path, change, model, test, words):
    assert words in run(TABLE.assign(**change), *PATTERN, "--model", model, "--test", test, status=None)
    assert not list(tmp_path.glob("out*"))


def test_any_column_that_names_the_images_pairs_them(run, vx, tmp_path):
    images = sorted(tmp_path.glob("sub-*"), reverse=True)
    run(TABLE.rename(columns={"participant_id": "code"}), "-i", *images, "--model", "age", "--test", "age")
    table = TABLE.set_index("participant_id").rename_axis(None)
    vx.permute(images, tmp_path / "own", table=table, model="age", test="age", blocks="site", shuffles=30)
    for root in "out", "own":
        agrees(tmp_path / f"{root}_tstat1.nii.gz", (TABLE.age, np.ones(18)), [1, 0])
    with pytest.raises(vx.UsageError, match=r"factor\(dose\)"):
        vx.permute(images, table=table.assign(dose=pd.Categorical([1, 2, 3] * 6)), model="dose", test="dose")


STEPS = np.random.default_rng(4).permutation(100)[:18]
PATIENT = (TABLE.group == "patient").to_numpy(int)


@pytest.mark.parametrize("start", [1_700_000_000_000, 10**14])
def test_a_timestamp_in_a_table_gives_the_bits_of_its_small_part(run, tmp_path, start):
    line = *PATTERN, "--model", "group * time", "--test", "group: patient - control; time", "--extension", ".nii"
    run(TABLE.assign(time=STEPS), *line)
    expected = {path: path.read_bytes() for path in tmp_path.glob("out_*stat?.nii")}
    run(TABLE.assign(time=start + STEPS), *line)
    assert len(expected) == 4 and all(path.read_bytes() == content for path, content in expected.items())


def test_numbers_of_too_many_digits_are_a_factor_only_if_stated(run):
    table, line = TABLE.assign(time=17 * 10**14 + STEPS % 3), (*PATTERN, *MODEL[2:], "--model")
    assert "holds only 15 digits" in run(table, *line, "group + time", status=3)
    assert "time is a factor with 3 levels" in run(table, *line, "group + factor(time)")


def with_design(voxmill, folder, columns, contrasts, *line, status=0):
    save_subjects(folder / "data.nii", DATA)
    np.savetxt(folder / "x.txt", np.column_stack(columns), "%d")
    np.savetxt(folder / "c.txt", contrasts)
    line = "-i", "data.nii", "-d", "x.txt", "-t", "c.txt", "-o", "out", "-n", 30, "--force", *line
    return voxmill("permute", *line, status=status).stderr


@pytest.mark.parametrize(
    ("start", "step", "flags"), [(20_240_101, 1, []), (1_700_000_000_000, 1000, []), (10**14, 1, ["-D"])]
)
def test_a_date_in_a_design_file_is_not_taken_for_the_intercept(voxmill, tmp_path, start, step, flags):
    with_design(voxmill, tmp_path, (PATIENT, STEPS), np.eye(2), *flags)
    expected = {path: load(path) for path in tmp_path.glob("out_vox_corrp_*.nii.gz")}
    with_design(voxmill, tmp_path, (PATIENT, start + step * STEPS), np.eye(2), *flags)
    for number in 1, 2:
        agrees(tmp_path / f"out_tstat{number}.nii.gz", (np.ones(18), PATIENT, STEPS), np.eye(3)[number])
    assert len(expected) == 2 and all((load(path) == p).all() for path, p in expected.items())


@pytest.mark.parametrize(
    ("columns", "flags", "words"),
    [
        ((PATIENT, 17 * 10**11 + STEPS), [], "column 2 of x.txt varies too little"),
        ((PATIENT, 1 - PATIENT, 17 * 10**11 + STEPS), [], f"Subtract {17 * 10**11 + STEPS.min()} from"),
        ((PATIENT, 1 - PATIENT, 17 * 10**11 + 10**7 * PATIENT + STEPS // 10), [], "varies too little"),
        ((PATIENT, 1 - PATIENT, PATIENT * (17 * 10**11 + STEPS)), [], "varies too little"),
        ((PATIENT, 17 * 10**17 + STEPS), ["-D"], "a double does not hold"),
    ],
)
def test_a_nuisance_that_rounding_would_lose_is_refused(voxmill, tmp_path, columns, flags, words):
    assert words in with_design(voxmill, tmp_path, columns, np.eye(len(columns))[:1], *flags, status=3)
