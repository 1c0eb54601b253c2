"""Designs, contrasts and blocks with the row names and column numbers that pandas and R add."""

import csv
import json

import numpy as np
import pandas
import pytest

from studies import load, read_shuffles, save_study, smooth_noise, statistic

DATA = smooth_noise(1, 8, (3, 2, 2))
AGES = [4.051, 5.801, 2.583, 5.792, 3.117, 4.444, 6.209, 3.876]
DESIGN = pandas.DataFrame({"control": [1, 0] * 4, "patient": [0, 1] * 4, "age": AGES})
CONTRAST = pandas.DataFrame([[-1, 1, 0]], columns=DESIGN.columns)
SHUFFLED = [5, 2, 7, 0, 3, 1, 6, 4]
PLAIN, NAMED = DESIGN.to_csv(index=False), CONTRAST.to_csv(index=False)


def write_table(frame):
    """As R's function of that name."""
    return frame.rename(index=str).to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC)


def with_column(name, values):
    return pandas.concat([pandas.Series(values, name=name), DESIGN], axis=1).to_csv(index=False)


@pytest.fixture
def permute(voxmill, tmp_path):
    def run(design, contrasts, *flags, status=0):
        save_study(tmp_path, DATA)
        (tmp_path / "d.csv").write_text(design)
        (tmp_path / "c.csv").write_text(contrasts)
        files = "-i", "data", "-d", "d.csv", "-t", "c.csv", "-o", "out"
        return voxmill("permute", *files, "-n", 20, *flags, status=status).stderr

    return run


def check_t(folder, design=DESIGN, weights=(-1, 1, 0)):
    assert len(list(folder.glob("out_tstat*"))) == 1
    expected = statistic(DATA, design, list(weights))
    np.testing.assert_allclose(load(folder / "out_tstat1.nii.gz"), expected, rtol=1e-4, atol=1e-5)


DESIGNS = {
    "a sorted index": DESIGN.set_axis(SHUFFLED).to_csv(),
    "an index of text": DESIGN.rename(index="sub-{}".format).to_csv(),
    "an index of fractions": DESIGN.set_axis(np.divide(SHUFFLED, 4)).to_csv(),
    "write.table": write_table(DESIGN.set_axis(SHUFFLED)),
    "read back by pandas": with_column("Unnamed: 0", np.multiply(SHUFFLED, 3)),
    "read back by R": with_column("X", np.add(SHUFFLED, 1)),
    "subject numbers": with_column("Subject_ID", np.add(SHUFFLED, 101)),
    "numbered columns": pandas.DataFrame(DESIGN.to_numpy()).to_csv(),
    "numbered columns, no index": pandas.DataFrame(DESIGN.to_numpy()).to_csv(index=False),
    "tabs and three decimals": DESIGN.to_csv(index=False, sep="\t"),
}
CONTRASTS = {
    "write.csv": CONTRAST.set_axis(["more"]).to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "write.table": write_table(CONTRAST),
    "read back by pandas": "Unnamed: 0,patient,control\n0,1,-1\n",
    "numbered columns": pandas.DataFrame([[-1, 1, 0]]).to_csv(),
    "numbered columns, no index": pandas.DataFrame([[-1.0, 1, 0]]).to_csv(index=False),
}


@pytest.mark.parametrize("kind", DESIGNS)
def test_an_index_is_no_covariate(permute, tmp_path, kind):
    permute(DESIGNS[kind], NAMED)
    check_t(tmp_path)


@pytest.mark.parametrize("kind", CONTRASTS)
def test_an_index_or_a_header_is_no_contrast(permute, tmp_path, kind):
    permute(PLAIN, CONTRASTS[kind])
    check_t(tmp_path)


def test_row_names_are_the_titles_of_contrasts(permute, tmp_path):
    permute(PLAIN, write_table(CONTRAST.set_axis(["patients > controls"])), "--report", "report.json")
    assert "patients > controls" in str(json.loads((tmp_path / "report.json").read_text()))


@pytest.mark.parametrize(("name", "values"), [("order", SHUFFLED), ("subject", np.arange(8) // 2)])
def test_a_column_that_may_be_an_index_needs_a_weight(permute, tmp_path, name, values):
    assert f"'{name}' of d.csv may only number" in permute(with_column(name, values), NAMED, status=3)
    permute(with_column(name, values), f"control,patient,{name}\n-1,1,0\n")
    check_t(tmp_path, np.c_[DESIGN, values], [-1, 1, 0, 0])


def test_the_columns_that_weigh_0_are_listed(permute):
    assert "does not name: 'age'" in permute(PLAIN, "patient,control\n1,-1\n")


def test_names_that_go_by_position_are_listed(permute):
    said = permute(DESIGN.to_csv(index=False, header=False), "patient,control,age\n1,-1,0\n")
    assert "'patient' is column 1, 'control' is column 2" in said


def test_a_row_that_may_be_a_header_or_a_contrast_is_refused(permute, tmp_path):
    assert "may be pandas' header" in permute(PLAIN, "0,1,2\n-1,1,0\n", status=3)
    permute(PLAIN, "0.0,1,2\n-1,1,0\n")
    assert len(list(tmp_path.glob("out_tstat*"))) == 2


def test_0_1_is_a_subject_or_a_contrast(permute, tmp_path):
    assert "has 9 rows" in permute("0,1\n" + 4 * "1,0\n0,1\n", "1,-1\n", status=3)
    permute(4 * "0,1\n1,0\n", "0,1\n1,-1\n")
    assert len(list(tmp_path.glob("out_tstat*"))) == 2


def test_blocks_may_be_a_saved_series(permute, tmp_path):
    blocks = np.arange(8) // 4
    pandas.Series(blocks).to_csv(tmp_path / "e.csv")
    permute(PLAIN, NAMED, "-e", "e.csv", "-P")
    assert (blocks[read_shuffles(tmp_path / "out_perm_tstat1.txt").astype(int) - 1] == blocks).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (write_table(pandas.DataFrame({"label": [2, 1], "v": [2.5, 1.5]})), [1.5, 2.5]),
        ("label\tv\n1\t4.051\n2\t0\n", [4.051, 0]),
        ("label;v\n1;4.051\n2;1234\n", [4.051, 1234]),
    ],
)
def test_paint_reads_the_tables_that_scripts_write(cpu, tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text)
    painted = cpu.apply("paint", cpu.wrap(np.uint8([[[1, 2]]])), table=tmp_path / "t.csv", column="v").read()
    np.testing.assert_array_equal(painted.ravel(), np.float32(expected))
