"""One site's data, in Redis and in its blob store."""

import copy
from pathlib import Path
from typing import Self

from resight.common.errors import InputError
from resight.site import Site
from resight_service.storage.access import AccessKeys
from resight_service.storage.append_only_files import loss_warnings
from resight_service.storage.arrivals import Arrivals
from resight_service.storage.audit import Audit
from resight_service.storage.backup import Backups
from resight_service.storage.blobs.location import open_blobs, storage_settings
from resight_service.storage.builds import Builds
from resight_service.storage.cameras import Cameras
from resight_service.storage.clocks import Clocks
from resight_service.storage.conditions import Conditions
from resight_service.storage.connection import Connections
from resight_service.storage.crops import CropStore
from resight_service.storage.database import Database
from resight_service.storage.dead_letters import DeadLetters
from resight_service.storage.deferred import Deferred
from resight_service.storage.disk import Disk
from resight_service.storage.disk_space import DiskSpace
from resight_service.storage.erasure_requests import ErasureRequests
from resight_service.storage.events import Events
from resight_service.storage.history.store import History
from resight_service.storage.inputs import Inputs
from resight_service.storage.keys import Keys
from resight_service.storage.leases import Leases
from resight_service.storage.ledger import RedisLedger
from resight_service.storage.link_data import RedisLinkData
from resight_service.storage.links import Links
from resight_service.storage.memory import Memory
from resight_service.storage.outputs import Outputs
from resight_service.storage.owned_blobs import OwnedBlobs, is_in_use
from resight_service.storage.pairs import Pairs
from resight_service.storage.picture_warnings import PictureWarnings
from resight_service.storage.plate_secret import PlateSecret
from resight_service.storage.processes import ProcessRegistry
from resight_service.storage.progress import ProgressReader
from resight_service.storage.queues import Queue
from resight_service.storage.reports import Reports
from resight_service.storage.segment_writer import SegmentWriter
from resight_service.storage.segments.catalogue import Catalogue
from resight_service.storage.segments.reader import SegmentReader
from resight_service.storage.signatures import Signatures
from resight_service.storage.snapshots import Snapshots
from resight_service.storage.storage_health import StorageHealth
from resight_service.storage.templates import Templates
from resight_service.storage.validations import Validations
from resight_service.storage.watch_alerts import WatchAlerts
from resight_service.storage.watchlist import Watchlist


class Store:
    """All of one site's stores, on shared connections. It only builds them."""

    def __init__(self, url: str, site: Site, data_dir: Path | None = None) -> None:
        """`data_dir` is the data folder, if the Redis at `url` is the one that runs on it."""
        keys = Keys(site.name)
        connections = Connections(url, keys)
        client = connections.home
        self.url = url
        self.data_dir = data_dir
        self._keys = keys
        self._connections = connections

        self.access = AccessKeys(client, keys)
        self.arrivals = Arrivals(client, keys)
        self.audit = Audit(client, keys)
        self.cameras = Cameras(client, keys)
        self.catalogue = Catalogue(client, keys)
        self.database = Database(connections)
        self.dead_letters = DeadLetters(client, keys)
        self.deferred = Deferred(client, keys)
        self.disk = Disk(connections, keys, url)
        self.erasure_requests = ErasureRequests(client, keys)
        self.events = Events(client, keys)
        self.clocks = Clocks(client, keys, self.events)
        self.conditions = Conditions(client, keys, self.events)
        self.outputs = Outputs(client, keys, self.events)
        self.plate_secret = PlateSecret(client, keys)
        self.processes = ProcessRegistry(client, keys, self.outputs)
        self.progress = ProgressReader(client, keys)
        self.storage_health = StorageHealth(client, keys)
        self.to_match = Queue(client, [keys.to_revisit, keys.to_match], keys)
        self.to_build = Queue(client, [keys.to_build], keys, following=keys.to_match)
        self.watchlist = Watchlist(client, keys)
        self.watch_alerts = WatchAlerts(client, keys, self.events)
        self._build_for_site(site)

    def with_site(self, site: Site) -> Self:
        """Return the stores for a changed site file, on the same connections."""
        other = copy.copy(self)
        other._build_for_site(site)
        return other

    def leases(self, pool: str) -> Leases:
        return Leases(self._connections.home, self._keys, pool)

    def require_storage(self) -> None:
        """Raise an InputError if data has moved to a blob store, and the site now names none."""
        if not self.blobs and is_in_use(self._connections.home, self._keys):
            raise InputError(
                "part of this site's data has moved out of Redis: name its folder or bucket in [storage] url"
            )

    def loss_warnings(self) -> list[str]:
        """Return a warning for each time that the data folder was found to have lost data."""
        return loss_warnings(self.data_dir) if self.data_dir else []

    def close(self) -> None:
        self._connections.close()

    def _build_for_site(self, site: Site) -> None:
        """Build the stores that depend on the site's settings."""
        keys = self._keys
        connections = self._connections
        client = connections.home
        self.site = site

        settings = storage_settings(site, self.data_dir)
        self.blobs = OwnedBlobs(open_blobs(settings, site.name), client, keys) if settings else None
        self.disk_space = DiskSpace(self.data_dir or (self.blobs.folder if self.blobs else None))
        self.backups = Backups(connections, keys, site.name, self.blobs)
        segments = SegmentReader(self.blobs, self.catalogue)
        self.crops = CropStore(connections, keys, segments)
        self.signatures = Signatures(connections, keys, segments)
        pairs = Pairs(client, keys, site, segments)

        self.history = History(client, keys, site, self.cameras, self.conditions, self.blobs)
        self.inputs = Inputs(client, keys, site)
        self.links = Links(client, keys, site)
        self.memory = Memory(connections, site.retention.memory_budget_mb)
        self.reports = Reports(connections, keys, site, self.crops)
        self.ledger = RedisLedger(client, keys, site, self.reports, pairs, self.events)
        self.link_data = RedisLinkData(client, keys, site, self.reports, self.crops, pairs)
        self.picture_warnings = PictureWarnings(client, keys, site.retention.crops_s)
        self.snapshots = Snapshots(connections, keys, site.retention.crops_s)
        self.templates = Templates(connections, keys, site)
        self.validations = Validations(client, keys, site)
        self.builds = Builds(connections, self.templates, self.signatures, self.to_build)
        self.segments = None
        if self.blobs:
            self.segments = SegmentWriter(
                arrivals=self.arrivals,
                blobs=self.blobs,
                catalogue=self.catalogue,
                connections=connections,
                reports=self.reports,
                stores=(self.signatures, pairs, self.crops),
            )
