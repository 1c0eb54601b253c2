"""Work off the window's thread, and layers whose visible part it fills."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QHBoxLayout, QLabel, QProgressBar, QPushButton, QVBoxLayout, QWidget

from .._background import Job, start
from .._boxes import Box, pieces, within
from .._other_strokes import grid_of
from .._sparse import BoxArray, sides_of
from .._volume import Volume
from .layers import channels_of, geometry_of, limits_of

TILE = 512
MOST_TILE_BYTES = 2**28
POLL_MS, VIEW_MS = 100, 30


def cancel_each(jobs: dict[object, Job[Any]], *_: object) -> None:
    for job in jobs.values():
        job.cancel()


class Worker(QWidget):
    """Runs jobs and shows their progress, their last message and a button that cancels them."""

    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.jobs: dict[object, Job[Any]] = {}
        self.message = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.bar, self.cancel = QProgressBar(), QPushButton("Cancel")
        row, column = QHBoxLayout(), QVBoxLayout(self)
        row.addWidget(self.bar)
        row.addWidget(self.cancel)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.message)
        column.addLayout(row)
        self.posted.connect(self.attempt, Qt.ConnectionType.QueuedConnection)
        self.cancel.clicked.connect(self.cancel_all)
        for ending in (self.destroyed, QApplication.instance().aboutToQuit):
            ending.connect(partial(cancel_each, self.jobs))
        self.timer = QTimer(self, interval=POLL_MS)
        self.timer.timeout.connect(self.show_progress)
        self.show_progress()

    def say(self, text: str) -> None:
        self.message.setText(text)

    def attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except CancelledError:
            self.say("Cancelled.")
        except Exception as error:
            self.say(str(error))

    def post(self, action: Callable[[], object]) -> None:
        """From any thread, for the window's."""
        with suppress(RuntimeError):  # the window has closed
            self.posted.emit(action)

    def start(self, work: Callable[[], Any], then: Callable[[Any], object], key: object = None) -> None:
        """It takes the place of an unfinished job with the same key."""
        key = key or object()
        self.drop(key)

        def end(job: Job[Any]) -> None:
            if self.jobs.get(key) is job:
                del self.jobs[key]
                self.show_progress()
                then(job.result())

        self.jobs[key] = start(work)
        self.jobs[key].add_done_callback(lambda job: self.post(lambda: end(job)))
        self.timer.start()
        self.show_progress()

    def drop(self, key: object) -> None:
        if key in self.jobs:
            self.jobs.pop(key).cancel()

    def cancel_all(self) -> None:
        cancel_each(self.jobs)

    def show_progress(self) -> None:
        self.cancel.setEnabled(bool(self.jobs))
        self.bar.setValue(round(100 * next((job.progress for job in self.jobs.values()), 0)))
        if not self.jobs:
            self.timer.stop()


class Tiles(BoxArray):
    """The tiles that have been computed, and 0 elsewhere. An old tile shows until a new one covers it."""

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        super().__init__(shape, dtype)
        self.tiles: OrderedDict[str, tuple[Box, NDArray[Any]]] = OrderedDict()
        self.current: set[str] = set()
        self.volume: Volume | None = None  # that the current ones are of

    def put(self, box: Box, values: NDArray[Any]) -> None:
        self.tiles.pop(str(box), None)
        self.tiles[str(box)] = box, values
        self.current.add(str(box))
        while sum(values.nbytes for _, values in self.tiles.values()) > MOST_TILE_BYTES:
            self.current.discard(self.tiles.popitem(last=False)[0])

    def outdate(self, keep: list[Box]) -> None:
        self.tiles = OrderedDict((key, self.tiles[key]) for key in map(str, keep) if key in self.tiles)
        self.current, self.volume = set(), None

    def read(self, box: Box) -> NDArray[Any]:
        out = np.zeros(sides_of(box), self.dtype)
        for own, values in self.tiles.values():
            both = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(own, box, strict=True))
            if min(sides_of(both)) > 0:
                out[within(both, box)] = values[within(both, own)]
        return out


def visible_tiles(viewer: Any, layer: Any) -> list[Box]:
    """From the middle of the view outwards. There are none in the 3D view."""
    shape = layer.data.shape
    shown = [axis - (viewer.dims.ndim - len(shape)) for axis in viewer.dims.displayed]
    if not layer.visible or len(shown) > 2:
        return []
    point = np.rint(layer.world_to_data(viewer.dims.point)).astype(int).tolist()
    sides = [TILE if axis in shown else 1 for axis in range(len(shape))]
    box = []
    for axis, side in enumerate(sides):
        first, last = layer.corner_pixels[:, axis].tolist() if axis in shown else [point[axis]] * 2
        box.append(slice(max(first // side * side, 0), min((last // side + 1) * side, shape[axis])))

    def distance(tile: Box) -> float:
        return math.dist(*([one.start + one.stop for one in which] for which in (tile, box)))

    return sorted(pieces(tuple(box), sides), key=distance)


class LiveLayer(QObject):
    """A layer that shows a lazy volume, which is made and read by the worker."""

    def __init__(self, viewer: Any, worker: Worker, layer: Any) -> None:
        super().__init__(worker)
        self.viewer, self.worker, self.layer = viewer, worker, layer
        self.make: Callable[[], Volume] | None = None
        self.finds_contrast = self.has_contrast = False
        self.asked: list[Box] = []
        self.timer = QTimer(self, singleShot=True, interval=VIEW_MS)
        self.timer.timeout.connect(self.follow)
        for events in (viewer.dims.events, viewer.scene.camera.events, layer.events.visible):
            events.connect(self.on_view)

    @staticmethod
    def like(viewer: Any, worker: Worker, volume: Volume, name: str) -> LiveLayer:
        tiles, facts = Tiles(grid_of(volume)[0], volume.dtype), geometry_of(volume) | {"name": name}
        if volume.kind != "intensities" and volume.dtype.kind != "f":
            return LiveLayer(viewer, worker, viewer.add_labels(tiles, **facts))
        live = LiveLayer(viewer, worker, viewer.add_image(tiles, contrast_limits=(0, 1), rgb=False, **facts))
        live.finds_contrast = True
        return live

    def on_view(self, _event: object) -> None:
        self.timer.start()

    def show(self, make: Callable[[], Volume] | None) -> None:
        self.make, self.has_contrast = make, False
        self.layer.data.outdate(visible_tiles(self.viewer, self.layer) if make else [])
        self.worker.drop(self)
        self.layer.refresh()
        self.follow()

    def follow(self) -> None:
        make, tiles = self.make, self.layer.data
        if not make or self.layer not in self.viewer.layers:
            return
        boxes = [box for box in visible_tiles(self.viewer, self.layer) if str(box) not in tiles.current]
        if not boxes or (self in self.worker.jobs and all(box in self.asked for box in boxes)):
            return
        self.asked, known = boxes, tiles.volume

        def work() -> None:
            volume = make() if known is None else known
            for box in boxes:
                values = channels_of(volume)[0][box]
                self.worker.post(partial(self.take, make, volume, box, values))

        self.worker.start(work, lambda _: None, self)

    def take(self, make: Callable[[], Volume], volume: Volume, box: Box, values: NDArray[Any]) -> None:
        if make is not self.make:
            return
        if self.finds_contrast and not self.has_contrast:
            self.layer.contrast_limits_range = self.layer.contrast_limits = limits_of(values)
            self.has_contrast = True
        self.layer.data.volume = volume
        self.layer.data.put(box, values)
        self.layer.refresh()

    def close(self) -> None:
        self.make = None
        self.worker.drop(self)
        for events in (self.viewer.dims.events, self.viewer.scene.camera.events):
            events.disconnect(self.on_view)
        if self.layer in self.viewer.layers:
            self.viewer.layers.remove(self.layer)
