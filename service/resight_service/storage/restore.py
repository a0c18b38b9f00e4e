"""Filling an empty data folder, and empty storage, from a backup."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

import redis

from resight.common.errors import InputError
from resight.site import Site
from resight_service.storage.backup import SNAPSHOT_NAME
from resight_service.storage.blobs import BlobStore, BlobStoreError
from resight_service.storage.blobs.location import (
    IN_DATA_FOLDER,
    SITE_PREFIX,
    open_blobs,
    site_folder,
    storage_settings,
)
from resight_service.storage.client import Client, as_client
from resight_service.storage.events import mark_restored
from resight_service.storage.keys import Keys
from resight_service.storage.owned_blobs import OWNER, new_owner_id
from resight_service.storage.server import NOT_LOADED, private_redis

SNAPSHOT_STARTS = (b"REDIS", b"VALKE")  # of Redis's and Valkey's files
ZIP_START = b"PK\3\4"
FILES_WITHOUT_DATA = ("lock", "redis.log")


def restore(path: Path, folder: Path, site: Site | None = None) -> None:
    """Restore a backup, and check that Redis can load it. `site` may name another place for the blobs."""
    try:
        with path.open("rb") as file:
            start = file.read(5)
            if not start.startswith((*SNAPSHOT_STARTS, ZIP_START)):
                raise InputError(f"{path} is not a backup")
            _make_empty_folder(folder)
            file.seek(0)
            if start.startswith(ZIP_START):
                with ZipFile(file) as archive:
                    _restore_archive(archive, path, folder, site)
            else:
                with _loaded(file, path, folder):
                    pass
    except BadZipFile as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from error
    except BlobStoreError as error:
        raise InputError(str(error)) from error
    except OSError as error:
        raise InputError(f"cannot restore {path} into {folder}: {error.strerror}") from error


def _make_empty_folder(folder: Path) -> None:
    has_data = any(entry.is_file() and entry.name not in FILES_WITHOUT_DATA for entry in folder.rglob("*"))
    if has_data:
        raise InputError(f"{folder} is not empty: move it away, or name another --data-dir")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def _restore_archive(archive: ZipFile, path: Path, folder: Path, site: Site | None) -> None:
    site_name, members_by_key = _list_blobs(archive, path)
    if site and site.name != site_name:
        raise InputError(f"{path} is of the site {site_name!r}, not {site.name!r}")
    settings = storage_settings(site, folder)
    assert settings
    blobs = open_blobs(settings, site_name)
    if blobs.sizes():
        raise InputError(f"the storage {blobs.location} is not empty: empty it, or name another")

    # With a new id, the restored Redis cannot take over the storage of a service that still runs.
    owner_id = new_owner_id()
    with _emptied_on_failure(blobs):
        for key, member in members_by_key.items():
            blobs.put(key, owner_id.encode() if key == OWNER else archive.read(member))
        with archive.open(SNAPSHOT_NAME) as snapshot, _loaded(snapshot, path, folder) as client:
            keys = Keys(site_name)
            client.set(keys.storage_id, owner_id)
            client.delete(keys.storage_backups, keys.storage_health)


def _list_blobs(archive: ZipFile, path: Path) -> tuple[str, dict[str, str]]:
    """Return the site's name, and the member of the archive that holds each of its blobs."""
    members = archive.namelist()
    start = f"{IN_DATA_FOLDER}/{SITE_PREFIX}"
    owners = [member for member in members if member.startswith(start) and member.endswith(f"/{OWNER}")]
    has_odd_path = any(".." in member.split("/") or "//" in member for member in members)
    if SNAPSHOT_NAME not in members or len(owners) != 1 or has_odd_path:
        raise InputError(f"{path} is not a backup")
    site_name = unquote(owners[0].removeprefix(start).removesuffix(f"/{OWNER}"))
    prefix = f"{IN_DATA_FOLDER}/{site_folder(site_name)}/"
    files = [member for member in members if member.startswith(prefix) and not member.endswith("/")]
    return site_name, {member.removeprefix(prefix): member for member in files}


@contextmanager
def _emptied_on_failure(blobs: BlobStore) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(BlobStoreError):
            blobs.delete(blobs.sizes())
        raise


@contextmanager
def _loaded(snapshot: IO[bytes], path: Path, folder: Path) -> Iterator[Client]:
    """Put a snapshot in the data folder, and give a client of a Redis that has loaded it."""
    append_only_file = folder / "appendonly.aof"  # Redis accepts a snapshot as the start of this file
    try:
        with append_only_file.open("wb") as file:
            shutil.copyfileobj(snapshot, file)
        with private_redis(folder) as server, redis.Redis.from_url(server.url) as client:
            mark_restored(as_client(client))
            yield as_client(client)
    except BaseException as error:
        append_only_file.unlink(missing_ok=True)
        shutil.rmtree(folder / "appendonlydir", ignore_errors=True)
        if isinstance(error, InputError) and error.code == NOT_LOADED:
            raise InputError(f"{path} is damaged, or is from a newer Redis: {error}") from error
        raise
