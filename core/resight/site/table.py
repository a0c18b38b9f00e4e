"""What the site file's tables share: how their keys are read, and the kinds of value."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from resight.common.errors import InputError
from resight.common.text_files import relative_to_file, suggest

_STREAM_SCHEME = re.compile(r"(rtsp|http)s?:", re.IGNORECASE)
_TOP_LEVEL_KEYS = ("allowed_origins", "lateness_s")


def local_path(written: Any, info: ValidationInfo) -> Any:
    """Resolve a path against the site file's folder. Any value but text is left for pydantic to judge."""
    if not isinstance(written, str):
        return written
    if "://" in written or _STREAM_SCHEME.match(written):
        # The message does not repeat the value, because an address may hold a password.
        raise ValueError("must be a file, or else one address of the form SCHEME://HOST/PATH")
    has_control_character = any(character < " " for character in written)
    if has_control_character:
        raise ValueError(f"{written!r} holds a TOML escape: write paths with / or in single quotes")
    return relative_to_file(info.context["file"], written) if info.context else Path(written)


def as_list(written: Any) -> Any:
    """Read one text as a list of one."""
    return [written] if isinstance(written, str) else written


def table_type(table: Any, types: Collection[str], list_name: str) -> tuple[str, dict[str, Any]]:
    """Return which of `types` a table's `type` names, and the table with that type in lower case."""
    if not isinstance(table, dict):
        raise ValueError(f"must be a table, under [[{list_name}]]")
    given = {key.lower(): key for key in table}
    if "type" not in given:
        raise ValueError(f"it needs a 'type': {' or '.join(map(repr, types))}")
    kind = str(table[given["type"]]).lower()
    if kind not in types:
        raise ValueError(f"unknown type {kind!r}; {suggest(kind, types)}")
    return kind, table | {given["type"]: kind}


@cache
def _time_zones_by_lower_case() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def known_time_zone(name: str) -> str:
    """Return a time zone's name in its proper letter case, or raise an InputError if it is unknown."""
    zones = _time_zones_by_lower_case()
    if name.lower() not in zones:
        raise InputError(f"unknown time zone {name!r}; {suggest(name, zones.values())}")
    return zones[name.lower()]


Name = Annotated[str, Field(min_length=1, max_length=100)]
LocalPath = Annotated[Path, BeforeValidator(local_path)]
TimeZone = Annotated[str, AfterValidator(known_time_zone)]
Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]  # in pixels; products of larger ones may overflow
Point = tuple[Coordinate, Coordinate]


class Table(BaseModel):
    """The base class of the site file's tables. It takes keys in any case, and refuses unknown ones."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)
    lists_of_tables: ClassVar[tuple[str, ...]] = ()  # the keys that are written in double brackets

    @model_validator(mode="before")
    @classmethod
    def _check_and_lower_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known_keys = {field.alias or name for name, field in cls.model_fields.items()}
        lower_keys = [key.lower() for key in table]
        for key, value in table.items():
            lower_key = key.lower()
            if lower_key not in known_keys:
                if lower_key in _TOP_LEVEL_KEYS:
                    raise ValueError(f"the key {key!r} goes at the top of the file, before any table")
                raise ValueError(f"unknown key {key!r}; {suggest(lower_key, known_keys)}")
            if lower_keys.count(lower_key) > 1:
                raise ValueError(f"the key {key!r} stands twice")
            if lower_key in cls.lists_of_tables and isinstance(value, dict):
                raise ValueError(f"write [[{key}]], with double brackets, above each")
        return {key.lower(): value for key, value in table.items()}
