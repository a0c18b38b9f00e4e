"""The routes that describe the site's links, and that choose a link's model."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, ConfigDict, Field

from resight.analytics.conditions import Condition
from resight.analytics.network import bridged_cameras, bridged_route
from resight.appearance.weights import CueWeights
from resight.association.plate_cue import PlateRatios
from resight.common.directions import DirectionName
from resight.common.errors import InputError
from resight.common.times import to_datetime
from resight.links.history import ModelUse, Origin, State, TrainingOutcome, WindowState
from resight.links.learned import SharedTraffic
from resight.site import Link
from resight_service.api.auth.roles import OPERATOR, VIEWER, Operator
from resight_service.api.context import Context, Service
from resight_service.api.geojson import GEOJSON_RESPONSE, ListFormat, feature_collection
from resight_service.api.paging import Cursor, Limit, Page, slice_page
from resight_service.api.parameters import FromCamera, LinkFrom, LinkTo, ToCamera
from resight_service.api.problems import problem_responses
from resight_service.operations.conditions import present_conditions

MAX_WINDOWS = 100  # the most that a link's history shows

router = APIRouter(tags=["site"])

EffectiveSince = Annotated[
    datetime | None, Field(description="The camera time that it took effect from; null for the start")
]


class Window(BaseModel):
    """The travel times within which a link looks for matches."""

    state: State = Field(
        description="`learning` until it has found its traffic; `degraded` while it has lost it again"
    )
    window_s: tuple[float, float] = Field(
        description="The travel times that are searched", examples=[[14, 110]]
    )
    usual_travel_time_s: tuple[float, float] | None = Field(
        description="The range of usual travel times, as given or learned", examples=[[28, 63]]
    )
    samples: int = Field(
        description="The number of confident matches that it was learned from", examples=[120]
    )


class PastWindow(Window):
    """A window that a link has used."""

    since: EffectiveSince


class PastModel(BaseModel):
    """A model that a link has used."""

    since: EffectiveSince
    model: str = Field(examples=["4dd879dd31c3"])
    origin: Origin = Field(description="Where it came from. `chosen` means that a person went back to it.")
    outcome: TrainingOutcome | None = Field(description="The result of the self-training that made it")


class LinkView(Window):
    """A link's settings, with its current window, model and traffic condition."""

    from_camera: str = Field(serialization_alias="from", examples=["north"])
    to_camera: str = Field(serialization_alias="to", examples=["south"])
    from_direction: DirectionName | None
    to_direction: DirectionName | None
    from_line: str | None = Field(description="The line by which its traffic leaves the first camera")
    to_line: str | None = Field(description="The line by which its traffic reaches the second camera")
    travel_time_s: tuple[float, float] | None = Field(
        description="The shortest and longest, if the site file gives them", examples=[[20, 600]]
    )
    min_probability: float = Field(examples=[0.8])
    length_m: float | None = Field(examples=[600])
    version: int = Field(description="Counts the changes of what it has learned", examples=[4])
    model: str = Field(description="The id of the link's model")
    descriptors: str | None = Field(description="The id of its descriptors, if it has any")
    embedding: str | None = Field(description="The id of its embedding, if it has one")
    shared_traffic: SharedTraffic = Field(
        description="Whether vehicles pass both cameras. With `none`, a given window matches nothing."
    )
    continuing_share: float | None = Field(
        description="Of the first camera's vehicles, the share that now reach the second. Null at first.",
        examples=[0.62],
    )
    arriving_share: float | None = Field(
        description="Of the second camera's vehicles, the share that now come from the first", examples=[0.48]
    )
    share_reports: int = Field(description="The number of reports that the shares rest on", examples=[512])
    cue_weights: CueWeights
    plate_ratios: PlateRatios = Field(description="What plates count for, where both reports have one")
    overlays: list[str] = Field(
        description="Those of its cameras whose crops have a mask, a caption or padding"
    )
    learn_model: bool
    model_pinned: bool
    window_pinned: bool
    bridges: list[str] = Field(description="The cameras that it skips, if other links also join its ends")
    route: list[str] | None = Field(
        description="Of such a link, the cameras of the route that has its traffic"
    )
    condition: Condition
    condition_time: datetime | None = Field(description="The camera time at which `condition` was assessed")
    last_trip_time: datetime | None = Field(description="The camera time at which its newest match arrived")


class LinkHistory(BaseModel):
    """The models and windows that a link has used, and its attempts at self-training."""

    models: list[PastModel] = Field(description="Newest first")
    windows: list[PastWindow] = Field(description=f"Newest first, and {MAX_WINDOWS} at most")
    lessons: int = Field(description="The number of its attempts at self-training")
    last_lesson: TrainingOutcome | None = Field(
        description="The last attempt's result. Null before the first attempt, and while one is under way."
    )


class LinkUpdate(BaseModel):
    """A change to a link's model or pins. A field that is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    model: str | None = Field(
        None, max_length=100, description="The id of a model from the link's history, to score future reports"
    )
    model_pinned: bool | None = Field(
        None, description="While true, self-training does not replace the model"
    )
    window_pinned: bool | None = Field(
        None, description="While true, the window does not change, not even in a jam"
    )


@router.get("/links", dependencies=[VIEWER], response_model=Page[LinkView], responses=GEOJSON_RESPONSE)
def list_links(
    service: Context,
    from_camera: FromCamera = None,
    to_camera: ToCamera = None,
    limit: Limit = 100,
    cursor: Cursor = None,
    list_format: ListFormat = "json",
) -> Page[LinkView] | Response:
    """List the links, in the site file's order."""
    service.check_cameras(from_camera, to_camera)
    store = service.store
    selected = [
        link
        for link in store.site.links
        if from_camera in (None, link.from_camera) and to_camera in (None, link.to_camera)
    ]
    if list_format == "geojson":
        ends = [[service.camera(name) for name in link.key] for link in selected]
        return feature_collection(zip(ends, _link_views(service, selected), strict=True))
    last_event_id = str(store.events.last_number())
    links, next_cursor = slice_page(selected, cursor, limit)
    return Page(items=_link_views(service, links), next=next_cursor, last_event_id=last_event_id)


@router.get("/links/{from:path}/{to:path}/history", dependencies=[VIEWER], responses=problem_responses(404))
def get_link_history(from_camera: LinkFrom, to_camera: LinkTo, service: Context) -> LinkHistory:
    """Get the models and windows that a link has used."""
    link = service.link(from_camera, to_camera)
    history = service.store.links.link_versions().histories[link.key]
    last_training = service.store.links.last_trainings()[link.key]
    return LinkHistory(
        models=[_past_model(use) for use in reversed(history.models)],
        windows=[_past_window(window) for window in reversed(history.timings[-MAX_WINDOWS:])],
        lessons=last_training.attempts,
        last_lesson=last_training.outcome,
    )


@router.patch("/links/{from:path}/{to:path}", responses=problem_responses(400, 404, 413))
def change_link(
    from_camera: LinkFrom, to_camera: LinkTo, update: LinkUpdate, service: Context, caller: Operator
) -> LinkView:
    """Go back to an earlier model, or pin a link's model or window."""
    store = service.store
    link = service.link(from_camera, to_camera)
    if link.descriptors and update.model is not None:
        file_model_id = store.links.site_file_versions[link.key].scorer.model.id
        if update.model != file_model_id:
            raise InputError("the link's descriptors fit its present model alone")
    service.audit(caller, "change_link", link=link.key, **update.model_dump(exclude_none=True))
    store.links.choose(link, update.model, update.model_pinned, update.window_pinned)
    (view,) = _link_views(service, [link])
    return view


@router.get(
    "/models/{id}",
    dependencies=[OPERATOR],
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}, **problem_responses(404)},
)
def get_model(model_id: Annotated[str, Path(alias="id")], service: Context) -> Response:
    """Download a model as a file, which a site file or `resight evaluate` can name."""
    model = service.store.links.model(model_id)
    headers = {"Content-Disposition": f'attachment; filename="{model.id}.npz"'}
    return Response(model.to_bytes(), media_type="application/octet-stream", headers=headers)


def _time_or_none(time_us: int) -> datetime | None:
    """Convert a stored camera time, in which 0 means that there is none."""
    return to_datetime(time_us) if time_us else None


def _past_model(use: ModelUse) -> PastModel:
    return PastModel(
        since=_time_or_none(use.from_us), model=use.model, origin=use.origin, outcome=use.outcome
    )


def _past_window(window: WindowState) -> PastWindow:
    return PastWindow(
        state=window.state,
        window_s=window.window_s,
        usual_travel_time_s=window.usual_s,
        samples=window.samples,
        since=_time_or_none(window.from_us),
    )


def _link_views(service: Service, links: list[Link]) -> list[LinkView]:
    store = service.store
    link_versions = store.links.link_versions()
    assessments = store.conditions.get(link.key for link in links)
    conditions = present_conditions(store, assessments, service.clock.now_us())
    last_trips_us = store.conditions.last_trips_us([link.key for link in links])
    views = []
    for link in links:
        history = link_versions.histories[link.key]
        window = history.timings[-1]
        version = link_versions.timelines[link.key].versions[-1]
        calibration = history.calibrations[-1]
        overlays = version.scorer.cameras.overlays
        embedding = version.scorer.embedding
        weights = calibration.weights
        if not embedding:
            weights = weights.model_copy(update={"embedding": 0.0})
        assessment = assessments[link.key]
        view = LinkView(
            state=window.state,
            window_s=window.window_s,
            usual_travel_time_s=version.usual_s,
            samples=window.samples,
            from_camera=link.from_camera,
            to_camera=link.to_camera,
            from_direction=link.from_direction,
            to_direction=link.to_direction,
            from_line=link.from_line,
            to_line=link.to_line,
            travel_time_s=link.travel_time_s,
            min_probability=window.min_probability,
            length_m=link.length_m,
            version=history.version,
            model=version.scorer.model.id,
            descriptors=version.ids["descriptors"],
            embedding=embedding.id if embedding else None,
            shared_traffic=calibration.shared_traffic,
            continuing_share=calibration.continuing_share if calibration.reports else None,
            arriving_share=calibration.arriving_share if calibration.reports else None,
            share_reports=calibration.reports,
            cue_weights=weights,
            plate_ratios=calibration.plate_ratios,
            overlays=[camera for camera, overlay in zip(link.key, overlays, strict=True) if overlay],
            learn_model=link.self_trains,
            model_pinned=history.model_pinned,
            window_pinned=history.window_pinned,
            bridges=list(bridged_cameras(store.site, link)),
            route=bridged_route(store.site, link),
            condition=conditions[link.key],
            condition_time=_time_or_none(assessment.time_us),
            last_trip_time=_time_or_none(last_trips_us[link.key]),
        )
        views.append(view)
    return views
