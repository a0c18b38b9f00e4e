"""Gives the benchmarks a temporary Redis, alone or with the whole service on it."""

import tempfile
import time
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from threading import Event

import httpx

from resight.common.reports import Report
from resight.site import Site
from resight_service.operations.site_operations import Operations
from resight_service.runtime.processes import address_of, listen
from resight_service.runtime.supervisor import supervise
from resight_service.storage import Store
from resight_service.storage.server import PrivateRedis, private_redis

KEY = "benchmark"
BATCH_SIZE = 100


@contextmanager
def temporary_store(site: Site) -> Iterator[tuple[Store, PrivateRedis]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        private_redis(Path(folder)) as redis,
        closing(Store(redis.url, site, Path(folder))) as store,
    ):
        yield store, redis


@contextmanager
def serving(site_text: str) -> Iterator[tuple[Store, httpx.Client]]:
    """Run the service, and yield its store and a client of its API."""
    site = Site.model_validate(tomllib.loads(site_text))
    with temporary_store(site) as (store, redis), listen("127.0.0.1", 0) as listener:
        store.access.set_up(KEY)
        headers = {"Authorization": f"Bearer {KEY}"}
        with (
            supervise(store, redis, listener) as supervisor,
            httpx.Client(base_url=address_of(listener), headers=headers, trust_env=False, timeout=60) as api,
        ):
            supervisor.wait_until_ready(Event())
            yield store, api


def push_and_settle(store: Store, reports: Iterable[Report]) -> None:
    """Store the reports without going through the API, and wait until all are decided."""
    operations = Operations(store)
    remaining = iter(reports)
    while batch := list(islice(remaining, BATCH_SIZE)):
        operations.intake.accept(batch)
    while operations.backlog().total:
        time.sleep(0.1)
