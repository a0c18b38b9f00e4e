"""Questions that concern Redis as a whole."""

from resight_service.storage.connection import Connections


class Database:
    """The Redis server, or all the masters of a cluster."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    def ping(self) -> None:
        """Raise a StorageError unless every master answers."""
        self._connections.on_masters(lambda master: master.ping())

    def is_durable(self) -> bool:
        """Return whether every master keeps an append-only file."""
        return all(self._connections.on_masters(lambda master: master.info("persistence")["aof_enabled"]))
