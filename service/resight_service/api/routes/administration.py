"""The routes for deleting data, the dead letters and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from resight_service.api.auth.roles import ADMIN, Admin
from resight_service.api.context import Context
from resight_service.api.paging import Cursor, Limit, Listing, from_stream_cursor, to_stream_cursor
from resight_service.api.parameters import CameraId, ReportId
from resight_service.api.problems import problem_responses
from resight_service.storage.audit import AuditEntry
from resight_service.storage.dead_letters import DeadLetter

router = APIRouter(tags=["administration"])


class Replayed(BaseModel):
    """The number of dead letters that went back to the workers."""

    replayed: int = Field(examples=[2])


@router.delete("/reports/{id:path}", status_code=204, responses=problem_responses(404))
def delete_report(report_id: ReportId, service: Context, caller: Admin) -> None:
    """Delete a report from everywhere it is held. The decisions that rested on it are revised."""
    if not service.operations.watches.made_from([report_id]):  # a watch can outlive its report
        service.store.reports.require(report_id)
    service.audit(caller, "delete_report", report=report_id)
    service.operations.erasure.delete_report(report_id)


@router.delete("/cameras/{id:path}/data", status_code=202, response_class=Response)
def delete_camera_data(camera: CameraId, service: Context, caller: Admin) -> None:
    """Delete everything that a camera has reported so far, even if the site no longer has that camera.

    The deletion runs in the background. The `backlog` of `/v1/status` counts it until it is done.
    """
    reports = service.store.reports
    if camera not in reports.newest_us() and not reports.counts([camera])[camera]:
        service.check_cameras(camera)
    service.audit(caller, "delete_camera_data", camera=camera)
    service.operations.erasure.request_camera(camera)


@router.get("/dead-letters", dependencies=[ADMIN])
def list_dead_letters(service: Context, limit: Limit = 100, cursor: Cursor = None) -> Listing[DeadLetter]:
    """List the reports that a worker gave up on, newest first."""
    items, position = service.store.dead_letters.page(from_stream_cursor(cursor), limit)
    return Listing(items=items, next=to_stream_cursor(position))


@router.post("/dead-letters/replay")
def replay_dead_letters(
    service: Context,
    caller: Admin,
    reports: Annotated[
        list[str] | None,
        Query(alias="report", max_length=100, description="The reports' ids. By default, all."),
    ] = None,
) -> Replayed:
    """Give dead letters to the workers again."""
    service.audit(caller, "replay_dead_letters", reports=reports)
    return Replayed(replayed=service.store.dead_letters.replay(reports))


@router.get("/audit", dependencies=[ADMIN])
def list_audit(service: Context, limit: Limit = 100, cursor: Cursor = None) -> Listing[AuditEntry]:
    """List searches, reviews, deletions and changes, newest first. Attempts that failed are listed too."""
    items, position = service.store.audit.page(from_stream_cursor(cursor), limit)
    return Listing(items=items, next=to_stream_cursor(position))
