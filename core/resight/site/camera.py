"""A camera's table in the site file."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import cv2
import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, field_validator, model_validator

from resight.site.address import Address
from resight.site.start_times import check_pattern
from resight.site.table import LocalPath, Name, Point, Table, TimeZone, local_path
from resight.site.track_columns import parse_format

Kind = Literal["recording", "stream", "gateway"]
FaultKind = Literal["blank", "frozen", "moved", "misfit", "unreliable"]  # of a picture
Pixels = Annotated[int, Field(ge=16, le=20_000)]
FrameRate = Annotated[float, Field(ge=0.01, le=1000)]
Line = tuple[Point, Point]

MAX_LINES = 16  # of one camera


def _parse_source(written: Any, info: ValidationInfo) -> Address | tuple[Path, ...]:
    """Read `source` as a stream's address, or as the paths and globs of recordings."""
    if isinstance(written, str) and Address.is_address(written.strip()):
        return Address(written.strip())
    listed = written if isinstance(written, list | tuple) else [written]
    if not listed or not all(isinstance(item, str | Path) and item != "" for item in listed):
        raise ValueError("must be a file, a glob, a list of them, or a stream's address")
    return tuple(local_path(item, info) for item in listed)


def _turns_clockwise(corners: tuple[Point, ...]) -> bool:
    """Whether a polygon turns clockwise at every corner, in a picture whose y axis points down."""
    sides = np.roll(corners, -1, axis=0) - corners
    next_sides = np.roll(sides, -1, axis=0)
    turns_back = sides[:, 0] * next_sides[:, 1] <= sides[:, 1] * next_sides[:, 0]
    return not turns_back.any()


class Camera(Table):
    """One camera's settings: where its pictures come from, its clock, and where to look for vehicles.

    docs/reference/site-file.md describes each key.
    """

    id: Name
    source: Annotated[Address | tuple[Path, ...] | None, PlainValidator(_parse_source)] = None
    start: datetime | None = None
    start_pattern: str | None = None
    frame_rate: FrameRate | None = None
    time_zone: TimeZone | None = None
    clock_offset_s: Annotated[float, Field(ge=-1e8, le=1e8)] = 0
    check_clock: bool = True
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-180, le=180)] | None = None
    tracks: LocalPath | None = None
    track_format: Annotated[tuple[str, ...], BeforeValidator(parse_format)] | None = None
    track_picture_size: tuple[Pixels, Pixels] | None = None
    track_frame_rate: FrameRate | None = None
    track_classes: dict[int, Name] = Field({})  # by the number that the track file gives
    detector: LocalPath | None = None
    picture_size: tuple[Pixels, Pixels] | None = None
    zone: Annotated[tuple[Point, ...], Field(min_length=3)] | None = None
    line: Line | None = None
    lines: dict[Name, Line] = Field({}, max_length=MAX_LINES)  # by name
    rectify: tuple[Point, Point, Point, Point] | None = None
    mirror: bool = False
    smallest_vehicle: Annotated[float, Field(ge=0.004, le=0.5)] | None = None
    longest_wait_s: Annotated[float, Field(ge=1, le=3600)] = 180
    ignore_faults: tuple[FaultKind, ...] = ()

    @field_validator("start")
    @classmethod
    def _check_start(cls, start: datetime | None) -> datetime | None:
        if start and not 1980 <= start.year <= 2200:
            raise ValueError("must lie between 1980 and 2200")
        return start

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        for key in ("start", "start_pattern", "frame_rate", "tracks"):
            if getattr(self, key) and self.kind == "stream":
                raise ValueError(f"{key!r} is for files, and this source is a stream")
        if self.start and self.start_pattern:
            raise ValueError("give 'start' or 'start_pattern', not both")
        if self.start_pattern is not None:
            check_pattern(self.start_pattern)
        if self.tracks and not self.source:
            raise ValueError("'tracks' needs the video that they are of, as 'source'")
        if self.track_classes and not self.tracks:
            raise ValueError("'track_classes' names the classes of a track file, so it needs 'tracks'")
        for key in ("track_format", "track_picture_size", "track_frame_rate"):
            if getattr(self, key) and not self.tracks:
                raise ValueError(f"{key!r} describes a track file, so it needs 'tracks'")
        if self.detector and not self.source:
            raise ValueError("'detector' needs a video to look at, as 'source'")
        if self.detector and self.tracks:
            raise ValueError("give 'detector' or 'tracks', not both")
        return self

    @model_validator(mode="after")
    def _check_position(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both 'latitude' and 'longitude', or neither")
        return self

    @model_validator(mode="after")
    def _check_lines(self) -> Self:
        if self.line and self.lines:
            raise ValueError("give 'line' or 'lines', not both")
        names_by_ends: dict[frozenset[Point], str] = {}
        for name, line in self.lines.items():
            ends = frozenset(line)
            if len(ends) == 1:
                raise ValueError(f"the two ends of the line {name!r} are the same point")
            if ends in names_by_ends:
                raise ValueError(f"the lines {names_by_ends[ends]!r} and {name!r} are the same line")
            names_by_ends[ends] = name
        return self

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.zone and cv2.contourArea(np.array(self.zone, np.float32)) == 0:
            raise ValueError("the zone has no area: give its corners in order around it")
        if self.line and self.line[0] == self.line[1]:
            raise ValueError("the line's two ends are the same point")
        if self.rectify and not _turns_clockwise(self.rectify):
            raise ValueError("rectify needs the corners of a rectangle as it is seen, in clockwise order")
        return self

    @property
    def kind(self) -> Kind:
        """Where the camera's reports come from. One with no source has a gateway that pushes them."""
        if self.source is None:
            return "gateway"
        return "stream" if isinstance(self.source, Address) else "recording"

    def stream_urls(self) -> list[str]:
        """Return the URLs to try in turn, or none if the source is not a stream."""
        return self.source.urls() if isinstance(self.source, Address) else []

    @property
    def clock_offset_us(self) -> int:
        return round(self.clock_offset_s * 1e6)

    @property
    def has_shapes(self) -> bool:
        """Whether any setting is in pixels, and so depends on the picture's size."""
        return bool(self.zone or self.line or self.lines or self.rectify)
