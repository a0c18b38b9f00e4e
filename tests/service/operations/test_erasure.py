import os
import re
import signal
from contextlib import closing
from threading import Event

import pytest
import redis

from resight.analytics.passes import UNMATCHED
from resight.site import read_site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.archive import Archive
from resight_service.storage.keys import Keys
from resight_service.storage.server import private_redis
from tests.support.running import accept, drain, eventually, everything_stored
from tests.support.samples import report, submission, traffic

DAY_S = 86_400
ALL_TIME = (0, 2**59)


def test_deleting_a_camera_takes_its_times_out_of_the_archive(api, store, client, sweep_after):
    accept(store, traffic(24))
    drain(store)
    sweep_after(8 * DAY_S)

    api.delete("/v1/cameras/north/data")
    drain(store)

    archived_hours = Archive(client, Keys(store.site.name)).hours(["north", "south"])
    assert [camera for camera, _ in archived_hours] == ["south"]
    observations = store.history.observations(["north", "south"], ALL_TIME)
    assert len(observations.passes.times_us("south")) == 20
    assert set(observations.passes.earlier) == {UNMATCHED}


def start_stalled_rewrite(client, data_folder):
    """Start a rewrite of the append-only file that does not finish, and return its process id."""
    client.config_set("rdb-key-save-delay", 2_000_000_000)  # microseconds for each key
    client.bgrewriteaof()
    client.config_set("rdb-key-save-delay", 0)  # the rewriting process keeps the old setting
    log = (data_folder / "redis.log").read_text()
    return int(re.findall(r"rewriting started by pid (\d+)", log)[-1])


def is_on_disk(content, data_folder):
    try:
        return any(content in file.read_bytes() for file in (data_folder / "appendonlydir").iterdir())
    except FileNotFoundError:  # the files are being swapped
        return True


def test_a_report_deleted_during_a_rewrite_leaves_the_disk_with_the_next(site_file, tmp_path):
    data_folder = tmp_path / "data"
    with (
        private_redis(data_folder) as server,
        redis.Redis.from_url(server.url) as client,
        closing(Store(server.url, read_site(site_file))) as store,
    ):
        erasure = Operations(store).erasure
        deleted = report(1, "north", 0)
        accept(store, [deleted])
        client.config_set("rdbcompression", "no")
        rewrite_pid = start_stalled_rewrite(client, data_folder)

        erasure.delete_report(deleted.id)
        erasure.finish_requests(Event())
        assert client.info("persistence")["aof_rewrite_in_progress"]
        assert is_on_disk(deleted.crops[0], data_folder)

        def has_left_the_disk():
            erasure.finish_requests(Event())
            return not is_on_disk(deleted.crops[0], data_folder)

        os.kill(rewrite_pid, signal.SIGUSR1)  # this is how Redis itself cancels a rewrite
        eventually(has_left_the_disk, 60)


def test_a_deleted_report_whose_crops_had_expired_does_not_come_back(store, client, sweep_after):
    accept(store, [report(1, "north", 0, "deleted"), report(1, "south", 40)])
    drain(store)
    client.zadd(Keys(store.site.name).fresh, {"deleted": 1})  # as if it had arrived in 1970
    sweep_after(0)

    Operations(store).erasure.delete_report("deleted")
    accept(store, [report(2, "north", 1)])
    drain(store)

    assert store.reports.require("south-1").decision.matched_report is None
    assert [pair.earlier for pair in store.ledger.incoming(["south-1"])["south-1"]] == ["north-2"]


@pytest.mark.parametrize("deleted_path", ["/v1/reports/north-1", "/v1/cameras/north/data"])
def test_a_deleted_report_that_is_sent_again_is_not_stored(deleted_path, api, store, client, sweep_after):
    keys = Keys(store.site.name)
    deleted = submission(1, "north", 0)
    api.post("/v1/reports", json=deleted)
    api.delete(deleted_path)
    drain(store)

    sweep_after(29 * DAY_S)
    client.delete(keys.rewrites_due, keys.audit)
    assert api.post("/v1/reports", json=deleted).status_code == 202
    (result,) = api.post("/v1/reports/batch", json={"items": [deleted]}).json()["items"]
    assert result["result"] == "duplicate"
    assert "deleted on request" in result["warnings"][0]
    stored = repr(everything_stored(client, store))
    assert "north-1" not in stored
    assert ":crop:" not in stored
    assert client.exists(keys.rewrites_due)

    corrected = submission(1, "north", 5)
    assert api.post("/v1/reports", json=corrected).status_code == 202
    assert store.reports.totals() == (1, 0)

    sweep_after(31 * DAY_S)
    assert not client.exists(keys.tombstones)
