"""The plugin in a real napari, driven by mouse events."""

import os
import shlex
import time

import numpy as np
import pytest
import tifffile

from conftest import BUILD

pytestmark = pytest.mark.napari


@pytest.fixture
def viewer(vx, tmp_path, monkeypatch):
    monkeypatch.setenv("NAPARI_CONFIG", str(tmp_path / "settings.yaml"))
    import napari
    from npe2 import PluginManager, PluginManifest

    if "voxmill" not in PluginManager.instance():
        PluginManager.instance().register(PluginManifest.from_file(BUILD / "python/voxmill/napari/napari.yaml"))
    window = napari.Viewer()
    window.window.resize(1400, 860)
    yield window
    window.close()


def wait(widget, seconds=0.1):
    """Until its jobs are done."""
    from qtpy.QtWidgets import QApplication

    end, limit = time.monotonic() + seconds, time.monotonic() + 60
    while (now := time.monotonic()) < end:
        assert now < limit
        QApplication.processEvents()
        end = max(end, time.monotonic() + 0.1) if widget.worker.jobs else end
        time.sleep(0.005)


def click(widget, text):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest
    from qtpy.QtWidgets import QAbstractButton

    (target,) = (one for one in widget.findChildren(QAbstractButton) if one.text() == text)
    QTest.mouseClick(target, Qt.MouseButton.LeftButton, pos=QPoint(8, target.height() // 2))


def choose_class(painter, index):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    place = painter.classes.visualItemRect(painter.classes.item(index)).center()
    QTest.mouseClick(painter.classes.viewport(), Qt.MouseButton.LeftButton, pos=place)


def drag(viewer, *pixels):
    """Through these (y, x) of the active layer."""
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest

    canvas, layer = viewer.window._qt_viewer.canvas, viewer.layers.selection.active
    to_canvas = canvas.view.transform * canvas.view.scene.transform
    places = [QPoint(*map(round, to_canvas.map((pixel * layer.scale[-2:])[::-1])[:2])) for pixel in np.array(pixels)]
    QTest.mousePress(canvas.native, Qt.MouseButton.LeftButton, pos=places[0])
    for place in places[1:]:
        QTest.qWait(20)
        QTest.mouseMove(canvas.native, place)
    QTest.qWait(20)
    QTest.mouseRelease(canvas.native, Qt.MouseButton.LeftButton, pos=places[-1])


@pytest.fixture
def answer(monkeypatch):
    """What the next file dialogs give."""

    def give(path):
        for name in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(f"qtpy.QtWidgets.QFileDialog.{name}", lambda *_, **__: (str(path), ""))

    return give


TRUTH = np.ones((9, 100, 120), "u1")
TRUTH[:, 10:40, 10:50] = TRUTH[:, 60:90, 70:110] = 2


@pytest.fixture
def painter(vx, viewer, tmp_path, answer):
    image = 100 * TRUTH + np.random.default_rng(0).integers(0, 40, TRUTH.shape, "u1")
    vx.Volume(image, voxel_size=(2, 0.5, 0.5), unit="um").write(tmp_path / "cells.mrc")
    viewer.open(tmp_path / "cells.mrc", plugin="voxmill")
    widget = viewer.window.add_plugin_dock_widget("voxmill", "Paint to segment")[1]
    answer(tmp_path / "project")
    click(widget, "New project")
    wait(widget)
    return widget


def paint_both(viewer, painter):
    choose_class(painter, 0)
    drag(viewer, (7, 5), (7, 54), (43, 54), (50, 100))
    choose_class(painter, 1)
    drag(viewer, (12, 12), (12, 47), (37, 47), (25, 20))
    wait(painter)


def shown(viewer, name):
    return np.asarray(viewer.layers[name]._slice.image.raw)


def test_the_result_follows_the_brush_and_the_slider(vx, viewer, painter, tmp_path):
    assert "paint at least two classes" in painter.worker.message.text()
    before = viewer.screenshot(flash=False)
    paint_both(viewer, painter)
    assert np.mean(shown(viewer, "classes") == TRUTH[4]) > 0.97
    assert np.mean(viewer.screenshot(flash=False) != before) > 0.2
    assert not np.asarray(viewer.layers["classes"].data)[7].any()
    viewer.dims.set_current_step(0, 7)
    click(painter, "Uncertainty")
    wait(painter)
    assert np.mean(shown(viewer, "classes") == TRUTH[7]) > 0.97
    assert 0 < shown(viewer, "uncertainty").max() <= 0.5
    viewer.dims.order = (1, 0, 2)
    viewer.dims.set_current_step(1, 20)
    wait(painter)
    assert np.mean(shown(viewer, "classes") == TRUTH[:, 20]) > 0.95
    saved = vx.Volume(tmp_path / "project/strokes/image1_level1.zarr").read()
    assert np.array_equal(saved, viewer.layers["strokes"].data) and set(np.unique(saved)) == {0, 1, 2}


def test_undoing_is_saved_and_a_project_opens_again(vx, viewer, painter, tmp_path, answer):
    paint_both(viewer, painter)
    kept = np.asarray(viewer.layers["strokes"].data)
    drag(viewer, (80, 10), (90, 30))
    viewer.layers["strokes"].undo()
    wait(painter, 0.5)
    answer(tmp_path / "other")
    click(painter, "New project")
    wait(painter)
    assert not np.asarray(viewer.layers["strokes"].data).any()
    answer(tmp_path / "project/project.json")
    click(painter, "Open project")
    wait(painter)
    assert np.array_equal(viewer.layers["strokes"].data, kept)
    assert np.mean(shown(viewer, "classes") == TRUTH[4]) > 0.97
    second = type(painter)(viewer)
    click(second, "Open project")
    wait(second)
    assert "open in another window" in second.worker.message.text()


def test_the_brush_fills_supervoxels_and_stays_within_a_parent(viewer, painter):
    click(painter, "Fill supervoxels of")
    choose_class(painter, 1)
    drag(viewer, (14, 14), (14, 30))
    wait(painter)
    filled = np.asarray(viewer.layers["strokes"].data) > 0
    assert filled.sum() > 300 and np.mean(TRUTH[filled] == 2) > 0.9
    click(painter, "Fill supervoxels of")
    paint_both(viewer, painter)
    click(painter, "Subdivide class")
    click(painter, "Stay within the parent")
    for index, y in enumerate((25, 75)):
        choose_class(painter, index)
        drag(viewer, (y, 2), (y, 117))
        wait(painter)
    assert np.mean(TRUTH[np.asarray(viewer.layers["strokes"].data) > 0] == 2) > 0.95
    assert np.mean((shown(viewer, "classes") > 0) == (TRUTH[4] == 2)) > 0.97


def test_everything_is_classified_and_a_row_leads_to_its_object(vx, viewer, painter, tmp_path, answer):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    paint_both(viewer, painter)
    answer(tmp_path / "classes.tif")
    click(painter, "Run on everything")
    wait(painter)
    result = vx.Volume(tmp_path / "classes.tif")
    assert np.array_equal(result[4], shown(viewer, "classes")) and result.kind == "labels"
    assert result.voxel_size == pytest.approx(vx.Volume(tmp_path / "cells.mrc").voxel_size)
    answer(tmp_path / "objects.zarr")
    click(painter, "Objects")
    wait(painter)
    table = painter.table
    row = np.argmin(np.abs(table.table.rows["centroid_y"] - 75))
    QTest.mouseClick(
        table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(table.table.index(row, 0)).center()
    )
    assert viewer.scene.camera.center[1:] / viewer.layers["objects"].scale[1:] == pytest.approx((74.5, 89.5), abs=1.5)
    assert len((tmp_path / "objects.csv").read_text().splitlines()) == 1 + len(table.table.rows)


def test_classes_that_only_an_extra_image_tells_apart(vx, voxmill, viewer, tmp_path, answer):
    noise = np.random.default_rng(0).integers(0, 40, (3, *TRUTH.shape), "u2")
    vx.Volume(noise[0], voxel_size=(2, 0.5, 0.5), unit="um").write(tmp_path / "noise.tif")
    vx.Volume(np.array([noise[1], noise[2] + 300 * TRUTH.astype("u2")]), axes="czyx").write(tmp_path / "stains.tif")
    viewer.open(tmp_path / "noise.tif", plugin="voxmill")
    painter = viewer.window.add_plugin_dock_widget("voxmill", "Paint to segment")[1]
    painter.new_project(tmp_path / "project")
    wait(painter)
    paint_both(viewer, painter)

    def found():
        """The share that is right, in a plane without strokes."""
        viewer.dims.set_current_step(0, 1)
        wait(painter, 0.3)
        return np.mean(shown(viewer, "classes") == TRUTH[1])

    assert found() < 0.85
    viewer.layers.selection.active = viewer.open(tmp_path / "stains.tif", plugin="voxmill")[1]
    click(painter, "Use selected")
    assert found() > 0.98
    assert viewer.layers[-1].name == "strokes" and painter.extras.item(0).text() == "stains.tif, channel 1"
    for name in ("stains.tif", "classes.tif"):
        answer(tmp_path / name)
        click(painter, "Run on everything")
        wait(painter)
    assert vx.Volume(tmp_path / "stains.tif").axes == "czyx"
    voxmill("convert", "stains.tif", "stain.tif", "--channel", 1)
    voxmill("predict", "noise.tif", "project/level1.vxmodel", "again.tif", "--extra", "stain.tif")
    assert np.array_equal(tifffile.imread(tmp_path / "again.tif")[1], shown(viewer, "classes"))
    assert np.array_equal(tifffile.imread(tmp_path / "classes.tif")[1], shown(viewer, "classes"))

    viewer.window.remove_dock_widget(painter)
    for layer in list(viewer.layers)[1:]:
        viewer.layers.remove(layer)
    painter = viewer.window.add_plugin_dock_widget("voxmill", "Paint to segment")[1]
    painter.open_project(tmp_path / "project")
    assert found() > 0.98 and not (tmp_path / "project/images").exists()
    click(painter, "Remove")
    assert found() < 0.85 and not painter.extras.count()


def test_a_layer_that_cannot_be_an_extra_image_is_refused(vx, viewer, painter, tmp_path):
    def opened(name, values, **geometry):
        vx.Volume(values, **geometry).write(tmp_path / name)
        return viewer.open(tmp_path / name, plugin="voxmill")[0]

    paint_both(viewer, painter)
    shifted = opened("shifted.tif", TRUTH)
    shifted.translate = (0, 5, 0)
    coarse = opened("coarse.tif", TRUTH, voxel_size=3, unit="um")
    for layer, message in (
        (viewer.layers["strokes"], "select only the image layers"),
        (viewer.layers["cells"], "the image itself"),
        (viewer.add_image(TRUTH, name="computed"), "computed has no file"),
        (opened("small.tif", TRUTH[:, 1:]), "small.tif is zyx (9, 99, 120)"),
        (opened("plane.tif", TRUTH[0]), "plane.tif is yx (100, 120)"),
        (coarse, "coarse.tif is zyx (9, 100, 120) with voxels of (3"),
        (shifted, "shifted or turned"),
    ):
        viewer.layers.selection.active = layer
        click(painter, "Use selected")
        wait(painter)
        assert message in painter.worker.message.text() and not painter.extras.count()
    coarse.scale = (2, 0.5, 0.5)
    viewer.layers.selection.active = coarse
    click(painter, "Use selected")
    wait(painter)
    assert [one.name for one in type(painter.project).open(tmp_path / "project").images[0].extras] == ["coarse.tif"]


def test_a_huge_volume_is_painted_and_its_run_is_cancelled(viewer, tmp_path, answer):
    import zarr

    array = zarr.create_array(tmp_path / "huge.zarr", shape=(9000, 1100, 1100), chunks=(16, 256, 256), dtype="u1")
    array[4490:4510, :, 550:] = 200
    (layer,) = viewer.open(tmp_path / "huge.zarr", plugin="voxmill")
    assert [level.shape[1] for level in layer.data] == [1100, 550, 275, 138]
    painter = viewer.window.add_plugin_dock_widget("voxmill", "Paint to segment")[1]
    painter.new_project(tmp_path / "project")
    wait(painter)
    for index, x in enumerate((400, 700)):
        choose_class(painter, index)
        drag(viewer, (500, x), (600, x))
    wait(painter)
    assert shown(viewer, "classes")[50, [50, 1050]].tolist() == [1, 2]
    answer(tmp_path / "classes.zarr")
    click(painter, "Run on everything")
    time.sleep(0.3)
    viewer.dims.set_current_step(0, 4500)
    assert painter.worker.jobs and shown(viewer, "huge").max() == 200
    click(painter, "Cancel")
    wait(painter)
    assert painter.worker.message.text() == "Cancelled."
    assert sorted(one.name for one in tmp_path.glob("*zarr*")) == ["huge.zarr"]


@pytest.mark.parametrize("ending", ["tif", "nii.gz", "zarr", "h5"])
def test_layers_are_calibrated_and_labels_are_saved_so(vx, viewer, tmp_path, ending):
    movie = np.random.default_rng(0).integers(0, 900, (2, 2, 3, 20, 30), "u2")
    vx.Volume(movie, axes="tczyx", voxel_size=(2, 0.5, 0.5), unit="um").write(tmp_path / f"movie.{ending}")
    layers = viewer.open(tmp_path / f"movie.{ending}", plugin="voxmill")
    assert np.array_equal([layer.data for layer in layers], movie.swapaxes(0, 1))
    assert (layers[0].scale.tolist(), str(layers[0].units[-1])) == ([1, 2, 0.5, 0.5], "micrometer")
    labels = viewer.add_labels((movie[:, 0] % 3).astype(int), scale=layers[0].scale, units=layers[0].units)
    labels.save(str(tmp_path / f"labels.{ending}"), plugin="voxmill")
    saved = vx.Volume(tmp_path / f"labels.{ending}")
    assert (saved.axes, saved.voxel_size, saved.unit, saved.kind) == ("tzyx", (2, 0.5, 0.5), "um", "labels")
    assert np.array_equal(saved.read(), labels.data)


def test_steps_are_previewed_and_their_script_gives_the_same(vx, voxmill, viewer, tmp_path, answer):
    from qtpy.QtTest import QTest

    image = vx.phantom(size=(12, 60, 70))
    vx.Volume(np.array([image // 9, image]), axes="czyx").write(tmp_path / "it's | raw.tif")
    viewer.open(tmp_path / "it's | raw.tif", plugin="voxmill")
    steps = viewer.window.add_plugin_dock_widget("voxmill", "Operations")[1]
    for name in steps.schema:
        steps.choose(name)
        assert set(steps.fields) == {one["name"] for one in steps.facts["inputs"] + steps.facts["parameters"]}
    steps.choose("gaussian")
    for typed, sigma in (("2", 2), (".5", 2.5)):
        QTest.keyClicks(steps.fields["sigma"], typed)
        wait(steps, 0.5)
        assert np.array_equal(shown(viewer, "preview"), vx.gaussian(image, sigma)[viewer.dims.current_step[0]])
    click(steps, "Apply")
    steps.choose("calc")
    QTest.keyClicks(steps.fields["expr"], "(a > 600) | (a < 0")
    wait(steps, 0.5)
    assert "preview" not in viewer.layers and "expr" in steps.worker.message.text()
    QTest.keyClicks(steps.fields["expr"], ")")
    for following in ("label", "measure", "query"):
        click(steps, "Apply")
        wait(steps)
        steps.choose(following)
    answer(tmp_path / "steps.vxm")
    click(steps, "Export script")
    line = shlex.split((tmp_path / "steps.vxm").read_text().splitlines()[0])[2:-1]
    voxmill(*line, "table.csv", "label=labels.tif")
    labels = tifffile.imread(tmp_path / "labels.tif")
    assert labels.max() > 0 and np.array_equal(labels, vx.label(vx.gaussian(image, 2.5) > 600))
    assert np.array_equal(labels[viewer.dims.current_step[0]], shown(viewer, "label"))


def test_the_sample_is_segmented_from_its_strokes(vx, viewer, tmp_path):
    """With VOXMILL_SCREENSHOT, it saves the manual's picture there."""
    viewer.open_sample("voxmill", "tomogram")
    painter = viewer.window.add_plugin_dock_widget("voxmill", "Paint to segment")[1]
    painter.new_project(tmp_path / "project")
    wait(painter)
    viewer.layers.selection.active = viewer.layers["sample strokes"]
    painter.import_layer()
    for index, name in enumerate(("background", "object")):
        painter.classes.item(index).setText(name)
    choose_class(painter, 1)
    wait(painter)
    truth = vx.phantom(size=(64, 192, 256), kind="nuclei-labels")[31] > 0
    assert np.mean((shown(viewer, "classes") == 2) == truth) > 0.9
    if path := os.environ.get("VOXMILL_SCREENSHOT"):
        viewer.reset_view()
        viewer.screenshot(path, canvas_only=False, flash=False)


def test_a_layers_own_scale_and_place_are_followed(vx, viewer, tmp_path):
    vx.Volume(100 * TRUTH).write(tmp_path / "plain.tif")
    (layer,) = viewer.open(tmp_path / "plain.tif", plugin="voxmill")
    layer.scale = (3, 0.5, 0.5)
    painter = viewer.window.add_plugin_dock_widget("voxmill", "Paint to segment")[1]
    painter.new_project(tmp_path / "project")
    wait(painter)
    layer.translate = (0, 7, 9)
    assert viewer.layers["strokes"].data_to_world((1, 2, 4)) == layer.data_to_world((1, 2, 4)) == (3, 8, 11)
    assert type(painter.project).open(tmp_path / "project").volumes[0].voxel_size == (3, 0.5, 0.5)


def test_deleted_layers_new_data_and_a_closed_widget_lose_nothing(viewer, painter, tmp_path):
    paint_both(viewer, painter)
    kept = np.asarray(viewer.layers["strokes"].data)
    viewer.layers.remove("strokes")
    choose_class(painter, 0)
    assert np.array_equal(viewer.layers["strokes"].data, kept)
    viewer.layers["strokes"].data = kept[:, ::-1]
    viewer.dims.ndisplay = 3
    assert not viewer.layers["classes"].visible
    viewer.dims.ndisplay = 2
    assert viewer.layers["classes"].visible
    viewer.window.remove_dock_widget(painter)
    assert "strokes" not in viewer.layers
    again = viewer.window.add_plugin_dock_widget("voxmill", "Paint to segment")[1]
    again.open_project(tmp_path / "project")
    wait(again)
    assert np.array_equal(viewer.layers["strokes"].data, kept[:, ::-1])
