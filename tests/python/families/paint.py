"""Painting a table's column. Each sample writes its table, in random order and with some labels left out."""

import tempfile
from pathlib import Path

import numpy as np

from cases import Case
from families.labels import any_labels

_FOLDER = tempfile.TemporaryDirectory()


def _any_table(rng, labels):
    rows = [
        (*frame, label, rng.normal())
        for frame in np.ndindex(labels.shape[:2])
        for label in np.unique(labels[frame])
        if rng.random() < 0.9
    ]
    path = Path(_FOLDER.name, f"{rng.integers(1 << 62)}.csv")
    np.savetxt(path, rng.permutation(np.reshape(rows, (-1, 4))), "%.17g", ",", header="t,c,label,score", comments="")
    return {"table": str(path), "column": "score"}


def _paint(labels, table, column):
    result = np.where(labels == 0, np.float32(0), np.float32(np.nan))
    for line in Path(table).read_text().splitlines()[1:]:
        t, c, label, value = map(float, line.split(","))
        if label:
            result[int(t), int(c)][labels[int(t), int(c)] == np.float64(label)] = value
    return result


CASES = [
    Case(
        "paint",
        _any_table,
        _paint,
        images=lambda rng, dtype, _: any_labels(rng, dtype),
        sees_image=True,
        by_frame=False,
    )
]
