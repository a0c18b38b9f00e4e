"""Camera times are whole microseconds since 1970, so that windows and ordering are exact."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from resight.common.errors import InputError

HOUR_US = 3_600_000_000
DAY_US = 24 * HOUR_US

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_microseconds(instant: datetime) -> int:
    return (instant - _EPOCH) // timedelta(microseconds=1)


def to_datetime(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time_us)


def to_rfc3339(time_us: int) -> str:
    return to_datetime(time_us).isoformat().replace("+00:00", "Z")


def instants(time: datetime, zone: str | None) -> list[int]:
    """Return the camera times that a clock's reading can mean, in order.

    There are two if the reading has no offset and falls in the hour where the zone's clocks change.
    """
    if time.tzinfo:
        return [to_microseconds(time)]
    if not zone:
        raise InputError(
            f"{time.isoformat()} has no offset, and no 'time_zone' is set for the camera or site"
        )
    before_change = time.replace(tzinfo=ZoneInfo(zone), fold=0)
    after_change = time.replace(tzinfo=ZoneInfo(zone), fold=1)
    return sorted({to_microseconds(before_change), to_microseconds(after_change)})


def unambiguous_time_us(time: datetime, zone: str | None) -> int:
    """Return the camera time of a clock's reading, and refuse a reading that is ambiguous."""
    times_us = instants(time, zone)
    if len(times_us) > 1:
        raise InputError(f"{time.isoformat()} falls where the clocks change in {zone}: give its offset")
    return times_us[0]
