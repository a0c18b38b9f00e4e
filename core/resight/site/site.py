"""The whole site, and reading its file."""

import tomllib
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from resight.common.errors import InputError, naming_camera
from resight.common.text_files import read_text, suggest
from resight.common.times import only_instant
from resight.site.camera import Camera, Kind
from resight.site.link import Link, LinkKey
from resight.site.service import Origin, Retention
from resight.site.table import Name, Table, TimeZone


class Site(Table):
    name: Name = "default"
    time_zone: TimeZone | None = None
    lateness_s: Annotated[float, Field(ge=0, le=86_400)] = 600
    allowed_origins: tuple[Origin, ...] = ()
    retention: Retention = Retention()
    cameras: Annotated[tuple[Camera, ...], Field(min_length=1)]
    links: tuple[Link, ...] = ()

    @field_validator("cameras")
    @classmethod
    def _in_a_time_zone(cls, cameras: tuple[Camera, ...], info: ValidationInfo) -> tuple[Camera, ...]:
        zone = info.data.get("time_zone")
        cameras = tuple(c.model_copy(update={"time_zone": c.time_zone or zone}) for c in cameras)
        for camera in cameras:
            if camera.start:
                with naming_camera(camera.id):
                    only_instant(camera.start, camera.time_zone)
        return cameras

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

    @cached_property
    def links_by_key(self) -> dict[LinkKey, Link]:
        return {link.key: link for link in self.links}

    def check_cameras(self, *names: str) -> None:
        for name in names:
            if name not in self.cameras_by_id:
                raise InputError(
                    f"unknown camera {name!r}; {suggest(name, self.cameras_by_id)}", "unknown_camera"
                )

    def cameras_of_kind(self, kind: Kind) -> list[Camera]:
        return [camera for camera in self.cameras if camera.kind == kind]

    def links_from(self, camera: str) -> list[Link]:
        return self._links_by_end[0].get(camera, [])

    def links_to(self, camera: str) -> list[Link]:
        return self._links_by_end[1].get(camera, [])

    @cached_property
    def _links_by_end(self) -> tuple[dict[str, list[Link]], dict[str, list[Link]]]:
        starting, ending = dict[str, list[Link]](), dict[str, list[Link]]()
        for link in self.links:
            starting.setdefault(link.from_camera, []).append(link)
            ending.setdefault(link.to_camera, []).append(link)
        return starting, ending


def read_site(path: Path) -> Site:
    return parse_site(read_text(path, "site file"), path)


def parse_site(text: str, path: Path) -> Site:
    """The files that it names are relative to `path`."""
    try:
        return Site.model_validate(tomllib.loads(text), context={"file": path.absolute()})
    except tomllib.TOMLDecodeError as error:
        hint = "; write paths with / or in single quotes" if "\\" in str(error) or "hex" in str(error) else ""
        raise InputError(f"{path} is not valid TOML: {error}{hint}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(f"no. {part + 1}" if isinstance(part, int) else part for part in first["loc"])
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(": ".join(filter(None, [str(path), place, message]))) from error
