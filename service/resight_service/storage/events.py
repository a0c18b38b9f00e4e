"""The log of all changes. Events are numbered, so a reader can tell if it missed some."""

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import redis
from pydantic_core import to_json

from resight_service.storage.connection import Client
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

_KINDS: dict[bytes, type[AnyChange]] = {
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


def _event(entry_id: bytes, fields: dict[bytes, bytes]) -> Event:
    ((kind, content),) = fields.items()
    return Event(_number(entry_id), _KINDS[kind].model_validate_json(content))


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

    def publish(self, transaction: Client, change: AnyChange) -> None:
        content = change.model_dump_json(exclude_defaults=isinstance(change, DecisionChanged))
        transaction.xadd(self._stream, {_NAMES[type(change)]: content}, id="0-*", maxlen=KEPT)

    def last_number(self) -> int:
        return self._ends()[1]

    def after(self, number: int) -> Sequence[Event | Gap]:
        """Some of those that follow. A deletion leaves holes in the numbers, which are no gap."""
        events = [_event(*entry) for entry in self._client.xrange(self._stream, f"(0-{number}", count=BATCH)]
        if events and isinstance(events[0].change, Restoration):
            return [Gap(number, events[0].number)]
        events = list(takewhile(lambda event: not isinstance(event.change, Restoration), events))
        if events and events[0].number == number + 1:
            return events
        first, last = self._ends()
        if number > last:  # Redis has come back empty, or from a backup
            return [Gap(number, first - 1)]
        return [Gap(number, first - 1)] if number < first - 1 else events

    def wait_after(self, number: int) -> Sequence[Event | Gap]:
        """As `after`, but it waits a moment if there are none."""
        streams = self._client.xread({self._stream: f"0-{number}"}, BATCH, WAIT_MS)
        if streams and _number(streams[0][1][0][0]) == number + 1:
            return [_event(*entry) for entry in streams[0][1]]
        return self.after(number)

    def since(self, after: int, naming: Collection[str] = ()) -> Iterator[Event]:
        """With a few ids as `naming`, most events that hold none of them are passed over unread."""
        words = [to_json(id) for id in naming] if 0 < len(naming) <= 20 else [b""]
        while entries := self._client.xrange(self._stream, f"(0-{after}", count=BATCH):
            for entry_id, fields in entries:
                if any(word in content for content in fields.values() for word in words):
                    yield _event(entry_id, fields)
            after = _number(entries[-1][0])

    def delete(self, transaction: Client, numbers: Sequence[int]) -> None:
        transaction.xdel(self._stream, *(f"0-{number}" for number in numbers))

    def expire(self, before_us: int) -> None:
        """By wall time."""
        oldest = self._client.xrange(self._stream, count=1)
        if not oldest or _event(*oldest[0]).change.wall_time_us >= before_us:
            return
        last = 0
        for event in self.since(0):
            if event.change.wall_time_us >= before_us:
                break
            last = event.number
        self._client.xtrim(self._stream, minid=f"0-{last + 1}", approximate=False)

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
