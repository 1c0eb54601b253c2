"""The jobs that take many images: permutation tests and reconstruction."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import partial
from typing import Any

from ._calls import as_volume
from ._errors import UsageError
from ._groups import as_file, as_placed, as_subjects, computed
from ._jobs import finish, run_job
from ._library import Handle, Session, c, encode, pairs, pointers, report, session, texts
from ._matrices import saved_matrices
from ._recipes import Recipe
from ._text import is_list, is_path, option_texts, path_text

MATRICES = ("design", "contrasts", "f_tests", "blocks", "effective_design", "shuffle_file")
SIDE_OUTPUTS = ("poses", "coverage", "picture")


def listed(images: Any) -> list[Any]:
    return [] if images is None else list(images) if isinstance(images, list | tuple) else [images]


def account() -> dict[str, Any]:
    return dict(report()["parameters"][0])


def run_study(subjects: Sequence[Any], mask: Recipe | None, root: str, options: dict[str, str]) -> dict[str, Any]:
    with session() as s:
        if all(isinstance(one, str) for one in subjects):
            function, images = c.vxm_permute_files, texts(subjects)
        else:
            function, images = c.vxm_permute, pointers([recipe.handle() for recipe in subjects])  # type: ignore[assignment]
        s.check(
            function(s.context, images, len(subjects), mask and mask.handle().pointer, encode(root), pairs(options))
        )
        return account()


def finish_study(root: str) -> dict[str, Any]:
    with session():
        finish(root)
        return account()


def permute(subjects: Any, root: Any, options: dict[str, Any]) -> dict[str, Any]:
    client, parts, mask = options.pop("client"), options.pop("parts"), options.pop("mask")
    grid = {name: options.pop(name) for name in ("voxel_size", "unit")}
    images, files = listed(subjects), []
    if all(map(is_path, images)) and grid["voxel_size"] is not None:
        raise UsageError("voxel_size is for arrays. Give it to a Volume of each file instead")
    in_memory = {name: options[name] for name in MATRICES if options[name] is not None and not is_path(options[name])}
    if in_memory and (client or options["part"] or options["resume"]):
        name = next(iter(in_memory))
        raise UsageError(f"{name} must be a file where a study takes several runs. Save it, and give its path")
    options |= {name: path_text(options[name]) for name in MATRICES if is_path(options[name])}
    files += saved_matrices(in_memory, options)
    sources = [path_text(one) if all(map(is_path, images)) else as_subjects(one, grid, [mask]) for one in images]
    job = partial(run_study, sources, None if mask is None else as_subjects(mask, grid, images), path_text(root))
    return run_job(job, partial(finish_study, path_text(root)), option_texts(options), client, parts)


def reconstructed(
    stacks: Sequence[Recipe], masks: Sequence[Recipe], path: str | None, options: dict[str, str], s: Session
) -> Handle:
    lists = [pointers([recipe.handle() for recipe in recipes]) for recipes in (stacks, masks)]
    place = encode(path) if path else ctypes.c_char_p()
    return s.make(c.vxm_reconstruct, lists[0], len(stacks), lists[1], len(masks), place, pairs(options))


def reconstruct(stacks: Any, masks: Any, path: Any, options: dict[str, Any]) -> Any:
    for name in SIDE_OUTPUTS:
        options[name] = options[name] and path_text(options[name])
    for name in ("patch_size", "patch_stride"):
        options[name] = options[name][::-1] if is_list(options[name]) else options[name]
    inputs = [as_placed(one)._recipe for one in listed(stacks)], [as_volume(one)._recipe for one in listed(masks)]
    with session() as s, as_file(options["reference"]) as reference:
        given = option_texts(options | {"reference": reference})
        return computed(reconstructed(*inputs, path and path_text(path), given, s))
