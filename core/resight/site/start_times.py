"""Finding the time at which a recording begins, from its file's name or its metadata."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from resight.common.errors import InputError

MAX_PATTERN_LENGTH = 500
EARLIEST_YEAR = 1980  # an unset clock gives 1904 or 1970

# The usual strptime fields, and a regular expression for each.
TIME_FIELDS = {
    "y": r"\d\d",
    "m": r"\d\d",
    "d": r"\d\d",
    "H": r"\d\d",
    "I": r"\d\d",
    "M": r"\d\d",
    "S": r"\d\d",
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "b": "[a-z]{3}",
    "p": "[ap]m",
    "f": r"\d{1,6}",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
    "s": r"\d{9,10}",  # seconds since 1970, which strptime does not know
}
_FIELDS = TIME_FIELDS | {
    "B": "[a-z]{3,9}",
    "a": "[a-z]{3}",
    "A": "[a-z]{6,9}",
    "Z": "(?:UTC|GMT)",
    "G": r"\d{4}",
    "U": r"\d\d",
    "W": r"\d\d",
    "V": r"\d\d",
    "u": r"\d",
    "w": r"\d",
}
_SHORTHANDS = {
    "F": "%Y-%m-%d",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "R": "%H:%M",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "c": "%a %b %d %H:%M:%S %Y",
    "e": "%d",
    "k": "%H",
    "l": "%I",
    "h": "%b",
    "P": "%p",
}
_UNPADDED_FIELDS = "mdHIMSjUWV"  # which may lack their leading zeros
_LATEST_YEAR = 2200
_SAME_RECORDING = timedelta(days=1)  # a second time that is this near is the end of the recording
_HALF_OF_DAY = re.compile(r"(?<![a-z])([ap])\.?m(?![a-z])", re.IGNORECASE)
_OFFSET = re.compile(r"[\d.]*(?:Z|[ _-]?(?:UTC|GMT)|(\+\d\d:?\d\d))(?![a-z\d+-])", re.IGNORECASE)
_EXAMPLE = "such as '%Y%m%d_%H%M%S'"


class NamedTime(NamedTuple):
    """A time that a file's name holds."""

    time: datetime
    doubt: str | None = None  # why the pattern may have misread it
    unread_offset: timedelta | None = None  # from UTC, if the name gives one and the pattern does not read it


def check_pattern(pattern: str) -> None:
    """Raise an InputError unless the pattern gives a date and a time."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise InputError(f"start_pattern is longer than {MAX_PATTERN_LENGTH} characters")
    fields = [token[1:] for token in _tokens(pattern) if _is_field(token)]
    for field in fields:
        if field not in _FIELDS:
            known = " ".join(f"%{name}" for name in _FIELDS)
            raise InputError(f"start_pattern cannot use '%{field}'; it may use {known}")
    if "s" not in fields and not gives_date_and_time(set(fields)):
        raise InputError(f"start_pattern must give the date and the time, {_EXAMPLE}")


def gives_date_and_time(fields: set[str]) -> bool:
    has_year = bool(fields & set("YyG"))
    has_day_of_month = "d" in fields and bool(fields & set("mbB"))
    has_day_of_week = bool(fields & set("UWV")) and bool(fields & set("aAuw"))
    has_hour = "H" in fields or "I" in fields
    return has_year and ("j" in fields or has_day_of_month or has_day_of_week) and has_hour


def read_fields(values: Mapping[str, str]) -> datetime:
    """Return the time that these texts give, each under its field's letter, or raise a ValueError."""
    if "s" in values:
        microseconds = int(values.get("f", "").ljust(6, "0"))
        return datetime.fromtimestamp(int(values["s"]), UTC) + timedelta(microseconds=microseconds)
    texts = dict(values)
    if "H" in texts:
        texts.pop("I", None)
        # strptime heeds AM and PM only beside %I.
        if "p" in texts and "I" not in values and 1 <= int(texts["H"]) <= 12:
            texts["I"] = texts.pop("H")
    form = " ".join(f"%{field}" for field in texts)
    time = datetime.strptime(" ".join(texts.values()).upper(), form)  # noqa: DTZ007 (the caller knows the zone)
    return time.replace(tzinfo=UTC) if "Z" in texts and not time.tzinfo else time


def from_name(path: Path, pattern: str) -> list[NamedTime]:
    """Return the first time in the file's name, and any others that are too far off to be its end.

    A pattern with a `/` covers the names of folders too.
    """
    tokens = _tokens(pattern)
    name = "/".join(path.parts[-tokens.count("/") - 1 :])
    for is_padded in (True, False):
        found: list[NamedTime] = []
        for reading in _readings(name, tokens, is_padded=is_padded):
            time = reading.time.replace(tzinfo=None)
            if all(abs(time - other.time.replace(tzinfo=None)) > _SAME_RECORDING for other in found):
                found.append(reading)
        if found:
            return found
    raise InputError(f"the name {name!r} holds no time of the form {pattern!r}")


def _tokens(pattern: str) -> list[str]:
    """Split a pattern into fields, such as "%d", and single characters. "%-d" is the same as "%d"."""
    expanded = re.sub(r"%[-#]?(.)", lambda field: _SHORTHANDS.get(field[1], f"%{field[1]}"), pattern)
    return re.findall(r"%.?|.", expanded.replace("\\", "/"), re.DOTALL)


def _is_field(token: str) -> bool:
    return token.startswith("%") and token != "%%"


def _readings(name: str, tokens: list[str], *, is_padded: bool) -> Iterator[NamedTime]:
    """Find the pattern inside a longer name, which strptime cannot do, and let strptime read each find."""
    expression = _to_regex(tokens, is_padded=is_padded)
    position = 0
    while match := expression.search(name, position):
        position = match.start() + 1
        with suppress(ValueError):
            reading = _read_match(match, tokens)
            if 1970 <= reading.time.year <= _LATEST_YEAR:
                position = match.end()
                yield reading


def _to_regex(tokens: list[str], *, is_padded: bool) -> re.Pattern[str]:
    """Make a regular expression with one group for each token."""
    expression = r"(?<!\d)"  # never start in the middle of a number
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        # Numbers that run together can be told apart only by their widths.
        stands_alone = not any(_FIELDS.get(other[1:], "").startswith(r"\d") for other in (before, after))
        if not _is_field(token):
            expression += f"({re.escape(token[0])})"
        elif token[1] in _UNPADDED_FIELDS and stands_alone and not is_padded:
            expression += r" ?(\d{1,3})(?!\d)"
        else:
            expression += f"({_FIELDS[token[1]]})"
    return re.compile(expression, re.IGNORECASE)


def _read_match(match: re.Match[str], tokens: list[str]) -> NamedTime:
    # Of a repeated field, a file's counts before its folder's, and in one name the start before the end.
    of_folders: dict[str, str] = {}
    of_name: dict[str, str] = {}
    for token, text in zip(tokens, match.groups(), strict=True):
        if token == "/":
            of_folders |= of_name
            of_name = {}
        elif _is_field(token):
            of_name.setdefault(token[1], text)
    values = of_folders | of_name
    time = read_fields(values)
    if "s" in values:
        return NamedTime(time)

    rest = match.string[match.end() :]
    doubt = None
    if "p" not in values:
        time, doubt = _with_half_of_day(time, values, match.string, rest)
    unread_offset = None
    if not time.tzinfo and (offset := _OFFSET.match(rest)):
        with suppress(ValueError):
            unread_offset = datetime.strptime(offset[1] or "Z", "%z").utcoffset()
    if time.year < EARLIEST_YEAR:
        doubt = f"it is of {time.year}, so the recorder's clock was not set"
    return NamedTime(time, doubt, unread_offset)


def _with_half_of_day(
    time: datetime, values: dict[str, str], name: str, rest: str
) -> tuple[datetime, str | None]:
    """Heed an AM or PM that follows a time whose pattern has no %p. Return the time, and any doubt."""
    advice = "put %I and %p in start_pattern"
    if marker := _HALF_OF_DAY.match(rest, len(rest) - len(rest.lstrip("0123456789 ._-\u202f"))):
        marked = read_fields(values | {"p": f"{marker[1]}m"})
        return marked, None if marked == time else f"the {marker[0]} after its time is heeded: {advice}"
    if "H" not in values:
        return time, f"%I does not tell morning from afternoon, so it is taken as morning: {advice}, or %H"
    if 0 < time.hour < 12 and "p" in (letter.lower() for letter in _HALF_OF_DAY.findall(name)):
        return time, f"it says PM, but is read as morning: if it is of the afternoon, {advice}"
    return time, None


def from_metadata(path: Path, creation_time: str | None) -> datetime:
    """Return the creation time from a video's metadata, or raise an InputError if it has no usable one."""
    with suppress(ValueError):
        time = datetime.fromisoformat(creation_time or "")
        if time.year >= EARLIEST_YEAR:
            return time
    raise InputError(
        f"{path} does not say when it was made, so it needs 'start', the time of its first frame, "
        f"as 2026-01-05T08:00:00Z, or 'start_pattern', {_EXAMPLE}"
    )
