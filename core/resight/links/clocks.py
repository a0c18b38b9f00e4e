"""Judging a live camera's clock by when its reports arrive.

A report's *delay* is its arrival less its own time. A delay below zero proves that the clock is ahead. A
longer delay than usual proves nothing, as the gateway may just be late, so that needs more evidence.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile
from typing import Literal, NamedTuple

from pydantic import BaseModel

from resight.common.times import DAY_US
from resight.site.link import LinkKey

MAX_LEAD_US = 120_000_000  # a report that is further ahead of its arrival is never taken on trust
MAX_LIVE_DELAY_US = 900_000_000  # a camera that has always been later than this is sending old footage
MAX_DOUBT_US = 600_000_000  # that a link's condition waits for a verdict

RUN = 5  # reports in a row, to find a clock wrong
SHORT_RUN = 3  # to doubt it, or to find it right again
MIN_RUN_US = 20_000_000
STRAY_WAIT_US = 60_000_000  # for more old reports, before a few are taken for strays
STEADY_SHARE = 0.1  # of a run's duration, by which its delays may vary
MAX_JITTER_US = 1_500_000  # from one delay to the next, for a longer delay to be put down to the clock
JITTER_REPORTS = 20

# A link turns slow at half its usual travel time more, so a clock's error must be found before that.
TOLERATED_SHARE = 1 / 3
MIN_TOLERANCE_US = 5_000_000
MAX_TOLERANCE_US = 60_000_000
FIRST_TOLERANCE_US = 15_000_000  # until one of the camera's links has a usual travel time

MIN_TRIPS = 8  # to say whether a link's travel times have moved
MIN_MISSING_TRIPS = 20  # to say that its trips have vanished
VANISHED_SHARE = 0.2


class Arrival(NamedTuple):
    """A report's own time, and when it arrived by the service's clock."""

    id: str
    time_us: int
    arrived_us: int

    @property
    def delay_us(self) -> int:
        return self.arrived_us - self.time_us


class CameraClock(BaseModel, frozen=True):
    """What is known of a live camera's clock. Its times are by the service's clock."""

    usual_delay_us: int = 0
    travel_s: tuple[tuple[LinkKey, float], ...] = ()  # of its links, when it was last on time
    doubted_until_us: int = 0
    error_us: int = 0  # by how much it is ahead; 0 unless it is wrong
    changed_us: int = 0  # the first arrival after it last went wrong, or came right
    needs_sweep: bool = False  # the reports from before it was found wrong have yet to be set aside

    @property
    def tolerance_us(self) -> int:
        if not self.travel_s:
            return FIRST_TOLERANCE_US
        shortest_s = min(travel_s for _, travel_s in self.travel_s)
        return min(MAX_TOLERANCE_US, max(MIN_TOLERANCE_US, round(1e6 * TOLERATED_SHARE * shortest_s)))

    @property
    def delay_limits_us(self) -> tuple[float, float]:
        """The delays that a wrong clock's reports must have to count: nearer to right than to wrong."""
        halfway_us = self.usual_delay_us - self.error_us // 2
        if self.error_us > 0:
            return halfway_us, math.inf
        return -math.inf, halfway_us if self.error_us else math.inf

    def side(self, arrival: Arrival) -> int:
        """Return 1 if a report is too far ahead, -1 if it is too far behind, and otherwise 0."""
        if arrival.delay_us < min(0, self.usual_delay_us) - self.tolerance_us:
            return 1
        if arrival.delay_us > max(0, self.usual_delay_us) + self.tolerance_us:
            return -1
        return 0

    def is_on_time(self, arrivals: Sequence[Arrival]) -> bool:
        """Whether the newest reports are so close to usual that any drift has yet to begin."""
        return median_delay_us(arrivals) <= max(0, self.usual_delay_us) + self.tolerance_us / 4


class LinkEvidence(NamedTuple):
    """What one link made of a camera's delayed reports."""

    gains_s: Sequence[float]  # of each trip's travel time, in the direction that a slow clock would move it
    expected_trips: float  # at the link's usual match rates


class Surroundings(NamedTuple):
    """What else can speak for or against a clock. Each is asked about a run of reports that are off."""

    other_errors_us: Callable[[Sequence[Arrival]], Sequence[int]]  # of the cameras that were heard meanwhile
    link_evidence: Callable[[Sequence[Arrival]], Sequence[LinkEvidence]]


def median_delay_us(arrivals: Sequence[Arrival]) -> int:
    """The median delay of the newest reports."""
    return statistics.median_low(arrival.delay_us for arrival in arrivals[-RUN:])


def old_strays(arrivals: Sequence[Arrival]) -> list[Arrival]:
    """Return a live camera's few reports from days ago, as a clock gives between a restart and being set."""
    old = [arrival for arrival in arrivals if arrival.delay_us > DAY_US]
    are_all_in = old and arrivals[-1].arrived_us - old[-1].arrived_us > STRAY_WAIT_US
    return old if are_all_in and len(old) < RUN else []


def needs_all_arrivals(clock: CameraClock | None, newest: Sequence[Arrival]) -> bool:
    """Whether `judge` needs more than the newest `RUN` arrivals."""
    if clock is None:
        return True
    return not clock.error_us and len(_last_run(clock, newest)) >= SHORT_RUN


def judge(clock: CameraClock | None, arrivals: Sequence[Arrival], around: Surroundings) -> CameraClock | None:
    """Return a clock's state after these arrivals, which are in order. None means that it is not live."""
    if len(arrivals) < RUN:
        return clock
    clock = clock or _first_state(arrivals)
    if clock is None:
        return None
    if clock.error_us:
        return _judge_wrong(clock, arrivals, around)

    run = _last_run(clock, arrivals)
    if len(run) < SHORT_RUN:
        return _with_least_delay(clock, arrivals).model_copy(update={"doubted_until_us": 0})
    error_us = clock.usual_delay_us - median_delay_us(run)
    verdict = None
    if len(run) >= RUN and error_us > 0:
        verdict = _judge_ahead(run, error_us, around)
    elif len(run) >= RUN:
        verdict = _judge_behind(clock, arrivals[: -len(run)], run, -error_us, around)

    changes = {"doubted_until_us": 0}
    if verdict == "wrong":
        changes |= {"error_us": error_us, "changed_us": run[0].arrived_us, "needs_sweep": True}
    elif verdict == "usual":
        changes |= {"usual_delay_us": median_delay_us(run)}
    elif abs(error_us) <= MAX_LIVE_DELAY_US and _is_regular(run) and _is_steady(run, SHORT_RUN, 1):
        changes |= {"doubted_until_us": run[0].arrived_us + MAX_DOUBT_US}
    return clock.model_copy(update=changes)


# "usual" means that the clock is right, and that the new delay is the usual one from now on.
_Verdict = Literal["wrong", "usual"] | None


def _first_state(arrivals: Sequence[Arrival]) -> CameraClock | None:
    """A camera is live once it has reached the present, or keeps pace a little way from it."""
    delays_us = [arrival.delay_us for arrival in arrivals[-RUN:]]
    if abs(min(delays_us)) <= FIRST_TOLERANCE_US:
        return CameraClock(usual_delay_us=min(delays_us))
    if max(delays_us) < -MAX_LEAD_US:
        return CameraClock()
    delay_us = median_delay_us(arrivals)
    if -MAX_LEAD_US <= delay_us <= MAX_LIVE_DELAY_US and _is_steady(arrivals):
        return CameraClock(usual_delay_us=delay_us)
    return None


def _with_least_delay(clock: CameraClock, arrivals: Sequence[Arrival]) -> CameraClock:
    """The usual delay moves only towards zero by itself, or it would follow a drift."""
    least_us, most_us = sorted((0, clock.usual_delay_us))
    delay_us = min(most_us, max(least_us, median_delay_us(arrivals)))
    if abs(delay_us - clock.usual_delay_us) < 1_000_000:
        return clock
    return clock.model_copy(update={"usual_delay_us": delay_us})


def _last_run(clock: CameraClock, arrivals: Sequence[Arrival]) -> Sequence[Arrival]:
    """The newest reports that are all off to one side."""
    side = clock.side(arrivals[-1]) if arrivals else 0
    if not side:
        return []
    return list(takewhile(lambda arrival: clock.side(arrival) == side, reversed(arrivals)))[::-1]


def _is_steady(
    run: Sequence[Arrival],
    min_reports: int = RUN,
    min_duration_us: int = MIN_RUN_US,
    max_spread_us: float = math.inf,
) -> bool:
    """Whether the newest reports came at the pace of their own times, as no replay and no backlog does."""
    count = min_reports
    while True:
        newest = run[-count:]
        duration_us = newest[-1].arrived_us - newest[0].arrived_us
        delays_us = sorted(arrival.delay_us for arrival in newest)
        spread_us = delays_us[-1 - len(newest) // 5] - delays_us[0]  # a few vehicles may have been held up
        if duration_us >= min_duration_us and spread_us <= min(max_spread_us, STEADY_SHARE * duration_us):
            return True
        if count >= len(run):
            return False
        count *= 2


def _is_regular(run: Sequence[Arrival]) -> bool:
    """Whether each delay is like the one before. A jam can hold up reports as it does trips, but unevenly."""
    steps_us = [abs(one.delay_us - other.delay_us) for one, other in pairwise(run[-JITTER_REPORTS:])]
    return statistics.quantiles(steps_us, n=4)[-1] <= max(MAX_JITTER_US, run[-1].delay_us / 100)


def _judge_ahead(run: Sequence[Arrival], error_us: int, around: Surroundings) -> _Verdict:
    if error_us <= MAX_LEAD_US and not _is_steady(run):
        return None
    return "usual" if _most_agree(run, error_us, around) else "wrong"


def _most_agree(run: Sequence[Arrival], error_us: int, around: Surroundings) -> bool:
    """Whether most other cameras are about as far ahead. Then the service's own clock is behind."""
    others_us = around.other_errors_us(run)
    agreeing = sum(error_us / 2 < other_us < 2 * error_us for other_us in others_us)
    return 2 * agreeing > len(others_us)


def _judge_behind(
    clock: CameraClock, before: Sequence[Arrival], run: Sequence[Arrival], lag_us: int, around: Surroundings
) -> _Verdict:
    if not _is_steady(run, max_spread_us=lag_us / 4):
        return None

    # A late gateway goes on from where it was. Only a clock goes back over times that it has reported.
    reached_us = max((arrival.time_us for arrival in before[-RUN:] if not clock.side(arrival)), default=0)
    repeats = [arrival for arrival in run if arrival.time_us < reached_us - clock.tolerance_us]
    if len(repeats) > 1 and _is_steady(repeats, max_spread_us=lag_us / 4):
        return "wrong"

    if not _is_regular(run):
        return None
    verdicts = {_judge_link(evidence, lag_us / 1e6) for evidence in around.link_evidence(run)} - {None}
    return verdicts.pop() if len(verdicts) == 1 else None


def _judge_link(evidence: LinkEvidence, lag_s: float) -> _Verdict:
    """A slow clock moves a link's travel times by its lag, or out of the window. A late gateway does not."""
    trips = len(evidence.gains_s)
    if evidence.expected_trips >= MIN_MISSING_TRIPS and trips < VANISHED_SHARE * evidence.expected_trips:
        return "wrong"
    if trips < MIN_TRIPS:
        return None
    gain_s = statistics.median(evidence.gains_s)
    deviation_s = statistics.median(abs(one_s - gain_s) for one_s in evidence.gains_s)
    standard_error_s = 1.86 * deviation_s / math.sqrt(trips)  # of a median, if the times are normal
    if max(lag_s / 2, 3 * standard_error_s) < gain_s < 1.5 * lag_s:
        return "wrong"
    if gain_s + 2 * standard_error_s < lag_s / 3 and 2 * trips >= evidence.expected_trips:
        return "usual"
    return None


def _judge_wrong(clock: CameraClock, arrivals: Sequence[Arrival], around: Surroundings) -> CameraClock:
    """Find a wrong clock right again, or follow the size of its error."""
    least_us, most_us = clock.delay_limits_us
    newest = arrivals[-SHORT_RUN:]
    if all(least_us <= arrival.delay_us <= most_us for arrival in newest):
        right = takewhile(lambda arrival: least_us <= arrival.delay_us <= most_us, reversed(arrivals))
        *_, first_right = right
        return clock.model_copy(update={"error_us": 0, "changed_us": first_right.arrived_us})

    run = arrivals[-RUN:]
    if not all(clock.side(arrival) * clock.error_us > 0 for arrival in run):
        return clock
    delay_us = median_delay_us(run)
    error_us = clock.usual_delay_us - delay_us
    if error_us > 0 and _most_agree(run, error_us, around):
        changes = {"error_us": 0, "usual_delay_us": delay_us, "changed_us": run[-1].arrived_us}
        return clock.model_copy(update=changes)
    has_moved = abs(error_us - clock.error_us) > clock.tolerance_us / 4
    if has_moved and _is_steady(run, min_duration_us=1):
        return clock.model_copy(update={"error_us": error_us})
    return clock
