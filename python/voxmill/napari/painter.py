"""The widget "Paint to segment". A method that asks for a path has a twin that takes it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QLockFile
from qtpy.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QMenu,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from .._errors import UsageError
from .._jobs import write
from .._other_strokes import read_annotations
from .._volume import Volume
from .classes import ClassList
from .forms import button, fill, narrow_list, row, scrolling
from .importing import add_levels, paint_over, sparse_of
from .layers import correction_of, geometry_of, layers_of, volume_of_layer
from .learner import Learner, State
from .painting import Painting, lies_like, place_like
from .project import FILE, ExtraImage, Project
from .table import TableView
from .work import Worker

IMAGE_FILES = "Images (*.tif *.zarr *.nii *.nii.gz *.mrc *.h5 *.npy)"


def file_of(layer: Any) -> str | None:
    """If voxmill reads from it the pixels that the layer has."""
    if "voxmill" in layer.metadata:
        return str(layer.metadata["voxmill"]["path"])
    try:
        is_same = layer.source.path and Volume(layer.source.path).size == np.prod(layer.data.shape)
    except Exception:
        return None
    return layer.source.path if is_same else None


def source_of_extra(layer: Any) -> tuple[str, int | None, dict[str, Any]]:
    """Its file, channel and calibration."""
    path = file_of(layer)
    if not path:
        raise UsageError(
            f"{layer.name} has no file that voxmill reads. Save the layer, and open that file with voxmill"
        )
    channel = layer.metadata.get("voxmill", {}).get("channel")
    return path, channel, correction_of(layer.as_layer_data_tuple()[1], Volume(path))


class Painter(QWidget):
    project: Project
    learner: Learner
    painting: Painting

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer, self.worker = napari_viewer, Worker()
        self.lock: QLockFile | None = None
        self.backdrop: list[Any] = []  # the layers of the project's image
        self.table: TableView | None = None
        self.controls = QWidget(enabled=False)
        self.add_controls(QFormLayout(self.controls))
        column = QVBoxLayout(self)
        column.addLayout(row(self.button("New project", self.ask_new), self.button("Open project", self.ask_open)))
        column.addWidget(scrolling(self.controls), 1)
        column.addWidget(self.worker)
        self.worker.say("Open an image, and start a project.")

    def button(self, text: str, action: Callable[[], object]) -> QPushButton:
        return button(self.worker, text, action)

    def add_controls(self, form: QFormLayout) -> None:
        self.images, self.levels, self.classes = narrow_list(), narrow_list(), ClassList()
        self.fills, self.cell_size = QCheckBox("Fill supervoxels of"), QSpinBox(minimum=2, maximum=64, value=10)
        self.confines, self.live = QCheckBox("Stay within the parent"), QCheckBox("Live", checked=True)
        self.doubts = QCheckBox("Uncertainty")
        self.scales = QLineEdit(toolTip="Up to 8 sigmas, in voxels or with a unit")
        self.features = QLineEdit(
            toolTip="Further features of SuRVoS, as in frangi,log", placeholderText="none further"
        )
        self.extras = QListWidget(toolTip="Images of your own, whose values are further features")
        self.extras.setFixedHeight(56)
        imports = QPushButton("Import strokes")
        imports.setMenu(QMenu(imports))
        for text, action in (
            ("From the selected layer", self.import_layer),
            ("From an ilastik project", lambda: self.ask_import(QFileDialog.getOpenFileName(self, filter="*.ilp")[0])),
            ("From a SuRVoS or SuRVoS2 workspace", lambda: self.ask_import(QFileDialog.getExistingDirectory(self))),
        ):
            imports.menu().addAction(text, lambda action=action: self.worker.attempt(action))
        form.addRow("Image", row(self.images, self.button("Add selected", self.add_image)))
        form.addRow("Level", row(self.levels, self.button("Subdivide class", self.add_level)))
        form.addRow(self.classes)
        form.addRow(
            row(self.button("Add class", self.add_class), self.button("Colour", self.classes.ask_colour), imports)
        )
        form.addRow(row(self.fills, self.cell_size))
        form.addRow(self.confines)
        form.addRow("Scales", self.scales)
        form.addRow("Features", self.features)
        form.addRow("Extras", self.extras)
        form.addRow("", row(self.button("Use selected", self.add_extras), self.button("Remove", self.remove_extra)))
        form.addRow(row(self.live, self.doubts, self.button("Update", self.update_result)))
        form.addRow(row(self.button("Run on everything", self.ask_run), self.button("Objects", self.ask_objects)))
        for box in (self.images, self.levels):
            box.activated.connect(lambda _: self.worker.attempt(self.show_chosen))
        for signal in (self.fills.toggled, self.cell_size.valueChanged, self.confines.toggled, self.doubts.toggled):
            signal.connect(self.take_options)
        for signal in (self.scales.editingFinished, self.features.editingFinished, self.live.toggled):
            signal.connect(self.take_settings)
        self.classes.currentRowChanged.connect(self.take_class)
        self.classes.edited.connect(lambda: self.worker.attempt(self.save_classes))

    def selected_image(self) -> Any:
        layers = [*self.viewer.layers.selection, *reversed(self.viewer.layers)]
        for layer in layers:
            if type(layer).__name__ == "Image" and layer.name != "uncertainty":
                return layer
        raise UsageError("open an image first")

    def ask_path(self, title: str, suggested: Path, kinds: str = "") -> Path | None:
        chosen = QFileDialog.getSaveFileName(self, title, str(suggested), kinds)[0]
        return Path(chosen) if chosen else None

    def ask_new(self) -> None:
        layer = self.selected_image()
        beside = Path(file_of(layer) or Path.home() / layer.name)
        if path := self.ask_path("A new folder for the project", beside.with_name(f"{beside.stem}_project")):
            self.new_project(path)

    def with_image(self, project: Project, then: Callable[[], object]) -> None:
        layer = self.selected_image()
        path, volume = file_of(layer), volume_of_layer(layer)
        calibration = correction_of(layer.as_layer_data_tuple()[1], Volume(path)) if path else {}
        if path and path in map(project.path_of, range(len(project.images))):
            raise UsageError("the project has that image. Open another, and select its layer")

        def done(_: object) -> None:
            layer.visible = "voxmill" in layer.metadata
            then()
            for own in self.backdrop:
                place_like(own, layer)

        self.worker.start(lambda: project.add_image(path, **calibration) if path else project.add_copy(volume), done)

    def new_project(self, folder: Path) -> None:
        project = Project.create(folder)
        self.with_image(project, lambda: self.use(project))

    def add_image(self) -> None:
        self.with_image(self.project, lambda: self.show_level(len(self.project.images) - 1, self.painting.level))

    def add_extras(self) -> None:
        project, image = self.project, self.painting.image
        layers = [one for one in self.viewer.layers if one in self.viewer.layers.selection]
        if not layers or any(type(one).__name__ != "Image" or one in self.painting.layers for one in layers):
            raise UsageError("select only the image layers that are to be features, in napari's list of layers")
        sources = list(map(source_of_extra, layers))
        moved = [one.name for one in layers if not lies_like(one, self.backdrop[0])]

        def work() -> list[ExtraImage]:
            extras = [project.new_extra(image, path, channel, **calibration) for path, channel, calibration in sources]
            if moved:
                raise UsageError(
                    f"{moved[0]} is shifted or turned against the image. Resample it onto the image's grid"
                )
            return extras

        def done(extras: list[ExtraImage]) -> None:
            project.set_extras(image, project.images[image].extras + extras)
            self.restore_layers()
            for layer in layers:
                place_like(layer, self.backdrop[0])
            self.painting.come_to_front()
            self.show_extras()
            self.painting.settle()

        self.worker.start(work, done)

    def remove_extra(self) -> None:
        image, chosen = self.painting.image, self.extras.currentRow()
        if chosen < 0:
            raise UsageError("click the extra image to remove")
        extras = self.project.images[image].extras
        self.project.set_extras(image, extras[:chosen] + extras[chosen + 1 :])
        self.show_extras()
        self.painting.settle()

    def show_extras(self) -> None:
        self.extras.clear()
        self.extras.addItems([one.name for one in self.project.images[self.painting.image].extras])
        self.extras.setCurrentRow(self.extras.count() - 1)

    def ask_open(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a project", "", f"Projects ({FILE})")[0]:
            self.open_project(Path(path))

    def open_project(self, path: Path) -> None:
        if self.lock:
            self.project.save()
        self.worker.start(lambda: Project.open(path), self.use)

    def use(self, project: Project) -> None:
        if self.lock and project.folder == self.project.folder:
            return self.show_chosen()
        lock = QLockFile(str(project.folder / ".lock"))
        lock.setStaleLockTime(0)
        if not lock.tryLock(0):
            raise UsageError(f"{project.folder} is open in another window, or cannot be written")
        self.leave_project()
        self.project, self.learner, self.lock = project, Learner(project), lock

        def finish() -> None:
            if lock.isLocked():
                project.save()
                lock.unlock()

        self.destroyed.connect(finish)
        self.scales.setText(project.settings["scales"])
        self.features.setText(project.settings["features"])
        self.controls.setEnabled(True)
        self.show_level(0, 0)

    def leave_project(self) -> None:
        if self.lock:
            self.painting.close()
            self.lock.unlock()
            self.lock = None
            del self.painting

    def event(self, event: Any) -> Any:
        """napari closes a widget by taking it from its parent."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.worker.cancel_all()
            self.leave_project()
        return super().event(event)

    def restore_layers(self) -> None:
        """After the user has deleted one."""
        if not all(layer in self.viewer.layers for layer in self.painting.layers):
            self.show_chosen()

    def update_result(self) -> None:
        self.restore_layers()
        self.painting.update()

    def show_chosen(self) -> None:
        self.show_level(self.images.currentIndex(), self.levels.currentIndex())

    def add_file(self, path: str | Path) -> list[Any]:
        return [getattr(self.viewer, f"add_{kind}")(data, **facts) for data, facts, kind in layers_of(str(path))]

    def layers_of_file(self, path: Path) -> list[Any]:
        ours = [one for one in self.viewer.layers if "voxmill" in one.metadata]
        return [one for one in ours if Path(one.metadata["voxmill"]["path"]).resolve() == path.resolve()]

    def show_level(self, image: int, level: int) -> None:
        if hasattr(self, "painting"):
            self.painting.close()
        path = self.project.path_of(image)
        own = self.layers_of_file(Path(path))
        for layer in (*self.backdrop, *own):
            layer.visible = layer in own
        self.backdrop = own or self.add_file(path)
        for layer in self.backdrop if self.project.images[image].calibration else ():
            geometry = geometry_of(self.project.volumes[image])
            layer.scale, layer.units = geometry["scale"], geometry["units"]
        self.painting = Painting(self.viewer, self.worker, self.project, self.learner, image, level)
        self.painting.lie_on(self.backdrop[0])
        self.painting.on_new_class = lambda: self.classes.show_classes(self.project.levels[level].classes, -1)
        fill(self.images, [Path(one.path).name for one in self.project.images], image)
        fill(self.levels, [one.name for one in self.project.levels], level)
        self.classes.show_classes(self.project.levels[level].classes)
        self.show_extras()
        self.confines.setEnabled(bool(self.project.levels[level].parent))
        self.take_options()
        self.take_settings()

    def take_class(self, index: int) -> None:
        if index >= 0:
            self.restore_layers()
            self.classes.setCurrentRow(index)
            self.viewer.layers.selection.active = self.painting.layer
            self.painting.layer.selected_label, self.painting.layer.mode = self.classes.chosen.value, "paint"

    def take_options(self, *_: object) -> None:
        self.painting.cell_size = self.cell_size.value() * self.fills.isChecked()
        self.painting.confines = self.confines.isChecked()
        self.painting.uncertainty.layer.visible = self.doubts.isChecked()

    def take_settings(self, *_: object) -> None:
        self.project.settings = {"scales": self.scales.text().strip(), "features": self.features.text().strip()}
        self.painting.is_live = self.live.isChecked()
        self.painting.settle()

    def save_classes(self) -> None:
        self.painting.show_colours()
        self.project.save()

    def add_class(self) -> None:
        level = self.project.levels[self.painting.level]
        level.add_class()
        self.classes.show_classes(level.classes, len(level.classes) - 1)
        self.save_classes()

    def add_level(self) -> None:
        chosen = self.classes.chosen
        self.project.add_level(f"Within {chosen.name}", (self.painting.level, chosen.value))
        self.show_level(self.painting.image, len(self.project.levels) - 1)

    def import_layer(self) -> None:
        painting = self.painting
        ours = *painting.layers, *self.backdrop
        layers = [one for one in self.viewer.layers.selection if type(one).__name__ in ("Image", "Labels")]
        layers = [one for one in layers if one not in ours]
        if not layers:
            raise UsageError("select the layer that has the strokes")
        volume, image = volume_of_layer(layers[0]), self.project.volumes[painting.image]

        def done(more: Any) -> None:
            paint_over(painting.strokes, more)
            layers[0].visible = False
            painting.layer.refresh()
            painting.settle()

        self.worker.start(lambda: sparse_of(volume, image), done)

    def ask_import(self, path: str) -> None:
        project, image = self.project, self.painting.image

        def done(levels: list[Any]) -> None:
            self.show_level(image, add_levels(project, image, levels))
            self.worker.say(f"Imported {', '.join(one.name for one in levels)}. Choose a level under Level.")

        if path:
            self.worker.start(lambda: read_annotations(path, project.volumes[image]), done)

    def result_now(self) -> Callable[[], Volume]:
        given = State(self.project), self.painting.image, self.painting.level
        return lambda: self.learner.classes(*given)

    def ask_run(self) -> None:
        if path := self.ask_path("Save the classes", self.project.folder / "classes.tif", IMAGE_FILES):
            self.run(path)

    def check_output(self, *paths: Path) -> None:
        for path in paths:
            if str(path.resolve()) in self.project.input_paths():
                raise UsageError(f"{path} is an image of the project. Give the result another name")

    def run(self, path: Path) -> None:
        self.check_output(path)
        classes = self.result_now()
        self.worker.say("Classifying all voxels. Strokes are saved, and the view follows them afterwards.")
        self.worker.start(lambda: classes().write(path, force=True), lambda _: self.worker.say(f"Wrote {path}."))

    def ask_objects(self) -> None:
        suggested = self.project.folder / f"objects_{self.classes.chosen.value}.tif"
        if path := self.ask_path(f"Save the objects of {self.classes.chosen.name}", suggested, IMAGE_FILES):
            self.find_objects(path)

    def find_objects(self, path: Path) -> None:
        """The table goes beside the labels, as a CSV file. Only the labels' name was confirmed."""
        classes, value, image = self.result_now(), self.classes.chosen.value, self.project.volumes[self.painting.image]
        table = path.with_name(path.name.removesuffix(".gz")).with_suffix(".csv")
        self.check_output(path)
        if table.exists() and not path.exists():
            raise UsageError(f"{table} would be replaced. Give the objects another name")

        def work() -> Any:
            labels = (classes() == value).label(connectivity=6)
            write({path: labels, table: labels.measure(image=image, channels="columns")}, force=True)
            return Volume(path).measure(image=image, channels="columns").read()

        def done(rows: Any) -> None:
            if self.table:
                self.viewer.window.remove_dock_widget(self.table.dock)
            for layer in self.layers_of_file(path):
                self.viewer.layers.remove(layer)
            self.table = TableView(self.viewer, rows, "Objects", self.add_file(path)[0])
            place_like(self.table.layer, self.painting.layer)
            self.worker.say(f"Wrote {len(rows)} objects to {path} and {table.name}.")

        self.worker.say("Finding and measuring objects.")
        self.worker.start(work, done)
