"""One site's data in Redis."""

import copy
from typing import NamedTuple, Self

from resight.links.schedule import horizon_us, is_due
from resight.site import Link, Site
from resight.site.link import LinkKey
from resight_service.storage.access import AccessKeys
from resight_service.storage.audit import Audit
from resight_service.storage.builds import Builds
from resight_service.storage.cameras import Cameras
from resight_service.storage.conditions import Conditions
from resight_service.storage.connection import Connections
from resight_service.storage.crops import CropStore, RedisCropStore
from resight_service.storage.database import Database
from resight_service.storage.dead_letters import DeadLetters
from resight_service.storage.disk import Disk
from resight_service.storage.erasure import Erasure
from resight_service.storage.events import Events
from resight_service.storage.history import HistoryStore, RedisHistoryStore
from resight_service.storage.keys import Keys, link_member
from resight_service.storage.leases import Leases
from resight_service.storage.ledger import RedisLedger
from resight_service.storage.link_data import RedisLinkData
from resight_service.storage.links import Links
from resight_service.storage.memory import Memory
from resight_service.storage.processes import ProcessRegistry
from resight_service.storage.queues import Queue
from resight_service.storage.reports import Reports
from resight_service.storage.retention import Retention
from resight_service.storage.signatures import Signatures
from resight_service.storage.snapshots import Snapshots
from resight_service.storage.templates import Templates
from resight_service.telemetry.clock import wall_time_us


class Backlog(NamedTuple):
    to_play: int
    to_build: int
    to_match: int
    links_to_follow: int
    deletions: int
    dead_letters: int

    @property
    def total(self) -> int:
        return sum(self) - self.dead_letters


class Position(NamedTuple):
    """Of a link, in camera time."""

    horizon_us: int  # as far as both its cameras are decided, unless the first is too late to wait for
    checked_us: int


class Store:
    def __init__(self, url: str, site: Site) -> None:
        self.url, self._keys = url, Keys(site.name)
        self._connections = Connections(url, self._keys)
        self._client = self._connections.home
        client, keys = self._client, self._keys
        self.access = AccessKeys(client, keys)
        self.audit = Audit(client, keys)
        self.cameras = Cameras(client, keys)
        self.crops: CropStore = RedisCropStore(self._connections, keys)
        self.database = Database(self._connections)
        self.dead_letters = DeadLetters(client, keys)
        self.disk = Disk(self._connections, keys)
        self.events = Events(client, keys)
        self.conditions = Conditions(client, keys, self.events)
        self.processes = ProcessRegistry(client, keys)
        self.signatures = Signatures(self._connections, keys)
        self.to_match = Queue(client, [keys.to_revisit, keys.to_match], keys.dead_letters)
        self.to_build = Queue(client, [keys.to_build], keys.dead_letters, following=keys.to_match)
        self._take(site)

    def with_site(self, site: Site) -> Self:
        """On the same connections."""
        other = copy.copy(self)
        other._take(site)
        return other

    def _take(self, site: Site) -> None:
        self.site, client, keys = site, self._client, self._keys
        self.snapshots = Snapshots(self._connections, keys, site.retention.crops_s)
        self.templates = Templates(self._connections, keys, site)
        self.memory = Memory(self._connections, site.retention.memory_budget_mb)
        self.retention = Retention(client, keys, self)
        self.erasure = Erasure(client, keys, self)
        self.reports = Reports(self._connections, keys, site, self.crops, self.retention.make_room)
        self.builds = Builds(self._connections, self.templates, self.signatures, self.to_build)
        self.link_data = RedisLinkData(client, keys, site)
        self.links = Links(client, keys, site)
        self.history: HistoryStore = RedisHistoryStore(client, keys, site, self.cameras, self.conditions)
        self.ledger = RedisLedger(client, keys, site, self.reports, self.events)

    def leases(self, pool: str) -> Leases:
        return Leases(self._client, self._keys, pool)

    def backlog(self) -> Backlog:
        # Read in the order that work flows, so that none slips behind us and leaves a false zero.
        keys, recordings = self._keys, (camera.id for camera in self.site.cameras_of_kind("recording"))
        to_play = sum(
            one.state not in ("finished", "failed") for one in self.cameras.health(recordings).values()
        )
        to_build, to_match, dead_letters, *deletions = (
            self._client.pipeline(transaction=False)
            .xlen(keys.to_build)
            .xlen(keys.to_match)
            .xlen(keys.dead_letters)
            .scard(keys.erasing)
            .zcard(keys.erasing_cameras)
            .scard(keys.erased)
            .execute()
        )
        histories = self.links.link_versions().histories
        positions, revisits = self.positions(list(self.site.links))
        due = sum(is_due(histories[link], at.checked_us, at.horizon_us) for link, at in positions.items())
        if self.links.link_versions().histories != histories:  # it may have queued reports since we looked
            due += 1
        return Backlog(to_play, to_build, to_match + revisits, due, sum(deletions), dead_letters)

    def positions(self, links: list[Link]) -> tuple[dict[LinkKey, Position], int]:
        """Also how many reports are waiting to be decided again, which is read last."""
        if not links:
            return {}, 0
        reading = self._client.pipeline(transaction=False)
        reading.zmscore(self._keys.reached, [camera for link in links for camera in link.key])
        reading.zmscore(self._keys.looked, [link_member(link.key) for link in links])
        reached, looked, revisits = reading.xlen(self._keys.to_revisit).execute()
        positions = {}
        now_us = wall_time_us()
        for link, first_us, last_us, checked_us in zip(
            links, reached[::2], reached[1::2], looked, strict=True
        ):
            link_horizon_us = horizon_us(link, int(first_us or 0), int(last_us or 0), self.site.lateness_s)
            # No further than now, or one report from a clock that is ahead would make it skip an hour.
            positions[link.key] = Position(min(link_horizon_us, now_us), int(checked_us or 0))
        return positions, revisits

    def close(self) -> None:
        self._connections.close()
