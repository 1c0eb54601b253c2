"""Designs, contrasts and blocks given as arrays or tables, as CSV with their names for the library to match."""

from __future__ import annotations

import csv
import io
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import UsageError
from ._recipes import Recipe, from_csv
from ._text import is_path, path_text


@dataclass
class Matrix:
    rows: list[list[Any]]
    columns: list[Any] | None = None
    index: list[Any] | None = None
    by_name: bool = False  # the order of the columns means nothing
    role: str | None = None  # as the schema has it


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


def of_subjects(name: str, records: list[Any]) -> Matrix:
    for number, record in enumerate(records):
        if odd := set(record.keys()) ^ set(records[0].keys()):
            raise UsageError(f"{odd.pop()!r} is in only one of {name}[0] and {name}[{number}]. Give each every column")
    matrix = of_records(records, None)
    matrix.by_name = False
    return matrix


def shared_index(name: str, columns: list[tuple[Any, Any]]) -> list[Any] | None:
    """Rows pair with the subjects by position, so of two orders neither can be preferred."""
    indexes = [(title, list(column.keys())) for title, column in columns if is_record(column)]
    for title, index in indexes:
        if index != indexes[0][1]:
            raise UsageError(
                f"the columns {indexes[0][0]!r} and {title!r} of {name} differ in their index, or in its order. Put "
                f"them in the subjects' order, as with pandas.DataFrame({name}).loc[subjects]; or give their "
                "to_numpy() to pair the rows by position"
            )
    return indexes[0][1] if indexes else None


def of_columns(name: str, columns: list[tuple[Any, Any]], index: list[Any] | None = None) -> Matrix:
    index = index or shared_index(name, columns)
    lists = (list(column.values()) if isinstance(column, Mapping) else column for _, column in columns)
    values = [list(column) if np.ndim(column) else [column] for column in lists]
    if len({len(column) for column in values}) != 1:
        raise UsageError(f"{name} must have columns of one length")
    return Matrix([list(row) for row in zip(*values, strict=True)], [title for title, _ in columns], index)


def weighed(source: Matrix | str | None) -> tuple[set[str], int | None]:
    """The names that tests may weigh, and how many things there are. Of a file, any word may be a name."""
    if not isinstance(source, Matrix):
        text = Path(source).read_text("utf-8-sig", "replace").lower() if source and Path(source).is_file() else ""
        return {word.strip(' "') for between in (r"[,;\t\n]", r"\s") for word in re.split(between, text)}, None
    titles = [str(title).lower() for title in source.columns or ()]
    if source.role == "design":
        return set(titles), len(source.rows[0]) - titles.count("file")
    names = [row[titles.index("name")] for row in source.rows] if "name" in titles else source.index
    return {str(title).lower() for title in names or ()}, len(source.rows)


def of_lists(name: str, items: list[tuple[Any, Any]], source: Matrix | str | None) -> Matrix:
    """A dict of lists names either the columns or the tests."""
    columns = of_columns(name, items)
    columns.by_name = True
    names, count = weighed(source)
    if any(isinstance(weight, str) for row in columns.rows for weight in row):
        return columns
    if all(str(title).lower() in names for title, _ in items) and all(map(any, columns.rows)):
        if len(columns.rows) != count and (count or len(columns.rows) == 1):
            return columns
        raise UsageError(
            f"the keys of {name} could name the tests or what they weigh. Give a dict for each test, as in "
            '{"test": {"patient": 1, "control": -1}}, or a DataFrame'
        )
    if count not in (None, len(columns.rows)) and any(str(title).lower() in names for title, _ in items):
        return columns
    return Matrix([list(row) for row in zip(*columns.rows, strict=True)], None, columns.columns)


def of_tests(name: str, value: Any, source: Matrix | str | None) -> Matrix | None:
    if isinstance(value, list | tuple) and value and all(map(is_record, value)):
        return of_records(list(value), None)
    if not is_record(value):
        return None
    items = list(value.items())
    if items and all(is_record(weights) for _, weights in items):
        return of_records([weights for _, weights in items], [title for title, _ in items])
    if all(np.ndim(weight) == 0 for _, weight in items):
        return of_records([value], None)
    return of_lists(name, items, source)


def as_matrix(name: str, role: str, value: Any, source: Matrix | str | None) -> Matrix:
    """`source` has what tests weigh: the design for contrasts, and those for F-tests."""
    index = list(value.index) if hasattr(value, "iloc") else None
    if role == "tests" and (tests := of_tests(name, value, source)):
        return tests
    if isinstance(value, list | tuple) and value and all(isinstance(row, Mapping) for row in value):
        return of_subjects(name, list(value))
    if hasattr(value, "columns"):
        pairs = value.items() if hasattr(value, "items") else ((title, value[title]) for title in value.columns)
        matrix = of_columns(name, list(pairs), index)
        if role == "design" and index and value.index.name == "file" and "file" not in value.columns:
            matrix = of_columns(name, [("file", index), *value.items()], index)
        return matrix
    if isinstance(value, Mapping):
        return of_columns(name, list(value.items()))
    array = np.asarray(value, object if role == "groups" and isinstance(value, list | tuple) else None)
    if array.dtype.names:
        return of_columns(name, [(title, array[title]) for title in array.dtype.names])
    if array.ndim > 2 or not array.size:
        raise UsageError(f"{name} has the shape {array.shape}, but must be a matrix")
    rows = np.atleast_2d(array) if role == "tests" else array.reshape(-1, 1) if array.ndim < 2 else array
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


def number_labels(matrix: Matrix) -> None:
    """A column of texts becomes 1, 2, 3 and so on."""
    for column, labels in enumerate(zip(*matrix.rows, strict=True)):
        if all(isinstance(label, str) and label for label in labels):
            codes = {label: code for code, label in enumerate(dict.fromkeys(labels), 1)}
            for row in matrix.rows:
                row[column] = codes[row[column]]
        elif any(isinstance(label, str) for label in labels):
            odd = next(label for label in labels if not isinstance(label, str) or not label)
            raise UsageError(f"blocks and effective_design take names or numbers, but {odd!r} is among names")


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


def recipe_of(name: str, matrix: Matrix) -> Recipe:
    named = matrix.columns is not None and (matrix.by_name or not is_numbering(matrix.columns))
    header = [*map(title_text, matrix.columns or ())] if named else None
    rows = [[*map(cell, row)] for row in matrix.rows]
    titles = matrix.index if matrix.role == "tests" and matrix.index and not is_numbering(matrix.index) else None
    if titles and "name" not in (title.lower() for title in header or ()):
        header = [*(header or [""] * len(rows[0])), "name"]
        rows = [[*row, title_text(title)] for title, row in zip(titles, rows, strict=True)]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([header, *rows] if header else rows)
    return Recipe(from_csv, name, text.getvalue(), bool(header))


def matrix_recipes(roles: dict[str, str], values: dict[str, Any]) -> tuple[dict[str, Recipe], dict[str, str]]:
    """For the tables that are no files, in the order of `roles`: their recipes, and their parameters."""
    matrices: dict[str, Matrix] = {}
    before: Matrix | str | None = None
    for name, role in roles.items():
        value = values[name]
        if value is None or is_path(value):
            before = value and path_text(value)
            continue
        matrix = matrices[name] = as_matrix(name.replace("-", "_"), role, value, before)
        matrix.role = role
        if role == "tests" and isinstance(before, Matrix) and before.role == "design":
            share_numbering(matrix, before)
        before = matrix
    design = next((matrix for matrix in matrices.values() if matrix.role == "design"), None)
    parameters = {}
    for name, matrix in matrices.items():
        if matrix.role == "groups":
            number_labels(matrix)
            check_rows(name.replace("-", "_"), matrix, design or matrix)
        if matrix is design and matrix.columns and "file" in matrix.columns:
            place = matrix.columns.index("file")
            for row in matrix.rows:
                row[place] = path_text(row[place]) if is_path(row[place]) and row[place] else row[place]
        if matrix.role == "tests" and (matrix.by_name or not is_numbering(matrix.columns or [])):
            parameters[f"{name}-by-name"] = "yes"
    return {name: recipe_of(name.replace("-", "_"), matrix) for name, matrix in matrices.items()}, parameters
