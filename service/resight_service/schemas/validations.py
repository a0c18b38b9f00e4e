"""Validations and their items as the API shows them."""

from collections.abc import Callable
from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from resight.analytics.accuracy import Estimate, LinkAccuracy
from resight.analytics.validation import Item, Verdict
from resight.common.times import to_datetime
from resight_service.storage.validations import Validation

DECIMALS = 4


class Interval(BaseModel):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


class AccuracyView(BaseModel):
    """What the judge found. A figure is null if too little was judged to give it."""

    matches: int = Field(description="That the sample was drawn from")
    unmatched: int = Field(description="Likewise")
    judged_matches: int
    correct_matches: int
    mismatches: int = Field(description="Wrong matches whose vehicle was another of the candidates")
    judged_unmatched: int
    missed: int = Field(description="Unmatched reports whose vehicle was among the candidates")
    unsure: int = Field(description="Items that were not decided. No figure counts them.")
    precision: Interval | None = Field(description="The share of the matches that are right")
    miss_rate: Interval | None = Field(description="The share of the true trips without their right match")
    missed_share: Interval | None = Field(description="The share of the unmatched that should have matched")
    trips: Interval | None = Field(description="The true number of trips that both cameras reported")

    @classmethod
    def of(cls, accuracy: LinkAccuracy) -> Self:
        return cls(
            matches=accuracy.matches,
            unmatched=accuracy.unmatched,
            judged_matches=accuracy.judged_matches,
            correct_matches=accuracy.correct_matches,
            mismatches=accuracy.mismatches,
            judged_unmatched=accuracy.judged_unmatched,
            missed=accuracy.missed,
            unsure=accuracy.unsure,
            precision=to_interval(accuracy.precision),
            miss_rate=to_interval(accuracy.miss_rate),
            missed_share=to_interval(accuracy.missed_share),
            trips=to_interval(accuracy.trips),
        )


class ValidationView(BaseModel):
    """A random sample of one link's matches and unmatched reports."""

    id: str = Field(examples=["3f9c01d27a5e"])
    from_camera: str = Field(serialization_alias="from")
    to_camera: str = Field(serialization_alias="to")
    created: datetime = Field(description="Wall time")
    since: datetime = Field(description="The camera time of the reports that it was drawn from")
    until: datetime
    items: int
    judged: int
    finished: bool
    accuracy: AccuracyView | None = Field(
        description="Null until it is finished, as it would give answers away"
    )

    @classmethod
    def of(cls, validation: Validation) -> Self:
        from_camera, to_camera = validation.population.link
        since_us, until_us = validation.population.period
        return cls(
            id=validation.id,
            from_camera=from_camera,
            to_camera=to_camera,
            created=to_datetime(1000 * validation.created_ms),
            since=to_datetime(since_us),
            until=to_datetime(until_us),
            items=validation.item_count,
            judged=validation.judged_count,
            finished=validation.accuracy is not None,
            accuracy=AccuracyView.of(validation.accuracy) if validation.accuracy else None,
        )


class CandidateView(BaseModel):
    """An earlier report that may show the item's vehicle."""

    number: int
    crops: list[str] = Field(description="Signed URLs, the best view first")
    travel_time_s: float


class ItemView(BaseModel):
    """One vehicle to judge. Nothing in it says what the matcher decided."""

    number: int
    crops: list[str] = Field([], description="Empty if any crop of the item has expired or was deleted")
    candidates: list[CandidateView] = Field([], description="In time order")
    verdict: Verdict | None = None
    candidate: int | None = Field(None, description="The one that was judged the same")
    revision: int = Field(0, description="How many verdicts it has had")

    @classmethod
    def of(cls, number: int, item: Item, crop_urls: Callable[[str], list[str]]) -> Self:
        candidates = [
            CandidateView(number=index, crops=crop_urls(shown.report), travel_time_s=shown.travel_time_s)
            for index, shown in enumerate(item.candidates, start=1)
        ]
        return cls(
            number=number,
            crops=crop_urls(item.report),
            candidates=candidates,
            verdict=item.verdict,
            candidate=item.same_candidate,
            revision=item.revision,
        )


def to_interval(estimate: Estimate | None) -> Interval | None:
    if estimate is None:
        return None
    return Interval(**{name: round(figure, DECIMALS) for name, figure in estimate._asdict().items()})
