"""Reading a snapshot's camera and time from its path, by a pattern such as "{camera}/%Y%m%d_%H%M%S*.jpg"."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from resight.common.errors import InputError
from resight.common.text_files import suggest
from resight.site.start_times import MAX_PATTERN_LENGTH, TIME_FIELDS, gives_date_and_time, read_fields

EXAMPLE = "{camera}/%Y%m%d_%H%M%S*.jpg"
MAX_FREE_PARTS = 4  # in one name, as each multiplies the ways in which a path may fit
CAMERA = "{camera}"
CLASS = "{class}"
PLATE = "{plate}"

_TOKEN = re.compile(r"%.?|\{[^{}]*\}|\*+|[^%{*]+|\{")
_FREE_PARTS = ("*", CLASS, PLATE)
_ANY_TEXT = "[^/]*"


class PathFields(NamedTuple):
    """What a path says of its picture."""

    camera: str | None  # as the site file spells that name; None if the pattern has no {camera}
    time: datetime  # with no offset, unless the pattern gives one
    vehicle_class: str | None
    plate: str | None
    shown_path: str  # the path without its plate


def check_path_pattern(pattern: str) -> None:
    """Raise an InputError unless the pattern gives a time to the second, in only one way."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise InputError(f"it is longer than {MAX_PATTERN_LENGTH} characters")
    tokens = _tokens(pattern)
    for token in tokens:
        if token.startswith("%") and token[1:] not in TIME_FIELDS:
            known = " ".join(f"%{name}" for name in TIME_FIELDS)
            raise InputError(f"it cannot use {token!r}; the fields of a time are {known}")
        if token.startswith("{") and token not in (CAMERA, CLASS, PLATE):
            raise InputError(f"it cannot use {token!r}; {suggest(token, (CAMERA, CLASS, PLATE))}")
    if pattern.startswith(("/", "\\", "./", "../")):
        raise InputError(f"it must begin inside the folder, such as {EXAMPLE!r}")
    for name in re.split(r"[/\\]", pattern):
        if sum(token in _FREE_PARTS for token in _tokens(name)) > MAX_FREE_PARTS:
            raise InputError(f"{name!r} has more than {MAX_FREE_PARTS} of *, {CLASS} and {PLATE}")

    fields = {token[1:] for token in tokens if token.startswith("%")}
    if "s" not in fields and not (gives_date_and_time(fields) and {"M", "S"} <= fields):
        raise InputError(f"it must give the date, and the time to the second, such as {EXAMPLE!r}")
    if "I" in fields and "p" not in fields:
        raise InputError("%I does not tell morning from afternoon: add %p, or use %H")


class PathPattern:
    """A checked pattern, with the names that its {camera} may stand for. Letter case does not matter."""

    def __init__(self, pattern: str, camera_names: Collection[str]) -> None:
        self._written = pattern
        self._tokens = _tokens(pattern)
        self._camera_names = {_composed(name): name for name in camera_names}
        longest_first = sorted(self._camera_names, key=len, reverse=True)
        known_camera = "|".join(map(re.escape, longest_first))
        shortest_fit = self._compile(known_camera, f"{_ANY_TEXT}?")
        longest_fit = self._compile(known_camera, _ANY_TEXT)
        # A plate may hold the pattern's separator. The class is stored, so it must get no part of the plate.
        class_follows_plate = self.has_plate and CLASS in self._tokens[self._tokens.index(PLATE) :]
        self._fit = longest_fit if class_follows_plate else shortest_fit
        self._other_fit = shortest_fit if class_follows_plate else longest_fit
        self._fit_with_any_camera = self._compile(f"{_ANY_TEXT}?", f"{_ANY_TEXT}?")

    @property
    def has_plate(self) -> bool:
        return PLATE in self._tokens

    def read(self, path: str) -> PathFields:
        """Read a path inside the folder. The message of an InputError holds nothing of a plate."""
        path = _composed(path)
        match = self._fit.fullmatch(path)
        if not match:
            raise InputError(self._describe_misfit(path))
        values = self._values(match)
        other_values = self._values(self._other_fit.fullmatch(path) or match)
        differing = [token for token in values if values[token] != other_values[token]]
        if any(token.startswith("%") for token in differing):
            raise InputError("it holds more than one time that fits: put more of the name in the pattern")
        return PathFields(
            camera=self._camera_name(values[CAMERA]) if CAMERA in values else None,
            time=_read_time(values),
            vehicle_class=values.get(CLASS) or None,
            plate=values.get(PLATE) or None,
            shown_path=self._without_plate(match),
        )

    def show(self, path: str) -> str:
        """Return a path for a message. If its plate cannot be found, only its shape is shown."""
        if not self.has_plate:
            return path
        if match := self._fit.fullmatch(_composed(path)):
            return self._without_plate(match)
        without_letters = re.sub(r"[^\W\d_]", "x", path)
        return re.sub(r"\d", "0", without_letters)

    def _compile(self, camera: str, any_text: str) -> re.Pattern[str]:
        """Make a regular expression with one group for each token."""
        groups = []
        for before, token, after in zip(["", *self._tokens], self._tokens, [*self._tokens[1:], ""]):  # noqa: B905
            if token == CAMERA:
                # Next to free text, "cam1" must not be found in "cam10".
                start = r"(?<![^\W_])" if before in _FREE_PARTS else ""
                end = r"(?![^\W_])" if after in _FREE_PARTS else ""
                groups.append(f"{start}({camera}){end}")
            elif token in _FREE_PARTS:
                groups.append(f"({any_text})")
            elif token.startswith("%"):
                is_number = TIME_FIELDS[token[1]].startswith(r"\d")
                start = r"(?<!\d)" if is_number and before in _FREE_PARTS else ""
                groups.append(f"{start}({TIME_FIELDS[token[1]]})")
            else:
                groups.append(f"({re.escape(token)})")
        return re.compile("".join(groups), re.IGNORECASE)

    def _values(self, match: re.Match[str]) -> dict[str, str]:
        """Return each token's text. Of a repeated field the last counts, as a day's folder may lag."""
        return dict(zip(self._tokens, match.groups(), strict=True))

    def _camera_name(self, text: str) -> str:
        if text in self._camera_names:
            return self._camera_names[text]
        names = [name for key, name in self._camera_names.items() if key.casefold() == text.casefold()]
        if len(names) != 1:
            raise InputError(f"it is not clear which camera {text!r} is: spell it as the site file does")
        return names[0]

    def _without_plate(self, match: re.Match[str]) -> str:
        if not self.has_plate:
            return match[0]
        # Free text goes too, because a plate with a separator in it may reach into that.
        return "".join(
            token if token in ("*", PLATE) else text
            for token, text in zip(self._tokens, match.groups(), strict=True)
        )

    def _describe_misfit(self, path: str) -> str:
        match = self._fit_with_any_camera.fullmatch(path)
        if not match:
            return f"it does not fit the pattern {self._written!r}"
        camera = self._values(match)[CAMERA]
        if self.has_plate:  # a name that is laid out otherwise may have its plate in the camera's place
            return "it names none of this input's cameras"
        return f"{camera!r} is not one of this input's cameras; {suggest(camera, self._camera_names)}"


def _tokens(pattern: str) -> list[str]:
    tokens = _TOKEN.findall(_composed(pattern).replace("\\", "/"))
    return ["*" if token.startswith("*") else token for token in tokens]


def _composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and other systems store them as one character."""
    return unicodedata.normalize("NFC", text)


def _read_time(values: dict[str, str]) -> datetime:
    fields = {token[1]: text for token, text in values.items() if token.startswith("%")}
    try:
        return read_fields(fields)
    except ValueError as error:
        text = " ".join(fields.values()).upper()
        form = " ".join(f"%{field}" for field in fields)
        raise InputError(f"{text!r} is not a real time of the form {form!r}") from error
