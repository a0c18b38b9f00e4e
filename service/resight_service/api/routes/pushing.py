"""The routes that gateways push reports to."""

from collections.abc import Callable
from functools import partial
from threading import BoundedSemaphore
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, ValidationError

from resight.common.errors import InputError
from resight.common.reports import Report
from resight.imaging.crops import Upload
from resight_service.api.auth.authenticator import Caller
from resight_service.api.auth.roles import Gateway, check_may_push
from resight_service.api.bodies import read_json, read_json_or_form, validate_body
from resight_service.api.context import Context, Service, service_of
from resight_service.api.problems import describe_errors, problem_responses
from resight_service.schemas.boxes import BoxedPicture, BoxFormat
from resight_service.schemas.push_bodies import BATCH_BODY, FRAME_BODY, REPORT_BODY
from resight_service.schemas.submission import (
    MAX_BATCH_ITEMS,
    TOO_MANY_PIXELS,
    BatchSettings,
    BoxedVehicle,
    FrameSubmission,
    PixelBudget,
    Submission,
)
from resight_service.storage.reports import AcceptResult

LARGE_BODY_BYTES = 2**18  # a body of this size or more is never checked on the event loop
MAX_DECODING_REQUESTS = 4  # at once, as a large picture takes hundreds of megabytes
WAS_DELETED = "this report was deleted on request, so it is not stored again"

router = APIRouter(tags=["push"], responses=problem_responses(400, 413))
_decoding_slots = BoundedSemaphore(MAX_DECODING_REQUESTS)

# A function that validates one item of a request, and builds its report.
ReportBuilder = Callable[[Any], Report]

Warnings = Annotated[
    list[str],
    Field(
        description="What looks wrong with the camera's recent boxes or images, or that the report "
        "was deleted. Absent if there is nothing to say.",
        exclude_if=lambda warnings: not warnings,
    ),
]


class Receipt(BaseModel):
    """The confirmation that a report is stored."""

    id: str = Field(examples=["north-9"])
    warnings: Warnings = []


class ItemError(BaseModel):
    """The reason why one item was rejected."""

    code: str = Field(examples=["image_unreadable"])
    detail: str = Field(examples=["the image is empty"])
    retry: bool = Field(description="Whether sending the same item again can succeed")


class ItemResult(BaseModel):
    """What became of one report in a batch or a frame."""

    id: str | None = Field(examples=["north-9"])
    result: Literal["accepted", "duplicate", "rejected"]
    error: ItemError | None = Field(None, exclude_if=lambda error: error is None)
    warnings: Warnings = []


class BatchResult(BaseModel):
    """The results for a batch or a frame, in the order of its items."""

    items: list[ItemResult]


@router.post(
    "/reports", status_code=202, responses=problem_responses(409), openapi_extra={"requestBody": REPORT_BODY}
)
async def push_report(request: Request, caller: Gateway) -> Receipt:
    """Store one report. Sending it again is harmless, but the same id with other content is a conflict."""
    service = service_of(request)  # not as a dependency, as FastAPI would work that out for each report
    item = await read_json_or_form(request)
    body_bytes = int(request.headers.get("Content-Length", LARGE_BODY_BYTES))
    result = None
    if body_bytes < LARGE_BODY_BYTES:
        result = await _accept_without_thread(item, service, caller)
    if result is None:
        build_report = partial(_build_report, service=service, caller=caller, before_decoding=None)
        (result,) = await run_in_threadpool(_accept_items, [item], build_report, service)
    if result.error:
        raise InputError(result.error.detail, result.error.code)
    return Receipt(id=str(result.id), warnings=result.warnings)


@router.post("/reports/batch", openapi_extra={"requestBody": BATCH_BODY})
async def push_batch(request: Request, service: Context, caller: Gateway) -> BatchResult:
    """Store many reports, with a result for each in order. After a 503, send the whole batch again."""
    body = await read_json(request)
    if not isinstance(body, dict) or not isinstance(body.get("items"), list):
        raise InputError('the body must be {"items": [report, ...]}')
    items = body["items"]
    if len(items) > MAX_BATCH_ITEMS:
        raise InputError(f"the batch has {len(items)} items, and {MAX_BATCH_ITEMS} is the most", "too_large")
    budget = PixelBudget()
    box_format = validate_body(BatchSettings, body).box_format or "xywh"
    build_report = partial(
        _build_report, service=service, caller=caller, before_decoding=budget.spend, box_format=box_format
    )
    results = await run_in_threadpool(_accept_items, items, build_report, service)
    return BatchResult(items=results)


@router.post("/frames", openapi_extra={"requestBody": FRAME_BODY})
async def push_frame(request: Request, service: Context, caller: Gateway) -> BatchResult:
    """Store a report for each box in one frame, with a result for each in order."""
    body = await read_json(request)
    results = await run_in_threadpool(_accept_frame, body, service, caller)
    return BatchResult(items=results)


class _NeedsThreadError(Exception):
    """A picture is not a small, plain JPEG, so decoding it would hold up the event loop."""


def _refuse_to_decode(pixels: int) -> None:
    raise _NeedsThreadError


async def _accept_without_thread(item: Any, service: Service, caller: Caller) -> ItemResult | None:
    """Check an ordinary crop on the event loop, which costs less than handing it to a thread.

    The result is None if the picture turns out to need a thread after all.
    """
    build_report = partial(_build_report, service=service, caller=caller, before_decoding=_refuse_to_decode)
    try:
        checked = _report_or_rejection(item, build_report)
    except _NeedsThreadError:
        return None
    if isinstance(checked, Report):
        outcome = await service.report_batcher.submit(checked)
        picture_checks = service.operations.picture_checks
        if picture_checks.has_news:
            await run_in_threadpool(picture_checks.publish)
        return _result_of(checked, outcome, picture_checks.warnings(checked.camera))
    service.operations.intake.count_invalid()
    return checked


def _accept_frame(body: Any, service: Service, caller: Caller) -> list[ItemResult]:
    frame = validate_body(FrameSubmission, body)
    check_may_push(caller, frame.camera)
    camera = service.camera(frame.camera)
    time_us = frame.camera_time_us(camera, service.clock.now_us())
    with _decoding_slots:
        upload = Upload(frame.image)

    def build_report(item: Any) -> Report:
        vehicle = BoxedVehicle.model_validate(item)
        view = BoxedPicture(upload, vehicle.box, vehicle.box_format or frame.box_format or "xywh")
        service.operations.picture_checks.check(camera.id, view.upload, view.box, view.box_format)
        return vehicle.build_report(camera, time_us, [view])

    return _accept_items(frame.vehicles, build_report, service)


def _build_report(
    item: Any,
    service: Service,
    caller: Caller,
    before_decoding: Callable[[int], None] | None,
    box_format: BoxFormat = "xywh",
) -> Report:
    submission = Submission.model_validate(item)
    check_may_push(caller, submission.camera)
    camera = service.camera(submission.camera)
    time_us = submission.camera_time_us(camera, service.clock.now_us())
    views = submission.decode_views(box_format, before_decoding)
    best_view = views[0]
    # Before the crop is cut, so that a box which is then refused counts too.
    service.operations.picture_checks.check(camera.id, best_view.upload, best_view.box, best_view.box_format)
    return submission.build_report(camera, time_us, views)


def _accept_items(items: list[Any], build_report: ReportBuilder, service: Service) -> list[ItemResult]:
    """Store the valid items together, and return a result for every item."""
    with _decoding_slots:
        checked_items = [_report_or_rejection(item, build_report) for item in items]
    reports = [checked for checked in checked_items if isinstance(checked, Report)]
    intake = service.operations.intake
    outcomes = iter(intake.accept_pushed(reports))
    picture_checks = service.operations.picture_checks
    picture_checks.publish()
    results = []
    for checked in checked_items:
        if isinstance(checked, Report):
            results.append(_result_of(checked, next(outcomes), picture_checks.warnings(checked.camera)))
        else:
            intake.count_invalid()
            results.append(checked)
    return results


def _report_or_rejection(item: Any, build_report: ReportBuilder) -> Report | ItemResult:
    if not isinstance(item, dict):
        return _rejection(None, "invalid", "a report must be a JSON object")
    try:
        return build_report(item)
    except ValidationError as error:
        return _rejection(item.get("id"), "invalid", describe_errors(error.errors()))
    except InputError as error:
        return _rejection(item.get("id"), error.code, str(error))


def _result_of(report: Report, outcome: AcceptResult, warnings: list[str]) -> ItemResult:
    if outcome == "conflict":
        return _rejection(report.id, "conflict", f"the id {report.id!r} is stored with other content")
    if outcome == "deleted":  # Gateways know a duplicate as final, and would keep a rejected report.
        return ItemResult(id=report.id, result="duplicate", warnings=[*warnings, WAS_DELETED])
    return ItemResult(id=report.id, result=outcome, warnings=warnings)


def _rejection(given_id: object, code: str, detail: str) -> ItemResult:
    report_id = str(given_id) if isinstance(given_id, str | int) else None
    error = ItemError(code=code, detail=detail, retry=code == TOO_MANY_PIXELS)
    return ItemResult(id=report_id, result="rejected", error=error)
