"""API keys, of which only digests are stored, and the secret that tokens are signed with."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from resight.common.errors import InputError
from resight_service.storage.client import Client, Pipeline
from resight_service.storage.keys import Keys

FIRST_ID = "admin"
MAX_KEYS = 10_000
REQUESTS_PER_S = 200.0
TRUSTED_FOR_S = 0.5  # how long an API process may use the keys that it has read

Role = Literal["gateway", "viewer", "operator", "admin"]


class ApiKey(BaseModel):
    """An API key's name, role and limits, without its secret."""

    id: str = Field(examples=["5f2c81d07a3e"])
    name: str = Field(examples=["Control room wall"])
    role: Role
    cameras: tuple[str, ...] = Field((), description="Those that a gateway may push for")
    requests_per_s: float | None = Field(description="Null for no limit", examples=[REQUESTS_PER_S])
    created: datetime


class _StoredKey(BaseModel):
    key: ApiKey
    digest: str


class Keyring(NamedTuple):
    """All of a site's API keys at one moment."""

    version: bytes  # changes whenever a key is added or revoked
    by_digest: dict[str, ApiKey]
    secret: bytes  # signs tokens and crop addresses


def key_digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()


class AccessKeys:
    """The store of API keys."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def set_up(self, given: str | None) -> str | None:
        """Make sure that the site has an admin's key.

        A `given` key replaces the first key. Without one, a site that has no admin's key gets a new one.
        The result is that new key, or None if none was made.
        """
        known = self.keyring().by_digest
        if given:
            if key_digest(given) not in known:
                self._put({key_digest(given): _first_key()}, replace=True)
            return None

        if any(key.role == "admin" for key in known.values()):
            return None
        secret = secrets.token_urlsafe(24)
        is_stored = self._put({key_digest(secret): _first_key()})  # another process may have been quicker
        return secret if is_stored else None

    def create(
        self, name: str, role: Role, cameras: Sequence[str], requests_per_s: float | None
    ) -> tuple[ApiKey, str]:
        """Make a key, and return it with its secret, which cannot be read again."""
        if bool(cameras) != (role == "gateway"):
            raise InputError("a gateway's key must name its cameras, and no other key can")
        if self._client.hlen(self._keys.access) >= MAX_KEYS:
            raise InputError(f"there are {MAX_KEYS:,} keys already: revoke some", "conflict")
        key = ApiKey(
            id=secrets.token_hex(6),
            name=name,
            role=role,
            cameras=tuple(cameras),
            requests_per_s=requests_per_s,
            created=datetime.now(UTC),
        )
        secret = f"resight_{secrets.token_urlsafe(24)}"
        self._put({key_digest(secret): key})
        return key, secret

    def revoke(self, key_id: str) -> None:
        """Delete a key, and wait until no API process accepts it."""

        def remove(transaction: Pipeline) -> None:
            known = self.all()
            if key_id not in {key.id for key in known}:
                raise InputError(f"there is no key with the id {key_id!r}", "not_found")
            admin_ids = [key.id for key in known if key.role == "admin"]
            if admin_ids == [key_id]:
                raise InputError("that is the only admin's key: create another first", "conflict")
            transaction.multi()
            transaction.hdel(self._keys.access, key_id)
            transaction.set(self._keys.access_version, secrets.token_hex(8))

        self._client.transaction(remove, self._keys.access)
        time.sleep(TRUSTED_FOR_S)

    def all(self) -> list[ApiKey]:
        return sorted(self.keyring().by_digest.values(), key=lambda key: key.created)

    def keyring(self, known: Keyring | None = None) -> Keyring:
        """Return the current keys, which are `known` itself if nothing has changed.

        If Redis has come back empty, the `known` keys are stored again.
        """
        version = self._client.get(self._keys.access_version)
        if known and version == known.version:
            return known
        if known and version is None:
            self._put(known.by_digest, secret=known.secret)

        pipeline = self._client.pipeline(transaction=False)
        pipeline.get(self._keys.access_version)
        pipeline.hvals(self._keys.access)
        pipeline.get(self._keys.secret)
        version, stored, secret = pipeline.execute()
        entries = [_StoredKey.model_validate_json(content) for content in stored]
        by_digest = {entry.digest: entry.key for entry in entries}
        return Keyring(version, by_digest, secret or secrets.token_bytes(32))

    def _put(self, by_digest: dict[str, ApiKey], replace: bool = False, secret: bytes | None = None) -> bool:
        """Store keys, and return whether the last of them had a new id."""
        transaction = self._client.pipeline()
        transaction.set(self._keys.secret, secret or secrets.token_bytes(32), nx=True)
        transaction.set(self._keys.access_version, secrets.token_hex(8))
        for digest, key in by_digest.items():
            put = transaction.hset if replace else transaction.hsetnx
            put(self._keys.access, key.id, _StoredKey(key=key, digest=digest).model_dump_json())
        return bool(transaction.execute()[-1])


def _first_key() -> ApiKey:
    return ApiKey(id=FIRST_ID, name="First key", role="admin", requests_per_s=None, created=datetime.now(UTC))
