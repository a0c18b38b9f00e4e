"""What the site file's tables share: how their keys are read, and the kinds of value."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any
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
from resight.common.text_files import beside, suggest


def local_path(written: Any, info: ValidationInfo) -> Any:
    if not isinstance(written, str):
        return written
    if "://" in written or re.match(
        r"(rtsp|http)s?:", written, re.IGNORECASE
    ):  # not repeated in the message, as an address may hold a password
        raise ValueError("must be a file, or else one address of the form SCHEME://HOST/PATH")
    if any(character < " " for character in written):
        raise ValueError(f"{written!r} holds a TOML escape: write paths with / or in single quotes")
    return beside(info.context["file"], written) if info.context else Path(written)


@cache
def _time_zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def known_time_zone(name: str) -> str:
    if name.lower() not in (known := _time_zones()):
        raise InputError(f"unknown time zone {name!r}; {suggest(name, known.values())}")
    return known[name.lower()]


Name = Annotated[str, Field(min_length=1, max_length=100)]
LocalPath = Annotated[Path, BeforeValidator(local_path)]
TimeZone = Annotated[str, AfterValidator(known_time_zone)]
Point = tuple[float, float]
_AT_THE_TOP = ("allowed_origins", "lateness_s")


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_in_any_case(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = {field.alias or name for name, field in cls.model_fields.items()}
        keys = list(map(str.lower, table))
        for key in table:
            if key.lower() not in known and key.lower() in _AT_THE_TOP:
                raise ValueError(f"the key {key!r} goes at the top of the file, before any table")
            if key.lower() not in known:
                raise ValueError(f"unknown key {key!r}; {suggest(key.lower(), known)}")
            if keys.count(key.lower()) > 1:
                raise ValueError(f"the key {key!r} stands twice")
            if key.lower() in ("cameras", "links") and isinstance(table[key], dict):
                raise ValueError(f"write [[{key}]], with double brackets, above each")
        return dict(zip(keys, table.values(), strict=True))
