"""Reading what a link learns from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from resight.association.claims import Pair
from resight.common.reports import Pass
from resight.links.data import UnavailableError
from resight.links.pair_table import PairTable
from resight.links.sample import BestCandidate
from resight.site import Link, Site
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.client import Client
from resight_service.storage.crops import CropStore
from resight_service.storage.keys import Keys, first_score, parse_members
from resight_service.storage.pairs import Pairs
from resight_service.storage.passes import parse_passes
from resight_service.storage.reports import Reports


class RedisLinkData:
    """The `LinkData` of a running service, from the indexes of reports and decisions."""

    def __init__(
        self, client: Client, keys: Keys, site: Site, reports: Reports, crops: CropStore, pairs: Pairs
    ) -> None:
        self._client = client
        self._keys = keys
        self._site = site
        self._reports = reports
        self._crops = crops
        self._pairs = pairs

    def next_report_us(self, camera: str, after_us: int) -> int | None:
        key = self._keys.passes(camera)
        first = self._client.zrangebyscore(key, f"({after_us}", "+inf", start=0, num=1, withscores=True)
        return first_score(first)

    def count(self, camera: str, since_us: int, until_us: int) -> int:
        return int(self._client.zcount(self._keys.passes(camera), since_us, until_us))

    def best_crops(self, ids: Sequence[str]) -> list[bytes]:
        records = self._reports.get(ids)
        digests = [digest for id in ids if id in records for digest in records[id].crop_digests[:1]]
        with _as_unavailable():
            stored = self._crops.get(digests)
        crops = [stored[digest] for digest in digests]
        return [crop for crop in crops if crop]

    def pairs(self, link: Link, later_ids: Sequence[str]) -> list[Pair]:
        key = link.key
        with _as_unavailable():
            incoming = self._pairs.incoming(later_ids)
        return [pair for pairs in incoming.values() for pair in pairs if pair.link == key]

    def pair_table(self, link: Link, later_ids: Sequence[str], scorer_id: str) -> PairTable:
        with _as_unavailable():
            return self._pairs.incoming_table(later_ids, link.key, scorer_id)

    def passes(self, camera: str, since_us: int, until_us: int, newest: int | None = None) -> list[Pass]:
        key = self._keys.passes(camera)
        if newest:
            members = self._client.zrevrangebyscore(key, until_us, since_us, start=0, num=newest)[::-1]
        else:
            members = self._client.zrangebyscore(key, since_us, until_us)
        return parse_passes(camera, members)

    def best_candidates(self, link: Link, since_us: int, until_us: int) -> dict[str, BestCandidate]:
        """Return the best candidate of each report at the link's last camera.

        An unmatched candidate on another link is left out, as it counts the same as none.
        """
        links_to_camera = self._site.links_to(link.to_camera)
        pipeline = self._client.pipeline(transaction=False)
        pipeline.zrangebyscore(self._keys.unmatched_candidates(link.key), since_us, until_us)
        for other in links_to_camera:
            pipeline.zrangebyscore(self._keys.trips(other.key), since_us, until_us)
        unmatched, *trips_by_link = map(parse_members, pipeline.execute())

        best = {
            later: BestCandidate(link.from_camera, earlier, travel_s, matched=False)
            for later, earlier, travel_s in unmatched
        }
        for other, trips in zip(links_to_camera, trips_by_link, strict=True):
            for later, earlier, travel_s in trips:
                best[later] = BestCandidate(other.from_camera, earlier, travel_s, matched=True)
        return best


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except BlobStoreError as error:
        raise UnavailableError(str(error)) from error
