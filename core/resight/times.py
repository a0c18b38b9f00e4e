"""Camera times are whole microseconds since 1970, so that windows and ordering are exact."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_microseconds(instant: datetime) -> int:
    return (instant - _EPOCH) // timedelta(microseconds=1)


def to_datetime(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time_us)


def to_rfc3339(time_us: int) -> str:
    return to_datetime(time_us).isoformat().replace("+00:00", "Z")
