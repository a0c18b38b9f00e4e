"""Reaching a Redis master's replicas, which have files of their own."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import redis
from redis.connection import parse_url

from resight_service.storage.client import Client, as_client
from resight_service.storage.connection import Connections

log = logging.getLogger(__name__)

WAIT_S = 1.0  # for a replica to answer, and to catch up
POLL_S = 0.02


@contextmanager
def up_to_date_replicas(connections: Connections, url: str) -> Iterator[list[Client]]:
    """Give a client of each replica, once it has all that its master has now. Log those that fail.

    They are reached at the addresses that their masters list, with the password and certificates of `url`.
    """
    with ExitStack() as stack:
        replicas = []
        for state in connections.on_masters(lambda master: master.info("replication")):
            for number in range(state["connected_slaves"]):
                listed = state.get(f"slave{number}")
                if not listed or listed["state"] != "online" or not listed["port"]:  # a backup has no port
                    continue
                replica = _connect(url, listed["ip"], listed["port"])
                stack.callback(replica.close)
                try:
                    _wait_for_offset(replica, state["master_repl_offset"])
                except redis.RedisError as error:
                    log.warning(
                        "The replica at %s port %d keeps deleted data in its files until a later rewrite: %s",
                        listed["ip"],
                        listed["port"],
                        error,
                    )
                else:
                    replicas.append(replica)
        yield replicas


def _connect(url: str, host: str, port: int) -> Client:
    options: dict[str, Any] = parse_url(url)
    if options.pop("path", None):  # the master is reached by a Unix socket
        del options["connection_class"]
    options |= {"host": host, "port": port, "protocol": 2, "socket_timeout": WAIT_S}
    return as_client(redis.Redis.from_pool(redis.ConnectionPool(**options)))


def _wait_for_offset(replica: Client, offset: int) -> None:
    deadline_s = time.monotonic() + WAIT_S
    while replica.info("replication")["master_repl_offset"] < offset:
        if time.monotonic() > deadline_s:
            raise redis.TimeoutError("it is behind its master")
        time.sleep(POLL_S)
