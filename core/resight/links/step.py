"""The work of a link, which live and offline matching share: scoring a report, and checking the window."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from resight.appearance.cue import GalleryItem
from resight.appearance.gallery import LoadedReport
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion
from resight.common.directions import moves_towards
from resight.common.reports import Report
from resight.links.candidates import MAX_CANDIDATES, candidates_among, reports_of_camera
from resight.links.following import next_window
from resight.links.history import History, WindowState
from resight.links.sample import REPORTS_TO_READ, BestCandidate, Sample, take_sample
from resight.links.schedule import last_check_us, next_check_us
from resight.site import Link

KEPT_REPORTS = 2 * MAX_CANDIDATES  # whose templates stay in memory

Pass = tuple[int, str, float | None]  # a report's time in microseconds, its id and its heading in degrees


class LinkData(Protocol):
    """The reports and decisions that a window is checked against. Periods include both their ends."""

    def next_report_us(self, camera: str, after_us: int) -> int | None:
        """The time of a camera's first report after a time."""

    def passes(self, camera: str, since_us: int, until_us: int, newest: int | None = None) -> Sequence[Pass]:
        """A camera's reports in a period, in time order: all of them, or so many of the newest."""

    def best_candidates(self, link: Link, since_us: int, until_us: int) -> Mapping[str, BestCandidate]:
        """By id, the best candidate of each report that has one, at the link's second camera."""


class WindowUpdate(NamedTuple):
    """The result of one check of a link's window."""

    history: History
    checked_us: int  # the camera time that the link is now checked up to
    revisit_us: int | None = None  # the reports from this time on must be decided again before the next check


def score_report(
    link: Link, version: LinkVersion, later: Report, gallery: Sequence[GalleryItem]
) -> list[Pair]:
    """Score a report against its candidates. A candidate on which every cue abstains gives no pair."""
    link_key = link.key
    scorer_id = version.scorer.id
    scores = version.scorer.score(later, gallery)
    return [
        Pair(
            earlier=item.report.id,
            later=later.id,
            link=link_key,
            earlier_time_us=item.report.time_us,
            later_time_us=later.time_us,
            score=score.score,
            cohort_score=score.cohort_score,
            model=scorer_id,
        )
        for item, score in zip(gallery, scores, strict=True)
        if score.parts
    ]


def score_link(
    link: Link,
    version: LinkVersion,
    earlier: Sequence[Report],
    later: Sequence[Report],
    gallery_item: Callable[[Report], GalleryItem] | None = None,
) -> Iterator[Pair]:
    """Score reports that are in memory, in time order. Reports of other cameras are passed over.

    Calls that pass the same `gallery_cache()` as `gallery_item` share the earlier reports' templates.
    """
    gallery_item = gallery_item or gallery_cache()
    upstream = reports_of_camera(link.from_camera, earlier)
    for report in reports_of_camera(link.to_camera, later):
        candidates = candidates_among(upstream, link, version, report)
        yield from score_report(link, version, report, [gallery_item(candidate) for candidate in candidates])


def gallery_cache() -> Callable[[Report], GalleryItem]:
    """A function that gives a report's gallery item, and keeps the recent items with their templates."""
    return lru_cache(KEPT_REPORTS)(LoadedReport)


def update_window(
    link: Link, history: History, checked_us: int, until_us: int, data: LinkData
) -> WindowUpdate:
    """Make a link's next check, if that falls by `until_us`. A check with no new report is skipped.

    Call it again for as long as `schedule.is_due` says so.
    """
    next_report_us = data.next_report_us(link.to_camera, checked_us)
    now_us = None if next_report_us is None else next_check_us(history, next_report_us)
    if now_us is None or now_us > until_us:
        return WindowUpdate(history, last_check_us(history, until_us))

    current = history.timings[-1]
    window = next_window(link, current, _read_sample(link, current, now_us, data), now_us)
    if window is None:
        return WindowUpdate(history, now_us)
    revisit_us = None if window.decides_as(current) else window.from_us
    return WindowUpdate(history.with_window(window), now_us, revisit_us)


def _read_sample(link: Link, window: WindowState, until_us: int, data: LinkData) -> Sample:
    """A sample of the newest reports since the window took effect."""
    later = data.passes(link.to_camera, window.from_us, until_us, newest=REPORTS_TO_READ)
    since_us = later[0][0] if later else until_us
    earlier = data.passes(link.from_camera, since_us - link.bound_us[1], until_us)
    best_candidates = data.best_candidates(link, since_us, until_us)

    arrivals = [
        (time_us, best_candidates.get(id))
        for time_us, id, heading in later
        if moves_towards(heading, link.to_direction)
    ]
    departures_us = [
        time_us for time_us, _, heading in earlier if moves_towards(heading, link.from_direction)
    ]
    sample = take_sample(link, window.trusted, arrivals, departures_us)
    return sample._replace(is_whole=sample.is_whole and len(later) < REPORTS_TO_READ)
