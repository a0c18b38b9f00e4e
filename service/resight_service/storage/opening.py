"""Opening a site's store for a command or a role."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from resight.common.errors import InputError
from resight.site import Site
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.connection import StorageError
from resight_service.storage.store import Store


@contextmanager
def connect_store(site: Site, redis_url: str, data_dir: Path | None = None) -> Iterator[Store]:
    """Open a site's store, and turn a failure of Redis into an error that the command line prints."""
    with closing(Store(redis_url, site, data_dir)) as store:
        try:
            yield store
        except BlobStoreError as error:
            raise InputError(str(error)) from error
        except StorageError as error:
            raise InputError(f"cannot use Redis: {store.disk_space.fault_behind(error) or error}") from error
