"""python_package.py VOXMILL FOLDER: writes the package's functions, methods and stubs from the table of operations."""

from __future__ import annotations

import json
import keyword
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HEAD = '''"""{} Generated from the table of operations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

if TYPE_CHECKING:
    from distributed import Client
    from numpy import void
    from numpy.typing import ArrayLike, NDArray

    from ._arrays import Foreign
    from ._text import Lengths, Path, Region
    from ._volume import Image, Table, Volume
'''
TYPES = {
    "number": "float",
    "integer": "int",
    "interval": "Sequence[float]",
    "lengths": "Lengths",
    "integers": "int | Sequence[int]",
    "numbers": "float | Sequence[float]",
    "text": "Path | float | slice | Sequence[Any]",
    "switch": "bool",
    "image": "Image",
    "table": "Path | Table | NDArray[void]",
}
PERMUTE_TYPES = {"": "bool", "yes|no": "bool", "FILE": "Any", "N": "int", "EXT": "str", "RULE": "str"}
PYTHON_HELP = {
    ("crop", "region"): "Slices in the order of the axes, as in np.s_[2:, :, 8:24]",
    ("transpose", "order"): "As numpy.transpose takes it, for the spatial axes; by default x and y change places",
    ("psf", "voxel-size"): 'Of the image that it is for, with units: ("300nm", "130nm", "130nm")',
    ("paint", "table"): "What measure gave, or a CSV file",
    ("predict", "model"): "The file that train wrote",
}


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


def argument_of(operation: str, parameter: dict[str, Any]) -> Argument:
    annotation = "Region" if parameter["name"] == "region" else TYPES.get(parameter["kind"], "")
    if parameter["choices"]:
        words = [word if word.isdigit() else repr(word) for word in parameter["choices"]]
        annotation = "bool" if parameter["choices"] == ["no", "yes"] else f"Literal[{', '.join(words)}]"
        annotation += " | int" * (parameter["name"] in ("axis", "direction"))
    text = PYTHON_HELP.get((operation, parameter["name"]))
    default = parameter["default"] and parameter["default"].split(",")
    if text is None:
        text = re.sub(r"\. Also called .*", "", parameter["help"]).replace("as X,Y", "as (y, x)")
        if default:
            shown = ", ".join(default[::-1] if parameter["form"] == "X,Y,Z" else default)
            text += f". By default {dict(no='False', yes='True').get(shown, shown)}"
    return Argument(parameter["name"], annotation, text, parameter["required"])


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
    def __init__(self, facts: dict[str, Any]) -> None:
        self.name: str = facts["name"]
        self.word = self.name.replace("-", "_")
        self.alias: str | None = facts["alias"] and facts["alias"].replace("-", "_")
        self.text = f"{facts['summary']}.\n{facts['details']}"
        self.parameters = [argument_of(self.name, one) for one in facts["parameters"]]
        *inputs, output = facts["usage"].lower().split()
        names = {one.word for one in self.parameters}
        self.inputs = ["image" if word == "in" else word for word in inputs if word not in names]
        self.is_table = output == "out.csv"
        self.is_file = output in ("model", "out.txt")

        # Those that most calls give may come by position.
        count = next((i for i, one in enumerate(self.parameters) if not one.required), len(self.parameters))
        if facts["parameters"] and not count and not self.is_file:
            first = facts["parameters"][0]
            count = int(not first["default"] and first["kind"] != "switch")
        self.leading, self.keywords = self.parameters[:count], self.parameters[count:]
        self.path = [Argument("path", "Path", "The file to write", required=True)] * self.is_file
        self.own = [FORCE] * self.is_file + [LAZY] * (not self.inputs)

    def define(self, first: str | None, keywords: list[Argument], result: str) -> str:
        inputs = [first] * bool(first) + [f"{word}: Image" for word in self.inputs[1:]]
        leading = [*filter(None, inputs), *map(str, self.path + self.leading)]
        return signature(self.word, leading, self.keywords + keywords, "None" if self.is_file else result)

    def body(self, callee: str, inputs: list[str], more: list[Argument], indent: str) -> str:
        values = ", ".join(f"{one.name!r}: {one.word}" for one in self.parameters)
        images = "".join(f"{word}, " for word in inputs)
        call = f"{callee}({self.name!r}, ({images}), {{{values}}}{passed(self.path + more)})"
        return f"{docstring(self.text, self.path + self.parameters + more, indent)}\n{indent}return {call}"

    @property
    def results(self) -> tuple[str, str]:
        return ("Table", "NDArray[void]") if self.is_table else ("Volume", "NDArray[Any]")

    def function(self) -> str:
        more = self.own + IN_MEMORY * bool(self.inputs)
        head = self.define(f"{self.inputs[0]}: Image" if self.inputs else None, more, "Any")
        return f"{head}\n{self.body('_call', self.inputs, more, ' ' * 4)}"

    def method(self) -> str:
        head = self.define("self", self.own, self.results[0])
        return f"    {head}\n{self.body('self._call', self.inputs[1:], self.own, ' ' * 8)}"

    def stub(self) -> str:
        more = self.own + IN_MEMORY * bool(self.inputs)
        text = docstring(self.text, self.path + self.parameters + more, " " * 4)
        if self.is_file:
            return f"{self.define(f'{self.inputs[0]}: Image', more, 'None')}\n{text}"
        if self.inputs:
            forms = [(f"{self.inputs[0]}: Volume", []), (f"{self.inputs[0]}: ArrayLike | Path | Foreign", more)]
        else:
            lazy, eager = (
                Argument("lazy", "Literal[True]", "", True),
                Argument("lazy", "Literal[False]", "", False, "False"),
            )
            forms = [("", [lazy]), ("", [eager])]
        heads = [self.define(*form, result) for form, result in zip(forms, self.results, strict=True)]
        return "\n".join(f"@overload\n{head}\n{text}" for head in heads)


def permute_function(flags: list[dict[str, Any]]) -> tuple[str, str]:
    arguments = [
        Argument(
            one["name"], "Image" if one["name"] == "mask" else PERMUTE_TYPES.get(one["form"], "float"), one["help"]
        )
        for one in flags
        if one["name"] not in ("input", "output")
    ]
    for one in arguments:
        if one.name == "fdr":
            one.annotation, one.help = "bool | Literal['bh', 'by']", one.help.replace("--fdr=by", '"by"')
    arguments += IN_MEMORY[1:] + RUNNING
    text = (
        "Test a group of subjects by permutation, and write files whose names start with root.\n"
        "The subjects are a 4D image, with its subjects first if it is a plain array, or a list of images; or None, "
        "if the design has a column 'file'. A design and its contrasts are files, arrays, DataFrames or dicts, and "
        "columns with names are matched by them. Images of p-values hold 1-p.\n"
        'Returns the account of the study: its "tests" with their thresholds and least p, and its "outputs".'
    )
    head = signature("permute", ["subjects: Image | Sequence[Image] | None", "root: Path"], arguments, "dict[str, Any]")
    return (
        f"{head}\n{docstring(text, arguments, '    ')}",
        f"_studies.permute(subjects, root, dict({passed(arguments)[2:]}))",
    )


def reconstruct_function(parameters: list[dict[str, Any]]) -> tuple[str, str]:
    arguments = [*(argument_of("reconstruct", one) for one in parameters), FORCE]
    text = (
        "Make one sharp volume from stacks of thick slices of a moving subject.\n"
        "There is no mask, one, or one for each stack. The result is computed now, and written if there is a path. It "
        "is a Volume, so that it keeps its place in the scanner."
    )
    images = "Image | Sequence[Image]"
    for one in arguments:
        one.annotation = "Image" if one.name == "reference" else one.annotation
    leading = [f"stacks: {images}", f"masks: {images} | None = None", "path: Path | None = None"]
    head = signature("reconstruct", leading, arguments, "Volume")
    return (
        f"{head}\n{docstring(text, arguments, '    ')}",
        f"_studies.reconstruct(stacks, masks, path, dict({passed(arguments)[2:]}))",
    )


def kind_of(parameter: dict[str, Any]) -> str:
    """An axis that an image lacks takes 0 of a triple, and 1 of an extent."""
    return str(parameter["kind"] if parameter["form"] != "X,Y,Z" else "extent" if parameter["least"] > 0 else "triple")


def main(command: str, folder: str) -> None:
    facts = json.loads(subprocess.run([command, "operations", "--json"], check=True, stdout=subprocess.PIPE).stdout)
    operations = [Operation(one) for one in facts["operations"]]
    studies = [permute_function(facts["permute"]), reconstruct_function(facts["reconstruct"])]
    aliases = [f"{one.alias} = {one.word}" for one in operations if one.alias]
    names = [word for one in operations for word in (one.word, one.alias) if word] + ["permute", "reconstruct"]
    ending = [*aliases, f"__all__ = {sorted(names)}"]
    kinds = {one["name"]: {p["name"]: kind_of(p) for p in one["parameters"]} for one in facts["operations"]}
    files = {
        "operations.py": [
            HEAD.format("Every operation as a function.")
            + "\nfrom . import _studies\nfrom ._calls import call as _call",
            *(one.function() for one in operations),
            *(f"{head}\n    return {call}" for head, call in studies),
            *ending,
        ],
        "operations.pyi": [
            "# mypy: disable-error-code=overload-overlap\n" + HEAD.format("Every operation as a function."),
            *(one.stub() for one in operations),
            *(head for head, _ in studies),
            *ending,
        ],
        "_methods.py": [
            "# mypy: warn-return-any=False\n" + HEAD.format("Every operation as a method of Volume."),
            "class Operations:\n    _call: Any",
            *(one.method() for one in operations if one.inputs),
            *(f"    {alias}" for alias in aliases),
        ],
        "_table.py": [
            '"""The kind of each parameter. Generated from the table of operations."""',
            f"KINDS: dict[str, dict[str, str]] = {kinds}",
        ],
    }
    for name, parts in files.items():
        Path(folder, name).write_text("\n\n".join(parts) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
