"""Crops, identifiers and snapshots. All expire, and are written before anything that refers to them."""

from collections.abc import Iterable, Mapping
from typing import cast

from resight_service.storage.connection import Client, ask_each
from resight_service.storage.keys import Keys

CROP_LIFETIME_S = 24 * 3600

IdentifierKey = tuple[str, str]  # crop digest and model id


class Bulk:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys

    def put_crops(self, crops: Mapping[str, bytes]) -> None:
        """Crops go by their digest, so a report that is then refused cannot overwrite another's."""
        ask_each(
            self._client,
            crops,
            lambda to, digest: to.set(self._keys.crop(digest), crops[digest], CROP_LIFETIME_S),
        )

    def crops(self, digests: Iterable[str]) -> dict[str, bytes | None]:
        return ask_each(self._client, digests, lambda to, digest: to.get(self._keys.crop(digest)))

    def keep_crops(self, digests: Iterable[str], lifetime_s: int) -> None:
        ask_each(
            self._client, digests, lambda to, digest: to.expire(self._keys.crop(digest), lifetime_s, gt=True)
        )

    def put_snapshot(self, camera: str, jpeg: bytes) -> None:
        self._client.set(self._keys.snapshot(camera), jpeg, CROP_LIFETIME_S)

    def snapshot(self, camera: str) -> bytes | None:
        return cast(bytes | None, self._client.get(self._keys.snapshot(camera)))

    def put_identifiers(self, identifiers: Mapping[IdentifierKey, bytes], lifetime_s: int) -> None:
        ask_each(
            self._client,
            identifiers,
            lambda to, key: to.set(self._keys.identifier(*key), identifiers[key], lifetime_s),
        )

    def identifiers(self, wanted: Iterable[IdentifierKey]) -> dict[IdentifierKey, bytes | None]:
        return ask_each(self._client, wanted, lambda to, key: to.get(self._keys.identifier(*key)))
