"""The commands that run the service, whole or one role at a time."""

import logging
import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from resight.common.errors import naming_camera
from resight_service.cli.options import DATA_DIR, Config, DataDir, Host, OptionalRedisUrl, Port, RedisUrl
from resight_service.telemetry.logs import name_role

if TYPE_CHECKING:
    from resight.detection.playback import Recording
    from resight.site import Site
    from resight_service.runtime.processes import Worker
    from resight_service.storage import Store

log = logging.getLogger(__name__)

MIN_KEY_LENGTH = 12


def serve(
    config: Config,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = DATA_DIR,
    redis_url: OptionalRedisUrl = None,
) -> None:
    """Run the whole service, with a Redis of its own unless given one."""
    from resight_service.outputs.settings import check_outputs
    from resight_service.runtime.processes import address_of, listen, stop_on_signals
    from resight_service.runtime.supervisor import supervise
    from resight_service.storage.opening import connect_store
    from resight_service.storage.processes import SiteFile
    from resight_service.storage.server import private_redis

    name_role("serve")
    # A bad model or recording is refused here, before anything starts.
    site_file, site = SiteFile.read(config)
    recordings = _open_sources(site)
    check_outputs(site.outputs)
    with (
        listen(host, port) as listener,
        nullcontext(None) if redis_url else private_redis(data_dir) as redis,
        connect_store(site, redis.url, data_dir) if redis else connect_store(site, str(redis_url)) as store,
    ):
        _check_start_times(store, recordings)
        _warn_if_not_durable(store)
        _set_up_admin_key(store)
        store.processes.publish(site_file)
        store.outputs.keep_only(site_file.outputs)
        stop = stop_on_signals()
        with supervise(store, redis, listener) as supervisor:
            if supervisor.wait_until_ready(stop):
                log.info("Ready at %s", address_of(listener))
                supervisor.run_until(stop)


def api(config: Config, redis_url: RedisUrl, host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve the REST and WebSocket API."""
    from resight_service.runtime.processes import address_of, listen, run_api, stop_on_signals

    with listen(host, port) as listener:
        site = _join_service("api", config, redis_url)
        address = address_of(listener)
        run_api(
            site,
            redis_url,
            data_dir=None,
            listener=listener,
            workers_are_warm=lambda: True,
            stop=stop_on_signals(),
            warm=lambda: log.info("Ready at %s", address),
        )


def ingest(
    config: Config,
    redis_url: RedisUrl,
    stay: Annotated[
        bool, Option("--stay", help="Wait for a reload when there is nothing left to read.")
    ] = False,
) -> None:
    """Read the site's streams, inputs and recordings. With only recordings, it ends when they do."""
    _run_worker("ingest", config, redis_url, stay=stay)


def builder(config: Config, redis_url: RedisUrl) -> None:
    """Build an identifier from each report."""
    _run_worker("builder", config, redis_url)


def matcher(config: Config, redis_url: RedisUrl) -> None:
    """Score each report against its candidates, and decide."""
    _run_worker("matcher", config, redis_url)


def outputs(config: Config, redis_url: RedisUrl) -> None:
    """Send the events to the site's webhooks and MQTT brokers."""
    _run_worker("outputs", config, redis_url)


def admin_key_from_environment() -> str | None:
    return os.environ.get("RESIGHT_ADMIN_KEY", "").strip() or None


def _warn_if_not_durable(store: "Store") -> None:
    if not store.database.is_durable():
        log.warning("Redis keeps no append-only file, so its restart loses reports: set appendonly yes")


def _set_up_admin_key(store: "Store") -> None:
    """Store the environment's key. If there is none, and no admin key yet, make one and print it."""
    given_key = admin_key_from_environment()
    if given_key and len(given_key) < MIN_KEY_LENGTH:
        log.warning("RESIGHT_ADMIN_KEY has under %d characters, and could be guessed", MIN_KEY_LENGTH)
    new_key = store.access.set_up(given_key)
    if new_key:
        print(f"Your API key, shown only this once: {new_key}", flush=True)


def _open_sources(site: "Site") -> list["Recording"]:
    """Check the streams' addresses and the recordings' files, and return the recordings."""
    for camera in site.cameras:
        with naming_camera(camera.id):
            camera.stream_urls()
    cameras = site.cameras_of_kind("recording")
    if not cameras:
        return []
    from resight.detection.playback import Recording  # the video libraries are slow to import

    return [Recording(camera) for camera in cameras]


def _check_start_times(store: "Store", recordings: list["Recording"]) -> None:
    if recordings:
        from resight_service.ingest.recordings import check_starts  # slow to import, too

        check_starts(store, recordings)


def _join_service(role: str, config: Path, redis_url: str) -> "Site":
    """Read a role's site file, and put it into effect for every role.

    A file that a reload has replaced is not put into effect, or a restart would undo the reload.
    """
    from resight_service.outputs.settings import check_outputs
    from resight_service.storage.opening import connect_store
    from resight_service.storage.processes import SiteFile

    name_role(role)
    site_file, site = SiteFile.read(config)
    recordings = _open_sources(site) if role == "ingest" else []
    if role == "outputs":
        check_outputs(site.outputs)
    with connect_store(site, redis_url) as store:
        if role == "api":
            _warn_if_not_durable(store)
            _set_up_admin_key(store)
        if store.processes.was_replaced(site_file):
            log.warning(
                "%s has been replaced, so the site in effect is used; 'resight reload' goes back to it",
                config,
            )
        else:
            _check_start_times(store, recordings)
            store.processes.publish(site_file)
            store.outputs.keep_only(site_file.outputs)
    return site


def _run_worker(role: "Worker", config: Path, redis_url: str, stay: bool = True) -> None:
    from resight_service.runtime.processes import run_worker, stop_on_signals

    site = _join_service(role, config, redis_url)
    run_worker(
        role,
        site,
        redis_url,
        data_dir=None,
        stop=stop_on_signals(),
        warm=lambda: log.info("The %s is ready", role),
        stay=stay,
    )
