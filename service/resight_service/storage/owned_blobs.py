"""Tying a blob store to the one Redis whose data it holds.

Both hold the same random id. Without it, a volume that failed to mount would read as if all had expired,
and a second Redis on the same bucket would delete the first one's blobs as strays.
"""

import secrets
from collections.abc import Iterable, Sequence

from resight_service.storage.blobs import BlobStore, BlobStoreError, ByteRange
from resight_service.storage.client import Client
from resight_service.storage.keys import Keys

OWNER = "owner"  # the blob that holds the id


def new_owner_id() -> str:
    return secrets.token_hex(8)


def is_in_use(client: Client, keys: Keys) -> bool:
    """Return whether any of the site's data has ever moved to a blob store."""
    return bool(client.exists(keys.storage_in_use))


class OwnedBlobs:
    """A `BlobStore` that checks its owner before it changes a blob, or says that there is none."""

    def __init__(self, blobs: BlobStore, client: Client, keys: Keys) -> None:
        self.location = blobs.location
        self.folder = blobs.folder
        self._blobs = blobs
        self._client = client
        self._keys = keys

    def check(self) -> bool:
        """Raise a BlobStoreError unless the store is this site's or is free. Return whether it is ours."""
        was_in_use = is_in_use(self._client, self._keys)  # read first, as it is written last
        owner = self._blobs.get(OWNER)
        if owner is None and not was_in_use:
            return False
        our_id = self._our_id()
        if owner is None:
            raise BlobStoreError(
                f"the storage {self.location} lacks this site's data: mount it, or copy the data there. "
                f"If that is lost for good, put a file {OWNER!r} there that holds {our_id}"
            )
        if owner.strip() != our_id.encode():
            raise BlobStoreError(
                f"the storage {self.location} holds the data of another Redis: empty it, or name another"
            )
        return was_in_use

    def put(self, key: str, content: bytes) -> None:
        if not self.check():
            self._blobs.put(OWNER, self._our_id().encode())
            self._client.set(self._keys.storage_in_use, 1)
        self._blobs.put(key, content)

    def get(self, key: str) -> bytes | None:
        content = self._blobs.get(key)
        if content is None:
            self.check()
        return content

    def get_ranges(self, key: str, ranges: Sequence[ByteRange]) -> list[bytes] | None:
        parts = self._blobs.get_ranges(key, ranges)
        if parts is None:
            self.check()
        return parts

    def delete(self, keys: Iterable[str]) -> None:
        if self.check():
            self._blobs.delete(keys)

    def sizes(self, prefix: str = "") -> dict[str, int]:
        return self._blobs.sizes(prefix) if self.check() else {}

    def delete_drafts(self) -> None:
        self._blobs.delete_drafts()

    def is_being_backed_up(self) -> bool:
        """Return whether a backup is copying the blobs, so that none may be deleted."""
        return bool(self._client.exists(self._keys.storage_backups))

    def _our_id(self) -> str:
        if not self._client.exists(self._keys.storage_id):
            self._client.set(self._keys.storage_id, new_owner_id(), nx=True)
        return str(self._client.get(self._keys.storage_id).decode())
