"""The route for Prometheus: every process's counts, and the state of the site."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from resight.analytics import conditions
from resight.links.history import State
from resight_service.api.auth.roles import VIEWER_WITHOUT_WAITING
from resight_service.api.context import Context, Service
from resight_service.api.deadlines import call_within
from resight_service.api.routes.health import link_lags_s, output_statuses, storage_status
from resight_service.operations.conditions import present_conditions
from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError, Store
from resight_service.storage.processes import ProcessHeartbeat
from resight_service.telemetry.metrics import REGISTRY

ROLES = ("api", "ingest", "builder", "matcher", "outputs")
# With the second that the key may take, these add up to less than the 10 s that Prometheus waits.
PING_WAIT_S = 2
READ_WAIT_S = 6

router = APIRouter(tags=["health"], dependencies=[VIEWER_WITHOUT_WAITING])


class _FixedCollector(Collector):
    """A collector of metrics that are known already, which is the form that `generate_latest` takes."""

    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = list(families)

    def collect(self) -> list[Metric]:
        return self._families


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def get_metrics(request: Request, service: Context) -> Response:
    """Get the metrics of all processes, in Prometheus's format. It also answers if Redis is down or hangs."""
    # This process's stored heartbeat may be seconds old, so use its present counts instead.
    this_process: ProcessHeartbeat = request.app.state.reloading.beat.model_copy(
        update={"metrics": generate_latest(REGISTRY).decode()}
    )
    try:
        await call_within(PING_WAIT_S, service.store.database.ping)
        text = await call_within(READ_WAIT_S, partial(_all_metrics, service, this_process))
    except (StorageError, TimeoutError) as error:
        fault = await asyncio.to_thread(service.store.disk_space.fault_behind, error)
        families = [*_redis_metrics(False, fault), *_merge_process_metrics([this_process])]
        text = generate_latest(_FixedCollector(families))
    return Response(text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


def _all_metrics(service: Service, this_process: ProcessHeartbeat) -> bytes:
    running = service.store.processes.running()
    processes = [this_process, *(process for process in running if process.name != this_process.name)]
    families = [
        *_redis_metrics(True, disk_fault=None),
        *_disk_metrics(service.store),
        *_total_metrics(service.operations),
        _process_count_metric(processes),
        *_link_metrics(service.store),
        *_traffic_metrics(service.store, service.clock.now_us()),
        *_camera_metrics(service.store),
        *_output_metrics(service.store),
        *_storage_metrics(service.store),
        *_merge_process_metrics(processes),
    ]
    return generate_latest(_FixedCollector(families))


def _redis_metrics(is_up: bool, disk_fault: str | None) -> list[Metric]:
    return [
        _gauge("redis_up", "Whether Redis answers", is_up),
        _gauge("disk_full", "1 if Redis has failed, and its disk is full or broken", disk_fault is not None),
    ]


def _disk_metrics(store: Store) -> list[Metric]:
    losses = _gauge("data_losses", "Times that Redis's file was found cut short", len(store.loss_warnings()))
    free_bytes = store.disk_space.free_bytes()
    if free_bytes is None:
        return [losses]
    return [losses, _gauge("disk_free_bytes", "On the disk of the data or storage folder", free_bytes)]


def _merge_process_metrics(processes: Iterable[ProcessHeartbeat]) -> Iterable[Metric]:
    """Join the processes' own metrics, and label each sample with its process and role."""
    families: dict[str, Metric] = {}
    for process in processes:
        process_labels = {"role": process.role, "process": process.name}
        for family in text_string_to_metric_families(process.metrics):
            merged = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            for sample in family.samples:
                merged.add_sample(sample.name, sample.labels | process_labels, sample.value)
    return families.values()


def _total_metrics(operations: Operations) -> list[Metric]:
    backlog = operations.backlog()
    memory = operations.store.memory.usage()
    reports, matches = operations.store.reports.totals()
    return [
        _gauge("backlog", "Work that is waiting", backlog.total),
        _gauge("dead_letters", "Reports that a worker gave up on", backlog.dead_letters),
        _gauge("reports", "Reports that are kept", reports),
        _gauge("matches", "Those that are matched", matches),
        _gauge("memory_used_bytes", "Of Redis", memory.used),
        _gauge("memory_share", "Of the budget or of Redis's limit; 0 with neither", memory.share),
    ]


def _process_count_metric(processes: list[ProcessHeartbeat]) -> Metric:
    gauge = _labelled_gauge("processes", "That are running", ["role"])
    for role in ROLES:
        gauge.add_metric([role], sum(process.role == role for process in processes))
    return gauge


def _link_metrics(store: Store) -> list[Metric]:
    states = _labelled_gauge("link_state", "1 for the state that a link is in", ["from", "to", "state"])
    stopped = _labelled_gauge("link_stopped", "1 if its given window has no shared traffic", ["from", "to"])
    for link, history in store.links.link_versions().histories.items():
        stopped.add_metric(link, history.has_stopped)
        current_state = history.timings[-1].state
        for state in get_args(State):
            states.add_metric([*link, state], state == current_state)

    lags = _labelled_gauge("link_lag_seconds", "Camera time that is not decided yet", ["from", "to"])
    for link, lag_s in link_lags_s(store).items():
        lags.add_metric(link, lag_s)
    return [states, stopped, lags]


def _traffic_metrics(store: Store, now_us: int) -> list[Metric]:
    """Return each link's condition. A figure that is not known has no sample, so that no chart shows a 0."""
    ends = ["from", "to"]
    states = _labelled_gauge("link_condition", "1 for the condition of its traffic", [*ends, "condition"])
    medians = _labelled_gauge("link_travel_time_seconds", "The median of the last five minutes", ends)
    usual_times = _labelled_gauge("link_usual_travel_time_seconds", "What slow is measured against", ends)
    rates = _labelled_gauge("link_match_rate", "The share matched in the last five minutes", ends)
    usual_rates = _labelled_gauge("link_usual_match_rate", "The share that it usually matches", ends)
    assessments = store.conditions.get(store.site.links_by_key)
    for link, condition in present_conditions(store, assessments, now_us).items():
        for state in get_args(conditions.State):
            states.add_metric([*link, state], state == condition.state)
        for gauge, value in (
            (medians, condition.median_s),
            (usual_times, condition.usual_s),
            (rates, condition.match_rate),
            (usual_rates, condition.usual_match_rate),
        ):
            if value is not None:
                gauge.add_metric(link, value)
    return [states, medians, usual_times, rates, usual_rates]


def _output_metrics(store: Store) -> list[Metric]:
    down = _labelled_gauge("output_down", "1 if it is failing, or no process runs it", ["output"])
    waiting = _labelled_gauge("output_waiting_events", "The events that it has yet to pass", ["output"])
    for status in output_statuses(store):
        down.add_metric([status.name], status.state in ("failing", "stopped"))
        waiting.add_metric([status.name], status.waiting)
    return [down, waiting]


def _storage_metrics(store: Store) -> list[Metric]:
    status = storage_status(store)
    if not status:
        return []
    return [
        _gauge("storage_failing", "1 if the storage is down or full", status.state == "failing"),
        _gauge("storage_reports_in_redis", "Whose crops have not moved yet", status.reports_in_redis),
        _gauge("storage_damaged_segments", "That were found missing or changed", status.damaged_segments),
    ]


def _camera_metrics(store: Store) -> list[Metric]:
    down = _labelled_gauge("camera_down", "1 if it is offline or has failed", ["camera"])
    frames = _labelled_gauge("camera_dropped_frames", "The frames that it has dropped so far", ["camera"])
    reports = _labelled_gauge("camera_dropped_reports", "The reports that it has dropped so far", ["camera"])
    clocks = _labelled_gauge("camera_clock_error_seconds", "How far a wrong clock is ahead, or 0", ["camera"])
    for camera, health in store.cameras.health(store.site.cameras_by_id).items():
        down.add_metric([camera], health.state in ("offline", "failed"))
        frames.add_metric([camera], health.dropped_frames)
        reports.add_metric([camera], health.dropped_reports)
        clocks.add_metric([camera], health.clock_error_s or 0)
    return [down, frames, reports, clocks]


def _gauge(name: str, help_text: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"resight_{name}", help_text, value)


def _labelled_gauge(name: str, help_text: str, labels: list[str]) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"resight_{name}", help_text, labels=labels)
