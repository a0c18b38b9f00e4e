"""How long a link or a route takes, in intervals by time of arrival."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from resight.analytics.coverage import coverage, outages
from resight.analytics.network import bridged_cameras, route_links
from resight.analytics.observations import Observations, Pass
from resight.analytics.stops import stopped
from resight.common.arrays import Flags
from resight.common.directions import heads
from resight.common.spans import Span
from resight.common.times import to_datetime
from resight.site.link import LinkKey

MIN_COUNT = 5
MIN_COVERAGE = 0.8
NEAR_BOUND = 0.08  # of the bound
CROWDED_SHARE, CROWDED_COUNT = 0.15, 3
COLLAPSE = 0.5  # of the usual match rate

Reason = Literal["camera_outage", "near_window_bound", "matching_collapsed", "too_few_samples"]


class Figures(BaseModel):
    start: datetime
    end: datetime
    count: int = Field(description="Matched trips that ended in it, less those that stopped", examples=[48])
    stopped: int = Field(description="Trips left out, as the vehicle stopped on the way", examples=[2])
    reports: int = Field(description="At the last camera", examples=[61])
    match_rate: float | None = Field(description="All matched trips, over `reports`", examples=[0.82])
    coverage: float = Field(
        description="The share of it that the least watchful camera watched", examples=[1]
    )
    unknown: Reason | None = Field(description="Why the figures below are null, if they are")
    median_s: float | None = Field(None, examples=[42.5])
    p85_s: float | None = Field(None, examples=[54.1])
    p95_s: float | None = Field(None, examples=[63.0])
    speed_kmh: float | None = Field(
        None, description="At the median, if the links have lengths", examples=[50.8]
    )


class TravelTimes(BaseModel):
    cameras: list[str] = Field(examples=[["north", "south"]])
    length_m: float | None
    summary: Figures
    intervals: list[Figures]


def travel_times(
    observations: Observations, cameras: Sequence[str], period: Span, intervals: Sequence[Span]
) -> TravelTimes:
    route = _Route(observations, cameras)
    return TravelTimes(
        cameras=list(cameras),
        length_m=route.length_m,
        summary=route.figures(period, whole=True),
        intervals=[route.figures(interval, whole=False) for interval in intervals],
    )


class _Route:
    """The vehicles that went from its first camera to its last, missed on the way or not."""

    def __init__(self, observations: Observations, cameras: Sequence[str]) -> None:
        links, self._links = route_links(observations.site, cameras), observations.site.links_by_key
        lengths_m = [link.length_m for link in links if link.length_m]
        self.length_m = sum(lengths_m) if len(lengths_m) == len(links) else None
        bridged = {
            link.key: bridged_cameras(observations.site, link)
            for link in observations.site.links
            if link.to_camera in cameras
        }
        ending = [
            one for one in observations.passes[cameras[-1]] if heads(one.heading_deg, links[-1].to_direction)
        ]
        trips = [trip for last in ending if (trip := _trip_to(last, observations, cameras, bridged))]
        self._reports_us = np.array([one.time_us for one in ending], np.int64)
        self._arrived_us = np.array([trip[-1].time_us for trip in trips], np.int64)
        self._travel_s = np.array([(trip[-1].time_us - trip[0].time_us) / 1e6 for trip in trips])
        self._stopped = stopped(self._arrived_us / 1e6 - self._travel_s, self._travel_s)
        self._near_bound: Flags = np.array(
            [any(map(self._is_near_bound, pairwise(trip))) for trip in trips], bool
        )
        self._outages = [outages(observations, camera) for camera in cameras]
        self._usual_us = round(1e6 * np.median(self._travel_s)) if trips else 0
        known_rate = math.prod(observations.usual_match_rates.get(link.key, 0) for link in links)
        self._span, self._usual_rate = observations.span, max(known_rate, self._best_match_rate())

    def figures(self, interval: Span, whole: bool) -> Figures:
        own = slice(*np.searchsorted(self._arrived_us, interval))
        reports = int(np.diff(np.searchsorted(self._reports_us, interval))[0])
        travel_s, matched = self._travel_s[own][~self._stopped[own]], int(own.stop - own.start)
        watched, near_bound = self._coverage(interval), self._near_bound[own].sum()
        reason: Reason | None = None
        if watched < MIN_COVERAGE and (not whole or len(travel_s) < MIN_COUNT):
            reason = "camera_outage"
        elif near_bound >= max(CROWDED_COUNT, CROWDED_SHARE * len(travel_s)):
            reason = "near_window_bound"
        elif has_collapsed(matched, reports, self._usual_rate * watched):
            reason = "matching_collapsed"  # the few that still match may be the few that were quick
        elif len(travel_s) < MIN_COUNT:
            reason = "too_few_samples"
        figures = Figures(
            start=to_datetime(interval[0]),
            end=to_datetime(interval[1]),
            count=len(travel_s),
            stopped=matched - len(travel_s),
            reports=reports,
            match_rate=round(matched / reports, 3) if reports else None,
            coverage=watched,
            unknown=reason,
        )
        if not reason:
            figures.median_s, figures.p85_s, figures.p95_s = (
                np.quantile(travel_s, (0.5, 0.85, 0.95)).round(2).tolist()
            )
            figures.speed_kmh = self.length_m and round(3.6 * self.length_m / float(np.median(travel_s)), 1)
        return figures

    def _coverage(self, interval: Span) -> float:
        """Each camera over the time at which these vehicles would have passed it."""
        shares = []
        for index, own in enumerate(self._outages[::-1]):
            before_us = self._usual_us * index // (len(self._outages) - 1)
            start_us = max(self._span[0], interval[0] - before_us)
            shares.append(coverage(own, (start_us, max(start_us + 1, interval[1] - before_us))))
        return min(shares)

    def _is_near_bound(self, leg: tuple[Pass, Pass]) -> bool:
        """Where many are this near the window's bound, others are beyond it and were never compared."""
        shortest_us, longest_us = self._links[leg[0].camera, leg[1].camera].bound_us
        margin_us = NEAR_BOUND * (longest_us - shortest_us)
        travel_us = leg[1].time_us - leg[0].time_us
        return travel_us > longest_us - margin_us or travel_us < shortest_us + min(
            margin_us, NEAR_BOUND * shortest_us
        )

    def _best_match_rate(self) -> float:
        """Nearly the best, over runs of 40 reports."""
        matched = np.diff(np.searchsorted(self._arrived_us, self._reports_us[::40]))
        return float(np.quantile(matched / 40, 0.95)) if len(matched) else 0


def has_collapsed(matched: int, reports: int, usual_rate: float) -> bool:
    expected = usual_rate * reports
    return matched < COLLAPSE * expected and matched < expected - 2.5 * math.sqrt(expected)


def _trip_to(
    last: Pass, observations: Observations, cameras: Sequence[str], bridged: Mapping[LinkKey, tuple[str, ...]]
) -> list[Pass] | None:
    """A camera may be passed over only by a link that bridges it, and not by another road."""
    trip, remaining = [last], tuple(cameras[:-1])
    for later, earlier in pairwise(observations.chain_to(last)):
        ways = (earlier.camera,), (earlier.camera, *bridged[earlier.camera, later.camera])
        if not (way := next((way for way in ways if remaining[-len(way) :] == way), None)):
            return None
        trip, remaining = [earlier, *trip], remaining[: -len(way)]
        if not remaining:
            return trip
    return None
