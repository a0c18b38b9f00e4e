"""Making a backup: Redis's snapshot, alone or in a ZIP file with the blobs that it refers to."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from zipfile import ZipFile

from resight.common.errors import InputError
from resight_service.storage.blobs.location import IN_DATA_FOLDER, site_folder
from resight_service.storage.client import Client
from resight_service.storage.connection import Connections
from resight_service.storage.keys import Keys
from resight_service.storage.owned_blobs import OwnedBlobs, is_in_use
from resight_service.storage.redis_snapshot import write_snapshot

SNAPSHOT_NAME = "redis.rdb"
HOLD_S = 20  # for which deletions stay held, unless the backup renews that
RENEW_EVERY_S = 2


class Backups:
    """The maker of one site's backups."""

    def __init__(
        self, connections: Connections, keys: Keys, site_name: str, blobs: OwnedBlobs | None
    ) -> None:
        self._connections = connections
        self._keys = keys
        self._blobs = blobs
        self._blob_folder = f"{IN_DATA_FOLDER}/{site_folder(site_name)}"

    def write(self, path: Path) -> None:
        client = self._connections.home
        with path.open("wb") as file:
            if self._blobs and self._blobs.check():
                with _holding_deletions(client, self._keys), ZipFile(file, "w") as archive:
                    self._fill(archive, self._blobs)
                return
            write_snapshot(self._connections, file)
        if is_in_use(client, self._keys):
            raise InputError("data began to move out of Redis during the backup: make it again")

    def _fill(self, archive: ZipFile, blobs: OwnedBlobs) -> None:
        """Add the snapshot, and then the blobs. Those that it refers to stay, as deletions are held."""
        with archive.open(SNAPSHOT_NAME, "w", force_zip64=True) as member:
            write_snapshot(self._connections, member)
        for key in sorted(blobs.sizes()):
            content = blobs.get(key)
            if content is not None:  # otherwise its deletion had begun before the snapshot
                archive.writestr(f"{self._blob_folder}/{key}", content)


@contextmanager
def _holding_deletions(client: Client, keys: Keys) -> Iterator[None]:
    """Keep the mover from deleting blobs during the block, and raise an InputError if that fails."""
    is_done = Event()

    def keep_holding() -> bool:
        while not is_done.wait(RENEW_EVERY_S):
            if not client.expire(keys.storage_backups, HOLD_S):
                return False
        return bool(client.exists(keys.storage_backups))

    client.set(keys.storage_backups, 1, ex=HOLD_S)
    with ThreadPoolExecutor(max_workers=1) as pool:
        holding = pool.submit(keep_holding)
        try:
            yield
        finally:
            is_done.set()
    if not holding.result():
        raise InputError("the backup lost touch with Redis, so it may lack some data: make it again")
