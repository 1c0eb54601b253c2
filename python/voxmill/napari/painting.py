"""One image and level of a project in the viewer: its layers, and what follows each stroke."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.utils.colormaps import DirectLabelColormap
from qtpy.QtCore import QObject, QTimer

from .._volume import Volume
from .importing import sparse_of
from .layers import geometry_of
from .learner import Learner, Points, State, changed_points, fill_supervoxels, values_at
from .project import Project
from .work import LiveLayer, Tiles, Worker

PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")
MOST_VOXELS_IN_3D = 2**26
PAUSE_MS = 300  # after an edit that napari does not announce, such as undoing


def place_like(layer: Any, other: Any) -> None:
    for name in PLACEMENT if layer.ndim == other.ndim else ():
        setattr(layer, name, getattr(other, name))


def lies_like(layer: Any, other: Any) -> bool:
    """Apart from the scale, which a file may leave unstated."""
    parts = [(one.translate, one.rotate, one.shear, one.affine.affine_matrix) for one in (layer, other)]
    return layer.ndim == other.ndim and all(map(np.allclose, *parts))


class Painting(QObject):
    def __init__(self, viewer: Any, worker: Worker, project: Project, learner: Learner, image: int, level: int) -> None:
        super().__init__(worker)
        self.viewer, self.worker, self.project, self.learner = viewer, worker, project, learner
        self.image, self.level = image, level
        self.is_live, self.confines, self.cell_size = True, False, 0  # a cell size of 0 is the plain brush
        self.on_new_class: Callable[[], object] = lambda: None
        self.strokes = project.strokes(image, level)
        self.before, self.seen = self.strokes.copy(), self.strokes.copy()
        self.is_correcting = False

        geometry, shape = geometry_of(project.volumes[image]), self.strokes.shape
        classes = viewer.add_labels(Tiles(shape, np.uint8), name="classes", opacity=0.35, **geometry)
        shading = {"contrast_limits": (0, 0.5), "colormap": "red", "blending": "additive", "rgb": False}
        doubts = viewer.add_image(Tiles(shape, np.float32), name="uncertainty", visible=False, **shading, **geometry)
        classes.editable = False
        self.classes, self.uncertainty = LiveLayer(viewer, worker, classes), LiveLayer(viewer, worker, doubts)
        self.layer = viewer.add_labels(self.strokes, name="strokes", opacity=1, **geometry)
        self.layer.mode, self.layer.brush_size = "paint", 3
        self.layer.mouse_drag_callbacks.insert(0, self.on_press)
        self.layer.events.paint.connect(self.on_stroke)
        self.timer = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self.timer.timeout.connect(self.settle)
        self.strokes.on_change = self.timer.start
        self.layer.events.data.connect(self.on_new_data)
        self.layers = classes, doubts, self.layer
        self.hidden: list[Any] = []
        self.leader: Any = None
        viewer.dims.events.ndisplay.connect(self.on_3d, position="first")
        self.show_colours()

    def lie_on(self, layer: Any) -> None:
        """Keeps the layers where that of the image is, so that the brush paints what is under it."""
        self.leader = layer
        for name in PLACEMENT:
            getattr(layer.events, name).connect(self.on_move)
        self.on_move(None)

    def on_move(self, _event: Any) -> None:
        for layer in self.layers:
            place_like(layer, self.leader)

    def come_to_front(self) -> None:
        """Of layers that were opened later."""
        for layer in self.layers:
            self.viewer.layers.move(self.viewer.layers.index(layer), len(self.viewer.layers))
        self.viewer.layers.selection.active = self.layer

    def on_3d(self, _event: Any) -> None:
        """napari would make each layer a dense array. The result has only planes."""
        is_large = self.strokes.size > MOST_VOXELS_IN_3D
        for layer in self.hidden:
            layer.visible = True
        self.hidden = [one for one in self.layers[: 2 + is_large] if one.visible and self.viewer.dims.ndisplay == 3]
        for layer in self.hidden:
            layer.visible = False

    def on_new_data(self, _event: Any) -> None:
        """From the console or another plugin."""
        data = self.layer.data
        if data is not self.strokes:
            self.layer.data = self.strokes
            self.worker.attempt(lambda: self.replace_strokes(data))

    def replace_strokes(self, data: Any) -> None:
        self.strokes.cells = sparse_of(Volume(data, axes=self.strokes.axes), self.project.volumes[self.image]).cells
        self.layer.refresh()
        self.settle()

    def show_colours(self) -> None:
        colours: dict[int | None, str] = {None: "white", 0: "transparent"}
        colours |= {one.value: one.colour for one in self.project.levels[self.level].classes}
        for layer in (self.layer, self.classes.layer):
            layer.colormap = DirectLabelColormap(color_dict=colours)

    def update(self) -> None:
        given = State(self.project), self.image, self.level
        self.worker.say("")
        self.classes.show(partial(self.learner.classes, *given))
        self.uncertainty.show(partial(self.learner.uncertainty, *given))

    def name_new_classes(self) -> None:
        """napari's own controls can paint any value."""
        level = self.project.levels[self.level]
        chunks = (self.strokes.chunk(cell) for cell in self.strokes.differing(self.seen))
        values = {value for chunk in chunks for value in np.unique(chunk[chunk > 0]).tolist()}
        self.seen = self.strokes.copy()
        for value in sorted(values - {one.value for one in level.classes}):
            level.add_class(value)
            self.show_colours()
            self.on_new_class()

    def settle(self) -> None:
        self.timer.stop()
        if self.is_live:
            self.update()
        self.worker.attempt(self.name_new_classes)
        self.worker.attempt(self.project.save)

    def on_press(self, _layer: Any, _event: Any) -> None:
        self.before = self.strokes.copy()

    def on_stroke(self, _event: Any) -> None:
        if self.is_correcting:
            return
        before, self.before = self.before, self.strokes.copy()
        parent = self.project.levels[self.level].parent if self.confines else None
        points = changed_points(before, self.strokes) if self.cell_size or parent else ()
        if points and len(points[0]):
            value, state, cell_size = int(self.strokes[points][0]), State(self.project), self.cell_size

            def correct() -> tuple[Points, Any]:
                filled = fill_supervoxels(state, self.image, points, cell_size) if cell_size else points
                if not parent or not value:
                    return filled, value
                inside = values_at(self.learner.classes(state, self.image, parent[0]), filled) == parent[1]
                return filled, np.where(inside, value, before[filled])

            self.worker.start(correct, self.apply_correction)
        self.settle()

    def apply_correction(self, edit: tuple[Points, Any]) -> None:
        self.is_correcting = True
        try:
            self.layer.data_setitem(*edit)
        finally:
            self.is_correcting = False
        self.before = self.strokes.copy()
        self.layer.refresh()
        self.settle()

    def close(self) -> None:
        self.timer.stop()
        self.strokes.on_change = lambda: None
        self.project.save()
        self.viewer.dims.events.ndisplay.disconnect(self.on_3d)
        self.leader.events.disconnect(self.on_move)
        self.classes.close()
        self.uncertainty.close()
        if self.layer in self.viewer.layers:
            self.viewer.layers.remove(self.layer)
