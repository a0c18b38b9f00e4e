"""The scores of pairs of reports."""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Literal, get_args

from resight.association.claims import Pair
from resight.links.pair_table import PairTable
from resight.site import Site
from resight.site.link import LinkKey
from resight_service.storage.client import Client, Transaction, pipeline_of
from resight_service.storage.connection import read_hashes
from resight_service.storage.encoding import decode_pair, decode_pair_table, encode_pair
from resight_service.storage.keys import Keys, index_end, index_member, link_member, member_id, short_code
from resight_service.storage.records import Record
from resight_service.storage.segments.parts import POINTER_FIELD, Part
from resight_service.storage.segments.reader import SegmentReader

_Direction = Literal["incoming", "outgoing"]
_Fields = dict[bytes, bytes]  # a partner's id to the packed pair

_LENGTHS_FORMAT = struct.Struct("<HB")  # in a segment, before each partner's id and pair

_DELETE_PAIRS = """#!lua flags=allow-oom
for index, key in ipairs(KEYS) do
    if redis.call('HEXISTS', key, '') == 1 then
        redis.call('HSET', key, ARGV[index], '')
    else
        redis.call('HDEL', key, ARGV[index])
    end
end
"""


class Pairs:
    """The store of scored pairs.

    Each pair is stored twice: among its later report's incoming pairs, and its earlier report's outgoing.
    A hash that has moved to a segment keeps a pointer. Its other fields then overrule the segment's, and an
    empty one hides a pair that is erased.
    """

    def __init__(self, client: Client, keys: Keys, site: Site, segments: SegmentReader) -> None:
        self._client = client
        self._keys = keys
        self._site = site
        self._segments = segments
        self._codes_by_link = {link: short_code(link_member(link)) for link in site.links_by_key}
        self._links_by_code = {code: link for link, code in self._codes_by_link.items()}

    def incoming(self, later: Collection[str]) -> dict[str, list[Pair]]:
        stored = self._resolve(self._stored(later, "incoming"))
        pairs: dict[str, list[Pair]] = {later_id: [] for later_id in stored}
        for later_id, fields in stored.items():
            for earlier_id, packed in fields.items():
                pair = decode_pair(packed, earlier_id.decode(), later_id, self._links_by_code)
                if pair:
                    pairs[later_id].append(pair)
        return pairs

    def incoming_table(self, later: Collection[str], link: LinkKey, model_id: str) -> PairTable:
        """Return those of the reports' incoming pairs that are of one link and model."""
        stored = self._resolve(self._stored(later, "incoming"))
        return decode_pair_table(stored, self._codes_by_link[link], model_id)

    def outgoing(self, earlier: Collection[str]) -> dict[str, list[Pair]]:
        stored = self._resolve(self._stored(earlier, "outgoing"))
        pairs: dict[str, list[Pair]] = {earlier_id: [] for earlier_id in stored}
        for earlier_id, fields in stored.items():
            for later_id, packed in fields.items():
                pair = decode_pair(packed, earlier_id, later_id.decode(), self._links_by_code)
                if pair:
                    pairs[earlier_id].append(pair)
        return pairs

    def parts(self, records: Sequence[Record]) -> list[Part]:
        parts = []
        for direction in get_args(_Direction):
            stored = self._stored([record.id for record in records], direction)
            for report_id, fields in self._resolve(stored).items():
                if as_stored := b"".join(chain.from_iterable(stored[report_id].items())):
                    parts.append(Part("hash", self._key(report_id, direction), as_stored, _join(fields)))
        return parts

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
    ) -> set[str]:
        """Delete the copies of the reports' pairs that their partners hold, and return the partners' ids."""
        earlier = self._find_partners(records, fresh_ids, "incoming")
        later = self._find_partners(records, fresh_ids, "outgoing")
        keys = [self._keys.outgoing(partner_id) for _, partner_id in earlier]
        keys += [self._keys.incoming(partner_id) for _, partner_id in later]
        if keys:
            fields = [report_id for report_id, _ in earlier + later]
            pipeline_of(transaction).eval(_DELETE_PAIRS, len(keys), *keys, *fields)
        return {partner_id for _, partner_id in earlier + later}

    def _key(self, report_id: str, direction: _Direction) -> str:
        return self._keys.incoming(report_id) if direction == "incoming" else self._keys.outgoing(report_id)

    def _stored(self, ids: Collection[str], direction: _Direction) -> dict[str, _Fields]:
        return read_hashes(self._client, ids, lambda report_id: self._key(report_id, direction))

    def _resolve(self, stored: Mapping[str, _Fields]) -> dict[str, _Fields]:
        """Return each report's pairs, with those that have moved."""
        pointers = {id: fields[POINTER_FIELD] for id, fields in stored.items() if POINTER_FIELD in fields}
        resolved = dict(stored)
        for report_id, content in self._segments.resolve(pointers).items():
            fields = _split(content or b"") | stored[report_id]
            del fields[POINTER_FIELD]
            resolved[report_id] = {partner_id: pair for partner_id, pair in fields.items() if pair}
        return resolved

    def _find_partners(
        self, records: Collection[Record], fresh_ids: Collection[str], direction: _Direction
    ) -> list[tuple[str, str]]:
        """Return each report's id with that of every report that it may be paired with in one direction.

        A report that is not fresh no longer lists its partners, so they are sought by time.
        """
        stored = self._resolve(self._stored([record.id for record in records], direction))
        partners = [(id, partner_id.decode()) for id, fields in stored.items() for partner_id in fields]

        pipeline = self._client.pipeline(transaction=False)
        searched_for = []
        for record in records:
            if record.id in fresh_ids:
                continue
            for camera, longest_us in self._linked_cameras(record.camera, direction):
                low = f"[{index_member(record.time_us - longest_us)}"
                high = f"({index_end(record.time_us + longest_us)}"
                pipeline.zrangebylex(self._keys.offered(camera), low, high)
                searched_for.append(record.id)
        for report_id, members in zip(searched_for, pipeline.execute(), strict=True):
            partners += [(report_id, member_id(member)) for member in members]
        return partners

    def _linked_cameras(self, camera: str, direction: _Direction) -> list[tuple[str, int]]:
        """Return the camera at the other end of each link, with the link's longest travel time."""
        if direction == "incoming":
            return [(link.from_camera, link.bound_us[1]) for link in self._site.links_to(camera)]
        return [(link.to_camera, link.bound_us[1]) for link in self._site.links_from(camera)]


def _join(fields: _Fields) -> bytes:
    """Return a report's pairs as a segment holds them."""
    return b"".join(
        _LENGTHS_FORMAT.pack(len(partner_id), len(pair)) + partner_id + pair
        for partner_id, pair in fields.items()
    )


def _split(content: bytes) -> _Fields:
    fields = {}
    start = 0
    while start < len(content):
        id_length, pair_length = _LENGTHS_FORMAT.unpack_from(content, start)
        id_start = start + _LENGTHS_FORMAT.size
        pair_start = id_start + id_length
        start = pair_start + pair_length
        fields[content[id_start:pair_start]] = content[pair_start:start]
    return fields
