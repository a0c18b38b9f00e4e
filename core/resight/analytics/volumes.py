"""How many vehicles each camera saw."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, Field

from resight.analytics.coverage import coverage, outages
from resight.analytics.observations import Observations
from resight.common.directions import DirectionName, nearest_direction
from resight.common.spans import Span
from resight.common.times import to_datetime


class Volume(BaseModel):
    start: datetime
    end: datetime
    count: int | None = Field(description="Reports. Null if the camera did not watch at all.", examples=[61])
    coverage: float = Field(description="The share of the interval that the camera watched", examples=[1])
    by_direction: dict[DirectionName, int] = Field(description="Of those reports that have one")


class CameraVolumes(BaseModel):
    camera: str = Field(examples=["north"])
    summary: Volume
    intervals: list[Volume]


def volumes(
    observations: Observations, camera: str, period: Span, intervals: Sequence[Span]
) -> CameraVolumes:
    passes, missed = observations.passes[camera], outages(observations, camera)

    def volume(interval: Span) -> Volume:
        own = passes[bisect_left(passes, (interval[0],)) : bisect_left(passes, (interval[1],))]
        watched = coverage(missed, interval)
        return Volume(
            start=to_datetime(interval[0]),
            end=to_datetime(interval[1]),
            count=len(own) if own or watched else None,
            coverage=watched,
            by_direction=Counter(filter(None, (nearest_direction(one.heading_deg) for one in own))),
        )

    return CameraVolumes(camera=camera, summary=volume(period), intervals=list(map(volume, intervals)))
