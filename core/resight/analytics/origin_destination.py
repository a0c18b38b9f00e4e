"""Counting journeys by the cameras at which they begin and end."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field

from resight.analytics.coverage import coverage, outages
from resight.analytics.missed_matches import CorrectedFlows, correct_flows
from resight.analytics.observations import Observations
from resight.analytics.pieces import CameraPath
from resight.common.spans import Span
from resight.common.times import to_datetime

RANGE_STANDARD_ERRORS = 2  # by which `low` and `high` are widened

_Ends = tuple[str, ...]  # the first and last camera of a path, or its only camera


class Estimate(BaseModel):
    """A number of vehicles, as it was counted and as it is corrected for misses."""

    count: int = Field(description="As matched", examples=[212])
    corrected: float = Field(description="Allowing for missed vehicles and matches", examples=[301.5])
    low: float = Field(
        description="The range from no misses to the estimated ones, widened by counting error"
    )
    high: float


class Flow(Estimate):
    """The journeys that began at one camera and ended at another."""

    origin: str = Field(examples=["north"])
    destination: str = Field(examples=["south"])
    u_turn: bool = Field(description="It ended at the camera where it began")
    share: float = Field(description="Of all journeys past two cameras or more, as matched", examples=[0.41])
    corrected_share: float = Field(examples=[0.58])


class CameraTotals(BaseModel):
    """One camera's totals for the period."""

    camera: str = Field(examples=["north"])
    reports: int = Field(examples=[520])
    coverage: float = Field(examples=[1])
    unmatched: Estimate = Field(description="Vehicles that were seen here and nowhere else")


class OriginDestination(BaseModel):
    """The origin-destination table of a period."""

    start: datetime
    end: datetime
    flows: list[Flow] = Field(description="Of the journeys that began in the period, the largest first")
    cameras: list[CameraTotals]
    detection_rate: float | None = Field(description="The estimated share of vehicles that cameras see")
    match_recall: float | None = Field(
        description="And of their trips that are matched. Both are null with too few journeys."
    )


def origin_destination(
    observations: Observations, period: Span, match_recall: float | None = None
) -> OriginDestination:
    """Count the journeys that began in the period. `match_recall` is estimated unless it is given."""
    piece_counts = Counter[CameraPath]()
    for journey in observations.journeys(period):
        piece_counts[tuple(report.camera for report in journey)] += 1
    ambiguous_counts = {
        link: _count_within(times_us, period) for link, times_us in observations.ambiguous.items()
    }
    corrected = correct_flows(observations.site, piece_counts, ambiguous_counts, match_recall)
    estimates = _estimates_by_ends(piece_counts, corrected)

    no_vehicles = Estimate(count=0, corrected=0, low=0, high=0)
    cameras = [
        CameraTotals(
            camera=camera,
            reports=_count_within((report.time_us for report in passes), period),
            coverage=coverage(outages(observations, camera), period),
            unmatched=estimates.get((camera,), no_vehicles),
        )
        for camera, passes in observations.passes.items()
    ]
    start_us, end_us = period
    return OriginDestination(
        start=to_datetime(start_us),
        end=to_datetime(end_us),
        flows=_flows(estimates),
        cameras=cameras,
        detection_rate=corrected.detection_rate,
        match_recall=corrected.match_recall,
    )


def _count_within(times_us: Iterable[int], period: Span) -> int:
    start_us, end_us = period
    return sum(start_us <= time_us < end_us for time_us in times_us)


def _flows(estimates: Mapping[_Ends, Estimate]) -> list[Flow]:
    """Return the flows of the journeys past two cameras or more, the largest first."""
    trips = {ends: estimate for ends, estimate in estimates.items() if len(ends) == 2}
    total = sum(estimate.count for estimate in trips.values())
    corrected_total = sum(estimate.corrected for estimate in trips.values())
    flows = [
        Flow(
            **dict(estimate),
            origin=origin,
            destination=destination,
            u_turn=origin == destination,
            share=round(estimate.count / total, 4),
            corrected_share=round(estimate.corrected / (corrected_total or 1), 4),
        )
        for (origin, destination), estimate in trips.items()
    ]
    return sorted(flows, key=lambda flow: (-flow.corrected, -flow.count))


def _estimates_by_ends(
    piece_counts: Mapping[CameraPath, int], flows: CorrectedFlows
) -> dict[_Ends, Estimate]:
    """Add up the paths that have the same first and last camera."""
    counts = Counter[_Ends]()
    for piece, count in piece_counts.items():
        counts[_ends(piece)] += count
    path_indices = defaultdict(list)
    for index, path in enumerate(flows.paths):
        path_indices[_ends(path)].append(index)
    return {ends: _estimate(counts[ends], flows, indices) for ends, indices in path_indices.items()}


def _ends(path: CameraPath) -> _Ends:
    return path if len(path) == 1 else (path[0], path[-1])


def _estimate(count: int, flows: CorrectedFlows, path_indices: list[int]) -> Estimate:
    corrected = flows.corrected[path_indices].sum()
    raw = flows.raw[path_indices].sum()
    margin = RANGE_STANDARD_ERRORS * np.linalg.norm(flows.standard_errors[path_indices])
    low = max(0, min(corrected, raw) - margin)
    high = max(corrected, raw) + margin
    return Estimate(count=count, corrected=round(corrected, 1), low=round(low, 1), high=round(high, 1))
