"""Deciding a fixed set of reports while each link learns, as the service does live."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Protocol

from resight.association.assignment import UNMATCHED, Decision
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion, Timeline
from resight.association.revision import decide
from resight.common.reports import Pass, Report
from resight.links.candidates import candidates_among, reports_between, reports_of_camera
from resight.links.checks import check_link
from resight.links.history import History
from resight.links.pair_table import PairTable
from resight.links.sample import BestCandidate
from resight.links.schedule import NEW_INTERVAL_US, READY_INTERVAL_US, is_due
from resight.site import Link, Site
from resight.site.link import LinkKey

DECIDED_AHEAD_US = 600_000_000  # beyond what a check needs, as each round also goes over the rivals before

_time_us = attrgetter("time_us")


class PairSource(Protocol):
    """Where a replay gets what needs the reports' crops."""

    def pairs_of(
        self, link: Link, version: LinkVersion, later: Report, candidates: Sequence[Report]
    ) -> list[Pair]:
        """A later report's pairs with its candidates."""

    def best_crop(self, report: Report) -> bytes:
        """The report's first view."""


class Replay:
    """A site's links, run through reports that are all known. The reports need no crops.

    It is also the `LinkData` that the links learn from.
    """

    def __init__(
        self,
        site: Site,
        first_versions: Mapping[LinkKey, LinkVersion],
        reports: Sequence[Report],
        source: PairSource,
    ) -> None:
        self.histories = {
            link.key: History.first(link, first_versions[link.key].scorer.id) for link in site.links
        }
        self._site = site
        self._first_versions = first_versions
        self._reports = sorted(reports, key=_time_us)
        self._by_camera = {camera: reports_of_camera(camera, reports) for camera in site.cameras_by_id}
        self._by_id = {report.id: report for report in reports}
        self._source = source
        self._timelines = {key: self._timeline_of(key) for key in self.histories}
        self._decided: dict[str, Decision] = {}
        self._decided_until_us = 0
        self._make_checks()

    def decisions(self) -> dict[str, Decision]:
        """The final decision of every report, by id."""
        return self._decide(0, self._reports[-1].time_us) if self._reports else {}

    def next_report_us(self, camera: str, after_us: int) -> int | None:
        reports = self._by_camera[camera]
        index = bisect_right(reports, after_us, key=_time_us)
        return reports[index].time_us if index < len(reports) else None

    def count(self, camera: str, since_us: int, until_us: int) -> int:
        reports = self._by_camera[camera]
        return max(
            0, bisect_right(reports, until_us, key=_time_us) - bisect_left(reports, since_us, key=_time_us)
        )

    def best_crops(self, ids: Sequence[str]) -> list[bytes]:
        return [self._source.best_crop(self._by_id[id]) for id in ids]

    def pairs(self, link: Link, later_ids: Sequence[str]) -> list[Pair]:
        return [pair for id in later_ids for pair in self._pairs_of(link, self._by_id[id])]

    def pair_table(self, link: Link, later_ids: Sequence[str], scorer_id: str) -> PairTable:
        return PairTable.of([pair for pair in self.pairs(link, later_ids) if pair.model in (None, scorer_id)])

    def passes(self, camera: str, since_us: int, until_us: int, newest: int | None = None) -> list[Pass]:
        reports = reports_between(self._by_camera[camera], since_us, until_us)
        kept = reports[-newest:] if newest else reports
        return [Pass.of(report) for report in kept]

    def best_candidates(self, link: Link, since_us: int, until_us: int) -> dict[str, BestCandidate]:
        if self._decided_until_us < until_us:
            self._decided |= self._decide(self._decided_until_us + 1, until_us + DECIDED_AHEAD_US)
            self._decided_until_us = until_us + DECIDED_AHEAD_US
        reports = reports_between(self._by_camera[link.to_camera], since_us, until_us)
        best = {report.id: BestCandidate.of(self._decided[report.id]) for report in reports}
        return {id: candidate for id, candidate in best.items() if candidate}

    def _make_checks(self) -> None:
        """Links that end at one camera compete for its reports, so all links advance in time together.

        The service waits for reports that may still come. Here none will, so every check is made.
        """
        checked_us = dict.fromkeys(self.histories, 0)
        times_us = {report.time_us - report.time_us % NEW_INTERVAL_US for report in self._reports}
        end_us = max(times_us, default=0) + READY_INTERVAL_US
        for until_us in [*sorted(times_us), end_us]:
            for link in self._site.links:
                while is_due(self.histories[link.key], checked_us[link.key], until_us):
                    checked_us[link.key] = self._check(link, checked_us[link.key], until_us)

    def _check(self, link: Link, checked_us: int, until_us: int) -> int:
        """Make a link's next check, and return the time that it is then checked up to."""
        history = self.histories[link.key]
        check = check_link(link, history, self._timelines[link.key], checked_us, until_us, self)
        if check.history is not history:
            self.histories[link.key] = check.history
            self._timelines[link.key] = self._timeline_of(link.key)
        if check.revisit_us is not None:
            self._decided_until_us = min(self._decided_until_us, check.revisit_us - 1)
        return check.checked_us

    def _decide(self, since_us: int, until_us: int) -> dict[str, Decision]:
        """Decide a period's reports, together with the reports before it that could be their rivals."""
        longest_trip_us = max((link.bound_us[1] for link in self._site.links), default=0)
        decisions = decide(self._pairs_between(since_us - longest_trip_us, until_us), self._timelines)
        reports = reports_between(self._reports, since_us, until_us)
        return {report.id: decisions.get(report.id, UNMATCHED) for report in reports}

    def _pairs_between(self, since_us: int, until_us: int) -> Iterator[Pair]:
        for later in reports_between(self._reports, since_us, until_us):
            for link in self._site.links_to(later.camera):
                yield from self._pairs_of(link, later)

    def _pairs_of(self, link: Link, later: Report) -> list[Pair]:
        version = self._timelines[link.key].at(later.time_us)
        candidates = candidates_among(self._by_camera[link.from_camera], link, version, later)
        return self._source.pairs_of(link, version, later, candidates)

    def _timeline_of(self, link: LinkKey) -> Timeline:
        scorer = self._first_versions[link].scorer
        return self.histories[link].timeline(scorer, lambda _: scorer.model)
