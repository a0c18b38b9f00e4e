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
TRUSTED_FOR_S = 0.5  # an API process goes by the keys that it has read for no longer than this

Role = Literal["gateway", "viewer", "operator", "admin"]


class ApiKey(BaseModel):
    id: str = Field(examples=["5f2c81d07a3e"])
    name: str = Field(examples=["Control room wall"])
    role: Role
    cameras: tuple[str, ...] = Field((), description="Those that a gateway may push for")
    requests_per_s: float | None = Field(description="Null for no limit", examples=[REQUESTS_PER_S])
    created: datetime


class _Stored(BaseModel):
    key: ApiKey
    digest: str


class Keyring(NamedTuple):
    version: bytes
    by_digest: dict[str, ApiKey]
    secret: bytes


def key_digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()


class AccessKeys:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys

    def set_up(self, given: str | None) -> str | None:
        """Store the given first key, or make one if there is no admin's yet. Returns a key that it made."""
        known = self.keyring().by_digest
        if key_digest(given) in known if given else any(key.role == "admin" for key in known.values()):
            return None
        secret = given or secrets.token_urlsafe(24)
        key = ApiKey(
            id=FIRST_ID, name="First key", role="admin", requests_per_s=None, created=datetime.now(UTC)
        )
        return secret if self._put({key_digest(secret): key}, replace=bool(given)) and not given else None

    def create(
        self, name: str, role: Role, cameras: Sequence[str], requests_per_s: float | None
    ) -> tuple[ApiKey, str]:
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
        """When it returns, no API process accepts the key."""

        def remove(transaction: Pipeline) -> None:
            known = self.all()
            if key_id not in {key.id for key in known}:
                raise InputError(f"there is no key with the id {key_id!r}", "not_found")
            if [key.id for key in known if key.role == "admin"] == [key_id]:
                raise InputError("that is the only admin's key: create another first", "conflict")
            transaction.multi()
            transaction.hdel(self._keys.access, key_id).set(self._keys.access_version, secrets.token_hex(8))

        self._client.transaction(remove, self._keys.access)
        time.sleep(TRUSTED_FOR_S)

    def all(self) -> list[ApiKey]:
        return sorted(self.keyring().by_digest.values(), key=lambda key: key.created)

    def keyring(self, known: Keyring | None = None) -> Keyring:
        """If Redis has come back empty, the `known` keys are stored again."""
        version = self._client.get(self._keys.access_version)
        if known and version == known.version:
            return known
        if known and version is None:
            self._put(known.by_digest, secret=known.secret)
        reading = self._client.pipeline(transaction=False).get(self._keys.access_version)
        version, stored, secret = reading.hvals(self._keys.access).get(self._keys.secret).execute()
        entries = map(_Stored.model_validate_json, stored)
        return Keyring(
            version, {entry.digest: entry.key for entry in entries}, secret or secrets.token_bytes(32)
        )

    def _put(self, by_digest: dict[str, ApiKey], replace: bool = False, secret: bytes | None = None) -> bool:
        transaction = self._client.pipeline()
        transaction.set(self._keys.secret, secret or secrets.token_bytes(32), nx=True)
        transaction.set(self._keys.access_version, secrets.token_hex(8))
        for digest, key in by_digest.items():
            put = transaction.hset if replace else transaction.hsetnx
            put(self._keys.access, key.id, _Stored(key=key, digest=digest).model_dump_json())
        return bool(transaction.execute()[-1])
