"""Who searched, reviewed, deleted or changed what."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from resight_service.storage.client import Client
from resight_service.storage.keys import Keys


class AuditEntry(BaseModel):
    time: datetime = Field(description="Wall time")
    key: str | None = Field(description="The id of the key; null for a command", examples=["5f2c81d07a3e"])
    by: str = Field(description="The key's name, or the user who ran the command", examples=["Night shift"])
    action: str = Field(examples=["search"])
    details: dict[str, Any] = Field(examples=[{"report": "north-9"}])


class Audit:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._stream = client, keys.audit

    def record(self, key: str | None, by: str, action: str, details: dict[str, Any]) -> None:
        entry = AuditEntry(time=datetime.now(UTC), key=key, by=by, action=action, details=details)
        self._client.xadd(self._stream, {"entry": entry.model_dump_json()})

    def page(self, before: str | None, limit: int) -> tuple[list[AuditEntry], str | None]:
        entries, place = newest_first(self._client, self._stream, before, limit)
        return [AuditEntry.model_validate_json(fields[b"entry"]) for _, fields in entries], place

    def expire(self, before_ms: float) -> None:
        trim_before(self._client, self._stream, before_ms)


def trim_before(client: Client, stream: str, before_ms: float) -> None:
    """Delete the entries that were added to a stream before this time."""
    client.xtrim(stream, minid=max(0, round(before_ms)), approximate=False)


def newest_first(
    client: Client, stream: str, before: str | None, limit: int
) -> tuple[list[tuple[bytes, dict[bytes, bytes]]], str | None]:
    """A page of a stream, and the entry to go on from if there are more."""
    entries = client.xrevrange(stream, f"({before}" if before else "+", "-", limit + 1)
    return entries[:limit], entries[limit - 1][0].decode() if len(entries) > limit else None
