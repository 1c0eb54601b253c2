"""Painting a table's column, from tables as voxmill writes them and as other programs save them again."""

import numpy as np
import pytest

from binding import VoxmillError, read_table

LABELS = np.array([[[0, 1, 1, 2], [3, 3, 7, 0]]], np.uint16)
EXPECTED = np.array([[[0, 1.5, 1.5, -2000], [np.nan, np.nan, 1.125, 0]]], np.float32)
PLAIN = "label,mean\n1,1.5\n2,-2e3\n3,NaN\n7,1.125\n"


@pytest.fixture
def paint(cpu, tmp_path):
    def run(text, labels=LABELS, column="mean"):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return cpu.apply("paint", cpu.wrap(labels), table=tmp_path / "t.csv", column=column).read()

    return run


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r").strip(),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", " , "),
        "sep=,\nNuclei, day 3\n,\n" + PLAIN + ",\n\n",
        '"Label","Mean"\n"1","1,5"\n"2","-2000"\n"7","1,125"\n',
        ",label,mean\n0,7.0,1.125\n1,1.0,1.5\n2,3.0,\n3,2.0,-2000.0\n4,0.0,9\n5,99.0,9\n",
        'note;mean;label;\n"a ""b""; c\nd";1,5;1;\ngroß;-2,00E+03;2;\n5" wide;#N/A;3;\n;1,125;7;;\n',
        PLAIN.replace(",", "\t").encode("utf-16"),
    ],
)
def test_a_table_means_the_same_however_it_is_saved(paint, text):
    np.testing.assert_array_equal(paint(text), EXPECTED, strict=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "\n2,5\n", "line 7: label 2 is on line 3 too"),
        ("label;mean\n1;2\n2;1.234\n", "line 3: the point in '1.234' may separate decimals or thousands"),
        ("label;mean\n1;2,5\n2;1.234\n", "line 3: .* thousands"),
        ('label,mean\n1,2.5\n2,"1,234"\n', "line 3: .* thousands"),
        ('label,mean\n1,"1,234.5"\n', "line 2: .* not a plain number"),
        ("label,mean\n1,5 um\n", "line 2: mean is '5 um'"),
        ("label,mean\n1,1,5\n", "line 2: this row has 3 cells"),
        ("label,mean,max\n1,1,2\n2,1", "line 3: .* cut short"),
        ('label,mean\n1,"2\n2,3\n', "line 2: a quote"),
        ("label,mean\n1.5,2\n", "line 2: label is 1.5"),
        ("label,mean\n1,2\n,2\n", "line 3: label is empty"),
        ("label,mean,mean\n1,2,3\n", "2 columns called 'mean'"),
        ("label,maen\n1,2\n", "Did you mean maen?"),
        ("id,mean\n1,2\n", "no header with 'label'"),
        ("", "is empty"),
        (PLAIN.encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        (b"PK\x03\x04\x00\x00", "workbook"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_line_and_cause(paint, text, cause):
    with pytest.raises(VoxmillError, match=cause):
        paint(text)


def test_frames_follow_the_table_or_share_it(paint, cpu):
    movie = np.broadcast_to(LABELS, (3, 1, 1, 2, 4))
    np.testing.assert_array_equal(paint(PLAIN, movie), np.broadcast_to(EXPECTED, movie.shape))
    assert "serve every time point" in cpu.notices[-1]
    by_channel = paint("c,label,mean\n1,2,20\n0,2,10\n", movie)
    np.testing.assert_array_equal(by_channel[:, :, 0, 0, 3], [[10, 20]] * 3)
    with pytest.raises(VoxmillError, match=r"line 2: t is 3, .* from 0 to 2"):
        paint("t,label,mean\n3,1,1\n", movie)


def test_an_empty_table_and_an_identifier_past_32_bits_are_warned_of(paint, cpu):
    paint("label,mean\n")
    assert "no rows" in cpu.notices[-1]
    paint("label,track\n1,4294967297\n", column="track")
    assert "rounded" in cpu.notices[-1]


def test_a_measured_time_lapse_is_painted_alike_from_its_file_and_its_step(voxmill, tmp_path):
    rng = np.random.default_rng(1)
    labels, image = rng.integers(0, 40, (9, 1, 4, 60, 80), np.uint8), rng.integers(0, 999, (9, 2, 4, 60, 80), np.uint16)
    np.save(tmp_path / "image.npy", image)
    np.save(tmp_path / "labels.npy", labels)
    voxmill("measure", "labels.npy", "t.csv", "--image", "image.npy")
    voxmill("paint", "labels.npy", "a.npy", "--table", "t.csv", "--column", "max")
    voxmill("run", "labels.npy", "b.npy", "paint table=(input | measure image=image.npy) column=max", "--memory", "3M")
    expected = np.zeros(image.shape, np.float32)
    for row in read_table(tmp_path / "t.csv"):
        t, c = int(row["t"]), int(row["c"])
        inside = labels[t, 0] == row["label"]
        expected[t, c][inside] = image[t, c][inside].max()
    for name in ("a.npy", "b.npy"):
        np.testing.assert_array_equal(np.load(tmp_path / name), expected)
    line = ["paint", "labels.npy", "c.npy", "--table", "t.csv", "--column", "max", "--time", 4]
    assert "has 9 time points, but the labels have 1" in voxmill(*line, status=3).stderr


def test_the_table_cannot_be_the_output(cpu, voxmill, tmp_path):
    np.save(tmp_path / "labels.npy", LABELS)
    (tmp_path / "t.csv").write_text(PLAIN)
    chain = "paint table=t.csv column=mean | histogram"
    assert "both an input" in voxmill("run", "labels.npy", "./t.csv", chain, "--force", status=2).stderr
    table = cpu.apply("paint", cpu.wrap(LABELS), table=tmp_path / "t.csv", column="mean").apply("histogram")
    with pytest.raises(VoxmillError, match="both an input"):
        table.write(tmp_path / "t.csv", force="yes")
    assert (tmp_path / "t.csv").read_text() == PLAIN


@pytest.mark.parametrize(("rows", "budget"), [(200_000, 2), pytest.param(10_000_000, 32, marks=pytest.mark.large)])
def test_a_shuffled_table_larger_than_the_budget(cpu, tmp_path, rows, budget):
    order = np.random.default_rng(2).permutation(rows) + 1
    (tmp_path / "t.csv").write_text("label,half\n" + "".join(f"{n},{n / 2}\n" for n in order.tolist()))
    labels = np.arange(1, rows + 1, dtype=np.uint32).reshape(20, 100, -1)
    cpu.configure(memory=f"{budget}M", scratch=tmp_path)
    result = cpu.apply("paint", cpu.wrap(labels), table=tmp_path / "t.csv", column="half").read()
    np.testing.assert_array_equal(result, labels / 2)
    assert cpu.report()["peak_host_bytes"] <= budget << 20 < rows * 16
