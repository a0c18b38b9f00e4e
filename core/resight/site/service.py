"""The site file's settings for a running service: how long it keeps what, and which pages may call it."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from resight.site.table import Table

_UNITS_S = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
    "d": 86_400,
    "day": 86_400,
}
DAY_S = _UNITS_S["d"]
_PERIOD = re.compile(r"(?P<number>\d+(?:\.\d+)?) ?(?P<unit>[a-z]+?)s?")


def _parse_period_s(written: object) -> float:
    parts = _PERIOD.fullmatch(str(written).strip().lower())
    if not parts or parts["unit"] not in _UNITS_S:
        raise ValueError(f'must be a period such as "90 s", "30 min", "24 h" or "7 d", not {written!r}')
    return float(parts["number"]) * _UNITS_S[parts["unit"]]


def _normalize_origin(written: str) -> str:
    """Return an origin as a browser sends it: in lower case, with no final slash and no default port."""
    origin = written.strip().lower().removesuffix("/")
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?", origin):
        raise ValueError(f'must be a scheme and a host, such as "https://wall.example.org", not {written!r}')
    default_port = ":443" if origin.startswith("https") else ":80"
    return origin.removesuffix(default_port)


Origin = Annotated[str, AfterValidator(_normalize_origin)]
Period = Annotated[float, Field(ge=1, le=36_500 * DAY_S), BeforeValidator(_parse_period_s)]


class Retention(Table):
    """The periods for which the service keeps each kind of data, counted from its arrival."""

    crops_s: Period = Field(DAY_S, alias="crops")
    reports_s: Period = Field(7 * DAY_S, alias="reports")
    statistics_s: Period = Field(400 * DAY_S, alias="statistics")
    confirmed_s: Period | None = Field(None, alias="confirmed")
    audit_s: Period = Field(400 * DAY_S, alias="audit")
    memory_budget_mb: Annotated[float, Field(ge=4)] | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        """Ensure that reports do not outlast statistics, and that crops do not outlast reports."""
        self._limit("reports", by="statistics")
        self._limit("crops", by="reports")
        return self

    def _limit(self, key: str, by: str) -> None:
        """Shorten a default period to fit another period. A period that the file gives is refused instead."""
        field = f"{key}_s"
        limit_s = getattr(self, f"{by}_s")
        if getattr(self, field) <= limit_s:
            return
        if field in self.model_fields_set:
            raise ValueError(f"{key} cannot be kept longer than {by}: set that too")
        object.__setattr__(self, field, limit_s)  # the model is frozen
