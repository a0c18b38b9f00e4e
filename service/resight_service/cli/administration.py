"""The commands that act on a service's data: its keys, its site file, and backups."""

import getpass
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from resight.common.errors import InputError
from resight_service.cli.console import output_file
from resight_service.cli.options import DATA_DIR, Config, DataDir, OptionalRedisUrl, RedisUrl
from resight_service.telemetry.logs import one_line

if TYPE_CHECKING:
    from resight.site import Site
    from resight_service.storage import Store

log = logging.getLogger(__name__)

keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


class Role(StrEnum):
    gateway = "gateway"
    viewer = "viewer"
    operator = "operator"
    admin = "admin"


class ProcessRole(StrEnum):
    api = "api"
    ingest = "ingest"
    builder = "builder"
    matcher = "matcher"


@contextmanager
def open_store(site: "Site | Path", data_dir: Path, redis_url: str | None) -> Iterator["Store"]:
    from resight.site import read_site
    from resight_service.storage import StorageError, Store
    from resight_service.storage.server import redis_of

    site = read_site(site) if isinstance(site, Path) else site
    with (
        nullcontext(redis_url) if redis_url else redis_of(data_dir) as url,
        closing(Store(url, site)) as store,
    ):
        try:
            yield store
        except StorageError as error:
            raise InputError(f"cannot use Redis: {error}") from error


def audit(store: "Store", action: str, **details: Any) -> None:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "unknown"
    store.audit.record(None, user, action, details)


@keys.command("create")
def create_key(
    name: Annotated[str, Argument(help="Whose it is. The audit log shows this.")],
    role: Annotated[Role, Option(case_sensitive=False)],
    config: Config,
    cameras: Annotated[
        list[str] | None, Option("--camera", metavar="ID", help="One that a gateway may push for. Repeat it.")
    ] = None,
    requests_per_s: Annotated[float, Option(min=0, max=1e6, help="Its rate limit; 0 for none.")] = 200,
    data_dir: DataDir = DATA_DIR,
    redis_url: OptionalRedisUrl = None,
) -> None:
    """Make a key and print it. It is not shown again."""

    with open_store(config, data_dir, redis_url) as store:
        store.site.check_cameras(*cameras or ())
        if not store.processes.revision():
            log.warning("No service has run a site named %r there yet", store.site.name)
        audit(store, "create_key", name=name, role=role.value, cameras=cameras or [])
        print(store.access.create(name, role.value, cameras or (), requests_per_s or None)[1])


@keys.command("list")
def list_keys(config: Config, data_dir: DataDir = DATA_DIR, redis_url: OptionalRedisUrl = None) -> None:
    """Print each key's id, role, day of making, name and cameras."""
    with open_store(config, data_dir, redis_url) as store:
        for key in store.access.all():
            cameras = f" ({', '.join(key.cameras)})" if key.cameras else ""
            print(one_line(f"{key.id:12}  {key.role:8}  {key.created:%Y-%m-%d}  {key.name}{cameras}"))


@keys.command("revoke")
def revoke_key(
    key_id: Annotated[str, Argument(metavar="ID", help="As 'resight keys list' shows it.")],
    config: Config,
    data_dir: DataDir = DATA_DIR,
    redis_url: OptionalRedisUrl = None,
) -> None:
    """Revoke a key and its tokens, and close its sockets."""
    with open_store(config, data_dir, redis_url) as store:
        audit(store, "revoke_key", id=key_id)
        store.access.revoke(key_id)
    if key_id == "admin":
        log.warning("Change or unset RESIGHT_ADMIN_KEY too, or the next start stores that key again")
    print(f"Revoked {key_id}")


def reload(config: Config, data_dir: DataDir = DATA_DIR, redis_url: OptionalRedisUrl = None) -> None:
    """Check the site file, and put it into effect in every running role."""
    from resight.detection.playback import Recording
    from resight_service.ingest.recordings import check_starts
    from resight_service.operations.reloading import reload_site
    from resight_service.storage.processes import SiteFile

    file, site = SiteFile.read(config)
    recordings = [Recording(camera) for camera in site.cameras_of_kind("recording")]
    for camera in site.cameras:
        try:
            camera.stream_urls()
        except InputError as error:  # the service's environment may differ from this one
            log.warning(
                "Camera %r: %s here. Without it the camera fails, and so does the next start",
                camera.id,
                error,
            )
    with open_store(site, data_dir, redis_url) as store:
        check_starts(store, recordings)
        audit(store, "reload", file=str(file.path), revision=file.revision)
        processes = reload_site(store, file)
    print(f"{len(site.cameras)} cameras and {len(site.links)} links are in effect, in {processes} processes")


def backup(
    config: Config,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    data_dir: DataDir = DATA_DIR,
    redis_url: OptionalRedisUrl = None,
) -> None:
    """Save all that Redis holds at one instant, while the service runs or not."""
    with open_store(config, data_dir, redis_url) as store, output_file(out) as draft:
        if draft != out:
            draft.chmod(0o600)
        audit(store, "backup", file=str(out))
        store.database.back_up(draft)
    print(f"Saved: {out}")


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="From 'resight backup'.")],
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Fill an empty data folder from a backup."""
    from resight_service.storage import backup

    backup.restore(file, data_dir)
    print(
        f"Restored into {data_dir}. Revoke and delete again whatever was revoked or deleted since the backup."
    )


def alive(
    role: Annotated[ProcessRole, Argument()],
    config: Config,
    redis_url: RedisUrl,
) -> None:
    """End with status 1 unless the role is at work on this machine. For a container's health check."""
    import socket

    with open_store(config, DATA_DIR, redis_url) as store:
        if not any(
            (beat.role, beat.host) == (role, socket.gethostname()) for beat in store.processes.running()
        ):
            raise InputError(f"no {role} on this machine has been heard from lately")
