"""How a command opens a service's data, and records what it did in the audit log."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from resight.site import Site
    from resight_service.storage import Store


@contextmanager
def open_store(site: "Site | Path", data_dir: Path, redis_url: str | None) -> Iterator["Store"]:
    """Open a site's store on the Redis at `redis_url`, or else on the Redis of the data folder."""
    from resight.site import read_site
    from resight_service.storage.opening import connect_store
    from resight_service.storage.server import redis_of

    if isinstance(site, Path):
        site = read_site(site)
    server = nullcontext(redis_url) if redis_url else redis_of(data_dir)
    with server as url, connect_store(site, url, None if redis_url else data_dir) as store:
        yield store


def audit(store: "Store", action: str, **details: Any) -> None:
    """Record an action under the name of the user who runs the command."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "unknown"
    store.audit.record(None, user, action, details)
