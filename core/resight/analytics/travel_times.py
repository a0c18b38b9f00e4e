"""Measuring how long a link or a route takes, in intervals by time of arrival."""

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
from resight.common.arrays import Integers
from resight.common.directions import moves_towards
from resight.common.spans import Span
from resight.common.times import to_datetime
from resight.site import Link
from resight.site.link import LinkKey, to_speed_kmh

MIN_COUNT = 5  # trips, to give a travel time
MIN_COVERAGE = 0.8

# If many trips are near a link's bound, others are probably beyond it and were never compared.
NEAR_BOUND_MARGIN = 0.08  # as a share of the bound
NEAR_BOUND_SHARE = 0.15  # of the trips
NEAR_BOUND_COUNT = 3

# Matching has collapsed if the matches are under this share of the usual, and too few to be chance.
COLLAPSE_SHARE = 0.5
COLLAPSE_STANDARD_DEVIATIONS = 2.5
# The match rate that a route can reach is a high quantile of its rates over runs of reports.
RUN_REPORTS = 40
BEST_RATE_QUANTILE = 0.95

Reason = Literal["camera_outage", "near_window_bound", "matching_collapsed", "too_few_samples"]


class Figures(BaseModel):
    """The travel times of the trips that ended in one interval."""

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
    """The travel times of a link or a route over a period, in all and by interval."""

    cameras: list[str] = Field(examples=[["north", "south"]])
    length_m: float | None
    summary: Figures
    intervals: list[Figures]


def travel_times(
    observations: Observations, cameras: Sequence[str], period: Span, intervals: Sequence[Span]
) -> TravelTimes:
    """Measure the trips that went past all these cameras, over the whole period and in each interval."""
    route = _Route(observations, cameras)
    return TravelTimes(
        cameras=list(cameras),
        length_m=route.length_m,
        summary=route.figures(period, is_summary=True),
        intervals=[route.figures(interval, is_summary=False) for interval in intervals],
    )


def has_collapsed(matched: int, reports: int, usual_rate: float) -> bool:
    """Whether far fewer of the reports were matched than the usual match rate would give."""
    expected = usual_rate * reports
    is_beyond_chance = matched < expected - COLLAPSE_STANDARD_DEVIATIONS * math.sqrt(expected)
    return matched < COLLAPSE_SHARE * expected and is_beyond_chance


class _Route:
    """The trips from a route's first camera to its last, including those that a camera between missed."""

    def __init__(self, observations: Observations, cameras: Sequence[str]) -> None:
        links = route_links(observations.site, cameras)
        self.length_m = _total_length_m(links)
        self._links_by_key = observations.site.links_by_key
        self._span = observations.span
        self._outages = [outages(observations, camera) for camera in cameras]

        last_reports = [
            report
            for report in observations.passes[cameras[-1]]
            if moves_towards(report.heading_deg, links[-1].to_direction)
        ]
        self._report_times_us = np.array([report.time_us for report in last_reports], np.int64)

        # These arrays have an entry for each trip, in order of arrival.
        trips = _find_trips(observations, cameras, last_reports)
        self._arrived_us = np.array([trip[-1].time_us for trip in trips], np.int64)
        self._travel_s = np.array([(trip[-1].time_us - trip[0].time_us) / 1e6 for trip in trips])
        departed_s = self._arrived_us / 1e6 - self._travel_s
        self._stopped = stopped(departed_s, self._travel_s)
        self._near_bound = np.array([self._is_near_bound(trip) for trip in trips], bool)

        self._usual_travel_us = round(1e6 * np.median(self._travel_s)) if trips else 0
        known_rate = math.prod(observations.usual_match_rates.get(link.key, 0) for link in links)
        self._usual_match_rate = max(known_rate, self._best_match_rate())

    def figures(self, interval: Span, is_summary: bool) -> Figures:
        """Return the figures of the trips that arrived in an interval. A summary tolerates outages."""
        start_us, end_us = interval
        trips = _slice_within(self._arrived_us, interval)
        matched = len(self._arrived_us[trips])
        reports = len(self._report_times_us[_slice_within(self._report_times_us, interval)])
        travel_s = self._travel_s[trips][~self._stopped[trips]]
        watched_share = self._coverage(interval)
        has_too_few = len(travel_s) < MIN_COUNT

        reason: Reason | None = None
        if watched_share < MIN_COVERAGE and (not is_summary or has_too_few):
            reason = "camera_outage"
        elif self._near_bound[trips].sum() >= max(NEAR_BOUND_COUNT, NEAR_BOUND_SHARE * len(travel_s)):
            reason = "near_window_bound"
        elif has_collapsed(matched, reports, self._usual_match_rate * watched_share):
            reason = "matching_collapsed"  # the few that still match may be the few that were quick
        elif has_too_few:
            reason = "too_few_samples"

        figures = Figures(
            start=to_datetime(start_us),
            end=to_datetime(end_us),
            count=len(travel_s),
            stopped=matched - len(travel_s),
            reports=reports,
            match_rate=round(matched / reports, 3) if reports else None,
            coverage=watched_share,
            unknown=reason,
        )
        if reason is None:
            quantiles_s = np.quantile(travel_s, (0.5, 0.85, 0.95)).round(2).tolist()
            figures.median_s, figures.p85_s, figures.p95_s = quantiles_s
            if self.length_m:
                figures.speed_kmh = to_speed_kmh(self.length_m, float(np.median(travel_s)))
        return figures

    def _coverage(self, interval: Span) -> float:
        """Return the lowest coverage of any camera, each over the time when these trips would have passed it.

        The cameras are taken to be evenly spaced in travel time.
        """
        arrivals_start_us, arrivals_end_us = interval
        observed_from_us, _ = self._span
        link_count = len(self._outages) - 1
        shares = []
        for links_to_go, camera_outages in enumerate(reversed(self._outages)):
            time_to_go_us = self._usual_travel_us * links_to_go // link_count
            start_us = max(observed_from_us, arrivals_start_us - time_to_go_us)
            end_us = max(start_us + 1, arrivals_end_us - time_to_go_us)
            shares.append(coverage(camera_outages, (start_us, end_us)))
        return min(shares)

    def _is_near_bound(self, trip: list[Pass]) -> bool:
        """Whether any leg of the trip took nearly the shortest or the longest time that its link allows."""
        for earlier, later in pairwise(trip):
            shortest_us, longest_us = self._links_by_key[earlier.camera, later.camera].bound_us
            upper_margin_us = NEAR_BOUND_MARGIN * (longest_us - shortest_us)
            lower_margin_us = min(upper_margin_us, NEAR_BOUND_MARGIN * shortest_us)
            travel_us = later.time_us - earlier.time_us
            if travel_us < shortest_us + lower_margin_us or travel_us > longest_us - upper_margin_us:
                return True
        return False

    def _best_match_rate(self) -> float:
        """Return nearly the best match rate of any run of reports, or 0 if there is no whole run."""
        run_starts_us = self._report_times_us[::RUN_REPORTS]
        matched_by_run = np.diff(np.searchsorted(self._arrived_us, run_starts_us))
        if not len(matched_by_run):
            return 0
        return float(np.quantile(matched_by_run / RUN_REPORTS, BEST_RATE_QUANTILE))


def _total_length_m(links: Sequence[Link]) -> float | None:
    """Return the length of a route, or None if any of its links has none."""
    lengths_m = [link.length_m for link in links if link.length_m]
    return sum(lengths_m) if len(lengths_m) == len(links) else None


def _slice_within(sorted_times_us: Integers, interval: Span) -> slice:
    first_index, end_index = np.searchsorted(sorted_times_us, interval)
    return slice(first_index, end_index)


def _find_trips(
    observations: Observations, cameras: Sequence[str], last_reports: Sequence[Pass]
) -> list[list[Pass]]:
    """Return the trips along the whole route that end in these reports."""
    site = observations.site
    bridged = {link.key: bridged_cameras(site, link) for link in site.links if link.to_camera in cameras}
    trips = []
    for last in last_reports:
        if trip := _trip_to(last, observations, cameras, bridged):
            trips.append(trip)
    return trips


def _trip_to(
    last: Pass, observations: Observations, cameras: Sequence[str], bridged: Mapping[LinkKey, tuple[str, ...]]
) -> list[Pass] | None:
    """Follow a report's matches back to the route's first camera, or return None if they leave the route.

    A camera may be skipped only by a link that bridges it, and not by another road.
    """
    trip = [last]
    remaining = tuple(cameras[:-1])
    for later, earlier in pairwise(observations.chain_to(last)):
        if earlier.camera == remaining[-1]:
            passed: tuple[str, ...] = (earlier.camera,)
        else:
            passed = (earlier.camera, *bridged[earlier.camera, later.camera])
        if remaining[-len(passed) :] != passed:
            return None
        trip.insert(0, earlier)
        remaining = remaining[: -len(passed)]
        if not remaining:
            return trip
    return None
