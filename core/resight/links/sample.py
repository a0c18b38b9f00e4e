"""What a link's travel time is learned from: recent reports, and their confident matches."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from resight.arrays import Floats, Integers
from resight.association.assignment import Decision
from resight.site import Link

SIZE = 300  # reports


class Lead(NamedTuple):
    """A report's likeliest candidate."""

    camera: str
    report: str
    travel_time_s: float
    matched: bool

    @classmethod
    def of(cls, decision: Decision) -> "Lead | None":
        if not decision.candidates:
            return None
        best = decision.candidates[0]
        return cls(best.camera, best.report, best.travel_time_s, decision.status == "matched")


class Sample(NamedTuple):
    times_us: Integers
    travel_s: Floats  # NaN where there is no confident match
    reach_s: float  # the longest travel time that a match by chance could have had

    @property
    def found_s(self) -> Floats:
        return self.travel_s[np.isfinite(self.travel_s)]

    def after(self, time_us: int) -> "Sample":
        kept = self.times_us > time_us
        return Sample(self.times_us[kept], self.travel_s[kept], self.reach_s)


def take_sample(
    link: Link, trusted: bool, arrivals: Iterable[tuple[int, Lead | None]], upstream_us: Sequence[int]
) -> Sample:
    """Reports that had no candidate, or that another link has matched, say nothing about this one.

    Where a link is not trusted, a candidate that is listed at all has the looks of a match.
    """
    rows, taken, (shortest_us, longest_us) = list[tuple[int, float]](), set[str](), link.bound_us
    for time_us, lead in arrivals:
        if not lead or (trusted and not lead.matched) or lead.report in taken:
            rows.append((time_us, np.nan))
        elif lead.camera == link.from_camera:
            taken.add(lead.report)
            rows.append((time_us, lead.travel_time_s))
        elif not lead.matched:
            rows.append((time_us, np.nan))
    times_us, upstream = np.array([row[0] for row in rows], np.int64), np.array(upstream_us, np.int64)
    oldest = np.searchsorted(upstream, times_us - longest_us)
    kept = np.flatnonzero(np.searchsorted(upstream, times_us - shortest_us, "right") > oldest)[-SIZE:]
    # Early in a recording, the first camera has not run for as long as the bound.
    running_us = np.mean(times_us[kept] - upstream[0]) if len(kept) else longest_us
    reach_s = float(min(running_us, longest_us)) / 1e6
    return Sample(times_us[kept], np.array([rows[index][1] for index in kept], float), reach_s)
