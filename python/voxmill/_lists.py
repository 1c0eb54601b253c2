"""Calls of the operations whose first input is a list of images."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Any

from . import _calls
from ._calls import IMAGES, Facts, as_volume, own_axes, parameter_text, select
from ._errors import UsageError
from ._groups import as_placed, as_subjects, computed
from ._jobs import write_all, write_set
from ._library import session
from ._matrices import matrix_recipes
from ._recipes import Recipe, applied
from ._schema import SCHEMA
from ._text import is_path, option_texts, path_text, spatial
from ._volume import Volume

RUNNING = ("force", "dry_run", "resume", "part")


@dataclass
class Arguments:
    recipes: list[Recipe] = field(default_factory=list)
    texts: list[tuple[str, str]] = field(default_factory=list)

    def add(self, name: str, value: Recipe | str) -> None:
        if isinstance(value, Recipe):
            self.recipes.append(value)
        self.texts.append((name, value if isinstance(value, str) else f"@{len(self.recipes) - 1}"))


def listed(facts: Facts, value: Any) -> list[Any]:
    return [] if value is None else _calls.listed(facts, value)


def add_images(arguments: Arguments, operation: Facts, values: dict[str, Any], grid: dict[str, Any]) -> list[Any]:
    """Returns the images that are paired with each other. A list of files stays closed until each is read."""
    inputs = [facts for facts in operation["inputs"].values() if facts["type"] in IMAGES]
    paired = [facts for facts in inputs if facts["role"] == "paired" or (facts is inputs[0] and not facts["role"])]
    others = [image for facts in paired for image in listed(facts, values[facts["name"]])]
    for facts in inputs:
        images = listed(facts, values[facts["name"]])
        by_path = facts in paired and facts["list"] and all(map(is_path, images))
        if by_path and grid.get("voxel_size") is not None:
            raise UsageError("voxel_size is for arrays. Give it to a Volume of each file instead")
        for image in images:
            if by_path or (facts["takes_study"] and is_path(image) and os.path.isdir(image)):
                arguments.add(facts["name"], path_text(image))
            elif facts in paired:
                arguments.add(facts["name"], as_subjects(image, grid, others))
            else:
                arguments.add(facts["name"], (as_placed if facts["role"] == "placed" else as_volume)(image)._recipe)
    return others


def participants(table: Any, model: str) -> Any:
    """An index of text may name the images. Categories that are numbers would be read as a covariate."""
    if not hasattr(table, "select_dtypes"):
        return table
    for name, column in table.select_dtypes("category").items():
        bare = re.search(rf"(?<!factor\()(?<!C\()(?<!number\()\b{re.escape(str(name))}\b", model)
        if bare and column.cat.categories.dtype.kind in "uif":
            raise UsageError(f"the categories of {name} are numbers. Write factor({name}) in the model")
    is_unnamed = table.index.names == [None] and table.index.dtype.kind not in "uif"
    return table.rename_axis("index") if is_unnamed else table


def add_tables(arguments: Arguments, operation: Facts, values: dict[str, Any], several_runs: bool) -> None:
    tables = {name: facts for name, facts in operation["inputs"].items() if facts["type"] == "table"}
    roles = {name: facts["role"] for name, facts in tables.items() if facts["role"] and not facts["list"]}
    if values.get("table") is not None:
        values = values | {"table": participants(values["table"], str(values["model"]))}
    for name, facts in tables.items():
        for table in () if name in roles else listed(facts, values[name]):
            if several_runs and not is_path(table):
                raise UsageError(f"{name} must be a file where a study takes several runs. Save it, and give its path")
            arguments.add(name, path_text(table) if is_path(table) else _calls.value_recipe(facts, table))
    for name in roles:
        if values.get("table") is not None and isinstance(values[name], str) and not os.path.exists(values[name]):
            arguments.add(name, values[name])  # a column
        elif is_path(values[name]):
            arguments.add(name, path_text(values[name]))
        elif values[name] is not None and several_runs:
            word = name.replace("-", "_")
            raise UsageError(f"{word} must be a file where a study takes several runs. Save it, and give its path")
    recipes, parameters = matrix_recipes(roles, values)
    for name, recipe in recipes.items():
        arguments.add(name, recipe)
    for name, text in parameters.items():
        arguments.add(name, text)


def write_volume(operation: Facts, recipe: Recipe, path: Any, values: dict[str, Any], force: bool) -> Volume:
    """With each further output that has a path."""
    with session(job=True):
        volume: Volume = Volume._of(recipe, "zyx", [], operation["name"])
        files = [
            (select(recipe, name, "zyx", []), values[name]) for name in list(operation["outputs"])[1:] if values[name]
        ]
        files = [(volume, path)] * bool(path) + files
        if files:
            write_all([(result, place, {}) for result, place in files], {"force": force}, None, None)
        return computed(volume)


def call(name: str, path: Any, values: dict[str, Any], **options: Any) -> Any:
    """A set of results is written if there is a path, and is otherwise lazy. An image is computed now."""
    operation, arguments = SCHEMA[name], Arguments()
    client, parts = options.get("client"), options.get("parts")
    running = {key: options[key] for key in RUNNING if key in options}
    grid: dict[str, Any] = {key: options[key] for key in ("voxel_size", "unit") if key in options}
    images = add_images(arguments, operation, values, grid)
    add_tables(arguments, operation, values, bool(client or options.get("part") or options.get("resume")))
    for key, facts in operation["parameters"].items():
        if values[key] is not None:
            arguments.add(key, parameter_text(facts, values[key], "zyx"))
    recipe = Recipe(applied, name, arguments.recipes, arguments.texts, ())
    if next(iter(operation["outputs"].values()))["type"] != "results":
        return write_volume(operation, recipe, path, values, options["force"])
    if path is not None:
        return write_set(recipe, path_text(path), option_texts(running), client, parts)
    if client or parts or any(running.values()):
        raise UsageError("force, dry_run, resume, part and client are for writing. Give a root, or give them to write")
    axes = next((spatial(axes) for axes in map(own_axes, images) if axes), "zyx")
    return Volume._of(recipe, axes, [], name)
