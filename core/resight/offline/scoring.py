"""The pair scores of a survey, whose crops are in the report cache."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial

from resight.appearance.cameras import UNKNOWN_CAMERAS
from resight.appearance.gallery import LoadedReport
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion
from resight.common.errors import InputError
from resight.common.pool import run_jobs, show_mean
from resight.common.progress import Progress
from resight.common.reports import Report
from resight.detection.playback import Segment
from resight.links.scoring import KEPT_REPORTS, score_link
from resight.offline.cache import ReportCache
from resight.offline.pair_cache import PairCache
from resight.site import Link
from resight.site.link import LinkKey

KEPT_SEGMENTS = 8  # whose crops stay in memory while further pairs are scored


class SurveyScores:
    """Pair scores that are worked out ahead on all cores, and then handed to the replay.

    Ahead of time, a report is scored against the nearest reports in its link's whole bound. If those reach
    the limit on candidates, a learned window may hold older reports too. They are scored on request, as are
    the pairs of a camera that turns out to have an overlay.
    """

    def __init__(
        self, segments: Sequence[Segment], versions: Mapping[LinkKey, LinkVersion], cache: ReportCache
    ) -> None:
        self._segments = segments
        self._versions = versions
        self._cache = cache
        self._reports_of_segment = lru_cache(KEPT_SEGMENTS)(self._load_segment)
        self.pairs = PairCache(lru_cache(KEPT_REPORTS)(self._load_report))

    def score_ahead(self, links: Iterable[Link], progress: Progress, processes: int | None) -> None:
        jobs = [
            partial(
                _score_segment,
                link,
                self._versions[link.key],
                self._upstream(link, later),
                later,
                self._cache,
            )
            for link in links
            for later in self._segments
            if later.camera.id == link.to_camera
        ]
        for pairs in run_jobs(jobs, show_mean("Matching", progress), processes):
            self.pairs.keep(pairs, UNKNOWN_CAMERAS)

    def _upstream(self, link: Link, later: Segment) -> list[Segment]:
        """The first camera's segments in which the vehicles of a later segment can have set out."""
        earliest_us = later.from_us - link.bound_us[1]
        return [
            segment
            for segment in self._segments
            if segment.camera.id == link.from_camera
            and segment.until_us > earliest_us
            and segment.from_us < later.until_us
        ]

    def _load_report(self, report: Report) -> LoadedReport:
        """The report again, with its crops."""
        index = next(
            index
            for index, segment in enumerate(self._segments)
            if segment.camera.id == report.camera and segment.from_us <= report.time_us < segment.until_us
        )
        return LoadedReport(self._reports_of_segment(index)[report.id])

    def _load_segment(self, index: int) -> dict[str, Report]:
        return {report.id: report for report in _cached_reports(self._segments[index], self._cache)}


def _score_segment(
    link: Link,
    version: LinkVersion,
    earlier: Sequence[Segment],
    later: Segment,
    cache: ReportCache,
    report_progress: Callable[[float], None],
) -> list[Pair]:
    upstream = [report for segment in earlier for report in _cached_reports(segment, cache)]
    length_us = later.length_us()
    pairs: list[Pair] = []
    for pair in score_link(link, version, upstream, _cached_reports(later, cache)):
        is_next_report = not pairs or pair.later != pairs[-1].later
        if is_next_report:
            report_progress(later.length_us(pair.later_time_us) / length_us)
        pairs.append(pair)
    return pairs


def _cached_reports(segment: Segment, cache: ReportCache) -> list[Report]:
    reports = cache.load(segment)
    if reports is None:
        raise InputError("the cache folder was emptied during the run: run it again")
    return reports
