"""How the mover's last round went, for the status."""

import json
from typing import Literal, NamedTuple

from resight_service.storage.client import Client
from resight_service.storage.keys import Keys

LIFETIME_S = 30  # after which the health is unknown, unless a mover has renewed it

_PUT = """#!lua flags=allow-oom
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])
"""


class Health(NamedTuple):
    """Whether the blob store works."""

    state: Literal["ok", "failing", "unknown"]
    error: str | None = None


class StorageHealth:
    """The store of the blob store's health."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._key = keys.storage_health

    def put(self, health: Health) -> None:
        """Store the health. A full Redis allows it, as that is when it matters most."""
        self._client.eval(_PUT, 1, self._key, json.dumps(health), LIFETIME_S)

    def get(self) -> Health:
        stored = self._client.get(self._key)
        return Health(*json.loads(stored)) if stored else Health("unknown")
