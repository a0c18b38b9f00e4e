"""The routes by which a person overrules the matcher, and exports the confirmed matches for training."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Response
from fastapi import Query as QueryParameter
from pydantic import BaseModel, ConfigDict, Field, model_validator

from resight.association.assignment import Decision
from resight_service.api.auth.roles import VIEWER, Operator
from resight_service.api.context import Context
from resight_service.api.paging import Cursor, Limit, Page, from_cursor, to_cursor
from resight_service.api.parameters import FromCamera, ReportId, ToCamera
from resight_service.api.problems import problem_responses
from resight_service.api.training_sets import ZIP_RESPONSE, training_set_response
from resight_service.operations.review_cases import gather_case
from resight_service.schemas.submission import MAX_ID_LENGTH
from resight_service.schemas.views import ReportView
from resight_service.storage import Store
from resight_service.storage.records import Record
from resight_service.storage.reports import Query

MAX_EXPORTED_MATCHES = 5000  # the newest are exported
EXPORT_PAGE_SIZE = 500
REVISION = "The `decision.revision` that the person saw. If it is no longer current, the answer is 409."
MAX_REJECTED = 1000

Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]

router = APIRouter(tags=["reviews"])


class ReviewRequest(BaseModel):
    """A person's ruling on a report's match."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    verdict: Literal["confirm", "reject"]
    candidate: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_ID_LENGTH,
        description="The earlier report's id. To reassign a match, confirm a different report. "
        "If this is left out, `confirm` applies to the current match, "
        "and `reject` says that no earlier report matches.",
        examples=["north-9"],
    )
    revision: int | None = Field(None, ge=0, description=REVISION)


class Verdicts(BaseModel):
    """All that people have said of one report."""

    confirmed: Id | None = Field(description="The earlier report that shows the same vehicle")
    rejected: tuple[Id, ...] = Field(description="Those that show other vehicles")
    rejected_all: bool = Field(description="Whether no earlier report shows it")


class ReplacementRequest(BaseModel):
    """Verdicts to put in place of all that a report has."""

    model_config = ConfigDict(extra="forbid")

    verdicts: Verdicts
    revision: int = Field(ge=0, description=REVISION)

    @model_validator(mode="after")
    def _check_verdicts(self) -> Self:
        verdicts = self.verdicts
        if len(verdicts.rejected) > MAX_REJECTED:
            raise ValueError(f"at most {MAX_REJECTED} reports can be rejected")
        if verdicts.confirmed and (verdicts.rejected_all or verdicts.confirmed in verdicts.rejected):
            raise ValueError("the confirmed report cannot also be rejected")
        return self


class ChoiceView(BaseModel):
    """An earlier report that a person may confirm or reject."""

    report: ReportView
    matched_to: ReportView | None = Field(description="Another later report, which has it as its match")
    has_evidence: bool = Field(description="Whether the pair's score is kept")


class CaseView(BaseModel):
    """A report with its verdicts, and all that a person needs in order to give one."""

    report: ReportView
    verdicts: Verdicts
    choices: list[ChoiceView] = Field(description="The matcher's likeliest first, whatever the verdicts")
    without_review: Decision = Field(description="What the matcher would decide if it were withdrawn")
    displaced: ReportView | None = Field(description="The report that would then have the confirmed one")


@router.get("/reviews/{id:path}", dependencies=[VIEWER], responses=problem_responses(404))
def get_review(
    report_id: ReportId,
    service: Context,
    candidate: Annotated[
        str | None, QueryParameter(description="An earlier report on a link, to add to the choices")
    ] = None,
) -> CaseView:
    """Get a report's verdicts and the earlier reports to choose from, whether or not it has been reviewed."""
    case = gather_case(service.store, report_id, also=candidate)
    if candidate:
        service.operations.reviews.require_candidate(case.later, candidate)
    choices = [
        ChoiceView(
            report=service.report_view(choice.earlier),
            matched_to=service.report_view(choice.matched_to) if choice.matched_to else None,
            has_evidence=choice.has_evidence,
        )
        for choice in case.choices
    ]
    return CaseView(
        report=service.report_view(case.later),
        verdicts=Verdicts(
            confirmed=case.review.confirmed.earlier if case.review.confirmed else None,
            rejected=case.review.rejected,
            rejected_all=case.review.continues_none,
        ),
        choices=choices,
        without_review=case.matchers_decision,
        displaced=service.report_view(case.displaced) if case.displaced else None,
    )


@router.put("/reviews/{id:path}", responses=problem_responses(400, 404, 409, 413))
def put_review(report_id: ReportId, review: ReviewRequest, service: Context, caller: Operator) -> ReportView:
    """Confirm, reject or reassign a report's match. The matcher never revises it."""
    service.audit(caller, "review", report=report_id[:MAX_ID_LENGTH], **review.model_dump())
    service.operations.reviews.record(report_id, review.verdict, review.candidate, review.revision)
    return service.report_view(service.store.reports.require(report_id))


@router.patch("/reviews/{id:path}", responses=problem_responses(400, 404, 409, 413))
def replace_verdicts(
    report_id: ReportId, request: ReplacementRequest, service: Context, caller: Operator
) -> ReportView:
    """Replace all of a report's verdicts. To undo a verdict, send those that it had before."""
    service.audit(caller, "review", report=report_id[:MAX_ID_LENGTH], **request.model_dump(mode="json"))
    service.operations.reviews.replace(report_id, revision=request.revision, **dict(request.verdicts))
    return service.report_view(service.store.reports.require(report_id))


@router.delete("/reviews/{id:path}", responses=problem_responses(404, 409))
def withdraw_review(
    report_id: ReportId,
    service: Context,
    caller: Operator,
    revision: Annotated[int | None, QueryParameter(ge=0, description=REVISION)] = None,
) -> ReportView:
    """Withdraw a review, so that the matcher decides the report again."""
    service.audit(caller, "withdraw_review", report=report_id[:MAX_ID_LENGTH])
    service.operations.reviews.record(report_id, "withdraw", None, revision)
    return service.report_view(service.store.reports.require(report_id))


@router.get("/reviews", dependencies=[VIEWER])
def list_reviews(
    service: Context,
    review: Literal["confirmed", "rejected", "narrowed"] | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[ReportView]:
    """List the reports that a person has reviewed, newest first. A short page may still have a `next`."""
    last_event_id = str(service.store.events.last_number())
    query = Query(among="reviews", after=from_cursor(cursor), limit=limit)
    records, position = service.store.reports.page(
        query, lambda record: review in (None, record.decision.review)
    )
    items = [service.report_view(record) for record in records]
    return Page(items=items, next=to_cursor(position), last_event_id=last_event_id)


@router.get("/training-set", response_class=Response, responses=ZIP_RESPONSE)
def get_training_set(
    service: Context, caller: Operator, from_camera: FromCamera = None, to_camera: ToCamera = None
) -> Response:
    """Download the confirmed matches, as a zip of crops with the manifest that `resight train` reads."""
    service.check_cameras(from_camera, to_camera)
    service.audit(caller, "export_training_set", cameras=(from_camera, to_camera))
    newest_first = list(
        islice(_confirmed_matches(service.store, from_camera, to_camera), MAX_EXPORTED_MATCHES)
    )
    return training_set_response(service.store, newest_first[::-1])


def _confirmed_matches(
    store: Store, from_camera: str | None, to_camera: str | None
) -> Iterator[tuple[Record, Record]]:
    """Yield the earlier and the later report of each confirmed match, newest first."""

    def is_wanted(record: Record) -> bool:
        decision = record.decision
        is_on_link = from_camera in (None, decision.matched_camera) and to_camera in (None, record.camera)
        return is_on_link and decision.review == "confirmed"

    position = None
    while True:
        query = Query(among="reviews", after=position, limit=EXPORT_PAGE_SIZE)
        later_records, position = store.reports.page(query, is_wanted)
        earlier_ids = [later.decision.matched_report or "" for later in later_records]
        earlier_records = store.reports.get(earlier_ids)
        for earlier_id, later in zip(earlier_ids, later_records, strict=True):
            if earlier_id in earlier_records:  # It may have expired.
                yield earlier_records[earlier_id], later
        if position is None:
            return
