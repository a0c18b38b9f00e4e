"""The time of a pushed report, in the forms that gateways write, and why one cannot be right."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any

from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from resight.common.errors import InputError
from resight.common.times import HOUR_US, to_datetime, to_microseconds, to_rfc3339, unambiguous_time_us
from resight.site import Camera

# An unset clock, or a number that is no timestamp, gives a time in 1970.
EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)
MAX_AHEAD_US = HOUR_US

_FORMS = (
    "send RFC 3339, as 2026-01-05T08:00:00Z, or seconds, milliseconds, microseconds or nanoseconds since 1970"
)
_NUMBER = re.compile(r"\d{1,30}(\.\d{0,30})?")
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")
_RUN_TOGETHER = re.compile(r"20\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d([0-5]\d(\d{3})?)?")
# The years 2001 to 2286 in each unit, and the microseconds in that unit. Pydantic knows the larger units.
_SMALL_UNITS = ((10**15, 10**16, Decimal(1)), (10**18, 10**19, Decimal("0.001")))
_LARGEST_MILLISECONDS = 10**13
_LARGEST_OFFSET_US = 14 * HOUR_US
_SECONDS_FROM_1900 = 2_208_988_800  # to 1970


def _read_time(written: Any, read_usual: ValidatorFunctionWrapHandler) -> datetime:
    is_usual = isinstance(written, float) and 1e9 < written < 1e10
    if not is_usual and isinstance(written, str | int | float):
        written = written.strip() if isinstance(written, str) else written
        text = f"{written:.0f}" if isinstance(written, float) else str(written)
        if _DATE.fullmatch(text) and ("-" in text or text.startswith("20")):
            raise ValueError(f"{text} is only a date, with no time of day: {_FORMS}")
        if _NUMBER.fullmatch(text) and (time := _from_large_number(text)):
            return time
    try:
        usual: datetime = read_usual(written)
    except ValidationError as error:
        # ISO 8601 has forms that RFC 3339 lacks, such as 20260105T080000Z.
        if isinstance(written, str) and re.search(r"[T ]\d\d:?\d\d", written):
            with suppress(ValueError):
                return datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", written))
        raise ValueError(f"not a real date and time in a known form: {_FORMS}") from error
    return usual


def _from_large_number(text: str) -> datetime | None:
    """Return a time in microseconds or nanoseconds, or None for a number that may be in a larger unit."""
    if _RUN_TOGETHER.fullmatch(text):
        raise ValueError(f"{text} looks like a date and a time of day run together: {_FORMS}")
    number = Decimal(text)
    for least, most, unit_us in _SMALL_UNITS:
        if least <= number < most:
            return to_datetime(int(number * unit_us))
    if number >= _LARGEST_MILLISECONDS:
        raise ValueError(
            f"{text} is no time since 1970, but may count ticks, as .NET and Windows do: {_FORMS}"
        )
    return None


PushedTime = Annotated[datetime, WrapValidator(_read_time)]


def checked_time_us(time: datetime, camera: Camera, now_us: int) -> int:
    """Return the time with the camera's clock offset applied, and refuse one that cannot be right."""
    time_us = unambiguous_time_us(time, camera.time_zone) + camera.clock_offset_us
    if time_us > now_us + MAX_AHEAD_US:
        cause = _why_ahead(time, camera, time_us - now_us)
        raise InputError(f"time: more than an hour in the future, as it is now {to_rfc3339(now_us)}: {cause}")
    if time_us < to_microseconds(EARLIEST):
        raise InputError(
            f"time: {time.isoformat()} is before {EARLIEST.year}: check the camera's clock, "
            "which may be unset, or count from when the device was started"
        )
    return time_us


def _why_ahead(time: datetime, camera: Camera, ahead_us: int) -> str:
    ahead = timedelta(microseconds=ahead_us)
    hours = f"it is {ahead_us / HOUR_US:.1f} hours ahead"
    if ahead_us - camera.clock_offset_us <= MAX_AHEAD_US:
        return f"the camera's clock_offset_s of {camera.clock_offset_s:g} puts it there"
    if ahead_us <= _LARGEST_OFFSET_US and time.tzinfo:
        return (
            f"{hours}, so it may be a local time that is sent as UTC: check the camera's clock and time zone"
        )
    if ahead_us <= _LARGEST_OFFSET_US:
        return f"{hours} when read in {camera.time_zone}: check the camera's clock and time zone"
    if abs(ahead - timedelta(seconds=_SECONDS_FROM_1900)) < timedelta(days=30):
        return "it seems to count from 1900, as NTP does, and not from 1970"
    with suppress(ValueError):
        if abs(time.replace(month=time.day, day=time.month) - time + ahead) < timedelta(days=1):
            return "its day and month seem to be swapped"
    return f"it is of {time.date().isoformat()}: check the camera's clock and time zone"
