"""The whole site, and reading its file."""

import tomllib
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationError, ValidationInfo, field_validator, model_validator

from resight.common.errors import InputError, naming_camera
from resight.common.text_files import read_text, suggest
from resight.common.times import unambiguous_time_us
from resight.site.camera import Camera, Kind
from resight.site.inputs import Input, assign_cameras
from resight.site.link import Link, LinkKey
from resight.site.link_end import LinkEnd
from resight.site.map import Map
from resight.site.outputs import MAX_OUTPUTS, Output, check_filters, name_outputs
from resight.site.service import Origin, Retention
from resight.site.storage import Storage
from resight.site.table import Name, Table, TimeZone


class Site(Table):
    """The contents of a site file: the cameras, the links between them, and the service's settings."""

    lists_of_tables = ("cameras", "inputs", "links", "outputs")

    name: Name = "default"
    time_zone: TimeZone | None = None
    lateness_s: Annotated[float, Field(ge=0, le=86_400)] = 600
    allowed_origins: tuple[Origin, ...] = ()
    query_memory_mb: Annotated[float, Field(ge=1, le=100_000)] = 300
    retention: Retention = Retention()
    storage: Storage | None = None
    map: Map | None = None
    cameras: Annotated[tuple[Camera, ...], Field(min_length=1)]
    links: tuple[Link, ...] = ()
    inputs: tuple[Input, ...] = ()
    outputs: Annotated[tuple[Output, ...], Field(max_length=MAX_OUTPUTS), AfterValidator(name_outputs)] = ()

    @field_validator("cameras")
    @classmethod
    def _apply_time_zone(cls, cameras: tuple[Camera, ...], info: ValidationInfo) -> tuple[Camera, ...]:
        """Give the site's time zone to each camera that has none, and check that its start is unambiguous."""
        site_zone = info.data.get("time_zone")
        zoned_cameras = []
        for camera in cameras:
            zone = camera.time_zone or site_zone
            if camera.start:
                with naming_camera(camera.id):
                    unambiguous_time_us(camera.start, zone)
            zoned_cameras.append(camera.model_copy(update={"time_zone": zone}))
        return tuple(zoned_cameras)

    @field_validator("inputs")
    @classmethod
    def _assign_cameras(cls, inputs: tuple[Input, ...], info: ValidationInfo) -> tuple[Input, ...]:
        return assign_cameras(inputs, info.data["cameras"]) if "cameras" in info.data else inputs

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        _check_unique("camera", [camera.id for camera in self.cameras])
        _check_unique("link", [link.key for link in self.links])
        _check_unique("output", [output.name for output in self.outputs])
        for output in self.outputs:
            check_filters(output, self.cameras_by_id)
        for link in self.links:
            for camera in link.key:
                if camera not in self.cameras_by_id:
                    raise ValueError(
                        f"a link names the unknown camera {camera!r}; {suggest(camera, self.cameras_by_id)}"
                    )
            for end in (link.start, link.end):
                _check_line(end, self.cameras_by_id[end.camera])
        return self

    @cached_property
    def cameras_by_id(self) -> dict[str, Camera]:
        return {camera.id: camera for camera in self.cameras}

    @cached_property
    def links_by_key(self) -> dict[LinkKey, Link]:
        return {link.key: link for link in self.links}

    @cached_property
    def inputs_by_camera(self) -> dict[str, Input]:
        return {camera: settings for settings in self.inputs for camera in settings.cameras.values()}

    def check_cameras(self, *names: str) -> None:
        """Raise an InputError if any of the names is not a camera of this site."""
        for name in names:
            if name not in self.cameras_by_id:
                raise InputError(
                    f"unknown camera {name!r}; {suggest(name, self.cameras_by_id)}", "unknown_camera"
                )

    def cameras_of_kind(self, kind: Kind) -> list[Camera]:
        return [camera for camera in self.cameras if camera.kind == kind]

    def links_from(self, camera: str) -> list[Link]:
        return self._links_by_from_camera.get(camera, [])

    def links_to(self, camera: str) -> list[Link]:
        return self._links_by_to_camera.get(camera, [])

    @cached_property
    def _links_by_from_camera(self) -> dict[str, list[Link]]:
        links: dict[str, list[Link]] = {}
        for link in self.links:
            links.setdefault(link.from_camera, []).append(link)
        return links

    @cached_property
    def _links_by_to_camera(self) -> dict[str, list[Link]]:
        links: dict[str, list[Link]] = {}
        for link in self.links:
            links.setdefault(link.to_camera, []).append(link)
        return links


def read_site(path: Path) -> Site:
    return parse_site(read_text(path, "site file"), path)


def parse_site(text: str, path: Path) -> Site:
    """Parse the text of a site file. The files that it names are relative to `path`."""
    try:
        return Site.model_validate(tomllib.loads(text), context={"file": path.absolute()})
    except tomllib.TOMLDecodeError as error:
        is_bad_escape = "\\" in str(error) or "hex" in str(error)  # as a Windows path in double quotes gives
        hint = "; write paths with / or in single quotes" if is_bad_escape else ""
        raise InputError(f"{path} is not valid TOML: {error}{hint}") from error
    except ValidationError as error:
        raise InputError(_describe_first_mistake(error, path)) from error
    except (RecursionError, ValueError) as error:  # tomllib leaves these limits to Python
        raise InputError(f"{path} has a number too long to read, or brackets nested too deeply") from error


def _describe_first_mistake(error: ValidationError, path: Path) -> str:
    """Return a message such as "site.toml: links no. 1: unknown key 'lenght_m'"."""
    mistake = error.errors()[0]
    place = " ".join(f"no. {part + 1}" if isinstance(part, int) else part for part in mistake["loc"])
    cause = mistake["msg"].removeprefix("Value error, ")
    return f"{path}: {place}: {cause}" if place else f"{path}: {cause}"


def _check_line(end: LinkEnd, camera: Camera) -> None:
    if end.line is None or end.line in camera.lines:
        return
    hint = suggest(end.line, camera.lines) if camera.lines else "give that camera 'lines'"
    raise ValueError(f"a link names the unknown line {end.line!r} of the camera {camera.id!r}; {hint}")


def _check_unique(kind: str, names: Iterable[Hashable]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"the {kind} {name!r} stands twice")
