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


def _seconds(written: object) -> float:
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+?)s?", str(written).strip().lower())
    if not parts or parts[2] not in _UNITS_S:
        raise ValueError(f'must be a period such as "90 s", "30 min", "24 h" or "7 d", not {written!r}')
    return float(parts[1]) * _UNITS_S[parts[2]]


def _origin(written: str) -> str:
    """As a browser sends it."""
    origin = written.strip().lower().removesuffix("/")
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?", origin):
        raise ValueError(f'must be a scheme and a host, such as "https://wall.example.org", not {written!r}')
    return origin.removesuffix(":443" if origin.startswith("https") else ":80")


Origin = Annotated[str, AfterValidator(_origin)]
Period = Annotated[float, Field(ge=1, le=36_500 * DAY_S), BeforeValidator(_seconds)]


class Retention(Table):
    """Each counts from arrival."""

    crops_s: Period = Field(DAY_S, alias="crops")
    reports_s: Period = Field(7 * DAY_S, alias="reports")
    statistics_s: Period = Field(400 * DAY_S, alias="statistics")
    confirmed_s: Period | None = Field(None, alias="confirmed")
    audit_s: Period = Field(400 * DAY_S, alias="audit")
    memory_budget_mb: Annotated[float, Field(ge=4)] | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        """A period that is not given is no longer than the next."""
        for shorter, longer in (("reports_s", "statistics_s"), ("crops_s", "reports_s")):
            if getattr(self, shorter) > getattr(self, longer):
                if shorter in self.model_fields_set:
                    raise ValueError(f"{shorter[:-2]} cannot be kept longer than {longer[:-2]}: set that too")
                object.__setattr__(self, shorter, getattr(self, longer))  # it is frozen
        return self
