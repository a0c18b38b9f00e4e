"""Recognizes the pieces that a vehicle falls into when its paint has the road's colour.

Only its windows and bumpers are then foreground. They show as thin strips, one after the other.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Flags, Floats
from resight.detection import boxes
from resight.detection.motion.blobs import Blob, merge_blobs
from resight.detection.motion.track import Track

MIN_FRAGMENT_OVERLAP = 0.7  # of a blob's box; a blob this far inside a track's box may be part of it
MAX_FRAGMENT_AREA = 0.6  # of the main blob's
MIN_COMPLETED_SOLIDITY = 0.8

# A strip is a piece whose length, as a share of its breadth, is less than these.
STRIP_ALONG_TRAVEL = 0.55
STRIP_ACROSS_TRAVEL = 0.22
MIN_ALIGNMENT = 0.75  # of the narrower piece's breadth, that it must share with the other
MAX_GAP = 0.9  # of the narrower piece's breadth
MAX_LENGTH = 2.8  # of the broader piece's breadth, for both pieces together
SPEED_TOLERANCE = 0.2  # of the larger piece's speed

# A part that is attached to a vehicle.
MAX_ATTACHED_AREA = 0.3  # of the vehicle's
ATTACHED_REACH = 0.2  # of the vehicle's size, on each side of its box
MIN_ATTACHED_OVERLAP = 0.5  # of the part's box, which must lie within that reach
ATTACHED_SPEED_TOLERANCE = 0.6  # of the vehicle's speed, as its far end moves less in the picture
_NO_SHIFT = np.zeros(2)


class _Interval(NamedTuple):
    start: float
    end: float

    @property
    def size(self) -> float:
        return self.end - self.start

    def overlap(self, other: "_Interval") -> float:
        """Return the size of the shared part. A gap between the two is a negative overlap."""
        return min(self.end, other.end) - max(self.start, other.start)


def is_fragment(blob: Blob, main_blob: Blob, track: Track, predicted_box: Floats, zone_edge: Flags) -> bool:
    """Return whether a blob that matched no track belongs to the same vehicle as a track's main blob.

    A roof that is cut off by a road-coloured windscreen completes the outline. A second vehicle spoils it.
    """
    if boxes.shared_area(blob.box, predicted_box) < MIN_FRAGMENT_OVERLAP * boxes.area(blob.box):
        return False
    is_small = blob.area < MAX_FRAGMENT_AREA * main_blob.area
    if is_small and merge_blobs([main_blob, blob]).solidity > MIN_COMPLETED_SOLIDITY:
        return True
    if not track.is_pieced_together:
        return False
    if main_blob.touches(zone_edge):
        return True
    return _are_in_line(main_blob, blob, track.velocity, MAX_LENGTH, needs_strip=False)


def pairs_of_one_vehicle(tracks: list[Track]) -> Iterator[tuple[Track, Track]]:
    """Yield the pairs of tracks that move as one vehicle, with the larger track first."""
    # At the zone's edge, a whole vehicle would pass for a strip.
    candidates = [track for track in tracks if track.has_flow and not track.at_zone_edge]
    candidates.sort(key=lambda track: -track.blob.area)
    for larger, smaller in combinations(candidates, 2):
        if not _is_near(larger.box, smaller.box):
            continue
        if math.dist(larger.velocity, smaller.velocity) > SPEED_TOLERANCE * larger.speed:
            continue
        needs_strip = not (larger.is_pieced_together and smaller.is_pieced_together)
        if _are_in_line(larger.blob, smaller.blob, larger.velocity, MAX_GAP, needs_strip):
            yield larger, smaller


def _is_near(box: Floats, other_box: Floats) -> bool:
    left, top, right, bottom = box.tolist()
    other_left, other_top, other_right, other_bottom = other_box.tolist()
    gap_x = max(other_left - right, left - other_right)
    gap_y = max(other_top - bottom, top - other_bottom)
    # The gap along each axis depends on the breadth along the other.
    return bool(gap_x < MAX_GAP * (bottom - top) and gap_y < MAX_GAP * (right - left))


def attached_tracks(tracks: list[Track]) -> Iterator[Track]:
    """Yield the tracks that touch a far larger one and keep its pace, as a dark car's mirror or roof does."""
    for track in tracks:
        for host in tracks:
            if track.blob.area > MAX_ATTACHED_AREA * host.blob.area:
                continue
            reach = boxes.moved(host.box, _NO_SHIFT, zoom=1 + 2 * ATTACHED_REACH)
            is_touching = boxes.shared_area(track.box, reach) > MIN_ATTACHED_OVERLAP * boxes.area(track.box)
            if (
                is_touching
                and math.dist(track.velocity, host.velocity) < ATTACHED_SPEED_TOLERANCE * host.speed
            ):
                yield track
                break


def _are_in_line(first: Blob, second: Blob, velocity: Floats, max_gap: float, needs_strip: bool) -> bool:
    """Return whether two pieces lie one after the other, along either axis, as one vehicle's would."""
    travel_axis = np.abs(velocity).argmax()
    for axis in (0, 1):
        first_along, first_across = _extents(first, axis)
        second_along, second_across = _extents(second, axis)
        thinness = min(first_along.size / first_across.size, second_along.size / second_across.size)
        strip_thinness = STRIP_ALONG_TRAVEL if axis == travel_axis else STRIP_ACROSS_TRAVEL
        if needs_strip and thinness >= strip_thinness:
            continue
        narrower, broader = sorted((first_across.size, second_across.size))
        gap = -first_along.overlap(second_along)
        length = first_along.size + gap + second_along.size
        if (
            narrower > broader / 2
            and first_across.overlap(second_across) > MIN_ALIGNMENT * narrower
            and gap < max_gap * narrower
            and length < MAX_LENGTH * broader
        ):
            return True
    return False


def _extents(blob: Blob, axis: int) -> tuple[_Interval, _Interval]:
    """Return a blob's extent along an axis, and across it. Axis 0 is horizontal."""
    left, top, right, bottom = blob.box.tolist()
    horizontal = _Interval(left, right)
    vertical = _Interval(top, bottom)
    return (horizontal, vertical) if axis == 0 else (vertical, horizontal)
