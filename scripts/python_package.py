"""python_package.py FOLDER [EMULATOR...] VOXMILL: writes the package's functions, methods and stubs from the schema."""

from __future__ import annotations

import json
import keyword
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HEAD = '''"""{} Generated from the schema."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

if TYPE_CHECKING:
    from distributed import Client
    from numpy import void
    from numpy.typing import ArrayLike, NDArray

    from ._arrays import Foreign
    from ._text import Lengths, Path, Region
    from ._values import File, Model, Results, Table, Transform
    from ._volume import Image, Volume
'''
TYPES = {
    "number": "float",
    "integer": "int",
    "interval": "Sequence[float]",
    "lengths": "Lengths",
    "whole-lengths": "Lengths",
    "integers": "int | Sequence[int]",
    "numbers": "float | Sequence[float]",
    "text": "Path | float | slice | Sequence[Any]",
    "switch": "bool",
    "image": "Image",
    "labels": "Image",
    "table": "Path | Table | NDArray[void]",
    "transform": "Path | Transform | ArrayLike",
    "model": "Path | Model",
}
# For each type of result: when it is lazy, and when it is computed.
RESULTS = {
    "image": ("Volume", "NDArray[Any]"),
    "labels": ("Volume", "NDArray[Any]"),
    "table": ("Table", "NDArray[void]"),
    "transform": ("Transform", "NDArray[Any]"),
    "model": ("Model", "Model"),
    "picture": ("File", "bytes"),
    "mesh": ("File", "bytes"),
}
HELP_BY_ROLE = {
    "region": "Slices in the order of the axes, as in np.s_[2:, :, 8:24]",
    "axis-order": "As numpy.transpose takes it, for the spatial axes; by default x and y change places",
    "voxel-size": 'Of the image that it is for, with units: ("300nm", "130nm", "130nm")',
}
MATRIX_ROLES = ("design", "tests", "groups", "matrix")
Facts = dict[str, Any]  # an entry of the schema


@dataclass
class Argument:
    name: str  # the library's
    annotation: str
    help: str
    required: bool = False
    default: str = "None"

    @property
    def word(self) -> str:
        word = self.name.replace("-", "_")
        return word + "_" * keyword.iskeyword(word)

    def __str__(self) -> str:
        optional = " | None" * (self.default == "None")
        return f"{self.word}: {self.annotation}" + ("" if self.required else f"{optional} = {self.default}")


IN_MEMORY = [
    Argument("axes", "str", 'Of an array of more than three dimensions, as in "czyx"'),
    Argument("voxel-size", "Lengths", "Where the input states none, in the order of its axes"),
    Argument("unit", "str", 'Of the voxel size, as in "um"'),
]
FORCE = Argument("force", "bool", "Replace an output that exists", default="False")
LAZY = Argument("lazy", "bool", "Give a Volume instead of an array", default="False")
RUNNING = [
    FORCE,
    Argument("dry-run", "bool", "Only plan; voxmill.report() then has the plan", default="False"),
    Argument("resume", "bool", "Continue a run that was cut short", default="False"),
    Argument("part", "tuple[int, int]", "Do share i of n, for voxmill.finish to complete"),
    Argument("client", "Client", "Do all parts on this Dask client's workers, and finish"),
    Argument("parts", "int", "How many; by default one for each worker"),
]


def annotation_of(facts: Facts) -> str:
    choices = [word if word.isdigit() else repr(word) for word in facts["choices"] if word not in ("no", "yes")]
    if facts["choices"]:
        kinds = ["bool"] * ("yes" in facts["choices"]) + [f"Literal[{', '.join(choices)}]"] * bool(choices)
        return " | ".join(kinds + ["int"] * (facts["role"] in ("axis", "reduced-axis")))
    if facts["role"] in MATRIX_ROLES or (facts["list"] and facts["type"] in ("table", "transform")):
        return "Any"
    if facts["list"] and facts["type"] in ("image", "labels"):
        return "Image | Sequence[Image]"
    return "Region" if facts["role"] == "region" else TYPES[facts["type"]]


def argument_of(facts: Facts) -> Argument:
    text = facts["help"].replace("as X,Y", "as (y, x)")
    if facts["default"]:
        default = facts["default"].split(",")
        shown = ", ".join(default[::-1] if facts["form"] == "X,Y,Z" else default)
        text += f". By default {dict(no='False', yes='True').get(shown, shown)}"
    return Argument(facts["name"], annotation_of(facts), HELP_BY_ROLE.get(facts["role"], text), facts["required"])


def docstring(text: str, arguments: list[Argument], indent: str) -> str:
    summary, _, details = text.partition("\n")
    parts = [summary, *(textwrap.fill(part, 100) for part in details.split("\n") if part)]
    entries = [f"{one.word}\n{textwrap.indent(textwrap.fill(one.help + '.', 96), '    ')}" for one in arguments]
    parts += ["\n".join(["Parameters", "----------", *entries])] * bool(entries)
    body = "\n\n".join(parts).replace("\\", "\\\\").replace('"""', "'''")
    return textwrap.indent(f'"""{body}\n"""', indent)


def signature(name: str, leading: list[str], keywords: list[Argument], result: str) -> str:
    return f"def {name}({', '.join([*leading, *['*'] * bool(keywords), *map(str, keywords)])}) -> {result}:"


def passed(arguments: list[Argument]) -> str:
    return "".join(f", {one.word}={one.word}" for one in arguments)


class Operation:
    def __init__(self, facts: Facts) -> None:
        self.name: str = facts["name"]
        self.word = self.name.replace("-", "_")
        self.alias: str | None = facts["alias"] and facts["alias"].replace("-", "_")
        self.text = f"{facts['summary']}.\n{facts['details']}"
        self.inputs = [argument_of(one) for one in facts["inputs"] if one["positional"]]
        named = [one for one in facts["inputs"] if not one["positional"]]
        usual = [one for one in named if one["required"] or one["usual"]]
        ordered = [*usual, *facts["parameters"], *(one for one in named if one not in usual)]
        self.parameters = [argument_of(one) for one in ordered]
        kind = facts["outputs"][0]["type"]
        self.results = RESULTS[kind]
        self.of_table = [one["type"] for one in facts["inputs"][:1]] == ["table"]
        self.in_memory = IN_MEMORY * (bool(self.inputs) and not self.of_table)
        self.is_file = kind in ("transform", "model", "picture", "mesh")

        # Those that most calls give may come by position.
        count = next((i for i, one in enumerate(ordered) if not one["required"] and one not in usual), len(ordered))
        if ordered and not count and not self.is_file:
            count = int(not ordered[0]["default"] and ordered[0]["type"] != "switch")
        self.leading, self.keywords = self.parameters[:count], self.parameters[count:]
        self.path = [Argument("path", "Path", "A file to write it to, instead of returning it")] * self.is_file
        self.own = [FORCE] * self.is_file + [LAZY] * (not self.inputs)

    def define(self, first: str | None, keywords: list[Argument], result: str) -> str:
        leading = [*filter(None, [first]), *map(str, self.inputs[1:] + self.path + self.leading)]
        return signature(self.word, leading, self.keywords + keywords, "Any" if self.is_file else result)

    def body(self, callee: str, inputs: list[Argument], more: list[Argument], indent: str) -> str:
        values = ", ".join(f"{one.name!r}: {one.word}" for one in self.parameters)
        images = "".join(f"{one.word}, " for one in inputs)
        call = f"{callee}({self.name!r}, ({images}), {{{values}}}{passed(self.path + more)})"
        return f"{docstring(self.text, inputs + self.path + self.parameters + more, indent)}\n{indent}return {call}"

    def function(self) -> str:
        more = self.own + self.in_memory
        head = self.define(f"{self.inputs[0].word}: {self.inputs[0].annotation}" if self.inputs else None, more, "Any")
        return f"{head}\n{self.body('_call', self.inputs, more, ' ' * 4)}"

    def method(self) -> str:
        head = self.define("self", self.own, self.results[0])
        return f"    {head}\n{self.body('self._call', self.inputs[1:], self.own, ' ' * 8)}"

    def stub(self) -> str:
        more = self.own + self.in_memory
        text = docstring(self.text, self.inputs + self.path + self.parameters + more, " " * 4)
        if self.is_file:
            return f"{self.define(f'{self.inputs[0].word}: Image', more, 'Any')}\n{text}"
        if self.of_table:
            forms = [(f"{self.inputs[0].word}: {kind}", more) for kind in ("Table", "Any")]
        elif self.inputs:
            first = self.inputs[0].word
            forms = [(f"{first}: Volume", []), (f"{first}: ArrayLike | Path | Foreign", more)]
        else:
            lazy, eager = (
                Argument("lazy", "Literal[True]", "", True),
                Argument("lazy", "Literal[False]", "", False, "False"),
            )
            forms = [("", [lazy]), ("", [eager])]
        heads = [self.define(*form, result) for form, result in zip(forms, self.results, strict=True)]
        return "\n".join(f"@overload\n{head}\n{text}" for head in heads)


def methods(operations: list[Operation]) -> list[str]:
    return [one.method() for one in operations] + [f"    {one.alias} = {one.word}" for one in operations if one.alias]


def selector(outputs: list[tuple[Facts, Facts]]) -> Operation:
    """A further output is the function of the lazy result that it belongs to. Several makers may share its name."""
    maker, output = outputs[0]
    makers = " or ".join(one["name"] for one, _ in outputs)
    result = maker["outputs"][0] | {
        "positional": True,
        "required": True,
        "help": f"The Volume that {makers} gave",
    }
    summary = f"The output {output['name']} of {makers}"
    facts = {
        "summary": summary,
        "details": ". Or: ".join(own["help"] for _, own in outputs) + ".",
        "inputs": [result],
        "parameters": [],
        "outputs": [output],
    }
    return Operation(output | facts)


def list_function(facts: Facts) -> tuple[str, str]:
    """For an operation whose first input is a list: its head and its call."""
    is_set = facts["outputs"][0]["type"] == "results"
    of_images = [one for one in facts["inputs"] if one["list"] and one["type"] == "image" and one["role"] != "paired"]
    lists = [argument_of(one) for one in of_images]
    values = [argument_of(one) for one in (*facts["inputs"], *facts["parameters"]) if one not in of_images]
    values += [Argument(one["name"], "Path", f"A file for this output: {one['help']}") for one in facts["outputs"][1:]]
    if is_set:
        path = Argument("root", "Path", "What the names of the files start with")
        text = "With a root, it writes the files and returns its entry in the report; without, lazy Results."
    else:
        path = Argument("path", "Path", "A file to write it to")
        text = "The result is computed now. It is a Volume, so that it keeps its place in the world."
    options = IN_MEMORY[1:] + RUNNING if is_set else [FORCE]
    first = f"{lists[0].word}: {lists[0].annotation}{'' if lists[0].required else ' | None'}"
    head = signature(
        facts["name"], [first, *map(str, [*lists[1:], path])], values + options, "Any" if is_set else "Volume"
    )
    text = docstring(f"{facts['summary']}.\n{facts['details']}\n{text}", [*lists, path, *values, *options], "    ")
    given = ", ".join(f"{one.name!r}: {one.word}" for one in lists + values)
    return f"{head}\n{text}", f"_lists.call({facts['name']!r}, {path.word}, {{{given}}}{passed(options)})"


def abridged(facts: Facts) -> Facts:
    """What the package needs of an operation while it runs."""
    keys = ("name", "type", "role", "list", "takes_study", "positional", "default", "minimum")
    lists = {
        part: {one["name"]: {key: one[key] for key in keys if key in one} for one in facts[part]}
        for part in ("inputs", "outputs", "parameters")
    }
    return {"name": facts["name"], "reorients": facts["reorients"]} | lists


def main(folder: str, *command: str) -> None:
    schema = json.loads(subprocess.run([*command, "operations", "--json"], check=True, stdout=subprocess.PIPE).stdout)[
        "operations"
    ]
    with_lists = [one for one in schema if any(first["list"] for first in one["inputs"][:1])]
    operations = [Operation(one) for one in schema if one not in with_lists]
    further: dict[str, list[tuple[Facts, Facts]]] = {}
    for one in schema:
        for output in one["outputs"][1:]:
            further.setdefault(output["name"], []).append((one, output))
    operations += map(selector, further.values())
    list_functions = [list_function(one) for one in with_lists]
    aliases = [f"{one.alias} = {one.word}" for one in operations if one.alias]
    names = [word for one in operations for word in (one.word, one.alias) if word] + [one["name"] for one in with_lists]
    ending = [*aliases, f"__all__ = {sorted(names)}"]
    files = {
        "operations.py": [
            HEAD.format("Every operation as a function.") + "\nfrom . import _lists\nfrom ._calls import call as _call",
            *(one.function() for one in operations),
            *(f"{head}\n    return {call}" for head, call in list_functions),
            *ending,
        ],
        "operations.pyi": [
            "# mypy: disable-error-code=overload-overlap\n" + HEAD.format("Every operation as a function."),
            *(one.stub() for one in operations),
            *(head for head, _ in list_functions),
            *ending,
        ],
        "_methods.py": [
            "# mypy: warn-return-any=False\n" + HEAD.format("Every operation as a method of Volume or Table."),
            "class Operations:\n    _call: Any",
            *methods([one for one in operations if one.inputs and not one.of_table]),
            "class TableOperations:\n    _call: Any",
            *methods([one for one in operations if one.of_table]),
        ],
        "_schema.py": [
            '"""The inputs, outputs and parameters of each operation. Generated from the schema."""',
            "from typing import Any",
            f"SCHEMA: dict[str, dict[str, Any]] = { ({one['name']: abridged(one) for one in schema}) }",
        ],
    }
    for name, parts in files.items():
        Path(folder, name).write_text("\n\n".join(parts) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
