"""The routes that describe the site's links, and that choose a link's model."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, ConfigDict, Field

from resight.analytics.conditions import Condition
from resight.analytics.network import bridged_cameras
from resight.common.directions import DirectionName
from resight.common.errors import InputError
from resight.common.times import to_datetime
from resight.links.history import Origin, State, TrainingOutcome
from resight.site import Link
from resight_service.api.auth.roles import OPERATOR, VIEWER, Operator
from resight_service.api.context import Context
from resight_service.api.paging import Cursor, Limit, Page, slice_page
from resight_service.api.problems import documented
from resight_service.api.routes.matches import FromCamera, ToCamera
from resight_service.storage import Store

MAX_WINDOWS = 100  # shown of a link's history

router = APIRouter(tags=["site"])

From = Annotated[str, Path(alias="from", examples=["north"])]
To = Annotated[str, Path(alias="to", examples=["south"])]
Since = Annotated[
    datetime | None, Field(description="The camera time that it took effect from; null for the start")
]


class Window(BaseModel):
    state: State = Field(
        description="`learning` until it has found its traffic; `degraded` while it has lost it again"
    )
    window_s: tuple[float, float] = Field(
        description="The travel times that are searched", examples=[[14, 110]]
    )
    usual_travel_time_s: tuple[float, float] | None = Field(
        description="As given or learned", examples=[[28, 63]]
    )
    samples: int = Field(description="The confident matches that it was learned from", examples=[120])


class PastWindow(Window):
    since: Since


class PastModel(BaseModel):
    since: Since
    model: str = Field(examples=["4dd879dd31c3"])
    origin: Origin = Field(description="`chosen`: a person went back to it")
    outcome: TrainingOutcome | None = Field(description="Of the lesson that made it")


class LinkView(Window):
    from_camera: str = Field(serialization_alias="from", examples=["north"])
    to_camera: str = Field(serialization_alias="to", examples=["south"])
    from_direction: DirectionName | None
    to_direction: DirectionName | None
    travel_time_s: tuple[float, float] | None = Field(
        description="If the site file gives it", examples=[[20, 600]]
    )
    min_probability: float = Field(examples=[0.8])
    length_m: float | None = Field(examples=[600])
    version: int = Field(description="Counts the changes of its window and model", examples=[4])
    model: str = Field(description="The id of the link's model")
    descriptors: str | None = Field(description="The id of its descriptors, if it has any")
    learn_model: bool
    model_pinned: bool
    window_pinned: bool
    bridges: list[str] = Field(description="The cameras on the other way between its ends, if there is one")
    condition: Condition
    condition_time: datetime | None = Field(description="The camera time that `condition` is of")


class LinkHistory(BaseModel):
    models: list[PastModel] = Field(description="Newest first")
    windows: list[PastWindow] = Field(description=f"Newest first, and {MAX_WINDOWS} at most")
    lessons: int = Field(description="Its attempts to learn a model")
    last_lesson: TrainingOutcome | None = Field(
        description="Null before the first, and while one is under way"
    )


class LinkUpdate(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str | None = Field(
        None, max_length=100, description="One from its history, for the reports to come"
    )
    model_pinned: bool | None = Field(None, description="While true, no learned model replaces it")
    window_pinned: bool | None = Field(
        None, description="While true, the window follows nothing, not even a jam"
    )


@router.get("/links", dependencies=[VIEWER])
def list_links(
    service: Context,
    from_camera: FromCamera = None,
    to_camera: ToCamera = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[LinkView]:
    """The links, in the site file's order."""
    service.check_camera(from_camera, to_camera)
    store = service.store
    wanted = [
        link
        for link in store.site.links
        if from_camera in (None, link.from_camera) and to_camera in (None, link.to_camera)
    ]
    last_event, (links, following) = store.events.last_number(), slice_page(wanted, cursor, limit)
    return Page(items=_views(store, links), next=following, last_event_id=str(last_event))


@router.get("/links/{from:path}/{to:path}/history", dependencies=[VIEWER], responses=documented(404))
def get_link_history(from_camera: From, to_camera: To, service: Context) -> LinkHistory:
    """The models and windows that a link has had."""
    links, key = service.store.links, service.link(from_camera, to_camera).key
    history, lesson = links.link_versions().histories[key], links.last_trainings()[key]
    return LinkHistory(
        models=[
            PastModel.model_validate(dict(use) | _since(use.from_us)) for use in reversed(history.models)
        ],
        windows=[
            PastWindow.model_validate(dict(one) | _since(one.from_us) | {"usual_travel_time_s": one.usual_s})
            for one in history.timings[: -MAX_WINDOWS - 1 : -1]
        ],
        lessons=lesson.attempts,
        last_lesson=lesson.outcome,
    )


@router.patch("/links/{from:path}/{to:path}", responses=documented(400, 404, 413))
def change_link(
    from_camera: From, to_camera: To, choice: LinkUpdate, service: Context, caller: Operator
) -> LinkView:
    """Go back to an earlier model, or pin a link's model or window. What is left out stays."""
    link = service.link(from_camera, to_camera)
    if link.descriptors and choice.model not in (
        None,
        service.store.links.from_files[link.key].scorer.model.id,
    ):
        raise InputError("the link's descriptors fit its present model alone")
    service.audit(caller, "change_link", link=link.key, **choice.model_dump(exclude_none=True))
    service.store.links.choose(link, choice.model, choice.model_pinned, choice.window_pinned)
    return _views(service.store, [link])[0]


@router.get(
    "/models/{id}",
    dependencies=[OPERATOR],
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}, **documented(404)},
)
def get_model(model_id: Annotated[str, Path(alias="id")], service: Context) -> Response:
    """A model as a file, which a site file or `resight evaluate` can name."""
    model = service.store.links.model(model_id)
    headers = {"Content-Disposition": f'attachment; filename="{model.id}.npz"'}
    return Response(model.to_bytes(), media_type="application/octet-stream", headers=headers)


def _since(from_us: int) -> dict[str, datetime | None]:
    return {"since": to_datetime(from_us) if from_us else None}


def _views(store: Store, links: list[Link]) -> list[LinkView]:
    link_versions, assessments, views = (
        store.links.link_versions(),
        store.conditions.get(link.key for link in links),
        [],
    )
    for link in links:
        history, assessment = link_versions.histories[link.key], assessments[link.key]
        learned = {"usual_travel_time_s": history.timings[-1].usual_s, "learn_model": link.teaches_itself}
        watched = {
            "bridges": bridged_cameras(store.site, link),
            "condition": assessment.condition,
            "condition_time": _since(assessment.time_us)["since"],
        }
        known = (
            dict(link)
            | dict(history)
            | dict(history.timings[-1])
            | link_versions.timelines[link.key].versions[-1].ids
        )
        views.append(LinkView.model_validate(known | learned | watched))
    return views
