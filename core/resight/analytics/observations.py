"""What the statistics are made from, whether it comes from Redis or from a survey."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from resight.association.assignment import Decision
from resight.common.reports import Report
from resight.common.spans import Span
from resight.site import Site
from resight.site.link import LinkKey


class Pass(NamedTuple):
    """A report, without its looks."""

    time_us: int
    id: str
    camera: str
    heading_deg: float | None = None


def ambiguous_link(decision: Decision, camera: str) -> LinkKey | None:
    return (
        (decision.candidates[0].camera, camera)
        if decision.status == "ambiguous" and decision.candidates
        else None
    )


@dataclass(frozen=True)
class Observations:
    site: Site
    span: Span  # that they are complete for
    passes: Mapping[str, Sequence[Pass]]  # by camera, in time order
    earlier: Mapping[str, str]  # each matched report's predecessor
    ambiguous: Mapping[LinkKey, Sequence[int]]  # such reports' times, by their likeliest candidate's link
    watched: Mapping[str, Sequence[Span]]  # by camera
    extent: Span  # of all that is known of these cameras, in the span or not
    usual_match_rates: Mapping[LinkKey, float]  # from before the span, where they are known

    @classmethod
    def of(
        cls,
        site: Site,
        reports: Iterable[Report],
        decisions: Mapping[str, Decision],
        watched: Mapping[str, Sequence[Span]],
    ) -> "Observations":
        passes = sorted(Pass(one.time_us, one.id, one.camera, one.heading_deg) for one in reports)
        ends = [time_us for spans in watched.values() for span in spans for time_us in span]
        ends += [passes[0].time_us, passes[-1].time_us + 1] if passes else []
        ambiguous = defaultdict(list)
        for one in passes:
            if link := ambiguous_link(decisions[one.id], one.camera):
                ambiguous[link].append(one.time_us)
        return cls(
            site,
            (min(ends), max(ends)),
            {camera.id: [one for one in passes if one.camera == camera.id] for camera in site.cameras},
            {id: decision.matched_report for id, decision in decisions.items() if decision.matched_report},
            ambiguous,
            watched,
            (min(ends), max(ends)),
            {},
        )

    def chain_to(self, last: Pass) -> Iterator[Pass]:
        """From a report back to the start of its journey."""
        current: Pass | None = last
        while current:
            yield current
            current = self._by_id.get(self.earlier.get(current.id, ""))

    def journeys(self, period: Span) -> list[list[Pass]]:
        """Those that begin in the period, in time order. A report that matched nothing is one of its own."""
        continued = set(self.earlier.values())
        chains = (
            list(self.chain_to(last))[::-1] for last in self._by_id.values() if last.id not in continued
        )
        return sorted(chain for chain in chains if period[0] <= chain[0].time_us < period[1])

    @cached_property
    def _by_id(self) -> dict[str, Pass]:
        return {one.id: one for own in self.passes.values() for one in own}
