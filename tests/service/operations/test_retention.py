import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from threading import Event

import pytest
import redis

from resight.site import read_site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.archive import Archive
from resight_service.storage.keys import Keys
from resight_service.storage.memory import StorageFullError
from resight_service.storage.server import private_redis
from tests.support.running import accept, drain, eventually, everything_stored
from tests.support.samples import report, traffic

HOUR_S, DAY_S = 3600, 86_400
STATISTICS = ("/v1/travel-times", "/v1/volumes", "/v1/origin-destination")


@pytest.fixture
def later(monkeypatch):
    """Sweeps as if so many seconds had passed."""

    def sweep(store, seconds):
        retention = Operations(store).retention
        with monkeypatch.context() as patched:
            patched.setattr(store.arrivals, "now_ms", lambda: round(1000 * (time.time() + seconds)))
            while retention.sweep():
                pass
            retention.tidy()

    return sweep


def kinds(client, store):
    return {key.split(":")[2] + ":" * (key.count(":") > 2) for key in everything_stored(client, store)}


def test_crops_then_reports_then_statistics_go_and_nothing_of_a_vehicle_is_left(api, store, client, later):
    frame = [replace(report(n, "north", 90), heading_deg=90.0 * n) for n in (40, 41)]
    twins = [report(42, "north", 100), report(42, "north", 101, "twin"), report(42, "south", 140)]
    accept(store, [*traffic(24), *frame, report(40, "south", 130), report(41, "south", 135), *twins])
    drain(store)
    api.put("/v1/reviews/south-1", json={"verdict": "confirm"})
    statistics, matches = (
        [api.get(path).json() for path in STATISTICS],
        api.get("/v1/status").json()["matches"],
    )

    later(store, DAY_S - 60)
    assert api.get("/v1/evidence/south-2").status_code == 200
    later(store, DAY_S + 60)
    assert [
        api.get(f"/v1/{one}").status_code for one in ("crops/south-2", "evidence/south-2", "crops/south-1")
    ] == [404, 404, 200]
    assert kinds(client, store).isdisjoint(
        {"identifiers:", "signatures:", "incoming:", "outgoing:", "offered:"}
    )
    assert (
        api.put("/v1/reviews/south-2", json={"verdict": "reject"}).json()["decision"]["status"] == "unmatched"
    )
    assert api.delete("/v1/reviews/south-2").json()["decision"]["matched_report"] == "north-2"
    assert api.get("/v1/status").json()["matches"] == matches

    later(store, 7 * DAY_S + 60)
    assert (api.decisions(), api.get("/v1/journeys", params={"format": "csv"}).text.count("\n")) == ({}, 1)
    assert [api.get(path).json() for path in STATISTICS] == statistics
    assert [
        key for key, content in everything_stored(client, store).items() if "south-" in key + content
    ] == [f"resight:{{{store.site.name}}}:stream:audit"]

    later(store, 400 * DAY_S + 60)
    assert {kind for kind in kinds(client, store) if kind.endswith(":")} == {"stream:", "assessment:"}
    assert api.get("/v1/audit").json()["items"] == []


@pytest.mark.parametrize("first", ["north", "south"])
def test_statistics_hold_while_only_one_end_of_each_trip_has_expired(first, api, store, client, later):
    accept(store, traffic(24))
    drain(store)
    statistics = [api.get(path).json() for path in STATISTICS]
    ids = [one.id for one in traffic(24) if one.camera == first]
    client.zadd(
        f"resight:{{{store.site.name}}}:arrivals", dict.fromkeys(ids, 1000 * (time.time() - 8 * DAY_S))
    )
    later(store, 0)
    assert len(api.decisions()) == 20
    assert [api.get(path).json() for path in STATISTICS] == statistics
    assert api.get("/v1/journeys").status_code == 200


def test_deleting_a_camera_takes_its_times_out_of_the_archive(api, store, client, later):
    accept(store, traffic(24))
    drain(store)
    later(store, 8 * DAY_S)
    api.delete("/v1/cameras/north/data")
    drain(store)
    archived_hours = Archive(client, Keys(store.site.name)).hours(["north", "south"])
    assert [camera for camera, _ in archived_hours] == ["south"]
    seen = store.history.observations(["north", "south"], (0, 2**59))
    assert (len(seen.passes["south"]), seen.earlier) == (20, {})


def test_memory_is_flat_over_ten_retention_periods(store, client, later):
    sizes, reports = [], traffic(30)
    for period in range(10):
        shift_us = period * HOUR_S * 10**6
        accept(
            store, [replace(one, id=f"{period}-{one.id}", time_us=one.time_us + shift_us) for one in reports]
        )
        drain(store)
        sizes.append(sum(len(key + content) for key, content in everything_stored(client, store).items()))
        later(store, 401 * DAY_S)
    assert max(sizes[5:]) < 1.01 * min(sizes[1:5])


def test_a_refused_or_repeated_report_leaves_no_crop_behind(store, client, later):
    first, second = report(1, "north", 0), report(2, "north", 1)
    accept(store, [first])
    later(store, 2 * DAY_S)
    accept(store, [second])
    outcomes = accept(store, [first, second, replace(second, crops=first.crops)])
    assert outcomes == ["duplicate", "duplicate", "conflict"]
    assert [client.get(key) for key in client.keys(f"*{store.site.name}:crop:*")] == [second.crops[0]]


def test_a_report_deleted_during_a_rewrite_leaves_the_disk_with_the_next(site_file, tmp_path):
    with (
        private_redis(tmp_path / "data") as server,
        redis.Redis.from_url(server.url) as client,
        closing(Store(server.url, read_site(site_file))) as store,
    ):
        doomed = report(1, "north", 0)
        accept(store, [doomed])
        client.config_set("rdbcompression", "no")
        client.config_set("rdb-key-save-delay", 20_000)
        client.bgrewriteaof()
        Operations(store).erasure.delete_report(doomed.id)

        def is_on_disk():
            with suppress(FileNotFoundError):  # the files are being swapped
                files = (tmp_path / "data/appendonlydir").iterdir()
                return any(doomed.crops[0] in file.read_bytes() for file in files)
            return True

        assert is_on_disk()
        eventually(lambda: Operations(store).erasure.carry_on(Event()) or not is_on_disk(), 60)


def test_a_deleted_report_whose_crops_had_expired_does_not_come_back(store, client, later):
    accept(store, [report(1, "north", 0, "doomed"), report(1, "south", 40)])
    drain(store)
    client.zadd(f"resight:{{{store.site.name}}}:fresh", {"doomed": 1})
    later(store, 0)
    Operations(store).erasure.delete_report("doomed")
    accept(store, [report(2, "north", 1)])
    drain(store)
    assert store.reports.require("south-1").decision.matched_report is None
    assert [pair.earlier for pair in store.ledger.incoming(["south-1"])["south-1"]] == ["north-2"]


def test_a_slow_transaction_is_not_starved_by_quick_ones(store):
    done, attempts = Event(), []

    def commit_often():
        while not done.is_set():
            store.ledger.transact(lambda _: None)

    def slowly(_):
        attempts.append(time.sleep(0.05))
        assert len(attempts) < 10

    with ThreadPoolExecutor() as pool:
        pool.submit(commit_often)
        try:
            store.ledger.transact(slowly)
        finally:
            done.set()


@contextmanager
def limited(site_file, folder, by):
    with private_redis(folder) as server, redis.Redis.from_url(server.url) as client:
        if by == "budget":
            site_file.write_text(site_file.read_text() + "[retention]\nmemory_budget_mb = 5")
        else:
            client.config_set("maxmemory", 5_000_000)
        with closing(Store(server.url, read_site(site_file))) as store:
            yield store


def heavy(vehicle, camera, time_s):
    one = report(vehicle % 20, camera, time_s, f"{camera}-{vehicle}")
    return replace(one, crops=(one.crops[0] + bytes(40_000),))


@pytest.mark.parametrize("by", ["budget", "maxmemory"])
def test_the_oldest_crops_go_before_any_report_is_refused_and_a_full_redis_recovers(by, site_file, tmp_path):
    with limited(site_file, tmp_path / "data", by) as store:
        for start in range(0, 80, 4):
            for camera, travel_s in (("north", 0), ("south", 40)):
                accept(store, [heavy(n, camera, 30 * n + travel_s) for n in range(start, start + 4)])
            drain(store)
        kept = [one.id for one in store.reports.whole(f"south-{n}" for n in range(80))]
        assert 10 < len(kept) < 40
        assert kept == [f"south-{n}" for n in range(80 - len(kept), 80)]
        reports, matches = store.reports.totals()
        assert (reports, matches > 70) == (160, True)

        accepted = 80
        with suppress(StorageFullError):  # with no worker, none of these may go
            while accepted < 300:
                accept(store, [heavy(accepted, "south", 30 * accepted)])
                accepted += 1
        assert 100 < accepted < 300
        assert len(store.reports.whole(f"south-{n}" for n in range(80, accepted))) == accepted - 80
        drain(store)
        assert accept(store, [heavy(accepted, "south", 30 * accepted)]) == ["accepted"]


def test_matching_goes_on_while_what_cannot_be_dropped_keeps_memory_tight(site_file, tmp_path):
    with limited(site_file, tmp_path / "data", "budget") as store, redis.Redis.from_url(store.url) as client:
        client.set("another site", bytes(4_050_000 - store.memory.usage().used))
        for one in traffic(12):
            accept(store, [one])
            drain(store)
        assert store.memory.usage().share > 0.8
        assert store.reports.totals() == (20, 8)


def test_crops_are_dropped_even_when_redis_refuses_every_write(site_file, tmp_path):
    with (
        limited(site_file, tmp_path / "data", "maxmemory") as store,
        redis.Redis.from_url(store.url) as client,
    ):
        client.config_set("maxmemory", 0)
        accept(store, [heavy(n, "south", n) for n in range(200)])
        drain(store)
        client.config_set("maxmemory", 5_000_000)
        assert store.memory.usage().share > 2
        Operations(store).retention.sweep()
        assert store.memory.usage().share < 0.8
