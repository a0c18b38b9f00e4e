"""The route that finds a vehicle by a photo, or by one of its reports."""

import hashlib
from threading import BoundedSemaphore
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from resight.appearance.evidence import Evidence
from resight.common.errors import InputError
from resight.common.times import to_microseconds
from resight.imaging.crops import Upload
from resight.search.ranking import search
from resight_service.api.auth.authenticator import Caller
from resight_service.api.auth.roles import Operator
from resight_service.api.bodies import is_multipart, read_form, read_json
from resight_service.api.context import Context, Service
from resight_service.api.paging import check_order
from resight_service.api.problems import describe, documented
from resight_service.schemas.submission import BoxField, Picture
from resight_service.schemas.views import ReportView

AT_ONCE = 2  # in one API process; each keeps a core busy

router = APIRouter(tags=["search"])
_running = BoundedSemaphore(AT_ONCE)


class SearchRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    image: Picture | None = None
    box: BoxField | None = None
    report: str | None = Field(None, max_length=200, description="In place of an image", examples=["north-9"])
    cameras: list[str] = Field([], max_length=1000, description="By default, all")
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    limit: Annotated[int, Field(ge=1, le=50)] = 10


class Hit(BaseModel):
    report: ReportView
    score: float = Field(description="What it is ranked by. Look-alikes score high too: see the crops.")
    evidence: Evidence = Field(
        description="The query is the earlier crop, and the report's best view the later"
    )


class Hits(BaseModel):
    items: list[Hit]
    searched: int = Field(description="How many reports were looked through", examples=[10000])


_SCHEMA = {"schema": SearchRequest.model_json_schema()}
_BODIES = {"application/json": _SCHEMA | {"example": {"report": "north-9"}}, "multipart/form-data": _SCHEMA}


@router.post(
    "/search",
    responses=documented(400, 404, 413, 429),
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
async def find_vehicle(request: Request, service: Context, caller: Operator) -> Hits:
    """The reports that look most like a vehicle, the best first. Only those with a crop can be found."""
    body = await (read_form(request, lists=("cameras",)) if is_multipart(request) else read_json(request))
    if not _running.acquire(blocking=False):
        raise HTTPException(429, f"{AT_ONCE} searches are running already", {"Retry-After": "1"})
    try:
        return await run_in_threadpool(_answer, body, service, caller)
    finally:
        _running.release()


def _answer(body: Any, service: Service, caller: Caller) -> Hits:
    try:
        question = SearchRequest.model_validate(body)
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error
    service.check_camera(*question.cameras)
    check_order(question.since, question.until)
    store, query = service.store, _query_crop(question, service)
    picture = question.image and hashlib.sha256(question.image).hexdigest()
    service.audit(
        caller, "search", image_sha256=picture, **question.model_dump(exclude={"image"}, mode="json")
    )
    span = (
        to_microseconds(question.since) if question.since else 0,
        to_microseconds(question.until) if question.until else 2**62,
    )
    gallery = store.signatures.find(question.cameras or store.site.cameras_by_id, span)
    gallery.pop(question.report or "", None)

    def crops(ids: list[str]) -> dict[str, bytes]:
        digests = {id: record.crop_digests[0] for id, record in store.reports.get(ids).items()}
        stored = store.crops.get(digests.values())
        return {id: crop for id, digest in digests.items() if (crop := stored[digest])}

    found = search(query, gallery, crops, service.search_scorer, question.limit)
    records = store.reports.get(one.report for one in found)
    items = [
        Hit(report=service.view(records[one.report]), score=one.score, evidence=one.evidence)
        for one in found
        if one.report in records
    ]
    return Hits(items=items, searched=len(gallery))


def _query_crop(question: SearchRequest, service: Service) -> bytes:
    if (question.image is None) == (question.report is None):
        raise InputError("give either an 'image' or a 'report' to search for")
    if question.image is not None:
        return Upload(question.image).crop(question.box)
    if question.box:
        raise InputError("'box' goes with an 'image', and not with a 'report'")
    digest = service.store.reports.require(question.report or "").crop_digests[0]
    if not (crop := service.store.crops.get([digest])[digest]):
        raise InputError(f"the crop of report {question.report!r} has expired", "not_found")
    return crop
