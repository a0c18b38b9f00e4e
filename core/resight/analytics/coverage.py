"""When a camera was not watching."""

from bisect import bisect_left
from itertools import islice, pairwise

import numpy as np

from resight.analytics.observations import Observations
from resight.common.spans import Span, covered_us, joined

MIN_SILENCE_US = 120_000_000
MIN_MISSING = 15  # reports that a silent gateway should have sent, going by its neighbours
LATE_HEARTBEAT_US = 60_000_000
MAX_SILENCE_US = 6 * 3_600_000_000  # no road that is worth a camera is empty for longer
GRACE_US = 300_000_000  # before the first report and after the last, in which the road may just be empty


def coverage(outages: list[Span], interval: Span) -> float:
    return round(1 - covered_us(outages, interval) / max(1, interval[1] - interval[0]), 3)


def outages(observations: Observations, camera: str) -> list[Span]:
    """Ingest knows what it has watched. A gateway is judged by its heartbeats, and by odd silences."""
    (start_us, end_us), watched = observations.span, observations.watched.get(camera, [])
    bounds = [time_us for span in watched for time_us in span]
    if observations.site.cameras_by_id[camera].kind != "gateway":
        return _between([min([start_us, *bounds]), *bounds, max([end_us, *bounds])])
    times_us = [one.time_us for one in observations.passes[camera]]
    if not times_us and not watched:
        return [observations.span]
    first_us, last_us = observations.extent
    unknown = [(start_us, first_us - GRACE_US), (last_us + GRACE_US, end_us)]
    # A report shows that it was watching, even if its heartbeats were lost.
    unheard = (
        piece
        for gap in _between([*bounds[1:], max([end_us, *bounds])])
        for piece in pairwise(
            [gap[0], *times_us[bisect_left(times_us, gap[0]) : bisect_left(times_us, gap[1])], gap[1]]
        )
        if piece[1] - piece[0] > LATE_HEARTBEAT_US
    )
    unvouched = (gap for gap in _odd_silences(observations, camera, times_us) if not covered_us(watched, gap))
    return joined([*unheard, *unvouched, *((start, end) for start, end in unknown if start < end)])


def _between(bounds: list[int]) -> list[Span]:
    return [(start, end) for start, end in zip(bounds[::2], bounds[1::2], strict=False) if start < end]


def _odd_silences(observations: Observations, camera: str, times_us: list[int]) -> list[Span]:
    """An empty road is empty at the next camera too. The start of a jam makes a shorter gap."""
    linked = {end for link in observations.site.links if camera in link.key for end in link.key} - {camera}
    neighbours = [one for other in linked for one in observations.passes.get(other, [])]
    others_us = np.sort([one.time_us for one in neighbours])
    chains = (
        list(islice(observations.chain_to(one), 2))
        for one in [*observations.passes[camera][:200], *neighbours[:200]]
    )
    travels_us = [chain[0].time_us - chain[1].time_us for chain in chains if len(chain) == 2]
    bounds = np.array([observations.span[0], *times_us, observations.span[1]])
    trip_us = 1.5 * np.median(travels_us or [0])
    long = np.diff(bounds) > max(MIN_SILENCE_US, 2 * trip_us)
    passed = np.diff(np.searchsorted(others_us, bounds))
    ratio = len(times_us) / max(1, passed[~long].sum()) if times_us else 1
    # At the ends of a silence, the neighbours still see what this camera saw before it, or sees after.
    meanwhile = np.searchsorted(others_us, bounds[1:] - trip_us) - np.searchsorted(
        others_us, bounds[:-1] + trip_us
    )
    missed = meanwhile * min(ratio, 1)
    odd = np.flatnonzero(long & (missed >= MIN_MISSING) | (np.diff(bounds) > MAX_SILENCE_US))
    return [(int(bounds[index]), int(bounds[index + 1])) for index in odd]
