"""reference.py VOXMILL FOLDER: rewrites the generated parts of the pages in FOLDER from the schema."""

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


def default_of(facts: dict[str, Any]) -> str:
    return "required" if facts["required"] else facts["default"] or ""


def option_row(facts: dict[str, Any], lead: str = "") -> list[str]:
    spellings = [facts["flag"], f"--{facts['name']} {facts['form']}".strip()]
    alias = f". Also called `{facts['alias']}`" if facts["alias"] else ""
    return [", ".join(map(code, filter(None, spellings))), default_of(facts), lead + prose(facts["help"]) + alias]


def section(operation: dict[str, Any]) -> list[str]:
    alias = f" Also called `{operation['alias']}`." if operation["alias"] else ""
    text = prose(f"{operation['summary']}. {operation['details']}") + alias
    rows = [option_row(one) for one in (*operation["inputs"], *operation["parameters"]) if not one.get("positional")]
    rows += [option_row(one, f"A further output ({one['type']}). ") for one in operation["outputs"][1:]]
    return [
        f"### {operation['name']}",
        f"`voxmill {operation['name']} {operation['usage']}`",
        # A line that began with a sign or a number could become a list.
        textwrap.fill(re.sub(r" (?=[-+>#=]|\d+[.)])", "\0", text), 120, break_on_hyphens=False).replace("\0", " "),
        f"```\nvoxmill {operation['example']}\n```",
        *([table(["Option", "Default", "Meaning"], rows)] if rows else []),
    ]


def operations_page(facts: dict[str, Any]) -> list[str]:
    categories: dict[str, list[dict[str, Any]]] = {}
    for one in facts["operations"]:
        categories.setdefault(one["category"], []).append(one)
    rows = [
        [name, ", ".join(f"[{one['name']}](#{one['name']})" for one in members)] for name, members in categories.items()
    ]
    parts = [table(["Category", "Operations"], rows)]
    for name, members in categories.items():
        parts += [f"## {name}", *(part for one in members for part in section(one))]
    common = [option_row(one) for group, options in facts["options"].items() if group != "command" for one in options]
    return [*parts, "## Common options", table(["Option", "Default", "Meaning"], common)]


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
