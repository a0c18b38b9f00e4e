"""The reports that a worker gave up on."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from resight_service.storage.client import Client
from resight_service.storage.keys import Keys
from resight_service.storage.streams import entry_time_ms, newest_first, trim_before

ENTRIES_AT_ONCE = 1000


class DeadLetter(BaseModel):
    """A report that a worker gave up on, and why."""

    report: str = Field(examples=["north-9"])
    role: Literal["builder", "matcher"]
    reason: str = Field(examples=["10 workers took it up and none finished"])
    time: datetime = Field(description="Wall time")


class DeadLetters:
    """The store of dead letters. `Queue.give_up` adds them."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def page(self, before: str | None, limit: int) -> tuple[list[DeadLetter], str | None]:
        """Return dead letters, newest first, and the cursor of the next page if there is one."""
        entries, cursor = newest_first(self._client, self._keys.dead_letters, before, limit)
        letters = [
            DeadLetter(
                report=fields[b"report"].decode(),
                role="builder" if fields[b"stream"].decode() == self._keys.to_build else "matcher",
                reason=fields[b"reason"].decode(),
                time=datetime.fromtimestamp(entry_time_ms(entry_id) / 1000, UTC),
            )
            for entry_id, fields in entries
        ]
        return letters, cursor

    def replay(self, reports: Collection[str] | None) -> int:
        """Queue these reports' dead letters again, or all if given None, and return how many."""
        entries = list(self._entries(reports))
        for entry_id, report_id in entries:
            transaction = self._client.pipeline()
            transaction.xadd(self._keys.to_build, {"report": report_id})
            transaction.xdel(self._keys.dead_letters, entry_id)
            transaction.execute()
        return len(entries)

    def among(self, reports: Collection[str]) -> set[str]:
        """Return those of the reports that have a dead letter."""
        return {report_id for _, report_id in self._entries(reports)}

    def delete(self, reports: Collection[str]) -> None:
        for entry_id, _ in list(self._entries(reports)):
            self._client.xdel(self._keys.dead_letters, entry_id)

    def expire(self, before_ms: float) -> None:
        trim_before(self._client, self._keys.dead_letters, before_ms)

    def _entries(self, reports: Collection[str] | None) -> Iterator[tuple[bytes, str]]:
        """Yield the entry id and report id of these reports' dead letters, or of all if given None."""
        cursor = None
        while True:
            entries, cursor = newest_first(self._client, self._keys.dead_letters, cursor, ENTRIES_AT_ONCE)
            for entry_id, fields in entries:
                report_id = fields[b"report"].decode()
                if reports is None or report_id in reports:
                    yield entry_id, report_id
            if not cursor:
                return
