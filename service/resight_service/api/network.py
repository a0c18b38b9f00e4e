"""The route that describes the site's links."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from resight.directions import Name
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
    views = [
        LinkView(**link.model_dump(exclude={"model"}), model=service.model_ids[link.key])
        for link in service.store.site.links
        if from_camera in (None, link.from_camera) and to_camera in (None, link.to_camera)
    ]
    items, following = slice_page(views, cursor, limit)
    return Page(items=items, next=following, last_event_id=str(service.store.events.last_number()))
