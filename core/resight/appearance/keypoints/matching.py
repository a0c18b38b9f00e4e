"""Matching the keypoints of two images (section 4.3), and keeping the matches that agree on one motion."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.appearance.keypoints.description import Description
from resight.common.arrays import Floats, Integers

PROPOSERS = 16  # each two of this many closest matches propose a motion
MAX_ZOOM = 1.8
MAX_TURN = math.radians(40)
MAX_SHIFT = 0.5  # of the image's side
PLACE_TOLERANCE = 0.07  # likewise
SHAPE_TOLERANCE = 0.5  # a keypoint's zoom and turn may differ from the motion's by half, or by 30 degrees

Complexes = NDArray[np.complexfloating[Any, Any]]


class Matches(NamedTuple):
    """Closest first."""

    first: Integers  # keypoints of the first image
    second: Integers
    distances: Floats

    def take(self, chosen: Integers | slice) -> "Matches":
        return Matches(self.first[chosen], self.second[chosen], self.distances[chosen])


def match(first: Description, second: Description) -> Matches:
    """The keypoints that are each other's nearest."""
    similarity = first.values @ second.values.T
    if not similarity.size:
        return Matches(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    nearest = similarity.argmax(axis=1)
    rows = np.flatnonzero(similarity.argmax(axis=0)[nearest] == np.arange(len(nearest)))
    distances = np.sqrt(np.maximum(2 - 2 * similarity[rows, nearest[rows]], 0))
    return Matches(rows, nearest[rows], distances).take(np.argsort(distances, kind="stable"))


def agreeing_matches(first: Description, second: Description) -> Matches:
    """The best set of matches that one shift, turn and zoom explains.

    OpenCV's RANSAC will not do: it takes no bounds on the motion, and ignores keypoints' sizes and angles.
    """
    matches = match(first, second)
    (start, start_shape), (end, end_shape) = _frames(first, matches.first), _frames(second, matches.second)
    motions, shifts = _propose(start[:PROPOSERS], end[:PROPOSERS])
    if not len(motions):
        return matches.take(slice(0))
    in_place = np.abs(motions * start + shifts - end) < PLACE_TOLERANCE
    agree = in_place & (np.abs(end_shape / start_shape / motions - 1) < SHAPE_TOLERANCE)
    best = (agree @ (1 - matches.distances**2 / 2)).argmax()
    return matches.take(np.flatnonzero(agree[best]))


def _frames(description: Description, chosen: Integers) -> tuple[Complexes, Complexes]:
    """Places about the centre, and sizes with angles. As complex numbers, a turn and zoom is a product."""
    across, down, diameter, angle = description.keypoints[chosen].T
    width, height = description.size
    places = (across - width / 2 + 1j * (down - height / 2)) / math.sqrt(width * height)
    return places, diameter * np.exp(1j * angle)


def _propose(start: Complexes, end: Complexes) -> tuple[Complexes, Complexes]:
    """Columns of the plausible turns and zooms, and of their shifts."""
    one, other = np.nonzero(np.triu(start[:, None] != start))
    motions = (end[one] - end[other]) / (start[one] - start[other])
    shifts, zooms = end[one] - motions * start[one], np.abs(motions)
    plausible = (zooms > 1 / MAX_ZOOM) & (zooms < MAX_ZOOM) & (np.abs(np.angle(motions)) < MAX_TURN)
    plausible &= np.abs(shifts) < MAX_SHIFT
    return motions[plausible, None], shifts[plausible, None]
