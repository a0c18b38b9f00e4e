"""The sample that a link learns its travel time from: recent reports, and their confident matches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.association.assignment import Decision
from resight.common.arrays import Flags, Floats, Integers
from resight.site import Link

SIZE = 300  # the most reports in a sample
REPORTS_TO_READ = (
    600  # how many reports are read to fill a sample, as some of them say nothing about the link
)

# The first camera counts as out of service once it has been silent for several of its long gaps.
LONG_GAP_QUANTILE = 0.95
OUTAGE_GAPS = 3
MIN_REPORTS_FOR_GAPS = 11  # fewer do not show what a long gap is


class BestCandidate(NamedTuple):
    """A report's likeliest candidate, and whether the report was matched to it."""

    camera: str
    report: str
    travel_time_s: float
    matched: bool

    @classmethod
    def of(cls, decision: Decision) -> "BestCandidate | None":
        """Return the first candidate that a decision lists, or None if it lists none."""
        if not decision.candidates:
            return None
        best = decision.candidates[0]
        return cls(
            camera=best.camera,
            report=best.report,
            travel_time_s=best.travel_time_s,
            matched=decision.status == "matched",
        )


class Sample(NamedTuple):
    """Recent reports at a link's second camera, in time order, with the travel times of their matches."""

    times_us: Integers
    travel_s: Floats  # NaN for a report with no confident match
    reach_s: float  # the longest travel time that a match by chance could have had
    is_whole: bool  # False if older reports were left out for lack of room

    @property
    def matched_travel_s(self) -> Floats:
        """The travel times of the confident matches alone."""
        return self.travel_s[np.isfinite(self.travel_s)]

    def after(self, time_us: int) -> "Sample":
        is_after = self.times_us > time_us
        return self._replace(times_us=self.times_us[is_after], travel_s=self.travel_s[is_after])


def take_sample(
    link: Link,
    trusted: bool,
    arrivals: Sequence[tuple[int, BestCandidate | None]],
    upstream_us: Sequence[int],
) -> Sample:
    """Return a sample of the newest reports that say something about a link.

    `arrivals` holds the time and best candidate of each report at the second camera, and `upstream_us` the
    times of the reports at the first. Both are in time order. A report with no match is left out if the first
    camera was out of service, as the link could not have matched it.
    """
    times_us, travel_s = _travel_times(link, trusted, arrivals)
    departures_us = np.array(upstream_us, np.int64)
    informative = np.flatnonzero(np.isfinite(travel_s) | _had_a_chance(times_us, departures_us, link))
    newest = informative[-SIZE:]

    _, reach_s = link.bound_s
    if len(newest) and len(departures_us):
        # Early in a recording, the first camera has not run for as long as the bound.
        mean_running_time_s = np.mean(times_us[newest] - departures_us[0]) / 1e6
        reach_s = min(mean_running_time_s, reach_s)
    return Sample(
        times_us=times_us[newest],
        travel_s=travel_s[newest],
        reach_s=float(reach_s),
        is_whole=len(informative) <= SIZE,
    )


def _travel_times(
    link: Link, trusted: bool, arrivals: Sequence[tuple[int, BestCandidate | None]]
) -> tuple[Integers, Floats]:
    """Return the reports' times and their travel times on the link, with NaN for a miss.

    A link that is not trusted has its odds cut so far that it matches little. There, a candidate that is
    listed at all looks enough like the report to count as a confident match, but only for one report.
    """
    shortest_s, longest_s = link.bound_s
    times_us = []
    travel_s = []
    used_candidates = set()
    for time_us, best in arrivals:
        if best is None or (trusted and not best.matched) or best.report in used_candidates:
            travel_time_s = np.nan
        elif best.camera != link.from_camera:
            if best.matched:
                continue  # The vehicle came by another link, so this link did not miss it.
            travel_time_s = np.nan
        elif shortest_s <= best.travel_time_s <= longest_s:
            used_candidates.add(best.report)
            travel_time_s = best.travel_time_s
        else:
            continue  # A person may confirm a trip beyond the bound, but the link must not learn from it.
        times_us.append(time_us)
        travel_s.append(travel_time_s)
    return np.array(times_us, np.int64), np.array(travel_s, float)


def _had_a_chance(times_us: Integers, departures_us: Integers, link: Link) -> Flags:
    """Whether the first camera was in service for each report: it saw a vehicle a short trip before."""
    shortest_us, longest_us = link.bound_us
    if len(departures_us) >= MIN_REPORTS_FOR_GAPS:
        outage_us = OUTAGE_GAPS * np.quantile(np.diff(departures_us), LONG_GAP_QUANTILE)
    else:
        outage_us = longest_us
    look_back_us = min(longest_us, shortest_us + outage_us)
    start = np.searchsorted(departures_us, times_us - look_back_us)
    end = np.searchsorted(departures_us, times_us - shortest_us, "right")
    return np.asarray(end > start)
