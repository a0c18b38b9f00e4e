"""The error for a mistake that the user can correct."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """An error in the user's input. The message names the cause, and `code` names its kind for programs."""

    def __init__(self, message: str, code: str = "invalid") -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def naming_camera(camera: str) -> Iterator[None]:
    """Put the camera's name before the message of any InputError that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"camera {camera!r}: {error}", error.code) from error
