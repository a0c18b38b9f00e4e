"""The commands under `resight keys`, which manage API keys."""

import logging
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option, Typer

from resight_service.cli.options import DATA_DIR, Config, DataDir, OptionalRedisUrl
from resight_service.cli.store_access import audit, open_store
from resight_service.telemetry.logs import one_line

log = logging.getLogger(__name__)
app = Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


class Role(StrEnum):
    """The role of an API key, which decides what the key may do."""

    GATEWAY = "gateway"
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


@app.command("create")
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
    cameras = cameras or []
    with open_store(config, data_dir, redis_url) as store:
        store.site.check_cameras(*cameras)
        if not store.processes.revision():
            log.warning("No service has run a site named %r there yet", store.site.name)
        audit(store, "create_key", name=name, role=role.value, cameras=cameras)
        _, secret = store.access.create(name, role.value, cameras, requests_per_s or None)
        print(secret)


@app.command("list")
def list_keys(config: Config, data_dir: DataDir = DATA_DIR, redis_url: OptionalRedisUrl = None) -> None:
    """Print each key's id, role, day of making, name and cameras."""
    with open_store(config, data_dir, redis_url) as store:
        for key in store.access.all():
            cameras = f" ({', '.join(key.cameras)})" if key.cameras else ""
            print(one_line(f"{key.id:12}  {key.role:8}  {key.created:%Y-%m-%d}  {key.name}{cameras}"))


@app.command("revoke")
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
