"""Tables, transforms, models and studies that pass to and from Python in memory, and volumes behind a function."""

import io
import pickle
import tempfile

import nibabel
import numpy as np
import pandas
import pytest
from PIL import Image

from moving import head, motion

HEAD = head(14, 1)
IMAGE = nibabel.Nifti1Image(HEAD.voxels.astype("f4"), HEAD.world)


@pytest.fixture(autouse=True)
def no_temporary_files(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))


def test_a_transform_is_an_array_or_a_lazy_value(vx, tmp_path):
    true = motion((6, -4, 9), (1, -1, 2))
    fixed = vx.affine(IMAGE, true)
    registered = vx.Volume(IMAGE).register(fixed)
    matrix = registered.transform().read()
    np.testing.assert_allclose(matrix, true, atol=0.05)
    registered.save_transform(tmp_path / "matrix.txt")
    for transform in (matrix, matrix[:3].tolist(), registered.transform(), tmp_path / "matrix.txt"):
        np.testing.assert_array_equal(vx.affine(IMAGE, transform, like=fixed), registered.read())
    with pytest.raises(vx.UsageError, match="transpose the matrix"):
        vx.affine(IMAGE, true.T)
    with pytest.raises(TypeError, match="4x4"):
        vx.affine(IMAGE, np.eye(3))
    with pytest.raises(vx.InputError, match="finite"):
        vx.affine(IMAGE, np.full((3, 4), np.nan))


def test_a_model_is_a_value_with_the_bytes_of_its_file(vx, tmp_path):
    stack = vx.phantom(size=(16, 48, 48))
    strokes = np.zeros(stack.shape, "u1")
    strokes[8] = 1 + vx.threshold(stack)[8]
    vx.train(stack, strokes, tmp_path / "model.vxmodel", scales=1)
    expected = vx.predict(stack, tmp_path / "model.vxmodel")
    model, lazy = vx.train(stack, strokes, scales=1), vx.Volume(stack).train(strokes, scales=1)
    assert bytes(model) == bytes(lazy) == (tmp_path / "model.vxmodel").read_bytes()
    for one in (model, lazy, pickle.loads(pickle.dumps(model)), vx.Model(bytes(model))):
        np.testing.assert_array_equal(vx.predict(stack, one), expected)
    model.write(tmp_path / "again.vxmodel")
    assert (tmp_path / "again.vxmodel").read_bytes() == bytes(model)
    with pytest.raises(vx.InputError, match="the model"):
        vx.predict(stack, vx.Model(bytes(model)[:-9]))


def test_a_study_without_a_root_runs_once_and_writes_nothing(vx, tmp_path, caplog):
    subjects = np.random.default_rng(0).normal(0, 1, (12, 8, 9, 10)).astype("f4")
    subjects[:6, 2:6, 2:6, 2:6] += 4
    design = pandas.DataFrame({"patient": [1] * 6 + [0] * 6, "control": [0] * 6 + [1] * 6})
    options = {"design": design, "contrasts": {"patient": 1, "control": -1}, "tfce": True, "shuffles": 200}
    with caplog.at_level("INFO", "voxmill"):
        study = vx.permute(subjects, **options)
        p, clusters = study["tfce_corrp_tstat1"].read(), study["tfce_corrp_tstat1.csv"].read()
        assert Image.open(io.BytesIO(study["tfce_corrp_tstat1.png"].read())).width > 100
    assert caplog.text.count("least corrected p") == 1 and not list(tmp_path.iterdir())
    assert clusters["voxels"].sum() == (p >= 0.95).sum() >= 64
    entry = vx.permute(subjects, tmp_path / "apart", **options)
    assert len(entry["outputs"]) == len(study) == len(study.write(tmp_path / "later")["outputs"])
    for root in ("apart", "later"):
        np.testing.assert_array_equal(vx.Volume(tmp_path / f"{root}_tfce_corrp_tstat1.nii.gz").read(), p)
    with pytest.raises(KeyError, match="tfce_corrp_tstat1"):
        study["vox_corrp_tstat1"]


def test_a_table_is_painted_from_memory(vx):
    labels = np.array([[0, 1, 2, 3]], "u1")
    table = pandas.DataFrame({"label": [3, 1], "name": ["a, b", "c"], "size": [0.5, 7]})
    np.testing.assert_array_equal(vx.paint(labels, table, "size"), [[0, 7, np.nan, 0.5]])


def test_a_preview_is_the_bytes_of_a_picture_or_a_file(vx, tmp_path):
    stack = vx.phantom(size=(16, 48, 48))
    vx.preview(stack, tmp_path / "view.png", labels=vx.voronoi_otsu(stack))
    assert vx.preview(stack, labels=vx.voronoi_otsu(stack)) == (tmp_path / "view.png").read_bytes() != vx.preview(stack)


def test_a_function_supplies_only_the_boxes_that_are_needed(vx):
    array = np.random.default_rng(1).integers(0, 999, (40, 30, 20, 2), "u2")
    boxes = []
    volume = vx.Volume.from_function(lambda box: boxes.append(box) or array[box], array.shape, "u2", axes="zyxc")
    assert not boxes
    np.testing.assert_array_equal(volume.maximum(1)[20], vx.maximum(array, 1, axes="zyxc")[20])
    assert {(box[0].start, box[0].stop) for box in boxes} == {(19, 22)}


def test_what_goes_wrong_in_the_function_reaches_the_caller(vx):
    with pytest.raises(ZeroDivisionError):
        vx.Volume.from_function(lambda box: 1 // 0, (4, 4), "f4").gaussian(1).read()
    with pytest.raises(vx.InputError, match=r"shape \(2,\)"):
        vx.Volume.from_function(lambda box: np.ones(2), (4, 4), "f4").read()
    with pytest.raises(TypeError, match="float64"):
        vx.Volume.from_function(lambda box: np.full((4, 4), 0.5), (4, 4), "u1").read()
