"""The route for Prometheus: every process's counts, and the state of the site."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from resight.links.history import State
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context
from resight_service.api.routes.health import link_lags_s
from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError
from resight_service.storage.processes import ProcessHeartbeat
from resight_service.telemetry.metrics import REGISTRY

ROLES = ("api", "ingest", "builder", "matcher")

router = APIRouter(tags=["health"], dependencies=[VIEWER])


class _Collected(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = list(families)

    def collect(self) -> list[Metric]:
        return self._families


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request, service: Context) -> Response:
    """In Prometheus's format, of all roles. It answers while Redis is down too."""
    own: ProcessHeartbeat = request.app.state.reloading.beat.model_copy(
        update={"metrics": generate_latest(REGISTRY).decode()}
    )
    try:
        beats = [own, *(beat for beat in service.store.processes.running() if beat.name != own.name)]
        of_site = list(_of_site(service.operations, beats))
    except StorageError:
        beats, of_site = [own], []
    up = GaugeMetricFamily("resight_redis_up", "Whether Redis answers", bool(of_site))
    text = generate_latest(_Collected([up, *of_site, *_of_processes(beats)]))
    return Response(text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


def _of_processes(beats: Iterable[ProcessHeartbeat]) -> Iterable[Metric]:
    families: dict[str, Metric] = {}
    for beat in beats:
        for family in text_string_to_metric_families(beat.metrics):
            merged = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            for sample in family.samples:
                merged.add_sample(
                    sample.name, sample.labels | {"role": beat.role, "process": beat.name}, sample.value
                )
    return families.values()


def _of_site(operations: Operations, beats: list[ProcessHeartbeat]) -> Iterator[Metric]:
    store = operations.store
    backlog = operations.backlog()
    memory = store.memory.usage()
    reports, matches = store.reports.totals()
    for name, meaning, value in (
        ("backlog", "Work that is waiting", backlog.total),
        ("dead_letters", "Reports that a worker gave up on", backlog.dead_letters),
        ("reports", "Reports that are kept", reports),
        ("matches", "Those that are matched", matches),
        ("memory_used_bytes", "Of Redis", memory.used),
        ("memory_share", "Of the budget or of Redis's limit; 0 with neither", memory.share),
    ):
        yield GaugeMetricFamily(f"resight_{name}", meaning, value)
    running = {(role,): sum(beat.role == role for beat in beats) for role in ROLES}
    yield _gauge("processes", "That are running", ["role"], running)

    states = {
        link: history.timings[-1].state for link, history in store.links.link_versions().histories.items()
    }
    in_state = {(*link, state): own == state for link, own in states.items() for state in get_args(State)}
    yield _gauge("link_state", "1 for the state that a link is in", ["from", "to", "state"], in_state)
    yield _gauge(
        "link_lag_seconds", "Camera time that is not decided yet", ["from", "to"], link_lags_s(store)
    )

    healths = store.cameras.health(store.site.cameras_by_id).items()
    down = {(id,): health.state in ("offline", "failed") for id, health in healths}
    yield _gauge("camera_down", "1 if it is offline or has failed", ["camera"], down)
    for lost in ("frames", "reports"):
        counts = {(id,): getattr(health, f"dropped_{lost}") for id, health in healths}
        yield _gauge(f"camera_dropped_{lost}", f"The {lost} that it has dropped so far", ["camera"], counts)


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"resight_{name}", meaning, labels=labels)
    for own_labels, value in values.items():
        family.add_metric(own_labels, value)
    return family
