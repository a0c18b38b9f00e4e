"""Matches the keypoints of two images (section 4.3), and keeps the matches that agree on one motion.

A motion is a similarity transform: a rotation, a zoom and a shift. Positions are complex numbers here,
so a motion takes position `p` to `factor * p + shift`. The factor's magnitude is the zoom, and its angle
is the rotation.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.appearance.keypoints.description import Description
from resight.common.arrays import Floats, Integers

SEED_MATCHES = 16  # every two of this many closest matches give a candidate motion
MAX_ZOOM = 1.8
MAX_ROTATION_RAD = math.radians(40)
MAX_SHIFT = 0.5  # as a share of the image's side
POSITION_TOLERANCE = 0.07  # as a share of the image's side
SHAPE_TOLERANCE = 0.5  # a keypoint's zoom may differ from the motion's by half, or its rotation by 30 degrees

Complexes = NDArray[np.complexfloating[Any, Any]]


@dataclass(slots=True)
class Matches:
    """Pairs of keypoints from two images, the closest pair first."""

    first: Integers  # indices of keypoints in the first image
    second: Integers  # the index of each one's match in the second image
    distances: Floats  # between their descriptors

    def __len__(self) -> int:
        return len(self.first)

    def take(self, selection: Integers | slice) -> "Matches":
        return Matches(self.first[selection], self.second[selection], self.distances[selection])


def mutual_matches(first: Description, second: Description) -> Matches:
    """Return the pairs of keypoints whose descriptors are each other's nearest neighbours."""
    similarity = first.values @ second.values.T
    if not similarity.size:
        return Matches(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    nearest_in_second = similarity.argmax(axis=1)
    nearest_in_first = similarity.argmax(axis=0)
    is_mutual = nearest_in_first[nearest_in_second] == np.arange(len(nearest_in_second))
    first_indices = np.flatnonzero(is_mutual)
    second_indices = nearest_in_second[first_indices]

    squared_distances = 2 - 2 * similarity[first_indices, second_indices]  # as they are unit vectors
    distances = np.sqrt(np.maximum(squared_distances, 0))
    closest_first = np.argsort(distances, kind="stable")
    return Matches(first_indices, second_indices, distances).take(closest_first)


def agreeing_matches(first: Description, second: Description) -> Matches:
    """Return the best set of mutual matches that one motion explains.

    OpenCV's RANSAC will not do: it takes no bounds on the motion, and ignores keypoints' sizes and angles.
    """
    matches = mutual_matches(first, second)
    starts, start_shapes = _positions_and_shapes(first, matches.first)
    ends, end_shapes = _positions_and_shapes(second, matches.second)
    factors, shifts = _candidate_motions(starts[:SEED_MATCHES], ends[:SEED_MATCHES])
    if not len(factors):
        return matches.take(slice(0))

    # These have a row for each motion, and a column for each match.
    position_agrees = np.abs(factors * starts + shifts - ends) < POSITION_TOLERANCE
    shape_agrees = np.abs(end_shapes / start_shapes / factors - 1) < SHAPE_TOLERANCE
    agrees = position_agrees & shape_agrees

    similarities = 1 - matches.distances**2 / 2
    best_motion = (agrees @ similarities).argmax()
    return matches.take(np.flatnonzero(agrees[best_motion]))


def _positions_and_shapes(description: Description, indices: Integers) -> tuple[Complexes, Complexes]:
    """Return the given keypoints as complex numbers.

    A position is measured from the image's centre, as a share of its side. A shape has the keypoint's
    diameter as its magnitude, and the keypoint's angle.
    """
    x, y, diameters, angles_rad = description.keypoints[indices].T
    width, height = description.size
    positions = (x - width / 2 + 1j * (y - height / 2)) / math.sqrt(width * height)
    shapes = diameters * np.exp(1j * angles_rad)
    return positions, shapes


def _candidate_motions(starts: Complexes, ends: Complexes) -> tuple[Complexes, Complexes]:
    """Fit a motion to every two matches. Return the plausible ones' factors and shifts, as columns."""
    starts_differ = starts[:, None] != starts
    i, j = np.nonzero(np.triu(starts_differ))
    factors = (ends[i] - ends[j]) / (starts[i] - starts[j])
    shifts = ends[i] - factors * starts[i]
    zooms = np.abs(factors)
    is_plausible = (
        (zooms > 1 / MAX_ZOOM)
        & (zooms < MAX_ZOOM)
        & (np.abs(np.angle(factors)) < MAX_ROTATION_RAD)
        & (np.abs(shifts) < MAX_SHIFT)
    )
    return factors[is_plausible, None], shifts[is_plausible, None]
