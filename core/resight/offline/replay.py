"""Deciding a fixed set of reports while each link follows its window, as the service does live."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter

from resight.association.assignment import UNMATCHED, Decision
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion, Timeline
from resight.association.revision import decide
from resight.common.reports import Report
from resight.links.candidates import candidates_among, reports_between, reports_of_camera
from resight.links.history import History
from resight.links.sample import BestCandidate
from resight.links.schedule import READY_INTERVAL_US, UNREADY_INTERVAL_US, is_due
from resight.links.step import Pass, update_window
from resight.site import Link, Site
from resight.site.link import LinkKey

DECIDED_AHEAD_US = 600_000_000  # beyond what a check needs, as each round also goes over the rivals before

PairSource = Callable[[Link, Report, Sequence[Report]], list[Pair]]  # a later report's, with its candidates

_time_us = attrgetter("time_us")


class Replay:
    """A site's links, run through reports that are all known. The reports need no crops.

    It is also the `LinkData` that the links check their windows against.
    """

    def __init__(
        self,
        site: Site,
        first_versions: Mapping[LinkKey, LinkVersion],
        reports: Sequence[Report],
        pairs_of: PairSource,
    ) -> None:
        self.histories = {
            link.key: History.first(link, first_versions[link.key].scorer.id) for link in site.links
        }
        self._site = site
        self._first_versions = first_versions
        self._reports = sorted(reports, key=_time_us)
        self._by_camera = {camera: reports_of_camera(camera, reports) for camera in site.cameras_by_id}
        self._pairs_of = pairs_of
        self._decided: dict[str, Decision] = {}
        self._decided_until_us = 0
        self._follow_windows()

    def decisions(self) -> dict[str, Decision]:
        """The final decision of every report, by id."""
        return self._decide(0, self._reports[-1].time_us) if self._reports else {}

    def next_report_us(self, camera: str, after_us: int) -> int | None:
        reports = self._by_camera[camera]
        index = bisect_right(reports, after_us, key=_time_us)
        return reports[index].time_us if index < len(reports) else None

    def passes(self, camera: str, since_us: int, until_us: int, newest: int | None = None) -> list[Pass]:
        reports = reports_between(self._by_camera[camera], since_us, until_us)
        kept = reports[-newest:] if newest else reports
        return [(report.time_us, report.id, report.heading_deg) for report in kept]

    def best_candidates(self, link: Link, since_us: int, until_us: int) -> dict[str, BestCandidate]:
        if self._decided_until_us < until_us:
            self._decided |= self._decide(self._decided_until_us + 1, until_us + DECIDED_AHEAD_US)
            self._decided_until_us = until_us + DECIDED_AHEAD_US
        reports = reports_between(self._by_camera[link.to_camera], since_us, until_us)
        best = {report.id: BestCandidate.of(self._decided[report.id]) for report in reports}
        return {id: candidate for id, candidate in best.items() if candidate}

    def _follow_windows(self) -> None:
        """Links that end at one camera compete for its reports, so all links advance in time together.

        The service waits for reports that may still come. Here none will, so every check is made.
        """
        checked_us = dict.fromkeys(self.histories, 0)
        times_us = {report.time_us - report.time_us % UNREADY_INTERVAL_US for report in self._reports}
        end_us = max(times_us, default=0) + READY_INTERVAL_US
        for until_us in [*sorted(times_us), end_us]:
            for link in self._site.links:
                while is_due(self.histories[link.key], checked_us[link.key], until_us):
                    update = update_window(
                        link, self.histories[link.key], checked_us[link.key], until_us, self
                    )
                    self.histories[link.key] = update.history
                    checked_us[link.key] = update.checked_us
                    if update.revisit_us is not None:
                        self._decided_until_us = min(self._decided_until_us, update.revisit_us - 1)

    def _decide(self, since_us: int, until_us: int) -> dict[str, Decision]:
        """Decide a period's reports, together with the reports before it that could be their rivals."""
        timelines = self._timelines()
        longest_trip_us = max((link.bound_us[1] for link in self._site.links), default=0)
        decisions = decide(self._pairs(timelines, since_us - longest_trip_us, until_us), timelines)
        reports = reports_between(self._reports, since_us, until_us)
        return {report.id: decisions.get(report.id, UNMATCHED) for report in reports}

    def _pairs(self, timelines: Mapping[LinkKey, Timeline], since_us: int, until_us: int) -> Iterator[Pair]:
        for later in reports_between(self._reports, since_us, until_us):
            for link in self._site.links_to(later.camera):
                version = timelines[link.key].at(later.time_us)
                candidates = candidates_among(self._by_camera[link.from_camera], link, version, later)
                yield from self._pairs_of(link, later, candidates)

    def _timelines(self) -> dict[LinkKey, Timeline]:
        models = {version.scorer.id: version.scorer.model for version in self._first_versions.values()}
        return {
            key: history.timeline(self._first_versions[key].scorer, models.__getitem__)
            for key, history in self.histories.items()
        }
