"""The widget "Operations": a form for each operation of the schema, with a preview."""

from __future__ import annotations

import html
from pathlib import Path
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QVBoxLayout,
    QWidget,
)

from .._errors import UsageError
from .._values import Table
from .._volume import Volume
from .forms import button, narrow_list, row, scrolling
from .layers import channels_of, geometry_of, volume_of_layer
from .steps import Facts, Value, apply, free_name, schema, script_of
from .table import TableView
from .work import LiveLayer, Worker

PREVIEW, TYPING_MS = "preview", 250
IMAGES = ("image", "labels")


class Operations(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer, self.worker, self.schema = napari_viewer, Worker(), schema()
        self.values: list[Value] = []
        self.of_layers: dict[Any, Value] = {}
        self.fields: dict[str, Any] = {}
        self.preview: LiveLayer | None = None
        self.timer = QTimer(self, singleShot=True, interval=TYPING_MS)
        self.timer.timeout.connect(lambda: self.worker.attempt(self.show_preview))

        self.choice, self.previews, self.area = narrow_list(), QCheckBox("Preview", checked=True), scrolling(QWidget())
        for name, facts in self.schema.items():
            self.choice.addItem(f"{facts['category']}: {name}", name)
        self.choice.setMaxVisibleItems(30)
        actions = {"Apply": self.apply_step, "Save result": self.ask_result, "Export script": self.ask_script}
        column = QVBoxLayout(self)
        column.addWidget(self.choice)
        column.addWidget(self.area, 1)
        column.addWidget(self.previews)
        column.addLayout(row(*(button(self.worker, *action) for action in actions.items())))
        column.addWidget(self.worker)
        self.choice.currentIndexChanged.connect(self.build_form)
        self.previews.toggled.connect(self.on_edit)
        self.viewer.layers.events.inserted.connect(self.list_inputs)
        self.viewer.layers.events.removed.connect(self.list_inputs)
        self.choose("gaussian")

    @property
    def facts(self) -> Facts:
        return self.schema[self.choice.currentData()]

    def choose(self, name: str) -> None:
        self.choice.setCurrentIndex(self.choice.findData(name))

    def on_edit(self, *_: object) -> None:
        self.timer.start()

    def field_for(self, facts: Facts, is_input: bool) -> Any:
        field: Any
        if is_input and facts["list"]:
            field = QListWidget(selectionMode=QListWidget.SelectionMode.MultiSelection, maximumHeight=90)
            field.itemSelectionChanged.connect(self.on_edit)
        elif is_input or facts["choices"]:
            field = narrow_list()
            field.setEditable(is_input and facts["type"] not in IMAGES)  # for a path
            field.addItems([""] * (not facts["default"] and not facts["required"]) + facts["choices"])
            field.setCurrentText(facts["default"] or "")
            field.activated.connect(self.on_edit)
        elif facts["type"] == "switch":
            field = QCheckBox()
            field.toggled.connect(self.on_edit)
        else:
            field = QLineEdit(
                placeholderText=facts["default"] or facts["form"].lower() + " (required)" * facts["required"]
            )
            field.textChanged.connect(self.on_edit)
        field.setToolTip(facts["help"])
        return field

    def build_form(self, *_: object) -> None:
        page = QWidget()
        form = QFormLayout(page)
        form.addRow(
            QLabel(self.facts["summary"] + ".", wordWrap=True, toolTip=f"<p>{html.escape(self.facts['details'])}</p>")
        )
        self.fields = {}
        for facts in (*self.facts["inputs"], *self.facts["parameters"]):
            self.fields[facts["name"]] = self.field_for(facts, facts in self.facts["inputs"])
            form.addRow(facts["name"], self.fields[facts["name"]])
        self.area.setWidget(page)
        self.list_inputs()
        self.on_edit()

    def list_inputs(self, _event: object = None) -> None:
        """An input that is needed starts as the uppermost layer."""
        layers = [one.name for one in reversed(self.viewer.layers) if type(one).__name__ in ("Image", "Labels")]
        for facts in self.facts["inputs"]:
            field = self.fields[facts["name"]]
            others = [one.name for one in reversed(self.values) if type(one.result).__name__.lower() == facts["type"]]
            names = [name for name in layers if name != PREVIEW] if facts["type"] in IMAGES else others
            if facts["list"]:
                chosen = [item.text() for item in field.selectedItems()]
                field.blockSignals(True)
                field.clear()
                field.addItems(names[::-1])
                for place, name in enumerate(names[::-1]):
                    field.item(place).setSelected(name in chosen)
                field.blockSignals(False)
            else:
                text = field.currentText()
                field.clear()
                field.addItems([""] * (not facts["required"]) + names)
                field.setCurrentText(text or field.itemText(0))

    def value_named(self, facts: Facts, name: str) -> Value | str:
        if facts["type"] not in IMAGES:
            return next((one for one in self.values if one.name == name), name)
        layer = self.viewer.layers[name]
        if layer not in self.of_layers:
            origin = layer.metadata.get("voxmill", {"path": layer.source.path or ""})
            self.of_layers[layer] = Value(free_name(name, self.values), None, **origin)
            self.values.append(self.of_layers[layer])
        if not self.of_layers[layer].operation:  # it may have been painted since
            self.of_layers[layer].result = volume_of_layer(layer)
        return self.of_layers[layer]

    def arguments(self) -> list[tuple[str, Value | str]]:
        found: list[tuple[str, Value | str]] = []
        for place, facts in enumerate(self.facts["inputs"]):
            field = self.fields[facts["name"]]
            names = [item.text() for item in field.selectedItems()] if facts["list"] else [field.currentText()]
            if facts["required"] and not any(names):
                raise UsageError(f"choose the input {facts['name']}")
            for value in (self.value_named(facts, name) for name in names if name):
                is_unnamed = (
                    facts["positional"] and isinstance(value, Value) and (place == 0 or facts["type"] in IMAGES)
                )
                found.append(("" if is_unnamed else facts["name"], value))
        for facts in self.facts["parameters"]:
            field = self.fields[facts["name"]]
            if isinstance(field, QCheckBox):
                text = "yes" * field.isChecked()
            else:
                text = field.currentText() if isinstance(field, QComboBox) else field.text().strip()
            is_default = isinstance(field, QComboBox) and text == facts["default"]
            found += [(facts["name"], text)] * bool(text and not is_default)
        return found

    def step(self) -> Value:
        name, arguments = self.facts["name"], self.arguments()
        return Value(free_name(name, self.values), apply(name, arguments), name, arguments)

    def close_preview(self) -> None:
        self.timer.stop()
        if self.preview:
            self.preview.close()
            self.preview = None

    def show_preview(self) -> None:
        """Only of an image, and not of work on a list of images, which takes minutes."""
        self.worker.say("")
        is_quick = self.facts["outputs"][0]["type"] in IMAGES and not any(
            one["list"] for one in self.facts["inputs"][:1]
        )
        try:
            volume = self.step().result if self.previews.isChecked() and is_quick else None
        except Exception:
            self.close_preview()
            raise
        shown = self.preview and self.preview.layer.data.volume
        if volume is None or shown is None or look_of(volume) != look_of(shown) or PREVIEW not in self.viewer.layers:
            self.close_preview()
        if volume is not None:
            self.preview = self.preview or LiveLayer.like(self.viewer, self.worker, volume, PREVIEW)
            self.preview.show(lambda: volume)

    def apply_step(self) -> None:
        step = self.step()
        self.close_preview()
        self.values.append(step)
        self.worker.say(f"{step.name} is a step now. Save result writes it, and later steps can take it.")
        if isinstance(step.result, Table):
            objects = next((layer for layer, one in self.of_layers.items() if ("", one) in step.arguments[:1]), None)
            self.worker.start(step.result.read, lambda rows: TableView(self.viewer, rows, step.name, objects))
        if isinstance(step.result, Volume):
            for number, channel in enumerate(channels_of(step.result)):
                own = step
                if channel is not step.result:
                    name = free_name(f"{step.name}_c{number}", self.values)
                    own = Value(name, channel, "select", [("", step), ("channel", str(number))])
                    self.values.append(own)
                live = LiveLayer.like(self.viewer, self.worker, channel, own.name)
                live.show(lambda channel=channel: channel)  # type: ignore[misc]
                live.layer.data.volume, self.of_layers[live.layer] = channel, own
        self.list_inputs()

    def ask_result(self) -> None:
        if path := QFileDialog.getSaveFileName(self, "Save the result of this form")[0]:
            self.save_result(path)

    def save_result(self, path: str) -> None:
        result = self.step().result
        self.worker.start(lambda: result.write(path, force=True), lambda _: self.worker.say(f"Wrote {path}."))

    def ask_script(self) -> None:
        script_of(self.values, "steps.vxm")
        if path := QFileDialog.getSaveFileName(self, "Export the steps", "steps.vxm", "Scripts (*.vxm)")[0]:
            self.export_script(Path(path))

    def export_script(self, path: Path) -> None:
        path.write_text(script_of(self.values, path.name), encoding="utf-8")
        self.worker.say(f"Wrote {path}. Its first line tells how to run it.")


def look_of(volume: Volume) -> object:
    return volume.shape, volume.dtype, volume.kind, geometry_of(volume)
