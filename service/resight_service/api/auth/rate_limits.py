"""Limiting how many requests each key may make in a second."""

import math
from typing import NamedTuple

from fastapi import HTTPException

from resight_service.api.clock import Clock
from resight_service.storage.access import Role

BURST_S = 5  # a key may make this many seconds' worth of requests at once


class _Bucket(NamedTuple):
    requests_left: float
    updated_s: float


class RateLimiter:
    """A token bucket for each key and role, in one process.

    A key's browser tokens have the role viewer, so a busy page cannot lock out an operator's or admin's key.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._buckets: dict[tuple[str, Role], _Bucket] = {}

    def count_request(self, key_id: str, role: Role, requests_per_s: float) -> None:
        """Take one request from the bucket, or raise a 429 that says how long to wait."""
        now_s = self._clock.monotonic_s()
        capacity = max(1, BURST_S * requests_per_s)
        bucket = self._buckets.get((key_id, role)) or _Bucket(capacity, now_s)
        refill = (now_s - bucket.updated_s) * requests_per_s
        requests_left = min(capacity, bucket.requests_left + refill)
        if requests_left < 1:
            wait_s = math.ceil((1 - requests_left) / requests_per_s)
            detail = f"this key is limited to {requests_per_s:g} requests a second"
            raise HTTPException(429, detail, {"Retry-After": str(wait_s)})
        self._buckets[key_id, role] = _Bucket(requests_left - 1, now_s)
