"""The input of the statistics, whether it comes from Redis or from offline matching."""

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
    """A report without its crops. Passes sort by time."""

    time_us: int
    id: str
    camera: str
    heading_deg: float | None = None


def ambiguous_link(decision: Decision, camera: str) -> LinkKey | None:
    """Return the link of an ambiguous decision's likeliest candidate, or None for any other decision."""
    if decision.status != "ambiguous" or not decision.candidates:
        return None
    return decision.candidates[0].camera, camera


@dataclass(frozen=True)
class Observations:
    """The reports and matches of some cameras over a span of time, and when those cameras were watching."""

    site: Site
    span: Span  # for which the observations are complete
    passes: Mapping[str, Sequence[Pass]]  # by camera, in time order
    earlier: Mapping[str, str]  # a matched report's id to its predecessor's
    ambiguous: Mapping[LinkKey, Sequence[int]]  # the times of ambiguous reports, by `ambiguous_link`
    watched: Mapping[str, Sequence[Span]]  # by camera, in time order and with no overlaps
    extent: Span  # of all that is known of these cameras, in the span or not
    usual_match_rates: Mapping[LinkKey, float]  # from before the span, where they are known

    @classmethod
    def from_reports(
        cls,
        site: Site,
        reports: Iterable[Report],
        decisions: Mapping[str, Decision],
        watched: Mapping[str, Sequence[Span]],
    ) -> "Observations":
        """Build observations from a complete set of reports and their decisions."""
        passes = sorted(
            Pass(time_us=report.time_us, id=report.id, camera=report.camera, heading_deg=report.heading_deg)
            for report in reports
        )
        passes_by_camera = {
            camera.id: [report for report in passes if report.camera == camera.id] for camera in site.cameras
        }
        earlier = {
            report_id: decision.matched_report
            for report_id, decision in decisions.items()
            if decision.matched_report
        }
        ambiguous = defaultdict(list)
        for report in passes:
            if link := ambiguous_link(decisions[report.id], report.camera):
                ambiguous[link].append(report.time_us)
        extent = _extent(passes, watched)
        return cls(
            site=site,
            span=extent,
            passes=passes_by_camera,
            earlier=earlier,
            ambiguous=ambiguous,
            watched=watched,
            extent=extent,
            usual_match_rates={},
        )

    def predecessor(self, report: Pass) -> Pass | None:
        """Return the earlier report that this one matched, if it is among the observations."""
        earlier_id = self.earlier.get(report.id)
        return None if earlier_id is None else self._passes_by_id.get(earlier_id)

    def chain_to(self, last: Pass) -> Iterator[Pass]:
        """Yield a report and then its predecessors, back to the start of its journey."""
        current: Pass | None = last
        while current:
            yield current
            current = self.predecessor(current)

    def journeys(self, period: Span) -> list[list[Pass]]:
        """Return the journeys that begin in the period, in time order. An unmatched report is one too."""
        start_us, end_us = period
        continued_ids = set(self.earlier.values())
        journeys = []
        for last in self._passes_by_id.values():
            if last.id in continued_ids:
                continue
            journey = list(self.chain_to(last))
            journey.reverse()
            if start_us <= journey[0].time_us < end_us:
                journeys.append(journey)
        return sorted(journeys)

    @cached_property
    def _passes_by_id(self) -> dict[str, Pass]:
        return {report.id: report for passes in self.passes.values() for report in passes}


def _extent(passes: Sequence[Pass], watched: Mapping[str, Sequence[Span]]) -> Span:
    """Return the shortest span that holds all the passes, which are in time order, and all watched spans."""
    times_us: list[int] = []
    for spans in watched.values():
        for span in spans:
            times_us.extend(span)
    if passes:
        times_us.append(passes[0].time_us)
        times_us.append(passes[-1].time_us + 1)  # a span does not include its end
    return min(times_us), max(times_us)
