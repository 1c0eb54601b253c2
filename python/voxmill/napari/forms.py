"""Small pieces of both widgets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QPushButton, QScrollArea, QWidget

from .work import Worker


def button(worker: Worker, text: str, action: Callable[[], object]) -> QPushButton:
    """What it raises becomes the worker's message."""
    made = QPushButton(text)
    made.clicked.connect(lambda: worker.attempt(action))
    return made


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def narrow_list() -> QComboBox:
    """A long name does not widen the window."""
    return QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)


def fill(box: QComboBox, names: list[str], current: int) -> None:
    box.clear()
    box.addItems(names)
    box.setCurrentIndex(current)


def scrolling(content: Any) -> QScrollArea:
    area = QScrollArea(widgetResizable=True, horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setMinimumSize(330, 220)
    area.setWidget(content)
    return area
