"""The reports' crops, by digest."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence

from resight_service.storage.client import Transaction, pipeline_of
from resight_service.storage.connection import Connections
from resight_service.storage.keys import Keys
from resight_service.storage.records import Record
from resight_service.storage.segments.parts import Part
from resight_service.storage.segments.reader import SegmentReader


def crop_digest(report_id: str, crop: bytes) -> str:
    """Return a crop's name. It depends on the id too, so a refused report cannot overwrite another's crop."""
    return hashlib.sha256(report_id.encode() + b"\0" + crop).hexdigest()[:32]


class CropStore:
    """The store of crops. Each has a Redis key, which expires with it, also once it has moved to a segment.

    On a cluster the keys spread over all masters.
    """

    def __init__(self, connections: Connections, keys: Keys, segments: SegmentReader) -> None:
        self._connections = connections
        self._keys = keys
        self._segments = segments

    def put(self, transaction: Transaction, crops: Mapping[str, bytes], lifetime_s: float) -> None:
        """Store the crops that are new. They share a round trip and a disk sync with their reports."""
        pipeline = pipeline_of(transaction)
        for digest, crop in crops.items():
            pipeline.set(self._keys.crop(digest), crop, ex=math.ceil(lifetime_s), nx=True)

    def get(self, digests: Iterable[str]) -> dict[str, bytes | None]:
        """Return each crop, or None for one that has gone."""
        return self._segments.resolve(self._stored(digests))

    def parts(self, records: Sequence[Record]) -> list[Part]:
        stored = self._stored(digest for record in records for digest in record.crop_digests)
        crops = self._segments.resolve(stored)
        return [
            Part("string", self._keys.crop(digest), value, content=crops[digest] or b"")
            for digest, value in stored.items()
            if value
        ]

    def existing(self, digests: Iterable[str]) -> set[str]:
        """Return the digests of those crops that have not gone."""
        found = self._connections.spread(
            digests, lambda pipeline, digest: pipeline.exists(self._keys.crop(digest))
        )
        return {digest for digest, exists in found.items() if exists}

    def keep(self, digests: Iterable[str], lifetime_s: float) -> None:
        """Keep the crops for at least this long from now."""
        self._connections.spread(
            digests,
            lambda pipeline, digest: pipeline.expire(self._keys.crop(digest), math.ceil(lifetime_s), gt=True),
        )

    def delete(self, digests: Iterable[str]) -> None:
        self._connections.spread(digests, lambda pipeline, digest: pipeline.delete(self._keys.crop(digest)))

    def _stored(self, digests: Iterable[str]) -> dict[str, bytes | None]:
        distinct = list(dict.fromkeys(digests))
        values = self._connections.get_all([self._keys.crop(digest) for digest in distinct])
        return dict(zip(distinct, values, strict=True))
