"""The list of a level's classes, with their names and colours."""

from __future__ import annotations

from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QListWidget, QListWidgetItem

from .._other_strokes import PaintedClass


class ClassList(QListWidget):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__(toolTip="Click a class to paint it, and double-click to rename it")
        self.classes: list[PaintedClass] = []
        self.setFixedHeight(110)
        self.itemChanged.connect(self.rename)

    @property
    def chosen(self) -> PaintedClass:
        return self.classes[int(self.currentRow())]

    def show_classes(self, classes: list[PaintedClass], current: int = 0) -> None:
        self.clear()
        self.classes = classes
        for one in classes:
            item = QListWidgetItem(one.name)
            item.setData(Qt.ItemDataRole.DecorationRole, QColor(one.colour))
            item.setToolTip(f"Painted as {one.value}")
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.addItem(item)
        self.setCurrentRow(current)

    def rename(self, item: Any) -> None:
        self.classes[self.row(item)].name = item.text()
        self.edited.emit()

    def ask_colour(self) -> None:
        colour = QColorDialog.getColor(QColor(self.chosen.colour), self)
        if colour.isValid():
            self.chosen.colour = colour.name()
            self.currentItem().setData(Qt.ItemDataRole.DecorationRole, colour)
