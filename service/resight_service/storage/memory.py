"""How full Redis is."""

import time
from typing import NamedTuple

import redis

from resight_service.storage.connection import Connections

# Shares of the limit. Above the last, reports are refused, so that the workers have room to finish theirs.
ROOMY, TIGHT, FULL = 0.75, 0.8, 0.9
READ_EVERY_S = 1.0
GROWTH = 4  # of memory, for each byte of crops that is accepted


class StorageFullError(redis.RedisError):
    pass


class Usage(NamedTuple):
    used: int
    limit: int | None
    share: float  # of the budget, or of the fullest server's own limit


class Memory:
    def __init__(self, connections: Connections, budget_mb: float | None) -> None:
        self._connections, self._budget = connections, round((budget_mb or 0) * 1e6)
        self._usage, self._read_at, self._added = Usage(0, None, 0), -READ_EVERY_S, 0

    def usage(self) -> Usage:
        infos = self._connections.on_masters(lambda master: master.info("memory"))
        servers = [
            (info["used_memory"] - info["mem_not_counted_for_evict"], info["maxmemory"]) for info in infos
        ]
        used, limits = sum(own for own, _ in servers), [limit for _, limit in servers]
        share = max(own / limit if limit else 0 for own, limit in (*servers, (used, self._budget)))
        limit = min(filter(None, (self._budget, sum(limits) * all(limits))), default=None)
        self._usage, self._read_at, self._added = Usage(used, limit, share), time.monotonic(), 0
        return self._usage

    def is_tight(self, adding: int = 0) -> bool:
        """It asks Redis only now and then, unless the answer may have changed."""
        self._added += GROWTH * adding
        guess = self._usage.share + (self._added / self._usage.limit if self._usage.limit else 0)
        if guess > ROOMY or time.monotonic() - self._read_at > READ_EVERY_S:
            self.usage()
        return self._usage.share > TIGHT
