"""Fitting descriptors to a link. A class is one spot on one vehicle, as several views show it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.appearance.keypoints.description import Learned, describe
from resight.appearance.keypoints.keypoints import Sampling, sample_patches
from resight.appearance.keypoints.matching import agreeing_matches
from resight.appearance.keypoints.patches import PatchKind, patch_vectors
from resight.common.arrays import Floats, Image, Integers
from resight.common.errors import InputError
from resight.common.progress import Progress, counted, silent
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.augmentation import poor_view
from resight.learning.keypoints.family import Family, Method

POOR_VIEWS = 3  # of each vehicle, beside its real later crops
MIN_MATCHES = 5  # fewer may agree by chance
MIN_SPOTS, MAX_SPOTS = 50, 5000  # supervision weighs every two of them


class Recipe(NamedTuple):
    sampling: Sampling = Sampling(side=112, keypoints=120, span=8, upright=False)
    kind: PatchKind = "pooled"
    method: Method = Method(kernel_width=0.6, supervision=2)
    dimensions: int = 30


def fit_descriptor(
    vehicles: Sequence[LabelledVehicle], recipe: Recipe, progress: Progress = silent
) -> Learned:
    """No one labels spots, so plain PCA descriptors first find them again in each vehicle's later views."""
    vectors = np.vstack([_vectors(vehicle.earlier[0], recipe) for vehicle in vehicles])
    rough = Family(vectors, np.zeros(len(vectors), int)).fit(Method(independent=False), recipe.dimensions)
    finder, random = Learned(recipe.sampling, recipe.kind, rough), np.random.default_rng(0)
    found = [_spots(one, finder, recipe, random) for one in counted(vehicles, "Finding spots", progress)]
    labels = np.concatenate([index * recipe.sampling.keypoints + own for index, (_, own) in enumerate(found)])
    spots = np.unique(labels)
    if len(spots) < MIN_SPOTS:
        raise InputError(
            f"only {len(spots)} keypoints were found again at the second camera, and {MIN_SPOTS} are needed"
        )
    kept = np.isin(labels, random.permutation(spots)[:MAX_SPOTS])
    family = Family(np.vstack([own for own, _ in found])[kept], labels[kept])
    return finder._replace(projection=family.fit(recipe.method, recipe.dimensions))


def _spots(
    vehicle: LabelledVehicle, finder: Learned, recipe: Recipe, random: np.random.Generator
) -> tuple[Floats, Integers]:
    """Patch vectors from all of a vehicle's views, and which keypoint of its earlier crop each shows."""
    earlier, vectors, spots = describe(vehicle.earlier[0], finder), [], [np.zeros(0, int)]
    for view in [*vehicle.later, *(poor_view(vehicle.later[0], random) for _ in range(POOR_VIEWS))]:
        matches = agreeing_matches(earlier, describe(view, finder))
        if len(matches.first) >= MIN_MATCHES:
            vectors.append(_vectors(view, recipe)[matches.second])
            spots.append(matches.first)
    seen = np.unique(np.concatenate(spots))
    return np.vstack([*vectors, _vectors(vehicle.earlier[0], recipe)[seen]]), np.concatenate([*spots, seen])


def _vectors(crop: Image, recipe: Recipe) -> Floats:
    return patch_vectors(sample_patches(crop, recipe.sampling), recipe.kind)
