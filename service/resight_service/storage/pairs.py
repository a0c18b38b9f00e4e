"""The scores of pairs of reports."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal

from resight.association.claims import Pair
from resight.site import Site
from resight_service.storage.client import Client, Transaction, pipeline_of
from resight_service.storage.connection import read_hashes
from resight_service.storage.encoding import decode_pair, encode_pair
from resight_service.storage.keys import Keys, index_end, index_member, link_member, member_id, short_code
from resight_service.storage.records import Record

_Direction = Literal["incoming", "outgoing"]


class Pairs:
    """The store of scored pairs.

    Each pair is stored twice: among its later report's incoming pairs, and its earlier report's outgoing.
    """

    def __init__(self, client: Client, keys: Keys, site: Site) -> None:
        self._client = client
        self._keys = keys
        self._site = site
        self._codes_by_link = {link: short_code(link_member(link)) for link in site.links_by_key}
        self._links_by_code = {code: link for link, code in self._codes_by_link.items()}

    def incoming(self, later: Collection[str]) -> dict[str, list[Pair]]:
        stored = read_hashes(self._client, later, self._keys.incoming)
        pairs: dict[str, list[Pair]] = {later_id: [] for later_id in stored}
        for later_id, fields in stored.items():
            for earlier_id, packed in fields.items():
                pair = decode_pair(packed, earlier_id.decode(), later_id, self._links_by_code)
                if pair:
                    pairs[later_id].append(pair)
        return pairs

    def outgoing(self, earlier: Collection[str]) -> dict[str, list[Pair]]:
        stored = read_hashes(self._client, earlier, self._keys.outgoing)
        pairs: dict[str, list[Pair]] = {earlier_id: [] for earlier_id in stored}
        for earlier_id, fields in stored.items():
            for later_id, packed in fields.items():
                pair = decode_pair(packed, earlier_id, later_id.decode(), self._links_by_code)
                if pair:
                    pairs[earlier_id].append(pair)
        return pairs

    def put(self, transaction: Transaction, pairs: Iterable[Pair]) -> None:
        incoming: dict[str, dict[str, bytes]] = defaultdict(dict)
        outgoing: dict[str, dict[str, bytes]] = defaultdict(dict)
        for pair in pairs:
            packed = encode_pair(pair, self._codes_by_link[pair.link])
            incoming[pair.later][pair.earlier] = packed
            outgoing[pair.earlier][pair.later] = packed
        pipeline = pipeline_of(transaction)
        for later_id, fields in incoming.items():
            pipeline.hset(self._keys.incoming(later_id), mapping=fields)
        for earlier_id, fields in outgoing.items():
            pipeline.hset(self._keys.outgoing(earlier_id), mapping=fields)

    def drop(self, transaction: Transaction, ids: Collection[str]) -> None:
        """Delete the reports' own copies of their pairs. Their partners keep theirs."""
        incoming_keys = [self._keys.incoming(report_id) for report_id in ids]
        outgoing_keys = [self._keys.outgoing(report_id) for report_id in ids]
        pipeline_of(transaction).delete(*incoming_keys, *outgoing_keys)

    def drop_from_partners(
        self, transaction: Transaction, records: Collection[Record], fresh_ids: Collection[str]
    ) -> None:
        """Delete the copies of the reports' pairs that their partners hold."""
        pipeline = pipeline_of(transaction)
        for report_id, earlier_id in self._find_partners(records, fresh_ids, "incoming"):
            pipeline.hdel(self._keys.outgoing(earlier_id), report_id)
        for report_id, later_id in self._find_partners(records, fresh_ids, "outgoing"):
            pipeline.hdel(self._keys.incoming(later_id), report_id)

    def _find_partners(
        self, records: Collection[Record], fresh_ids: Collection[str], direction: _Direction
    ) -> list[tuple[str, str]]:
        """Return each report's id with that of every report that it may be paired with in one direction.

        A report that is not fresh no longer lists its partners, so they are sought by time.
        """
        pairs_key = self._keys.incoming if direction == "incoming" else self._keys.outgoing
        pipeline = self._client.pipeline(transaction=False)
        searches_by_report = {}
        for record in records:
            pipeline.hkeys(pairs_key(record.id))
            searches = [] if record.id in fresh_ids else self._linked_cameras(record.camera, direction)
            for camera, longest_us in searches:
                low = f"[{index_member(record.time_us - longest_us)}"
                high = f"({index_end(record.time_us + longest_us)}"
                pipeline.zrangebylex(self._keys.offered(camera), low, high)
            searches_by_report[record.id] = searches
        replies = iter(pipeline.execute())

        partners = []
        for report_id, searches in searches_by_report.items():
            partners += [(report_id, partner_id.decode()) for partner_id in next(replies)]
            for _search in searches:
                partners += [(report_id, member_id(member)) for member in next(replies)]
        return partners

    def _linked_cameras(self, camera: str, direction: _Direction) -> list[tuple[str, int]]:
        """Return the camera at the other end of each link, with the link's longest travel time."""
        if direction == "incoming":
            return [(link.from_camera, link.bound_us[1]) for link in self._site.links_to(camera)]
        return [(link.to_camera, link.bound_us[1]) for link in self._site.links_from(camera)]
