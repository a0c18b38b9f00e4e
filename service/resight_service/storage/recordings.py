"""How far ingest is with each camera's recording."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from resight.site import Camera
from resight_service.storage.connection import Client
from resight_service.storage.keys import Keys


class RecordingState(BaseModel):
    state: Literal["waiting", "reading", "finished", "failed"] = "waiting"
    share_done: float = 0
    size_bytes: int | None = None
    error: str | None = None


def _field(camera: Camera) -> str:
    """Another file name, start, zone or line makes another recording. The API need not see the file."""
    name = camera.source and camera.source.name
    identity = (camera.id, name, str(camera.start), camera.zone, camera.line)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


class Recordings:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys

    def put(self, camera: Camera, state: RecordingState) -> None:
        self._client.hset(self._keys.recordings, _field(camera), state.model_dump_json())

    def get(self, cameras: Sequence[Camera]) -> dict[str, RecordingState]:
        stored = self._client.hmget(self._keys.recordings, list(map(_field, cameras))) if cameras else []
        states = (RecordingState.model_validate_json(state or "{}") for state in stored)
        return {camera.id: state for camera, state in zip(cameras, states, strict=True)}
