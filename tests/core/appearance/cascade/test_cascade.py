from dataclasses import replace

import cv2
import numpy as np
import pytest

from resight.appearance.cascade.alignment import align
from resight.appearance.cascade.cascade import compare
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.hyper_features import BINS, monomials
from resight.appearance.cascade.identifier import Identifier, build_identifier
from resight.appearance.cascade.model import COMMON_DEPTH, DEPTH
from resight.common.errors import InputError
from tests.support.samples import crop


def compared(earlier, later, model):
    return compare(build_identifier(Encoding(earlier), model), Encoding(later), model)


@pytest.mark.parametrize("shear", [0, 0.13, -0.25])
def test_alignment_recovers_scale_aspect_shear_and_shift(shear):
    earlier, true = (
        cv2.resize(crop(1, "north"), (100, 100)),
        np.array([[0.8, shear, 0.16 - shear / 2], [0, 0.95, -0.04]]),
    )
    later = cv2.warpAffine(earlier, true * (1, 1, 100), (100, 100), borderMode=cv2.BORDER_REPLICATE)
    correlation, warp = align(Encoding(earlier).centre_patch, Encoding(later).views(np.eye(2)))
    assert correlation > 0.8
    np.testing.assert_allclose(warp, true, atol=0.09)


def test_every_box_falls_in_one_discrete_bin(model):
    bins = monomials(model.standardize(Encoding(crop(1, "north")).hyper_features), BINS)
    assert bins.shape[1] == 4 * 3 * 2
    assert (bins.sum(axis=1) == 1).all()


def test_the_cascade_stops_at_either_threshold_and_otherwise_runs_to_the_end(model):
    def depth(reject, accept):
        changed = replace(model, thresholds=np.tile([reject, accept], (DEPTH + 1, 1)))
        return len(compared(crop(1, "north"), crop(1, "south"), changed).steps)

    assert (depth(-99, 99), depth(98, 99), depth(-99, -98)) == (DEPTH, COMMON_DEPTH, COMMON_DEPTH)


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_crop_matches_nothing_not_even_another(grey, model):
    blank, vehicle = np.full((40, 50, 3), grey, np.uint8), crop(1, "north")
    for earlier, later in ((blank, blank), (blank, vehicle), (vehicle, blank)):
        assert -100 < compared(earlier, later, model).score < -5


def test_an_identifier_scores_the_same_after_storage(model):
    identifier, later = build_identifier(Encoding(crop(2, "north")), model), Encoding(crop(2, "south"))
    stored = identifier.to_bytes()
    assert (
        compare(Identifier.from_bytes(stored), later, model).score == compare(identifier, later, model).score
    )
    with pytest.raises(InputError, match="format version"):
        Identifier.from_bytes(b"\x63" + stored[1:])
