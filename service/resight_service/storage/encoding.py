"""The stored forms of pairs, claims and reviews, in format version 1.

Pairs and claims are stored by position. Each field is named here, so a new field in one of those
classes changes nothing in Redis until it is added here too.
"""

import struct
from collections.abc import Iterable, Mapping

from pydantic import BaseModel, TypeAdapter

from resight.association.claims import Claim, Pair
from resight.association.reviews import Review
from resight.site.link import LinkKey

_PAIR_FORMAT = struct.Struct("<6sqqdd?12s")

_ClaimRow = tuple[str, str, LinkKey, float, float, bool, int, float, bool, str | None, float]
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
        pair.score,
        pair.cohort_score,
        pair.late,
        model_id,
    )


def decode_pair(
    packed: bytes, earlier: str, later: str, links_by_code: Mapping[bytes, LinkKey]
) -> Pair | None:
    """Unpack a pair. The result is None if its link has left the site."""
    link_code, earlier_time_us, later_time_us, score, cohort_score, late, model_id = _PAIR_FORMAT.unpack(
        packed
    )
    link = links_by_code.get(link_code)
    if link is None:
        return None
    return Pair(
        earlier=earlier,
        later=later,
        link=link,
        earlier_time_us=earlier_time_us,
        later_time_us=later_time_us,
        score=score,
        cohort_score=cohort_score,
        late=late,
        model=model_id.decode(),
    )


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
    )
