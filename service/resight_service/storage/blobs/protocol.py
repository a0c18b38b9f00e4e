"""What a folder and a bucket both offer."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import redis


class BlobStoreError(redis.RedisError):
    """The blob store is down, full or not this site's. It is a `StorageError`, as it too may pass."""


class ByteRange(NamedTuple):
    """A part of a blob."""

    start: int
    length: int


class BlobStore(Protocol):
    """A store of blobs, by keys such as "segments/0a1b". Every failure raises a `BlobStoreError`."""

    @property
    def location(self) -> str:
        """The store's folder or URL, for people to read."""

    @property
    def folder(self) -> Path | None:
        """The folder under which each key is a file's path, or None if the store is on a server."""

    def put(self, key: str, content: bytes) -> None:
        """Store a blob durably. Readers see all of it or none. It may be stored even if this fails."""

    def get(self, key: str) -> bytes | None:
        """Return a blob, or None if there is none."""

    def get_ranges(self, key: str, ranges: Sequence[ByteRange]) -> list[bytes] | None:
        """Return parts of a blob, or None if there is none."""

    def delete(self, keys: Iterable[str]) -> None:
        """Delete those of the blobs that exist."""

    def sizes(self, prefix: str = "") -> dict[str, int]:
        """List the blobs under a folder such as "segments", with their sizes in bytes."""

    def delete_drafts(self) -> None:
        """Delete what an interrupted `put` has left. A `put` that is under way may then fail."""
