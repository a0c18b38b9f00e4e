"""Comparing a link's or a route's travel times before and after a change to the road."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from resight.analytics.block_bootstrap import (
    AUTOCORRELATION_LIMITS,
    BlockedTrips,
    Change,
    percentile_change,
)
from resight.analytics.bounds import bounds_us
from resight.analytics.days import local_time
from resight.analytics.observations import Observations
from resight.analytics.periods import DAY_S
from resight.analytics.reasons import REASONS
from resight.analytics.travel_times import MIN_COVERAGE, Reason, Route
from resight.common.errors import InputError
from resight.common.spans import Span

MIN_TRIPS = 20  # in each period
MIN_P95_TRIPS = 100
# Trips that all ended within a shorter time than both of these shared one queue or one green light.
MIN_SPREAD_S = 120
MIN_SPREAD_TRAVEL_TIMES = 2

# The two periods get a warning that they are unlike if they differ by more than these.
MAX_UNSHARED_HOURS = 0.5  # the share of trips that would have to move to another hour of the day
MAX_WEEKEND_DIFFERENCE = 0.25  # in the share of trips
MAX_MATCH_RATE_DIFFERENCE = 0.15
SATURDAY = 5
QUARTER_US = 900_000_000
SAME_HOURS_TOLERANCE = 0.15  # between the periods' first trips, and their last, as a share of their length

Unknown = Reason | Literal["too_short"]
Verdict = Literal["faster", "slower", "no_clear_change", "unknown"]


class Periods(NamedTuple):
    """The two periods of a comparison."""

    before: Span
    after: Span


class Side(BaseModel):
    """The trips of the period before, or of the period after."""

    start: datetime
    end: datetime
    count: int = Field(description="Matched trips that ended in it, less those that stopped", examples=[480])
    stopped: int = Field(examples=[2])
    match_rate: float | None = Field(examples=[0.82])
    coverage: float = Field(examples=[1])
    blocks: int = Field(description="The number of blocks of time that are resampled", examples=[16])
    median_s: float | None = Field(examples=[42.5])
    p95_s: float | None = Field(examples=[63.0])
    unknown: Unknown | None = Field(description="Why it cannot be compared, if it cannot")


class Comparison(BaseModel):
    """The change in travel time, as after minus before, with 95% intervals."""

    cameras: list[str] = Field(examples=[["north", "south"]])
    before: Side
    after: Side
    change_s: float | None = Field(None, description="In the median", examples=[-4.2])
    low_s: float | None = Field(None, examples=[-6.0])
    high_s: float | None = Field(None, examples=[-2.3])
    unknown: Unknown | None = Field(description="Why those three are null, if they are")
    p95_change_s: float | None = Field(None, description="In the 95th percentile", examples=[-9.1])
    p95_low_s: float | None = Field(None, examples=[-15.0])
    p95_high_s: float | None = Field(None, examples=[1.2])
    p95_unknown: Unknown | None = Field(description="Likewise. The 95th percentile needs more trips.")
    verdict: Verdict = Field("unknown", description="Whether the median's interval leaves out zero")
    summary: str = Field("", description="The result as a sentence")
    warnings: list[str] = Field([], description="What else, apart from the road, may explain a change")


def comparison_periods(bounds: Sequence[date | None], time_zone: str) -> Periods | None:
    """Check the start and end of the period before, and of the one after. Return None if none is given."""
    if not any(bounds):
        return None
    before_since, before_until, after_since, after_until = bounds
    periods = Periods(
        before=_span("before", before_since, before_until, time_zone),
        after=_span("after", after_since, after_until, time_zone),
    )
    if max(periods.before[0], periods.after[0]) < min(periods.before[1], periods.after[1]):
        raise InputError("the periods before and after must not overlap")
    return periods


def _span(name: str, since: date | None, until: date | None, time_zone: str) -> Span:
    try:
        since_us, until_us = bounds_us(since, until, time_zone)
    except InputError as error:
        raise InputError(f"the period {name}: {error}") from error
    if since_us is None or until_us is None:
        raise InputError(f"a comparison needs both 'since' and 'until' of the period {name}")
    return since_us, until_us


def compare_periods(
    before_observations: Observations,
    after_observations: Observations,
    cameras: Sequence[str],
    periods: Periods,
) -> Comparison:
    """Compare the trips that ended in two periods. The same observations may serve for both."""
    before = _Sample(before_observations, cameras, periods.before)
    after = _Sample(after_observations, cameras, periods.after)
    unknown = before.side.unknown or after.side.unknown
    has_p95 = min(before.side.count, after.side.count) >= MIN_P95_TRIPS
    result = Comparison(
        cameras=list(cameras),
        before=before.side,
        after=after.side,
        unknown=unknown,
        p95_unknown=unknown or (None if has_p95 else "too_few_samples"),
    )
    if before.blocked is None or after.blocked is None:
        result.summary = _why_unknown("before", before.side) or _why_unknown("after", after.side)
        return result

    same_hours = _have_same_hours(before, after)
    median = _rounded(percentile_change(before.blocked, after.blocked, 0.5, same_hours))
    result.change_s, result.low_s, result.high_s = median
    if has_p95:
        p95 = _rounded(percentile_change(before.blocked, after.blocked, 0.95, same_hours))
        result.p95_change_s, result.p95_low_s, result.p95_high_s = p95
    result.verdict, result.summary = _conclude(median)
    result.warnings = [*_unlike_periods(before, after), *_weak_blocks(before.blocked, after.blocked)]
    return result


class _Sample:
    """One period's trips. They are `blocked` only if they can be compared."""

    def __init__(self, observations: Observations, cameras: Sequence[str], period: Span) -> None:
        route = Route(observations, cameras)
        figures = route.figures(period, is_summary=True)
        arrived_us, travel_s = route.trips(period)
        time_zone = observations.filter.time_zone
        self.first_and_last = [
            local_time(int(time_us), time_zone) for time_us in (*arrived_us[:1], *arrived_us[-1:])
        ]
        # Every zone's hours and days begin at a quarter of an hour, so the clock is read once for each.
        quarters, self._quarter_counts = np.unique(arrived_us // QUARTER_US, return_counts=True)
        self._quarters = [local_time(quarter * QUARTER_US, time_zone) for quarter in quarters.tolist()]
        self.spread_s = float(np.ptp(arrived_us)) / 1e6 if len(arrived_us) else 0.0

        unknown: Unknown | None = figures.unknown
        if not unknown and figures.count < MIN_TRIPS:
            unknown = "too_few_samples"
        if not unknown:
            needed_s = max(MIN_SPREAD_S, MIN_SPREAD_TRAVEL_TIMES * float(np.median(travel_s)))
            unknown = "too_short" if self.spread_s < needed_s else None

        days = np.array([start.toordinal() for start in self._quarters], np.int64).repeat(
            self._quarter_counts
        )
        if self.spread_s <= DAY_S:  # one day, even if it runs past midnight
            days[:] = 0
        self.blocked = None if unknown else BlockedTrips(travel_s, days)
        self.side = Side(
            start=figures.start,
            end=figures.end,
            count=figures.count,
            stopped=figures.stopped,
            match_rate=figures.match_rate,
            coverage=figures.coverage,
            blocks=self.blocked.block_count if self.blocked else 0,
            median_s=figures.median_s,
            p95_s=figures.p95_s,
            unknown=unknown,
        )

    def hour_shares(self) -> dict[int, float]:
        return {hour: self._share([start.hour == hour for start in self._quarters]) for hour in range(24)}

    def weekend_share(self) -> float:
        return self._share([start.weekday() >= SATURDAY for start in self._quarters])

    def _share(self, chosen_quarters: list[bool]) -> float:
        return float(self._quarter_counts[chosen_quarters].sum() / self._quarter_counts.sum())


def _have_same_hours(before: _Sample, after: _Sample) -> bool:
    for end in (0, -1):
        # Two times in one zone subtract as their clocks read.
        apart_s = (after.first_and_last[end] - before.first_and_last[end]).total_seconds() % DAY_S
        if min(apart_s, DAY_S - apart_s) > SAME_HOURS_TOLERANCE * before.spread_s:
            return False
    return True


def _rounded(change: Change) -> Change:
    return Change(*(round(seconds, 2) + 0.0 for seconds in change))  # adding zero turns -0.0 into 0.0


def _conclude(median: Change) -> tuple[Verdict, str]:
    change = f"{median.change_s:+.2f} s (95% interval {median.low_s:+.2f} to {median.high_s:+.2f} s)"
    if median.high_s < 0:
        return "faster", f"Trips became faster: the median changed by {change}."
    if median.low_s > 0:
        return "slower", f"Trips became slower: the median changed by {change}."
    return "no_clear_change", f"There is no clear change: the median moved by {change}."


def _why_unknown(name: str, side: Side) -> str:
    if side.unknown is None:
        return ""
    if side.unknown == "too_few_samples":
        return f"There is too little data: the period {name} has {side.count} trips, and needs {MIN_TRIPS}."
    if side.unknown == "too_short":
        return f"There is too little data: the trips of the period {name} ended too close together in time."
    return f"The period {name} cannot be compared: {REASONS[side.unknown].lower()}."


def _unlike_periods(before: _Sample, after: _Sample) -> Iterator[str]:
    after_shares = after.hour_shares()
    shared = sum(min(share, after_shares[hour]) for hour, share in before.hour_shares().items())
    if 1 - shared > MAX_UNSHARED_HOURS:
        yield "The two periods cover different hours of the day, which may itself change the travel time."
    if abs(before.weekend_share() - after.weekend_share()) > MAX_WEEKEND_DIFFERENCE:
        yield "One period has much more weekend traffic than the other."
    if abs((before.side.match_rate or 0) - (after.side.match_rate or 0)) > MAX_MATCH_RATE_DIFFERENCE:
        yield "The match rate changed, so the two periods' trips may be of different kinds of vehicle."
    if min(before.side.coverage, after.side.coverage) < MIN_COVERAGE:
        yield "The cameras watched only part of a period. The result is for the times that they watched."


def _weak_blocks(before: BlockedTrips, after: BlockedTrips) -> Iterator[str]:
    if before.is_one_day or after.is_one_day:
        yield "A period has one day only, so the interval does not allow for how days differ."
    if max(before.autocorrelation, after.autocorrelation) >= AUTOCORRELATION_LIMITS[1]:
        yield "Travel times drift slowly within a period, so the interval is rough. More days would help."
