"""How full Redis is."""

import time
from typing import NamedTuple

import redis

from resight_service.storage.connection import Connections

# Shares of the memory limit.
ROOMY = 0.75  # eviction stops below this
TIGHT = 0.8  # eviction starts above this
FULL = 0.9  # reports are refused above this, so that the workers have room to finish theirs

READ_EVERY_S = 1.0
MEMORY_PER_CROP_BYTE = 4  # the estimated growth in bytes, for each byte of crops that is accepted


class StorageFullError(redis.RedisError):
    """The refusal of new reports, because Redis is full and nothing can be evicted."""


class Usage(NamedTuple):
    """The bytes that Redis uses, and may use."""

    used: int
    limit: int | None
    share: float  # of the budget, or of the fullest server's own limit


class Memory:
    """A gauge of Redis's memory, against the site's budget and each server's own limit."""

    def __init__(self, connections: Connections, budget_mb: float | None) -> None:
        self._connections = connections
        self._budget_bytes = round((budget_mb or 0) * 1e6)
        self._last_usage = Usage(used=0, limit=None, share=0)
        self._last_read_s = -READ_EVERY_S
        self._estimated_growth_bytes = 0  # since the last reading

    def usage(self) -> Usage:
        """Read the memory in use from every master."""
        used = 0
        server_limits = []  # 0 for a server with none
        shares = []
        for info in self._connections.on_masters(lambda master: master.info("memory")):
            server_used = info["used_memory"] - info["mem_not_counted_for_evict"]
            used += server_used
            server_limits.append(info["maxmemory"])
            if info["maxmemory"]:
                shares.append(server_used / info["maxmemory"])

        limits = []
        if all(server_limits):
            limits.append(sum(server_limits))
        if self._budget_bytes:
            limits.append(self._budget_bytes)
            shares.append(used / self._budget_bytes)

        self._last_usage = Usage(used=used, limit=min(limits, default=None), share=max(shares, default=0))
        self._last_read_s = time.monotonic()
        self._estimated_growth_bytes = 0
        return self._last_usage

    def is_tight(self, adding_bytes: int = 0) -> bool:
        """Return whether memory is tight, and note that this many bytes of crops are about to be added.

        While there seems to be plenty of room, Redis is asked only once in `READ_EVERY_S`.
        """
        self._estimated_growth_bytes += MEMORY_PER_CROP_BYTE * adding_bytes
        last_usage = self._last_usage
        estimated_share = last_usage.share
        if last_usage.limit:
            estimated_share += self._estimated_growth_bytes / last_usage.limit
        if estimated_share > ROOMY or time.monotonic() - self._last_read_s > READ_EVERY_S:
            self.usage()
        return self._last_usage.share > TIGHT
