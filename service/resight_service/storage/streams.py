"""Paging and trimming the Redis streams whose entry ids are times."""

from resight_service.storage.client import Client, StreamEntry


def trim_before(client: Client, stream: str, before_ms: float) -> None:
    """Delete the entries that were added to a stream before this time."""
    client.xtrim(stream, minid=max(0, round(before_ms)), approximate=False)


def newest_first(
    client: Client, stream: str, before: str | None, limit: int
) -> tuple[list[StreamEntry], str | None]:
    """Return a page of a stream, and the cursor of the next page if there is one."""
    newest = f"({before}" if before else "+"
    entries = client.xrevrange(stream, newest, "-", limit + 1)
    if len(entries) <= limit:
        return entries, None
    last_id, _ = entries[limit - 1]
    return entries[:limit], last_id.decode()


def entry_time_ms(entry_id: bytes) -> int:
    """Return when an entry was added, by Redis's clock."""
    time_ms, _, _ = entry_id.partition(b"-")
    return int(time_ms)
