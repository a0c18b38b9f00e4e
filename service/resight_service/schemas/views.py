"""Reports and decisions as the API shows them."""

from collections.abc import Callable
from datetime import datetime
from typing import Self
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from resight.association.assignment import Decision
from resight.common.directions import DirectionName, nearest_direction
from resight.common.times import to_datetime
from resight_service.storage.records import Record


def evidence_url(report_id: str) -> str:
    return f"/v1/evidence/{quote(report_id, safe='')}"


class DecisionView(Decision):
    revision: int = Field(
        description="0 while pending, 1 for the first decision, and one more for each revision"
    )
    matched_crop_url: str | None
    evidence_url: str | None = Field(description="Null if there is no candidate to give evidence for")


class ReportView(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "id": "south-17",
                    "camera": "south",
                    "time": "2026-01-05T08:00:42.500000Z",
                    "class": "car",
                    "x": 160.5,
                    "y": 80.0,
                    "direction": "down",
                    "heading_deg": 172,
                    "views": 3,
                    "late": False,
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
            ]
        }
    )

    id: str
    camera: str
    time: datetime
    vehicle_class: str | None = Field(serialization_alias="class")
    x: float | None = Field(description="The vehicle's centre in the camera's pixels, where that is known")
    y: float | None
    direction: DirectionName | None = Field(description="Which way it moved in the picture")
    heading_deg: float | None = Field(description="The same, clockwise from up")
    views: int = Field(description="How many crops it has")
    late: bool = Field(
        description="It came after the site's allowance, on some link, where it displaces no match"
    )
    crop_url: str = Field(description="It needs no key for the next ten minutes, and one after that")
    decision: DecisionView

    @classmethod
    def of(cls, record: Record, crop_url: Callable[[str], str]) -> Self:
        decision, (x, y) = record.decision, record.centre or (None, None)
        return cls(
            id=record.id,
            camera=record.camera,
            time=to_datetime(record.time_us),
            vehicle_class=record.vehicle_class,
            x=x,
            y=y,
            direction=nearest_direction(record.heading_deg),
            heading_deg=record.heading_deg,
            views=len(record.crop_digests),
            late=bool(record.late_behind),
            crop_url=crop_url(record.id),
            decision=DecisionView(
                **dict(decision),
                revision=record.revision,
                matched_crop_url=crop_url(decision.matched_report) if decision.matched_report else None,
                evidence_url=evidence_url(record.id) if decision.candidates else None,
            ),
        )
