"""Detecting the vehicles in segments of video, in parallel and through the cache."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from resight.common.pool import run_jobs
from resight.common.progress import Progress
from resight.common.reports import Report
from resight.detection.health.faults import Fault, describe_faults
from resight.detection.playback import Segment
from resight.offline.cache import Detected, ReportCache
from resight.site.link_end import LinkEnd

log = logging.getLogger(__name__)

NEWEST_REPORTS = 1000  # of one camera, that self-training and discovery are given


def detect_all(
    segments: Sequence[Segment], cache: ReportCache, progress: Progress, processes: int | None = None
) -> tuple[list[Report], dict[str, list[Fault]]]:
    """Every segment's reports, without their crops, and each camera's faults, which are also logged.

    Afterwards the cache has all the reports, with their crops.
    """
    results: dict[Segment, Detected] = {}
    missing: list[Segment] = []
    for segment in segments:
        cached = cache.load_with_faults(segment)
        if cached is None:
            missing.append(segment)
        else:
            results[segment] = Detected(_without_crops(cached.reports), cached.faults)
    if len(missing) < len(segments):
        log.info(
            "%d of %d segments of video were detected before", len(segments) - len(missing), len(segments)
        )

    jobs = [partial(_detect, segment, cache) for segment in missing]
    detected = run_jobs(jobs, partial(_show_by_camera, missing, progress), processes)
    results.update(zip(missing, detected, strict=True))

    reports: list[Report] = []
    faults: dict[str, list[Fault]] = {}
    for segment in segments:
        reports += results[segment].reports
        faults.setdefault(segment.camera.id, []).extend(results[segment].faults)
    for camera, its_faults in faults.items():
        for warning in describe_faults(its_faults):
            log.warning("Camera %r: %s", camera, warning)
    return reports, faults


def last_reports(
    end: LinkEnd, until_us: int, segments: Sequence[Segment], cache: ReportCache
) -> list[Report]:
    """The newest detected reports at a link's end up to a time, with their crops and in time order."""

    def newest_first() -> Iterator[Report]:
        for segment in reversed(segments):
            if segment.camera.id == end.camera and segment.from_us < until_us:
                yield from sorted(cache.load(segment) or [], key=lambda report: -report.time_us)

    wanted = (report for report in newest_first() if report.time_us <= until_us and end.admits(report))
    return list(islice(wanted, NEWEST_REPORTS))[::-1]


def _detect(segment: Segment, cache: ReportCache, report_progress: Callable[[float], None]) -> Detected:
    reports: list[Report] = []
    length_us = segment.length_us()
    for tick in segment.ticks():
        reports += tick.reports
        report_progress(segment.length_us(tick.time_us) / length_us)
    faults = tick.faults()  # the last tick has them all
    cache.save(segment, reports, faults)
    return Detected(_without_crops(reports), faults)


def _show_by_camera(segments: Sequence[Segment], progress: Progress, shares: Sequence[float]) -> None:
    shares_by_camera = defaultdict(list)
    for segment, share in zip(segments, shares, strict=True):
        shares_by_camera[segment.camera.id].append(share)
    for camera, its_shares in shares_by_camera.items():
        progress(f"Detecting at {camera}", sum(its_shares) / len(its_shares))


def _without_crops(reports: Sequence[Report]) -> list[Report]:
    """A day's crops would not fit in memory, so only a job that scores them loads them."""
    return [replace(report, crops=()) for report in reports]
