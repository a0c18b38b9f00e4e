"""The routes by which a person overrules the matcher, and gets their work back as training data."""

import csv
import io
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from resight.analytics.export.tables import spreadsheet_text
from resight_service.api.auth.roles import VIEWER, Operator
from resight_service.api.context import Context
from resight_service.api.paging import Cursor, Limit, Page, from_cursor, to_cursor
from resight_service.api.problems import documented
from resight_service.api.routes.matches import FromCamera, ToCamera
from resight_service.api.routes.reports import ReportId
from resight_service.schemas.views import ReportView
from resight_service.storage import Store
from resight_service.storage.records import Record
from resight_service.storage.reports import Query

MAX_EXPORTED = 5000  # matches, the newest first

router = APIRouter(tags=["reviews"])


class ReviewRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    verdict: Literal["confirm", "reject"]
    candidate: str | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="The earlier report. To reassign, confirm another than the match. Left out, "
        "`confirm` means the match that stands, and `reject` means that the report continues none at all.",
        examples=["north-9"],
    )


@router.put("/reviews/{id:path}", responses=documented(400, 404, 409, 413))
def put_review(report_id: ReportId, word: ReviewRequest, service: Context, caller: Operator) -> ReportView:
    """Confirm, reject or reassign a report's match. The matcher never revises it."""
    service.audit(caller, "review", report=report_id[:200], **word.model_dump())
    service.operations.reviews.record(report_id, word.verdict, word.candidate)
    return service.view(service.store.reports.require(report_id))


@router.delete("/reviews/{id:path}", responses=documented(404))
def withdraw_review(report_id: ReportId, service: Context, caller: Operator) -> ReportView:
    """Hand a report back to the matcher."""
    service.audit(caller, "withdraw_review", report=report_id[:200])
    service.operations.reviews.record(report_id, "withdraw", None)
    return service.view(service.store.reports.require(report_id))


@router.get("/reviews", dependencies=[VIEWER])
def list_reviews(service: Context, limit: Limit = 100, cursor: Cursor = None) -> Page[ReportView]:
    """The reports that a person has ruled on, the newest first."""
    last_event = service.store.events.last_number()
    query = Query(among="reviews", after=from_cursor(cursor), limit=limit)
    records, place = service.store.reports.page(query, lambda _: True)
    return Page(items=list(map(service.view, records)), next=to_cursor(place), last_event_id=str(last_event))


@router.get("/training-set", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
def get_training_set(
    service: Context, caller: Operator, from_camera: FromCamera = None, to_camera: ToCamera = None
) -> Response:
    """The confirmed matches, as a zip of crops with the manifest that `resight train` reads."""
    service.check_camera(from_camera, to_camera)
    service.audit(caller, "export_training_set", cameras=(from_camera, to_camera))
    records, vehicles = dict[str, Record](), dict[str, int]()
    confirmed = list(islice(_confirmed(service.store, from_camera, to_camera), MAX_EXPORTED))
    for number, (earlier, later) in enumerate(reversed(confirmed), 1):
        vehicles[later.id] = vehicles.setdefault(earlier.id, number)
        records |= {earlier.id: earlier, later.id: later}
    crops = service.store.crops.get(digest for record in records.values() for digest in record.crop_digests)
    rows = csv.writer(manifest := io.StringIO())
    rows.writerow(("image", "camera", "vehicle"))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for number, record in enumerate(records.values(), 1):
            for view, crop in enumerate(filter(None, map(crops.get, record.crop_digests))):
                archive.writestr(name := f"crops/{number}-{view}.jpg", crop)
                rows.writerow((name, spreadsheet_text(record.camera), vehicles[record.id]))
        archive.writestr("manifest.csv", manifest.getvalue())
    headers = {"Content-Disposition": 'attachment; filename="training-set.zip"'}
    return Response(content.getvalue(), media_type="application/zip", headers=headers)


def _confirmed(
    store: Store, from_camera: str | None, to_camera: str | None
) -> Iterator[tuple[Record, Record]]:
    def keep(record: Record) -> bool:
        on_link = from_camera in (None, record.decision.matched_camera) and to_camera in (None, record.camera)
        return on_link and record.decision.review == "confirmed"

    place = None
    while True:
        later, place = store.reports.page(Query(among="reviews", after=place, limit=500), keep)
        earlier = store.reports.get(record.decision.matched_report or "" for record in later)
        pairs = ((earlier.get(record.decision.matched_report or ""), record) for record in later)
        yield from ((first, last) for first, last in pairs if first)
        if place is None:
            return
