"""One moving region over time, and the evidence for whether it is a vehicle.

Working pixels are those of the shrunken picture that the detector works on.
"""

import math

import numpy as np

from resight.common.arrays import Floats
from resight.detection import boxes
from resight.detection.motion.blobs import Blob, merge_blobs
from resight.detection.motion.flow import Motion

# Following a blob.
SPEED_MEMORY_S = 0.2
SHAPE_MEMORY_S = 0.4  # how slowly its box follows its share of a blob that holds several vehicles
JITTER_PX = 1.5  # working pixels
MIN_FLOW_SPEED = 3  # working pixels a second
HALT_DISTANCE = 0.15  # of its own size; within this it has not moved

# Confirming that a track is a vehicle. A run is a series of steps with no jump in area and no turning back.
MIN_STEPS = 3
MAX_GROWTH = 1.6  # in area, from one frame to the next
GROWTH_INTERVAL_S = 0.1  # frames that are further apart allow that growth for each such interval
MIN_RUN_OWN_SIZES = 0.4  # what moves less is a branch or a flicker
MIN_RUN_SMALLEST_VEHICLES = 2.5
MIN_FILL = 0.42  # of its box
LARGE_SIDE_RATIO = 5  # times the smallest vehicle's side; shake and leaves make nothing solid of this size
LARGE_SOLIDITY = 0.8

# Deciding that a track has travelled far enough to report.
MIN_TRAVEL = 0.8  # of its own size
MIN_STRAIGHTNESS = 0.5  # its greatest distance from its start, over the length of its path
MIN_TURNING_STRAIGHTNESS = 0.25  # where vehicles turn. A U-turn's is a half at most.

# Telling that a track is no vehicle of its own.
MAX_ATTACHED_SHARE = 0.5  # of its detections; one that clings to another for longer is a mirror or a roof
MAX_DROP_THICKNESS = 10  # working pixels
DROP_SLIMNESS = 2.8  # its length over its thickness
MIN_DROP_SPEED = 30  # of its own thicknesses, in a second


class Track:
    """A blob that is followed from frame to frame. All lengths are in working pixels."""

    def __init__(self, number: int, blob: Blob, time_s: float, at_zone_edge: bool) -> None:
        self.number = number
        self.blob = blob
        self.box = blob.box
        self.largest_box_area = boxes.area(blob.box)  # little is left of a vehicle as it leaves the zone
        self.at_zone_edge = at_zone_edge
        self.last_seen_s = time_s
        self.detection_count = 1
        self.velocity = np.zeros(2)
        self.alone_s = 0.0  # how long it has had a blob to itself
        self.halted_since_s = time_s

        self.has_flow = False  # its contents move, whatever its outline does
        self.has_travelled = False  # it has come about its own length
        self.is_pieced_together = False  # it is made of strips, such as windows and bumpers
        self.awaits_confirmation = False  # it has just moved as a vehicle does, but may be a ghost
        self.confirmed = False
        self.opacity_votes = 0  # how many more times it has hidden the background than let it show

        self.attached_count = 0  # of its detections, in which it clung to a far larger track

        self._first_seen_s = time_s
        self._thickness = blob.thickness  # the greatest so far
        self._length = blob.length
        self._start = self.centre
        self._max_distance = 0.0  # from its start
        self._last_waypoint = self.centre
        self._path_length = 0.0
        self._run_shift = np.zeros(2)
        self._run_steps = 0

    @property
    def centre(self) -> Floats:
        return boxes.centre(self.box)

    @property
    def speed(self) -> float:
        return math.hypot(*self.velocity.tolist())

    def is_vehicle(self, *, may_turn: bool) -> bool:
        min_straightness = MIN_TURNING_STRAIGHTNESS if may_turn else MIN_STRAIGHTNESS
        is_straight = self._max_distance >= min_straightness * self._path_length
        is_part = self.attached_count > MAX_ATTACHED_SHARE * self.detection_count
        return self.confirmed and self.opacity_votes >= 0 and is_straight and not (is_part or self._is_drop())

    def predict(self, time_s: float, motion: Motion | None) -> Floats:
        """Return its expected box, by the measured motion if there is one, and otherwise by its velocity."""
        if motion is None:
            return boxes.moved(self.box, self.velocity * (time_s - self.last_seen_s), zoom=1)
        return boxes.moved(self.box, motion.shift, motion.zoom)

    def observe(
        self, blob: Blob, time_s: float, motion: Motion | None, at_zone_edge: bool, smallest_vehicle: float
    ) -> None:
        """Move the track to its blob in a new frame."""
        elapsed_s = time_s - self.last_seen_s
        box = blob.box
        if blob.shared and motion:
            predicted = self.predict(time_s, motion)
            box = predicted + min(1, elapsed_s / SHAPE_MEMORY_S) * (box - predicted)
        shift = motion.shift if motion else self._shift_of_box(box, elapsed_s)
        self._update_velocity(shift, elapsed_s)
        self.has_flow = motion is not None and self.speed > MIN_FLOW_SPEED
        # A vehicle that enters or leaves the zone may change its area at any rate.
        is_steady = at_zone_edge or self.at_zone_edge or _is_steady_growth(self.blob, blob, elapsed_s)

        self.blob = blob
        self.box = box
        self.largest_box_area = max(self.largest_box_area, boxes.area(box))
        self._thickness = max(self._thickness, blob.thickness)
        self._length = max(self._length, blob.length)
        self.last_seen_s = time_s
        self.at_zone_edge = at_zone_edge
        self.detection_count += 1
        if not blob.shared:
            self.alone_s += elapsed_s
        self.awaits_confirmation = False
        if not self.confirmed:
            self._extend_run(shift, is_steady)
            self.awaits_confirmation = self._has_run_like_a_vehicle(smallest_vehicle)
        self._update_path(smallest_vehicle)

    def absorb(self, piece: "Track") -> None:
        """Take in another track that has turned out to be a piece of the same vehicle."""
        self.blob = merge_blobs([self.blob, piece.blob])
        self.box = self.blob.box
        self.is_pieced_together = True

    def _shift_of_box(self, box: Floats, elapsed_s: float) -> Floats:
        """Return the shift to a new box, or the expected shift if only the outline can have jumped so far."""
        shift = boxes.centre(box) - self.centre
        expected_shift = self.velocity * elapsed_s
        tolerance = max(2 * JITTER_PX, self.speed * elapsed_s)
        if self.detection_count > MIN_STEPS and math.dist(shift, expected_shift) > tolerance:
            return expected_shift
        return shift

    def _update_velocity(self, shift: Floats, elapsed_s: float) -> None:
        weight = min(1, elapsed_s / SPEED_MEMORY_S) if self.detection_count > 1 else 1
        self.velocity += weight * (shift / elapsed_s - self.velocity)

    def _extend_run(self, shift: Floats, is_steady: bool) -> None:
        """Add a step to the run, or start again. Shake and leaves jump and turn back."""
        goes_onward = shift @ self._run_shift >= -JITTER_PX * math.hypot(*self._run_shift)
        if is_steady and goes_onward:
            self._run_shift = self._run_shift + shift
            self._run_steps += 1
        else:
            self._run_shift = np.zeros(2)
            self._run_steps = 0

    def _has_run_like_a_vehicle(self, smallest_vehicle: float) -> bool:
        width, height = boxes.size(self.box).tolist()
        fills_box = self.is_pieced_together or self.blob.area >= MIN_FILL * (width * height)
        if min(width, height) < smallest_vehicle or not fills_box:
            return False
        min_run = MIN_RUN_SMALLEST_VEHICLES * smallest_vehicle
        run_x, run_y = np.abs(self._run_shift).tolist()
        has_run_across = run_x >= max(min_run, MIN_RUN_OWN_SIZES * width)
        has_run_down = run_y >= max(min_run, MIN_RUN_OWN_SIZES * height)
        if not (has_run_across or has_run_down):
            return False
        if self._run_steps >= MIN_STEPS:
            return True
        return self._is_large(smallest_vehicle) and self.blob.solidity > LARGE_SOLIDITY

    def _update_path(self, smallest_vehicle: float) -> None:
        centre = self.centre
        width, height = boxes.size(self.box).tolist()
        self._max_distance = max(self._max_distance, math.dist(centre, self._start))
        may_be_sliver = self.at_zone_edge and not self._is_large(smallest_vehicle)  # of something outside
        if not may_be_sliver and self._max_distance >= MIN_TRAVEL * max(width, height):
            self.has_travelled = True
        step_x, step_y = (centre - self._last_waypoint).tolist()
        if abs(step_x) > HALT_DISTANCE * width or abs(step_y) > HALT_DISTANCE * height:
            self._path_length += math.dist(centre, self._last_waypoint)
            self._last_waypoint = centre
            self.halted_since_s = self.last_seen_s

    def _is_drop(self) -> bool:
        """Return whether it has always been a thin streak, and is faster than anything so thin on a road."""
        is_thin = self._thickness <= MAX_DROP_THICKNESS and self._length >= DROP_SLIMNESS * self._thickness
        age_s = self.last_seen_s - self._first_seen_s
        return is_thin and self._max_distance > MIN_DROP_SPEED * self._thickness * age_s

    def _is_large(self, smallest_vehicle: float) -> bool:
        return self.blob.area >= (LARGE_SIDE_RATIO * smallest_vehicle) ** 2


def _is_steady_growth(before: Blob, after: Blob, elapsed_s: float) -> bool:
    growth = after.area / before.area
    max_growth: float = MAX_GROWTH ** max(1, elapsed_s / GROWTH_INTERVAL_S)
    return max(growth, 1 / growth) <= max_growth
