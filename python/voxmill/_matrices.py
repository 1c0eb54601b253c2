"""Designs, contrasts and blocks that are given as arrays or tables, saved with their names for the library to match."""

from __future__ import annotations

import csv
import numbers
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from ._errors import UsageError

TESTS = ("contrasts", "f_tests")  # a row for each test; the other matrices have one for each subject


@dataclass
class Matrix:
    rows: list[list[Any]]
    columns: list[Any] | None = None
    index: list[Any] | None = None
    by_name: bool = False  # the order of the columns means nothing


def is_record(value: Any) -> bool:
    """A dict, or a pandas Series."""
    return hasattr(value, "keys") and not hasattr(value, "columns")


def is_numbering(labels: list[Any]) -> bool:
    """As pandas labels rows and columns that have no names."""
    return labels == list(range(len(labels)))


def of_records(records: list[Any], titles: list[Any] | None) -> Matrix:
    """A weight that a test does not name is 0."""
    weights = [dict(record.items()) for record in records]
    if any(len(one) != len(record) for one, record in zip(weights, records, strict=True)):
        raise UsageError("a contrast names one column twice. Keep one")
    columns = list(dict.fromkeys(name for one in weights for name in one))
    by_name = any(isinstance(record, Mapping) for record in records)
    return Matrix([[one.get(name, 0) for name in columns] for one in weights], columns, titles, by_name)


def of_columns(name: str, columns: list[tuple[Any, Any]], index: list[Any] | None = None) -> Matrix:
    values = [list(column) if np.ndim(column) else [column] for _, column in columns]
    if len({len(column) for column in values}) != 1:
        raise UsageError(f"{name} must have columns of one length")
    return Matrix([list(row) for row in zip(*values, strict=True)], [title for title, _ in columns], index)


def of_tests(name: str, value: Any) -> Matrix | None:
    if isinstance(value, list | tuple) and value and all(map(is_record, value)):
        return of_records(list(value), None)
    if not is_record(value):
        return None
    items = list(value.items())
    if items and all(is_record(weights) for _, weights in items):
        return of_records([weights for _, weights in items], [title for title, _ in items])
    if all(np.ndim(weight) == 0 for _, weight in items):
        return of_records([value], None)
    matrix = of_columns(name, items)
    matrix.by_name = True
    return matrix


def as_matrix(name: str, value: Any) -> Matrix:
    index = list(value.index) if hasattr(value, "iloc") else None
    if name in TESTS and (tests := of_tests(name, value)):
        return tests
    if hasattr(value, "columns"):
        pairs = value.items() if hasattr(value, "items") else ((title, value[title]) for title in value.columns)
        matrix = of_columns(name, list(pairs), index)
        if name == "design" and index and value.index.name == "file" and "file" not in value.columns:
            matrix = of_columns(name, [("file", index), *value.items()], index)
        return matrix
    if isinstance(value, Mapping):
        return of_columns(name, list(value.items()))
    array = np.asarray(value)
    if array.dtype.names:
        return of_columns(name, [(title, array[title]) for title in array.dtype.names])
    if array.ndim > 2 or not array.size:
        raise UsageError(f"{name} has the shape {array.shape}, but must be a matrix")
    rows = np.atleast_2d(array) if name in TESTS else array.reshape(-1, 1) if array.ndim < 2 else array
    title = getattr(value, "name", None)
    return Matrix(rows.tolist(), None if title is None else [title], index)


def check_rows(name: str, matrix: Matrix, design: Matrix) -> None:
    """Whether such rows go by their labels or by their places, only the caller knows."""
    if matrix.index and design.index and matrix.index != design.index and set(matrix.index) == set(design.index):
        raise UsageError(
            f"{name} and the design have the same index in different orders. Put them in one order, as with "
            f"{name}.loc[design.index]; or give {name}.to_numpy() to pair the rows by position"
        )


def share_numbering(contrasts: Matrix, design: Matrix) -> None:
    """Columns labelled 0, 1, 2 count as unnamed, unless both matrices have integers as labels."""
    labels = [*(contrasts.columns or ()), *(design.columns or ())]
    if contrasts.columns and design.columns and all(isinstance(label, numbers.Integral) for label in labels):
        for matrix in (contrasts, design):
            matrix.columns = [title_text(label) for label in matrix.columns or ()]


def title_text(title: Any) -> str:
    """A header that is a number would be read as a row."""
    text = " ".join(str(title).split())
    try:
        float(text.replace(",", "."))
    except ValueError:
        return text
    return f"label {text}"


def cell(value: Any) -> Any:
    return float(value) if isinstance(value, numbers.Real | np.bool_) else str(value)


def save(name: str, matrix: Matrix) -> IO[str]:
    """A temporary CSV file."""
    named = matrix.columns is not None and (matrix.by_name or not is_numbering(matrix.columns))
    header = [*map(title_text, matrix.columns or ())] if named else None
    rows = [[*map(cell, row)] for row in matrix.rows]
    titles = matrix.index if name in TESTS and matrix.index and not is_numbering(matrix.index) else None
    if titles and "name" not in (title.lower() for title in header or ()):
        header = [*(header or [""] * len(rows[0])), "name"]
        rows = [[*row, title_text(title)] for title, row in zip(titles, rows, strict=True)]
    # The file lives as long as its holder.
    file = tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", prefix=f"{name}-", suffix=".csv")  # noqa: SIM115
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([header, *rows] if header else rows)
    file.flush()
    return file


def saved_matrices(values: dict[str, Any], options: dict[str, Any]) -> list[IO[str]]:
    """Puts their paths among the options, and returns the files."""
    matrices = {name: as_matrix(name, value) for name, value in values.items()}
    files = []
    if "contrasts" in matrices and "design" in matrices:
        share_numbering(matrices["contrasts"], matrices["design"])
    for name, matrix in matrices.items():
        if name in ("blocks", "effective_design") and "design" in matrices:
            check_rows(name, matrix, matrices["design"])
        if matrix.by_name:
            options[f"{name}_by_name"] = True
        files.append(save(name, matrix))
        options[name] = files[-1].name
    return files
