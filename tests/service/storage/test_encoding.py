"""The stored bytes below were written in format versions 1 and 2, and must never change."""

import numpy as np
import pytest

from resight.appearance.cue import GlobalRatios
from resight.association.claims import Claim, Pair
from resight.association.reviews import Review
from resight.common.plates import PlateAgreement
from resight.links.pair_table import PairTable
from resight_service.storage.encoding import (
    decode_claims,
    decode_pair,
    decode_pair_table,
    decode_review,
    encode_claims,
    encode_pair,
    encode_review,
)

LINK = ("north", "south")
LINK_CODE = b"abcdef"
PAIR = Pair(
    earlier="north-1",
    later="south-1",
    link=LINK,
    earlier_time_us=1_767_600_000_000_000,
    later_time_us=1_767_600_042_500_000,
    cascade=7.25,
    cohort_score=-1.1,
    late=True,
    model="4dd879dd31c3",
)
SCORED = Claim(
    earlier='nörth "2"',
    later="south-1",
    link=LINK,
    travel_time_s=42.5,
    log_odds=3.141593,
    late=True,
    left_out=2,
    left_out_odds=1.5e-7,
    confirmed=False,
    model="4dd879dd31c3",
    min_probability=0.75,
)
CONFIRMED = Claim(
    earlier="north-1", later="south-1", link=LINK, travel_time_s=40, log_odds=100, confirmed=True
)
REVIEW = Review(confirmed=CONFIRMED, rejected=("north-3",), overruled=(SCORED,))

FORMAT_1_PAIR = bytes.fromhex(
    "61626364656600e01a729f470600a05fa3749f4706000000000000001d409a9999999999f1bf01346464383739646433316333"
)
FORMAT_1_CLAIMS = (
    '[["nörth \\"2\\"","south-1",["north","south"],42.5,3.141593,true,2,1.5e-7,false,"4dd879'
    'dd31c3",0.75],["north-1","south-1",["north","south"],40.0,100.0,false,0,0.0,true,null'
    ",0.8]]"
)
FORMAT_1_REVIEW = (
    '{"confirmed":["north-1","south-1",["north","south"],40.0,100.0,false,0,0.0,true,null,'
    '0.8],"rejected":["north-3"],"continues_none":false,"overruled":[["nörth \\"2\\"","south'
    '-1",["north","south"],42.5,3.141593,true,2,1.5e-7,false,"4dd879dd31c3",0.75]]}'
)
STORED_REJECTION = '{"confirmed":null,"rejected":[],"continues_none":true,"overruled":[]}'

# Format version 2 adds a pair's global ratios and plates, and a claim's twin odds.
PAIR_WITH_RATIOS = PAIR._replace(
    global_ratios=GlobalRatios(
        band_direction=1.5, band_distance=-2, colour_difference=-0.25, embedding=3, class_difference=-4
    ),
    plates=PlateAgreement.NEAR,
)
SCORED_WITH_TWIN = SCORED._replace(twin_odds=0.002)
REVIEW_WITH_TWIN = Review(confirmed=CONFIRMED, rejected=("north-3",), overruled=(SCORED_WITH_TWIN,))

FORMAT_2_PAIR = FORMAT_1_PAIR + bytes.fromhex("003e00c000b4004200c402")
FORMAT_2_CLAIMS = (
    '[["nörth \\"2\\"","south-1",["north","south"],42.5,3.141593,true,2,1.5e-7,false,"4dd879'
    'dd31c3",0.75,0.002],["north-1","south-1",["north","south"],40.0,100.0,false,0,0.0,true,null'
    ",0.8,0.0]]"
)
FORMAT_2_REVIEW = (
    '{"confirmed":["north-1","south-1",["north","south"],40.0,100.0,false,0,0.0,true,null,'
    '0.8,0.0],"rejected":["north-3"],"continues_none":false,"overruled":[["nörth \\"2\\"","south'
    '-1",["north","south"],42.5,3.141593,true,2,1.5e-7,false,"4dd879dd31c3",0.75,0.002]]}'
)


def test_a_table_holds_the_pairs_of_one_link_and_model_in_either_format():
    stored = {
        "south-1": {
            b"north-1": FORMAT_2_PAIR,
            b"other-link": encode_pair(PAIR, b"uvwxyz"),
            b"other-model": encode_pair(PAIR._replace(model="0" * 12), LINK_CODE),
        },
        "south-2": {},
        "south-3": {"nörth".encode(): FORMAT_1_PAIR},
    }
    expected = PairTable.of([PAIR_WITH_RATIOS, PAIR._replace(earlier="nörth", later="south-3")])
    np.testing.assert_equal(decode_pair_table(stored, LINK_CODE, PAIR.model), expected)
    assert decode_pair_table({}, LINK_CODE, PAIR.model).size == 0


def test_a_pair_is_stored_in_format_2():
    assert encode_pair(PAIR_WITH_RATIOS, LINK_CODE) == FORMAT_2_PAIR
    assert decode_pair(FORMAT_2_PAIR, "north-1", "south-1", {LINK_CODE: LINK}) == PAIR_WITH_RATIOS


def test_a_pair_whose_link_has_left_the_site_is_not_read():
    assert decode_pair(FORMAT_2_PAIR, "north-1", "south-1", {}) is None


def test_claims_are_stored_in_format_2():
    assert encode_claims([SCORED_WITH_TWIN, CONFIRMED]) == FORMAT_2_CLAIMS.encode()
    assert decode_claims(FORMAT_2_CLAIMS.encode()) == [SCORED_WITH_TWIN, CONFIRMED]


@pytest.mark.parametrize(
    ("review", "stored"),
    [(REVIEW_WITH_TWIN, FORMAT_2_REVIEW), (Review(continues_none=True), STORED_REJECTION)],
    ids=["confirmation", "rejection"],
)
def test_a_review_is_stored_in_format_2(review, stored):
    assert encode_review(review) == stored
    assert decode_review(stored.encode()) == review


def test_format_1_is_read_with_no_global_ratios_and_no_twin_odds():
    assert decode_pair(FORMAT_1_PAIR, "north-1", "south-1", {LINK_CODE: LINK}) == PAIR
    assert decode_claims(FORMAT_1_CLAIMS.encode()) == [SCORED, CONFIRMED]
    assert decode_review(FORMAT_1_REVIEW.encode()) == REVIEW
