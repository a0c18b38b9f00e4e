"""Tries the site's storage for `resight check`."""

import secrets
from collections.abc import Iterator

from resight.site import Site
from resight_service.cli.setup.findings import Finding
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.blobs.location import open_blobs, storage_settings

TRIAL_FOLDER = "check"


def check_storage(site: Site) -> Iterator[Finding]:
    """Write, list, read and delete a small blob, as the service needs to be allowed all four."""
    settings = storage_settings(site, data_dir=None)
    if not settings:
        return
    blobs = open_blobs(settings, site.name)
    key = f"{TRIAL_FOLDER}/{secrets.token_hex(8)}"
    try:
        blobs.put(key, key.encode())
        is_kept = key in blobs.sizes(TRIAL_FOLDER) and blobs.get(key) == key.encode()
        blobs.delete([key])
    except BlobStoreError as error:
        yield Finding("problem", str(error))
        return
    if is_kept:
        yield Finding("ok", f"storage: {blobs.location} can be written and read")
    else:
        yield Finding("problem", f"storage: {blobs.location} does not give back what was written")
