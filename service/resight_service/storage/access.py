"""The API key, of which only a digest is stored."""

import hashlib
import secrets

from resight_service.storage.connection import Client
from resight_service.storage.keys import Keys


def key_digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest().encode()


class AccessKeys:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys

    def set_up(self, given: str | None) -> str | None:
        """Store the given key, or make one if there is none yet. Returns a key that it made."""
        if given:
            self._client.hset(self._keys.access, "admin", key_digest(given))
            return None
        made = secrets.token_urlsafe(24)
        return made if self._client.hsetnx(self._keys.access, "admin", key_digest(made)) else None

    def admin_digest(self) -> bytes:
        """Read once at start, so that the key still works if Redis comes back empty."""
        return bytes(self._client.hget(self._keys.access, "admin"))
