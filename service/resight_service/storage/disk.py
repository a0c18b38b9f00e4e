"""Getting what is deleted off the disk. Redis's append-only file holds all until it is rewritten."""

import logging
import secrets
import time
from contextlib import suppress

import redis

from resight_service.storage.client import Client, Commands, Transaction, pipeline_of
from resight_service.storage.connection import Connections
from resight_service.storage.keys import Keys
from resight_service.storage.replicas import up_to_date_replicas

log = logging.getLogger(__name__)

RETRY_S = 60  # between looks at whether a rewrite has failed


class Disk:
    """The store of requests to rewrite the append-only file, which also carries them out."""

    def __init__(self, connections: Connections, keys: Keys, url: str) -> None:
        self._connections = connections
        self._client = connections.home
        self._keys = keys
        self._url = url
        self._checked_s = time.monotonic()

    def ask_for_rewrite(self, transaction: Transaction | None = None) -> None:
        self._add_request(self._client if transaction is None else pipeline_of(transaction))

    def ask_every(self, period_s: float) -> None:
        """Ask for a rewrite, unless any process has done so in this way within the period."""
        if self._client.set(self._keys.rewritten, 1, ex=round(period_s), nx=True):
            self._add_request(self._client)

    def rewrite_if_due(self) -> None:
        """Start a rewrite on every master and replica, if one has been asked for or the last one failed."""
        self._ask_again_if_failed()
        requests = self._client.smembers(self._keys.rewrites_due)
        if not requests or any(self._connections.on_masters(_is_busy)):
            return  # a rewrite that is under way may have begun before the deletion, so wait for the next
        with up_to_date_replicas(self._connections, self._url) as replicas:
            if any(map(_is_busy, replicas)):
                return
            have_started = [*self._connections.on_masters(_start_rewrite), *map(_start_rewrite, replicas)]
            for replica in replicas:
                _replace_snapshot(replica)
        if all(have_started):
            self._client.srem(self._keys.rewrites_due, *requests)

    def _ask_again_if_failed(self) -> None:
        if time.monotonic() - self._checked_s < RETRY_S:
            return
        self._checked_s = time.monotonic()
        states = self._connections.on_masters(lambda master: master.info("persistence"))
        if any(state["aof_enabled"] and state["aof_last_bgrewrite_status"] != "ok" for state in states):
            log.warning("Redis could not rewrite its file, so deleted data is still there. Is its disk full?")
            self.ask_for_rewrite()

    def _add_request(self, commands: Commands) -> None:
        commands.sadd(self._keys.rewrites_due, secrets.token_hex(4))


def _is_busy(server: Client) -> bool:
    state = server.info("persistence")
    return bool(state["aof_rewrite_in_progress"] or state["rdb_bgsave_in_progress"])


def _start_rewrite(server: Client) -> bool:
    """Start a rewrite, and return False if the server is busy with one and must be asked again."""
    try:
        if server.info("persistence")["aof_enabled"]:
            server.bgrewriteaof()
    except redis.ResponseError as error:  # a hosted Redis may never allow it, so only one error is retried
        return "in progress" not in str(error)
    return True


def _replace_snapshot(replica: Client) -> None:
    """Have a replica write over the snapshot that it was first sent, which it keeps as dump.rdb."""
    with suppress(redis.ResponseError):
        if replica.config_get("repl-diskless-load")["repl-diskless-load"] == "disabled":
            replica.bgsave()  # it waits for the rewrite to end
