"""Reading the text files that people write by hand."""

import difflib
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from resight.common.errors import InputError

MAX_NAMES_LISTED = 10


def read_text(path: Path, what: str) -> str:
    """Read a UTF-8 file. `what` names the kind of file in error messages, such as "site file"."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"the {what} {path} is not UTF-8 text: save it as UTF-8") from error


def relative_to_file(file: Path, written: str) -> Path:
    """Resolve a path that is written in `file`: it is relative to that file, and may use either slash."""
    return file.parent / written.replace("\\", "/")


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a hint for an unknown name: the nearest known name, or else a list of known ones."""
    choices = sorted(known)
    choices_by_normal_form = {_normalize(choice): choice for choice in choices}
    nearest = difflib.get_close_matches(_normalize(name), choices_by_normal_form, n=1, cutoff=0.5)
    if nearest:
        return f"did you mean {choices_by_normal_form[nearest[0]]!r}?"
    listed = ", ".join(repr(choice) for choice in choices[:MAX_NAMES_LISTED])
    return f"known are {listed or 'none'}"


def _normalize(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
