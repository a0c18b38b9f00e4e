"""The error for a mistake that the user can correct."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

FULL_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
BROKEN_DISK_ERRORS = (errno.EROFS, errno.EIO)


class InputError(ValueError):
    """An error in the user's input. The message names the cause, and `code` names its kind for programs."""

    def __init__(self, message: str, code: str = "invalid") -> None:
        super().__init__(message)
        self.code = code


def describe_failure(error: InputError | OSError) -> str:
    """Return the line that a process ends with. An OSError that is not a disk's is a bug, and is raised."""
    if isinstance(error, InputError):
        return str(error)
    if error.errno not in FULL_DISK_ERRORS + BROKEN_DISK_ERRORS:
        raise error
    return disk_failure(error, error.filename)


def disk_failure(error: OSError, path: object) -> str:
    """Say what is wrong with the disk that holds a path, which is None if it is not known."""
    disk = f"the disk that holds {path}" if path else "a disk"
    state = "is full" if error.errno in FULL_DISK_ERRORS else "is read-only or failing"
    return f"{disk} {state} ({error.strerror})"


@contextmanager
def naming_camera(camera: str) -> Iterator[None]:
    """Put the camera's name before the message of any InputError that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"camera {camera!r}: {error}", error.code) from error
