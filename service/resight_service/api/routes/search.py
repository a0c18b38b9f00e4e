"""The route that finds a vehicle by a photo, or by one of its reports."""

import hashlib
from functools import partial
from threading import BoundedSemaphore
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from resight.appearance.evidence import Evidence
from resight.common.errors import InputError
from resight.common.times import to_microseconds
from resight.imaging.crops import Upload
from resight.search.ranking import search
from resight_service.api.auth.authenticator import Caller
from resight_service.api.auth.roles import Operator
from resight_service.api.bodies import read_json_or_form, validate_body
from resight_service.api.context import Context, Service
from resight_service.api.paging import check_order
from resight_service.api.problems import problem_responses
from resight_service.schemas.submission import MAX_ID_LENGTH, BoxField, Picture
from resight_service.schemas.views import ReportView
from resight_service.storage import Store

MAX_SEARCHES = 2  # at once in one API process, as each keeps a core busy
END_OF_TIME_US = 2**62

router = APIRouter(tags=["search"])
_search_slots = BoundedSemaphore(MAX_SEARCHES)


class SearchRequest(BaseModel):
    """A vehicle to look for, given as an image or as a report, and where and when to look."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    image: Picture | None = None
    box: BoxField | None = None
    report: str | None = Field(
        None,
        max_length=MAX_ID_LENGTH,
        description="A report's id, in place of an image",
        examples=["north-9"],
    )
    cameras: list[str] = Field([], max_length=1000, description="The cameras to search. By default, all.")
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    limit: Annotated[int, Field(ge=1, le=50)] = 10


class Hit(BaseModel):
    """A report that looks like the vehicle that was searched for."""

    report: ReportView
    score: float = Field(description="Higher is more alike. Look-alikes score high too, so check the crops.")
    evidence: Evidence = Field(
        description="Here the query counts as the earlier crop, and the report's best view as the later one"
    )


class Hits(BaseModel):
    """The results of a search, the best first."""

    items: list[Hit]
    searched: int = Field(description="How many reports were looked through", examples=[10000])


# The route reads its own body, which may be JSON or a form, so FastAPI cannot describe it.
_REQUEST_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": SearchRequest.model_json_schema(), "example": {"report": "north-9"}},
        "multipart/form-data": {"schema": SearchRequest.model_json_schema()},
    },
}


@router.post(
    "/search",
    responses=problem_responses(400, 404, 413, 429),
    openapi_extra={"requestBody": _REQUEST_BODY},
)
async def find_vehicle(request: Request, service: Context, caller: Operator) -> Hits:
    """Find the reports that look most like a vehicle. A report whose crop has expired cannot be found."""
    body = await read_json_or_form(request, list_fields=["cameras"])
    if not _search_slots.acquire(blocking=False):
        raise HTTPException(429, f"{MAX_SEARCHES} searches are running already", {"Retry-After": "1"})
    try:
        return await run_in_threadpool(_run_search, body, service, caller)
    finally:
        _search_slots.release()


def _run_search(body: Any, service: Service, caller: Caller) -> Hits:
    store = service.store
    request = validate_body(SearchRequest, body)
    service.check_cameras(*request.cameras)
    check_order(request.since, request.until)
    query_crop = _query_crop(store, request)
    image_sha256 = hashlib.sha256(request.image).hexdigest() if request.image else None
    details = request.model_dump(exclude={"image"}, mode="json")
    service.audit(caller, "search", image_sha256=image_sha256, **details)

    since_us = to_microseconds(request.since) if request.since else 0
    until_us = to_microseconds(request.until) if request.until else END_OF_TIME_US
    signatures = store.signatures.find(request.cameras or store.site.cameras_by_id, (since_us, until_us))
    if request.report:
        signatures.pop(request.report, None)  # A report must not find itself.

    results = search(
        query_crop, signatures, partial(_best_crops, store), service.search_scorer, request.limit
    )
    records = store.reports.get(result.report for result in results)
    hits = [
        Hit(report=service.report_view(records[result.report]), score=result.score, evidence=result.evidence)
        for result in results
        if result.report in records
    ]
    return Hits(items=hits, searched=len(signatures))


def _query_crop(store: Store, request: SearchRequest) -> bytes:
    """Return the crop to search for."""
    if request.image is not None and request.report is None:
        return Upload(request.image).crop(request.box)
    if request.image is not None or request.report is None:
        raise InputError("give either an 'image' or a 'report' to search for")
    if request.box:
        raise InputError("'box' goes with an 'image', and not with a 'report'")
    digest = store.reports.require(request.report).crop_digests[0]
    crop = store.crops.get([digest])[digest]
    if not crop:
        raise InputError(f"the crop of report {request.report!r} has expired", "not_found")
    return crop


def _best_crops(store: Store, report_ids: list[str]) -> dict[str, bytes]:
    """Return the best view of each report that still has it, by report id."""
    records = store.reports.get(report_ids).values()
    crops_by_digest = store.crops.get(record.crop_digests[0] for record in records)
    crops = {}
    for record in records:
        if crop := crops_by_digest[record.crop_digests[0]]:
            crops[record.id] = crop
    return crops
