"""The reports that a worker gave up on."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from resight_service.storage.audit import newest_first, trim_before
from resight_service.storage.client import Client
from resight_service.storage.keys import Keys

PAGE = 1000


class DeadLetter(BaseModel):
    report: str = Field(examples=["north-9"])
    role: Literal["builder", "matcher"]
    reason: str = Field(examples=["10 workers took it up and none finished"])
    time: datetime = Field(description="Wall time")


class DeadLetters:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys

    def page(self, before: str | None, limit: int) -> tuple[list[DeadLetter], str | None]:
        entries, place = newest_first(self._client, self._keys.dead_letters, before, limit)
        letters = [
            DeadLetter(
                report=fields[b"report"].decode(),
                role="builder" if fields[b"stream"].decode() == self._keys.to_build else "matcher",
                reason=fields[b"reason"].decode(),
                time=datetime.fromtimestamp(int(entry_id.partition(b"-")[0]) / 1000, UTC),
            )
            for entry_id, fields in entries
        ]
        return letters, place

    def replay(self, reports: Collection[str] | None) -> int:
        """Queue those of the reports again, or all. Returns how many."""
        entries = list(self._entries(reports))
        for entry_id, report in entries:
            transaction = self._client.pipeline().xadd(self._keys.to_build, {"report": report})
            transaction.xdel(self._keys.dead_letters, entry_id).execute()
        return len(entries)

    def among(self, reports: Collection[str]) -> set[str]:
        return {report for _, report in self._entries(reports)}

    def delete(self, reports: Collection[str]) -> None:
        for entry_id, _ in list(self._entries(reports)):
            self._client.xdel(self._keys.dead_letters, entry_id)

    def expire(self, before_ms: float) -> None:
        trim_before(self._client, self._keys.dead_letters, before_ms)

    def _entries(self, reports: Collection[str] | None) -> Iterator[tuple[bytes, str]]:
        place = None
        while True:
            entries, place = newest_first(self._client, self._keys.dead_letters, place, PAGE)
            named = ((entry_id, fields[b"report"].decode()) for entry_id, fields in entries)
            yield from (entry for entry in named if reports is None or entry[1] in reports)
            if not place:
                return
