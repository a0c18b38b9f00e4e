"""The commands that run the service, whole or one role at a time."""

import logging
import os
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from resight.errors import naming_camera
from resight_service.cli.options import Config, Host, OptionalRedisUrl, Port, RedisUrl

if TYPE_CHECKING:
    from resight_service.processes import Worker
    from resight_service.storage import Store

log = logging.getLogger(__name__)

DataDir = Annotated[
    Path, Option(envvar="RESIGHT_DATA_DIR", metavar="DIR", help="Where its own Redis keeps data.")
]


def serve(
    config: Config,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = Path("resight-data"),
    redis_url: OptionalRedisUrl = None,
) -> None:
    """Run the whole service, with a Redis of its own unless given one."""
    from resight.detection.playback import Recording
    from resight.site import read_site
    from resight_service.ingest.recordings import check_starts
    from resight_service.processes import address_of, listen, stop_on_signals
    from resight_service.storage import Store
    from resight_service.storage.server import private_redis
    from resight_service.supervisor import supervise

    site = read_site(config)
    site.load_rules()  # so that a bad model or recording is refused before anything starts
    recordings = [Recording(camera) for camera in site.cameras_of_kind("recording")]
    for camera in site.cameras:
        with naming_camera(camera.id):
            camera.stream_urls()
    with (
        listen(host, port) as listener,
        nullcontext(redis_url) if redis_url else private_redis(data_dir) as redis,
    ):
        with closing(Store(redis if isinstance(redis, str) else redis.url, site)) as store:
            check_starts(store, recordings)
            admin_digest = _set_up_key(store)
        stop = stop_on_signals()
        with supervise(site, redis, admin_digest, listener) as supervisor:
            if supervisor.wait_until_ready(stop):
                log.info("Ready at %s", address_of(listener))
                supervisor.tend_until(stop)


def api(config: Config, redis_url: RedisUrl, host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve the REST and WebSocket API."""
    from resight.site import read_site
    from resight_service.processes import address_of, listen, run_api, stop_on_signals
    from resight_service.storage import Store

    site = read_site(config)
    with listen(host, port) as listener:
        with closing(Store(redis_url, site)) as store:
            admin_digest = _set_up_key(store)
        address = address_of(listener)
        run_api(
            site,
            redis_url,
            admin_digest,
            listener,
            lambda: True,
            stop_on_signals(),
            lambda: log.info("Ready at %s", address),
        )


def ingest(config: Config, redis_url: RedisUrl) -> None:
    """Find the vehicles in the site's streams and recordings. With no stream, it ends when they do."""
    _work("ingest", config, redis_url)


def builder(config: Config, redis_url: RedisUrl) -> None:
    """Build an identifier from each report."""
    _work("builder", config, redis_url)


def matcher(config: Config, redis_url: RedisUrl) -> None:
    """Score each report against its candidates, and decide."""
    _work("matcher", config, redis_url)


def given_key() -> str | None:
    return os.environ.get("RESIGHT_ADMIN_KEY", "").strip() or None


def _set_up_key(store: "Store") -> bytes:
    if made := store.access.set_up(given_key()):
        print(f"Your API key, shown only this once: {made}", flush=True)
    return store.access.admin_digest()


def _work(role: "Worker", config: Path, redis_url: str) -> None:
    from resight.site import read_site
    from resight_service.processes import run_worker, stop_on_signals

    run_worker(
        role, read_site(config), redis_url, stop_on_signals(), lambda: log.info("The %s is ready", role)
    )
