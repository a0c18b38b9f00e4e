"""Cutting a period into intervals by a time zone's clock."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from resight.common.errors import InputError
from resight.common.spans import Span
from resight.common.times import to_datetime, to_microseconds

HOUR_S = 3600
DAY_S = 86_400
MIN_INTERVAL_S = 10
MAX_INTERVALS = 3000
_USUAL_INTERVALS_S = (300, 900, HOUR_S, DAY_S)


def usual_interval_s(period: Span, max_intervals: int = MAX_INTERVALS) -> int:
    """Return five minutes, or a longer interval if the period would have too many of those."""
    for interval_s in _USUAL_INTERVALS_S:
        if _has_few_enough_intervals(period, interval_s, min(MAX_INTERVALS, max_intervals)):
            return interval_s
    return DAY_S


def check_interval(interval_s: int) -> None:
    if interval_s < MIN_INTERVAL_S or DAY_S % interval_s != 0:
        raise InputError(
            f"an interval must be {MIN_INTERVAL_S} s or more and divide a day, as 300 does, "
            f"but not {interval_s}"
        )


def intervals(period: Span, interval_s: int, zone: str) -> list[Span]:
    """Cut a period into intervals that count from local midnight. The first and last may be partial."""
    check_interval(interval_s)
    if not _has_few_enough_intervals(period, interval_s):
        raise InputError(f"that period has over {MAX_INTERVALS} intervals: shorten it, or lengthen them")
    start_us, end_us = period
    if start_us >= end_us:
        return []

    local_start = to_datetime(start_us).astimezone(ZoneInfo(zone))
    midnight = datetime(local_start.year, local_start.month, local_start.day, tzinfo=local_start.tzinfo)
    boundaries_us = {start_us, end_us}
    while to_microseconds(midnight) < end_us:
        boundaries_us.update(_interval_starts_us(midnight, interval_s))
        midnight += timedelta(days=1)
    return list(pairwise(sorted(time_us for time_us in boundaries_us if start_us <= time_us <= end_us)))


def _interval_starts_us(midnight: datetime, interval_s: int) -> Sequence[int]:
    """Return the starts of one day's intervals.

    When the clocks change, intervals of up to an hour keep their length. Longer ones keep their times of day.
    """
    if interval_s <= HOUR_S:
        next_midnight = midnight + timedelta(days=1)
        return range(to_microseconds(midnight), to_microseconds(next_midnight), interval_s * 1_000_000)
    return [to_microseconds(midnight + timedelta(seconds=clock_s)) for clock_s in range(0, DAY_S, interval_s)]


def _has_few_enough_intervals(period: Span, interval_s: int, most: int = MAX_INTERVALS) -> bool:
    start_us, end_us = period
    return end_us - start_us <= most * interval_s * 1_000_000
