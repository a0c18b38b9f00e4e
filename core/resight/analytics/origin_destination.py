"""Counting journeys by the cameras at which they begin and end."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from resight.analytics import accuracy
from resight.analytics.coverage import CameraCoverage
from resight.analytics.journeys import CameraPath
from resight.analytics.missed_matches import Ends, correct_flows
from resight.analytics.network import bridged_route
from resight.analytics.observations import Observations
from resight.common.arrays import Integers
from resight.common.errors import InputError
from resight.common.spans import Span
from resight.common.times import to_datetime
from resight.site.link import LinkKey

MAX_FLOWS = 100_000  # in one table
JOURNEYS_AT_ONCE = 200_000  # this bounds the memory for counting them


class Estimate(BaseModel):
    """A number of vehicles, as it was counted and as it is corrected for measured misses."""

    count: int = Field(description="As matched", examples=[212])
    corrected: float = Field(description="Allowing for the measured misses, if any", examples=[241.5])
    low: float = Field(description="With `high`, a range that holds both `count` and the likely truth")
    high: float
    is_corrected: bool = Field(description="If not, `corrected`, `low` and `high` just repeat `count`")
    by_class: dict[str, int] = Field(description="As matched", examples=[{"bus": 12, "car": 200}])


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
    surveyed: float = Field(description="The share of the period that was recorded; 1 if live", examples=[1])
    unmatched: Estimate = Field(description="Vehicles that were seen here and nowhere else")


class Correction(BaseModel):
    """The measurement of one link's misses that the corrected figures rest on."""

    from_camera: str = Field(serialization_alias="from", examples=["north"])
    to_camera: str = Field(serialization_alias="to", examples=["south"])
    source: Literal["validation", "match_recall"]
    miss_rate: float = Field(description="The share of true trips without their match", examples=[0.12])
    judged: int | None = Field(None, description="The number of reports that a person judged", examples=[100])
    since: datetime | None = Field(None, description="With `until`, the period that they were drawn from")
    until: datetime | None = None


class FlowTable(BaseModel):
    """The journeys that began in one period or interval."""

    start: datetime
    end: datetime
    flows: list[Flow] = Field(description="Of the journeys that began in it, the largest first")
    cameras: list[CameraTotals]


class OriginDestination(FlowTable):
    """The origin-destination table of a period, in all and by interval."""

    detection_rate: float | None = Field(description="Always null, as it is not measured")
    match_recall: float | None = Field(description="One less the mean `miss_rate` of the corrections, if any")
    corrections: list[Correction] = Field(description="The links that are corrected, and on what")
    intervals: list[FlowTable] = Field(description="Empty unless `interval_s` is given")


def origin_destination(
    observations: Observations,
    period: Span,
    intervals: Sequence[Span] = (),
    match_recall: float | None = None,
) -> OriginDestination:
    """Count the journeys that began in the period, and in each interval.

    A given `match_recall` stands for a measurement of every link, in place of their validations.
    """
    return FlowCounter(observations, match_recall).whole(period, intervals)


class FlowCounter:
    """The maker of the table of any span of some observations."""

    def __init__(self, observations: Observations, match_recall: float | None) -> None:
        self._observations = observations
        self._coverages = {
            camera: CameraCoverage(observations, camera) for camera in observations.passes.cameras
        }
        self._bridged_routes: dict[LinkKey, CameraPath] = {}
        self._factors: dict[LinkKey, accuracy.Estimate] = {}
        self.corrections: list[Correction] = []
        for link in observations.site.links:
            if route := bridged_route(observations.site, link):
                self._bridged_routes[link.key] = tuple(route)
            elif match_recall:
                self._use_match_recall(link.key, match_recall)
            elif link.key in observations.accuracies:
                self._use_validation(observations.accuracies[link.key])

    def whole(self, period: Span, intervals: Sequence[Span] = ()) -> OriginDestination:
        miss_rates = [correction.miss_rate for correction in self.corrections]
        return OriginDestination(
            **dict(self.table(period)),
            detection_rate=None,
            match_recall=round(1 - sum(miss_rates) / len(miss_rates), 3) if miss_rates else None,
            corrections=self.corrections,
            intervals=[self.table(interval) for interval in intervals],
        )

    def table(self, span: Span) -> FlowTable:
        estimates = self._estimates(span)
        site_cameras = self._observations.site.cameras_by_id
        cameras = []
        for camera, coverage in self._coverages.items():
            totals = CameraTotals(
                camera=camera,
                reports=self._count_reports(camera, span),
                coverage=coverage.watched(span),
                surveyed=coverage.surveyed(span),
                unmatched=estimates.get((camera,)) or _estimate({}, None),
            )
            if camera in site_cameras or totals.reports:
                cameras.append(totals)
        start_us, end_us = span
        return FlowTable(
            start=to_datetime(start_us), end=to_datetime(end_us), flows=_flows(estimates), cameras=cameras
        )

    def _use_match_recall(self, link: LinkKey, match_recall: float) -> None:
        factor = 1 / match_recall
        self._factors[link] = accuracy.Estimate(value=factor, low=factor, high=factor)
        self.corrections.append(
            Correction(
                from_camera=link[0],
                to_camera=link[1],
                source="match_recall",
                miss_rate=round(1 - match_recall, 4),
            )
        )

    def _use_validation(self, measured: accuracy.LinkAccuracy) -> None:
        trips = measured.trips
        miss_rate = measured.miss_rate
        if trips is None or miss_rate is None or not measured.matches:
            return
        self._factors[measured.link] = accuracy.Estimate(*(count / measured.matches for count in trips))
        since_us, until_us = measured.period
        self.corrections.append(
            Correction(
                from_camera=measured.link[0],
                to_camera=measured.link[1],
                source="validation",
                miss_rate=round(miss_rate.value, 4),
                judged=measured.judged_matches + measured.judged_unmatched,
                since=to_datetime(since_us),
                until=to_datetime(until_us),
            )
        )

    def _estimates(self, span: Span) -> dict[Ends, Estimate]:
        journeys = self._observations.selected_journeys(span)
        classes_by_ends = self._count_by_ends(journeys)
        corrected = {}
        if self._factors:
            piece_counts = self._observations.journeys.count_paths(journeys)
            corrected = correct_flows(piece_counts, self._factors, self._bridged_routes)
        # A correction may find journeys of a kind that none was matched as, if the misses broke them all.
        all_ends = classes_by_ends.keys() | {
            ends for ends, estimate in corrected.items() if estimate.value >= 1
        }
        return {ends: _estimate(classes_by_ends[ends], corrected.get(ends)) for ends in sorted(all_ends)}

    def _count_by_ends(self, chosen: Integers) -> defaultdict[Ends, dict[str, int]]:
        """Count some journeys by their ends, and then by class."""
        passes = self._observations.passes
        journeys = self._observations.journeys
        cameras = passes.cameras
        nowhere = len(cameras)  # the destination of a vehicle that was seen once
        shape = (len(cameras), nowhere + 1, len(passes.class_names))
        counted: defaultdict[Ends, dict[str, int]] = defaultdict(dict)
        for start in range(0, len(chosen), JOURNEYS_AT_ONCE):
            numbers = chosen[start : start + JOURNEYS_AT_ONCE]
            first_rows = journeys.first_rows[numbers]
            last_rows = journeys.last_rows[numbers]
            destinations = np.where(last_rows == first_rows, nowhere, passes.camera_of(last_rows))
            kinds = np.ravel_multi_index(
                (passes.camera_of(first_rows), destinations, journeys.classes[numbers]), shape
            )
            distinct, counts = np.unique(kinds, return_counts=True)
            for origin, destination, code, count in np.stack(
                [*np.unravel_index(distinct, shape), counts], 1
            ).tolist():
                ends = (
                    (cameras[origin],) if destination == nowhere else (cameras[origin], cameras[destination])
                )
                name = passes.class_names[code]
                counted[ends][name] = counted[ends].get(name, 0) + count
            if len(counted) > MAX_FLOWS:
                raise InputError(f"that period has over {MAX_FLOWS:,} flows: shorten it", "period_too_long")
        return counted

    def _count_reports(self, camera: str, span: Span) -> int:
        """Count a camera's reports by the class of their journeys, as the flows do."""
        observations = self._observations
        rows = observations.at_selected_times(camera, span)
        if not observations.filter.classes:
            return len(rows)
        journeys = observations.journeys
        return int(observations.admits_class[journeys.classes[journeys.journey_by_row[rows]]].sum())


def _estimate(by_class: Mapping[str, int], corrected: accuracy.Estimate | None) -> Estimate:
    count = sum(by_class.values())
    value, low, high = corrected or (count, count, count)
    return Estimate(
        count=count,
        corrected=round(value, 1),
        low=round(low, 1),
        high=round(high, 1),
        is_corrected=corrected is not None,
        by_class=dict(sorted(by_class.items())),
    )


def _flows(estimates: Mapping[Ends, Estimate]) -> list[Flow]:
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
            share=round(estimate.count / (total or 1), 4),
            corrected_share=round(estimate.corrected / (corrected_total or 1), 4),
        )
        for (origin, destination), estimate in trips.items()
    ]
    return sorted(flows, key=lambda flow: (-flow.corrected, -flow.count))
