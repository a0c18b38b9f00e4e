"""Choosing a site's blob store."""

import os
from pathlib import Path
from urllib.parse import quote

from resight.site import Site
from resight.site.storage import Bucket, Storage
from resight_service.storage.blobs.folder import FolderStore
from resight_service.storage.blobs.protocol import BlobStore

IN_DATA_FOLDER = "storage"
SITE_PREFIX = "site="


def storage_settings(site: Site | None, data_dir: Path | None) -> Storage | None:
    """Return the site's `[storage]`, or else its default: RESIGHT_STORAGE_DIR, or in the data folder."""
    if site and site.storage:
        return site.storage
    if folder := os.environ.get("RESIGHT_STORAGE_DIR"):
        return Storage(url=Path(folder).absolute())
    return Storage(url=data_dir.absolute() / IN_DATA_FOLDER) if data_dir else None


def site_folder(site_name: str) -> str:
    """Return the name of a site's own folder in the storage, which other sites may share."""
    return SITE_PREFIX + quote(site_name, safe="")


def open_blobs(settings: Storage, site_name: str) -> BlobStore:
    """Return the site's own part of the storage. Nothing is contacted yet."""
    if isinstance(settings.url, Path):
        return FolderStore(settings.url / site_folder(site_name))
    from resight_service.storage.blobs.bucket import BucketStore  # only a site with a bucket needs obstore

    prefix = f"{settings.url.prefix}/{site_folder(site_name)}".removeprefix("/")
    return BucketStore(Bucket(settings.url.name, prefix), settings.endpoint, settings.region)
