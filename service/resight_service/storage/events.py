"""The log of all changes. Events are numbered, so a reader can tell if it missed some."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import redis
from pydantic_core import to_json

from resight_service.storage.client import Client, StreamEntry, Transaction, pipeline_of
from resight_service.storage.keys import Keys
from resight_service.storage.records import (
    AnyChange,
    CameraStateChanged,
    DecisionChanged,
    Deletion,
    LinkStateChanged,
    Restoration,
)
from resight_service.telemetry.clock import wall_time_us

KEPT = 100_000
WAIT_MS = 250
BATCH = 500

_KINDS: dict[bytes, type[AnyChange | Restoration]] = {
    b"link": LinkStateChanged,
    b"change": DecisionChanged,
    b"camera": CameraStateChanged,
    b"deletion": Deletion,
    b"restoration": Restoration,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


class Event(NamedTuple):
    number: int
    change: AnyChange


class Gap(NamedTuple):
    """The events after `asked` are gone. Those after `resumed` follow."""

    asked: int
    resumed: int


def _number(entry_id: bytes) -> int:
    return int(entry_id.partition(b"-")[2])


def _parse(fields: dict[bytes, bytes]) -> AnyChange | Restoration:
    ((kind, content),) = fields.items()
    return _KINDS[kind].model_validate_json(content)


def _events_before_restoration(entries: Sequence[StreamEntry]) -> list[Event]:
    """Parse entries up to the mark of a restore from backup, which readers are given as a gap."""
    events = []
    for entry_id, fields in entries:
        change = _parse(fields)
        if isinstance(change, Restoration):
            break
        events.append(Event(_number(entry_id), change))
    return events


def mark_restored(client: Client) -> None:
    """In every site's stream."""
    for stream in client.scan_iter(Keys.ANY_EVENTS):
        now_us = wall_time_us()
        client.xadd(
            stream, {_NAMES[Restoration]: Restoration(wall_time_us=now_us).model_dump_json()}, f"0-{now_us}"
        )


class Events:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._stream = client, keys.events

    def publish(self, transaction: Transaction, change: AnyChange) -> None:
        content = change.model_dump_json(exclude_defaults=isinstance(change, DecisionChanged))
        pipeline_of(transaction).xadd(self._stream, {_NAMES[type(change)]: content}, id="0-*", maxlen=KEPT)

    def last_number(self) -> int:
        return self._ends()[1]

    def after(self, number: int) -> Sequence[Event | Gap]:
        """Some of those that follow. A deletion leaves holes in the numbers, which are no gap."""
        entries = self._client.xrange(self._stream, f"(0-{number}", count=BATCH)
        events = _events_before_restoration(entries)
        if entries and not events:
            restoration_id, _ = entries[0]
            return [Gap(number, _number(restoration_id))]
        if events and events[0].number == number + 1:
            return events
        first, last = self._ends()
        if number > last:  # Redis has come back empty, or from a backup
            return [Gap(number, first - 1)]
        return [Gap(number, first - 1)] if number < first - 1 else events

    def wait_after(self, number: int) -> Sequence[Event | Gap]:
        """As `after`, but it waits a moment if there are none."""
        streams = self._client.xread({self._stream: f"0-{number}"}, BATCH, WAIT_MS)
        for _, entries in streams:
            events = _events_before_restoration(entries)
            if events and events[0].number == number + 1:
                return events
        return self.after(number)

    def since(self, after: int, naming: Collection[str] = ()) -> Iterator[Event]:
        """With a few ids as `naming`, most events that hold none of them are passed over unread."""
        words = [to_json(id) for id in naming] if 0 < len(naming) <= 20 else [b""]
        for number, fields in self._entries_after(after):
            if any(word in content for content in fields.values() for word in words):
                change = _parse(fields)
                if not isinstance(change, Restoration):
                    yield Event(number, change)

    def delete(self, transaction: Transaction, numbers: Sequence[int]) -> None:
        pipeline_of(transaction).xdel(self._stream, *(f"0-{number}" for number in numbers))

    def expire(self, before_us: int) -> None:
        """By wall time."""
        oldest = self._client.xrange(self._stream, count=1)
        if not oldest or _parse(oldest[0][1]).wall_time_us >= before_us:
            return
        last = 0
        for number, fields in self._entries_after(0):
            if _parse(fields).wall_time_us >= before_us:
                break
            last = number
        self._client.xtrim(self._stream, minid=f"0-{last + 1}", approximate=False)

    def _entries_after(self, number: int) -> Iterator[tuple[int, dict[bytes, bytes]]]:
        while entries := self._client.xrange(self._stream, f"(0-{number}", count=BATCH):
            for entry_id, fields in entries:
                number = _number(entry_id)
                yield number, fields

    def _ends(self) -> tuple[int, int]:
        """The first number that is kept or to come, and the last that was given."""
        try:
            info: dict[str, Any] = self._client.xinfo_stream(self._stream)
        except redis.ResponseError as error:
            if "no such key" not in str(error):
                raise
            return 1, 0
        last = _number(info["last-generated-id"])
        return _number(info["first-entry"][0]) if info.get("first-entry") else last + 1, last
