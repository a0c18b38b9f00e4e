"""Reading the text files that people write by hand."""

import difflib
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from resight.common.errors import InputError


def read_text(path: Path, what: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"the {what} {path} is not UTF-8 text: save it as UTF-8") from error


def beside(file: Path, written: str) -> Path:
    """A path as written in a file: relative to that file, with either kind of slash."""
    return file.parent / written.replace("\\", "/")


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    choices = sorted(known)
    by_plain_form = {_plain(choice): choice for choice in choices}
    if nearest := difflib.get_close_matches(_plain(name), by_plain_form, n=1, cutoff=0.5):
        return f"did you mean {by_plain_form[nearest[0]]!r}?"
    return f"known are {', '.join(map(repr, choices[:10])) or 'none'}"


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
