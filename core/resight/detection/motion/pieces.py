"""Recognizing the pieces that a vehicle of the road's colour falls into."""

import math
from collections.abc import Iterator

import numpy as np

from resight.common.arrays import Flags, Floats
from resight.detection import boxes
from resight.detection.motion.blobs import Blob, unite
from resight.detection.motion.track import Track

FRAGMENT_OVERLAP = 0.7  # a further blob this far inside a track's box may be part of the same vehicle
FRAGMENT_SOLIDITY = 0.8
# A piece that is this much thinner than it is broad is a window or a bumper, and no vehicle.
STRIP_ALONG, STRIP_ACROSS = 0.55, 0.22  # thin along the way that it moves, or across it
ALIGNED = 0.75  # of the narrower piece's breadth
MAX_GAP = 0.9  # of the breadth
MAX_LENGTH = 2.8  # of the breadth
SAME_SPEED = 0.2


def is_fragment(blob: Blob, main: Blob, track: Track, predicted: Floats, rim: Flags) -> bool:
    """A roof cut off by a road-coloured windscreen completes the outline; a second vehicle spoils it."""
    if boxes.shared_area(blob.box, predicted) < FRAGMENT_OVERLAP * boxes.area(blob.box):
        return False
    completes = blob.area < 0.6 * main.area and unite([main, blob]).solidity > FRAGMENT_SOLIDITY
    if completes or not track.pieced:
        return completes
    return main.touches(rim) or _stacked(main, blob, track.velocity, MAX_LENGTH, of_strips=True)


def of_one_vehicle(tracks: list[Track]) -> Iterator[tuple[Track, Track]]:
    """Pairs that move as one, the larger first. At the rim, a whole vehicle would pass for a strip."""
    tracks = sorted((t for t in tracks if t.flows and not t.at_rim), key=lambda track: -track.blob.area)
    own = np.array([track.box for track in tracks]).reshape(-1, 4)
    reach = MAX_GAP * (own[:, 2:] - own[:, :2])[:, ::-1]
    near = boxes.shared_areas(own + np.hstack([-reach, reach]), own) > 0
    for first, second in ((tracks[i], tracks[j]) for i, j in np.argwhere(np.triu(near, 1))):
        together = math.dist(first.velocity, second.velocity) <= SAME_SPEED * math.hypot(*first.velocity)
        if together and _stacked(
            first.blob, second.blob, first.velocity, MAX_GAP, first.pieced and second.pieced
        ):
            yield first, second


def _stacked(first: Blob, second: Blob, velocity: Floats, max_gap: float, of_strips: bool = False) -> bool:
    """Two strips, or a strip and a larger piece, one after the other."""
    for axis in (0, 1):
        (a_from, a_side, a_to, a_end), (b_from, b_side, b_to, b_end) = (
            blob.box[[axis, 1 - axis, axis + 2, 3 - axis]].tolist() for blob in (first, second)
        )
        narrow, broad = sorted((a_end - a_side, b_end - b_side))
        thinness = min((a_to - a_from) / (a_end - a_side), (b_to - b_from) / (b_end - b_side))
        if (
            (of_strips or thinness < (STRIP_ALONG if np.abs(velocity).argmax() == axis else STRIP_ACROSS))
            and narrow > broad / 2
            and min(a_end, b_end) - max(a_side, b_side) > ALIGNED * narrow
            and max(a_from, b_from) - min(a_to, b_to) < max_gap * narrow
            and max(a_to, b_to) - min(a_from, b_from) < MAX_LENGTH * broad
        ):
            return True
    return False
