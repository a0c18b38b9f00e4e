"""What time says about two cameras' reports: which may be one trip, and which cannot."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from resight.learning.self_training.unlabelled_reports import UnlabelledReport

MAX_CANDIDATES = 200
MIN_LATER = 60  # reports that are matched in one pass, however many candidates they have
CROWDED = 30  # candidates a report, above which the window is worth narrowing
MIN_TRIPS = 10  # to narrow it by
WIDENING = 2.5  # on each side of the middle, in widths of the densest half of the travel times
MIN_HALF_WIDTH_S = 5.0


class CandidatePair(NamedTuple):
    """Two reports that may be of one vehicle."""

    earlier: UnlabelledReport
    later: UnlabelledReport

    @property
    def travel_time_s(self) -> float:
        return self.later.time_s - self.earlier.time_s


@dataclass(frozen=True)
class UnlabelledTraffic:
    earlier: Sequence[UnlabelledReport]  # both in time order
    later: Sequence[UnlabelledReport]
    bounds_s: tuple[float, float]  # the link's window
    window_s: tuple[float, float]  # the part of it that is searched
    confirmed: Sequence[CandidatePair]
    rejected: Collection[tuple[str, str]]

    def allows(self, trip: CandidatePair) -> bool:
        return self.window_s[0] <= trip.travel_time_s <= self.window_s[1]

    def is_rejected(self, trip: CandidatePair) -> bool:
        return (trip.earlier.report.id, trip.later.report.id) in self.rejected

    def candidates(self, later: UnlabelledReport) -> list[CandidatePair]:
        within = _between(self.earlier, later.time_s - self.window_s[1], later.time_s - self.window_s[0])
        return self._not_rejected([CandidatePair(earlier, later) for earlier in within[-MAX_CANDIDATES:]])

    def continuations(self, earlier: UnlabelledReport) -> list[CandidatePair]:
        within = _between(self.later, earlier.time_s + self.window_s[0], earlier.time_s + self.window_s[1])
        return self._not_rejected([CandidatePair(earlier, later) for later in within[:MAX_CANDIDATES]])

    def latest_windows(self, pairs: int) -> list[list[CandidatePair]]:
        """The candidates of each of the latest reports, up to about so many in all."""
        windows: list[list[CandidatePair]] = []
        for later in reversed(self.later):
            if pairs <= 0 and len(windows) >= MIN_LATER:
                break
            if window := self.candidates(later):
                windows.append(window)
                pairs -= len(window)
        return windows[::-1]

    def narrowed(self, trips: Sequence[CandidatePair]) -> "UnlabelledTraffic":
        """With a crowded window cut to where these trips gather. Wrong ones spread, and cut nothing."""
        whole = replace(self, window_s=self.bounds_s)
        if len(trips) < MIN_TRIPS or np.mean([len(whole.candidates(trip.later)) for trip in trips]) < CROWDED:
            return self
        times_s, half = np.sort([trip.travel_time_s for trip in trips]), len(trips) // 2
        start = int((times_s[half:] - times_s[:-half]).argmin())
        low, high = times_s[[start, start + half]].tolist()
        middle, reach = (low + high) / 2, max(WIDENING * (high - low), MIN_HALF_WIDTH_S)
        window_s = max(middle - reach, self.bounds_s[0]), min(middle + reach, self.bounds_s[1])
        return replace(self, window_s=window_s)

    def _not_rejected(self, trips: list[CandidatePair]) -> list[CandidatePair]:
        return [trip for trip in trips if not self.is_rejected(trip)]


def _between(
    sightings: Sequence[UnlabelledReport], start_s: float, end_s: float
) -> Sequence[UnlabelledReport]:
    start = bisect_left(sightings, start_s, key=lambda sighting: sighting.time_s)
    return sightings[start : bisect_right(sightings, end_s, key=lambda sighting: sighting.time_s)]
