from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from unittest.mock import patch

import pytest
import redis

from resight.site import read_site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.memory import StorageFullError
from resight_service.storage.server import private_redis
from tests.support.running import accept, drain
from tests.support.samples import report, traffic

LIMIT_BYTES = 5_000_000


@contextmanager
def limited_store(site_file, folder, limited_by):
    """Give a store with a memory limit. Its clock stands still, so no report ages while a test runs."""
    with private_redis(folder) as server, redis.Redis.from_url(server.url) as client:
        if limited_by == "budget":
            site_file.write_text(
                site_file.read_text() + f"[retention]\nmemory_budget_mb = {LIMIT_BYTES / 1e6}"
            )
        else:
            client.config_set("maxmemory", LIMIT_BYTES)
        with (
            closing(Store(server.url, read_site(site_file))) as store,
            patch.object(store.arrivals, "now_ms", return_value=store.arrivals.now_ms()),
        ):
            yield store


def large_report(vehicle, camera, time_s):
    """Return a report whose crop is padded by 40 kB."""
    small = report(vehicle % 20, camera, time_s, f"{camera}-{vehicle}")
    return replace(small, crops=(small.crops[0] + bytes(40_000),))


def south_ids(start, stop):
    return [f"south-{vehicle}" for vehicle in range(start, stop)]


@pytest.mark.parametrize("limited_by", ["budget", "maxmemory"])
def test_the_oldest_crops_go_before_any_report_is_refused_and_a_full_redis_recovers(
    limited_by, site_file, tmp_path
):
    with limited_store(site_file, tmp_path / "data", limited_by) as store:
        for start in range(0, 80, 4):
            vehicles = range(start, start + 4)
            accept(store, [large_report(vehicle, "north", 30 * vehicle) for vehicle in vehicles])
            accept(store, [large_report(vehicle, "south", 30 * vehicle + 40) for vehicle in vehicles])
            drain(store)
        ids_with_crops = [kept.id for kept in store.reports.with_crops(south_ids(0, 80))]
        assert 10 < len(ids_with_crops) < 40
        assert ids_with_crops == south_ids(80 - len(ids_with_crops), 80)
        report_count, match_count = store.reports.totals()
        assert report_count == 160
        assert match_count > 70

        # With no worker running these reports stay pending, so none of them may be evicted.
        vehicle = 80
        with suppress(StorageFullError):
            while vehicle < 300:
                accept(store, [large_report(vehicle, "south", 30 * vehicle)])
                vehicle += 1
        assert 100 < vehicle < 300
        assert len(store.reports.with_crops(south_ids(80, vehicle))) == vehicle - 80

        drain(store)
        assert accept(store, [large_report(vehicle, "south", 30 * vehicle)]) == ["accepted"]


def test_matching_goes_on_while_what_cannot_be_dropped_keeps_memory_tight(site_file, tmp_path):
    with (
        limited_store(site_file, tmp_path / "data", "budget") as store,
        redis.Redis.from_url(store.url) as client,
    ):
        client.config_set("latency-tracking", "no")  # it takes memory on each command's first use
        # Small pieces, because the allocator and the client's buffer would add much to one large value.
        while store.memory.usage().share < 0.81:
            client.rpush("another site", bytes(10_000))
        for sent in traffic(12):
            accept(store, [sent])
            drain(store)
        assert store.memory.usage().share > 0.8
        report_count, match_count = store.reports.totals()
        assert report_count == 20
        assert match_count >= 7  # of 8 trips, as a link that has learned nothing yet is cautious


def test_crops_are_dropped_even_when_redis_refuses_every_write(site_file, tmp_path):
    with (
        limited_store(site_file, tmp_path / "data", "maxmemory") as store,
        redis.Redis.from_url(store.url) as client,
    ):
        client.config_set("maxmemory", 0)
        accept(store, [large_report(vehicle, "south", time_s=vehicle) for vehicle in range(200)])
        drain(store)
        client.config_set("maxmemory", LIMIT_BYTES)
        assert store.memory.usage().share > 2

        Operations(store).retention.sweep()

        assert store.memory.usage().share < 0.8
