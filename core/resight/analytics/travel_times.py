"""Measuring how long a link or a route takes, in intervals by time of arrival."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from resight.analytics.collapse import COLLAPSE_SHARE, Matched, best_rate, has_collapsed
from resight.analytics.coverage import CameraCoverage
from resight.analytics.network import bridged_route, route_links
from resight.analytics.observations import Observations
from resight.analytics.passes import indices_within
from resight.analytics.stops import stopped
from resight.analytics.trips import Arrivals, find_arrivals
from resight.common.arrays import Floats, Integers
from resight.common.spans import Span
from resight.common.times import to_datetime
from resight.site import Link
from resight.site.link import to_speed_kmh

MIN_COUNT = 5  # trips, to give a travel time
MIN_COVERAGE = 0.8

# If many trips are near a link's bound, others are probably beyond it and were never compared.
NEAR_BOUND_SHARE = 0.15  # of the trips
NEAR_BOUND_COUNT = 3

Reason = Literal[
    "not_surveyed", "camera_outage", "near_window_bound", "matching_collapsed", "too_few_samples", "bridge"
]


class ClassFigures(BaseModel):
    """The travel times of one class of vehicle. They are null if there are too few, or if all are unknown."""

    count: int = Field(examples=[40])
    median_s: float | None = Field(None, examples=[42.5])
    p85_s: float | None = Field(None, examples=[54.1])
    p95_s: float | None = Field(None, examples=[63.0])


class Figures(BaseModel):
    """The travel times of the trips that ended in one interval."""

    start: datetime
    end: datetime
    count: int = Field(description="Matched trips that ended in it, less those that stopped", examples=[48])
    stopped: int = Field(description="Trips left out, as the vehicle stopped on the way", examples=[2])
    reports: int = Field(description="At the last camera, less those that wait to be matched", examples=[61])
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
    surveyed: float = Field(description="The share of it that was recorded; 1 if live", examples=[1])
    by_class: dict[str, ClassFigures]


class TravelTimes(BaseModel):
    """The travel times of a link or a route over a period, in all and by interval."""

    cameras: list[str] = Field(examples=[["north", "south"]])
    length_m: float | None
    route: list[str] | None = Field(
        description="Of a bridging link, the cameras of the route that has its traffic", examples=[None]
    )
    summary: Figures
    intervals: list[Figures]


class Trips(NamedTuple):
    """Some trips along a route, in order of arrival."""

    arrived_us: Integers
    travel_s: Floats


def travel_times(
    observations: Observations, cameras: Sequence[str], period: Span, intervals: Sequence[Span]
) -> TravelTimes:
    """Measure the trips that went past all these cameras, over the whole period and in each interval."""
    route = Route(observations, cameras)
    return TravelTimes(
        cameras=list(cameras),
        length_m=route.length_m,
        route=route.bridged_route,
        summary=route.figures(period, is_summary=True),
        intervals=[route.figures(interval, is_summary=False) for interval in intervals],
    )


class Route:
    """The trips from a route's first camera to its last, including those that a camera between missed."""

    def __init__(self, observations: Observations, cameras: Sequence[str]) -> None:
        site = observations.site
        links = route_links(site, cameras)
        self.length_m = _total_length_m(links)
        self.bridged_route = bridged_route(site, links[0]) if len(links) == 1 else None
        self._filter = observations.filter
        self._span = observations.span
        self._class_names = observations.passes.class_names
        self._coverages = [CameraCoverage(observations, camera) for camera in cameras]

        times_us = observations.passes.time_us
        arrivals = find_arrivals(observations, cameras)
        is_admitted = observations.admits_class[arrivals.classes]
        self._match_rates = _MatchRates(observations, links, arrivals)
        self._report_times_us = times_us[arrivals.rows[is_admitted]]

        # These arrays have an entry for each trip, of any class, in order of arrival.
        is_trip = arrivals.is_trip
        self._arrived_us = times_us[arrivals.rows[is_trip]]
        self._travel_s = (self._arrived_us - times_us[arrivals.first_rows[is_trip]]) / 1e6
        self._classes = arrivals.classes[is_trip]
        self._is_admitted = is_admitted[is_trip]
        self._stopped = stopped(self._arrived_us / 1e6 - self._travel_s, self._travel_s)
        self._near_bound = arrivals.is_near_bound[is_trip]

        self._usual_travel_us = round(1e6 * np.median(self._travel_s)) if is_trip.any() else 0

    def trips(self, interval: Span) -> Trips:
        """Return the trips that an interval's figures count: those that the filter admits, less the stops."""
        arrived = indices_within(self._arrived_us, self._filter.spans(interval))
        counted = arrived[self._is_admitted[arrived] & ~self._stopped[arrived]]
        return Trips(self._arrived_us[counted], self._travel_s[counted])

    def figures(self, interval: Span, is_summary: bool) -> Figures:
        """Return the figures of the trips that arrived in an interval. A summary tolerates outages."""
        start_us, end_us = interval
        spans = self._filter.spans(interval)
        arrived = indices_within(self._arrived_us, spans)
        matched = arrived[self._is_admitted[arrived]]
        counted = matched[~self._stopped[matched]]
        reports = len(indices_within(self._report_times_us, spans))
        watched_share, surveyed_share = self._coverage(spans)
        reason = self._reason(spans, arrived, watched_share, surveyed_share, is_summary)

        figures = Figures(
            start=to_datetime(start_us),
            end=to_datetime(end_us),
            count=len(counted),
            stopped=len(matched) - len(counted),
            reports=reports,
            match_rate=round(len(matched) / reports, 3) if reports else None,
            coverage=watched_share,
            unknown=reason,
            surveyed=surveyed_share,
            by_class=self._by_class(counted, is_known=reason is None),
        )
        if reason is None:
            travel_s = self._travel_s[counted]
            figures.median_s, figures.p85_s, figures.p95_s = _quantiles_s(travel_s)
            if self.length_m:
                figures.speed_kmh = to_speed_kmh(self.length_m, _median(travel_s))
        return figures

    def why_unknown(self, interval: Span) -> Reason | None:
        """Return the `unknown` of an interval's figures, without working them out."""
        spans = self._filter.spans(interval)
        arrived = indices_within(self._arrived_us, spans)
        return self._reason(spans, arrived, *self._coverage(spans), is_summary=False)

    def _reason(
        self,
        spans: Sequence[Span],
        arrived: Integers,
        watched_share: float,
        surveyed_share: float,
        is_summary: bool,
    ) -> Reason | None:
        matched = arrived[self._is_admitted[arrived]]
        count = len(matched) - np.count_nonzero(self._stopped[matched])
        has_too_few = count < MIN_COUNT

        reason: Reason | None = None
        if spans and watched_share < MIN_COVERAGE and (not is_summary or has_too_few):
            reason = self._why_unwatched(watched_share, surveyed_share, is_summary)
        elif np.count_nonzero(self._near_bound[matched]) >= max(NEAR_BOUND_COUNT, NEAR_BOUND_SHARE * count):
            reason = "near_window_bound"
        elif self._has_collapsed(spans, arrived, watched_share / (surveyed_share or 1)):
            reason = "matching_collapsed"  # the few that still match may be the few that were quick
        elif has_too_few:
            reason = "too_few_samples"
        if self.bridged_route and reason in ("matching_collapsed", "too_few_samples"):
            reason = "bridge"
        return reason

    @staticmethod
    def _why_unwatched(watched_share: float, surveyed_share: float, is_summary: bool) -> Reason:
        if watched_share < MIN_COVERAGE * surveyed_share:
            return "camera_outage"
        return "too_few_samples" if is_summary and surveyed_share else "not_surveyed"

    def _by_class(self, counted: Integers, is_known: bool) -> dict[str, ClassFigures]:
        classes = self._classes[counted]
        by_class = {}
        for code in np.bincount(classes).nonzero()[0]:
            travel_s = self._travel_s[counted[classes == code]]
            figures = ClassFigures(count=len(travel_s))
            if is_known and len(travel_s) >= MIN_COUNT:
                figures.median_s, figures.p85_s, figures.p95_s = _quantiles_s(travel_s)
            by_class[self._class_names[code]] = figures
        return by_class

    def _has_collapsed(self, spans: Sequence[Span], arrived: Integers, watched_share: float) -> bool:
        travel_us = round(1e6 * _median(self._travel_s[arrived])) if len(arrived) else self._usual_travel_us
        return self._match_rates.has_collapsed(spans, travel_us, watched_share)

    def _coverage(self, spans: Sequence[Span]) -> tuple[float, float]:
        """Return the lowest shares that any camera watched and surveyed, when these trips would have passed.

        The cameras are taken to be evenly spaced in travel time.
        """
        observed_from_us, _ = self._span
        link_count = len(self._coverages) - 1
        watched_shares = []
        surveyed_shares = []
        for links_to_go, coverage in enumerate(reversed(self._coverages)):
            time_to_go_us = self._usual_travel_us * links_to_go // link_count
            passing = []
            for arrivals_start_us, arrivals_end_us in spans:
                start_us = max(observed_from_us, arrivals_start_us - time_to_go_us)
                passing.append((start_us, max(start_us + 1, arrivals_end_us - time_to_go_us)))
            watched_shares.append(coverage.watched_in(passing))
            surveyed_shares.append(coverage.surveyed_in(passing))
        return min(watched_shares), min(surveyed_shares)


class _MatchRates:
    """Which reports are matched at each end of a route, of any class, and what share of them usually is."""

    def __init__(self, observations: Observations, links: Sequence[Link], arrivals: Arrivals) -> None:
        passes = observations.passes
        is_possible = ~arrivals.by_another_road
        self._arrived_us = passes.time_us[arrivals.rows[is_possible]]
        self._arrival_is_matched = arrivals.is_trip[is_possible]

        departures = passes.decided_at(links[0].start)
        self._departed_us = passes.time_us[departures]
        self._departure_is_matched = np.isin(departures, arrivals.first_rows[arrivals.is_trip])

        known_rate = math.prod(observations.usual_match_rates.get(link.key, 0) for link in links)
        best_match_rate = best_rate(self._arrival_is_matched)
        self._usual_match_rate = max(known_rate, best_match_rate)

        departure_rate = math.prod(observations.usual_departure_rates.get(link.key, 0) for link in links)
        if best_match_rate >= COLLAPSE_SHARE * known_rate:  # or else these data never show the usual rates
            departure_rate = max(departure_rate, best_rate(self._departure_is_matched))
        self._usual_departure_rate = departure_rate or 1

    def has_collapsed(self, spans: Sequence[Span], travel_us: int, watched_share: float) -> bool:
        """Whether matching failed for the vehicles that arrived in these spans, after about this long."""
        arrivals = self._arrival_is_matched[indices_within(self._arrived_us, spans)]
        if not len(arrivals):
            return False
        departure_spans = [(start_us - travel_us, end_us - travel_us) for start_us, end_us in spans]
        departures = self._departure_is_matched[indices_within(self._departed_us, departure_spans)]
        return has_collapsed(
            Matched(int(arrivals.sum()), len(arrivals)),
            self._usual_match_rate * watched_share,
            Matched(int(departures.sum()), len(departures)),
            self._usual_departure_rate,
        )


def _quantiles_s(travel_s: Floats) -> list[float]:
    """Return the median, and the 85th and 95th percentiles."""
    sorted_s = np.sort(travel_s)
    return [round(100 * _quantile(sorted_s, share)) / 100 for share in (0.5, 0.85, 0.95)]


def _quantile(sorted_values: Floats, share: float) -> float:
    """Return what `np.quantile` does, which takes many times as long for one interval's trips."""
    below, fraction = divmod((len(sorted_values) - 1) * share, 1)
    low = float(sorted_values[int(below)])
    high = float(sorted_values[int(below) + (fraction > 0)])
    return low + (high - low) * fraction if fraction < 0.5 else high - (high - low) * (1 - fraction)


def _median(values: Floats) -> float:
    return _quantile(np.sort(values), 0.5)


def _total_length_m(links: Sequence[Link]) -> float | None:
    """Return the length of a route, or None if any of its links has none."""
    lengths_m = [link.length_m for link in links if link.length_m]
    return sum(lengths_m) if len(lengths_m) == len(links) else None
