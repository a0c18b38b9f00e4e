"""The latest picture from each camera."""

import math

from resight_service.storage.connection import Connections
from resight_service.storage.keys import Keys


class Snapshots:
    """The store of one JPEG for each camera, which expires unless it is replaced."""

    def __init__(self, connections: Connections, keys: Keys, lifetime_s: float) -> None:
        self._connections = connections
        self._keys = keys
        self._lifetime_s = math.ceil(lifetime_s)

    def put(self, camera: str, jpeg: bytes) -> None:
        self._connections.spread(
            [self._keys.snapshot(camera)], lambda pipeline, key: pipeline.set(key, jpeg, ex=self._lifetime_s)
        )

    def get(self, camera: str) -> bytes | None:
        replies = self._connections.spread(
            [camera], lambda pipeline, _: pipeline.get(self._keys.snapshot(camera))
        )
        jpeg: bytes | None = replies[camera]
        return jpeg

    def delete(self, camera: str) -> None:
        self._connections.spread([self._keys.snapshot(camera)], lambda pipeline, key: pipeline.delete(key))
