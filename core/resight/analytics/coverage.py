"""Finding a camera's outages, and the share of an interval that it watched."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from resight.analytics.network import linked_cameras
from resight.analytics.observations import Observations
from resight.common.arrays import Integers
from resight.common.spans import Span, covered_us, enclosing_span, merge_spans

LATE_HEARTBEAT_US = 60_000_000  # a gateway is out if neither a heartbeat nor a report comes for longer
GRACE_US = 300_000_000  # before the first report and after the last, in which the road may just be empty

# When a gateway's silence counts as an outage, if no heartbeat says otherwise.
MIN_SILENCE_US = 120_000_000
MIN_MISSING_REPORTS = 15  # that it should have sent, going by its neighbours
MAX_SILENCE_US = 6 * 3_600_000_000  # no road that is worth a camera is empty for longer
TRAVEL_TIME_SAMPLE = 200  # reports of the camera, and of each neighbour, that give the usual travel time
SLOW_TRIP_RATIO = 1.5  # to the usual travel time

# Traffic fades and builds up by degrees. So a long silence between two busy spells is an outage too.
MIN_SUDDEN_SILENCE_US = 1_200_000_000
BUSY_REPORTS = 15  # within a spell
BUSY_SPELL_US = 900_000_000

SILENCE_MARGIN_US = MAX_SILENCE_US + BUSY_SPELL_US  # around a period, enough to judge any silence in it


class CameraCoverage:
    """When one camera was watching, and when it was meant to be. Each share is of the filter's times."""

    def __init__(self, observations: Observations, camera: str) -> None:
        self._filter = observations.filter
        self._outages = _Gaps(_outages(observations, camera))
        self._unsurveyed = _Gaps(_unsurveyed(observations, camera))

    def watched(self, interval: Span) -> float:
        """Return the share of the interval that the camera watched."""
        return self.watched_in(self._filter.spans(interval))

    def surveyed(self, interval: Span) -> float:
        """Return the share of the interval that is part of the survey. For a live camera, all of it is."""
        return self.surveyed_in(self._filter.spans(interval))

    def watched_in(self, spans: Sequence[Span]) -> float:
        return self._outages.share_outside(spans)

    def surveyed_in(self, spans: Sequence[Span]) -> float:
        return self._unsurveyed.share_outside(spans) if self._unsurveyed else 1


class _Gaps:
    """Spans that are in order and do not overlap, with running totals that make a look-up quick."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._starts_us = [start_us for start_us, _ in spans]
        self._ends_us = [end_us for _, end_us in spans]
        self._totals_us = list(accumulate(end_us - start_us for start_us, end_us in spans))

    def __bool__(self) -> bool:
        return bool(self._starts_us)

    def share_outside(self, spans: Sequence[Span]) -> float:
        total_us = 0
        inside_us = 0
        for start_us, end_us in spans:
            total_us += end_us - start_us
            inside_us += self._total_before_us(end_us) - self._total_before_us(start_us)
        return round(1 - inside_us / total_us, 3) if total_us else 0

    def _total_before_us(self, time_us: int) -> int:
        last = bisect_right(self._starts_us, time_us) - 1
        return self._totals_us[last] - max(0, self._ends_us[last] - time_us) if last >= 0 else 0


def span_to_judge_silences(observations: Observations, period: Span) -> Span:
    """Return the span that must be observed to infer the gateways' outages in a period.

    A silence is judged as a whole, with the traffic on each side of it. So the span is wider than the
    observations' own if a gateway is silent in their margin before the period, or in that after it.
    """
    from_us, until_us = observations.span
    start_us, end_us = period
    widest_from_us = min(from_us, start_us - SILENCE_MARGIN_US)
    widest_until_us = max(until_us, end_us + SILENCE_MARGIN_US)
    gateways = [
        camera.id
        for camera in observations.site.cameras_of_kind("gateway")
        if camera.id in observations.passes.rows_by_camera
        and covered_us([observations.extents.get(camera.id, (0, 0))], (widest_from_us, widest_until_us))
    ]
    if any(_is_silent(observations, camera, (from_us + BUSY_SPELL_US, start_us)) for camera in gateways):
        from_us = widest_from_us
    if any(_is_silent(observations, camera, (end_us, until_us - BUSY_SPELL_US)) for camera in gateways):
        until_us = widest_until_us
    return from_us, until_us


def _is_silent(observations: Observations, camera: str, span: Span) -> bool:
    """Whether a gateway sent neither a report nor a heartbeat for the span."""
    has_reports = len(observations.passes.rows_within(camera, [span])) > 0
    return not has_reports and not covered_us(observations.watched.get(camera, []), span)


def _outages(observations: Observations, camera: str) -> list[Span]:
    """Return the spans in which a camera was not watching.

    Ingest records what it has watched of a stream or a recording. A gateway's outages must be inferred,
    and so must those of a camera that has left the site.
    """
    settings = observations.site.cameras_by_id.get(camera)
    if settings is None or settings.kind == "gateway":
        # Reports from a wrong clock are left out, so it counted nothing then, whatever its heartbeats say.
        return merge_spans([*_gateway_outages(observations, camera), *observations.mistimed.get(camera, ())])
    return _gaps(observations.watched.get(camera, []), observations.span)


def _unsurveyed(observations: Observations, camera: str) -> list[Span]:
    """Return the spans that a survey left out: those that no footage of this or a linked camera covers."""
    if _footage(observations, camera) is None:
        return []
    recorded: list[Span] = []
    for other in linked_cameras(observations.site, [camera]):
        recorded += _footage(observations, other) or []
    return _gaps(merge_spans(recorded), observations.span)


def _footage(observations: Observations, camera: str) -> Sequence[Span] | None:
    """Return the spans that a camera's part of a survey covers, or None if it is meant to watch always."""
    settings = observations.site.cameras_by_id.get(camera)
    if settings and settings.kind == "recording":
        return observations.watched.get(camera, [])
    if camera not in observations.uploaded or observations.watched.get(camera):
        return None
    # Only a break between its reports is a break in the survey. After the last one, it may have died.
    first_us, last_us = observations.extents.get(camera, (0, 0))
    outages = _gateway_outages(observations, camera)
    breaks = [(max(start_us, first_us), min(end_us, last_us)) for start_us, end_us in outages]
    return _gaps([(start_us, end_us) for start_us, end_us in breaks if start_us < end_us], observations.span)


def _gateway_outages(observations: Observations, camera: str) -> list[Span]:
    if camera not in observations.inferred_outages:
        observations.inferred_outages[camera] = _infer_outages(observations, camera)
    return observations.inferred_outages[camera]


def _infer_outages(observations: Observations, camera: str) -> list[Span]:
    start_us, end_us = observations.span
    watched = observations.watched.get(camera, [])
    report_times_us = observations.passes.times_us(camera)
    if not len(report_times_us) and not watched:
        return [observations.span]

    spans = _missed_heartbeats(watched, report_times_us, end_us)
    silences = _suspicious_silences(observations, camera, report_times_us)
    for silence in silences + _sudden_silences(report_times_us):
        if not covered_us(watched, silence):
            spans.append(silence)

    linked = linked_cameras(observations.site, [camera])
    extents = [observations.extents[other] for other in linked if other in observations.extents]
    first_known_us, last_known_us = enclosing_span(extents) or observations.span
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


def _missed_heartbeats(watched: Sequence[Span], report_times_us: Integers, end_us: int) -> list[Span]:
    """Return the long spans, after a gateway's first heartbeat, that have no heartbeat and no report."""
    if not watched:
        return []
    first_heartbeat_us, _ = watched[0]
    missed = []
    for gap_start_us, gap_end_us in _gaps(watched, (first_heartbeat_us, end_us)):
        # A report shows that the gateway was watching, even if its heartbeats were lost.
        first, end = report_times_us.searchsorted((gap_start_us, gap_end_us))
        signs_us = np.concatenate([[gap_start_us], report_times_us[first:end], [gap_end_us]])
        for index in np.flatnonzero(np.diff(signs_us) > LATE_HEARTBEAT_US):
            missed.append((int(signs_us[index]), int(signs_us[index + 1])))
    return missed


def _suspicious_silences(observations: Observations, camera: str, report_times_us: Integers) -> list[Span]:
    """Return the silences between a camera's reports that an empty road does not explain.

    An empty road is empty at the linked cameras too, so a long silence is suspicious if they saw traffic.
    """
    neighbour_times_us = _neighbour_times_us(observations, camera)
    slow_trip_us = SLOW_TRIP_RATIO * _median_travel_us(observations, camera)

    start_us, end_us = observations.span
    silence_starts_us = np.insert(report_times_us, 0, start_us)
    silence_ends_us = np.append(report_times_us, end_us)
    lengths_us = silence_ends_us - silence_starts_us
    # The start of a jam makes a silence too, but a shorter one than this.
    is_long = lengths_us > max(MIN_SILENCE_US, 2 * slow_trip_us)
    long_starts_us = silence_starts_us[is_long]
    long_ends_us = silence_ends_us[is_long]

    def count_neighbour_reports(from_us: ArrayLike, until_us: ArrayLike) -> Integers:
        times_us = neighbour_times_us
        return np.asarray(np.searchsorted(times_us, until_us) - np.searchsorted(times_us, from_us))

    # The share of its neighbours' traffic that this camera sees while it is working.
    traffic_share = 1.0
    if len(report_times_us):
        in_silences = count_neighbour_reports(long_starts_us, long_ends_us).sum()
        neighbour_count = int(count_neighbour_reports(start_us, end_us) - in_silences)
        traffic_share = min(len(report_times_us) / max(1, neighbour_count), 1)

    # Near the ends of a silence, the neighbours see vehicles that this camera saw before it, or sees after.
    seen_nearby = count_neighbour_reports(long_starts_us + slow_trip_us, long_ends_us - slow_trip_us)
    is_suspicious = lengths_us > MAX_SILENCE_US
    is_suspicious[is_long] |= seen_nearby * traffic_share >= MIN_MISSING_REPORTS
    return [
        (int(silence_starts_us[index]), int(silence_ends_us[index]))
        for index in np.flatnonzero(is_suspicious)
    ]


def _sudden_silences(report_times_us: Integers) -> list[Span]:
    """Return the long silences that begin and end in busy traffic, as when all gateways lose their power."""
    silences = []
    for index in 1 + np.flatnonzero(np.diff(report_times_us) > MIN_SUDDEN_SILENCE_US):
        if BUSY_REPORTS <= index <= len(report_times_us) - BUSY_REPORTS:
            start_us, end_us = report_times_us[index - 1 : index + 1].tolist()
            spell_before_us = start_us - report_times_us[index - BUSY_REPORTS]
            spell_after_us = report_times_us[index + BUSY_REPORTS - 1] - end_us
            if max(spell_before_us, spell_after_us) <= BUSY_SPELL_US:
                silences.append((start_us, end_us))
    return silences


def _neighbour_times_us(observations: Observations, camera: str) -> Integers:
    """Return the report times of the cameras that are linked to this one, in either direction, in order."""
    neighbours = [other for other in linked_cameras(observations.site, [camera]) if other != camera]
    times_us = [np.zeros(0, np.int64), *map(observations.passes.times_us, neighbours)]
    return np.sort(np.concatenate(times_us), kind="stable")  # which is quick on sorted runs


def _median_travel_us(observations: Observations, camera: str) -> float:
    """Return the median time of a sample of the trips to and from a camera, or 0 if it has none."""
    passes = observations.passes
    own_rows = passes.rows_by_camera[camera]
    travel_times_us = []
    for linked in linked_cameras(observations.site, [camera]):
        rows = passes.rows_by_camera.get(linked, slice(0))
        earlier = passes.earlier[rows][:TRAVEL_TIME_SAMPLE]
        is_trip = (
            earlier >= 0 if linked == camera else (own_rows.start <= earlier) & (earlier < own_rows.stop)
        )
        arrived_us = passes.time_us[rows][:TRAVEL_TIME_SAMPLE][is_trip]
        travel_times_us += (arrived_us - passes.time_us[earlier[is_trip]]).tolist()
    return float(np.median(travel_times_us)) if travel_times_us else 0.0
