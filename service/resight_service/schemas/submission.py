"""Reports as a gateway sends them: one vehicle, or a frame with many."""

import base64
import binascii
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from resight.common.classes import is_person
from resight.common.directions import Direction, heading_of
from resight.common.errors import InputError
from resight.common.reports import MAX_VIEWS, Report
from resight.common.text_files import suggest
from resight.imaging.crops import PixelBox, Upload
from resight.imaging.framing import Framing
from resight.site import Camera
from resight_service.schemas.boxes import BoxedPicture, BoxFormat, BoxFormatField
from resight_service.schemas.pushed_times import PushedTime, checked_time_us
from resight_service.storage.reports import fingerprint

MAX_ID_LENGTH = 200
MAX_BATCH_ITEMS = 1000
MAX_FRAME_VEHICLES = 200
MAX_REQUEST_PIXELS = 400_000_000
TOO_MANY_PIXELS = "too_many_pixels"  # an error code
NOT_A_VEHICLE = "not_a_vehicle"  # an error code


class PixelBudget:
    """The number of pixels that one request may have decoded. A small file can hold a huge picture."""

    def __init__(self) -> None:
        self._spent_pixels = 0

    def spend(self, pixels: int) -> None:
        if self._spent_pixels + pixels > MAX_REQUEST_PIXELS:
            raise InputError(
                f"the batch has over {MAX_REQUEST_PIXELS:,} pixels: send this in another", TOO_MANY_PIXELS
            )
        self._spent_pixels += pixels


def _from_base64(image: Any) -> Any:
    """Decode either base64 alphabet, or a data URL. A form's file is bytes already, and is left alone."""
    if not isinstance(image, str):
        return image
    with suppress(ValueError):  # Most are plain base64, which needs no cleaning up.
        return binascii.a2b_base64(image, strict_mode=True)
    if image.startswith("data:"):
        _, _, image = image.partition(",")
    unpadded = "".join(image.split()).rstrip("=")
    padding = "=" * (-len(unpadded) % 4)  # up to a multiple of four characters
    try:
        return base64.b64decode(unpadded + padding, altchars=b"-_", validate=True)
    except ValueError as error:
        raise ValueError("not base64") from error


def _check_usable_in_url(report_id: str) -> str:
    if not report_id.isprintable() or report_id in (".", ".."):
        raise ValueError("must be printable text that can stand in an address")
    return report_id


Picture = Annotated[bytes, BeforeValidator(_from_base64), Field(description="In JSON, base64 or a data URL")]
BoxField = Annotated[
    PixelBox,
    Field(
        description="In pixels: left, top, width and height, unless `box_format` says otherwise",
        examples=[[120, 40, 96, 72]],
    ),
]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class View(_StrictModel):
    """One picture of a vehicle: a crop, or a whole frame with a box."""

    image: Picture
    box: BoxField | None = None
    box_format: BoxFormatField | None = None


class _CameraAndTime(_StrictModel):
    camera: Annotated[str, Field(max_length=100, examples=["north"])]
    time: PushedTime = Field(
        description="RFC 3339, or seconds, milliseconds, microseconds or nanoseconds since 1970. "
        "Without an offset, the camera or the site must have a `time_zone`.",
        examples=["2026-01-05T08:00:00Z"],
    )

    def camera_time_us(self, camera: Camera, now_us: int) -> int:
        """Return the time with the camera's clock offset applied, and refuse one that cannot be right."""
        return checked_time_us(self.time, camera, now_us)


class _Vehicle(_StrictModel):
    id: (
        Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH), AfterValidator(_check_usable_in_url)]
        | None
    ) = Field(
        None,
        description="Unique in the site. Without it, one is derived from the content.",
        examples=["north-9"],
    )
    vehicle_class: Annotated[str, Field(max_length=100)] | None = Field(None, alias="class", examples=["car"])
    direction: Direction | float | None = Field(
        None, description="Which way it moves in the picture: a name, or degrees clockwise from up"
    )
    entry_line: Annotated[str, Field(max_length=100)] | None = Field(
        None, description="The first of the camera's `lines` that it crossed", examples=["west"]
    )
    exit_line: Annotated[str, Field(max_length=100)] | None = Field(
        None, description="The last. After a U-turn it is the same line.", examples=["east"]
    )
    plate: Annotated[str, Field(max_length=100)] | None = Field(
        None, description="As the gateway read it. Only a keyed hash of it is kept.", repr=False
    )

    def build_report(self, camera: Camera, time_us: int, views: list[BoxedPicture]) -> Report:
        """Cut a crop from each view, of which the first is the best, and return the vehicle's report."""
        if is_person(self.vehicle_class):
            raise InputError("class: people are never reported: send only vehicles", NOT_A_VEHICLE)
        self._check_lines(camera)
        framing = Framing(camera.rectify, camera.mirror)
        best_view, *further_views = views
        crops = [best_view.crop(framing)]
        for view in further_views:
            with suppress(InputError):  # A sliver at the picture's edge is no reason to lose the vehicle.
                crops.append(view.crop(framing))
        report = Report(
            id=self.id or "",
            camera=camera.id,
            time_us=time_us,
            crops=tuple(crops),
            centre=best_view.centre,
            vehicle_class=self.vehicle_class,
            heading_deg=self._heading_deg(),
            entry_line=self.entry_line or None,
            exit_line=self.exit_line or None,
            plate=self.plate,
        )
        return report if self.id else replace(report, id=fingerprint(report))

    def _check_lines(self, camera: Camera) -> None:
        if self.exit_line and not self.entry_line:
            raise InputError("exit_line: it needs an 'entry_line'. Give a vehicle's only line as that.")
        for field, name in (("entry_line", self.entry_line), ("exit_line", self.exit_line)):
            if name and name not in camera.lines:
                advice = suggest(name, camera.lines) if camera.lines else "give it 'lines' in the site file"
                raise InputError(f"{field}: camera {camera.id!r} has no line {name!r}; {advice}")

    def _heading_deg(self) -> float | None:
        heading_deg = heading_of(self.direction) if isinstance(self.direction, str) else self.direction
        return None if heading_deg is None else heading_deg % 360


class Submission(_Vehicle, View, _CameraAndTime):
    """A report of one vehicle. `image` is its best view."""

    views: list[View] = Field([], max_length=MAX_VIEWS - 1, description="Further views of the same vehicle")

    def decode_views(
        self, default_format: BoxFormat, before_decoding: Callable[[int], None] | None
    ) -> list[BoxedPicture]:
        """Decode the pictures. `before_decoding` gets the pixel count of a costly one, and may raise."""
        own_format = self.box_format or default_format
        return [
            BoxedPicture(Upload(view.image, before_decoding), view.box, view.box_format or own_format)
            for view in (self, *self.views)
        ]


class BatchSettings(BaseModel):
    """What a batch says for all its items."""

    box_format: BoxFormatField | None = None


class BoxedVehicle(_Vehicle):
    """One of the vehicles in a frame."""

    box: BoxField
    box_format: BoxFormatField | None = None


class FrameSubmission(_CameraAndTime):
    """A whole frame, with a box for each vehicle to report."""

    image: Picture
    box_format: BoxFormatField | None = None
    # Each is validated later as a `BoxedVehicle`, so that a bad one spoils no other.
    vehicles: list[Any] = Field(max_length=MAX_FRAME_VEHICLES)
