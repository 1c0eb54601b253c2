"""Studies from a table of participants, against designs that are coded by hand."""

import json

import numpy as np
import pandas as pd
import pytest

from studies import load, save_image, save_subjects, smooth_noise, statistic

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
