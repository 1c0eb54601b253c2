"""Work that ends in files: alone, in parts, or on the workers of a Dask client."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from . import _calls, _values, _volume
from ._errors import UsageError
from ._library import c, encode, pairs, pointers, report, session
from ._recipes import Recipe
from ._text import Lengths, Path, option_texts, path_text

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")


def finish(path: Path, *, force: bool = False) -> None:
    """Completes an output, or a permutation test by its root, once all of its parts have run."""
    with session(job=True) as s:
        s.run(c.vxm_finish, s.context, encode(path_text(path)), pairs(option_texts({"force": force})))


def run_job(
    job: Callable[[dict[str, str]], Result],
    finishing: Callable[[list[str]], Result],
    options: dict[str, str],
    client: Client | None,
    parts: int | None,
) -> Result:
    if parts is not None and "dry-run" in options:
        return job(options | {"workers": str(parts)})
    if client is None and parts is not None:
        raise UsageError("parts are for a Dask client. For one share of a job, give part=(i, n)")
    if client is None or "dry-run" in options:
        return job(options)
    if "part" in options:
        raise UsageError("a client does all parts, so leave part out")
    from ._cluster import share

    return share(client, parts, job, options, finishing)


def write_files(outputs: Sequence[tuple[Recipe, str, dict[str, str]]], options: dict[str, str]) -> None:
    lists = [pairs(own | options) for _, _, own in outputs]
    paths = (ctypes.c_char_p * len(outputs))(*(encode(path) for _, path, _ in outputs))
    with session(job=True) as s:
        volumes = pointers([recipe.handle() for recipe, _, _ in outputs])
        s.run(
            c.vxm_write_all, volumes, paths, (ctypes.c_void_p * len(lists))(*map(ctypes.addressof, lists)), len(lists)
        )


def finish_files(paths: Sequence[str], _as_reported: list[str]) -> None:
    for path in paths:
        finish(path)


def write_all(
    outputs: Sequence[tuple[_values.Lazy | _values.Results, Path, dict[str, Any]]],
    options: dict[str, Any],
    client: Client | None,
    parts: int | None,
) -> None:
    files = [(result._recipe, path_text(path), option_texts(own, result._axes)) for result, path, own in outputs]
    finishing = partial(finish_files, [path for _, path, _ in files])
    run_job(partial(write_files, files), finishing, option_texts(options), client, parts)


def with_entry(job: Callable[..., None], *arguments: Any) -> dict[str, Any]:
    with session(job=True):
        job(*arguments)
        return dict(report()["parameters"][0])


def write_set(
    recipe: Recipe, root: str, options: dict[str, str], client: Client | None, parts: int | None
) -> dict[str, Any]:
    job = partial(with_entry, write_files, [(recipe, root, {})])
    return run_job(job, partial(with_entry, finish_files, [root]), options, client, parts)


def write(
    outputs: Mapping[Path, _volume.Image | _values.Lazy | _values.Results],
    *,
    force: bool = False,
    dry_run: bool = False,
    resume: bool = False,
    part: tuple[int, int] | None = None,
    client: Client | None = None,
    parts: int | None = None,
    **packing: Any,
) -> None:
    """Writes several results in one job, so that a step that they share is computed once.

    The options are those of `Volume.write`; dtype, compression, chunk, shard and pyramid go to the images alone.
    """
    files = [
        (one, path, {})
        if isinstance(one, _values.Lazy | _values.Results) and not isinstance(one, _volume.Volume)
        else (_calls.as_volume(one), path, packing)
        for path, one in outputs.items()
    ]
    write_all(files, {"force": force, "dry_run": dry_run, "resume": resume, "part": part}, client, parts)


def run(
    image: _volume.Image,
    chain: str,
    *,
    axes: str | None = None,
    voxel_size: Lengths | None = None,
    unit: str | None = None,
) -> Any:
    """Applies a chain as the command takes it, with triples as x,y,z. The result is lazy if the image is a Volume."""
    with session(job=not isinstance(image, _volume.Volume)):
        result = _calls.as_volume(image, axes=axes, voxel_size=voxel_size, unit=unit).run(chain)
        return result if isinstance(image, _volume.Volume) else result.read()


def run_script(script: Path, files: Mapping[str, Path], **options: Any) -> None:
    """Runs a script file, reading and writing its names as `files` says. The options are the command's."""
    paths = pairs({name: path_text(path) for name, path in files.items()})
    with session(job=True) as s:
        s.run(c.vxm_run_script, s.context, encode(path_text(script)), paths, pairs(option_texts(options)))
