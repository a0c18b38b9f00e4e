"""The routes that read reports, their crops and their evidence."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from fastapi import Query as Parameter

from resight.appearance.evidence import Evidence
from resight.association.assignment import Status
from resight.common.errors import InputError
from resight_service.api.auth.roles import VIEWER, VIEWER_OR_SIGNED
from resight_service.api.context import Context
from resight_service.api.paging import Cursor, Limit, Order, Page, Since, Until, time_query, to_cursor
from resight_service.api.problems import documented
from resight_service.schemas.views import ReportView

router = APIRouter(tags=["reports"])

ReportId = Annotated[str, Path(alias="id", examples=["south-17"])]


class EvidenceView(Evidence):
    report: str
    candidate: str
    later_crop_url: str
    earlier_crop_url: str


@router.get("/reports", dependencies=[VIEWER])
def list_reports(
    service: Context,
    camera: str | None = None,
    status: Status | None = None,
    reviewed: Annotated[bool | None, Parameter(description="Whether a person has settled it")] = None,
    since: Since = None,
    until: Until = None,
    order: Order = "newest",
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[ReportView]:
    """Reports with their decisions. With a filter, a page may be short and still have a `next`."""
    service.check_camera(camera)
    last_event = service.store.events.last_number()
    query = time_query(camera, since, until, order, limit, cursor, matched_only=status == "matched")
    records, place = service.store.reports.page(
        query,
        lambda record: (
            status in (None, record.decision.status)
            and reviewed in (None, record.decision.review in ("confirmed", "rejected"))
        ),
    )
    return Page(items=list(map(service.view, records)), next=to_cursor(place), last_event_id=str(last_event))


@router.get("/reports/{id:path}", dependencies=[VIEWER], responses=documented(404))
def get_report(report_id: ReportId, service: Context) -> ReportView:
    """One report with its current decision."""
    return service.view(service.store.reports.require(report_id))


@router.get(
    "/crops/{id:path}",
    dependencies=[VIEWER_OR_SIGNED],
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}, **documented(404)},
)
def get_crop(
    report_id: ReportId,
    service: Context,
    view: Annotated[int, Parameter(ge=0, description="0 is the best")] = 0,
    expires: Annotated[str | None, Parameter(description="With `signature`, as in a `crop_url`")] = None,
    signature: Annotated[str | None, Parameter(description="In place of a key")] = None,
) -> Response:
    """The report's crop, as the matcher saw it."""
    digests = service.store.reports.require(report_id).crop_digests
    if view >= len(digests):
        raise InputError(f"report {report_id!r} has only {len(digests)} views, counted from 0", "not_found")
    if not (crop := service.store.crops.get([digests[view]])[digests[view]]):
        raise InputError(f"the crop of report {report_id!r} has expired", "not_found")
    return Response(
        crop,
        media_type="image/jpeg",
        headers={"X-Content-Type-Options": "nosniff", "Cache-Control": "private, max-age=300"},
    )


@router.get("/evidence/{id:path}", dependencies=[VIEWER], responses=documented(404))
def get_evidence(
    report_id: ReportId,
    service: Context,
    candidate: Annotated[str | None, Parameter(description="Otherwise the decision's likeliest")] = None,
) -> EvidenceView:
    """Why the report and a candidate scored as they did, patch by patch."""
    candidates = service.store.reports.require(report_id).decision.candidates
    candidate = candidate or (candidates[0].report if candidates else None)
    if candidate is None:
        raise InputError(f"report {report_id!r} has no candidate to give evidence for", "not_found")
    if not (evidence := service.operations.evidence(report_id, candidate)):
        raise InputError(
            f"no evidence is kept for {candidate!r} as a candidate of {report_id!r}", "not_found"
        )
    crops = {
        "later_crop_url": service.authenticator.crop_url(report_id, evidence.later_view),
        "earlier_crop_url": service.authenticator.crop_url(candidate, evidence.earlier_view),
    }
    return EvidenceView(**dict(evidence), **crops, report=report_id, candidate=candidate)
