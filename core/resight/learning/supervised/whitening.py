"""Learns how the band histograms of one vehicle change between cameras, so that it counts little."""

from collections.abc import Sequence

import cv2
import numpy as np

from resight.appearance.bands.description import histograms_of
from resight.appearance.bands.histograms import IS_HUE_BIN
from resight.appearance.cascade.encoding import Encoding
from resight.common.arrays import Floats, Image
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.augmentation import change_camera

# In each round all vehicles pass one random second camera. This is the further change that each gets alone.
VEHICLE_STRENGTHS = (0, 0, 0.35, 0.35, 0.35, 0.35, 0.8, 0.8, 0.8, 0.8, 0.8, 0.8)
SHRINKAGE = 0.5  # this many times the mean variance is added to each variance


def fit_whitening(vehicles: Sequence[LabelledVehicle]) -> Floats:
    """Return the inverse square root of the covariance of true pairs' differences."""
    random = np.random.default_rng(0)
    differences = []
    for round_number, strength in enumerate(VEHICLE_STRENGTHS):
        earlier = [vehicle.earlier[0] for vehicle in vehicles]
        later = [vehicle.later[0] for vehicle in vehicles]
        if round_number % 2:
            earlier, later = later, earlier
        if strength:
            later = [change_camera(crop, np.random.default_rng(round_number)) for crop in later]
            later = [change_camera(crop, random, strength) for crop in later]
        is_from_other_side = round_number % 4 >= 2
        if is_from_other_side:
            later = [cv2.flip(crop, 1) for crop in later]
        differences.append(_centred_histograms(earlier) - _centred_histograms(later))

    covariance = np.cov(np.vstack(differences), rowvar=False)
    is_same_kind = IS_HUE_BIN[:, None] == IS_HUE_BIN
    variances, axes = np.linalg.eigh(covariance * is_same_kind)
    whitening = axes / np.sqrt(variances + SHRINKAGE * variances.mean()) @ axes.T
    return np.asarray(whitening * is_same_kind, np.float16)


def _centred_histograms(crops: Sequence[Image]) -> Floats:
    histograms = np.array([histograms_of(Encoding(crop)) for crop in crops])
    return np.asarray(histograms - histograms.mean(axis=0))
