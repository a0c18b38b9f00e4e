"""The public JSON of the events, in the CloudEvents 1.0 format."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from resight.analytics.conditions import Condition, State
from resight.association.assignment import Decision
from resight.common.times import to_datetime
from resight_service.schemas.views import ReportView
from resight_service.schemas.watchlist import AlertView, WatchView
from resight_service.storage.events import Event, Gap
from resight_service.storage.records import (
    CameraHealth,
    CameraState,
    CameraStateChanged,
    Deletion,
    LinkStateChanged,
    WatchAlert,
)

# A stored event's id is its number. Subscribers read every id as the number to resume after, yet CloudEvents
# wants each to be distinct. So a gap's id has one leading zero, and each heartbeat in a row has one more.
FIRST_HEARTBEAT_ZEROS = 2
MAX_ZEROS = 1000  # then they start again, as some parsers refuse numbers of a few thousand digits
EVENT_ID_PATTERN = rf"^0{{0,{MAX_ZEROS}}}[0-9]{{1,19}}$"


class _CloudEvent(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    specversion: Literal["1.0"] = "1.0"
    id: str = Field(description="Pass it, as it is, as `after` to resume")
    source: str
    time: datetime = Field(description="The service's wall time")
    datacontenttype: Literal["application/json"] = "application/json"


class DecisionData(ReportView):
    """A report with its new decision and its previous one."""

    model_config = ConfigDict(json_schema_extra=None)  # `ReportView`'s example lacks `previous`.

    previous: Decision | None = Field(description="The decision that this one revises")


class DecisionEvent(_CloudEvent):
    """An event that says that a report was decided for the first time, or that its decision was revised."""

    type: Literal["resight.decision.made", "resight.decision.revised"]
    subject: str = Field(description="The report's id")
    data: DecisionData


class CameraData(CameraHealth):
    """A camera's new health, and its previous state."""

    id: str
    previous_state: CameraState


class CameraEvent(_CloudEvent):
    """An event that says that a camera's state has changed, or its clock has gone wrong or come right."""

    type: Literal["resight.camera.changed"] = "resight.camera.changed"
    subject: str = Field(description="The camera's id")
    data: CameraData


class LinkData(Condition):
    """A link's new condition, and its previous state."""

    from_camera: str = Field(serialization_alias="from")
    to_camera: str = Field(serialization_alias="to")
    time: datetime = Field(description="Camera time")
    previous_state: State


class LinkEvent(_CloudEvent):
    """An event that says that a link has turned slow, has stopped matching, or is back to normal."""

    type: Literal["resight.link.changed"] = "resight.link.changed"
    data: LinkData


class GapData(BaseModel):
    """Where a gap in the events begins."""

    after: str = Field(description="The id that the subscriber had reached")


class GapEvent(_CloudEvent):
    """A notice that events which you have not seen are no longer kept. Read the lists again."""

    type: Literal["resight.stream.gap"] = "resight.stream.gap"
    data: GapData


class DeletionData(BaseModel):
    """Which reports were deleted."""

    camera: str
    report: str | None = Field(
        description="The report's id, or null if all the camera's reports were deleted"
    )


class DeletionEvent(_CloudEvent):
    """An event that says that reports were deleted on request. Drop your own copies of them."""

    type: Literal["resight.reports.deleted"] = "resight.reports.deleted"
    data: DeletionData


class AlertEvent(_CloudEvent):
    """An event that says that a vehicle which looks like a watched one has passed a camera."""

    type: Literal["resight.watchlist.alert"] = "resight.watchlist.alert"
    subject: str = Field(description="The watch's id")
    data: AlertView


class HeartbeatEvent(_CloudEvent):
    """A sign of life, sent when nothing else has been for a while. You can resume from its id."""

    type: Literal["resight.stream.heartbeat"] = "resight.stream.heartbeat"
    data: dict[str, str] = {}


AnyEvent = DecisionEvent | CameraEvent | LinkEvent | DeletionEvent | AlertEvent | GapEvent | HeartbeatEvent


class CloudEventWriter:
    """A converter of one site's stored events to CloudEvents. `crop_url` signs the URL of a crop."""

    def __init__(self, site_name: str, crop_url: Callable[[str], str]) -> None:
        self._source = f"/sites/{quote(site_name, safe='')}"
        self._crop_url = crop_url

    def heartbeat(self, after: int, previous_id: str = "") -> HeartbeatEvent:
        """`previous_id` is that of the subscriber's last heartbeat, or the one that it resumed from."""
        zeros = FIRST_HEARTBEAT_ZEROS
        if previous_id and int(previous_id) == after:
            previous_zeros = len(previous_id) - len(str(after))
            if previous_zeros < MAX_ZEROS:
                zeros = max(zeros, previous_zeros + 1)
        return HeartbeatEvent(id="0" * zeros + str(after), source=self._source, time=datetime.now(UTC))

    def gap(self, gap: Gap) -> GapEvent:
        data = GapData(after=str(gap.asked))
        return GapEvent(id=f"0{gap.resumed}", source=self._source, time=datetime.now(UTC), data=data)

    def event(self, event: Event) -> AnyEvent:
        change = event.change
        envelope: dict[str, Any] = {
            "id": str(event.number),
            "source": self._source,
            "time": to_datetime(change.wall_time_us),
        }
        if isinstance(change, CameraStateChanged):
            data = CameraData(**dict(change.health), id=change.camera, previous_state=change.previous_state)
            return CameraEvent(**envelope, subject=change.camera, data=data)
        if isinstance(change, LinkStateChanged):
            return LinkEvent(**envelope, data=_link_data(change))
        if isinstance(change, Deletion):
            return DeletionEvent(**envelope, data=DeletionData(camera=change.camera, report=change.report))
        if isinstance(change, WatchAlert):
            alert = AlertView(
                watch=WatchView.of(change.watch),
                report=ReportView.of(change.record, self._crop_url),
                score=change.score,
                time=envelope["time"],
            )
            return AlertEvent(**envelope, subject=change.watch.id, data=alert)
        is_first = change.previous.status == "pending"
        report = ReportView.of(change.record, self._crop_url)
        return DecisionEvent(
            **envelope,
            type="resight.decision.made" if is_first else "resight.decision.revised",
            subject=report.id,
            data=DecisionData(**dict(report), previous=None if is_first else change.previous),
        )


def _link_data(change: LinkStateChanged) -> LinkData:
    from_camera, to_camera = change.link
    return LinkData(
        **dict(change.assessment.condition),
        from_camera=from_camera,
        to_camera=to_camera,
        time=to_datetime(change.assessment.time_us),
        previous_state=change.previous_state,
    )
