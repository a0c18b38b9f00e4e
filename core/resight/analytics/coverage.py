"""Finding a camera's outages, and the share of an interval that it watched."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from resight.analytics.observations import Observations, Pass
from resight.common.arrays import Integers
from resight.common.spans import Span, covered_us, merge_spans

LATE_HEARTBEAT_US = 60_000_000  # a gateway is out if neither a heartbeat nor a report comes for longer
GRACE_US = 300_000_000  # before the first report and after the last, in which the road may just be empty

# When a gateway's silence counts as an outage, if no heartbeat says otherwise.
MIN_SILENCE_US = 120_000_000
MIN_MISSING_REPORTS = 15  # that it should have sent, going by its neighbours
MAX_SILENCE_US = 6 * 3_600_000_000  # no road that is worth a camera is empty for longer
TRAVEL_TIME_SAMPLE = 200  # reports of the camera, and of its neighbours, that give the usual travel time
SLOW_TRIP_RATIO = 1.5  # to the usual travel time


def coverage(outages: list[Span], interval: Span) -> float:
    """Return the share of the interval that lies outside the outages."""
    start_us, end_us = interval
    return round(1 - covered_us(outages, interval) / max(1, end_us - start_us), 3)


def outages(observations: Observations, camera: str) -> list[Span]:
    """Return the spans in which a camera was not watching.

    Ingest records what it has watched of a stream or a recording. A gateway's outages must be inferred.
    """
    if observations.site.cameras_by_id[camera].kind == "gateway":
        return _gateway_outages(observations, camera)
    return _gaps(observations.watched.get(camera, []), observations.span)


def _gateway_outages(observations: Observations, camera: str) -> list[Span]:
    start_us, end_us = observations.span
    watched = observations.watched.get(camera, [])
    report_times_us = [report.time_us for report in observations.passes[camera]]
    if not report_times_us and not watched:
        return [observations.span]

    spans = _missed_heartbeats(watched, report_times_us, end_us)
    for silence in _suspicious_silences(observations, camera, report_times_us):
        if not covered_us(watched, silence):
            spans.append(silence)

    first_known_us, last_known_us = observations.extent
    if start_us < first_known_us - GRACE_US:
        spans.append((start_us, first_known_us - GRACE_US))
    if last_known_us + GRACE_US < end_us:
        spans.append((last_known_us + GRACE_US, end_us))
    return merge_spans(spans)


def _gaps(watched: Sequence[Span], within: Span) -> list[Span]:
    """Return the gaps between the watched spans, and any between them and the ends of `within`."""
    gap_start_us, end_us = within
    gaps = []
    for watched_start_us, watched_end_us in watched:
        if gap_start_us < watched_start_us:
            gaps.append((gap_start_us, watched_start_us))
        gap_start_us = watched_end_us
    if gap_start_us < end_us:
        gaps.append((gap_start_us, end_us))
    return gaps


def _missed_heartbeats(watched: Sequence[Span], report_times_us: list[int], end_us: int) -> list[Span]:
    """Return the long spans, after a gateway's first heartbeat, that have no heartbeat and no report."""
    if not watched:
        return []
    first_heartbeat_us, _ = watched[0]
    missed = []
    for gap_start_us, gap_end_us in _gaps(watched, (first_heartbeat_us, end_us)):
        # A report shows that the gateway was watching, even if its heartbeats were lost.
        in_gap = slice(bisect_left(report_times_us, gap_start_us), bisect_left(report_times_us, gap_end_us))
        for from_us, until_us in pairwise([gap_start_us, *report_times_us[in_gap], gap_end_us]):
            if until_us - from_us > LATE_HEARTBEAT_US:
                missed.append((from_us, until_us))
    return missed


def _suspicious_silences(observations: Observations, camera: str, report_times_us: list[int]) -> list[Span]:
    """Return the silences between a camera's reports that an empty road does not explain.

    An empty road is empty at the linked cameras too, so a long silence is suspicious if they saw traffic.
    """
    neighbour_reports = _neighbour_reports(observations, camera)
    neighbour_times_us = np.sort([report.time_us for report in neighbour_reports])
    sample = [*observations.passes[camera][:TRAVEL_TIME_SAMPLE], *neighbour_reports[:TRAVEL_TIME_SAMPLE]]
    slow_trip_us = SLOW_TRIP_RATIO * _median_travel_us(observations, sample)

    start_us, end_us = observations.span
    silence_starts_us = np.array([start_us, *report_times_us])
    silence_ends_us = np.array([*report_times_us, end_us])
    lengths_us = silence_ends_us - silence_starts_us
    # The start of a jam makes a silence too, but a shorter one than this.
    is_long = lengths_us > max(MIN_SILENCE_US, 2 * slow_trip_us)

    def count_neighbour_reports(margin_us: float) -> Integers:
        before_start = np.searchsorted(neighbour_times_us, silence_starts_us + margin_us)
        before_end = np.searchsorted(neighbour_times_us, silence_ends_us - margin_us)
        return np.asarray(before_end - before_start)

    # The share of its neighbours' traffic that this camera sees while it is working.
    traffic_share = 1.0
    if report_times_us:
        neighbour_count = count_neighbour_reports(margin_us=0)[~is_long].sum()
        traffic_share = min(len(report_times_us) / max(1, neighbour_count), 1)

    # Near the ends of a silence, the neighbours see vehicles that this camera saw before it, or sees after.
    missing_reports = count_neighbour_reports(margin_us=slow_trip_us) * traffic_share
    is_suspicious = (is_long & (missing_reports >= MIN_MISSING_REPORTS)) | (lengths_us > MAX_SILENCE_US)
    return [
        (int(silence_starts_us[index]), int(silence_ends_us[index]))
        for index in np.flatnonzero(is_suspicious)
    ]


def _neighbour_reports(observations: Observations, camera: str) -> list[Pass]:
    """Return the reports of the cameras that are linked to this one, in either direction."""
    linked_cameras: set[str] = set()
    for link in observations.site.links:
        if camera in link.key:
            linked_cameras.update(link.key)
    reports: list[Pass] = []
    for neighbour in linked_cameras - {camera}:
        reports.extend(observations.passes.get(neighbour, []))
    return reports


def _median_travel_us(observations: Observations, reports: list[Pass]) -> float:
    """Return the median time since these reports' matches at earlier cameras, or 0 if none has one."""
    travel_times_us = []
    for report in reports:
        if earlier := observations.predecessor(report):
            travel_times_us.append(report.time_us - earlier.time_us)
    return float(np.median(travel_times_us)) if travel_times_us else 0.0
