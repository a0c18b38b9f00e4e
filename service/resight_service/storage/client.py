"""The part of redis-py that storage uses.

redis-py types every reply as a union of its sync, async, text and bytes forms, which no caller can use.
These protocols name the commands in use instead. Add a command here when a store first needs it.
"""

from collections.abc import Callable, Iterator
from typing import Any, NewType, Protocol, Self, cast

import redis

# Writes that are sent to Redis together. Code outside storage can only hand it to a store's methods.
Transaction = NewType("Transaction", object)

StreamEntry = tuple[bytes, dict[bytes, bytes]]  # its id and its fields

_Command = Callable[..., Any]


class Commands(Protocol):
    """The commands that a client answers at once, and that a pipeline queues."""

    append: _Command
    delete: _Command
    eval: _Command
    evalsha: _Command
    execute_command: _Command
    exists: _Command
    expire: _Command
    get: _Command
    getex: _Command
    incr: _Command
    script_load: _Command
    set: _Command
    strlen: _Command

    hdel: _Command
    hexists: _Command
    hget: _Command
    hgetall: _Command
    hkeys: _Command
    hlen: _Command
    hmget: Callable[..., list[bytes | None]]
    hrandfield: _Command
    hset: _Command
    hsetnx: _Command
    hvals: _Command

    lpush: _Command
    lrem: _Command
    ltrim: _Command
    sadd: _Command
    scard: _Command
    smembers: _Command
    srem: _Command

    xack: _Command
    xadd: _Command
    xdel: _Command
    xlen: _Command

    zadd: _Command
    zcard: _Command
    zcount: _Command
    zlexcount: _Command
    zmscore: _Command
    zrange: _Command
    zrangebylex: _Command
    zrangebyscore: _Command
    zrem: _Command
    zremrangebyrank: _Command
    zremrangebyscore: _Command
    zrevrangebylex: _Command
    zscore: _Command


class Pipeline(Commands, Protocol):
    """Commands that are sent in one round trip. Between `watch` and `multi` each is answered at once."""

    execute_command: _Command
    xrange: _Command

    def watch(self, *keys: str) -> object: ...
    def unwatch(self) -> object: ...
    def multi(self) -> None: ...
    def execute(self) -> list[Any]: ...
    def __len__(self) -> int: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *error: object) -> None: ...


class Client(Commands, Protocol):
    """The connections to one Redis server, with the commands that no store puts in a pipeline."""

    bgrewriteaof: Callable[[], bool]
    bgsave: Callable[[], bool]
    config_get: Callable[[str], dict[str, str]]
    hscan_iter: Callable[..., Iterator[tuple[bytes, bytes]]]
    info: Callable[..., dict[str, Any]]
    lpos: Callable[..., int | None]
    mget: Callable[..., list[bytes | None]]
    ping: Callable[[], bool]
    scan_iter: Callable[..., Iterator[bytes]]
    smismember: Callable[..., list[int]]
    srandmember: Callable[..., bytes | None]
    time: Callable[[], tuple[int, int]]
    xclaim: Callable[..., list[StreamEntry]]
    xgroup_create: Callable[..., bool]
    xinfo_stream: Callable[..., dict[str, Any]]
    xpending_range: Callable[..., list[dict[str, Any]]]
    xrange: Callable[..., list[StreamEntry]]
    xread: Callable[..., list[tuple[bytes, list[StreamEntry]]]]
    xreadgroup: Callable[..., list[tuple[bytes, list[StreamEntry]]]]
    xrevrange: Callable[..., list[StreamEntry]]
    xtrim: Callable[..., int]
    zrevrangebyscore: Callable[..., list[bytes]]
    zscan_iter: Callable[..., Iterator[tuple[bytes, float]]]
    zunionstore: Callable[..., int]

    @property
    def connection_pool(self) -> redis.ConnectionPool: ...
    def pipeline(self, transaction: bool = True) -> Pipeline: ...
    def transaction(
        self, attempt: Callable[[Pipeline], object], /, *watched: str, value_from_callable: bool = False
    ) -> object: ...
    def close(self) -> None: ...


def as_client(client: redis.Redis | redis.RedisCluster) -> Client:
    return cast(Client, client)


def pipeline_of(transaction: Transaction) -> Pipeline:
    """Return the pipeline on which a store queues its part of a transaction."""
    return cast(Pipeline, transaction)
