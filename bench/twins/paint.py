"""Painting a table's column. Both sides read the table from its file."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.util import map_array

from twins.twin import Twin

FOLDER = tempfile.TemporaryDirectory()
TABLE = Path(FOLDER.name, "table.csv")
TABLE.write_text("label,score\n" + "".join(f"{label},{label / 8}\n" for label in range(1, 1001)))


def paint(labels: NDArray[Any]) -> Any:
    keys, values = np.loadtxt(TABLE, delimiter=",", skiprows=1, unpack=True)
    return map_array(labels, keys.astype(labels.dtype), values.astype(np.float32))


TWINS = (Twin("paint", {"table": TABLE, "column": "score"}, paint, ("labels",)),)
