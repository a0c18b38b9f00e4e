"""Getting what is deleted off the disk. Redis's append-only file holds all until it is rewritten."""

import secrets

import redis

from resight_service.storage.client import Client, Commands, Transaction, pipeline_of
from resight_service.storage.connection import Connections
from resight_service.storage.keys import Keys


class Disk:
    def __init__(self, connections: Connections, keys: Keys) -> None:
        self._connections, self._client, self._keys = connections, connections.home, keys

    def ask_for_rewrite(self, transaction: Transaction) -> None:
        self._ask(pipeline_of(transaction))

    def ask_every(self, period_s: float) -> None:
        if self._client.set(self._keys.rewritten, 1, round(period_s), nx=True):
            self._ask(self._client)

    def rewrite_if_due(self) -> None:
        """One that is under way began too early, so the request waits for the next."""
        if due := self._client.smembers(self._keys.rewrites_due):
            states = self._connections.on_masters(lambda master: master.info("persistence"))
            if not any(one["aof_rewrite_in_progress"] for one in states) and all(
                self._connections.on_masters(_rewrite)
            ):
                self._client.srem(self._keys.rewrites_due, *due)

    def _ask(self, to: Commands) -> None:
        to.sadd(self._keys.rewrites_due, secrets.token_hex(4))


def _rewrite(master: Client) -> bool:
    """False if it must be asked again. A hosted Redis may not allow it at all."""
    try:
        if master.info("persistence")["aof_enabled"]:
            master.bgrewriteaof()
    except redis.ResponseError as error:
        return "in progress" not in str(error)
    return True
