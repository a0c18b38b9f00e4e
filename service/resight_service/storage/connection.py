"""Connecting to one Redis or to a cluster, and checking that it is fit for use."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import hiredis
import redis
from redis.connection import parse_url
from redis.exceptions import AskError, ClusterDownError, ReadOnlyError, RedisClusterException, TryAgainError

from resight.common.errors import InputError
from resight_service.storage.binary import MIN_MAJOR_VERSION
from resight_service.storage.client import Client, Pipeline, Transaction, as_client
from resight_service.storage.keys import FORMAT_VERSION, Keys
from resight_service.storage.migration import index_version_1_reports

StorageError = redis.RedisError
# The time-out applies to blocking reads too, so it must be longer than any of them.
_CONNECTION_OPTIONS: dict[str, Any] = {"socket_timeout": 10, "protocol": 2, "max_connections": 1000}

Item = TypeVar("Item")
Ask = Callable[[Pipeline, Item], object]


def ask_each(client: Client, items: Iterable[Item], ask: Ask[Item]) -> dict[Item, Any]:
    """Send the commands that `ask` queues for each item in one round trip, and return each first reply."""
    pipeline = client.pipeline(transaction=False)
    first_reply_index: dict[Item, int] = {}
    for item in dict.fromkeys(items):
        first_reply_index[item] = len(pipeline)
        ask(pipeline, item)
    replies = pipeline.execute()
    return {item: replies[index] for item, index in first_reply_index.items()}


def read_hashes(
    client: Client, items: Iterable[Item], key_of: Callable[[Item], str]
) -> dict[Item, dict[bytes, bytes]]:
    """Return the fields of each item's hash. One that does not exist has none."""
    return {
        item: dict(zip(reply[::2], reply[1::2], strict=True)) if reply else {}
        for item, reply in _read_each(client, "HGETALL", items, key_of).items()
    }


def read_sets(
    client: Client, items: Iterable[Item], key_of: Callable[[Item], str]
) -> dict[Item, list[bytes]]:
    """Return the members of each item's set."""
    return _read_each(client, "SMEMBERS", items, key_of)


def _read_each(
    client: Client, command: str, items: Iterable[Item], key_of: Callable[[Item], str]
) -> dict[Item, list[bytes]]:
    """Do as `ask_each`, with no pipeline. Its bookkeeping would take most of the time of such plain reads."""
    commands = {item: (command, key_of(item)) for item in items}
    if not commands:
        return {}
    pool: Any = client.connection_pool
    connection = pool.get_connection()
    try:
        connection.send_packed_command(connection.pack_commands(commands.values()))
        return {item: connection.read_response() for item in commands}
    except BaseException:
        connection.disconnect()  # or its next user would get the unread replies
        raise
    finally:
        pool.release(connection)


def lowest_scored(client: Client, key: str, until: float, limit: int) -> dict[str, float]:
    """Return the first members of a sorted set whose scores are from 0 to `until`, each with its score."""
    listed = client.zrangebyscore(key, 0, until, start=0, num=limit, withscores=True)
    return {member.decode(): score for member, score in listed}


def now_ms(client: Client) -> int:
    """Return the time by Redis's clock, which all machines share."""
    seconds, microseconds = client.time()
    return int(seconds * 1000 + microseconds // 1000)


class Connections:
    """The connections to one Redis server, or to a cluster.

    `home` is the server that holds the keys with the site's hash tag, so transactions work on a cluster
    too. Keys with no tag may be on any master.
    """

    def __init__(self, url: str, keys: Keys) -> None:
        try:
            self.home = _connect(_options_of(url))
        except ValueError as error:  # its text may repeat a password
            raise InputError(
                "the Redis URL must look like redis://host:port, rediss://... or unix:///path"
            ) from error
        self._cluster: redis.RedisCluster | None = None
        try:
            if self.home.info("cluster")["cluster_enabled"]:
                self._join_cluster(url, keys.format)
            self._check_servers()
            self._check_format(keys)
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
        """Do as `ask_each`, for keys with no hash tag."""
        client = as_client(self._cluster) if self._cluster else self.home
        with _as_storage_error():
            return ask_each(client, items, ask)

    def get_all(self, keys: Sequence[str]) -> list[bytes | None]:
        """Read the values of keys with no hash tag. A single server gives them all for one command."""
        if self._cluster or not keys:
            values = self.spread(keys, lambda pipeline, key: pipeline.get(key))
            return [values[key] for key in keys]
        return self.home.mget(keys)

    def write(
        self, put_untagged: Callable[[Transaction], object], put_tagged: Callable[[Transaction], object]
    ) -> list[Any]:
        """Write keys with no hash tag, and then a transaction that refers to them. Return its replies.

        A single server takes both at once, which saves a round trip and a write to disk.
        """
        transaction = self.home.pipeline()
        if self._cluster:
            with _as_storage_error():
                cluster_pipeline = self._cluster.pipeline(transaction=False)
                put_untagged(Transaction(cluster_pipeline))
                cluster_pipeline.execute()
        else:
            put_untagged(Transaction(transaction))
        untagged_count = len(transaction)
        put_tagged(Transaction(transaction))
        return list(transaction.execute()[untagged_count:])

    def on_masters(self, ask: Callable[[Client], Item]) -> list[Item]:
        """Call `ask` on each master of the cluster, or on the single server."""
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
            cluster = redis.RedisCluster.from_url(url, **_CONNECTION_OPTIONS)
        self._cluster = cluster
        options = _options_of(url)
        connection_class = options["connection_class"]

        class HomeConnection(connection_class):  # type: ignore[misc, valid-type]
            """A connection that finds the slot's owner as it connects, and hangs up if the slot moves."""

            def _connect(self) -> Any:
                with _as_storage_error():
                    cluster.nodes_manager.initialize()
                    owner = cluster.get_node_from_key(tagged_key)
                self.host = owner.host
                self.port = owner.port
                return super()._connect()

            def read_response(self, *arguments: Any, **settings: Any) -> Any:
                try:
                    return super().read_response(*arguments, **settings)
                except (AskError, TryAgainError, ClusterDownError, ReadOnlyError) as error:
                    self.disconnect()
                    raise redis.ConnectionError(f"the cluster is changing: {error}") from error

        self.home.close()
        self.home = _connect(options | {"connection_class": HomeConnection})

    def _check_servers(self) -> None:
        for info in self.on_masters(lambda master: master.info()):
            version = str(info["redis_version"])
            major_version = int(version.split(".")[0])
            if major_version < MIN_MAJOR_VERSION:
                raise InputError(f"Redis is version {version}, and {MIN_MAJOR_VERSION}.0 or later is needed")
            policy = info["maxmemory_policy"]
            if policy != "noeviction":
                raise InputError(
                    f"Redis's maxmemory-policy is {policy}, which would drop reports: set it to noeviction"
                )

    def _check_format(self, keys: Keys) -> None:
        """Refuse data of a later format version, and mark the site with this one.

        Data of version 1 is migrated first. The mark keeps an older resight from what is written next.
        """
        stored = self.home.get(keys.format)  # read first, as a full Redis refuses every write
        if stored is None:
            self.home.set(keys.format, FORMAT_VERSION, nx=True)
        elif stored == b"1":
            with suppress(redis.OutOfMemoryError):  # then nothing else can be written either
                index_version_1_reports(self.home, keys)
                self.home.set(keys.format, FORMAT_VERSION)
        elif stored.decode() != str(FORMAT_VERSION):
            raise InputError(
                f"Redis holds data of format version {stored.decode()}, "
                f"but this resight reads {FORMAT_VERSION}"
            )


def _options_of(url: str) -> dict[str, Any]:
    """Return the options of a pool of connections to the server at a URL."""
    options: dict[str, Any] = _CONNECTION_OPTIONS | parse_url(url)
    options["protocol"] = 2  # whatever the URL says, as `read_hashes` takes replies in that form

    class PackingConnection(options.get("connection_class", redis.Connection)):  # type: ignore[misc]
        """A connection that packs a pipeline in C and sends it whole.

        redis-py's own encodes each argument in Python, and wakes Redis for every few kilobytes.
        """

        def pack_commands(self, commands: Iterable[tuple[Any, ...]]) -> list[bytes]:
            # A name may be two words, as in "SCRIPT LOAD".
            packed = [hiredis.pack_command((*command[0].split(), *command[1:])) for command in commands]
            return [b"".join(packed)]

    return options | {"connection_class": PackingConnection}


def _connect(options: dict[str, Any]) -> Client:
    return as_client(redis.Redis.from_pool(redis.ConnectionPool(**options)))


@contextmanager
def _as_storage_error() -> Iterator[None]:
    try:
        yield
    except RedisClusterException as error:  # the only redis-py error that is not a RedisError
        raise redis.ConnectionError(str(error)) from error
