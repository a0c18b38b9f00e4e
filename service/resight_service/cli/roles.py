"""The commands that run the service, whole or one role at a time."""

import logging
import os
from collections.abc import Callable
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from resight.common.errors import InputError, naming_camera
from resight_service.cli.options import DATA_DIR, Config, DataDir, Host, OptionalRedisUrl, Port, RedisUrl
from resight_service.telemetry.logs import name_role

if TYPE_CHECKING:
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
    from resight_service.runtime.processes import address_of, listen, stop_on_signals
    from resight_service.runtime.supervisor import supervise
    from resight_service.storage import Store
    from resight_service.storage.processes import SiteFile
    from resight_service.storage.server import private_redis

    name_role("serve")
    file, site = SiteFile.read(config)  # so that a bad model or recording is refused before anything starts
    check_starts = _check_sources(site)
    with (
        listen(host, port) as listener,
        nullcontext(None) if redis_url else private_redis(data_dir) as redis,
        closing(Store(redis.url if redis else str(redis_url), site)) as store,
    ):
        check_starts(store)
        _set_up_key(store)
        store.processes.publish(file)
        stop = stop_on_signals()
        with supervise(store, redis, listener) as supervisor:
            if supervisor.wait_until_ready(stop):
                log.info("Ready at %s", address_of(listener))
                supervisor.tend_until(stop)


def api(config: Config, redis_url: RedisUrl, host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve the REST and WebSocket API."""
    from resight_service.runtime.processes import address_of, listen, run_api, stop_on_signals

    with listen(host, port) as listener:
        site, address = _join("api", config, redis_url), address_of(listener)
        run_api(
            site,
            redis_url,
            listener,
            lambda: True,
            stop_on_signals(),
            lambda: log.info("Ready at %s", address),
        )


def ingest(
    config: Config,
    redis_url: RedisUrl,
    stay: Annotated[
        bool, Option("--stay", help="Wait for a reload when there is nothing left to read.")
    ] = False,
) -> None:
    """Find the vehicles in the site's streams and recordings. With no stream, it ends when they do."""
    _work("ingest", config, redis_url, stay)


def builder(config: Config, redis_url: RedisUrl) -> None:
    """Build an identifier from each report."""
    _work("builder", config, redis_url)


def matcher(config: Config, redis_url: RedisUrl) -> None:
    """Score each report against its candidates, and decide."""
    _work("matcher", config, redis_url)


def given_key() -> str | None:
    return os.environ.get("RESIGHT_ADMIN_KEY", "").strip() or None


def _set_up_key(store: "Store") -> None:
    if not store.database.is_durable():
        log.warning("Redis keeps no append-only file, so its restart loses reports: set appendonly yes")
    if 0 < len(given_key() or "") < MIN_KEY_LENGTH:
        log.warning("RESIGHT_ADMIN_KEY has under %d characters, and could be guessed", MIN_KEY_LENGTH)
    if made := store.access.set_up(given_key()):
        print(f"Your API key, shown only this once: {made}", flush=True)


def _check_sources(site: "Site") -> Callable[["Store"], None]:
    """Returns the part of the check that needs Redis."""
    for camera in site.cameras:
        with naming_camera(camera.id):
            camera.stream_urls()
    if not site.cameras_of_kind("recording"):
        return lambda store: None
    from resight.detection.playback import Recording
    from resight_service.ingest.recordings import check_starts

    return partial(
        check_starts, recordings=[Recording(camera) for camera in site.cameras_of_kind("recording")]
    )


def _join(role: str, config: Path, redis_url: str) -> "Site":
    """A role's file takes effect for all, unless a reload has replaced that very file."""
    from resight_service.storage import StorageError, Store
    from resight_service.storage.processes import SiteFile

    name_role(role)
    file, site = SiteFile.read(config)
    check_starts = _check_sources(site) if role == "ingest" else None
    with closing(Store(redis_url, site)) as store:
        try:
            if role == "api":
                _set_up_key(store)
            if store.processes.was_replaced(file):
                log.warning(
                    "%s has been replaced, so the site in effect is used; 'resight reload' goes back to it",
                    config,
                )
                return site
            if check_starts:
                check_starts(store)
            store.processes.publish(file)
        except StorageError as error:
            raise InputError(f"cannot use Redis: {error}") from error
    return site


def _work(role: "Worker", config: Path, redis_url: str, stay: bool = True) -> None:
    from resight_service.runtime.processes import run_worker, stop_on_signals

    site = _join(role, config, redis_url)
    run_worker(role, site, redis_url, stop_on_signals(), lambda: log.info("The %s is ready", role), stay)
