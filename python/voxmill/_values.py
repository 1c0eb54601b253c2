"""Lazy results: what all have in common, and those that are no images."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _calls, _jobs
from ._errors import UsageError
from ._library import BytesCallback, RowsCallback, c, names_at, session
from ._methods import TableOperations
from ._recipes import Recipe, from_bytes
from ._text import Path, option_texts, path_text

if TYPE_CHECKING:
    from distributed import Client

WHOLE_COLUMNS = {"t", "c", "label", "label_a", "label_b", "count", "faces", "painted"}
WHOLE_COLUMNS |= {"voxels", "voxels_a", "voxels_b", "voxels_shared"}
WHOLE_COLUMNS |= {"neighbour", "neighbour_count", "skeleton", "tips", "junction", "to_junction"}
WHOLE_COLUMNS |= {f"bbox_{end}_{axis}" for end in ("min", "max") for axis in "xyz"}


def typed(name: str, values: NDArray[np.float64], words: Any) -> NDArray[Any]:
    """Text that is missing is empty."""
    if words:
        return np.asarray(np.array([*names_at(words), ""])[np.nan_to_num(values, nan=-1).astype(int)])
    is_whole = name in WHOLE_COLUMNS and np.all((np.abs(values) < 2**63) & (values == np.floor(values)))
    return values.astype("i8") if is_whole else values


def records(columns: Mapping[str, Any]) -> NDArray[np.void]:
    arrays = {name: np.asarray(column) for name, column in columns.items()}
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) != 1 or len(min(shapes)) != 1:
        raise UsageError(f"a table's columns must be lists of one length, but have the shapes {sorted(shapes)}")
    table = np.empty(min(shapes), [(name, array.dtype) for name, array in arrays.items()])
    for name, array in arrays.items():
        table[name] = array
    return table


class Lazy:
    _recipe: Recipe
    _axes: str = "zyx"

    def write(
        self,
        path: Path,
        *,
        dtype: DTypeLike | None = None,
        compression: str | None = None,
        chunk: int | tuple[int, ...] | None = None,
        pyramid: int | Literal["auto"] | None = None,
        shard: int | tuple[int, ...] | Literal["auto"] | None = None,
        force: bool = False,
        dry_run: bool = False,
        resume: bool = False,
        part: tuple[int, int] | None = None,
        client: Client | None = None,
        parts: int | None = None,
    ) -> None:
        """Computes it tile by tile into a file, which appears whole or not at all.

        The options are those of the command. `part=(i, n)` does one share, for `voxmill.finish` to complete. With a
        Dask `client`, its workers do all `parts`, by default one each, and finish the file.
        """
        packing = {"dtype": dtype, "compression": compression, "chunk": chunk, "pyramid": pyramid, "shard": shard}
        running = {"force": force, "dry_run": dry_run, "resume": resume, "part": part}
        _jobs.write_all([(self, path, packing)], running, client, parts)


class Table(Lazy, TableOperations):
    """A table that is yet to be computed."""

    __module__ = "voxmill"

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        with session():
            self.columns: list[str] = names_at(c.vxm_column_names(recipe.handle().pointer))

    def _call(self, operation: str, inputs: tuple[Any, ...], parameters: dict[str, Any], **more: Any) -> Any:
        return _calls.call(operation, (self, *inputs), parameters, **more)

    def __repr__(self) -> str:
        return f"<voxmill.Table {', '.join(self.columns)}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)

    def read(self) -> NDArray[np.void]:
        """A structured array with a field for each column, as `pandas.DataFrame` takes it."""
        rows = bytearray()

        def take(values: int, count: int) -> None:
            rows.extend(ctypes.string_at(values, 8 * count * len(self.columns)))

        with session(job=True) as s:
            callback = RowsCallback(lambda _user, *block: s.watch.attempt(take, *block))
            s.run(c.vxm_read_table, self._recipe.handle().pointer, callback, None)
            words = [c.vxm_column_words(self._recipe.handle().pointer, index) for index in range(len(self.columns))]
            values = np.frombuffer(rows).reshape(-1, len(self.columns)).T
            columns = [typed(*column) for column in zip(self.columns, values, words, strict=True)]
        return records(dict(zip(self.columns, columns, strict=True)))


class Transform(Lazy):
    """A matrix that is yet to be found, from the world of one image to that of another."""

    __module__ = "voxmill"

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)

    def read(self) -> NDArray[np.float64]:
        """The 4x4 matrix, for points (x, y, z, 1)."""
        matrix = np.eye(4)
        with session(job=True) as s:
            s.run(c.vxm_read_transform, self._recipe.handle().pointer, ctypes.c_void_p(matrix.ctypes.data))
        return matrix


class File(Lazy):
    """A result that is a file of its own kind, such as a picture."""

    __module__ = "voxmill"

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    def __bytes__(self) -> bytes:
        data = bytearray()
        with session(job=True) as s:
            callback = BytesCallback(
                lambda _user, *block: s.watch.attempt(lambda: data.extend(ctypes.string_at(*block)))
            )
            s.run(c.vxm_read_bytes, self._recipe.handle().pointer, callback, None)
        return bytes(data)

    def read(self) -> Any:
        """The bytes of its file."""
        return bytes(self)


class Model(File):
    """A classifier, made of the bytes of its file."""

    __module__ = "voxmill"

    def __init__(self, data: bytes | Recipe) -> None:
        super().__init__(data if isinstance(data, Recipe) else Recipe(from_bytes, "the model", "model", bytes(data)))

    def read(self) -> Model:
        """Trains it now, and gives a model that no longer needs the images."""
        return Model(bytes(self))


class Results(Mapping[str, Any]):
    """The outputs of a study by their names, each of them lazy. The study runs once, when the first is needed."""

    __module__ = "voxmill"

    def __init__(self, recipe: Recipe, axes: str) -> None:
        self._recipe, self._axes = recipe, axes
        with session():
            self._names = names_at(c.vxm_output_names(recipe.handle().pointer))

    def __repr__(self) -> str:
        return f"<voxmill.Results {', '.join(self._names)}>"

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise MissingOutput(f"there is no output {name!r}. The outputs are {', '.join(self._names)}")
        return _calls.select(self._recipe, name, self._axes, [])

    def write(
        self,
        root: Path,
        *,
        force: bool = False,
        dry_run: bool = False,
        resume: bool = False,
        part: tuple[int, int] | None = None,
        client: Client | None = None,
        parts: int | None = None,
    ) -> dict[str, Any]:
        """Writes them all, with names that start with the root, and gives the study's entry in the report."""
        options = option_texts({"force": force, "dry_run": dry_run, "resume": resume, "part": part})
        return _jobs.write_set(self._recipe, path_text(root), options, client, parts)


class MissingOutput(UsageError, KeyError):
    __str__ = Exception.__str__
