"""Steps as the widget of operations records them, and the script that repeats them."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from .._errors import UsageError
from .._library import c, session
from .._recipes import Recipe, applied
from .._volume import Volume

Facts = dict[str, Any]


@dataclass(eq=False)
class Value:
    """An input of the script, or a step of it."""

    name: str
    result: Any
    operation: str = ""
    arguments: list[tuple[str, Value | str]] = field(default_factory=list)  # a positional one has no name
    path: str = ""  # of an input's file, if it has one
    channel: int | None = None


def schema() -> dict[str, Facts]:
    with session() as s:
        return {one["name"]: one for one in s.json(c.vxm_schema, s.context, None)["operations"]}


def free_name(wish: str, taken: list[Value]) -> str:
    stem = re.sub(r"[^A-Za-z0-9]+", "_", wish).strip("_")
    stem = stem if stem[:1].isalpha() and stem not in ("read", "write", "version", "input") else f"image_{stem}"
    names = (stem + f"_{number}" * (number > 1) for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in {one.name for one in taken})


def apply(operation: str, arguments: list[tuple[str, Value | str]]) -> Any:
    values = [(name, one) for name, one in arguments if isinstance(one, Value)]
    texts = [(name, f"@{place}") for place, (name, _) in enumerate(values) if name]
    texts += [(name, one) for name, one in arguments if isinstance(one, str)]
    recipe = Recipe(applied, operation, [one.result._recipe for _, one in values], texts, ())
    return Volume._of(recipe, "yx", [one.result for _, one in values], operation)


def quoted(text: str) -> str:
    if re.search(r"[\r\n]", text):
        raise UsageError(f"{text!r} has a line break, which a script cannot hold")
    return shlex.quote(text)


def script_of(values: list[Value], script: str) -> str:
    """Its head has the command that runs it."""
    inputs, steps = [one for one in values if not one.operation], [one for one in values if one.operation]
    if not steps:
        raise UsageError("apply a step first")
    used = {id(one) for step in steps for _, one in step.arguments}
    inputs = [one for one in inputs if id(one) in used]
    files = " ".join(quoted(f"{one.name}={one.path or 'FILE'}") for one in inputs)
    lines = [f"# voxmill run --script {quoted(script)} {files} -o OUTPUT", "version 1", ""]
    lines += [f"read {one.name} channel={one.channel}" for one in inputs if one.channel is not None]
    for step in steps:
        words = [
            f"{name}=" * bool(name) + (one.name if isinstance(one, Value) else quoted(one))
            for name, one in step.arguments
        ]
        lines.append(" ".join([step.name, "=", step.operation, *words]))
    return "\n".join(lines) + "\n"
