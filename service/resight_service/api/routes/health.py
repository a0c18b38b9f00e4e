"""The routes that say how the service is doing."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from resight.common.times import to_datetime
from resight.site.link import LinkKey
from resight.site.map import Map
from resight_service.api.auth.roles import VIEWER, Viewer
from resight_service.api.context import Context
from resight_service.api.problems import problem_responses
from resight_service.storage import Store
from resight_service.storage.access import Role
from resight_service.storage.inputs import InputHealth
from resight_service.storage.outputs import OutputHealth

router = APIRouter(tags=["health"], dependencies=[VIEWER])
probes = APIRouter(tags=["health"])  # outside /v1, and open to all


class MemoryStatus(BaseModel):
    """How much memory Redis uses, and how much it may use."""

    used_bytes: int
    limit_bytes: int | None = Field(description="The site's budget or Redis's `maxmemory`, whichever is less")


class StorageStatus(BaseModel):
    """How the storage outside Redis is doing."""

    state: Literal["ok", "failing", "unknown"] = Field(description="It is unknown while no builder runs")
    error: str | None = Field(description="Why it is failing")
    reports_in_redis: int = Field(description="The reports whose crops have not moved to it yet")
    segments: int = Field(examples=[48])
    damaged_segments: int = Field(description="Those that were found missing or changed")


class RetentionPeriods(BaseModel):
    """How long the service keeps each kind of data, counted from its arrival."""

    crops_s: float = Field(examples=[86400])
    reports_s: float = Field(examples=[604800])
    statistics_s: float = Field(examples=[34560000])


class LinkLag(BaseModel):
    """How far a link's decisions are behind its reports."""

    from_camera: str = Field(serialization_alias="from", examples=["north"])
    to_camera: str = Field(serialization_alias="to", examples=["south"])
    lag_s: float = Field(description="How far its decisions trail its newest report, in camera time")


class Process(BaseModel):
    """One running process of the service."""

    name: str = Field(examples=["matcher-host-412"])
    role: str = Field(examples=["matcher"])


class InputStatus(InputHealth):
    """One of the site's inputs, and how it is doing."""

    name: str = Field(examples=["folder"])
    type: str = Field(examples=["folder"])
    cameras: list[str] = Field(examples=[["north", "south"]])


class OutputStatus(OutputHealth, frozen=True):
    """One of the site's outputs, and how it is doing. Its address is never shown."""

    name: str = Field(examples=["control-room"])
    type: str = Field(examples=["webhook"])
    waiting: int = Field(description="Events that it has yet to deliver, or to leave out by its filters")


class ServiceStatus(BaseModel):
    """The service's waiting work, totals and processes."""

    site: str = Field(examples=["default"])
    time_zone: str | None = Field(examples=["Europe/London"])
    newest_time: datetime | None = Field(description="The camera time of the newest report")
    backlog: int = Field(
        description="The sum of the next five fields. At zero, nothing changes without new input."
    )
    recordings_to_play: int
    reports_to_build: int
    reports_to_match: int
    links_to_follow: int
    deletions: int
    dead_letters: int = Field(description="Reports that a worker failed on. They stay pending.")
    reports: int = Field(examples=[1250])
    matches: int = Field(examples=[480])
    last_event_id: str = Field(examples=["1262"])
    memory: MemoryStatus
    storage: StorageStatus | None = Field(description="Null if all the data stays in Redis")
    retention: RetentionPeriods
    warnings: list[str] = Field(description="Each time that stored data was found to be lost")
    links: list[LinkLag]
    inputs: list[InputStatus]
    outputs: list[OutputStatus]
    processes: list[Process] = Field(description="The processes that were heard from in the last 20 s")
    role: Role = Field(description="The caller's role")
    map: Map | None = Field(description="The tile server that the site file names for the dashboard's map")


class Health(BaseModel):
    """The answer to a probe that succeeded."""

    status: str = Field(examples=["ok"])


@router.get("/status")
def get_status(service: Context, caller: Viewer) -> ServiceStatus:
    """Get the amount of work that is waiting, and the totals."""
    store = service.store
    backlog = service.operations.backlog()
    reports, matches = store.reports.totals()
    memory = store.memory.usage()
    return ServiceStatus(
        site=store.site.name,
        time_zone=store.site.time_zone,
        newest_time=max(map(to_datetime, store.reports.newest_us().values()), default=None),
        backlog=backlog.total,
        recordings_to_play=backlog.to_play,
        reports_to_build=backlog.to_build,
        reports_to_match=backlog.to_match,
        links_to_follow=backlog.links_to_follow,
        deletions=backlog.deletions,
        dead_letters=backlog.dead_letters,
        reports=reports,
        matches=matches,
        last_event_id=str(store.events.last_number()),
        memory=MemoryStatus(used_bytes=memory.used, limit_bytes=memory.limit),
        storage=storage_status(store),
        retention=RetentionPeriods.model_validate(store.site.retention, from_attributes=True),
        warnings=store.loss_warnings(),
        links=[
            LinkLag(from_camera=from_camera, to_camera=to_camera, lag_s=lag_s)
            for (from_camera, to_camera), lag_s in link_lags_s(store).items()
        ],
        inputs=_input_statuses(store),
        outputs=output_statuses(store),
        processes=[Process(name=process.name, role=process.role) for process in store.processes.running()],
        role=caller.role,
        map=store.site.map,
    )


def storage_status(store: Store) -> StorageStatus | None:
    if not store.blobs:
        return None
    health = store.storage_health.get()
    counts = store.catalogue.counts()
    return StorageStatus(
        state=health.state,
        error=health.error,
        reports_in_redis=store.arrivals.count_unmoved(),
        segments=counts.listed,
        damaged_segments=counts.damaged,
    )


def _input_statuses(store: Store) -> list[InputStatus]:
    healths = store.inputs.health(settings.name for settings in store.site.inputs)
    return [
        InputStatus(
            **dict(healths[settings.name]),
            name=settings.name,
            type=settings.type,
            cameras=list(dict.fromkeys(settings.cameras.values())),
        )
        for settings in store.site.inputs
    ]


def output_statuses(store: Store) -> list[OutputStatus]:
    types = {output.name: output.type for output in store.site.outputs}
    healths = store.outputs.health(types)
    waiting = store.outputs.waiting(types)
    return [
        OutputStatus(**dict(healths[name]), name=name, type=kind, waiting=waiting[name])
        for name, kind in types.items()
    ]


def link_lags_s(store: Store) -> dict[LinkKey, float]:
    """Return each link's lag, which is the undecided camera time of whichever end has more."""
    lags_us = store.reports.undecided_us()
    return {link: max(lags_us.get(camera, 0) for camera in link) / 1e6 for link in store.site.links_by_key}


@probes.get("/healthz")
async def is_alive() -> Health:
    """Check that the API process answers."""
    return Health(status="ok")


@probes.get("/readyz", responses=problem_responses(503))
def is_ready(service: Context) -> Health:
    """Check that Redis answers and, under `resight serve`, that the workers have started."""
    service.store.database.ping()
    if not service.workers_are_warm():
        raise HTTPException(503, "the workers are starting", {"Retry-After": "1"})
    return Health(status="ok")
