"""Learns which patches tell vehicles apart, and how they depend on each other (sections 3.4, 4 and 5)."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import gammainc, gammaincinv

from resight.appearance.cascade import gamma
from resight.appearance.cascade.alignment import align
from resight.appearance.cascade.dependency import geometric_differences
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.hyper_features import HYPER_FEATURES, POSITION_FEATURES
from resight.appearance.cascade.model import PatchModel
from resight.appearance.cascade.monomials import (
    BIN_TERMS,
    CONSTANT_FACTOR,
    INTERCEPT_TERM,
    POLYNOMIAL_TERMS,
    design_matrix,
)
from resight.appearance.cascade.pyramid import BOXES, find_patch
from resight.common.arrays import Floats, Integers
from resight.learning.supervised import glm, kibble
from resight.learning.supervised.groups import Group

BOXES_PER_CROP = 32
BOX_PAIRS_PER_CROP = 3  # that the dependency model learns from
TERMS_PER_TARGET = 14  # that LARS chooses for each of its three targets
DEPENDENCY_TERMS = 4  # that forward selection chooses, besides the intercept
IMPOSTORS_TRIED = 8  # a crop's different pair is the most alike of this many, as look-alikes matter most

_MIN_DEVIATION = 1e-6  # so that a constant hyper-feature can be standardized
_MIN_TAIL = 1e-3  # quantiles are kept this far from 0 and 1

# Which hyper-features a model may use. All but "all" are the paper's baselines.
Kind = Literal["all", "position", "bins", "none"]


class PatchSamples(NamedTuple):
    """Randomly drawn patches, and how well each matched its own vehicle and an impostor.

    The arrays after `distortion` are indexed by earlier crop, and then by box drawn from that crop.
    """

    distortion: Floats  # that the crops were aligned with
    boxes: Integers
    hyper_features: Floats
    same_distances: Floats
    different_distances: Floats


def sample_patches(groups: Iterable[Group], distortion: Floats) -> PatchSamples:
    """Draw boxes from every earlier crop, and search for them in its later crop and in an impostor's."""
    random = np.random.default_rng(0)
    all_boxes = []
    hyper_features = []
    same_distances = []
    different_distances = []
    for group in groups:
        for index, earlier in enumerate(group.earlier):
            impostor = _draw_impostor(group, index, distortion, random)
            boxes = random.choice(len(BOXES), BOXES_PER_CROP, replace=False)
            all_boxes.append(boxes)
            hyper_features.append(earlier.hyper_features[boxes])
            same_distances.append(_patch_distances(earlier, group.later[index], boxes, distortion))
            different_distances.append(_patch_distances(earlier, impostor, boxes, distortion))
    return PatchSamples(
        distortion=distortion,
        boxes=np.array(all_boxes),
        hyper_features=np.array(hyper_features),
        same_distances=np.array(same_distances),
        different_distances=np.array(different_distances),
    )


def fit_patch_model(samples: PatchSamples, kind: Kind = "all") -> PatchModel:
    """Fit the gamma GLMs of same and different pairs, and then the dependency between patches."""
    features = samples.hyper_features.reshape(-1, len(HYPER_FEATURES))
    means = features.mean(axis=0)
    deviations = features.std(axis=0) + _MIN_DEVIATION
    standardized = (features - means) / deviations
    same_distances = samples.same_distances.ravel()
    different_distances = samples.different_distances.ravel()

    chosen_terms = _choose_terms(standardized, same_distances, different_distances, kind)
    terms = np.vstack([INTERCEPT_TERM, chosen_terms])
    design = design_matrix(standardized, terms)
    same_glm = glm.fit_gamma(design, same_distances)
    different_glm = glm.fit_gamma(design, different_distances)

    crop_count, box_count = samples.boxes.shape
    same_gammas = gamma.predict(design, same_glm).reshape(crop_count, box_count, 2)
    different_gammas = gamma.predict(design, different_glm).reshape(crop_count, box_count, 2)
    if kind != "all":
        standardized[:, len(POSITION_FEATURES) :] = 0  # a baseline's dependency sees no appearance
    by_crop = standardized.reshape(samples.hyper_features.shape)
    return PatchModel(
        distortion=samples.distortion,
        feature_scaling=np.array([means, deviations]),
        terms=terms,
        same=same_glm,
        different=different_glm,
        dependency=_fit_dependency(samples, by_crop, same_gammas, different_gammas),
    )


def _draw_impostor(group: Group, index: int, distortion: Floats, random: np.random.Generator) -> Encoding:
    """Return the later crop that aligns best with an earlier one, among a few of other vehicles."""
    centre_patch = group.earlier[index].centre_patch

    def correlation_with(later: Encoding) -> float:
        correlation, _ = align(centre_patch, later.warp_stack(distortion))
        return correlation

    shuffled: list[int] = random.permutation(len(group.later)).tolist()
    impostors = [group.later[other] for other in shuffled if other != index]
    return max(impostors[:IMPOSTORS_TRIED], key=correlation_with)


def _patch_distances(earlier: Encoding, later: Encoding, boxes: Integers, distortion: Floats) -> Floats:
    _, warp = align(earlier.centre_patch, later.warp_stack(distortion))
    distances = []
    for box in BOXES[boxes]:
        correlation, _, _ = find_patch(earlier.pyramid, later.pyramid, warp, box)
        distances.append(max(1 - correlation, gamma.MIN_DISTANCE))
    return np.array(distances)


def _choose_terms(standardized: Floats, same: Floats, different: Floats, kind: Kind) -> Integers:
    """Return the GLMs' terms besides the intercept, given the distances of same and different pairs."""
    if kind == "none":
        return BIN_TERMS[:0]
    if kind == "bins":
        return BIN_TERMS

    candidates = POLYNOMIAL_TERMS
    if kind == "position":
        allowed_factors = [*range(len(POSITION_FEATURES)), CONSTANT_FACTOR]
        candidates = candidates[np.isin(candidates, allowed_factors).all(axis=1)]
    design = design_matrix(standardized, candidates)
    chosen: set[int] = set()
    for target in (same, different, different / same):
        chosen.update(glm.select_terms(design, np.log(target), TERMS_PER_TARGET))
    return candidates[sorted(chosen)]


def _fit_dependency(
    samples: PatchSamples, standardized: Floats, same_gammas: Floats, different_gammas: Floats
) -> Floats:
    """Return the weights of DIFFERENCES that predict how two patches' distances correlate (section 5.2).

    The arrays are indexed by crop and box. The gammas are each patch's predicted mean and shape.
    """
    # Each of a crop's first few boxes is paired with one of the next few.
    first = slice(0, BOX_PAIRS_PER_CROP)
    second = slice(BOX_PAIRS_PER_CROP, 2 * BOX_PAIRS_PER_CROP)
    geometry = geometric_differences(samples.boxes[:, first].ravel(), samples.boxes[:, second].ravel())
    feature_differences = np.abs(standardized[:, first] - standardized[:, second])
    differences = np.hstack([geometry, feature_differences.reshape(-1, len(HYPER_FEATURES))])

    # Same and different pairs are pooled.
    distances = np.vstack([samples.same_distances, samples.different_distances])
    means, shapes = np.vstack([same_gammas, different_gammas]).transpose(2, 0, 1)

    # Kibble's two marginals share a shape, so each distance moves to its quantile under the first patch's.
    quantiles = np.clip(gammainc(shapes, distances * shapes / means), _MIN_TAIL, 1 - _MIN_TAIL)
    shared_shapes = shapes[:, first].ravel()
    return kibble.fit_correlation(
        differences=np.vstack([differences, differences]),
        first=gammaincinv(shared_shapes, quantiles[:, first].ravel()),
        second=gammaincinv(shared_shapes, quantiles[:, second].ravel()),
        shape=shared_shapes,
        term_count=DEPENDENCY_TERMS,
    )
