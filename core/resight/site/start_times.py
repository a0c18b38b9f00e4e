"""When a recorder's file begins, by its name or its metadata."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from resight.common.errors import InputError

_FIELDS = {
    **dict.fromkeys("ymdHIMS", r"\d\d"),
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "b": "[a-z]{3}",
    "p": "[ap]m",
    "f": r"\d{1,6}",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
    "s": r"\d{9,10}",
}
_EXAMPLE = "such as '%Y%m%d_%H%M%S'"


def check_pattern(pattern: str) -> None:
    fields = re.findall("%(.?)", pattern)
    for field in fields:
        if field not in _FIELDS or fields.count(field) > 1:
            known = " ".join(f"%{name}" for name in _FIELDS)
            raise InputError(f"start_pattern cannot use '%{field}' there; it may use each of {known} once")
    needed = ("Yy", "mbj", "dj", "HI")
    if fields != ["s"] and ("s" in fields or any(set(fields).isdisjoint(choices) for choices in needed)):
        raise InputError(f"start_pattern must give the date and the time, {_EXAMPLE}")


def from_name(path: Path, pattern: str) -> datetime:
    """The first time in the name. A pattern with a `/` takes in the folder's name too."""
    pattern = pattern.replace("\\", "/")
    name = "/".join(path.parts[-1 - pattern.count("/") :])
    pieces = re.split("%(.)", pattern)
    expression = "".join(
        f"(?P<{piece}>{_FIELDS[piece]})" if index % 2 else re.escape(piece)
        for index, piece in enumerate(pieces)
    )
    if found := re.search(rf"(?<!\d){expression}", name, re.IGNORECASE):
        if "s" in found.groupdict():
            return datetime.fromtimestamp(int(found["s"]), UTC)
        with suppress(ValueError):
            return datetime.strptime(found[0], pattern)  # noqa: DTZ007 (the caller knows the zone)
    raise InputError(f"the name {name!r} holds no time of the form {pattern!r}")


def from_metadata(path: Path, creation_time: str | None) -> datetime:
    with suppress(ValueError):
        if (time := datetime.fromisoformat(creation_time or "")).year >= 1980:  # an unset one is 1904 or 1970
            return time
    raise InputError(
        f"{path} does not say when it was made, so it needs 'start', the time of its first frame, "
        f"as 2026-01-05T08:00:00Z, or 'start_pattern', {_EXAMPLE}"
    )
