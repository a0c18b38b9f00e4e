from contextlib import closing

import redis

from resight.site import read_site
from resight_service.storage import Store
from resight_service.storage.events import Gap, mark_restored
from resight_service.storage.records import CameraHealth
from resight_service.storage.server import private_redis


def test_a_waiting_reader_that_is_behind_a_backup_gets_its_events_and_then_a_gap(tmp_path, site_file):
    with (
        private_redis(tmp_path / "data") as server,
        redis.Redis.from_url(server.url) as client,
        closing(Store(server.url, read_site(site_file))) as store,
    ):
        store.cameras.put_health({"north": CameraHealth(state="online")})
        mark_restored(client)

        assert [event.number for event in store.events.wait_after(0)] == [1]
        assert store.events.wait_after(1) == [Gap(asked=1, resumed=store.events.last_number())]
        assert [event.number for event in store.events.since(0)] == [1]
