"""What the painting window rests on: sparse strokes, projects, the learner, and annotations of other programs."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
import yaml

from conftest import BUILD
from tomograms import strokes_on, tomogram
from voxmill._sparse import SparseArray
from voxmill.napari.importing import add_levels
from voxmill.napari.learner import Learner, State
from voxmill.napari.project import Project

IMAGE, TRUTH = tomogram((20, 30, 140), noise=0.3, width=3)
STROKES = strokes_on(TRUTH, 0.03)


@pytest.fixture
def project(vx, tmp_path):
    vx.Volume(IMAGE).write(tmp_path / "image.tif")
    made = Project.create(tmp_path / "project")
    made.add_image(str(tmp_path / "image.tif"))
    made.settings["scales"] = "1,2"
    made.strokes(0, 0)[...] = STROKES
    made.save()
    return made


def test_a_sparse_array_behaves_as_a_dense_one():
    rng = np.random.default_rng(0)
    dense, sparse = np.zeros((20, 130, 260), "u1"), SparseArray((20, 130, 260), "zyx")
    for turn in range(60):
        ends = [rng.integers(-side, side, 2).tolist() for side in dense.shape]
        key = tuple(rng.choice([a, slice(a, b), slice(a, None, -2), slice(None)]) for a, b in ends)
        key = key if turn % 3 else tuple(rng.integers(side, size=50) for side in dense.shape)
        earlier, twin = dense.copy(), sparse.copy()
        dense[key] = sparse[key] = rng.integers(3)
        assert np.array_equal(sparse[key], dense[key])
        assert np.array_equal(sparse, dense) and np.array_equal(twin, earlier)
    sparse[...] = 0
    assert not sparse.cells


def test_the_learner_gives_what_train_and_predict_give(vx, project):
    learner = Learner(project)
    classes = learner.classes(State(project), 0, 0).read()
    by_file = vx.predict(IMAGE, project.folder / "level1.vxmodel")
    assert np.array_equal(classes, np.where(STROKES, STROKES, by_file))
    model = vx.train(IMAGE, project.folder / "strokes/image1_level1.zarr", scales="1,2")
    assert np.mean(by_file == vx.predict(IMAGE, model)) > 0.97
    project.strokes(0, 0)[:16, :, 128:] = 0
    project.strokes(0, 0)[18, 5, :9] = 3
    state = State(project)
    assert bytes(learner.model(state, 0)) == bytes(Learner(project).model(state, 0))


@pytest.mark.parametrize("axes", ["yx", "cyx", "tyx", "tczyx"])
def test_the_learner_takes_any_axes_and_several_images(vx, tmp_path, axes):
    made = Project.create(tmp_path / "project")
    shape = [{"y": 20, "x": 30}.get(axis, 2) for axis in axes]
    for number in range(2):
        image = np.random.default_rng(number).random(shape, "f4") + 9 * (np.arange(30) >= 15).astype("f4")
        made.add_copy(vx.Volume(image * (1 + number), axes=axes))
        made.strokes(number, 0)[..., 5:8, 15 * number : 15 * number + 15] = 1 + number
    classes = Learner(made).classes(State(made), 0, 0)
    assert classes.axes == axes.replace("c", "")
    assert np.array_equal(classes.read(), np.broadcast_to(1 + (np.arange(30) >= 15), classes.shape))


def test_each_image_has_its_own_extra_images(vx, project, tmp_path):
    plain = (project.folder / "project.json").read_text()
    vx.Volume(np.array([IMAGE, 500 * TRUTH.astype("f4")]), axes="czyx").write(tmp_path / "stains.tif")
    project.set_extras(0, [project.new_extra(0, str(tmp_path / "stains.tif"), 1)] * 2)
    again = Project.open(project.folder)
    assert [(one.path, one.channel) for one in again.images[0].extras] == [("../stains.tif", 1)]
    assert bytes(Learner(again).model(State(again), 0)) == bytes(Learner(project).model(State(project), 0))
    again.set_extras(0, [])
    assert (project.folder / "project.json").read_text() == plain

    learner = Learner(project)
    project.add_copy(vx.Volume(IMAGE[:, ::-1]))
    with pytest.raises(vx.UsageError, match=r"image.tif has 1, image2.zarr has 0"):
        learner.model(State(project), 0)
    vx.Volume(TRUTH[:, ::-1].astype("f4")).write(tmp_path / "second.tif")
    project.set_extras(1, [project.new_extra(1, str(tmp_path / "second.tif"), None)])
    assert np.mean(learner.classes(State(project), 1, 0).read() == TRUTH[:, ::-1]) > 0.99
    vx.Volume(IMAGE[1:]).write(tmp_path / "second.tif", force=True)
    with pytest.raises(vx.InputError, match="needs the same size"):
        Project.open(project.folder)
    (tmp_path / "second.tif").unlink()
    with pytest.raises(vx.InputError, match=r"second.tif is missing"):
        Project.open(project.folder)


def test_a_project_moves_with_its_image_and_names_what_is_wrong(vx, project, tmp_path):
    (tmp_path / "moved").mkdir()
    for name in ("project", "image.tif"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    folder = tmp_path / "moved/project"
    again = Project.open(folder)
    assert np.array_equal(again.strokes(0, 0), STROKES) and again.levels == project.levels
    with pytest.raises(vx.UsageError, match="not empty"):
        Project.create(folder)
    text = (folder / "project.json").read_text()
    for wrong, message in (
        (text.replace('project": 1', 'project": 2'), "version 2"),
        (text[:50], "damaged"),
        (text.replace("image.tif", "gone.tif"), "gone.tif is missing"),
        (text.replace("140", "141", 1), "painted on"),
    ):
        (folder / "project.json").write_text(wrong)
        with pytest.raises(vx.InputError, match=message):
            Project.open(folder)


@pytest.mark.linux
@pytest.mark.unsanitized
def test_a_kill_loses_no_stroke_that_was_saved(project):
    script = f"""
import itertools, pathlib, sys
sys.path.insert(0, {str(BUILD / "python")!r})
from voxmill.napari.project import Project
project = Project.open(pathlib.Path({str(project.folder)!r}))
for turn in itertools.count():
    project.strokes(0, 0)[:, turn // 128 % 30, turn % 128] = 9
    project.levels[0].name = str(turn)
    project.save()
    print(turn, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        assert [process.stdout.readline() for _ in range(40)][-1].strip() == b"39"
        process.kill()
    again = Project.open(project.folder)
    assert int(again.levels[0].name) >= 39 and np.all(again.strokes(0, 0)[:, 0, :40] == 9)


def described(levels):
    return [(level.name, level.parent, [(one.value, one.name) for one in level.classes]) for level in levels]


def test_survos_levels_keep_their_names_and_parents(vx, project, tmp_path):
    (tmp_path / "annotations").mkdir()
    for number, parents in enumerate(([-1, -1], [0, 1], [-1, -1])):
        with h5py.File(tmp_path / f"annotations/annotations{number}.h5", "w") as file:
            facts = file.create_dataset("data", data=STROKES.astype("i2") - 1).attrs
            facts.update(levelid=number, active=number < 2, label=[0, 1], parent_labels=parents)
            facts.update(names=np.array([b"cell", "nücleus".encode()]), colors=["#ff0000", "#00ff00"])
            facts["parent_levels"] = [number - 1] * 2
    levels = vx.read_annotations(tmp_path)
    assert described(levels) == [
        ("Level 0", None, [(1, "cell"), (2, "nücleus")]),
        ("Level 1", ("Level 0", 1), [(1, "cell")]),
        ("Level 1, part 2", ("Level 0", 2), [(2, "nücleus")]),
    ]
    assert np.array_equal(levels[0].strokes.read(), STROKES)
    assert np.array_equal(levels[2].strokes.read(), STROKES & 2)
    with pytest.raises(vx.InputError, match="for an image of"):
        vx.read_annotations(tmp_path, IMAGE[1:])
    add_levels(project, 0, levels)
    assert [level.parent for level in Project.open(project.folder).levels] == [None, None, (1, 2)]


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_survos2_levels_lose_their_history_and_padding(vx, tmp_path, dump):
    folder = tmp_path / "default/annotations/001_level"
    folder.mkdir(parents=True)
    labels = {key: {"idx": key, "name": name, "color": "#102030"} for key, name in ((2, "cell"), (3, "wall"))}
    layout = {"shape": list(IMAGE.shape), "chunk_size": [16, 30, 100], "dtype": "uint32", "fillvalue": 0}
    (folder / f"dataset.{dump.__module__}").write_text(dump({"__data__": layout, "kind": "level", "labels": labels}))
    padded = np.pad(STROKES, ((0, 12), (0, 0), (0, 60)), constant_values=5) + np.uint32(0x210)
    for z, x in ((0, 0), (0, 1), (1, 1)):
        with h5py.File(folder / f"chunk_{z}x0x{x}.h5", "w") as file:
            file["data"] = padded[16 * z : 16 * z + 16, :, 100 * x : 100 * x + 100]
    expected = STROKES.copy()
    expected[16:, :, :100] = 0
    for path in (tmp_path, folder):
        (level,) = vx.read_annotations(path)
        assert described([level]) == [("001_level", None, [(1, "cell"), (2, "wall")])]
        assert np.array_equal(level.strokes.read(), expected)


def survos2_dataset(folder, values, **facts):
    """In two chunks along x, of which the last is padded."""
    folder.mkdir(parents=True)
    layout = {"shape": list(values.shape), "chunk_size": [20, 30, 100], "dtype": values.dtype.name, "fillvalue": 0}
    (folder / "dataset.yaml").write_text(yaml.safe_dump({"__data__": layout} | facts))
    for x, chunk in enumerate(np.split(np.pad(values, ((0, 0), (0, 0), (0, 60))), 2, axis=2)):
        with h5py.File(folder / f"chunk_0x0x{x}.h5", "w") as file:
            file["data"] = chunk


def survos2_level(workspace, number, name, parents, values=STROKES):
    """Each of the parents is a level's number and a value, for the classes from 1."""
    labels = {
        key: {"name": f"c{key - 1}", "color": "#102030", "parent_level": f"{level:03}_level", "parent_label": value}
        for key, (level, value) in enumerate(parents, 2)
    }
    folder = workspace / f"default/annotations/{number:03}_level"
    survos2_dataset(folder, values.astype("u4"), kind="level", name=name, labels=labels)


def test_survos2_levels_keep_their_names_and_set_deleted_classes_apart(vx, tmp_path):
    painted = STROKES.copy()
    painted[3, :5, 90:110] = 3
    survos2_level(tmp_path, 1, "膜 µ", [(0, -1), (9, 1)], painted)
    survos2_level(tmp_path, 2, "膜 µ", [(1, 2), (1, 2)])
    survos2_level(tmp_path, 3, "inner", [(2, 1), (2, 1)])
    levels, both = vx.read_annotations(tmp_path), [(1, "c1"), (2, "c2")]
    assert described(levels) == [
        ("膜 µ", None, both),
        ("膜 µ, deleted or unnamed classes", None, [(3, "class 3")]),
        ("膜 µ (2)", ("膜 µ", 2), both),
        ("inner", ("膜 µ (2)", 1), both),
    ]
    assert np.array_equal(levels[0].strokes.read(), painted % 3)
    assert np.array_equal(levels[1].strokes.read(), painted // 3 * 3)
    (tmp_path / "default/annotations/003_level/dataset.yaml").write_text("labels: {2: [")
    with pytest.raises(vx.InputError, match=r"003_level.* is damaged"):
        vx.read_annotations(tmp_path)


def test_a_circle_of_parents_is_broken(vx, tmp_path):
    for number, parent in enumerate((2, 3, 2, 4), 1):
        survos2_level(tmp_path, number, str(number), [(parent, 1)] * 2)
    assert [level.parent for level in vx.read_annotations(tmp_path)] == [("2", 1), None, ("2", 1), None]


def test_survos_levels_are_in_order_and_outlast_a_failed_save(vx, tmp_path):
    (tmp_path / "annotations").mkdir()
    for level in (2, 10):
        with h5py.File(tmp_path / f"annotations/annotations{level}.h5", "w") as file:
            facts = file.create_dataset("data", data=STROKES.astype("i2") - 1).attrs
            facts.update(levelid=level, label=[0, 1], names=["cell"], colors=["#000000"])
            facts.update(parent_levels=[-1], parent_labels=[-1])
    levels = vx.read_annotations(tmp_path)
    assert described(levels) == [(name, None, [(1, "cell"), (2, "class 2")]) for name in ("Level 2", "Level 10")]
    assert np.array_equal(levels[0].strokes.read(), STROKES)
    with h5py.File(tmp_path / "annotations/annotations2.h5", "a") as file:
        file["data"][0, 0, 0] = 256
    with pytest.raises(vx.InputError, match="at most 255 classes"):
        vx.read_annotations(tmp_path)


def test_the_command_saves_the_image_of_a_workspace(python, tmp_path):
    survos2_level(tmp_path, 1, "cells", [(0, -1)] * 2)
    script = "import runpy; runpy.run_module('voxmill.annotations', run_name='__main__')"
    line = script, tmp_path, tmp_path / "strokes.npy", "--save-image", tmp_path / "image.npy", "--force"
    assert "holds no image" in python(*line, status=3).stderr
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["data"] = IMAGE + 1
    python(*line)
    assert np.array_equal(np.load(tmp_path / "image.npy"), IMAGE + 1)
    (tmp_path / "data.h5").unlink()
    survos2_dataset(tmp_path / "__data__", IMAGE)
    python(*line)
    assert np.array_equal(np.load(tmp_path / "image.npy"), IMAGE)
    assert "no workspace" in python(script, tmp_path / "__data__", tmp_path / "other.npy", status=3).stderr


def test_ilastik_blocks_are_put_together_in_any_order_of_axes(vx, tmp_path):
    with h5py.File(tmp_path / "old.ilp", "w") as file:
        file["Input Data/infos/lane0000/Raw Data/axistags"] = json.dumps({"axes": [{"key": axis} for axis in "xyz"]})
        group = file.create_group("PixelClassification")
        group["LabelNames"], group["LabelColors"] = [b"cell", b"wall"], [[255, 0, 16], [1, 2, 3]]
        for x in (0, 70):
            block = group.create_dataset(f"LabelSets/labels000/block{x}", data=STROKES.T[x : x + 70, ..., None])
            block.attrs["blockSlice"] = f"[{x}:{x + 70},0:30,0:20,0:1]"
    (level,) = vx.read_annotations(tmp_path / "old.ilp", IMAGE)
    assert np.array_equal(level.strokes.read(), STROKES) and level.classes[0].colour == "#ff0010"
    for given, message in ((("old.ilp",), "Give the image"), (("old.ilp", IMAGE[1:]), "outside"), ((".",), "no work")):
        with pytest.raises(vx.Error, match=message):
            vx.read_annotations(tmp_path / given[0], *given[1:])


def test_the_command_writes_a_file_for_each_level(python, tmp_path):
    (tmp_path / "annotations").mkdir()
    for level in range(2):
        with h5py.File(tmp_path / f"annotations/annotations{level}.h5", "w") as file:
            file["data"] = STROKES.astype("i2") - 1
            file["data"].attrs.update(levelid=level, label=[0, 1], names=["cell", "wall"], colors=["#000000"] * 2)
            file["data"].attrs.update(parent_levels=[level - 1] * 2, parent_labels=[level - 1] * 2)
    script = "import runpy; runpy.run_module('voxmill.annotations', run_name='__main__')"
    printed = python(script, tmp_path, tmp_path / "strokes.npy").stdout
    assert "strokes_2.npy: Level 1, within class 1 of Level 0: 1 cell, 2 wall" in printed
    assert np.array_equal(np.load(tmp_path / "strokes_1.npy"), STROKES)
    assert "exists" in python(script, tmp_path, tmp_path / "strokes.npy", status=2).stderr
