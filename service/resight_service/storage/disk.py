"""Getting what is deleted off the disk. Redis's append-only file holds all until it is rewritten."""

import secrets

import redis

from resight_service.storage.client import Client, Commands, Transaction, pipeline_of
from resight_service.storage.connection import Connections
from resight_service.storage.keys import Keys


class Disk:
    """The store of requests to rewrite the append-only file, which also carries them out."""

    def __init__(self, connections: Connections, keys: Keys) -> None:
        self._connections = connections
        self._client = connections.home
        self._keys = keys

    def ask_for_rewrite(self, transaction: Transaction | None = None) -> None:
        self._add_request(self._client if transaction is None else pipeline_of(transaction))

    def ask_every(self, period_s: float) -> None:
        """Ask for a rewrite, unless any process has done so in this way within the period."""
        if self._client.set(self._keys.rewritten, 1, ex=round(period_s), nx=True):
            self._add_request(self._client)

    def rewrite_if_due(self) -> None:
        """Start a rewrite on every master, if one has been asked for."""
        requests = self._client.smembers(self._keys.rewrites_due)
        if not requests:
            return
        states = self._connections.on_masters(lambda master: master.info("persistence"))
        if any(state["aof_rewrite_in_progress"] for state in states):
            return  # that rewrite may have begun before the deletion, so the requests wait for the next
        if all(self._connections.on_masters(_start_rewrite)):
            self._client.srem(self._keys.rewrites_due, *requests)

    def _add_request(self, commands: Commands) -> None:
        commands.sadd(self._keys.rewrites_due, secrets.token_hex(4))


def _start_rewrite(master: Client) -> bool:
    """Start a rewrite, and return False if the master is busy with one and must be asked again."""
    try:
        if master.info("persistence")["aof_enabled"]:
            master.bgrewriteaof()
    except redis.ResponseError as error:  # a hosted Redis may never allow it, so only one error is retried
        return "in progress" not in str(error)
    return True
