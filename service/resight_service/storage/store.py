"""One site's data in Redis."""

from typing import NamedTuple

from resight.site import Site
from resight_service.storage.access import AccessKeys
from resight_service.storage.bulk import Bulk
from resight_service.storage.cameras import Cameras
from resight_service.storage.connection import check_server, connect
from resight_service.storage.events import Events
from resight_service.storage.keys import Keys
from resight_service.storage.leases import Leases
from resight_service.storage.ledger import RedisLedger
from resight_service.storage.queues import Queue
from resight_service.storage.reports import Reports
from resight_service.storage.signatures import Signatures
from resight_service.storage.traffic import Traffic


class Backlog(NamedTuple):
    to_play: int
    to_build: int
    to_match: int
    dead_letters: int

    @property
    def total(self) -> int:
        return self.to_play + self.to_build + self.to_match


class Store:
    def __init__(self, url: str, site: Site) -> None:
        self.site, self._keys, self._client = site, Keys(site.name), connect(url)
        client, keys = self._client, self._keys
        try:
            check_server(client, keys)
        except BaseException:
            self.close()
            raise
        self.access = AccessKeys(client, keys)
        self.bulk = Bulk(client, keys)
        self.reports = Reports(client, keys, site, self.bulk)
        self.cameras = Cameras(client, keys)
        self.events = Events(client, keys, url)
        self.signatures = Signatures(client, keys)
        self.traffic = Traffic(client, keys, site, self.cameras, self.events)
        self.to_match = Queue(client, keys.to_match, keys.dead_letters)
        self.to_build = Queue(client, keys.to_build, keys.dead_letters, following=keys.to_match)
        self.ledger = RedisLedger(client, keys, site, self.reports, self.events, self.to_match)

    def ping(self) -> None:
        self._client.ping()

    def is_durable(self) -> bool:
        return bool(self._client.info("persistence")["aof_enabled"])

    def leases(self, pool: str) -> Leases:
        return Leases(self._client, self._keys, pool)

    def backlog(self) -> Backlog:
        # Read in the order that work flows, so that none slips behind us and leaves a false zero.
        recordings = self.cameras.health(
            camera.id for camera in self.site.cameras_of_kind("recording")
        ).values()
        transaction = self._client.pipeline()
        for stream in (self._keys.to_build, self._keys.to_match, self._keys.dead_letters):
            transaction.xlen(stream)
        to_play = sum(recording.state not in ("finished", "failed") for recording in recordings)
        return Backlog(to_play, *transaction.execute())

    def close(self) -> None:
        self._client.close()
