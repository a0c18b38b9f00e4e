"""The travel time, planning time and buffer indices of the US Federal Highway Administration (FHWA)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from resight.analytics.filters import Filter
from resight.analytics.observations import Observations
from resight.analytics.passes import indices_within
from resight.analytics.travel_times import Reason, Route
from resight.common.spans import Span

MIN_TRIPS = 20  # with fewer, no trip is slower than the 95th percentile
FREE_FLOW_SHARE = 0.15  # the 85th percentile of speeds is the 15th of travel times
OFF_PEAK = (("mon-fri", "9-16,19-22"), ("sat-sun", "6-22"))  # as in the FHWA's Urban Congestion Report

FreeFlowSource = Literal["given", "off_peak", "all_trips"]


class Reliability(BaseModel):
    """How much slower than free flow a link or a route is, and how much its travel time varies."""

    cameras: list[str] = Field(examples=[["north", "south"]])
    count: int = Field(description="Matched trips, less those that stopped", examples=[480])
    unknown: Reason | None = Field(description="Why the figures below are null, if they are")
    mean_s: float | None = Field(None, examples=[45.0])
    p95_s: float | None = Field(None, examples=[63.0])
    free_flow_s: float | None = Field(None, examples=[36.0])
    free_flow_source: FreeFlowSource | None = Field(
        None, description="`all_trips` if the period has too few off-peak trips. The indices may then be low."
    )
    travel_time_index: float | None = Field(None, description="Mean over free flow", examples=[1.25])
    planning_time_index: float | None = Field(
        None, description="95th percentile over free flow", examples=[1.75]
    )
    buffer_index: float | None = Field(
        None, description="95th percentile less the mean, over the mean", examples=[0.4]
    )


def reliability(
    observations: Observations, cameras: Sequence[str], period: Span, free_flow_s: float | None = None
) -> Reliability:
    """Work out the indices of the trips that the filter admits. Free flow is measured unless it is given."""
    route = Route(observations, cameras)
    figures = route.figures(period, is_summary=True)
    unknown = figures.unknown or ("too_few_samples" if figures.count < MIN_TRIPS else None)
    if unknown:
        return Reliability(cameras=list(cameras), count=figures.count, unknown=unknown)

    source: FreeFlowSource = "given"
    if free_flow_s is None:
        free_flow_s, source = _measure_free_flow(observations, cameras, period)
    travel_s = route.trips(period).travel_s
    mean_s = float(travel_s.mean())
    p95_s = float(np.quantile(travel_s, 0.95))
    result = Reliability(
        cameras=list(cameras),
        count=figures.count,
        unknown=None,
        mean_s=round(mean_s, 2),
        p95_s=figures.p95_s,
        free_flow_s=round(free_flow_s, 2),
        free_flow_source=source,
    )
    if free_flow_s > 0 and mean_s > 0:  # two cameras with the same view have no travel time
        result.travel_time_index = round(mean_s / free_flow_s, 2)
        result.planning_time_index = round(p95_s / free_flow_s, 2)
        result.buffer_index = round((p95_s - mean_s) / mean_s, 3)
    return result


def _measure_free_flow(
    observations: Observations, cameras: Sequence[str], period: Span
) -> tuple[float, FreeFlowSource]:
    """Ignore the times of the filter, or a study of the peaks would compare the peaks with themselves."""
    all_times = replace(observations.filter, weekdays=frozenset(), hours=())
    trips = Route(replace(observations, filter=all_times), cameras).trips(period)
    off_peak = [Filter.parse(all_times.time_zone, weekdays, hours) for weekdays, hours in OFF_PEAK]
    if len(trips.arrived_us):
        span = (int(trips.arrived_us[0]), int(trips.arrived_us[-1]) + 1)
        spans = [part for times in off_peak for part in times.spans(span)]
        off_peak_s = trips.travel_s[indices_within(trips.arrived_us, spans)]
        if len(off_peak_s) >= MIN_TRIPS:
            return float(np.quantile(off_peak_s, FREE_FLOW_SHARE)), "off_peak"
    return float(np.quantile(trips.travel_s, FREE_FLOW_SHARE)), "all_trips"
