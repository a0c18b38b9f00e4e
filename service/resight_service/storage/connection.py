"""Connecting to Redis, and checking that it is fit for use."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import redis
import redis.asyncio

from resight.errors import InputError
from resight_service.storage.keys import FORMAT_VERSION, Keys

StorageError = redis.RedisError
TIMEOUT_S = 10  # applies to blocking reads too, so it must be longer than any of them
MAX_CONNECTIONS = 1000

# redis-py types every reply as a union of its sync, async, text and bytes forms.
Client = Any
Item = TypeVar("Item")


def connect(url: str) -> Client:
    try:
        return redis.Redis.from_url(
            url, socket_timeout=TIMEOUT_S, protocol=2, max_connections=MAX_CONNECTIONS
        )
    except ValueError as error:  # its text may repeat a password
        raise InputError(
            "the Redis URL must look like redis://host:port, rediss://... or unix:///path"
        ) from error


def connect_async(url: str) -> Client:
    return redis.asyncio.Redis.from_url(
        url, socket_timeout=TIMEOUT_S, protocol=2, max_connections=MAX_CONNECTIONS
    )


def ask_each(client: Client, items: Iterable[Item], ask: Callable[[Client, Item], object]) -> dict[Item, Any]:
    """One command for each item, in one round trip."""
    distinct, pipeline = list(dict.fromkeys(items)), client.pipeline(transaction=False)
    for item in distinct:
        ask(pipeline, item)
    return dict(zip(distinct, pipeline.execute(), strict=True))


def check_server(client: Client, keys: Keys) -> None:
    try:
        info = client.info()
        client.set(keys.format, FORMAT_VERSION, nx=True)
        stored = client.get(keys.format).decode()
    except (redis.RedisError, TypeError) as error:  # the latter from an unknown option in the URL
        raise InputError(f"cannot use Redis: {error}") from error
    if int(str(info["redis_version"]).split(".")[0]) < 7:
        raise InputError(f"Redis is version {info['redis_version']}, and 7.0 or later is needed")
    if info["maxmemory_policy"] != "noeviction":
        policy = info["maxmemory_policy"]
        raise InputError(
            f"Redis's maxmemory-policy is {policy}, which would drop reports: set it to noeviction"
        )
    if stored != str(FORMAT_VERSION):
        raise InputError(
            f"Redis holds data of format version {stored}, but this resight reads {FORMAT_VERSION}"
        )
