"""The input of the statistics, whether it comes from the service's history or from offline matching."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from resight.analytics.accuracy import LinkAccuracy
from resight.analytics.filters import Filter
from resight.analytics.journeys import Journeys
from resight.analytics.passes import Passes, indices_within
from resight.association.assignment import Decision
from resight.common.arrays import Flags, Integers
from resight.common.reports import Pass, Report
from resight.common.spans import Span, enclosing_span
from resight.site import Site
from resight.site.link import LinkKey


@dataclass(frozen=True, kw_only=True)
class Observations:
    """The reports and matches of some cameras over a span of time, and when those cameras were watching.

    Every statistic counts only what `filter` admits. The rest is here too, as outages, stops and failures
    of matching are judged by all the traffic.
    """

    site: Site
    span: Span  # for which the observations are complete
    passes: Passes  # with their matches, even if the link has gone
    watched: Mapping[str, Sequence[Span]]  # by camera, in time order and with no overlaps
    extents: Mapping[str, Span]  # of all that is known of each camera, in the span or not
    mistimed: Mapping[str, Sequence[Span]] = field(default_factory=dict)  # when a camera's clock was wrong
    uploaded: frozenset[str] = frozenset()  # the gateways that have sent old footage, and are not live
    filter: Filter = field(default_factory=Filter)
    accuracies: Mapping[LinkKey, LinkAccuracy] = field(default_factory=dict)  # where a person measured it
    # From before the span, where they are known. See `collapse.py`.
    usual_match_rates: Mapping[LinkKey, float] = field(default_factory=dict)
    usual_departure_rates: Mapping[LinkKey, float] = field(default_factory=dict)

    @classmethod
    def from_reports(
        cls,
        site: Site,
        reports: Iterable[Report],
        decisions: Mapping[str, Decision],
        watched: Mapping[str, Sequence[Span]],
    ) -> "Observations":
        """Build observations from a complete set of reports and their decisions."""
        passes: dict[str, list[Pass]] = {camera.id: [] for camera in site.cameras}
        for report in sorted(map(Pass.of, reports)):
            passes[report.camera].append(report)
        earlier = {
            report_id: decision.matched_report
            for report_id, decision in decisions.items()
            if decision.matched_report
        }
        extents = {}
        for camera, camera_passes in passes.items():
            spans = list(watched.get(camera, []))
            if camera_passes:  # a span does not include its end
                spans.append((camera_passes[0].time_us, camera_passes[-1].time_us + 1))
            if extent := enclosing_span(spans):
                extents[camera] = extent
        span = enclosing_span(extents.values()) or (0, 0)
        table = Passes.from_reports(passes, earlier)
        return cls(site=site, span=span, passes=table, watched=watched, extents=extents)

    @cached_property
    def admits_class(self) -> Flags:
        """Whether the filter admits each of `passes.class_names`."""
        return np.array([self.filter.admits_class(name) for name in self.passes.class_names], bool)

    @cached_property
    def inferred_outages(self) -> dict[str, list[Span]]:
        """Each gateway's outages, which `coverage.py` keeps here once it has worked them out."""
        return {}

    @cached_property
    def journeys(self) -> Journeys:
        return Journeys(self.passes)

    def selected(self, camera: str, period: Span) -> Integers:
        """Return the rows of the camera's reports in the period that the filter admits."""
        rows = self.at_selected_times(camera, period)
        return rows[self.admits_class[self.passes.class_of(rows)]] if self.filter.classes else rows

    def at_selected_times(self, camera: str, period: Span) -> Integers:
        """Return the rows of the camera's reports, of any class, in the filter's times of the period."""
        return self.passes.rows_within(camera, self.filter.spans(period))

    def selected_journeys(self, period: Span, partial_too: bool = False) -> Integers:
        """Return the numbers of the journeys that begin in the period and that the filter admits."""
        journeys = self.journeys
        numbers = indices_within(journeys.start_us, self.filter.spans(period))
        is_selected = self.admits_class[journeys.classes[numbers]]
        if not partial_too:
            is_selected &= ~journeys.is_partial[numbers]
        return numbers[is_selected]
