"""A snapshot of all that a Redis holds, at one instant, as Redis's own RDB file."""

import socket
from contextlib import suppress
from io import BufferedReader
from typing import IO, cast

import redis

from resight.common.errors import InputError
from resight_service.storage.connection import Connections

WAIT_S = 600  # for each part of the answer
CHUNK_BYTES = 2**20
END_MARK_PREFIX = b"$EOF:"


def write_snapshot(connections: Connections, file: IO[bytes]) -> None:
    """Write a snapshot to a file. Like `redis-cli --rdb`, this asks for what a replica would be sent."""
    if connections.is_cluster:
        raise InputError("this Redis is a cluster: back up each master with 'redis-cli --rdb'")
    connection = connections.home.connection_pool.get_connection()
    try:
        # Without this, Redis first saves the snapshot as dump.rdb, which would outlast every deletion.
        connection.send_command("REPLCONF", "capa", "eof", "rdb-only", "1")
        with suppress(redis.ResponseError):  # a Redis that forbids it will also refuse SYNC, and say why
            connection.read_response()
        connection.send_command("SYNC")
        # The reply has no line end, so redis-py cannot read it.
        raw_socket = cast(socket.socket, connection._sock)
        raw_socket.settimeout(WAIT_S)
        with raw_socket.makefile("rb") as reply:
            _copy_snapshot(reply, file)
    finally:
        connection.disconnect()


def _copy_snapshot(reply: BufferedReader, file: IO[bytes]) -> None:
    """Copy the snapshot out of a reply to SYNC. The line before it gives its size, or what follows it."""
    header = reply.readline()
    while header == b"\n":  # Redis sends empty lines while it saves
        header = reply.readline()
    if not header.startswith(b"$"):
        raise InputError(f"Redis gave no snapshot: {header[1:].decode(errors='replace').strip()}")

    if header.startswith(END_MARK_PREFIX):
        end_mark = header.removeprefix(END_MARK_PREFIX).strip()
        held_back = b""
        while held_back != end_mark:
            content = held_back + _read_some(reply, CHUNK_BYTES)
            file.write(content[: -len(end_mark)])
            held_back = content[-len(end_mark) :]
    else:
        remaining_bytes = int(header[1:])
        while remaining_bytes:
            remaining_bytes -= file.write(_read_some(reply, min(remaining_bytes, CHUNK_BYTES)))


def _read_some(reply: BufferedReader, max_bytes: int) -> bytes:
    chunk = reply.read1(max_bytes)
    if not chunk:
        raise InputError("Redis hung up in the middle of the snapshot")
    return chunk
