"""The log of all changes. Events are numbered, so a reader can tell if it missed some."""

from collections.abc import AsyncGenerator
from typing import NamedTuple

from resight_service.storage.connection import Client, connect_async
from resight_service.storage.keys import Keys
from resight_service.storage.records import AnyChange, CameraChange, Change, LinkChange

KEPT = 100_000
WAIT_MS = 5000
BATCH = 200

_KINDS: dict[bytes, type[AnyChange]] = {b"link": LinkChange, b"change": Change, b"camera": CameraChange}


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


class Events:
    def __init__(self, client: Client, keys: Keys, url: str) -> None:
        self._client, self._stream, self._url = client, keys.events, url

    def publish(self, transaction: Client, change: AnyChange) -> None:
        kind = next(name for name, kind in _KINDS.items() if isinstance(change, kind))
        transaction.xadd(self._stream, {kind: change.model_dump_json()}, id="0-*", maxlen=KEPT)

    def last_number(self) -> int:
        newest = self._client.xrevrange(self._stream, count=1)
        return _number(newest[0][0]) if newest else 0

    def since(self, after: int) -> list[Event]:
        return [_event(*entry) for entry in self._client.xrange(self._stream, f"(0-{after}")]

    async def follow(self, after: int) -> AsyncGenerator[Event | Gap]:
        client = connect_async(self._url)
        try:
            while True:
                newest = await client.xrevrange(self._stream, count=1)
                if after > (_number(newest[0][0]) if newest else 0):  # Redis has come back empty
                    yield Gap(after, 0)
                    after = 0
                while streams := await client.xread({self._stream: f"0-{after}"}, BATCH, WAIT_MS):
                    for event in (_event(*entry) for entry in streams[0][1]):
                        if event.number != after + 1:
                            yield Gap(after, event.number - 1)
                        yield event
                        after = event.number
        finally:
            await client.aclose()
