"""Learning which patches tell vehicles apart, and how they depend on each other (sections 3.4, 4, 5)."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import gammainc, gammaincinv

from resight.appearance.cascade import gamma
from resight.appearance.cascade.alignment import align
from resight.appearance.cascade.dependency import differences
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.hyper_features import BINS, INTERCEPT, MONOMIALS, POSITION, monomials
from resight.appearance.cascade.kernels import search_near
from resight.appearance.cascade.model import PatchModel
from resight.appearance.cascade.pyramid import BOXES, cut_patch
from resight.common.arrays import Floats, Integers
from resight.learning.supervised import glm, kibble
from resight.learning.supervised.groups import Group

BOXES_PER_CROP = 32
LINKED_BOXES = 3  # pairs of boxes in each crop that the dependency model learns from
TERMS_PER_TARGET, DEPENDENCY_TERMS = 14, 4
RIVALS = 8  # a crop's different pair is the most alike of this many, as those are the ones that matter

Kind = Literal["all", "position", "bins", "none"]


class Samples(NamedTuple):
    """The distortion that they were aligned with; then arrays by crop, and by box drawn from it."""

    distortion: Floats
    boxes: Integers
    features: Floats
    same: Floats
    different: Floats


def sample_patches(groups: Iterable[Group], distortion: Floats) -> Samples:
    random, rows = np.random.default_rng(0), []
    for group in groups:
        for index, earlier in enumerate(group.earlier):
            others = [group.later[other] for other in random.permutation(len(group.later)) if other != index]
            rival = max(
                others[:RIVALS], key=lambda other: align(earlier.centre_patch, other.views(distortion))[0]
            )
            boxes = random.choice(len(BOXES), BOXES_PER_CROP, replace=False)
            distances = (
                _distances(earlier, later, boxes, distortion) for later in (group.later[index], rival)
            )
            rows.append((boxes, earlier.hyper_features[boxes], *distances))
    return Samples(distortion, *(np.array(column) for column in zip(*rows, strict=True)))


def fit_patch_model(samples: Samples, kind: Kind = "all") -> PatchModel:
    """The kinds other than "all" are the paper's baselines, which see less of a patch."""
    features = samples.features.reshape(-1, samples.features.shape[2])
    scaling = np.array([features.mean(axis=0), features.std(axis=0) + 1e-6])
    standardized = (features - scaling[0]) / scaling[1]
    same, different = samples.same.ravel(), samples.different.ravel()

    terms = np.vstack([INTERCEPT, _choose_terms(standardized, same, different, kind)])
    design = monomials(standardized, terms)
    fits = [glm.fit_gamma(design, distances) for distances in (same, different)]

    marginals = [gamma.predict(design, fit).reshape(*samples.same.shape, 2) for fit in fits]
    if kind != "all":
        standardized[:, len(POSITION) :] = 0
    dependency = _fit_dependency(samples, standardized.reshape(samples.features.shape), marginals)
    return PatchModel(samples.distortion, scaling, terms, fits[0], fits[1], dependency)


def _choose_terms(standardized: Floats, same: Floats, different: Floats, kind: Kind) -> Integers:
    if kind in ("none", "bins"):
        return BINS if kind == "bins" else BINS[:0]
    terms = (
        MONOMIALS if kind == "all" else MONOMIALS[np.isin(MONOMIALS, [*POSITION, *INTERCEPT[0]]).all(axis=1)]
    )
    candidates, chosen = monomials(standardized, terms), set[int]()
    for target in (same, different, different / same):
        chosen.update(glm.select_terms(candidates, np.log(target), TERMS_PER_TARGET))
    return terms[sorted(chosen)]


def _distances(earlier: Encoding, later: Encoding, boxes: Integers, distortion: Floats) -> Floats:
    _, warp = align(earlier.centre_patch, later.views(distortion))
    found = [
        search_near(later.pyramid[box[0]], warp, cut_patch(earlier.pyramid, box), box[1], box[2])
        for box in BOXES[boxes]
    ]
    return np.array([max(1 - correlation, gamma.MIN_DISTANCE) for correlation, _, _ in found])


def _fit_dependency(samples: Samples, standardized: Floats, marginals: list[Floats]) -> Floats:
    """Kibble's two marginals share a shape, so each distance moves to its quantile under the first's."""
    first, second = slice(LINKED_BOXES), slice(LINKED_BOXES, 2 * LINKED_BOXES)
    gaps = np.abs(standardized[:, first] - standardized[:, second])
    design = differences(
        samples.boxes[:, first].ravel(), samples.boxes[:, second].ravel(), np.vstack(list(gaps))
    )
    distances, (mean, shape) = (
        np.vstack([samples.same, samples.different]),
        np.vstack(marginals).transpose(2, 0, 1),
    )
    quantiles = np.clip(gammainc(shape, distances * shape / mean), 1e-3, 1 - 1e-3)
    shared = shape[:, first].ravel()
    values = [gammaincinv(shared, quantiles[:, part].ravel()) for part in (first, second)]
    return kibble.fit_correlation(np.vstack([design, design]), values[0], values[1], shared, DEPENDENCY_TERMS)
