"""A table in the window. A click on a row with a centroid goes to that object."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QAbstractTableModel, Qt
from qtpy.QtWidgets import QTableView


class Rows(QAbstractTableModel):
    def __init__(self, rows: NDArray[np.void]) -> None:
        super().__init__()
        self.rows, self.names = rows, rows.dtype.names or ()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.names)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        value = self.rows[index.row()][index.column()].item()
        text = f"{value:.6g}" if isinstance(value, float) else str(value)
        return text if role == Qt.ItemDataRole.DisplayRole else None

    def headerData(self, section: int, orientation: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        is_title = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.names[section] if is_title else None

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        ranks = np.argsort(self.rows[self.names[column]], kind="stable")
        self.rows = self.rows[ranks if order == Qt.SortOrder.AscendingOrder else ranks[::-1]]
        self.endResetModel()


class TableView(QTableView):
    """`layer` has the objects."""

    def __init__(self, viewer: Any, rows: NDArray[np.void], name: str, layer: Any = None) -> None:
        super().__init__()
        self.viewer, self.layer, self.table = viewer, layer, Rows(rows)
        self.setModel(self.table)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.horizontalHeader().setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.resizeColumnsToContents()
        self.clicked.connect(self.go_to)
        self.dock = viewer.window.add_dock_widget(self, name=name, area="bottom")

    def go_to(self, index: Any) -> None:
        row = dict(zip(self.table.names, self.table.rows[index.row()].tolist(), strict=True))
        if self.layer is None or "centroid_x" not in row:
            return
        place = self.layer.data_to_world(
            [row.get(f"centroid_{axis}", row.get(axis, 0)) for axis in self.layer.axis_labels]
        )
        dims = self.viewer.dims
        dims.set_point(range(dims.ndim - len(place), dims.ndim), place)
        self.viewer.scene.camera.center = [place[axis - dims.ndim] for axis in dims.displayed]
        self.layer.selected_label = row["label"]
