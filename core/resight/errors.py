"""The error for a mistake that the user can mend."""


class InputError(ValueError):
    """Bad input. The message names the cause, and `code` names its kind for programs."""

    def __init__(self, message: str, code: str = "invalid") -> None:
        super().__init__(message)
        self.code = code
