"""Who searched, reviewed, deleted or changed what."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from resight_service.storage.client import Client
from resight_service.storage.keys import Keys
from resight_service.storage.streams import newest_first, trim_before


class AuditEntry(BaseModel):
    """One action in the audit log."""

    time: datetime = Field(description="Wall time")
    key: str | None = Field(description="The id of the key; null for a command", examples=["5f2c81d07a3e"])
    by: str = Field(description="The key's name, or the user who ran the command", examples=["Night shift"])
    action: str = Field(examples=["search"])
    details: dict[str, Any] = Field(examples=[{"report": "north-9"}])


class Audit:
    """The audit log."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._stream = keys.audit

    def record(self, key: str | None, by: str, action: str, details: dict[str, Any]) -> None:
        entry = AuditEntry(time=datetime.now(UTC), key=key, by=by, action=action, details=details)
        self._client.xadd(self._stream, {"entry": entry.model_dump_json()})

    def page(self, before: str | None, limit: int) -> tuple[list[AuditEntry], str | None]:
        """Return entries, newest first, and the cursor of the next page if there is one."""
        entries, cursor = newest_first(self._client, self._stream, before, limit)
        return [AuditEntry.model_validate_json(fields[b"entry"]) for _, fields in entries], cursor

    def expire(self, before_ms: float) -> None:
        trim_before(self._client, self._stream, before_ms)
