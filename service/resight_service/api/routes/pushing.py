"""The routes that gateways push reports to."""

from collections.abc import Callable
from functools import partial
from threading import BoundedSemaphore
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, ValidationError

from resight.common.errors import InputError
from resight.common.reports import Report
from resight.imaging.crops import Upload
from resight_service.api.auth.authenticator import Caller
from resight_service.api.auth.roles import Gateway, check_own_camera
from resight_service.api.bodies import is_multipart, read_form, read_json
from resight_service.api.context import Context, Service
from resight_service.api.problems import describe, documented
from resight_service.schemas.submission import (
    PIXELS_SPENT,
    BoxedVehicle,
    FrameSubmission,
    PixelBudget,
    Submission,
    View,
)
from resight_service.storage.reports import Outcome

MAX_BATCH = 1000
SMALL_BYTES = 2**18
DECODING_AT_ONCE = 4  # requests; a large picture takes hundreds of megabytes

router = APIRouter(tags=["push"], responses=documented(400, 413))
_decoding = BoundedSemaphore(DECODING_AT_ONCE)

# The routes read their own bodies, so that one bad item spoils no other; so they describe them too.
_REPORT = {name: part for name, part in Submission.model_json_schema().items() if name != "$defs"}
_REPORT["properties"]["views"]["items"] = View.model_json_schema()
_FRAME = FrameSubmission.model_json_schema()
_FRAME["properties"]["vehicles"]["items"] = BoxedVehicle.model_json_schema()
_BATCH = {
    "type": "object",
    "required": ["items"],
    "properties": {"items": {"type": "array", "maxItems": MAX_BATCH, "items": _REPORT}},
}
_EXAMPLE = {"id": "north-9", "camera": "north", "time": "2026-01-05T08:00:00Z", "image": "/9j/4AAQSkZJRg..."}
_REPORT_BODIES = {
    "application/json": {"schema": _REPORT, "example": _EXAMPLE},
    "multipart/form-data": {"schema": _REPORT},
}
_FRAME_EXAMPLE = {
    **{name: _EXAMPLE[name] for name in ("camera", "time", "image")},
    "vehicles": [{"id": "north-9", "box": [120, 40, 96, 72], "class": "car", "direction": "down"}],
}
_FRAME_BODIES = {"application/json": {"schema": _FRAME, "example": _FRAME_EXAMPLE}}
_BATCH_BODIES = {"application/json": {"schema": _BATCH, "example": {"items": [_EXAMPLE]}}}


class Receipt(BaseModel):
    id: str = Field(examples=["north-9"])


class ItemError(BaseModel):
    code: str = Field(examples=["image_unreadable"])
    detail: str = Field(examples=["the image is empty"])
    retry: bool = Field(description="Whether sending the same item again can succeed")


class ItemResult(BaseModel):
    id: str | None = Field(examples=["north-9"])
    result: Literal["accepted", "duplicate", "rejected"]
    error: ItemError | None = Field(None, exclude_if=lambda error: error is None)


class BatchResult(BaseModel):
    items: list[ItemResult]


@router.post(
    "/reports",
    status_code=202,
    responses=documented(409),
    openapi_extra={"requestBody": {"required": True, "content": _REPORT_BODIES}},
)
async def push_report(request: Request, service: Context, caller: Gateway) -> Receipt:
    """Store one report. The same id and content again is a harmless repeat; other content is a conflict."""
    item = await (read_form if is_multipart(request) else read_json)(request)
    try:  # an ordinary crop is checked at once, as a thread would cost more than that does
        if int(request.headers.get("Content-Length", SMALL_BYTES)) >= SMALL_BYTES:
            raise _SlowError
        checked = _check(item, partial(_report, service, caller, _is_slow))
    except _SlowError:
        (result,) = await run_in_threadpool(_accept, [item], partial(_report, service, caller, None), service)
    else:
        if isinstance(checked, Report):
            result = _result(checked, await service.acceptor.submit(checked))
        else:
            service.operations.intake.count_invalid()
            result = checked
    if result.error:
        raise InputError(result.error.detail, result.error.code)
    return Receipt(id=str(result.id))


@router.post("/reports/batch", openapi_extra={"requestBody": {"required": True, "content": _BATCH_BODIES}})
async def push_batch(request: Request, service: Context, caller: Gateway) -> BatchResult:
    """Store many reports, with a result for each in order. After a 503, send the whole batch again."""
    body = await read_json(request)
    if not isinstance(body, dict) or not isinstance(body.get("items"), list):
        raise InputError('the body must be {"items": [report, ...]}')
    if len(body["items"]) > MAX_BATCH:
        raise InputError(
            f"the batch has {len(body['items'])} items, and {MAX_BATCH} is the most", "too_large"
        )
    return BatchResult(
        items=await run_in_threadpool(
            _accept, body["items"], partial(_report, service, caller, PixelBudget().spend), service
        )
    )


@router.post("/frames", openapi_extra={"requestBody": {"required": True, "content": _FRAME_BODIES}})
async def push_frame(request: Request, service: Context, caller: Gateway) -> BatchResult:
    """Store a report for each box in one frame, with a result for each in order."""
    return BatchResult(
        items=await run_in_threadpool(_accept_frame, await read_json(request), service, caller)
    )


class _SlowError(Exception):
    """The body is large, or its picture is no plain, small JPEG."""


def _is_slow(pixels: int) -> None:
    raise _SlowError


def _accept_frame(body: Any, service: Service, caller: Caller) -> list[ItemResult]:
    try:
        frame = FrameSubmission.model_validate(body)
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error
    check_own_camera(caller, frame.camera)
    camera = service.camera(frame.camera)
    with _decoding:
        time_us, upload = frame.time_us(camera), Upload(frame.image)

    def report(item: Any) -> Report:
        vehicle = BoxedVehicle.model_validate(item)
        return vehicle.report(camera, time_us, [(upload, vehicle.box)])

    return _accept(frame.vehicles, report, service)


def _report(service: Service, caller: Caller, spend: Callable[[int], None] | None, item: Any) -> Report:
    submission = Submission.model_validate(item)
    check_own_camera(caller, submission.camera)
    return submission.to_report(service.camera(submission.camera), spend)


def _accept(items: list[Any], to_report: Callable[[Any], Report], service: Service) -> list[ItemResult]:
    with _decoding:
        checked = [_check(item, to_report) for item in items]
    intake = service.operations.intake
    outcomes = iter(intake.accept_pushed([report for report in checked if isinstance(report, Report)]))
    results = []
    for item in checked:
        if isinstance(item, Report):
            results.append(_result(item, next(outcomes)))
        else:
            intake.count_invalid()
            results.append(item)
    return results


def _result(report: Report, outcome: Outcome) -> ItemResult:
    if outcome == "conflict":
        return _rejected(report.id, "conflict", f"the id {report.id!r} is stored with other content")
    return ItemResult(id=report.id, result=outcome)


def _check(item: Any, to_report: Callable[[Any], Report]) -> Report | ItemResult:
    if not isinstance(item, dict):
        return _rejected(None, "invalid", "a report must be a JSON object")
    try:
        return to_report(item)
    except ValidationError as error:
        return _rejected(item.get("id"), "invalid", describe(error.errors()))
    except InputError as error:
        return _rejected(item.get("id"), error.code, str(error))


def _rejected(report_id: object, code: str, detail: str) -> ItemResult:
    shown = str(report_id) if isinstance(report_id, str | int) else None
    return ItemResult(
        id=shown, result="rejected", error=ItemError(code=code, detail=detail, retry=code == PIXELS_SPENT)
    )
