"""Counting the vehicles that each camera saw."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter

from pydantic import BaseModel, Field

from resight.analytics.coverage import coverage, outages
from resight.analytics.observations import Observations, Pass
from resight.common.directions import DirectionName, nearest_direction
from resight.common.spans import Span
from resight.common.times import to_datetime


class Volume(BaseModel):
    """One camera's traffic in one interval."""

    start: datetime
    end: datetime
    count: int | None = Field(description="Reports. Null if the camera did not watch at all.", examples=[61])
    coverage: float = Field(description="The share of the interval that the camera watched", examples=[1])
    by_direction: dict[DirectionName, int] = Field(description="Of those reports that have one")


class CameraVolumes(BaseModel):
    """One camera's traffic over a period, in all and by interval."""

    camera: str = Field(examples=["north"])
    summary: Volume
    intervals: list[Volume]


def volumes(
    observations: Observations, camera: str, period: Span, intervals: Sequence[Span]
) -> CameraVolumes:
    """Count a camera's reports over the whole period, and in each interval."""
    passes = observations.passes[camera]
    camera_outages = outages(observations, camera)
    return CameraVolumes(
        camera=camera,
        summary=_volume(passes, camera_outages, period),
        intervals=[_volume(passes, camera_outages, interval) for interval in intervals],
    )


def _volume(passes: Sequence[Pass], camera_outages: list[Span], interval: Span) -> Volume:
    start_us, end_us = interval
    first_index = bisect_left(passes, start_us, key=attrgetter("time_us"))
    end_index = bisect_left(passes, end_us, key=attrgetter("time_us"))
    reports = passes[first_index:end_index]

    by_direction = Counter[DirectionName]()
    for report in reports:
        if direction := nearest_direction(report.heading_deg):
            by_direction[direction] += 1

    watched_share = coverage(camera_outages, interval)
    return Volume(
        start=to_datetime(start_us),
        end=to_datetime(end_us),
        count=len(reports) if reports or watched_share else None,
        coverage=watched_share,
        by_direction=by_direction,
    )
