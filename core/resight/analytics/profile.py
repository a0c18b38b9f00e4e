"""A typical day: the volumes and travel times at each time of day, over all the days of a period."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import time
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, WithJsonSchema

from resight.analytics.days import days_of, local_time, whole_counts
from resight.analytics.observations import Observations
from resight.analytics.periods import HOUR_S, intervals
from resight.analytics.travel_times import MIN_COUNT, Route
from resight.common.arrays import Floats
from resight.common.errors import InputError
from resight.common.spans import Span

DEFAULT_SLOT_S = 900
MIN_SLOT_S = 300

# JSON Schema's own format for a time would need an offset.
TimeOfDay = Annotated[time, WithJsonSchema({"type": "string", "examples": ["08:15:00"]})]


class VolumeSlot(BaseModel):
    """One camera's counts at one time of day."""

    time: TimeOfDay
    days: int = Field(description="On which the camera watched the whole slot", examples=[5])
    mean_count: float = Field(examples=[61.2])
    min_count: int = Field(examples=[50])
    max_count: int = Field(examples=[70])


class TravelSlot(BaseModel):
    """The travel times of all days' trips that arrived at one time of day. They are null with too few."""

    time: TimeOfDay
    days: int = Field(description="That had such trips", examples=[5])
    count: int = Field(examples=[240])
    median_s: float | None = Field(None, examples=[42.5])
    p85_s: float | None = Field(None, examples=[54.1])
    p95_s: float | None = Field(None, examples=[63.0])


class CameraProfile(BaseModel):
    """One camera's typical day."""

    camera: str = Field(examples=["north"])
    slots: list[VolumeSlot]


class LinkProfile(BaseModel):
    """One link's typical day."""

    cameras: list[str] = Field(examples=[["north", "south"]])
    slots: list[TravelSlot]


class Profile(BaseModel):
    """A site's typical day. A slot that has no data on any day is left out."""

    time_zone: str = Field(examples=["Europe/London"])
    interval_s: int = Field(examples=[900])
    cameras: list[CameraProfile]
    links: list[LinkProfile]


def check_slot(slot_s: int) -> None:
    if slot_s < MIN_SLOT_S or HOUR_S % slot_s:
        raise InputError(
            f"a profile's interval must be {MIN_SLOT_S} s or more and divide an hour, as 900 does"
        )


def typical_day(observations: Observations, period: Span, slot_s: int = DEFAULT_SLOT_S) -> Profile:
    check_slot(slot_s)
    site = observations.site
    return Profile(
        time_zone=observations.filter.time_zone,
        interval_s=slot_s,
        cameras=[_camera_profile(observations, camera.id, period, slot_s) for camera in site.cameras],
        links=[_link_profile(observations, link.key, period, slot_s) for link in site.links],
    )


def _camera_profile(observations: Observations, camera: str, period: Span, slot_s: int) -> CameraProfile:
    counts_by_time = defaultdict(list)
    for (start_us, _), vehicles in whole_counts(observations, camera, period, slot_s):
        counts_by_time[local_time(start_us, observations.filter.time_zone).time()].append(vehicles)
    slots = [
        VolumeSlot(
            time=slot_time,
            days=len(counts),
            mean_count=round(sum(counts) / len(counts), 1),
            min_count=min(counts),
            max_count=max(counts),
        )
        for slot_time, counts in sorted(counts_by_time.items())
    ]
    return CameraProfile(camera=camera, slots=slots)


def _link_profile(
    observations: Observations, cameras: Sequence[str], period: Span, slot_s: int
) -> LinkProfile:
    time_zone = observations.filter.time_zone
    route = Route(observations, cameras)
    period_start_us, period_end_us = period
    days_by_time = defaultdict(list)
    for day in days_of(route.trips(period).arrived_us, time_zone):
        for start_us, end_us in intervals(day, slot_s, time_zone):
            asked = (max(start_us, period_start_us), min(end_us, period_end_us))
            travel_s = route.trips(asked).travel_s
            # A day's few trips add up with other days', but trips that would mislead are left out.
            if len(travel_s) and route.why_unknown(asked) in (None, "too_few_samples"):
                days_by_time[local_time(start_us, time_zone).time()].append(travel_s)
    slots = [_travel_slot(slot_time, days) for slot_time, days in sorted(days_by_time.items())]
    return LinkProfile(cameras=list(cameras), slots=slots)


def _travel_slot(slot_time: time, days: Sequence[Floats]) -> TravelSlot:
    travel_s = np.concatenate(days)
    slot = TravelSlot(time=slot_time, days=len(days), count=len(travel_s))
    if len(travel_s) >= MIN_COUNT:
        slot.median_s, slot.p85_s, slot.p95_s = np.quantile(travel_s, (0.5, 0.85, 0.95)).round(2).tolist()
    return slot
