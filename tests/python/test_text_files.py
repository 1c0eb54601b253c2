"""What all text files share: encodings, separators, decimals and signs."""

import json

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from binding import VoxmillError
from studies import A, in_a_row, load, save_study, statistic

MINUS = "\N{MINUS SIGN}"
NO_BREAK = "\N{NO-BREAK SPACE}"
LABELS = np.array([[[1, 2, 3, 0]]], np.uint32)
IMAGE = np.random.default_rng(1).random((3, 5, 7), np.float32)
DESIGN = np.c_[[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], [0.5, -1.25, 2, 3.5, 0.125, -7]]


def text_of(rows, header=""):
    return header + "".join(",".join(f"{value:g}" for value in row) + "\n" for row in rows)


@pytest.fixture
def save(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def paint(cpu, save):
    def run(text, labels=LABELS):
        return cpu.apply("paint", cpu.wrap(labels), table=save("t.csv", text), column="v").read().ravel()

    return run


@pytest.fixture
def permute(voxmill, save, tmp_path):
    def run(design, contrasts="1,-1,0\n", status=0):
        save_study(tmp_path, in_a_row(A))
        files = "-d", save("d.csv", design), "-t", save("c.csv", contrasts)
        return voxmill("permute", "-i", "data", *files, "-o", "out", "--force", status=status).stderr

    return run


@pytest.fixture
def sidecar(voxmill, save, tmp_path):
    def run(text, status=0):
        nibabel.save(nibabel.Nifti1Image(1 + IMAGE.T, np.diag([1, 1, 2, 1.0])), tmp_path / "a.nii")
        save("a.json", text)
        return voxmill("reconstruct", "-i", "a.nii", "-o", "out.nii", "--dry-run", status=status).stderr

    return run


def assert_t_of_design(folder):
    expected = statistic(in_a_row(A), DESIGN, [1, -1, 0])
    np.testing.assert_allclose(load(folder / "out_tstat1.nii.gz"), expected, rtol=1e-6)


SAVINGS = {
    "UTF-16": lambda text: ("\ufeff" + text.replace(",", "\t").replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "a Unicode minus": lambda text: text.replace("-", MINUS),
    "a dash": lambda text: text.replace("-", "\N{EN DASH}"),
    "semicolons and decimal commas": lambda text: "sep=;\r" + text.replace(",", ";").replace(".", ","),
    "blanks and decimal commas": lambda text: text.replace(",", "  ").replace(".", ","),
    "no-break spaces between": lambda text: text.replace(",", NO_BREAK),
    "no-break spaces around": lambda text: text.replace(",", f"{NO_BREAK},{NO_BREAK}"),
    "comments": lambda text: '# 5" wide, "or so\n' + text + "# 1 2 3 4 5 6 7 8 9\n",
    "a code fence": lambda text: f"```csv\n{text}```\n",
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_table_is_read_by_the_same_rules(cpu, paint, permute, save, tmp_path, saving):
    saved = SAVINGS[saving]
    np.testing.assert_array_equal(paint(saved("label,v\n1,-1.5\n2,25e-2\n3,1.125\n")), [-1.5, 0.25, 1.125, 0])
    permute(saved(text_of(DESIGN, "größe,b,c\n")), saved("1,-1,0\n"))
    assert_t_of_design(tmp_path)
    matrix = save("m.txt", saved("1.0,0,0,2\n0,1,0,-1\n0,0,1,0\n"))
    moved = cpu.apply("affine", cpu.wrap(IMAGE), transform=matrix).read()
    np.testing.assert_array_equal(moved, ndimage.shift(IMAGE, (0, 1, -2), order=0))


def test_bytes_that_are_not_utf8_are_refused_with_their_line(cpu, paint, permute, sidecar, save):
    text, cause = "\r\n\r\n# größe\r\n".encode("cp1252"), "line 3: the byte 0xF6 is not valid UTF-8. Save"
    assert cause in permute(text, status=3)
    assert cause in sidecar(text, status=3)
    with pytest.raises(VoxmillError, match=cause):
        cpu.apply("affine", cpu.wrap(IMAGE), transform=save("m.txt", text))
    rows = "label,v,note\n" + "".join(f"{n},0.5,é\r\n" for n in range(1, 9001))
    with pytest.raises(VoxmillError, match="line 9002: the byte 0xE9"):
        paint(rows.encode() + b"9001,1,\xe9")
    with pytest.raises(VoxmillError, match=r"line 9001: .* not valid UTF-16"):
        paint(rows.strip().encode("utf-16")[:-1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_characters_and_line_ends_may_straddle_the_blocks_that_are_read(paint, encoding):
    """Rows of an odd length put every part of a row at some block's end; one row is longer than many blocks."""
    rows = [f'{n:05},"😀\r\n€ab",{n:05}\r\n' for n in range(1, 20_001)]
    rows[7] = f"8,{'é' * 100_000},8\r\n"
    labels = np.arange(1, 20_001, dtype=np.uint32).reshape(1, 100, -1)
    text = "label,note,v\r\n" + "".join(rows)
    np.testing.assert_array_equal(paint(text.encode(encoding), labels), labels.ravel())
    with pytest.raises(VoxmillError, match="line 40001: v is 'x'"):
        paint((text + "20001,,x").encode(encoding), labels)


def test_numbers_are_rounded_as_python_rounds_them(paint):
    rng = np.random.default_rng(2)
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-8, 12, 3000)
    cells = [f"{value:.{rng.integers(0, 20)}{rng.choice(list('feg'))}}" for value in values]
    cells += ["+.5", "5.", "-inf", "Infinity", "-nan", "1E+03"]
    labels = np.arange(1, len(cells) + 1, dtype=np.uint32).reshape(1, 1, -1)
    painted = paint("label,v\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells, 1)), labels)
    np.testing.assert_array_equal(painted, np.float32([float(cell) for cell in cells]))


@pytest.mark.parametrize(
    "text",
    [
        "# label,v\n1,5\n2,6\n3,7\n",
        "# columns: x,label\nlabel,v\n1,5\n#2,9\n2,6\n3,7\n",
        "colour,label,v\n#ff0000,1,5\n#00ff00,2,6\n# a note\nblue,3,7\n",
        "label\tv\tbox\n1\t5\t0 1 2\n2\t6\t0 1 2\n3\t7\t0 1 2\n",
        "label,v,box\n1,5,[0 1 2 3 4 5]\n2,6,[0 1 2 3 4 5]\n3,7,[0 1 2 3 4 5]\n",
    ],
)
def test_text_in_a_table_is_not_taken_for_a_comment_or_for_numbers(paint, text):
    np.testing.assert_array_equal(paint(text), [5, 6, 7, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('label,v,note\n1,5,"big" one\n2,6,x\n3,7,"small"\n', "line 2: a quote"),
        ("label,v,\n1,1,234.5,\n", "line 2: this row has 4 cells"),
        ("label\tv\n1\t987\n2\t1.023\n", "line 3: the point in '1.023' may separate"),
        ("label;v\n1;2,5\n2;3.5\n", "line 3: a number has a point, but one in line 2 has a comma"),
        (f"label v\n1 1{NO_BREAK}234\n", "line 2: .* thousands separators"),
        ("label,v\n1,(2)\n", "minus sign"),
        ("label,v\n1,2\nTotal,2\n", "line 3: label is 'Total'.* totals"),
        ("label,v\n1,1e39\n", r"line 2: v is 1e\+39, but float32 ends"),
        ("label,v\n4294967296,1\n", "line 2: label is 4294967296.* to 4294967295"),
    ],
)
def test_an_ambiguous_table_is_refused(paint, text, cause):
    with pytest.raises(VoxmillError, match=cause):
        paint(text)


def test_labels_of_three_billion_are_told_apart(paint):
    labels = np.array([[[3_000_000_000, 3_000_000_001, 4_294_967_295]]], np.uint32)
    np.testing.assert_array_equal(paint("label,v\n3e9,1\n3000000001.0,2\n4294967295,3\n", labels), [1, 2, 3])


@pytest.mark.parametrize("padding", [0, 5000])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3000000001", "", "7"], np.uint32([3_000_000_001, 0, 7, 0])),
        (["1.6777217e+07", "-5", "7"], np.int32([16_777_217, -5, 7, 0])),
        (["16777216", "", "7"], np.float32([16_777_216, np.nan, 7, 0])),
        (["16777217", "0.5", "7"], np.float32([16_777_216, 0.5, 7, 0])),
    ],
)
def test_whole_numbers_that_float32_would_round_are_painted_exactly(cpu, paint, cells, expected, padding):
    rows = [(10 + n, 1) for n in range(padding)] + list(enumerate(cells, 1))
    painted = paint("label,v\n" + "".join(f"{label},{cell}\n" for label, cell in rows))
    np.testing.assert_array_equal(painted, expected, strict=True)
    assert not any("rounded" in notice for notice in cpu.notices)


@pytest.mark.parametrize(
    "design",
    [
        "a,b,c\n" + "".join(f"{bool(a)},{bool(b)},{c}\n" for a, b, c in DESIGN),
        '"a" "b" "c"\n' + "".join(f'"{n}" {a} {b} {c}\n' for n, (a, b, c) in enumerate(DESIGN, 1)),
        text_of(np.c_[[0, 2, 3, 7, 8, 11], DESIGN], ",a,b,c\n"),
        text_of(DESIGN, "#AGE model\nGroups,,\na,b,c\n"),
    ],
    ids=["get_dummies", "write.table", "a filtered index", "headings"],
)
def test_designs_as_pandas_and_r_write_them(permute, tmp_path, design):
    permute(design)
    assert_t_of_design(tmp_path)


@pytest.mark.parametrize(
    ("contrasts", "cause"),
    [
        ("name,a,b,c\nx,1,-1,0\ny,0,0,1\nTotal,1,-1,1\n", "line 4: the row 'Total' holds the totals"),
        ("name;a;b;c\nx;1;-1;0\ny;-1;1;0\nSumme:;0;0;0\n", "line 4: the row 'Summe:' holds the totals"),
        ("name,a,b,c\nx,1,-1,0\ny,0,0,1\n,1,-1,1\n", "line 4: the row without a name holds the totals"),
        ("1,-1,0\n0,0,1\nTotal,-1,1\n", "line 3: column 1 is 'Total'"),
        ("1e0,-1e0,0\n0 0 1\n0 1 0\n", "line 1: column 1 is '1e0,-1e0,0'"),
        ("#REF!,#REF!,#REF!\n1,-1,0\n", "line 1: column 1 is '#REF!'"),
        ("\uff11,\uff10,\uff10\n1,-1,0\n", "full-width"),
        ("b,a,c\n(mm),(mm),(y)\n1,-1,0\n", "line 2: this row and the one above both name the columns"),
        ("/NumWaves 3\n/NumContrasts 1\n/Matrix\n1 -1 0\n-1 1 0\n", "states 1 rows of 3 numbers, but 6"),
    ],
)
def test_no_contrast_is_added_or_lost_unseen(permute, contrasts, cause):
    assert cause in permute(text_of(DESIGN, "a,b,c\n"), contrasts, status=3)


def test_a_design_may_hold_only_true_and_false(permute, tmp_path):
    permute("a,b\n" + 3 * "True,False\n" + 3 * "False,True\n", "1,-1\n")
    expected = statistic(in_a_row(A), DESIGN[:, :2], [1, -1])
    np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), expected, rtol=1e-6)


@pytest.mark.parametrize("separator", ",\t")
def test_a_contrasts_name_may_hold_numbers(permute, tmp_path, separator):
    permute(text_of(DESIGN, "a,b,c\n"), "name,a,b,c\ngroup 1 vs 2 at 3 or 4 T,1,-1,0\n".replace(",", separator))
    assert_t_of_design(tmp_path)


def test_a_contrast_may_be_the_sum_of_others(permute, tmp_path):
    permute(text_of(DESIGN, "a,b,c\n"), "name,a,b,c\nx,1,0,0\ny,0,1,0\nboth,1,1,0\ntotal,0,0,1\n")
    assert len(list(tmp_path.glob("out_tstat*"))) == 4


@pytest.mark.parametrize("value", [3.5, "3.5", " 3.5 mm", "3,5", [3.5]])
def test_a_sidecars_thickness_may_be_text(sidecar, value):
    text = json.dumps({"SeriesInstance": 10**30, "SliceThickness": value})
    assert "3.5 mm thick, as its sidecar says" in sidecar(text.encode("utf-16"))


def test_a_thickness_that_is_no_length_is_refused_and_null_is_unknown(sidecar):
    assert 'is "3.5 cm", but must be a number of mm' in sidecar('{"SliceThickness": "3.5 cm"}', status=3)
    assert "is true, but" in sidecar('{"SliceThickness": true}', status=3)
    assert "which is their spacing" in sidecar('{"SliceThickness": null}')


def test_a_script_may_hold_a_unicode_minus(voxmill, save, tmp_path):
    np.save(tmp_path / "in.npy", IMAGE - 1)
    script = save("s.vxm", f"mask = raw | threshold value={MINUS}0.5")
    voxmill("run", "--script", script, "raw=in.npy", "mask=out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy") != 0, IMAGE - 1 > -0.5)


def test_a_negative_whole_number_is_written_in_full(voxmill, tmp_path):
    image = np.full((1, 11, 101), -2_000_000_001, np.int32)
    np.save(tmp_path / "image.npy", image)
    np.save(tmp_path / "labels.npy", np.ones(image.shape, np.uint8))
    voxmill("measure", "labels.npy", "t.csv", "--image", "image.npy")
    assert str(image.sum(dtype=np.int64)) in (tmp_path / "t.csv").read_text().replace("\n", ",").split(",")
