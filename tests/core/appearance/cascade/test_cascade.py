from dataclasses import replace

import cv2
import numpy as np
import pytest

from resight.appearance.cascade.alignment import NO_DISTORTION, align
from resight.appearance.cascade.cascade import compare_all
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import Identifier, build_identifier
from resight.appearance.cascade.model import COMMON_DEPTH, DEPTH
from resight.appearance.cascade.monomials import BIN_TERMS, design_matrix
from resight.common.errors import InputError
from tests.support.samples import crop


def compare_crops(earlier, later, model):
    return compare_all([build_identifier(Encoding(earlier), model)], Encoding(later), model)[0]


@pytest.mark.parametrize("shear", [0, 0.13, -0.25])
def test_alignment_recovers_scale_aspect_shear_and_shift(shear):
    side = 100
    true_warp = np.array([[0.8, shear, 0.16 - shear / 2], [0, 0.95, -0.04]])
    earlier = cv2.resize(crop(1, "north"), (side, side))
    later = cv2.warpAffine(earlier, true_warp * (1, 1, side), (side, side), borderMode=cv2.BORDER_REPLICATE)

    correlation, warp = align(Encoding(earlier).centre_patch, Encoding(later).warp_stack(NO_DISTORTION))

    assert correlation > 0.8
    np.testing.assert_allclose(warp, true_warp, atol=0.09)


def test_every_box_falls_in_one_discrete_bin(model):
    standardized = model.standardize(Encoding(crop(1, "north")).hyper_features)
    bins = design_matrix(standardized, BIN_TERMS)
    assert bins.shape[1] == 4 * 3 * 2
    assert (bins.sum(axis=1) == 1).all()


def test_the_cascade_stops_at_either_threshold_and_otherwise_runs_to_the_end(model):
    def depth_reached(reject_below, accept_above):
        changed = replace(model, thresholds=np.tile([reject_below, accept_above], (DEPTH + 1, 1)))
        return compare_crops(crop(1, "north"), crop(1, "south"), changed).depth

    assert depth_reached(reject_below=-99, accept_above=99) == DEPTH
    assert depth_reached(reject_below=98, accept_above=99) == COMMON_DEPTH
    assert depth_reached(reject_below=-99, accept_above=-98) == COMMON_DEPTH


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_crop_matches_nothing_not_even_another(grey, model):
    blank = np.full((40, 50, 3), grey, np.uint8)
    vehicle = crop(1, "north")
    for earlier, later in ((blank, blank), (blank, vehicle), (vehicle, blank)):
        assert -100 < compare_crops(earlier, later, model).score < -5


def test_an_identifier_scores_the_same_after_storage(model):
    identifier = build_identifier(Encoding(crop(2, "north")), model)
    later = Encoding(crop(2, "south"))
    restored = Identifier.from_bytes(identifier.to_bytes())
    assert compare_all([restored], later, model)[0].score == compare_all([identifier], later, model)[0].score


def test_an_identifier_of_another_format_version_is_refused(model):
    stored = build_identifier(Encoding(crop(2, "north")), model).to_bytes()
    with pytest.raises(InputError, match="format version"):
        Identifier.from_bytes(bytes([99]) + stored[1:])
