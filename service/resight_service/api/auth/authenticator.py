"""Who is calling: keys, the tokens and crop addresses that are signed for browsers, and rate limits."""

import base64
import hmac
import math
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from fastapi import HTTPException

from resight_service.storage import StorageError
from resight_service.storage.access import REQUESTS_PER_S, TRUSTED_FOR_S, AccessKeys, ApiKey, Role, key_digest

TOKEN_PREFIX = "token."
BURST_S = 5  # a key may spend this many seconds' requests at once
SIGNING_STEP_S, SIGNED_STEPS = 300, 3  # an address stays the same for a step, so that browsers can cache it


class Caller(NamedTuple):
    key: ApiKey
    role: Role  # the key's, or viewer for one of its tokens
    token_expires_s: int | None = None


class Authenticator:
    def __init__(self, access: AccessKeys) -> None:
        self._access, self._ring = access, access.keyring()
        self._by_id = {key.id: key for key in self._ring.by_digest.values()}
        self._read_at = time.monotonic()
        self._allowances: dict[tuple[str, Role], tuple[float, float]] = {}  # requests left, and as of when

    @property
    def is_current(self) -> bool:
        return time.monotonic() - self._read_at < TRUSTED_FOR_S

    def refresh(self) -> None:
        """While Redis is down the last keys stand, and none can be revoked either."""
        asked_at = time.monotonic()
        with suppress(StorageError):
            if (ring := self._access.keyring(self._ring)) is not self._ring:
                self._ring, self._by_id = ring, {key.id: key for key in ring.by_digest.values()}
        self._read_at = asked_at

    def identify(self, credential: str) -> Caller | None:
        if key := self._ring.by_digest.get(key_digest(credential)):
            return Caller(key, key.role)
        parts = credential.removeprefix(TOKEN_PREFIX).split(".")
        if (
            len(parts) == 3
            and (key := self._by_id.get(parts[0]))
            and self._is_signed(parts[2], parts[1], _of(key))
        ):
            return Caller(key, "viewer", int(parts[1]))
        return None

    def still_admits(self, caller: Caller) -> bool:
        return self._by_id.get(caller.key.id) == caller.key and time.time() < (
            caller.token_expires_s or math.inf
        )

    def token(self, key: ApiKey, expires_s: int) -> str:
        return f"{TOKEN_PREFIX}{key.id}.{expires_s}.{self._signature(str(expires_s), _of(key))}"

    def crop_url(self, report_id: str, view: int = 0) -> str:
        expires = str((signing_step() + SIGNED_STEPS) * SIGNING_STEP_S)
        signature = self._signature(expires, f"crop {view} {report_id}")
        return f"/v1/crops/{quote(report_id, safe='')}?view={view}&expires={expires}&signature={signature}"

    def admits_crop(self, report_id: str, view: str, expires: str, signature: str) -> bool:
        return view.isdecimal() and self._is_signed(signature, expires, f"crop {view} {report_id}")

    def count_request(self, caller: Caller) -> None:
        """A key's tokens share an allowance of their own, so that a busy page cannot lock the key out."""
        rate = caller.key.requests_per_s or (REQUESTS_PER_S if caller.token_expires_s else None)
        if rate is None:
            return
        bucket, now, most = (caller.key.id, caller.role), time.monotonic(), max(1, BURST_S * rate)
        left, as_of = self._allowances.get(bucket, (most, now))
        if (left := min(most, left + (now - as_of) * rate)) < 1:
            wait = {"Retry-After": str(math.ceil((1 - left) / rate))}
            raise HTTPException(429, f"this key is limited to {rate:g} requests a second", wait)
        self._allowances[bucket] = left - 1, now

    def _signature(self, expires: str, subject: str) -> str:
        digest = hmac.digest(self._ring.secret, f"{expires} {subject}".encode(errors="replace"), "sha256")
        return base64.urlsafe_b64encode(digest[:18]).decode()

    def _is_signed(self, signature: str, expires: str, subject: str) -> bool:
        genuine = hmac.compare_digest(
            signature.encode(errors="replace"), self._signature(expires, subject).encode()
        )
        return genuine and expires.isdecimal() and time.time() < int(expires)


def signing_step() -> int:
    return int(time.time() // SIGNING_STEP_S)


def _of(key: ApiKey) -> str:
    """The first key keeps its id when it is replaced, and its tokens must not outlive that."""
    return f"token {key.id} {key.created.isoformat()}"
