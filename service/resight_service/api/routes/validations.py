"""The routes by which a person measures a link's accuracy on a random sample."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, ConfigDict, Field

from resight.analytics.bounds import Bound, bounds_us
from resight.analytics.validation import (
    DEFAULT_CANDIDATES,
    DEFAULT_ITEMS,
    MAX_CANDIDATES,
    MAX_ITEMS,
    SampleSize,
    Verdict,
)
from resight.common.errors import InputError
from resight_service.api.auth.roles import OPERATOR, VIEWER, Operator
from resight_service.api.context import Context, Service
from resight_service.api.paging import Cursor, Limit, Listing, slice_page
from resight_service.api.parameters import FromCamera, ToCamera
from resight_service.api.problems import problem_responses
from resight_service.api.training_sets import ZIP_RESPONSE, training_set_response
from resight_service.schemas.validations import ItemView, ValidationView

END_OF_TIME_US = 10**18 - 1

ValidationId = Annotated[str, Path(alias="id", max_length=100, examples=["3f9c01d27a5e"])]

router = APIRouter(tags=["validations"])


class SampleRequest(BaseModel):
    """Which link to sample, and how much of it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    from_camera: str = Field(alias="from", max_length=100, examples=["north"])
    to_camera: str = Field(alias="to", max_length=100, examples=["south"])
    matches: int = Field(DEFAULT_ITEMS, ge=1, le=MAX_ITEMS, description="How many matches to draw")
    unmatched: int = Field(DEFAULT_ITEMS, ge=1, le=MAX_ITEMS, description="How many unmatched reports")
    candidates: int = Field(
        DEFAULT_CANDIDATES, ge=2, le=MAX_CANDIDATES, description="The most earlier reports that an item shows"
    )
    since: Bound | None = Field(None, description="Camera time or a date, inclusive")
    until: Bound | None = Field(None, description="Camera time or a date, exclusive")


class VerdictRequest(BaseModel):
    """A person's answer to which candidate, if any, shows an item's vehicle."""

    model_config = ConfigDict(extra="forbid")

    verdict: Verdict
    candidate: int | None = Field(None, strict=True, description="Its number, with `same`", examples=[3])
    revision: int | None = Field(
        None, ge=0, description="The item's, as the person saw it. If it has changed, the answer is 409."
    )


@router.post("/validations", status_code=201, responses=problem_responses(400, 413))
def draw_validation(request: SampleRequest, service: Context, caller: Operator) -> ValidationView:
    """Draw a random sample of a link's matches and unmatched reports, from those that still have crops."""
    link_key = (request.from_camera, request.to_camera)
    service.check_cameras(*link_key)
    link = service.store.site.links_by_key.get(link_key)
    if not link:
        raise InputError(f"there is no link from {request.from_camera!r} to {request.to_camera!r}")
    since_us, until_us = bounds_us(request.since, request.until, service.store.site.time_zone or "UTC")
    period = (since_us or 0, END_OF_TIME_US if until_us is None else until_us)
    size = SampleSize(matches=request.matches, unmatched=request.unmatched, candidates=request.candidates)
    service.audit(caller, "draw_validation", cameras=link_key)
    return ValidationView.of(service.operations.validating.draw(link, period, size))


@router.get("/validations", dependencies=[VIEWER])
def list_validations(
    service: Context,
    from_camera: FromCamera = None,
    to_camera: ToCamera = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Listing[ValidationView]:
    """List the validations, newest first."""
    service.check_cameras(from_camera, to_camera)
    selected = [
        validation
        for validation in service.store.validations.newest_first()
        if from_camera in (None, validation.population.link[0])
        and to_camera in (None, validation.population.link[1])
    ]
    page, next_cursor = slice_page(selected, cursor, limit)
    return Listing(items=[ValidationView.of(validation) for validation in page], next=next_cursor)


@router.get("/validations/{id}", dependencies=[VIEWER], responses=problem_responses(404))
def get_validation(validation_id: ValidationId, service: Context) -> ValidationView:
    """Get a validation's progress and, once it is finished, its figures."""
    return ValidationView.of(service.store.validations.require(validation_id))


@router.delete("/validations/{id}", status_code=204, responses=problem_responses(404))
def delete_validation(validation_id: ValidationId, service: Context, caller: Operator) -> None:
    """Delete a validation with its verdicts. The statistics then use the link's one before it."""
    service.audit(caller, "delete_validation", validation=validation_id)
    service.operations.validating.delete(validation_id)


@router.get("/validations/{id}/items", dependencies=[OPERATOR], responses=problem_responses(404))
def list_items(
    validation_id: ValidationId, service: Context, limit: Limit = 100, cursor: Cursor = None
) -> Listing[ItemView]:
    """List the items in the order in which to judge them."""
    validation = service.store.validations.require(validation_id)
    numbers, next_cursor = slice_page(range(1, validation.item_count + 1), cursor, limit)
    return Listing(items=_item_views(service, validation_id, numbers), next=next_cursor)


@router.put("/validations/{id}/items/{number}", responses=problem_responses(400, 404, 409, 413))
def judge_item(
    validation_id: ValidationId, number: int, request: VerdictRequest, service: Context, caller: Operator
) -> ItemView:
    """Give or change a verdict. It changes no decision, as that would flatter the link that it measures."""
    service.audit(caller, "judge_item", validation=validation_id, item=number, **request.model_dump())
    service.operations.validating.judge(
        validation_id, number, request.verdict, request.candidate, request.revision
    )
    (view,) = _item_views(service, validation_id, [number])
    return view


@router.post("/validations/{id}/finish", responses=problem_responses(404, 409))
def finish_validation(validation_id: ValidationId, service: Context, caller: Operator) -> ValidationView:
    """Fix the verdicts, and work out the figures. An item without a verdict counts as unsure."""
    service.audit(caller, "finish_validation", validation=validation_id)
    service.operations.validating.finish(validation_id)
    return ValidationView.of(service.store.validations.require(validation_id))


@router.get(
    "/validations/{id}/training-set", response_class=Response, responses=ZIP_RESPONSE | problem_responses(404)
)
def get_validation_training_set(validation_id: ValidationId, service: Context, caller: Operator) -> Response:
    """Download the pairs that were judged the same, with the manifest that `resight train` reads."""
    store = service.store
    store.validations.require(validation_id)
    service.audit(caller, "export_training_set", validation=validation_id)
    items = store.validations.items(validation_id).values()
    confirmed = [item.confirmed_pair for item in items if item.confirmed_pair]
    records = store.reports.get({report_id for pair in confirmed for report_id in pair})
    kept = [
        (records[earlier], records[later])
        for earlier, later in confirmed
        if records.keys() >= {earlier, later}
    ]
    return training_set_response(store, kept)


def _item_views(service: Service, validation_id: str, numbers: Sequence[int]) -> list[ItemView]:
    stored = service.store.validations.items(validation_id)
    records = service.operations.validating.viewable(
        [stored[number] for number in numbers if number in stored]
    )

    def crop_urls(report_id: str) -> list[str]:
        views = range(len(records[report_id].crop_digests))
        return [service.authenticator.crop_url(report_id, view) for view in views]

    views = []
    for number in numbers:
        item = stored.get(number)
        if item and records.keys() >= set(item.reports):
            views.append(ItemView.of(number, item, crop_urls))
        else:
            verdict = item.verdict if item else None
            views.append(ItemView(number=number, verdict=verdict or "unsure"))
    return views
