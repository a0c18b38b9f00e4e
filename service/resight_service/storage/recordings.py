"""How far ingest is with each camera's recording."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from resight.site import Camera
from resight_service.storage.connection import Client
from resight_service.storage.keys import Keys


class RecordingState(BaseModel):
    state: Literal["waiting", "reading", "finished", "failed"] = "waiting"
    share_done: float = 0
    size_bytes: int | None = None
    settings: str | None = Field(None, description="The start, zone and line that it was played with")
    error: str | None = None


def _field(camera: Camera) -> str:
    """By the file's name alone: it may have moved, and the API need not see it."""
    return repr((camera.id, camera.source and camera.source.name))


class Recordings:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys

    def put(self, camera: Camera, state: RecordingState) -> None:
        self._client.hset(self._keys.recordings, _field(camera), state.model_dump_json())

    def get(self, cameras: Sequence[Camera]) -> dict[str, RecordingState]:
        stored = self._client.hmget(self._keys.recordings, list(map(_field, cameras))) if cameras else []
        states = (RecordingState.model_validate_json(state or "{}") for state in stored)
        return {camera.id: state for camera, state in zip(cameras, states, strict=True)}
