"""The routes that say how the service is doing."""

from datetime import datetime

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from resight.times import to_datetime
from resight_service.api.context import Context
from resight_service.api.problems import documented

router = APIRouter(tags=["health"])
probes = APIRouter(tags=["health"])


class ServiceStatus(BaseModel):
    site: str = Field(examples=["default"])
    time_zone: str | None = Field(examples=["Europe/London"])
    newest_time: datetime | None = Field(description="The camera time of the newest report")
    backlog: int = Field(description="The next three together. At zero, nothing changes without new input.")
    recordings_to_play: int
    reports_to_build: int
    reports_to_match: int
    dead_letters: int = Field(description="Reports that a worker failed on. They stay pending.")
    reports: int = Field(examples=[1250])
    matches: int = Field(examples=[480])
    last_event_id: str = Field(examples=["1262"])


class Health(BaseModel):
    status: str = Field(examples=["ok"])


@router.get("/status")
def get_status(service: Context) -> ServiceStatus:
    """Work that is waiting, and totals."""
    store = service.store
    backlog, (reports, matches) = store.backlog(), store.reports.totals()
    return ServiceStatus(
        site=store.site.name,
        time_zone=store.site.time_zone,
        newest_time=max(map(to_datetime, store.reports.newest_us().values()), default=None),
        backlog=backlog.total,
        recordings_to_play=backlog.to_play,
        reports_to_build=backlog.to_build,
        reports_to_match=backlog.to_match,
        dead_letters=backlog.dead_letters,
        reports=reports,
        matches=matches,
        last_event_id=str(store.events.last_number()),
    )


@probes.get("/healthz")
async def is_alive() -> Health:
    """The API process answers."""
    return Health(status="ok")


@probes.get("/readyz", responses=documented(503))
def is_ready(service: Context) -> Health:
    """Redis answers and, under `resight serve`, the workers are warm."""
    service.store.ping()
    if not service.workers_are_warm():
        raise HTTPException(503, "the workers are starting", {"Retry-After": "1"})
    return Health(status="ok")
