"""The site file: cameras, and the links between them."""

import tomllib
from collections import Counter
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import cv2
import numpy as np
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from resight.association.rules import MIN_PROBABILITY, LinkKey, Rules
from resight.errors import InputError
from resight.identification.model import load_model
from resight.text_files import beside, read_text, suggest


def _local_path(written: Any, info: ValidationInfo) -> Any:
    if not isinstance(written, str):
        return written
    if "://" in written:  # not repeated in the message, as an address may hold a password
        raise ValueError("must be a file: streams and other addresses are not supported")
    if any(character < " " for character in written):
        raise ValueError(f"{written!r} holds a TOML escape: write paths with / or in single quotes")
    return beside(info.context["file"], written) if info.context else written


def _plausible(instant: datetime) -> datetime:
    if not 1980 <= instant.year <= 2200:
        raise ValueError("must lie between 1980 and 2200")
    return instant


Name = Annotated[str, Field(min_length=1, max_length=100)]
LocalPath = Annotated[Path, BeforeValidator(_local_path)]
Point = tuple[float, float]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_in_any_case(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known, keys = (
            {field.alias or name for name, field in cls.model_fields.items()},
            list(map(str.lower, table)),
        )
        for key in table:
            if key.lower() not in known:
                raise ValueError(f"unknown key {key!r}; {suggest(key.lower(), known)}")
            if keys.count(key.lower()) > 1:
                raise ValueError(f"the key {key!r} stands twice")
            if key.lower() in ("cameras", "links") and isinstance(table[key], dict):
                raise ValueError(f"write [[{key}]], with double brackets, above each")
        return dict(zip(keys, table.values(), strict=True))


class Camera(_Table):
    id: Name
    source: LocalPath | None = None
    start: Annotated[AwareDatetime, AfterValidator(_plausible)] | None = None
    zone: Annotated[tuple[Point, ...], Field(min_length=3)] | None = None
    line: tuple[Point, Point] | None = None
    clock_offset_s: Annotated[float, Field(ge=-1e8, le=1e8)] = 0

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.source and not self.start:
            raise ValueError(
                "a file source needs 'start', the time of its first frame, as 2026-01-05T08:00:00Z"
            )
        if self.zone and cv2.contourArea(np.array(self.zone, np.float32)) == 0:
            raise ValueError("the zone has no area: give its corners in order around it")
        if self.line and self.line[0] == self.line[1]:
            raise ValueError("the line's two ends are the same point")
        return self


class Link(_Table):
    from_camera: Name = Field(alias="from")
    to_camera: Name = Field(alias="to")
    travel_time_s: tuple[float, float]
    length_m: Annotated[float, Field(gt=0)] | None = None
    model: LocalPath | None = None
    usual_travel_time_s: tuple[float, float] | None = None
    min_probability: Annotated[float, Field(ge=0.5, lt=1)] = MIN_PROBABILITY

    @model_validator(mode="after")
    def _ordered_window(self) -> Self:
        if not 0 <= self.travel_time_s[0] < self.travel_time_s[1] <= 86_400:
            window = list(self.travel_time_s)
            raise ValueError(f"travel_time_s must be [shortest, longest] within 0 to 86400, not {window}")
        (shortest, longest), usual = self.travel_time_s, self.usual_travel_time_s
        if usual and not (shortest <= usual[0] < usual[1] <= longest and usual[0] > 0):
            raise ValueError(
                f"usual_travel_time_s must be [from, to] within travel_time_s, not {list(usual)}"
            )
        return self

    @property
    def key(self) -> tuple[str, str]:
        return self.from_camera, self.to_camera

    @property
    def window_us(self) -> tuple[int, int]:
        """At least a microsecond, so that no report can continue itself or form a loop."""
        return max(1, round(self.travel_time_s[0] * 1e6)), round(self.travel_time_s[1] * 1e6)


class Site(_Table):
    name: Name = "default"
    lateness_s: Annotated[float, Field(ge=0, le=86_400)] = 600
    cameras: Annotated[tuple[Camera, ...], Field(min_length=1)]
    links: tuple[Link, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for kind, names in (
            ("camera", [c.id for c in self.cameras]),
            ("link", [link.key for link in self.links]),
        ):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"the {kind} {twice[0]!r} stands twice")
        for link in self.links:
            for camera in link.key:
                if camera not in self.cameras_by_id:
                    raise ValueError(
                        f"a link names the unknown camera {camera!r}; {suggest(camera, self.cameras_by_id)}"
                    )
        return self

    @cached_property
    def cameras_by_id(self) -> dict[str, Camera]:
        return {camera.id: camera for camera in self.cameras}

    @property
    def recorded_cameras(self) -> list[Camera]:
        return [camera for camera in self.cameras if camera.source]

    def links_from(self, camera: str) -> list[Link]:
        return [link for link in self.links if link.from_camera == camera]

    def links_to(self, camera: str) -> list[Link]:
        return [link for link in self.links if link.to_camera == camera]

    def load_rules(self) -> dict[LinkKey, Rules]:
        models = {path: load_model(path) for path in {link.model for link in self.links}}
        return {
            link.key: Rules(
                models[link.model], link.travel_time_s, link.usual_travel_time_s, link.min_probability
            )
            for link in self.links
        }


def read_site(path: Path) -> Site:
    try:
        return Site.model_validate(
            tomllib.loads(read_text(path, "site file")), context={"file": path.absolute()}
        )
    except tomllib.TOMLDecodeError as error:
        hint = "; write paths with / or in single quotes" if "\\" in str(error) or "hex" in str(error) else ""
        raise InputError(f"{path} is not valid TOML: {error}{hint}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(f"no. {part + 1}" if isinstance(part, int) else part for part in first["loc"])
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(": ".join(filter(None, [str(path), place, message]))) from error
