"""The stored forms of a report and of a decision event."""

from pydantic import BaseModel

from resight.association.assignment import PENDING, Decision


class Record(BaseModel):
    id: str
    camera: str
    time_us: int
    crop_digest: str
    centre: tuple[float, float] | None = None
    vehicle_class: str | None = None
    late_behind: tuple[str, ...] = ()  # the cameras that it trailed on arrival: it is late on their links
    decision: Decision = PENDING
    revision: int = 0  # the number of events that the report has had


class Change(BaseModel):
    record: Record
    previous: Decision
    wall_time_us: int
