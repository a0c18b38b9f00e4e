"""Blobs as files in a folder.

obstore's own local store does not wait for the disk, so a power cut could lose what has left Redis.
"""

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from resight_service.storage.blobs.protocol import BlobStoreError, ByteRange

DRAFTS = ".drafts"  # the folder in which a file is written, before it gets its name


class FolderStore:
    """A `BlobStore` with a file for each blob."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.location = str(folder)

    def put(self, key: str, content: bytes) -> None:
        path = self.folder / key
        draft = self.folder / DRAFTS / secrets.token_hex(8)
        with self._naming_failures():
            _make_folder(draft.parent)
            _make_folder(path.parent)
            try:
                with draft.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            _sync_folder(path.parent)

    def get(self, key: str) -> bytes | None:
        with self._naming_failures(), suppress(FileNotFoundError):
            return (self.folder / key).read_bytes()
        return None

    def get_ranges(self, key: str, ranges: Sequence[ByteRange]) -> list[bytes] | None:
        with self._naming_failures(), suppress(FileNotFoundError), (self.folder / key).open("rb") as file:
            return [os.pread(file.fileno(), length, start) for start, length in ranges]
        return None

    def delete(self, keys: Iterable[str]) -> None:
        with self._naming_failures():
            for key in keys:
                (self.folder / key).unlink(missing_ok=True)

    def sizes(self, prefix: str = "") -> dict[str, int]:
        sizes = {}
        with self._naming_failures():
            for path in (self.folder / prefix).rglob("*"):
                if path.is_file() and path.parent.name != DRAFTS:
                    with suppress(FileNotFoundError):  # it has been deleted meanwhile
                        sizes[path.relative_to(self.folder).as_posix()] = path.stat().st_size
        return sizes

    def delete_drafts(self) -> None:
        with self._naming_failures():
            for draft in (self.folder / DRAFTS).glob("*"):
                draft.unlink(missing_ok=True)

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BlobStoreError(f"cannot use the storage {self.location}: {error.strerror}") from error


def _make_folder(folder: Path) -> None:
    """Make a folder and those above it, so that they outlast a power cut."""
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(mode=0o750, exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
