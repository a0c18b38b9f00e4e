"""A whole survey: detecting each stretch of each recording, then matching them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from resight.association.assignment import Decision
from resight.association.link_version import LinkVersion
from resight.common.pool import run_jobs
from resight.common.progress import Progress
from resight.common.reports import Report
from resight.detection.playback import Recording, Segment
from resight.links.history import History
from resight.offline.cache import ReportCache
from resight.offline.replay import Replay
from resight.offline.scoring import SurveyScores
from resight.site import Site
from resight.site.link import LinkKey

log = logging.getLogger(__name__)


class Survey(NamedTuple):
    reports: list[Report]  # in time order, and without their crops
    decisions: dict[str, Decision]
    histories: dict[LinkKey, History]


def run_survey(
    site: Site,
    recordings: Sequence[Recording],
    rules: Mapping[LinkKey, LinkVersion],
    cache: ReportCache,
    progress: Progress,
) -> Survey:
    segments = [segment for recording in recordings for segment in recording.segments()]
    reports = sorted(detect_all(segments, cache, progress), key=lambda report: (report.time_us, report.id))
    scores = SurveyScores(segments, rules, cache)
    scores.score_ahead(site.links, progress, None)
    replay = Replay(site, rules, reports, scores.pairs_of)
    return Survey(reports, replay.decisions(), replay.histories)


def detect_all(segments: Sequence[Segment], cache: ReportCache, progress: Progress) -> list[Report]:
    reports, missing = list[Report](), list[Segment]()
    for segment in segments:
        if (kept := cache.load(segment)) is None:
            missing.append(segment)
        reports += _without_crops(kept or [])
    if len(missing) < len(segments):
        log.info(
            "%d of %d stretches of video were detected before", len(segments) - len(missing), len(segments)
        )

    def show(shares: Sequence[float]) -> None:
        for camera in dict.fromkeys(segment.camera.id for segment in missing):
            own = [
                share for segment, share in zip(missing, shares, strict=True) if segment.camera.id == camera
            ]
            progress(f"Detecting at {camera}", sum(own) / len(own))

    found = run_jobs([partial(_detect, segment, cache) for segment in missing], show)
    return reports + [report for own in found for report in own]


def _detect(segment: Segment, cache: ReportCache, tell: Callable[[float], None]) -> list[Report]:
    reports, length_us = [], segment.length_us()
    for tick in segment.ticks():
        reports += tick.reports
        tell(segment.length_us(tick.time_us) / length_us)
    cache.save(segment, reports)
    return _without_crops(reports)


def _without_crops(reports: Sequence[Report]) -> list[Report]:
    """A day's crops would not fit in memory, so only a job that scores them loads them."""
    return [replace(report, crops=()) for report in reports]
