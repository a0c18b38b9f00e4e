from dataclasses import replace

import cv2
import numpy as np
import pytest

from resight.appearance.all_pairs import score_pairs
from resight.appearance.cascade.alignment import align
from resight.appearance.cascade.cascade import BATCH, compare
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.hyper_features import BINS, monomials
from resight.appearance.cascade.identifier import Identifier, build_identifier
from resight.appearance.cascade.model import COMMON_DEPTH, DEPTH
from resight.appearance.cascade.views import compare_candidates, compare_views
from resight.appearance.evidence import explain
from resight.common.errors import InputError
from tests.support.samples import crop


def compared(earlier, later, model):
    return compare(build_identifier(Encoding(earlier), model), Encoding(later), model)


def verdict(earlier, later, model):
    identifiers = [build_identifier(Encoding(view), model) for view in earlier]
    return compare_views(identifiers, list(map(Encoding, later)), model)


def test_a_further_view_settles_a_pair_that_the_best_ones_leave_open(model):
    earlier, later = crop(3, "north"), crop(3, "south")
    hidden = later.copy()
    hidden[: len(later) // 2] = 120
    alone, helped = verdict([earlier], [hidden], model), verdict([earlier], [hidden, later], model)
    assert helped.score == pytest.approx(
        np.logaddexp(alone.score, compared(earlier, later, model).score) - np.log(2)
    )
    assert helped.score > alone.score + 3
    shown = explain(helped, model.id)
    assert (shown.later_view, shown.score - shown.other_views) == pytest.approx(
        (1, helped.best.score), abs=0.001
    )


def test_a_verdict_does_not_depend_on_the_other_candidates(model):
    identifiers = [build_identifier(Encoding(crop(number, "north")), model) for number in range(12)]
    identifiers.append(build_identifier(Encoding(np.zeros((40, 40, 3), np.uint8)), model))
    candidates = [identifiers[start % 13 :][: 1 + start % 3] for start in range(BATCH + 7)]
    hidden = crop(3, "south").copy()
    hidden[: len(hidden) // 2] = 120
    later = [Encoding(hidden), Encoding(crop(3, "south"))]
    verdicts = compare_candidates(candidates, later, model)
    assert len({together.best_views for together in verdicts}) > 1
    for views, together in zip(candidates, verdicts, strict=True):
        alone = compare_views(views, later, model)
        assert (together.score, together.cohort_score) == (alone.score, alone.cohort_score)
        assert explain(together, model.id) == explain(alone, model.id)
    assert compare_candidates([], later, model) == []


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


def test_each_simulated_vehicle_ranks_first_from_another_camera(model):
    scores = score_pairs(*([crop(n, camera) for n in range(12)] for camera in ("north", "south")), model)
    assert scores.score.argmax(axis=0).tolist() == list(range(12))
    assert scores.searches.min() == 1 + COMMON_DEPTH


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


def test_the_evidence_adds_up_to_the_score_and_shows_where_patches_went(model):
    earlier = cv2.resize(crop(3, "north"), (96, 96))
    evidence = explain(verdict([earlier], [np.roll(earlier, 9, axis=1)], model), model.id)
    patches = sum(patch.contribution for patch in evidence.patches)
    assert evidence.baseline + evidence.alignment + evidence.colour + patches == pytest.approx(
        evidence.score, abs=0.01
    )
    moves = np.median([np.subtract(patch.later_box, patch.earlier_box) for patch in evidence.patches], axis=0)
    np.testing.assert_allclose(moves, (9 / 96, 0, 0, 0), atol=0.02)
