"""A report as a gateway sends it."""

import base64
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_validator

from resight.crops import prepare_crop
from resight.errors import InputError
from resight.reports import Report
from resight.times import to_microseconds
from resight_service.storage.reports import fingerprint

EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)  # an unset clock, or a number that is no timestamp, lands in 1970
MAX_AHEAD = timedelta(hours=1)


class Submission(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    camera: Annotated[str, Field(max_length=100, examples=["north"])]
    time: AwareDatetime = Field(
        description="RFC 3339 with an offset, or seconds or milliseconds since 1970",
        examples=["2026-01-05T08:00:00Z"],
    )
    image: bytes = Field(description="A crop, or a frame with `box`. In JSON, base64 or a data URL.")
    id: Annotated[str, Field(min_length=1, max_length=200)] | None = Field(
        None,
        description="Unique in the site. Without it, one is derived from the content.",
        examples=["north-9"],
    )
    box: tuple[float, float, float, float] | None = Field(
        None, description="Left, top, width and height in pixels", examples=[[120, 40, 96, 72]]
    )
    vehicle_class: Annotated[str, Field(max_length=100)] | None = Field(None, alias="class", examples=["car"])

    @field_validator("image", mode="before")
    @classmethod
    def _from_base64(cls, image: Any) -> Any:
        if not isinstance(image, str):
            return image
        text = "".join((image.partition(",")[2] if image.startswith("data:") else image).split()).rstrip("=")
        try:
            return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
        except ValueError as error:
            raise ValueError("not base64") from error

    @field_validator("id")
    @classmethod
    def _addressable(cls, report_id: str | None) -> str | None:
        if report_id is not None and (not report_id.isprintable() or report_id in (".", "..")):
            raise ValueError("must be printable text that can stand in an address")
        return report_id

    def to_report(self, clock_offset_s: float) -> Report:
        time_us = to_microseconds(self.time) + round(clock_offset_s * 1e6)
        if time_us > to_microseconds(datetime.now(UTC) + MAX_AHEAD):
            raise InputError("time: more than an hour in the future: check the camera's clock and time zone")
        if time_us < to_microseconds(EARLIEST):
            raise InputError(
                f"time: {self.time.isoformat()} is before {EARLIEST.year}: check the camera's clock"
            )
        crop, box = prepare_crop(self.image, self.box), self.box
        centre = (box[0] + box[2] / 2, box[1] + box[3] / 2) if box else None
        report = Report(self.id or "", self.camera, time_us, crop, centre, self.vehicle_class)
        return report if self.id else replace(report, id=fingerprint(report))
