"""Choosing a site's blob store."""

import os
from pathlib import Path
from urllib.parse import quote

from resight.site import Site
from resight.site.storage import Bucket, Storage
from resight_service.storage.blobs.folder import FolderStore
from resight_service.storage.blobs.protocol import BlobStore

IN_DATA_FOLDER = "storage"


def storage_settings(site: Site, data_dir: Path | None) -> Storage | None:
    """Return the site's `[storage]`, or else its default: in the data folder, or at RESIGHT_STORAGE_DIR."""
    if site.storage:
        return site.storage
    if data_dir:
        return Storage(url=data_dir.absolute() / IN_DATA_FOLDER)
    if folder := os.environ.get("RESIGHT_STORAGE_DIR"):
        return Storage(url=Path(folder).absolute())
    return None


def open_blobs(settings: Storage, site_name: str) -> BlobStore:
    """Return the site's own part of the storage, which other sites may share. Nothing is contacted yet."""
    site_folder = f"site={quote(site_name, safe='')}"
    if isinstance(settings.url, Path):
        return FolderStore(settings.url / site_folder)
    from resight_service.storage.blobs.bucket import BucketStore  # only a site with a bucket needs obstore

    prefix = f"{settings.url.prefix}/{site_folder}".removeprefix("/")
    return BucketStore(Bucket(settings.url.name, prefix), settings.endpoint, settings.region)
