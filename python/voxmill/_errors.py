"""The exceptions, one for each of the command's exit statuses, and their messages."""

import re
import weakref
from typing import IO

# For each temporary file, the argument that it holds and the lines of its header.
arguments: weakref.WeakKeyDictionary[IO[str], tuple[str, int]] = weakref.WeakKeyDictionary()


def message_text(message: bytes) -> str:
    """With arguments and their rows in the place of temporary files and their lines."""
    text = message.decode(errors="replace")
    for reference in arguments.keyrefs():
        if (file := reference()) is None:
            continue
        name, header = arguments[file]
        for line in re.findall(re.escape(file.name) + r", line (\d+)", text):
            row = f"row {int(line) - header} (counted from 1)" if int(line) > header else "its names"
            text = text.replace(f"{file.name}, line {line}", f"{name}, {row}", 1)
        text = text.replace(file.name, name)
    return text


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
