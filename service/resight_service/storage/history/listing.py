"""Starting the marks on a Redis that already has data, and dropping those that no one will use."""

from collections.abc import Iterator

from resight.common.times import HOUR_US
from resight.site import Site
from resight_service.storage.archive import Archive
from resight_service.storage.client import Client
from resight_service.storage.connection import ask_each
from resight_service.storage.history.in_redis import RedisRows
from resight_service.storage.history.marks import mark_hours, new_stamp
from resight_service.storage.history.reader import LISTED
from resight_service.storage.history.rows import Names
from resight_service.storage.keys import CameraHour, Keys, first_score

_FORGET_DAY_IF_UNMARKED = """#!lua flags=allow-oom
local marked_days, marks = unpack(KEYS)
if redis.call('EXISTS', marks) == 0 then
    redis.call('ZREM', marked_days, ARGV[1])
end
"""
_DROP_MARKS_IF_UNUSED = """#!lua flags=allow-oom
local state, marked_days, marks = unpack(KEYS)
local listed, day = unpack(ARGV)
if redis.call('HEXISTS', state, listed) == 0 then
    redis.call('DEL', marks)
    redis.call('ZREM', marked_days, day)
end
"""


def mark_all_once(client: Client, keys: Keys, site: Site) -> None:
    """Mark each hour that Redis has rows of, unless that has been done. No file is written before it is."""
    if client.hget(keys.history_state, LISTED) == b"1":
        return
    client.hsetnx(keys.history_state, LISTED, 0)  # from now on, no mark is dropped
    archive = Archive(client, keys)
    for camera in sorted({*RedisRows(client, keys, site, Names()).cameras, *archive.cameras()}):
        transaction = client.pipeline()
        mark_hours(
            transaction, keys, [*_kept_hours(client, keys, camera), *archive.hours([camera])], new_stamp(0)
        )
        transaction.execute()
    client.hset(keys.history_state, LISTED, 1)


def forget_day_if_unmarked(client: Client, keys: Keys, day: int) -> None:
    client.eval(_FORGET_DAY_IF_UNMARKED, 2, keys.history_marked_days, keys.history_marks(day), day)


def drop_unused_marks(client: Client, keys: Keys) -> None:
    """Drop the marks of a site that has never had a blob store, so that they do not pile up."""
    ask_each(
        client,
        map(int, client.zrange(keys.history_marked_days, 0, -1)),
        lambda pipeline, day: pipeline.eval(
            _DROP_MARKS_IF_UNUSED,
            3,
            keys.history_state,
            keys.history_marked_days,
            keys.history_marks(day),
            LISTED,
            day,
        ),
    )


def _kept_hours(client: Client, keys: Keys, camera: str) -> Iterator[CameraHour]:
    from_us: int | str = "-inf"
    while True:
        time_us = first_score(
            client.zrangebyscore(keys.passes(camera), from_us, "+inf", 0, 1, withscores=True)
        )
        if time_us is None:
            return
        yield CameraHour(camera, time_us // HOUR_US)
        from_us = (time_us // HOUR_US + 1) * HOUR_US
