"""Camera times are whole microseconds since 1970, so that windows and ordering are exact."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from resight.common.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_microseconds(instant: datetime) -> int:
    return (instant - _EPOCH) // timedelta(microseconds=1)


def to_datetime(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time_us)


def to_rfc3339(time_us: int) -> str:
    return to_datetime(time_us).isoformat().replace("+00:00", "Z")


def instants(time: datetime, zone: str | None) -> list[int]:
    """What a clock's reading can mean: two instants in the hour that repeats when summer time ends."""
    if time.tzinfo:
        return [to_microseconds(time)]
    if not zone:
        raise InputError(
            f"{time.isoformat()} has no offset, and no 'time_zone' is set for the camera or site"
        )
    return sorted({to_microseconds(time.replace(tzinfo=ZoneInfo(zone), fold=fold)) for fold in (0, 1)})


def only_instant(time: datetime, zone: str | None) -> int:
    first, *others = instants(time, zone)
    if others:
        raise InputError(f"{time.isoformat()} falls where the clocks change in {zone}: give its offset")
    return first
