"""Cutting a period into intervals by a time zone's clock."""

from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from resight.common.errors import InputError
from resight.common.spans import Span
from resight.common.times import to_datetime, to_microseconds

DAY_S = 86_400
MAX_INTERVALS = 3000
_USUAL_S = (300, 900, 3600, DAY_S)


def usual_interval_s(period: Span) -> int:
    """Five minutes, unless that would make too many."""
    return next((length_s for length_s in _USUAL_S if _few_enough(period, length_s)), DAY_S)


def check_interval(interval_s: int) -> None:
    if interval_s < 10 or DAY_S % interval_s:
        raise InputError(
            f"an interval must be 10 s or more and divide a day, as 300 does, but not {interval_s}"
        )


def intervals(period: Span, interval_s: int, zone: str) -> list[Span]:
    """They count from local midnight, and the first and last are cut to the period.

    When the clocks change, those of up to an hour keep their length, and longer ones keep their times of day.
    """
    check_interval(interval_s)
    if not _few_enough(period, interval_s):
        raise InputError(f"that period has over {MAX_INTERVALS} intervals: shorten it, or lengthen them")
    if period[0] >= period[1]:
        return []
    local = to_datetime(period[0]).astimezone(ZoneInfo(zone))
    midnight, bounds = datetime(local.year, local.month, local.day, tzinfo=local.tzinfo), set(period)
    while (start_us := to_microseconds(midnight)) < period[1]:
        if interval_s <= 3600:
            bounds.update(range(start_us, to_microseconds(midnight + timedelta(1)), interval_s * 1_000_000))
        else:
            bounds.update(
                to_microseconds(midnight + timedelta(0, at_s)) for at_s in range(0, DAY_S, interval_s)
            )
        midnight += timedelta(1)
    return list(pairwise(sorted(bound for bound in bounds if period[0] <= bound <= period[1])))


def _few_enough(period: Span, interval_s: int) -> bool:
    return period[1] - period[0] <= MAX_INTERVALS * interval_s * 1_000_000
