"""The stored forms of pairs, claims and reviews, in format version 2.

Pairs and claims are stored by position. Each field is named here, so a new field in one of those
classes changes nothing in Redis until it is added here too.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator, TypeAdapter

from resight.appearance.cue import GlobalRatios
from resight.association.claims import Claim, Pair
from resight.association.reviews import Review
from resight.common.plates import PlateAgreement
from resight.links.pair_table import PairTable
from resight.site.link import LinkKey

# This is 62 bytes. Beyond 64, Redis would keep a report's pairs in a form that takes far more memory.
_PAIR_FORMAT = struct.Struct("<6sqqdd?12s5eB")
_PAIR_TYPE = np.dtype(  # the same, for many pairs at once
    [
        ("link_code", "V6"),
        ("earlier_time_us", "<i8"),
        ("later_time_us", "<i8"),
        ("cascade", "<f8"),
        ("cohort_score", "<f8"),
        ("late", "?"),
        ("model_id", "S12"),
        ("global_ratios", "<f2", 5),
        ("plates", "u1"),
    ]
)
_PLATE_AGREEMENTS = tuple(PlateAgreement)


def _with_twin_odds(row: Sequence[object]) -> Sequence[object]:
    """A claim of format version 1 lacks the last field."""
    return (*row, 0.0) if len(row) == _FORMAT_1_CLAIM_FIELDS else row


_FORMAT_1_CLAIM_FIELDS = 11
_ClaimRow = Annotated[
    tuple[str, str, LinkKey, float, float, bool, int, float, bool, str | None, float, float],
    BeforeValidator(_with_twin_odds),
]
_CLAIM_ROWS = TypeAdapter(list[_ClaimRow])


class _StoredReview(BaseModel):
    confirmed: _ClaimRow | None
    rejected: tuple[str, ...]
    continues_none: bool
    overruled: tuple[_ClaimRow, ...]


def encode_pair(pair: Pair, link_code: bytes) -> bytes:
    """Pack a pair. The two report ids are in the Redis key and field."""
    model_id = (pair.model or "").encode()
    return _PAIR_FORMAT.pack(
        link_code,
        pair.earlier_time_us,
        pair.later_time_us,
        pair.cascade,
        pair.cohort_score,
        pair.late,
        model_id,
        *pair.global_ratios,
        pair.plates,
    )


def decode_pair(
    packed: bytes, earlier: str, later: str, links_by_code: Mapping[bytes, LinkKey]
) -> Pair | None:
    """Unpack a pair. The result is None if its link has left the site."""
    # Format version 1 ends after the model id. Zero bytes there say that the other cues abstained.
    fields = _PAIR_FORMAT.unpack(packed.ljust(_PAIR_FORMAT.size, b"\0"))
    link_code, earlier_time_us, later_time_us, cascade, cohort_score, late, model_id, *ratios, plates = fields
    link = links_by_code.get(link_code)
    if link is None:
        return None
    # By position, which takes half the time.
    return Pair(
        earlier,
        later,
        link,
        earlier_time_us,
        later_time_us,
        cascade,
        cohort_score,
        late,
        model_id.decode(),
        GlobalRatios._make(ratios),
        _PLATE_AGREEMENTS[plates],
    )


def decode_pair_table(
    packed_by_later: Mapping[str, Mapping[bytes, bytes]], link_code: bytes, model_id: str
) -> PairTable:
    """Unpack those pairs that are of one link and model. Each later report's are by their earlier id."""
    earlier: list[bytes] = []
    later: list[str] = []
    packed: list[bytes] = []
    for later_id, by_earlier in packed_by_later.items():
        earlier += by_earlier
        later += [later_id] * len(by_earlier)
        packed += by_earlier.values()
    # As bytes of a fixed length, the shorter pairs of format version 1 are padded with zeros.
    rows = np.array(packed, f"S{_PAIR_TYPE.itemsize}").view(_PAIR_TYPE)
    table = PairTable(
        earlier=np.array([earlier_id.decode() for earlier_id in earlier], object),
        later=np.array(later, object),
        earlier_time_us=rows["earlier_time_us"],
        later_time_us=rows["later_time_us"],
        cascade=rows["cascade"],
        cohort_score=rows["cohort_score"],
        global_ratios=rows["global_ratios"].astype(float),
        plates=rows["plates"].astype(np.int64),
    )
    return table.rows((rows["link_code"] == np.void(link_code)) & (rows["model_id"] == model_id.encode()))


def encode_claims(claims: Iterable[Claim]) -> bytes:
    """Write claims as a JSON array of arrays."""
    return _CLAIM_ROWS.dump_json([_to_row(claim) for claim in claims])


def decode_claims(stored: bytes | None) -> list[Claim]:
    """Read a report's claims. A report with nothing stored has none."""
    if not stored:
        return []
    return [_from_row(row) for row in _CLAIM_ROWS.validate_json(stored)]


def encode_review(review: Review) -> str:
    """Write a review as a JSON object, in which each claim is an array."""
    stored = _StoredReview(
        confirmed=_to_row(review.confirmed) if review.confirmed else None,
        rejected=review.rejected,
        continues_none=review.continues_none,
        overruled=tuple(_to_row(claim) for claim in review.overruled),
    )
    return stored.model_dump_json()


def decode_review(content: bytes) -> Review:
    stored = _StoredReview.model_validate_json(content)
    return Review(
        confirmed=_from_row(stored.confirmed) if stored.confirmed else None,
        rejected=stored.rejected,
        continues_none=stored.continues_none,
        overruled=tuple(_from_row(row) for row in stored.overruled),
    )


def _to_row(claim: Claim) -> _ClaimRow:
    return (
        claim.earlier,
        claim.later,
        claim.link,
        claim.travel_time_s,
        claim.log_odds,
        claim.late,
        claim.left_out,
        claim.left_out_odds,
        claim.confirmed,
        claim.model,
        claim.min_probability,
        claim.twin_odds,
    )


def _from_row(row: _ClaimRow) -> Claim:
    (
        earlier,
        later,
        link,
        travel_time_s,
        log_odds,
        late,
        left_out,
        left_out_odds,
        confirmed,
        model,
        min_probability,
        twin_odds,
    ) = row
    return Claim(
        earlier=earlier,
        later=later,
        link=link,
        travel_time_s=travel_time_s,
        log_odds=log_odds,
        late=late,
        left_out=left_out,
        left_out_odds=left_out_odds,
        confirmed=confirmed,
        model=model,
        min_probability=min_probability,
        twin_odds=twin_odds,
    )
