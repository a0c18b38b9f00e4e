"""Lists in pages, and the parameters that they share."""

import base64
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Generic, Literal, TypeVar

from fastapi import Query
from pydantic import AwareDatetime, BaseModel, Field

from resight.common.errors import InputError
from resight.common.times import to_microseconds
from resight_service.storage import reports

Item = TypeVar("Item")

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before, with the same filters")]
Since = Annotated[
    AwareDatetime | None, Query(description="Camera time, inclusive", examples=["2026-01-05T08:00:00Z"])
]
Until = Annotated[AwareDatetime | None, Query(description="Camera time, exclusive")]
Order = Annotated[Literal["newest", "oldest"], Query(description="Which come first, by camera time")]


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The cursor of the next page, or null at the end")


class Page(Listing[Item], Generic[Item]):
    last_event_id: str = Field(description="Open `/v1/events?after=` this to miss no change to the list")


def check_order(since: datetime | None, until: datetime | None) -> None:
    if since and until and since >= until:
        raise InputError("'since' must be before 'until'")


def to_cursor(place: str | None) -> str | None:
    return None if place is None else base64.urlsafe_b64encode(place.encode()).decode().rstrip("=")


def from_cursor(cursor: str | None) -> str | None:
    """A place is a number, a colon, and perhaps an id."""
    if not cursor:
        return None
    try:
        place = base64.urlsafe_b64decode(cursor + "==").decode()
        if not 0 <= int(place[: place.index(":")]) < 2**63:
            raise ValueError
    except ValueError as error:
        raise InputError("cursor: not one that this API gave", "bad_cursor") from error
    return place


def to_stream_cursor(entry_id: str | None) -> str | None:
    return to_cursor(entry_id and entry_id.replace("-", ":"))


def from_stream_cursor(cursor: str | None) -> str | None:
    if (place := from_cursor(cursor)) and not re.fullmatch(r"[1-9][0-9]{0,17}:[0-9]{1,18}", place):
        raise InputError("cursor: not one that this API gave", "bad_cursor")
    return place and place.replace(":", "-")


def slice_page(items: Sequence[Item], cursor: str | None, limit: int) -> tuple[list[Item], str | None]:
    start = int((from_cursor(cursor) or "0:").partition(":")[0])
    return list(items[start : start + limit]), to_cursor(
        f"{start + limit}:" if start + limit < len(items) else None
    )


def time_query(
    camera: str | None,
    since: datetime | None,
    until: datetime | None,
    order: str,
    limit: int,
    cursor: str | None,
    *,
    matched_only: bool,
) -> reports.Query:
    since_us, until_us = (None if bound is None else to_microseconds(bound) for bound in (since, until))
    return reports.Query(
        camera,
        "matches" if matched_only else "reports",
        since_us,
        until_us,
        order == "newest",
        from_cursor(cursor),
        limit,
    )
