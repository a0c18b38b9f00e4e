"""A whole survey: detecting each stretch of each recording, then matching them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from resight.association.assignment import Decision
from resight.association.claims import Pair
from resight.association.rules import Rules
from resight.common.errors import InputError
from resight.common.pool import run_jobs
from resight.common.progress import Progress
from resight.common.reports import Report
from resight.detection.playback import Recording, Stretch
from resight.links.history import History
from resight.links.step import score_link
from resight.offline.cache import ReportCache
from resight.offline.replay import Replay
from resight.site import Link, Site
from resight.site.link import LinkKey

log = logging.getLogger(__name__)


class Survey(NamedTuple):
    reports: list[Report]  # in time order, and without their crops
    decisions: dict[str, Decision]
    histories: dict[LinkKey, History]


def run_survey(
    site: Site,
    recordings: Sequence[Recording],
    rules: Mapping[LinkKey, Rules],
    cache: ReportCache,
    progress: Progress,
) -> Survey:
    stretches = [stretch for recording in recordings for stretch in recording.stretches()]
    reports = sorted(detect_all(stretches, cache, progress), key=lambda report: (report.time_us, report.id))
    jobs = [
        partial(_score, link, _upstream(link, later, stretches), later, rules[link.key], cache)
        for link in site.links
        for later in stretches
        if later.camera.id == link.to_camera
    ]
    scored = run_jobs(jobs, lambda shares: progress("Matching", sum(shares) / len(shares)))
    replay = Replay(site.links, rules, reports, [pair for pairs in scored for pair in pairs])
    return Survey(reports, replay.decisions(), replay.histories)


def detect_all(stretches: Sequence[Stretch], cache: ReportCache, progress: Progress) -> list[Report]:
    reports, missing = list[Report](), list[Stretch]()
    for stretch in stretches:
        if (kept := cache.load(stretch)) is None:
            missing.append(stretch)
        reports += _without_crops(kept or [])
    if len(missing) < len(stretches):
        log.info(
            "%d of %d stretches of video were detected before", len(stretches) - len(missing), len(stretches)
        )

    def show(shares: Sequence[float]) -> None:
        for camera in dict.fromkeys(stretch.camera.id for stretch in missing):
            own = [
                share for stretch, share in zip(missing, shares, strict=True) if stretch.camera.id == camera
            ]
            progress(f"Detecting at {camera}", sum(own) / len(own))

    found = run_jobs([partial(_detect, stretch, cache) for stretch in missing], show)
    return reports + [report for own in found for report in own]


def _detect(stretch: Stretch, cache: ReportCache, tell: Callable[[float], None]) -> list[Report]:
    reports, length_us = [], stretch.length_us()
    for tick in stretch.ticks():
        reports += tick.reports
        tell(stretch.length_us(tick.time_us) / length_us)
    cache.save(stretch, reports)
    return _without_crops(reports)


def _without_crops(reports: Sequence[Report]) -> list[Report]:
    """A day's crops would not fit in memory, so only a job that scores them loads them."""
    return [replace(report, crops=()) for report in reports]


def _upstream(link: Link, later: Stretch, stretches: Sequence[Stretch]) -> list[Stretch]:
    first_us = later.from_us - link.bound_us[1]
    own = (stretch for stretch in stretches if stretch.camera.id == link.from_camera)
    return [stretch for stretch in own if stretch.until_us > first_us and stretch.from_us < later.until_us]


def _score(
    link: Link,
    earlier: Sequence[Stretch],
    later: Stretch,
    rules: Rules,
    cache: ReportCache,
    tell: Callable[[float], None],
) -> list[Pair]:
    loaded = [cache.load(stretch) for stretch in (later, *earlier)]
    if None in loaded:
        raise InputError("the cache folder was emptied during the run: run it again")
    downstream, *upstream = (reports or [] for reports in loaded)
    pairs, length_us = list[Pair](), later.length_us()
    for pair in score_link(link, [report for own in upstream for report in own], downstream, rules):
        if not pairs or pair.later != pairs[-1].later:
            tell(later.length_us(pair.later_time_us) / length_us)
        pairs.append(pair)
    return pairs
