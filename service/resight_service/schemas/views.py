"""Reports and decisions as the API shows them."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Self
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from resight.association.assignment import Decision
from resight.common.directions import DirectionName, nearest_direction
from resight.common.times import to_datetime
from resight_service.storage.records import Record

_EXAMPLE: dict[str, Any] = {
    "id": "south-17",
    "camera": "south",
    "time": "2026-01-05T08:00:42.500000Z",
    "class": "car",
    "x": 160.5,
    "y": 80.0,
    "direction": "down",
    "heading_deg": 172,
    "entry_line": "west",
    "exit_line": "east",
    "views": 3,
    "late": False,
    "wrong_clock": False,
    "crop_url": "/v1/crops/south-17",
    "decision": {
        "status": "matched",
        "matched_report": "north-9",
        "matched_camera": "north",
        "probability": 0.998,
        "travel_time_s": 42.5,
        "candidates": [
            {
                "report": "north-9",
                "camera": "north",
                "probability": 0.998,
                "travel_time_s": 42.5,
            }
        ],
        "candidates_left_out": 0,
        "model": "4dd879dd31c3",
        "review": None,
        "revision": 1,
        "matched_crop_url": "/v1/crops/north-9",
        "evidence_url": "/v1/evidence/south-17",
    },
}


def evidence_url(report_id: str) -> str:
    return f"/v1/evidence/{quote(report_id, safe='')}"


class DecisionView(Decision):
    """The conclusion about which earlier report, if any, shows the same vehicle."""

    revision: int = Field(
        description="0 while pending, 1 for the first decision, and one more for each revision"
    )
    matched_crop_url: str | None
    evidence_url: str | None = Field(description="Null if there is no candidate to give evidence for")


class ReportView(BaseModel):
    """One vehicle passing one camera, with the current decision about it."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    id: str
    camera: str
    time: datetime
    vehicle_class: str | None = Field(serialization_alias="class")
    x: float | None = Field(description="The vehicle's centre in the camera's pixels, where that is known")
    y: float | None
    direction: DirectionName | None = Field(description="Which way it moved in the picture")
    heading_deg: float | None = Field(description="Which way it moved, in degrees clockwise from up")
    entry_line: str | None = Field(description="The first of its camera's named lines that it crossed")
    exit_line: str | None = Field(description="The last. Null if it made only one crossing.")
    views: int = Field(description="How many crops it has")
    late: bool = Field(
        description="Whether it arrived later than the site allows on some link. There it displaces no match."
    )
    wrong_clock: bool = Field(
        description="Whether its camera's clock was wrong. It is then in no match and in no statistic."
    )
    crop_url: str = Field(description="A signed URL, which works without a key for at least ten minutes")
    decision: DecisionView

    @classmethod
    def of(cls, record: Record, crop_url: Callable[[str], str]) -> Self:
        """Show a stored report. `crop_url` gives the signed URL for a report's id."""
        decision = record.decision
        x, y = record.centre or (None, None)
        return cls(
            id=record.id,
            camera=record.camera,
            time=to_datetime(record.time_us),
            vehicle_class=record.vehicle_class,
            x=x,
            y=y,
            direction=nearest_direction(record.heading_deg),
            heading_deg=record.heading_deg,
            entry_line=record.entry_line,
            exit_line=record.exit_line,
            views=len(record.crop_digests),
            late=bool(record.late_behind),
            wrong_clock=record.wrong_clock,
            crop_url=crop_url(record.id),
            decision=DecisionView(
                **dict(decision),
                revision=record.revision,
                matched_crop_url=crop_url(decision.matched_report) if decision.matched_report else None,
                evidence_url=evidence_url(record.id) if decision.candidates else None,
            ),
        )
