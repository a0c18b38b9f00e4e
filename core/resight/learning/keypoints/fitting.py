"""Fits a descriptor to a link's vehicles.

Supervision needs classes of patches. A class is one spot on one vehicle, as several views show it.
Nobody labels spots, so a plain PCA descriptor first finds them by matching each vehicle's views.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.appearance.keypoints.description import LearnedDescriptor, describe
from resight.appearance.keypoints.keypoints import Sampling, sample_patches
from resight.appearance.keypoints.matching import agreeing_matches
from resight.appearance.keypoints.patches import PatchKind, patch_vectors
from resight.common.arrays import Floats, Image, Integers
from resight.common.errors import InputError
from resight.common.progress import Progress, silent, with_progress
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.augmentation import poor_view
from resight.learning.keypoints.family import METHODS, Method, MethodFitter

SYNTHETIC_VIEWS = 3  # of each vehicle, in addition to its real later crops
MIN_MATCHES = 5  # fewer may agree by chance
MIN_SPOTS = 50
MAX_SPOTS = 5000  # supervision weighs every two spots, so its cost grows with the square of this


class Recipe(NamedTuple):
    """The settings for fitting a descriptor. The defaults are the ones that links use."""

    sampling: Sampling = Sampling(side=112, keypoints=120, span=8, upright=False)
    kind: PatchKind = "pooled"
    method: Method = Method(kernel_width=0.6, supervision=2)
    dimensions: int = 30


def fit_descriptor(
    vehicles: Sequence[LabelledVehicle], recipe: Recipe, progress: Progress = silent
) -> LearnedDescriptor:
    """Find spots that several views of a vehicle show, and fit a descriptor that tells them apart."""
    random = np.random.default_rng(0)
    pca_descriptor = _fit_pca_descriptor(vehicles, recipe)

    vectors_by_vehicle = []
    labels_by_vehicle = []
    for index, vehicle in enumerate(with_progress(vehicles, "Finding spots", progress)):
        vehicle_vectors, keypoint_indices = _find_spots(vehicle, pca_descriptor, random)
        first_label = index * recipe.sampling.keypoints  # so that no two vehicles share a label
        vectors_by_vehicle.append(vehicle_vectors)
        labels_by_vehicle.append(first_label + keypoint_indices)
    labels = np.concatenate(labels_by_vehicle)

    spots = np.unique(labels)
    if len(spots) < MIN_SPOTS:
        raise InputError(
            f"only {len(spots)} keypoints were found again at the second camera, and {MIN_SPOTS} are needed"
        )
    is_kept = np.isin(labels, random.permutation(spots)[:MAX_SPOTS])
    fitter = MethodFitter(np.vstack(vectors_by_vehicle)[is_kept], labels[is_kept])
    return LearnedDescriptor(recipe.sampling, recipe.kind, fitter.fit(recipe.method, recipe.dimensions))


def _fit_pca_descriptor(vehicles: Sequence[LabelledVehicle], recipe: Recipe) -> LearnedDescriptor:
    vectors = np.vstack(
        [_crop_vectors(vehicle.earlier[0], recipe.sampling, recipe.kind) for vehicle in vehicles]
    )
    unused_labels = np.zeros(len(vectors), int)
    projection = MethodFitter(vectors, unused_labels).fit(METHODS["pca"], recipe.dimensions)
    return LearnedDescriptor(recipe.sampling, recipe.kind, projection)


def _find_spots(
    vehicle: LabelledVehicle, descriptor: LearnedDescriptor, random: np.random.Generator
) -> tuple[Floats, Integers]:
    """Match a vehicle's earlier crop with its later views.

    Returns the vector of each matched patch in any view, and the index of the earlier crop's keypoint
    that the patch shows.
    """
    earlier_crop = vehicle.earlier[0]
    earlier = describe(earlier_crop, descriptor)
    synthetic_views = [poor_view(vehicle.later[0], random) for _ in range(SYNTHETIC_VIEWS)]

    vectors = []
    keypoint_indices: list[int] = []
    for view in [*vehicle.later, *synthetic_views]:
        matches = agreeing_matches(earlier, describe(view, descriptor))
        if len(matches) >= MIN_MATCHES:
            view_vectors = _crop_vectors(view, descriptor.sampling, descriptor.kind)
            vectors.append(view_vectors[matches.second])
            keypoint_indices.extend(matches.first)

    # The earlier crop adds its own patch of each spot, once.
    matched_indices = sorted(set(keypoint_indices))
    earlier_vectors = _crop_vectors(earlier_crop, descriptor.sampling, descriptor.kind)
    vectors.append(earlier_vectors[matched_indices])
    keypoint_indices.extend(matched_indices)
    return np.vstack(vectors), np.array(keypoint_indices, int)


def _crop_vectors(crop: Image, sampling: Sampling, kind: PatchKind) -> Floats:
    return patch_vectors(sample_patches(crop, sampling), kind)
