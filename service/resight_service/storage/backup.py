"""A snapshot of all that a Redis holds, at one instant, as Redis's own RDB file."""

import shutil
import socket
from pathlib import Path
from typing import cast

import redis

from resight.common.errors import InputError
from resight_service.storage.client import as_client
from resight_service.storage.connection import Connections
from resight_service.storage.events import mark_restored
from resight_service.storage.server import private_redis

WAIT_S = 600  # for each part of the answer


def back_up(connections: Connections, path: Path) -> None:
    """As `redis-cli --rdb` does, it asks for what a replica would be sent."""
    if connections.is_cluster:
        raise InputError("this Redis is a cluster: back up each master with 'redis-cli --rdb'")
    connection = connections.home.connection_pool.get_connection()
    try:
        connection.send_command("SYNC")
        # The reply has no line end, so redis-py cannot read it.
        raw = cast(socket.socket, connection._sock)
        raw.settimeout(WAIT_S)
        with raw.makefile("rb") as reply, path.open("wb") as file:
            while (header := reply.readline()) == b"\n":  # sent while it saves
                pass
            if not header.startswith(b"$"):
                raise InputError(f"Redis gave no snapshot: {header[1:].decode(errors='replace').strip()}")
            remaining = int(header[1:])
            while remaining and (part := reply.read(min(remaining, 2**20))):
                remaining -= file.write(part)
        if remaining:
            raise InputError("Redis hung up in the middle of the snapshot")
    finally:
        connection.disconnect()


def restore(path: Path, folder: Path) -> None:
    """Into a folder with no data. Redis takes a snapshot for the start of an append-only file."""
    try:
        with path.open("rb") as file:
            if file.read(5) not in (b"REDIS", b"VALKE"):
                raise InputError(f"{path} is not a backup")
        if folder.exists() and any(one.name not in ("lock", "redis.log") for one in folder.iterdir()):
            raise InputError(f"{folder} is not empty: move it away, or name another --data-dir")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.copyfile(path, folder / "appendonly.aof")
    except OSError as error:
        raise InputError(f"cannot restore {path} into {folder}: {error.strerror}") from error
    try:
        with private_redis(folder) as server, redis.Redis.from_url(server.url) as client:
            mark_restored(as_client(client))
    except InputError as error:
        (folder / "appendonly.aof").unlink(missing_ok=True)
        shutil.rmtree(folder / "appendonlydir", ignore_errors=True)
        raise InputError(f"{path} is damaged, or is from a newer Redis: {error}") from error
