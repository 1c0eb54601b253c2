"""The exceptions, one for each of the command's exit statuses."""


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


class SpaceError(Error, MemoryError):
    """Not enough memory or disk."""

    __module__ = "voxmill"


class DeviceError(Error):
    """The device is absent, or failed and did not recover."""

    __module__ = "voxmill"


class VoxmillWarning(UserWarning):
    """A recovery, an assumption or a suspect result."""

    __module__ = "voxmill"


BY_STATUS = {2: UsageError, 3: InputError, 4: SpaceError, 5: DeviceError}
