"""The exceptions, one for each of the command's exit statuses, and their messages."""

import re

# For each table that was given in memory, by its argument's name: the lines of its header.
header_lines: dict[str, int] = {}
NUMBER = r"-?[0-9.]+(?:e[-+]?[0-9]+)?"


def row_text(found: re.Match[str]) -> str:
    name, line = found[1], int(found[2])
    if name not in header_lines:
        return found[0]
    return f"{name}, " + (
        f"row {line - header_lines[name]} (counted from 1)" if line > header_lines[name] else "its names"
    )


def message_text(message: bytes) -> str:
    """A table in memory has rows, and no lines."""
    return re.sub(r"(?<![^ ])(\w+), line (\d+)", row_text, message.decode(errors="replace"))


def value_text(value: str) -> str:
    """Three numbers are x,y,z, and a unit after the last is that of all."""
    if re.fullmatch(NUMBER, value):
        return value
    if value in ("yes", "no"):
        return str(value == "yes")
    if found := re.fullmatch(f"({NUMBER}),({NUMBER}),({NUMBER})([a-z]*)", value):
        return f"({', '.join(value_text(found[i] + found[4]) for i in (3, 2, 1))})"
    if re.fullmatch(f"{NUMBER}(,{NUMBER})+", value):
        return f"({value.replace(',', ', ')})"
    return f'"{value}"'


def spell(name: str, value: str | None, is_switch: bool) -> str:
    """An option as a keyword argument."""
    word = {"type": "dtype", "class": "class_"}.get(name, name.replace("-", "_"))
    value = value or ("yes" if is_switch else None)
    return word if value is None else f"{word}={value_text(value)}"


class Error(Exception):
    """The message names the cause and the cure."""

    __module__ = "voxmill"


class UsageError(Error, ValueError):
    """A wrong parameter or option."""

    __module__ = "voxmill"


class UsageTypeError(UsageError, TypeError):
    """An object of a kind that cannot be taken."""


class InputError(Error):
    """An input that is missing, damaged or does not suit the others."""

    __module__ = "voxmill"


class SpaceError(MemoryError, Error):
    """Not enough memory or disk."""

    __module__ = "voxmill"


class DeviceError(Error):
    """The device is absent, or failed and did not recover."""

    __module__ = "voxmill"


class VoxmillWarning(UserWarning):
    """A recovery, an assumption or a suspect result."""

    __module__ = "voxmill"


BY_STATUS = {2: UsageError, 3: InputError, 4: SpaceError, 5: DeviceError}
