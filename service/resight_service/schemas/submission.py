"""Reports as a gateway sends them: one vehicle, or a frame with many."""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from resight.common.directions import Direction, heading_of
from resight.common.errors import InputError
from resight.common.reports import MAX_VIEWS, Report
from resight.common.times import only_instant, to_microseconds
from resight.imaging.crops import PixelBox, Upload
from resight.imaging.framing import Framing
from resight.site import Camera
from resight_service.storage.reports import fingerprint

EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)  # an unset clock, or a number that is no timestamp, lands in 1970
MAX_AHEAD = timedelta(hours=1)
MAX_VEHICLES = 200  # in one frame
MAX_REQUEST_PIXELS = 400_000_000
PIXELS_SPENT = "too_many_pixels"


class PixelBudget:
    """Of one request. A small file can be a huge picture, so bytes alone do not bound the work."""

    def __init__(self) -> None:
        self._spent = 0

    def spend(self, pixels: int) -> None:
        if self._spent + pixels > MAX_REQUEST_PIXELS:
            raise InputError(
                f"the batch has over {MAX_REQUEST_PIXELS:,} pixels: send this in another", PIXELS_SPENT
            )
        self._spent += pixels


def _from_base64(image: Any) -> Any:
    if not isinstance(image, str):
        return image
    text = "".join((image.partition(",")[2] if image.startswith("data:") else image).split()).rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError as error:
        raise ValueError("not base64") from error


def _addressable(report_id: str) -> str:
    if not report_id.isprintable() or report_id in (".", ".."):
        raise ValueError("must be printable text that can stand in an address")
    return report_id


Picture = Annotated[bytes, BeforeValidator(_from_base64), Field(description="In JSON, base64 or a data URL")]
BoxField = Annotated[
    PixelBox, Field(description="Left, top, width and height in pixels", examples=[[120, 40, 96, 72]])
]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class View(_Part):
    """A crop, or a frame with a box."""

    image: Picture
    box: BoxField | None = None


class _Seen(_Part):
    camera: Annotated[str, Field(max_length=100, examples=["north"])]
    time: datetime = Field(
        description="RFC 3339, or seconds or milliseconds since 1970. An offset or a `time_zone` is needed.",
        examples=["2026-01-05T08:00:00Z"],
    )

    def time_us(self, camera: Camera) -> int:
        time_us = only_instant(self.time, camera.time_zone) + camera.clock_offset_us
        if time_us > to_microseconds(datetime.now(UTC) + MAX_AHEAD):
            raise InputError("time: more than an hour in the future: check the camera's clock and time zone")
        if time_us < to_microseconds(EARLIEST):
            raise InputError(
                f"time: {self.time.isoformat()} is before {EARLIEST.year}: check the camera's clock"
            )
        return time_us


class _Vehicle(_Part):
    id: Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_addressable)] | None = Field(
        None,
        description="Unique in the site. Without it, one is derived from the content.",
        examples=["north-9"],
    )
    vehicle_class: Annotated[str, Field(max_length=100)] | None = Field(None, alias="class", examples=["car"])
    direction: Direction | float | None = Field(
        None, description="Which way it moves in the picture: a name, or degrees clockwise from up"
    )

    def report(self, camera: Camera, time_us: int, views: list[tuple[Upload, PixelBox | None]]) -> Report:
        framing, box = Framing(camera.rectify, camera.mirror), views[0][1]
        heading = heading_of(self.direction) if isinstance(self.direction, str) else self.direction
        crops = [views[0][0].crop(box, framing)]
        for upload, own_box in views[1:]:
            with suppress(InputError):  # a sliver at the picture's edge is no reason to lose the vehicle
                crops.append(upload.crop(own_box, framing))
        report = Report(
            id=self.id or "",
            camera=camera.id,
            time_us=time_us,
            crops=tuple(crops),
            centre=(box[0] + box[2] / 2, box[1] + box[3] / 2) if box else None,
            vehicle_class=self.vehicle_class,
            heading_deg=None if heading is None else heading % 360,
        )
        return report if self.id else replace(report, id=fingerprint(report))


class Submission(_Vehicle, View, _Seen):
    """One vehicle. `image` is its best view."""

    views: list[View] = Field([], max_length=MAX_VIEWS - 1, description="Further views of the same vehicle")

    def to_report(self, camera: Camera, spend: Callable[[int], None] | None) -> Report:
        time_us = self.time_us(camera)
        return self.report(
            camera, time_us, [(Upload(view.image, spend), view.box) for view in (self, *self.views)]
        )


class BoxedVehicle(_Vehicle):
    box: BoxField


class FrameSubmission(_Seen):
    image: Picture
    vehicles: list[Any] = Field(
        max_length=MAX_VEHICLES
    )  # checked one by one, so that a bad one spoils no other
