"""The stored forms of a report, a camera's health, and the events."""

import json
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from resight.analytics.conditions import Condition, State
from resight.association.assignment import PENDING, Decision
from resight.common.reports import Report
from resight.search.watching import Calibration
from resight.site.link import LinkKey

PLATE_FIELD = b"plate"  # of a report's hash; it is deleted with the report's crops
TIMING_FIELD = b"timing"  # of the hash of a report whose time is not trusted: `leap`, or the next
WRONG_CLOCK = b"wrong"

CameraState = Literal[
    "unknown", "connecting", "online", "offline", "waiting", "reading", "finished", "failed"
]


class Record(BaseModel):
    """A stored report with its decision. Its crops are stored apart, under their digests."""

    id: str
    camera: str
    time_us: int
    crop_digests: tuple[str, ...]  # the best view first
    centre: tuple[float, float] | None = None
    vehicle_class: str | None = None
    heading_deg: float | None = None
    entry_line: str | None = None
    exit_line: str | None = None
    plate_hash: bytes | None = Field(None, exclude=True, repr=False)  # stored apart, and never in an event
    late_behind: tuple[str, ...] = ()  # the cameras that it trailed on arrival: it is late on their links
    is_leap: bool = False  # alone far beyond its linked cameras' reports, so it moves no shared time
    wrong_clock: bool = False  # set aside: it is in no match and in no statistic
    decision: Decision = PENDING
    revision: int = 0  # the number of events that the report has had

    def to_report(self, crops: Iterable[bytes | None] = ()) -> Report:
        """Return the report with these crops. A crop that is None has expired, and is left out."""
        return Report(
            id=self.id,
            camera=self.camera,
            time_us=self.time_us,
            crops=tuple(crop for crop in crops if crop),
            centre=self.centre,
            vehicle_class=self.vehicle_class,
            heading_deg=self.heading_deg,
            entry_line=self.entry_line,
            exit_line=self.exit_line,
            plate_hash=self.plate_hash,
        )


def parse_record(fields: dict[bytes, bytes]) -> Record:
    """Return the record in a report's hash."""
    record = Record.model_validate_json(fields[b"record"])
    if fields[b"late"] != b"[]":
        record.late_behind = tuple(json.loads(fields[b"late"]))
    if TIMING_FIELD in fields:
        record.wrong_clock = fields[TIMING_FIELD] == WRONG_CLOCK
        record.is_leap = not record.wrong_clock
    if PLATE_FIELD in fields:
        record.plate_hash = fields[PLATE_FIELD]
    if b"decision" in fields:
        record.decision = Decision.model_validate_json(fields[b"decision"])
        record.revision = int(fields[b"revision"])
    return record


class DecisionChanged(BaseModel):
    """The event of a report's first or revised decision."""

    record: Record
    previous: Decision
    wall_time_us: int


class CameraHealth(BaseModel):
    """A camera's state, and how well its video is being read."""

    state: CameraState = "unknown"
    error: str | None = Field(None, description="Why it is offline or has failed")
    frame_rate: float | None = Field(
        None, description="Of a stream, the frames a second that reach detection"
    )
    dropped_frames: int = Field(0, description="Those that detection had no time for")
    dropped_reports: int = Field(0, description="Those that ingest had no room for while Redis was down")
    clock_error_s: float | None = Field(
        None, description="How far its clock is ahead, or behind if negative. Null unless it is found wrong."
    )
    picture_size: tuple[int, int] | None = None
    share_done: float | None = Field(None, description="Of a recording")
    warnings: list[str] = Field(
        [],
        description="Faults in its picture, a recording's gaps, overlaps and unreadable files, "
        "a detector that cannot keep up, or a gateway's boxes, images or clock that look wrong",
    )
    owner: str | None = Field(None, description="The ingest worker that runs it")


class CameraStateChanged(BaseModel):
    """The event of a camera's change of state, or of its clock going wrong or coming right."""

    camera: str
    health: CameraHealth
    previous_state: CameraState
    wall_time_us: int


class Assessment(BaseModel):
    """A link's traffic condition at one time."""

    time_us: int = 0  # camera time
    condition: Condition = Condition()
    announced: State = "normal"  # the last known state, which stays while traffic is too thin to judge


class LinkStateChanged(BaseModel):
    """The event of a change in a link's traffic condition."""

    link: LinkKey
    assessment: Assessment
    previous_state: State
    wall_time_us: int


class Deletion(BaseModel):
    """The event of the erasure of a report, or of all of a camera's data."""

    camera: str
    report: str | None = None  # otherwise all of the camera's
    wall_time_us: int


class Traffic(BaseModel):
    """How busy the site was when a watch was last calibrated."""

    wall_time_us: int  # by Redis's clock
    hours: float  # of camera time, over which the reports were counted
    reports_per_day: float | None  # None if that time is too short


class Watch(BaseModel):
    """A watched vehicle. Its picture and its screen are stored apart."""

    id: str
    reason: str
    report: str | None  # that the picture is from; None for a photo
    camera: str | None  # that report's
    added_by: str
    created_us: int  # by Redis's clock, as is the expiry
    expires_us: int
    target_false_alerts_per_day: float
    calibration: Calibration
    traffic: Traffic


class WatchAlert(BaseModel):
    """The event of a report that looks like a watched vehicle."""

    watch: Watch
    record: Record
    score: float
    wall_time_us: int


class Restoration(BaseModel):
    """The mark of a restore from backup in the event log.

    Its number is above all that may have been given out after the backup.
    """

    wall_time_us: int


AnyChange = DecisionChanged | CameraStateChanged | LinkStateChanged | Deletion | WatchAlert
