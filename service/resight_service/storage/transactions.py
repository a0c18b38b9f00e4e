"""The optimistic transaction in which pairs, claims and decisions change."""

import secrets
import time
from collections.abc import Callable

import redis

from resight_service.storage.client import Client, Pipeline, Transaction
from resight_service.storage.keys import Keys

TURN_MS = 3000  # the longest that others wait, in case the process that has the turn has died
TURN_POLL_S = 0.003


def run_transaction(client: Client, keys: Keys, prepare: Callable[[Transaction], None]) -> None:
    """Run `prepare` and commit its writes. Run it again if the ledger or a link has changed meanwhile.

    A transaction that has to retry takes the *turn*. Others then wait for it, so that quick transactions
    cannot starve a slow one.
    """
    watched = (keys.ledger_version, keys.histories_version)
    token = secrets.token_bytes(8)
    attempts = 0

    def attempt(transaction: Pipeline) -> None:
        nonlocal attempts
        attempts += 1
        if attempts > 1:
            _wait_for_turn(client, keys, token)
            transaction.unwatch()  # what was committed during the wait is no conflict
            transaction.watch(*watched)
        elif transaction.exists(keys.ledger_turn):
            raise redis.WatchError  # redis-py then calls this again, and it waits for the turn
        transaction.multi()
        prepare(Transaction(transaction))
        transaction.incr(keys.ledger_version)

    try:
        client.transaction(attempt, *watched)
    finally:
        if attempts > 1 and client.get(keys.ledger_turn) == token:
            client.delete(keys.ledger_turn)


def _wait_for_turn(client: Client, keys: Keys, token: bytes) -> None:
    while True:
        holder = client.set(keys.ledger_turn, token, px=TURN_MS, nx=True, get=True)
        if holder is None or holder == token:
            return
        time.sleep(TURN_POLL_S)
