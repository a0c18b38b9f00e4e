"""The commands that look after a service: `reload`, `backup`, `restore` and `alive`."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from resight.common.errors import InputError
from resight_service.cli.console import output_file
from resight_service.cli.options import DATA_DIR, Config, DataDir, OptionalRedisUrl, RedisUrl
from resight_service.cli.store_access import audit, open_store

log = logging.getLogger(__name__)


class ProcessRole(StrEnum):
    """The role of one of the service's processes."""

    API = "api"
    INGEST = "ingest"
    BUILDER = "builder"
    MATCHER = "matcher"
    OUTPUTS = "outputs"


def reload(config: Config, data_dir: DataDir = DATA_DIR, redis_url: OptionalRedisUrl = None) -> None:
    """Check the site file, and put it into effect in every running role."""
    from resight.detection.playback import Recording
    from resight_service.ingest.recordings import check_starts
    from resight_service.operations.reloading import reload_site
    from resight_service.outputs.settings import check_outputs
    from resight_service.storage.processes import SiteFile

    site_file, site = SiteFile.read(config)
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
    for settings in site.inputs:
        try:
            if settings.type == "frigate":
                settings.check_variables()
        except InputError as error:  # likewise
            log.warning(
                "Here, input %r: %s. If that is so for the service too, it fails", settings.name, error
            )
    try:
        check_outputs(site.outputs)
    except InputError as error:  # likewise
        log.warning("Here, %s. If that is so for the service too, the output fails", error)
    with open_store(site, data_dir, redis_url) as store:
        check_starts(store, recordings)
        audit(store, "reload", file=str(site_file.path), revision=site_file.revision)
        process_count = reload_site(store, site_file)
    print(
        f"{len(site.cameras)} cameras and {len(site.links)} links are in effect, in {process_count} processes"
    )


def backup(
    config: Config,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    data_dir: DataDir = DATA_DIR,
    redis_url: OptionalRedisUrl = None,
) -> None:
    """Save all the data as it is at one instant, while the service runs or not."""
    with open_store(config, data_dir, redis_url) as store, output_file(out) as draft:
        is_device = draft == out  # such as /dev/stdout, whose permissions are not ours to change
        if not is_device:
            draft.chmod(0o600)
        store.require_storage()
        audit(store, "backup", file=str(out))
        store.backups.write(draft)
    print(f"Saved: {out}")


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="From 'resight backup'.")],
    data_dir: DataDir = DATA_DIR,
    config: Annotated[
        Path | None,
        Option(metavar="SITE", envvar="RESIGHT_CONFIG", help="The site file, if it names the storage."),
    ] = None,
) -> None:
    """Fill an empty data folder, and empty storage, from a backup."""
    from resight.site import read_site
    from resight_service.storage.restore import restore

    restore(file, data_dir, read_site(config) if config else None)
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

    this_host = socket.gethostname()
    with open_store(config, DATA_DIR, redis_url) as store:
        heartbeats = store.processes.running()
    if not any(heartbeat.role == role and heartbeat.host == this_host for heartbeat in heartbeats):
        raise InputError(f"no {role} on this machine has been heard from lately")
