"""Tables as working data: query, join, group and over-neighbours against pandas, and tables that steer images."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, spatial

RNG = np.random.default_rng(0)
CELLS = pd.DataFrame(
    {
        "t": np.repeat([0, 1, 2], 200),
        "label": np.concatenate([RNG.permutation(250)[:200] + 1 for _ in range(3)]),
        "size": RNG.integers(1, 30, 600),
        "mean": np.where(RNG.random(600) < 0.1, np.nan, RNG.normal(50, 20, 600).round(3)),
        "kind": RNG.integers(0, 4, 600),
    }
)
STATISTICS = {
    "mean": "mean",
    "median": "median",
    "mode": lambda values: values.mode().min(),
    "std": lambda values: values.std(ddof=0),
    "min": "min",
    "max": "max",
    "sum": "sum",
}


def tissue(shape=(1, 60, 70), cells=40, seed=1):
    seeds = np.random.default_rng(seed).uniform(0, shape, (cells, 3))
    nearest = spatial.KDTree(seeds).query(np.moveaxis(np.indices(shape), 0, -1))[1]
    return (nearest + 1).astype("u2")


@pytest.fixture
def table(voxmill, tmp_path):
    """Runs an operation on DataFrames or files, and gives its table."""

    def run(operation, *inputs, options=()):
        names = [one if isinstance(one, str) else f"in{index}.csv" for index, one in enumerate(inputs)]
        for name, one in zip(names, inputs, strict=True):
            if not isinstance(one, str):
                one.to_csv(tmp_path / name, index=False)
        voxmill(operation, *names, "out.csv", "--force", *options)
        return pd.read_csv(tmp_path / "out.csv")

    return run


def assert_same_table(found, expected):
    assert list(found) == list(expected)
    np.testing.assert_allclose(found.to_numpy(float), expected.to_numpy(float), rtol=1e-10, atol=1e-10)


def test_query_computes_selects_and_sorts_each_frame(table):
    options = "--compute", "dense = mean / size, size = hypot(size, dense)", "--where", "dense > 2 and kind != 1"
    found = table("query", CELLS, options=[*options, "--sort=-kind,size", "--columns", "id=label, size"])
    expected = CELLS.assign(dense=CELLS["mean"] / CELLS["size"]).query("dense > 2 and kind != 1")
    expected = expected.assign(size=np.hypot(expected["size"], expected["dense"]), id=expected["label"])
    expected = expected.sort_values(["t", "kind", "size"], ascending=[True, False, True], kind="stable")
    assert_same_table(found, expected[["t", "id", "size"]])


def test_sorting_is_stable_and_puts_nan_last(table):
    for sign, ascending in (("", True), ("-", False)):
        found = table("query", CELLS, options=["--compute=mean = round(mean)", f"--sort={sign}mean", "--drop=t"])
        expected = CELLS.round().drop(columns="t").sort_values("mean", ascending=ascending, kind="stable")
        assert_same_table(found, expected)


@pytest.mark.parametrize(("keep", "how"), [("all", "left"), ("matched", "inner")])
def test_join_repeats_a_row_for_each_partner(table, keep, how):
    other = pd.DataFrame({"id": RNG.integers(1, 250, 300), "size": RNG.random(300), "t": RNG.integers(0, 3, 300)})
    expected = CELLS.merge(other.rename(columns={"id": "label", "size": "other_size"}), how, ["label", "t"])
    assert_same_table(table("join", CELLS, other, options=["--on", "label=id", "--keep", keep]), expected)


@pytest.mark.parametrize(
    ("options", "keys"), [([], ["t"]), (["--by", "kind"], ["t", "kind"]), (["--by=size", "--across=t"], ["size"])]
)
def test_group_gives_each_statistic(table, options, keys):
    named = {f"{name}_mean": ("mean", function) for name, function in STATISTICS.items()}
    reduce = ", ".join(f"{name}(mean)" for name in STATISTICS) + ", usual = mode(kind)"
    expected = CELLS.groupby(keys).agg(count=("label", "size"), **named, usual=("kind", STATISTICS["mode"]))
    assert_same_table(table("group", CELLS, options=[*options, "--reduce", reduce]), expected.reset_index())


@pytest.mark.parametrize("edges_by", ["neighbours", "touching"])
@pytest.mark.parametrize("with_self", [False, True])
def test_statistics_over_neighbours_equal_those_by_a_dense_matrix(table, tmp_path, edges_by, with_self):
    np.save(tmp_path / "cells.npy", tissue())
    cells, edges = table("measure", "cells.npy")[::-1][:-3], table(edges_by, "cells.npy")
    touches = np.zeros((41, 41), bool)
    touches[edges.iloc[:, 0], edges.iloc[:, 1]] = touches[edges.iloc[:, 1], edges.iloc[:, 0]] = True
    touches = touches[np.ix_(cells["label"], cells["label"])]
    values = np.where(touches | np.eye(len(cells), dtype=bool) * with_self, cells["voxels"], np.nan)
    options = ["--reduce", "median(voxels), std(voxels)", *["--with-self"] * with_self]
    expected = cells.assign(
        neighbour_count=touches.sum(1),
        neighbour_median_voxels=np.nanmedian(values, 1),
        neighbour_std_voxels=np.nanstd(values, 1),
    )
    assert_same_table(table("over-neighbours", cells, edges, options=options), expected)


SCRIPT = """
edges = cells | neighbours
near = cells | neighbours nearest=3
context = cells | measure | over-neighbours edges reduce='mean(distance), max(voxels)'
summary = context | join (near | group by=label reduce='far=max(distance)') | query sort=-far,label
mesh = cells | draw table=edges shape=line column=distance
spacing = cells | paint table=context column=neighbour_mean_distance
crowded = cells | filter-labels table=(context | query where='neighbour_count >= 6')
merged = cells | merge-labels edges=(edges | query where='contact_area > 9')
"""
OUTPUTS = ["summary.csv", "mesh.npy", "spacing.npy", "crowded.npy", "merged.npy"]


def run_script(voxmill, tmp_path, folder, *options, cells="cells.npy"):
    (tmp_path / folder).mkdir()
    (tmp_path / "steps.vxm").write_text(SCRIPT)
    outputs = [f"{name.split('.')[0]}={folder}/{name}" for name in OUTPUTS]
    voxmill("run", "--script", "steps.vxm", f"cells={cells}", *outputs, *options)
    return [(pd.read_csv if name.endswith("csv") else np.load)(tmp_path / folder / name) for name in OUTPUTS]


def test_tables_steer_images(voxmill, tmp_path):
    cells = tissue()
    np.save(tmp_path / "cells.npy", cells)
    summary, mesh, spacing, crowded, merged = run_script(voxmill, tmp_path, "out")
    rows = summary.set_index("label").loc[cells.ravel()]
    np.testing.assert_allclose(spacing.ravel(), rows["neighbour_mean_distance"], rtol=1e-6)
    np.testing.assert_array_equal(crowded.ravel(), cells.ravel() * (rows["neighbour_count"] >= 6))
    centres = summary[["centroid_y", "centroid_x"]].to_numpy()
    np.testing.assert_allclose(summary["far"], spatial.KDTree(centres).query(centres, 4)[0][:, 3], rtol=1e-9)
    mesh = mesh.squeeze()
    assert ndimage.label(mesh, np.ones((3, 3)))[1] == 1 and mesh[tuple(np.floor(centres + 0.5).astype(int).T)].all()
    assert 1 < len(np.unique(merged)) < 40 and (merged <= cells).all()


@pytest.mark.parametrize("options", [["--tile", "16,9,1"], ["--memory", "6M", "--threads", 1], ["--device", "opencl"]])
def test_each_frame_of_a_series_is_taken_alone(voxmill, tmp_path, options):
    series = np.array([tissue((2, 150, 160), 3000, seed) for seed in range(6)]).reshape(3, 2, 2, 150, 160)
    np.save(tmp_path / "cells.npy", series)
    np.save(tmp_path / "one.npy", series[2, 1])
    summary, *images = run_script(voxmill, tmp_path, "all", *options)
    alone, *frames = run_script(voxmill, tmp_path, "one", cells="one.npy")
    assert_same_table(summary.query("t == 2 and c == 1").drop(columns=["t", "c"]), alone)
    for image, frame in zip(images, frames, strict=True):
        np.testing.assert_array_equal(image[2, 1], frame)


def test_channels_stand_side_by_side(table, tmp_path):
    np.save(tmp_path / "cells.npy", tissue((3, 20, 30), 9))
    np.save(tmp_path / "raw.npy", RNG.integers(0, 999, (2, 3, 3, 20, 30), "u2"))
    options = ["--image", "raw.npy", "--median", "--feret"]
    rows = table("measure", "cells.npy", options=options)
    wide = table("measure", "cells.npy", options=[*options, "--channels", "columns"])
    assert len(wide) == 18 and "c" not in wide
    for channel, expected in rows.groupby("c"):
        found = wide.rename(columns=lambda name, channel=channel: name.removesuffix(f"_c{channel}"))
        assert_same_table(found[list(expected.drop(columns="c"))], expected.drop(columns="c"))


@pytest.mark.parametrize("sides", [(1, 1, 1), (0.3, 0.3, 0.9), (0.5, 0.25, 0.4)])
@pytest.mark.parametrize("planes", [1, 99])
def test_a_ball_has_its_true_size_on_any_voxels(table, tmp_path, sides, planes):
    z, y, x = (np.indices((planes, 99, 99)).T - [planes // 2, 49.3, 48.6]).T * np.reshape(sides[::-1], (3, 1, 1, 1))
    radius = 45 * min(sides)
    np.save(tmp_path / "ball.npy", (x * x + y * y + z * z <= radius**2).astype("u1"))
    row = table("measure", "ball.npy", options=["--feret", "--voxel-size", ",".join(map(str, sides)) + "um"]).iloc[0]
    boundary, roundness = ("perimeter_um", "circularity") if planes == 1 else ("surface_um2", "sphericity")
    assert row[boundary] == pytest.approx(2 * np.pi * radius if planes == 1 else 4 * np.pi * radius**2, rel=0.01)
    assert row[roundness] == pytest.approx(1, abs=0.015)
    assert 0 < row["feret_um"] - 2 * radius < np.linalg.norm(sides)


def test_in_python_a_table_has_the_operations_as_methods(vx):
    cells = vx.Volume(tissue()[0], axes="yx")
    context = cells.measure().over_neighbours(cells.neighbours(), reduce="mean(voxels)").query(where="voxels > 99")
    frame = vx.over_neighbours(vx.measure(tissue()[0]), vx.neighbours(tissue()[0]), reduce="mean(voxels)")
    np.testing.assert_array_equal(context.read(), frame[frame["voxels"] > 99])
    assert (
        vx.group(CELLS, by="kind", across="t")["count"].tolist()
        == CELLS["kind"].value_counts(sort=False).sort_index().tolist()
    )


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        (["query", "--where", "sise > 3"], 2, "The columns are: t, label, size"),
        (["query", "--compute", "size * 2"], 2, "needs a name"),
        (["query", "--columns", "label, label"], 2, "two columns called 'label'"),
        (["query", "--drop", "t,label,size,mean,kind"], 2, "no column"),
        (["group", "--reduce", "average(size)"], 2, "median"),
        (["over-neighbours", "in.csv"], 2, "neighbour"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(voxmill, tmp_path, line, status, cause):
    CELLS.to_csv(tmp_path / "in.csv", index=False)
    assert cause in voxmill(line[0], "in.csv", *line[1:], "out.csv", status=status).stderr
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("rows", ["", "plate 1 well 2 of 3|7\n"])
def test_a_header_tells_the_separator(table, tmp_path, separator, rows):
    (tmp_path / "in.csv").write_text(f"Image name|Mean area\n{rows}".replace("|", separator))
    assert table("query", "in.csv", options=["--columns", "area=[Mean area]"])["area"].tolist() == [7] * bool(rows)


WELLS = pd.DataFrame(
    {
        "kind": [0, 1, 2, 3, 9],
        "drug": ["None", 'so-called "mock", 2; or\n3', None, "10", "#9 größer"],
        "dose": ["10", "9", "control", "-2.5", "9"],
        "T": [36.5, 20, 20, 36.5, 4],
        "when": [1706704259.123, 1706704259.124, 0.1, 1e-300, 123456789012345],
    }
)


def test_text_and_typed_numbers_pass_through_as_they_are(table, tmp_path):
    table("query", WELLS)
    found = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False, na_values=["NaN"])
    numbers = {name: list(map(type(WELLS[name].tolist()[0]), found[name])) for name in ("kind", "T", "when")}
    assert found.assign(**numbers).fillna("").to_dict("list") == WELLS.fillna("").to_dict("list")


def test_text_is_sorted_compared_and_chosen(table):
    assert table("query", WELLS, options=["--sort", "dose"])["kind"].tolist() == [3, 1, 9, 0, 2]
    assert table("query", WELLS, options=["--sort=-when", "--head", 2])["kind"].tolist() == [9, 1]
    options = (
        "--where",
        "dose == '9' or drug == \"None\" or isnan(drug)",
        "--compute",
        "warm = where(T > 30, 'yes, very', dose)",
    )
    found = table("query", WELLS, options=[*options, "--columns", "n=row, warm"])
    assert found.to_dict("list") == {"n": [1, 2, 3, 5], "warm": ["yes, very", "9", "control", "9"]}


def test_text_is_joined_and_grouped_from_step_to_step(vx):
    names = {"dose": ["control", "9", "10", "absent"], "name": ["Zero", "low", "high", "a"]}
    joined = vx.join(
        vx.Volume(np.ones((2, 2), "u1"))
        .measure()
        .query(columns="label")
        .join(CELLS.assign(label=1))
        .join(WELLS, on="kind"),
        names,
        on="dose",
    )
    found = pd.DataFrame(joined.group(by="name", across="t", reduce="sample_std(size)").read())
    merged = CELLS.merge(WELLS, on="kind").merge(pd.DataFrame(names), "left", "dose").fillna({"name": "~"})
    expected = merged.groupby("name")["size"].agg(["size", "std"])
    assert found["name"].tolist() == ["Zero", "high", "low", ""]
    np.testing.assert_allclose(found[["count", "sample_std_size"]], expected)
    np.testing.assert_array_equal(vx.query(joined.read())["name"], joined.read()["name"])


def test_many_words_keep_their_order(table):
    words = pd.DataFrame({"id": [f"cell {number:05}" for number in RNG.integers(0, 5000, 20_000)]})
    found = table("group", words.assign(one=1), options=["--by", "id"])
    assert found.set_index("id")["count"].to_dict() == words["id"].value_counts().to_dict()
    assert found["id"].is_monotonic_increasing


def test_the_head_is_that_of_each_frame(table):
    expected = CELLS.sort_values(["t", "size"], kind="stable").groupby("t").head(3)
    assert_same_table(table("query", CELLS, options=["--sort", "size", "--head", 3]), expected)
    assert_same_table(table("query", CELLS, options=["--head", 2]), CELLS.groupby("t").head(2))


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        (["query", "--where", "dose > 5"], 3, "the column dose of in.csv holds text, as in line 5"),
        (["query", "--where", "kind == '1'"], 2, "takes text for a number"),
        (["query", "--where", "dose"], 2, "must be a condition"),
        (["query", "--where", "dose == '9"], 2, "not closed"),
        (["group", "--reduce", "mean(dose)"], 3, "holds text"),
        (["join", "in.csv", "--on", "kind=dose"], 3, "holds text"),
    ],
)
def test_text_is_refused_where_numbers_are_needed(voxmill, tmp_path, line, status, cause):
    WELLS.to_csv(tmp_path / "in.csv", index=False)
    assert cause in voxmill(line[0], "in.csv", *line[1:], "out.csv", status=status).stderr


def test_a_list_keeps_labels_whatever_else_it_says(voxmill, tmp_path):
    cells = tissue()
    np.save(tmp_path / "cells.npy", cells)
    np.save(tmp_path / "raw.npy", np.stack([cells * 0, cells])[None])
    (tmp_path / "one.csv").write_text("label\n3\n1\n2\n3\n")
    (tmp_path / "two.csv").write_text("c,label\n1,3\n0,1\n1,1\n1,2\n")
    for listed in ("one.csv", "two.csv", "(input | measure image=raw.npy | query where='0 < mean < 4')"):
        voxmill("run", "cells.npy", "out.npy", f"filter-labels table={listed}", "--force")
        np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), cells * (cells < 4))


def test_a_table_judges_the_objects_of_a_mask(voxmill, tmp_path):
    mask = (ndimage.gaussian_filter(RNG.normal(size=(1, 60, 70)), 2) > 0.2).astype("u1") * 255
    np.save(tmp_path / "mask.npy", mask)
    voxmill("run", "mask.npy", "a.npy", "filter-labels table=(input | label | measure | query where='voxels >= 20')")
    voxmill("run", "mask.npy", "b.npy", "filter-labels min-size=20")
    kept = np.load(tmp_path / "a.npy")
    assert 0 < kept.sum() < mask.sum() and np.array_equal(kept, np.load(tmp_path / "b.npy"))


def test_branches_warns_of_a_mask_that_was_not_thinned(voxmill, tmp_path):
    np.save(tmp_path / "mask.npy", (tissue() % 3 == 0).astype("u1"))
    assert "skeletonize first" in voxmill("branches", "mask.npy", "a.csv").stderr
    assert "warning" not in voxmill("run", "mask.npy", "b.csv", "skeletonize | branches").stderr


@pytest.mark.parametrize(
    ("rows", "sizes"), [("#1,5\n#2,6\n", [5, 6]), ("a,4\n#1,5\n# a note\n", [4, 5]), ("1,4\n#2,5\n", [4])]
)
def test_a_name_may_start_like_a_comment(table, tmp_path, rows, sizes):
    (tmp_path / "in.csv").write_text(f"mouse,size\n{rows}")
    assert table("query", "in.csv")["size"].tolist() == sizes


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("id,v\n720575940621039145,1\n720575940621039146,2\n", None),
        ("plate,v\n001,1\n01,2\n1,3\n", None),
        (",mean\ntreated,1.5\ncontrol,3\n", "index,mean\ntreated,1.5\ncontrol,3\n"),
        (",mean\n0,1.5\n1,3\n", "mean\n1.5\n3\n"),
        ("cell type\nbig cell\nsmall cell\n", '"cell type"\n"big cell"\n"small cell"\n'),
        ("Mean area\n1,5\n2,25\n", '"Mean area"\n1.5\n2.25\n'),
        ("a b\n1 x\n2 y\n", "a,b\n1,x\n2,y\n"),
        ("g,v\nNA,1\nx,n/a\n# a note, here\n", "g,v\nNaN,1\nx,NaN\n"),
    ],
)
def test_a_table_comes_back_as_it_was_meant(voxmill, tmp_path, given, written):
    (tmp_path / "in.csv").write_text(given)
    voxmill("query", "in.csv", "once.csv")
    voxmill("query", "once.csv", "twice.csv")
    assert (tmp_path / "once.csv").read_text() == (tmp_path / "twice.csv").read_text() == (written or given)


def test_t_statistics_are_no_time_points(vx):
    tests = {"roi": ["a", "b", "c"], "t": [2.5, -1.2, 4], "p": [0.01, 0.3, 0.001]}
    assert vx.query(tests, sort="p", head=1)["roi"].tolist() == ["c"]
    assert vx.join(tests, tests | {"t": [1.5, 2, 3]}, on="roi")["other_t"].tolist() == [1.5, 2, 3]


def test_python_s_values_keep_their_rows(vx):
    assert vx.query({"g": [1, "a b", None, b"c", ""]})["g"].tolist() == ["1", "a b", "", "c", ""]
    assert len(vx.query({"g": [None, None], "v": [1, 2]}, where="g == 'a' or v > 1")) == 1


def test_numbers_are_written_as_printf_writes_them(voxmill, tmp_path):
    rng = np.random.default_rng(3)
    edges = np.outer(10.0 ** np.arange(-5, 14), 1 + np.arange(-12, 13) * 2.0**-53).ravel()
    ties = (rng.integers(10**13, 10**14, 500) * 4 + 1) / 4 / 2.0 ** rng.integers(0, 12, 500)
    values = np.r_[rng.normal(size=5000) * 10 ** rng.uniform(-5, 13, 5000), edges, ties, rng.random(500).round(3)]
    (tmp_path / "in.csv").write_text("value,row\n" + "".join(f"{float(one)!r},1\n" for one in values))
    voxmill("query", "in.csv", "out.csv", "--where", "row > 0")
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == [f"{one:.15g},1" for one in values]
