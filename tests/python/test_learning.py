"""train and predict: what they learn, that they learn it alike everywhere, and what they refuse."""

import json
import re

import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.ensemble import RandomForestClassifier

from binding import VoxmillError, read_table
from card import card_events
from cases import assert_same_bits
from conftest import layer
from families.learning import assert_descriptors, descriptors
from test_docs import DOCS, follow
from tomograms import dice, matrix_of, read_model, strokes_on, tomogram, votes_of

IMAGE, TRUTH = tomogram((14, 24, 30), classes=3, noise=0.5, width=3)
STROKES = strokes_on(TRUTH, 0.1)
SMALL = {"cell_size": 4, "scales": "1,2"}
OPTIONS = "--cell-size", 4, "--scales", "1,2"


@pytest.fixture
def train(cpu, tmp_path):
    def run(image=IMAGE, strokes=STROKES, context=cpu, voxel_size=None, **settings):
        path = tmp_path / "model.vxmodel"
        volume = context.wrap(image, **({"voxel_size": voxel_size} if voxel_size else {}))
        context.apply("train", volume, context.wrap(strokes), **SMALL | settings).write(path, force="yes")
        return path

    return run


@pytest.fixture
def files(tmp_path):
    np.save(tmp_path / "image.npy", IMAGE)
    np.save(tmp_path / "strokes.npy", STROKES)


def predict(context, image, model, **settings):
    return context.apply("predict", context.wrap(image), model=model, **settings).read()


def fit_of(context):
    return next(step["fit"][0]["values"] for step in context.report()["parameters"] if "fit" in step)


@pytest.mark.parametrize(("classes", "noise"), [(2, 2), (3, 1)])
def test_the_forest_is_as_good_as_scikit_learns(cpu, train, classes, noise):
    image, truth = tomogram((40, 80, 80), classes, noise)
    strokes = strokes_on(truth)
    assert np.mean(strokes > 0) < 0.01
    model = train(image, strokes, scales="1,2,4")
    (score,) = fit_of(cpu)
    ours = predict(cpu, image, model, refine="none")

    table = cpu.apply("descriptors", cpu.wrap(image), cpu.wrap(strokes), annotation="@1", cell_size=4).read()
    labels = cpu.wrap(image).apply("supervoxels cell-size=4 sigma=1").read()
    painted = table["painted"] > 0
    peer = RandomForestClassifier(100, oob_score=True, random_state=0)
    theirs = peer.fit(matrix_of(table)[painted], table["painted"][painted]).predict(matrix_of(table))[labels - 1]
    for value in range(1, classes + 1):
        assert dice(ours, truth, value) == pytest.approx(dice(theirs, truth, value), abs=0.01)
        assert dice(ours, truth, value) > 0.8
    assert score == pytest.approx(peer.oob_score_, abs=0.02)


@pytest.mark.parametrize("classes", [2, 3])
def test_refinement_lowers_the_energy_and_the_error(cpu, train, classes):
    image, truth = tomogram((32, 64, 64), classes, noise=2)
    model = train(image, strokes_on(truth), scales="1")
    error = np.mean(predict(cpu, image, model, refine="none") != truth)
    for refine in ("contrast", "potts"):
        assert np.mean(predict(cpu, image, model, refine=refine) != truth) < 0.95 * error
        before, after = fit_of(cpu)
        assert after < before
        assert f"the energy from {before:.1f} to {after:.1f}" in cpu.notices[-1]


@pytest.mark.parametrize("refine", ["none", "potts", "contrast"])
def test_classes_confidence_and_energy_follow_from_the_stored_trees(cpu, train, refine):
    model = train(voxel_size="1,1,2um")
    classes, _, forest = read_model(model.read_bytes())
    image = cpu.wrap(IMAGE, voxel_size="1,1,2um")
    table = cpu.apply("descriptors", image, **SMALL).read()
    regions = image.apply("supervoxels cell-size=4 sigma=1")
    labels, contacts = regions.read() - 1, regions.apply("touching").read()
    votes = votes_of(forest, 3, matrix_of(table))
    predicted = cpu.apply("predict", image, model=model, refine=refine, smoothness=3)
    confidence, found = predicted.apply("confidence").read(), predicted.read()
    chosen = np.zeros(len(table), int)
    chosen[labels] = np.searchsorted(classes, found)
    np.testing.assert_array_equal(classes[chosen][labels], found)
    np.testing.assert_allclose(confidence, votes[labels, chosen[labels]] / 100, rtol=1e-6)
    assert (chosen == votes.argmax(1)).all() == (refine == "none")
    if refine == "none":
        return
    a, b = (contacts[name].astype(int) - 1 for name in ("label_a", "label_b"))
    steps = (table["tv"][a] - table["tv"][b]) ** 2
    weights = 3 * contacts["contact_area_um2"] / (2 * contacts["contact_area_um2"].sum() / len(table))
    weights *= np.exp(-steps / (2 * steps.mean())) if refine == "contrast" else 1
    costs = -np.log((votes + 0.5) / 101.5)
    energies = [costs[np.arange(len(table)), c].sum() + weights @ (c[a] != c[b]) for c in (votes.argmax(1), chosen)]
    np.testing.assert_allclose(fit_of(cpu), energies, rtol=1e-4)


def test_a_supervoxel_takes_its_commonest_stroke_and_ties_go_to_the_lower(cpu):
    strokes = np.random.default_rng(1).choice(np.uint16([0, 7, 300, 9]), IMAGE.shape, p=[0.94, 0.02, 0.02, 0.02])
    labels = cpu.wrap(IMAGE).apply("supervoxels cell-size=4 sigma=1").read()
    counts = np.zeros((labels.max(), 301), int)
    np.add.at(counts, (labels[strokes > 0] - 1, strokes[strokes > 0]), 1)
    table = cpu.apply("descriptors", cpu.wrap(IMAGE), cpu.wrap(strokes), annotation="@1", **SMALL).read()
    np.testing.assert_array_equal(table["painted"], counts.argmax(1))


@pytest.mark.parametrize("scales", ["1,3", "2,6nm"])
def test_scales_are_round_where_voxels_are_not(cpu, scales):
    image = cpu.wrap(IMAGE, voxel_size="2,2,5nm")
    table = cpu.apply("descriptors", image, scales=scales, cell_size=4, range="19000,20500").read()
    labels = image.apply("supervoxels cell-size=4 sigma=1 range=19000,20500").read()
    assert_descriptors(table, descriptors(IMAGE, labels, (1, 3), (2, 2, 5), (19000, 20500)), scales)


def results(context, train):
    model = train(context=context)
    classes = context.apply("predict", context.wrap(IMAGE), model=model)
    return model.read_bytes(), classes.read().tobytes(), classes.apply("confidence").read().tobytes()


def test_tiles_threads_and_budgets_change_no_bit_but_the_seed_does(cpu, train):
    cpu.configure(threads=1)
    expected = results(cpu, train)
    for settings in ({"tile": "13,9,5", "threads": 3}, {"tile": None, "threads": 7, "memory": "4M"}):
        cpu.configure(**settings)
        assert results(cpu, train) == expected
    assert train(seed=2).read_bytes() != expected[0]


def test_opencl_changes_no_bit(cpu, opencl, train):
    opencl.configure(tile="30,13,8")
    assert results(opencl, train) == results(cpu, train)


@pytest.mark.usefixtures("files")
def test_a_lost_card_is_recovered_from(voxmill, cpu, train, tmp_path):
    model, log = train(), tmp_path / "card.log"

    def run(fault):
        arguments = "image.npy", model, "out.npy", "--device", "prefer-gpu", "--force", "--report", "report.json"
        voxmill("predict", *arguments, env=layer(fault, log))
        assert_same_bits(np.load(tmp_path / "out.npy"), predict(cpu, IMAGE, model), fault)
        return json.loads((tmp_path / "report.json").read_text())["recoveries"]

    assert run("") == 0
    launches = card_events(log)["launches"]
    for wanted in (launches - 5, launches):
        for launch in range(wanted, 0, -1):  # a flood may settle in fewer launches, so that this one never comes
            recoveries = run(f"lose_at={launch}")
            if "lose_at" in card_events(log):
                break
        assert recoveries == 1


def test_what_cannot_spill_is_refused_with_the_least_budget(voxmill, tmp_path):
    image, truth = tomogram((30, 50, 60))
    np.save(tmp_path / "image.npy", image)
    np.save(tmp_path / "truth.npy", truth)
    train = "train", "image.npy", "truth.npy", "model.vxmodel", "--cell-size", 2, "--scales", 1
    for command, output in ((train, train[3]), (("predict", "image.npy", train[3], "out.npy"), "out.npy")):
        line = *command, "--threads", 2, "--scratch", "/var/tmp", "--report", "report.json", "--memory"
        said = voxmill(*line, "4M", status=4).stderr
        least, unit = re.search(r"cannot spill.* would do is --memory (\d+)([KM])", said).groups()
        voxmill(*line, f"{int(least) - 1}{unit}", status=4)
        assert not list(tmp_path.glob(f"{output}*"))
        voxmill(*line, least + unit)
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["peak_host_bytes"] <= int(least) << {"K": 10, "M": 20}[unit]
    voxmill(
        "predict", "image.npy", train[3], "out.npy", "--refine", "none", "--memory", "4M", "--threads", 2, "--force"
    )


def test_frames_are_learnt_together_and_predicted_apart(cpu, train):
    movie = np.array([[IMAGE], [IMAGE[::-1]], [IMAGE[:, ::-1]]])
    model = train(movie, np.array([[STROKES * (STROKES == 1)], [(STROKES * (STROKES > 1))[::-1]], [0 * STROKES]]))
    assert list(read_model(model.read_bytes())[0]) == [1, 2, 3]
    cpu.configure(memory="1500K", threads=2)
    found = predict(cpu, movie, model)
    for frame, classes in zip(movie, found, strict=True):
        assert_same_bits(classes, predict(cpu, frame, model), "a frame")
    assert np.mean(found[0] == TRUTH) > 0.7


def test_nan_and_what_the_mask_leaves_out_get_no_class(cpu, train):
    image, mask = IMAGE.astype(np.float32), np.ones_like(STROKES)
    image[3, 4, 5], mask[:, :, 20:] = np.nan, 0
    model = train(image, sigma=0)
    classes = cpu.apply("predict", cpu.wrap(image), cpu.wrap(mask), model=model, mask="@1")
    np.testing.assert_array_equal(classes.read() > 0, mask & ~np.isnan(image))
    assert np.isfinite(classes.apply("confidence").read()).all()
    assert not predict(cpu, image * np.nan, model).any()
    assert any("all zeros" in notice for notice in cpu.notices)
    assert len(np.unique(predict(cpu, np.full((2, 2, 3), 5, np.uint8), model))) == 1


def test_the_watershed_and_single_planes_serve_too(cpu, train):
    image, truth = tomogram((1, 90, 90), noise=0.5)
    model = train(image, strokes_on(truth, 0.05), method="watershed", boundaries="edges", range="18000,23000")
    cpu.notices.clear()
    assert np.mean(predict(cpu, image, model) == truth) > 0.9
    assert len(cpu.notices) == 1
    with pytest.raises(VoxmillError, match="trained on one plane, but the array is 30x24x14"):
        predict(cpu, IMAGE, model)


def test_another_gain_is_undone_and_said(cpu, train):
    model = train()
    expected = predict(cpu, IMAGE, model)
    assert not any("rescaled" in notice for notice in cpu.notices)
    assert np.mean(predict(cpu, IMAGE / np.float32(256) - 70, model) == expected) > 0.99
    assert any("rescaled" in notice and "--range" in notice for notice in cpu.notices)


def test_a_range_keeps_the_scale_where_the_contents_differ(cpu, train):
    image, truth = tomogram(IMAGE.shape, noise=0.1, width=3)
    model = train(image, strokes_on(truth, 0.1))
    bright = np.random.default_rng(1).normal(21_000, 100, IMAGE.shape).astype(np.uint16)
    predict(cpu, bright, model)
    levels = re.search(r"give --range (\S+)", " ".join(cpu.notices)).group(1)
    assert (predict(cpu, bright, model, range=levels) == 2).all()
    assert (predict(cpu, bright, train(image, strokes_on(truth, 0.1), range=levels)) == 2).all()


def test_lengths_with_units_follow_the_voxel_size_and_others_get_a_note(cpu, train):
    finer = IMAGE.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    apply = f"predict model={train(voxel_size='4nm')}"
    cpu.wrap(IMAGE, voxel_size="0.004um").apply(apply)
    assert not any("keep their lengths" in notice for notice in cpu.notices)
    cpu.wrap(finer, voxel_size="2nm").apply(apply)
    assert "are 2 nm along x" in cpu.notices[-1]

    model = train(voxel_size="4nm", cell_size="16nm", sigma="4nm", scales="4,8nm")
    expected = cpu.wrap(IMAGE, voxel_size="4nm").apply(apply).read()
    cpu.notices.clear()
    assert np.mean(cpu.wrap(finer, voxel_size="2nm").apply(apply).read()[::2, ::2, ::2] == expected) > 0.85
    assert len(cpu.notices) == 1
    assert_same_bits(predict(cpu, IMAGE, model), expected, "with the model's voxel size")


def one_voxel_of_class_two():
    strokes = np.ones_like(STROKES)
    strokes[5, 5, 5] = 2
    return strokes


@pytest.mark.parametrize(
    ("strokes", "message"),
    [
        (STROKES[1:], "is 30x24x13, but the image (image.npy) is 30x24x14"),
        (np.array([[STROKES] * 3]), "not in colour"),
        (0 * STROKES, "has no strokes"),
        (255 * (STROKES > 0).astype(np.uint8), "only one class, 255"),
        (STROKES * np.float32(0.5), "whole numbers"),
        (STROKES.astype(np.int16) - 1, "holds -1"),
        (IMAGE, "limit of 100 classes"),
        (one_voxel_of_class_two(), "class 1 is the commonest in every supervoxel"),
    ],
    ids=["size", "colour", "none", "one", "fractions", "negative", "image", "outvoted"],
)
@pytest.mark.usefixtures("files")
def test_a_bad_annotation_gets_a_clear_error_and_spares_the_earlier_model(voxmill, tmp_path, strokes, message):
    np.save(tmp_path / "strokes.npy", strokes)
    (tmp_path / "m.vxmodel").write_bytes(b"earlier")
    assert message in voxmill("train", "image.npy", "strokes.npy", "m.vxmodel", *OPTIONS, "--force", status=3).stderr
    assert [path.read_bytes() for path in tmp_path.glob("m.vxmodel*")] == [b"earlier"]


def test_painted_values_are_kept_and_an_outvoted_one_gets_a_warning(cpu, train):
    expected = predict(cpu, IMAGE, train())
    model = train(strokes=np.uint32([0, 5, 300, 70_000])[STROKES])
    assert_same_bits(predict(cpu, IMAGE, model), np.uint32([0, 5, 300, 70_000])[expected], "large values")
    assert_same_bits(predict(cpu, IMAGE, model, **{"class": 300}), np.uint8(expected == 2), "one class")
    with pytest.raises(VoxmillError, match="are 5, 300, 70000"):
        predict(cpu, IMAGE, model, **{"class": 2})
    strokes = TRUTH.copy()
    strokes[5, 5, 5] = 9
    train(strokes=strokes)
    assert any("class 9 is the commonest in no supervoxel" in notice for notice in cpu.notices)


@pytest.mark.usefixtures("files")
def test_annotations_as_napari_and_fiji_save_them_give_one_model(voxmill, train, tmp_path):
    palette = np.random.default_rng(0).integers(256, size=(3, 256), dtype=np.uint16) * 257
    fiji = {"imagej": True, "byteorder": ">", "metadata": {"axes": "ZYX"}}
    napari = {"compression": "zlib"}
    ways = [("u1", napari), ("i4", napari), ("i8", napari), ("u1", fiji | {"colormap": palette}), ("f4", fiji)]
    expected = train().read_bytes()
    for dtype, options in ways:
        tifffile.imwrite(tmp_path / "strokes.tif", STROKES.astype(dtype), **options)
        voxmill("train", "image.npy", "strokes.tif", "m.vxmodel", *OPTIONS, "--force")
        assert (tmp_path / "m.vxmodel").read_bytes() == expected, (dtype, options)


@pytest.mark.usefixtures("files")
def test_the_commands_and_chains_agree_and_guard_their_files(voxmill, cpu, tmp_path):
    assert "features" in voxmill("train", "image.npy", "strokes.npy", "m.vxmodel", "--dry-run").stdout
    assert "must end in .vxmodel" in voxmill("train", "image.npy", "strokes.npy", "m.tif", status=2).stderr
    assert not list(tmp_path.glob("m.*"))
    assert "out-of-bag score: 0." in voxmill("train", "image.npy", "strokes.npy", "m.vxmodel", *OPTIONS).stderr
    assert "--force" in voxmill("train", "image.npy", "strokes.npy", "m.vxmodel", status=2).stderr

    said = voxmill("predict", "image.npy", "m.vxmodel", "-o", "c.npy", "--confidence", "p.npy", "--type", "uint16")
    assert said.stderr.count("refinement changed") == 1
    chain = f"predict model={tmp_path}/m.vxmodel"
    assert_same_bits(np.load(tmp_path / "c.npy"), cpu.wrap(IMAGE).apply(chain).read(np.uint16), "classes")
    assert_same_bits(np.load(tmp_path / "p.npy"), cpu.wrap(IMAGE).apply(f"{chain} | confidence").read(), "confidence")
    objects = cpu.wrap(IMAGE).apply(f"{chain} class=2 | label | measure").read()
    assert objects["voxels"].sum() == np.sum(np.load(tmp_path / "c.npy") == 2)

    assert "must follow predict" in voxmill("confidence", "c.npy", "x.npy", status=2).stderr
    assert "is not a model" in voxmill("predict", "image.npy", "strokes.npy", "x.npy", status=3).stderr
    voxmill("predict", "image.npy", "m.vxmodel", "x.npy", "--confidence", "x.npy", status=2)
    voxmill("predict", "image.npy", "m.vxmodel", "m.vxmodel", "--force", status=2)


def test_the_walk_in_the_manual_prints_and_draws_what_it_shows(tmp_path):
    printed = follow("segmentation.md", tmp_path)
    text = (DOCS / "segmentation.md").read_text()
    for line in "".join(re.findall(r"```text\n(.*?)```", text, re.DOTALL)).splitlines():
        assert line.split(" on cpu")[0] in printed
    for name in re.findall(r"\(images/(.*?)\)", text):
        np.testing.assert_array_equal(*(Image.open(f / name).convert("RGB") for f in (tmp_path, DOCS / "images")), name)
    assert len(read_table(tmp_path / "objects.csv")) == 105
