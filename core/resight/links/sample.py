"""What a link's travel time is learned from: recent reports, and their confident matches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.association.assignment import Decision
from resight.common.arrays import Flags, Floats, Integers
from resight.site import Link

SIZE, READ = 300, 600  # reports: in a sample, and read to find those
SILENT_GAPS = 3  # times its longer gaps, after which the first camera is taken to be out


class BestCandidate(NamedTuple):
    """A report's likeliest candidate."""

    camera: str
    report: str
    travel_time_s: float
    matched: bool

    @classmethod
    def of(cls, decision: Decision) -> "BestCandidate | None":
        if not decision.candidates:
            return None
        best = decision.candidates[0]
        return cls(best.camera, best.report, best.travel_time_s, decision.status == "matched")


class Sample(NamedTuple):
    times_us: Integers
    travel_s: Floats  # NaN where there is no confident match
    reach_s: float  # the longest travel time that a match by chance could have had
    is_whole: bool  # whether nothing older was left out

    @property
    def found_s(self) -> Floats:
        return self.travel_s[np.isfinite(self.travel_s)]

    def after(self, time_us: int) -> "Sample":
        kept = self.times_us > time_us
        return self._replace(times_us=self.times_us[kept], travel_s=self.travel_s[kept])


def take_sample(
    link: Link,
    trusted: bool,
    arrivals: Sequence[tuple[int, BestCandidate | None]],
    upstream_us: Sequence[int],
) -> Sample:
    """A report says nothing about the link if another has matched it, or the first camera was out.

    Where a link is not trusted, a candidate that is listed at all has the looks of a match.
    """
    rows, taken, (shortest_s, longest_s) = list[tuple[int, float]](), set[str](), link.bound_s
    for time_us, lead in arrivals:
        if not lead or (trusted and not lead.matched) or lead.report in taken:
            rows.append((time_us, np.nan))
        elif lead.camera != link.from_camera:
            rows += [] if lead.matched else [(time_us, np.nan)]
        elif shortest_s <= lead.travel_time_s <= longest_s:  # a person may confirm any
            taken.add(lead.report)
            rows.append((time_us, lead.travel_time_s))
    times_us, travel_s = (
        np.array([row[0] for row in rows], np.int64),
        np.array([row[1] for row in rows], float),
    )
    upstream = np.array(upstream_us, np.int64)
    kept = np.flatnonzero(np.isfinite(travel_s) | _had_a_chance(times_us, upstream, link))
    is_whole, kept = len(kept) <= SIZE, kept[-SIZE:]
    # Early in a recording, the first camera has not run for as long as the bound.
    running_s = np.mean(times_us[kept] - upstream[0]) / 1e6 if len(kept) and len(upstream) else longest_s
    return Sample(times_us[kept], travel_s[kept], float(min(running_s, longest_s)), is_whole)


def _had_a_chance(times_us: Integers, upstream_us: Integers, link: Link) -> Flags:
    shortest_us, longest_us = link.bound_us
    silent_us = SILENT_GAPS * np.quantile(np.diff(upstream_us), 0.95) if len(upstream_us) > 10 else longest_us
    oldest = np.searchsorted(upstream_us, times_us - min(longest_us, shortest_us + silent_us))
    return np.asarray(np.searchsorted(upstream_us, times_us - shortest_us, "right") > oldest)
