"""Connecting to one Redis or to a cluster, and checking that it is fit for use."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import redis
from redis.connection import parse_url
from redis.exceptions import AskError, ClusterDownError, ReadOnlyError, RedisClusterException, TryAgainError

from resight.common.errors import InputError
from resight_service.storage.client import Client, Pipeline, Transaction, as_client
from resight_service.storage.keys import FORMAT_VERSION, Keys

StorageError = redis.RedisError
# The time-out applies to blocking reads too, so it must be longer than any of them.
_OPTIONS: dict[str, Any] = {"socket_timeout": 10, "protocol": 2, "max_connections": 1000}

Item = TypeVar("Item")
Ask = Callable[[Pipeline, Item], object]


def ask_each(client: Client, items: Iterable[Item], ask: Ask[Item]) -> dict[Item, Any]:
    """The first reply to each item's commands, in one round trip."""
    firsts, pipeline = dict[Item, int](), client.pipeline(transaction=False)
    for item in dict.fromkeys(items):
        firsts[item] = len(pipeline)
        ask(pipeline, item)
    replies = pipeline.execute()
    return {item: replies[first] for item, first in firsts.items()}


def now_ms(client: Client) -> int:
    """By Redis's clock, which all machines share."""
    seconds, microseconds = client.time()
    return int(seconds * 1000 + microseconds // 1000)


class Connections:
    """`home` is the server that holds the site's tagged keys, so transactions work on a cluster too."""

    def __init__(self, url: str, keys: Keys) -> None:
        try:
            self.home = as_client(redis.Redis.from_url(url, **_OPTIONS))
        except ValueError as error:  # its text may repeat a password
            raise InputError(
                "the Redis URL must look like redis://host:port, rediss://... or unix:///path"
            ) from error
        self._cluster: redis.RedisCluster | None = None
        try:
            if self.home.info("cluster")["cluster_enabled"]:
                self._join_cluster(url, keys.format)
            self._check(keys)
        except (redis.RedisError, TypeError) as error:  # the latter from an unknown option in the URL
            self.close()
            raise InputError(f"cannot use Redis: {error}", "no_redis") from error
        except BaseException:
            self.close()
            raise

    @property
    def is_cluster(self) -> bool:
        return self._cluster is not None

    def spread(self, items: Iterable[Item], ask: Ask[Item]) -> dict[Item, Any]:
        """`ask_each`, for keys with no tag."""
        with _as_storage_error():
            return ask_each(as_client(self._cluster) if self._cluster else self.home, items, ask)

    def write(
        self, bulk: Callable[[Transaction], object], then: Callable[[Transaction], object]
    ) -> list[Any]:
        """Keys with no tag, and then a transaction that refers to them, whose replies it returns.

        One server takes both at once, which saves a round trip and a write to disk.
        """
        transaction = self.home.pipeline()
        if self._cluster:
            with _as_storage_error():
                first = self._cluster.pipeline(transaction=False)
                bulk(Transaction(first))
                first.execute()
        else:
            bulk(Transaction(transaction))
        before = len(transaction)
        then(Transaction(transaction))
        return list(transaction.execute()[before:])

    def on_masters(self, ask: Callable[[Client], Item]) -> list[Item]:
        if not self._cluster:
            return [ask(self.home)]
        try:
            masters = map(self._cluster.get_redis_connection, self._cluster.get_primaries())
            return [ask(as_client(master)) for master in masters]
        except (redis.ConnectionError, redis.TimeoutError):  # a replica may have taken over
            with _as_storage_error():
                self._cluster.nodes_manager.initialize()
            raise

    def close(self) -> None:
        self.home.close()
        if self._cluster:
            self._cluster.disconnect_connection_pools()
            self._cluster.close()

    def _join_cluster(self, url: str, tagged_key: str) -> None:
        """Make `home` a plain client that follows the tagged key's slot from master to master.

        RedisCluster cannot take its place. As of redis-py 8.2 its transactions leave replies unparsed and
        refuse SCRIPT LOAD, its pipelines refuse EVAL, and it asks any master for the TIME.
        """
        with _as_storage_error():
            cluster = self._cluster = redis.RedisCluster.from_url(url, **_OPTIONS)
        options = parse_url(url) | _OPTIONS

        class ToHome(options.get("connection_class", redis.Connection)):  # type: ignore[misc]
            """Finds the slot's owner each time it connects, and hangs up when the slot has moved."""

            def _connect(self) -> Any:
                with _as_storage_error():
                    cluster.nodes_manager.initialize()
                    owner = cluster.get_node_from_key(tagged_key)
                self.host, self.port = owner.host, owner.port
                return super()._connect()

            def read_response(self, *arguments: Any, **settings: Any) -> Any:
                try:
                    return super().read_response(*arguments, **settings)
                except (AskError, TryAgainError, ClusterDownError, ReadOnlyError) as error:
                    self.disconnect()
                    raise redis.ConnectionError(f"the cluster is changing: {error}") from error

        self.home.close()
        pool = redis.ConnectionPool(**options | {"connection_class": ToHome})
        self.home = as_client(redis.Redis.from_pool(pool))

    def _check(self, keys: Keys) -> None:
        for info in self.on_masters(lambda master: master.info()):
            if int(str(info["redis_version"]).split(".")[0]) < 7:
                raise InputError(f"Redis is version {info['redis_version']}, and 7.0 or later is needed")
            if (policy := info["maxmemory_policy"]) != "noeviction":
                raise InputError(
                    f"Redis's maxmemory-policy is {policy}, which would drop reports: set it to noeviction"
                )
        stored = self.home.get(keys.format)  # read first, as a full Redis refuses every write
        if stored is None:
            self.home.set(keys.format, FORMAT_VERSION, nx=True)
        elif stored.decode() != str(FORMAT_VERSION):
            raise InputError(
                f"Redis holds data of format version {stored.decode()}, "
                f"but this resight reads {FORMAT_VERSION}"
            )


@contextmanager
def _as_storage_error() -> Iterator[None]:
    try:
        yield
    except RedisClusterException as error:  # alone of redis-py's, it is no RedisError
        raise redis.ConnectionError(str(error)) from error
