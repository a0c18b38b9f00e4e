"""Crops, identifiers and snapshots. All expire, and are written before anything that refers to them."""

import math
from collections.abc import Iterable, Mapping
from typing import cast

from resight.site import Site
from resight_service.storage.client import Transaction, pipeline_of
from resight_service.storage.connection import Connections
from resight_service.storage.keys import Keys

IdentifierKey = tuple[str, str]  # crop digest and model id


class Bulk:
    def __init__(self, connections: Connections, keys: Keys, site: Site) -> None:
        self._ask, self._keys = connections.spread, keys
        self._crops_s = math.ceil(site.retention.crops_s)
        longest_s = max((link.bound_s[1] for link in site.links), default=0)
        self._identifiers_s = min(self._crops_s, math.ceil(longest_s + site.lateness_s))

    def put_crops(self, transaction: Transaction, crops: Mapping[str, bytes]) -> None:
        """A digest is of the report's id and the crop, so a refused report cannot overwrite another's."""
        pipeline = pipeline_of(transaction)
        for digest, crop in crops.items():
            pipeline.set(self._keys.crop(digest), crop, self._crops_s, nx=True)

    def crops(self, digests: Iterable[str]) -> dict[str, bytes | None]:
        return self._ask(digests, lambda to, digest: to.get(self._keys.crop(digest)))

    def keep_crops(self, digests: Iterable[str], lifetime_s: float) -> None:
        self._ask(
            digests, lambda to, digest: to.expire(self._keys.crop(digest), math.ceil(lifetime_s), gt=True)
        )

    def delete_crops(self, digests: Iterable[str]) -> None:
        self._ask(digests, lambda to, digest: to.delete(self._keys.crop(digest)))

    def put_snapshot(self, camera: str, jpeg: bytes) -> None:
        self._ask([camera], lambda to, _: to.set(self._keys.snapshot(camera), jpeg, self._crops_s))

    def snapshot(self, camera: str) -> bytes | None:
        return cast(
            bytes | None, self._ask([camera], lambda to, _: to.get(self._keys.snapshot(camera)))[camera]
        )

    def delete_snapshot(self, camera: str) -> None:
        self._ask([camera], lambda to, _: to.delete(self._keys.snapshot(camera)))

    def put_identifiers(self, transaction: Transaction, identifiers: Mapping[IdentifierKey, bytes]) -> None:
        pipeline = pipeline_of(transaction)
        for (digest, model_id), identifier in identifiers.items():
            pipeline.hset(self._keys.identifiers(digest), model_id, identifier)
            pipeline.expire(self._keys.identifiers(digest), self._identifiers_s)

    def identifiers(self, wanted: Iterable[IdentifierKey]) -> dict[IdentifierKey, bytes | None]:
        return self._ask(wanted, lambda to, key: to.hget(self._keys.identifiers(key[0]), key[1]))

    def delete_identifiers(self, digests: Iterable[str]) -> None:
        self._ask(digests, lambda to, digest: to.delete(self._keys.identifiers(digest)))
