"""Where journeys begin and end."""

from collections import Counter, defaultdict
from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field

from resight.analytics.coverage import coverage, outages
from resight.analytics.missed_matches import Mended, correct_flows
from resight.analytics.observations import Observations
from resight.common.spans import Span
from resight.common.times import to_datetime


class Estimate(BaseModel):
    count: int = Field(description="As matched", examples=[212])
    corrected: float = Field(description="Allowing for missed vehicles and matches", examples=[301.5])
    low: float = Field(
        description="The range from no misses to the estimated ones, widened by counting error"
    )
    high: float


class Flow(Estimate):
    origin: str = Field(examples=["north"])
    destination: str = Field(examples=["south"])
    u_turn: bool = Field(description="It ended at the camera where it began")
    share: float = Field(description="Of all journeys past two cameras or more, as matched", examples=[0.41])
    corrected_share: float = Field(examples=[0.58])


class CameraTotals(BaseModel):
    camera: str = Field(examples=["north"])
    reports: int = Field(examples=[520])
    coverage: float = Field(examples=[1])
    unmatched: Estimate = Field(description="Vehicles that were seen here and nowhere else")


class OriginDestination(BaseModel):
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
    seen = Counter(tuple(one.camera for one in journey) for journey in observations.journeys(period))
    ambiguous = {
        link: sum(period[0] <= time_us < period[1] for time_us in times_us)
        for link, times_us in observations.ambiguous.items()
    }
    mended = correct_flows(observations.site, seen, ambiguous, match_recall)
    counts, columns = Counter[tuple[str, ...]](), defaultdict(list)
    for path, count in seen.items():
        counts[_ends(path)] += count
    for column, path in enumerate(mended.paths):
        columns[_ends(path)].append(column)
    trips = {ends: _estimate(counts[ends], mended, own) for ends, own in columns.items() if len(ends) == 2}
    total, corrected_total = sum(t.count for t in trips.values()), sum(t.corrected for t in trips.values())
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
    cameras = [
        CameraTotals(
            camera=camera,
            reports=sum(period[0] <= one.time_us < period[1] for one in passes),
            coverage=coverage(outages(observations, camera), period),
            unmatched=_estimate(counts[camera,], mended, columns[camera,]),
        )
        for camera, passes in observations.passes.items()
    ]
    return OriginDestination(
        start=to_datetime(period[0]),
        end=to_datetime(period[1]),
        flows=sorted(flows, key=lambda flow: (-flow.corrected, -flow.count)),
        cameras=cameras,
        detection_rate=mended.detection_rate,
        match_recall=mended.match_recall,
    )


def _ends(path: tuple[str, ...]) -> tuple[str, ...]:
    return path if len(path) == 1 else (path[0], path[-1])


def _estimate(count: int, mended: Mended, columns: list[int]) -> Estimate:
    corrected, raw = mended.flows[columns].sum(), mended.raw[columns].sum()
    margin = 2 * np.linalg.norm(mended.errors[columns])
    low, high = max(0, min(corrected, raw) - margin), max(corrected, raw) + margin
    return Estimate(count=count, corrected=round(corrected, 1), low=round(low, 1), high=round(high, 1))
