"""Freeing memory when Redis is nearly full, by dropping the oldest crops and pair scores early."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from resight.site import Site
from resight_service.operations.removal import Removal
from resight_service.storage.arrivals import Arrivals
from resight_service.storage.dead_letters import DeadLetters
from resight_service.storage.links import Links
from resight_service.storage.memory import FULL, ROOMY, Memory, StorageFullError
from resight_service.storage.reports import Reports
from resight_service.storage.storage_health import StorageHealth

EXAMINED_AT_ONCE = 100  # reports
EVICTED_AT_ONCE = 10  # reports, between readings of the memory in use
MAX_PASSED_OVER = 2000  # reports that are still needed, after which the search ends
PAUSE_S = 0.2  # after a search that freed too little


@dataclass(kw_only=True)
class Eviction:
    """The rule for which reports give way when memory is tight.

    It remembers a search that freed too little, so keep one for as long as the site is unchanged.
    """

    site: Site
    arrivals: Arrivals
    dead_letters: DeadLetters
    links: Links
    memory: Memory
    reports: Reports
    removal: Removal
    storage_health: StorageHealth
    _paused_until_s: float = field(default=0.0, init=False)

    def make_room(self, adding_bytes: int) -> None:
        """Free memory for new crops. Raise StorageFullError only if Redis is full and nothing can go."""
        was_tight = self.evict_if_tight(adding_bytes)
        if not was_tight or not self._is_full():
            return
        # Eviction may only have been paused, so search once more before refusing reports.
        self._paused_until_s = 0.0
        if self.evict_if_tight() and self._is_full():
            raise StorageFullError("Redis is full, and has no crops left that can go")

    def evict_if_tight(self, adding_bytes: int = 0) -> bool:
        """Evict until there is room again, and return whether memory was tight."""
        if not self.memory.is_tight(adding_bytes):
            return False
        is_paused = time.monotonic() < self._paused_until_s
        if not is_paused:
            made_room = self._evict_stranded() or self._evict(self.arrivals.oldest_fresh)
            if not made_room:
                self._paused_until_s = time.monotonic() + PAUSE_S
        return True

    def _is_full(self) -> bool:
        return self.memory.usage().share > FULL

    def _evict_stranded(self) -> bool:
        """While the blob store fails, begin with what cannot move. Each frees far more than a moved one."""
        return self.storage_health.get().state == "failing" and self._evict(self.arrivals.oldest_unmoved)

    def _evict(self, oldest: Callable[[int, int], dict[str, float]]) -> bool:
        """Retire the oldest reports that can go, and return whether that made enough room."""
        passed_over = 0
        while passed_over < MAX_PASSED_OVER:
            arrived_ms = oldest(passed_over, EXAMINED_AT_ONCE)
            if not arrived_ms:
                break
            needed = self._still_needed(arrived_ms)
            passed_over += len(needed)
            evictable = [report_id for report_id in arrived_ms if report_id not in needed]
            for start in range(0, len(evictable), EVICTED_AT_ONCE):
                self.removal.retire(evictable[start : start + EVICTED_AT_ONCE])
                if self.memory.usage().share <= ROOMY:
                    return True
        return False

    def _still_needed(self, arrived_ms: Mapping[str, float]) -> set[str]:
        """Return the reports that wait for a decision, or whose vehicle may be on its way to a camera."""
        now_ms = self.arrivals.now_ms()
        decided_us = self.reports.newest_us(decided=True)
        timelines = self.links.link_versions().timelines
        needed = set()
        for record in self.reports.get(arrived_ms).values():
            age_ms = now_ms - arrived_ms[record.id]
            for link in self.site.links_from(record.camera):
                _, longest_us = timelines[link.key].widest_us(record.time_us)
                is_recent = age_ms < longest_us / 1000 + 1000 * self.site.lateness_s
                is_window_open = decided_us.get(link.to_camera, 0) < record.time_us + longest_us
                if is_recent and is_window_open:
                    needed.add(record.id)
            if record.decision.status == "pending":
                needed.add(record.id)
        if needed:
            needed -= self.dead_letters.among(needed)  # no worker will decide these
        return needed
