"""Counting the vehicles that each camera saw."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from resight.analytics.coverage import CameraCoverage
from resight.analytics.observations import Observations
from resight.analytics.ways import Ways
from resight.common.directions import DirectionName
from resight.common.spans import Span
from resight.common.times import to_datetime


class IntervalCount(BaseModel):
    """The number of one camera's reports in one interval, and how much of the interval it watched."""

    start: datetime
    end: datetime
    count: int | None = Field(description="Reports. Null if the camera did not watch at all.", examples=[61])
    coverage: float = Field(description="The share of the interval that the camera watched", examples=[1])
    surveyed: float = Field(description="The share of it that was recorded; 1 if live", examples=[1])


class Volume(IntervalCount):
    """One camera's traffic in one interval."""

    by_direction: dict[DirectionName, int] = Field(description="Of those reports that have one")
    by_class: dict[str, int] = Field(examples=[{"car": 58, "unknown": 3}])


class CameraVolumes(BaseModel):
    """One camera's traffic over a period, in all and by interval."""

    camera: str = Field(examples=["north"])
    summary: Volume
    intervals: list[Volume]


def volumes(
    observations: Observations, camera: str, period: Span, intervals: Sequence[Span]
) -> CameraVolumes:
    """Count a camera's reports over the whole period, and in each interval."""
    coverage = CameraCoverage(observations, camera)
    passes = observations.passes
    ways = Ways(observations.site.cameras_by_id[camera], passes)

    def volume(interval: Span) -> Volume:
        rows = observations.selected(camera, interval)
        return Volume(
            **interval_count(len(rows), coverage, interval),
            by_direction=ways.count(rows),
            by_class=passes.count_classes(passes.class_of(rows)),
        )

    return CameraVolumes(
        camera=camera, summary=volume(period), intervals=[volume(interval) for interval in intervals]
    )


def interval_count(reports: int, coverage: CameraCoverage, interval: Span) -> dict[str, Any]:
    """Return the fields of an `IntervalCount`."""
    start_us, end_us = interval
    watched_share = coverage.watched(interval)
    return {
        "start": to_datetime(start_us),
        "end": to_datetime(end_us),
        "count": reports if reports or watched_share else None,
        "coverage": watched_share,
        "surveyed": coverage.surveyed(interval),
    }
