"""The route that describes the site's links."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from resight.directions import Name
from resight.times import to_datetime
from resight.traffic.conditions import Condition
from resight.traffic.network import bridged_cameras
from resight_service.api.context import Context
from resight_service.api.matches import FromCamera, ToCamera
from resight_service.api.paging import Cursor, Limit, Page, slice_page

router = APIRouter(tags=["site"])


class LinkView(BaseModel):
    from_camera: str = Field(serialization_alias="from", examples=["north"])
    to_camera: str = Field(serialization_alias="to", examples=["south"])
    from_direction: Name | None
    to_direction: Name | None
    travel_time_s: tuple[float, float] = Field(examples=[[20, 600]])
    usual_travel_time_s: tuple[float, float] | None = Field(examples=[[35, 60]])
    min_probability: float = Field(examples=[0.8])
    length_m: float | None = Field(examples=[600])
    model: str = Field(description="The id of the link's model")
    descriptors: str | None = Field(description="The id of its descriptors, if it has any")
    bridges: list[str] = Field(description="The cameras on the other way between its ends, if there is one")
    condition: Condition
    condition_time: datetime | None = Field(description="The camera time that `condition` is of")


@router.get("/links")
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
    assessments = store.traffic.assessments(link.key for link in links)
    items = [
        LinkView(
            **link.model_dump() | service.rules[link.key].ids,
            bridges=list(bridged_cameras(store.site, link)),
            condition=assessment.condition,
            condition_time=to_datetime(assessment.time_us) if assessment.time_us else None,
        )
        for link, assessment in zip(links, assessments.values(), strict=True)
    ]
    return Page(items=items, next=following, last_event_id=str(last_event))
