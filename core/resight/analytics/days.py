"""Going through a period day by day, for the statistics that go by the time of day."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from resight.analytics.coverage import CameraCoverage
from resight.analytics.observations import Observations
from resight.analytics.periods import intervals
from resight.common.arrays import Integers
from resight.common.spans import Span, covered_us
from resight.common.times import to_datetime, to_microseconds

MIN_WHOLE_COVERAGE = 0.95  # of an interval, for its count to stand for all of it


class WholeCount(NamedTuple):
    """A camera's count in an interval that it watched from start to end, or very nearly."""

    interval: Span
    vehicles: int


def local_time(time_us: int, time_zone: str) -> datetime:
    return to_datetime(time_us).astimezone(ZoneInfo(time_zone))


def days_of(sorted_times_us: Integers, time_zone: str) -> Iterator[Span]:
    """Yield the local days that hold any of these times, each from midnight to midnight."""
    index = 0
    while index < len(sorted_times_us):
        day = local_time(int(sorted_times_us[index]), time_zone).date()
        midnight = datetime.combine(day, time(), ZoneInfo(time_zone))
        end_us = to_microseconds(midnight + timedelta(days=1))
        yield to_microseconds(midnight), end_us
        index = max(index + 1, int(sorted_times_us.searchsorted(end_us)))


def whole_counts(observations: Observations, camera: str, period: Span, interval_s: int) -> list[WholeCount]:
    """Count a camera's reports in the intervals that an outage, the filter or the period does not cut short.

    A day on which the camera reported nothing at all is left out.
    """
    chosen = observations.filter
    coverage = CameraCoverage(observations, camera)
    period_start_us, period_end_us = period
    times_us = observations.passes.time_us[observations.at_selected_times(camera, period)]
    counts = []
    for day in days_of(times_us, chosen.time_zone):
        for start_us, end_us in intervals(day, interval_s, chosen.time_zone):
            asked = (max(start_us, period_start_us), min(end_us, period_end_us))
            chosen_share = covered_us(chosen.spans(asked), asked) / (interval_s * 1e6)
            if chosen_share and chosen_share * coverage.watched(asked) >= MIN_WHOLE_COVERAGE:
                counts.append(WholeCount((start_us, end_us), len(observations.selected(camera, asked))))
    return counts
