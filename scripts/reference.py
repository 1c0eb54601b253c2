"""reference.py VOXMILL FOLDER: rewrites the generated parts of the pages in FOLDER from the table of operations."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

MARK = "<!-- `make docs` generates the rest of this page. -->\n"


def prose(text: str) -> str:
    """Formulas hold signs that Markdown would take as its own."""
    return re.sub(r"([*<|\\~]|(?<!\w)_|_(?!\w))", r"\\\1", text)


def code(text: str) -> str:
    return "`" + text.replace("|", "\\|") + "`"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def parameter_row(parameter: dict[str, Any]) -> list[str]:
    default = "required" if parameter["required"] else parameter["default"] or ""
    return [code(f"--{parameter['name']} {parameter['form']}".strip()), default, prose(parameter["help"])]


def section(operation: dict[str, Any]) -> list[str]:
    alias = f" Also called `{operation['alias']}`." if operation["alias"] else ""
    text = prose(f"{operation['summary']}. {operation['details']}") + alias
    rows = [parameter_row(parameter) for parameter in operation["parameters"]]
    return [
        f"## {operation['name']}",
        f"`voxmill {operation['name']} {operation['usage']}`",
        # A line that began with a sign or a number could become a list.
        textwrap.fill(re.sub(r" (?=[-+>#=]|\d+[.)])", "\0", text), 120, break_on_hyphens=False).replace("\0", " "),
        f"```\nvoxmill {operation['example']}\n```",
        *([table(["Parameter", "Default", "Meaning"], rows)] if rows else []),
    ]


def operations_page(facts: dict[str, Any]) -> list[str]:
    operations = facts["operations"]
    rows = [[f"[{one['name']}](#{one['name']})", prose(one["summary"])] for one in operations]
    return [table(["Operation", "What it does"], rows), *(part for one in operations for part in section(one))]


def clij2_page(facts: dict[str, Any]) -> list[str]:
    rows = [[one["names"].replace(" ", ", "), code(one["chain"]), one["note"] or ""] for one in facts["clij2"]]
    return [table(["CLIJ2 or clEsperanto", "voxmill, as a chain", "Note"], rows)]


def main(command: str, folder: str) -> None:
    facts = json.loads(subprocess.run([command, "operations", "--json"], check=True, stdout=subprocess.PIPE).stdout)
    for name, generate in (("operations.md", operations_page), ("clij2.md", clij2_page)):
        path = Path(folder, name)
        written, _ = path.read_text().split(MARK)
        path.write_text(written + MARK + "\n" + "\n\n".join(generate(facts)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
