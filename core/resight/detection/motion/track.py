"""One moving region, and whether it behaves as a vehicle."""

import math
from dataclasses import dataclass, field

import numpy as np

from resight.common.arrays import Floats
from resight.detection import boxes
from resight.detection.motion.blobs import Blob, unite
from resight.detection.motion.flow import Motion

SPEED_MEMORY_S = 0.2
SHAPE_MEMORY_S = 0.4  # how slowly its box follows a share of a merged blob
MIN_STEPS = 3
LARGE = 5  # times the smallest vehicle; shake and leaves make nothing solid of this size
MIN_TRAVEL = 0.4  # of its own size: what moves less is a branch or a flicker
MIN_STRIDE = 2.5  # the same, in smallest vehicles
FAR = 0.8  # of its own size
MIN_STRAIGHTNESS = 0.5  # how far it has got, over how far it has gone
MIN_FILL = 0.42  # of its box
MAX_GROWTH = 1.6  # in area, from one frame to the next
JITTER = 1.5  # working pixels
CREEP = 3  # working pixels a second
HALTED = 0.15  # of its own size, within which it has not moved


@dataclass(eq=False)
class Track:
    number: int
    blob: Blob
    box: Floats
    seen_s: float
    at_rim: bool
    detections: int = 1
    alone_s: float = 0.0
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    flows: bool = False  # what is in it moves, whatever its outline does
    pieced: bool = False  # it has been put together from strips
    travelled: bool = False  # it has come a vehicle's length
    opacity: int = 0  # how many more times it has hidden the road than let it show
    runs: bool = False  # it has just moved as a vehicle does
    drives: bool = False  # it is known to be one

    def __post_init__(self) -> None:
        self.halted_since_s, self._halted_at = self.seen_s, self.centre
        self._born_at, self._reach, self._path = self.centre, 0.0, 0.0
        self._run, self._run_steps = np.zeros(2), 0  # since it last jumped or turned back

    @property
    def centre(self) -> Floats:
        return boxes.centre(self.box)

    @property
    def is_vehicle(self) -> bool:
        return self.drives and self.opacity >= 0 and self._reach >= MIN_STRAIGHTNESS * self._path

    def predict(self, time_s: float, motion: Motion | None) -> Floats:
        shift, zoom = motion or (self.velocity * (time_s - self.seen_s), 1)
        return boxes.around(self.centre + shift, boxes.size(self.box) * zoom)

    def observe(
        self, blob: Blob, time_s: float, motion: Motion | None, at_rim: bool, smallest: float
    ) -> None:
        elapsed_s, before, box = time_s - self.seen_s, self.centre, blob.box
        if blob.joined and motion:
            predicted = self.predict(time_s, motion)
            box = predicted + min(1, elapsed_s / SHAPE_MEMORY_S) * (box - predicted)
        shift = motion.shift if motion else boxes.centre(box) - before
        if (
            not motion
            and self.detections > MIN_STEPS
            and math.dist(shift, self.velocity * elapsed_s)
            > max(2 * JITTER, math.hypot(*self.velocity) * elapsed_s)
        ):
            shift = self.velocity * elapsed_s  # it is the outline that has jumped
        weight = min(1, elapsed_s / SPEED_MEMORY_S) if self.detections > 1 else 1
        self.velocity += weight * (shift / elapsed_s - self.velocity)
        self.flows = motion is not None and math.hypot(*self.velocity) > CREEP
        growth = blob.area / self.blob.area
        steady = max(growth, 1 / growth) <= MAX_GROWTH ** max(1, elapsed_s / 0.1) or at_rim or self.at_rim
        self.blob, self.box, self.seen_s, self.at_rim = blob, box, time_s, at_rim
        self.detections += 1
        self.alone_s += 0 if blob.joined else elapsed_s
        self.runs = not self.drives and self._extend_run(shift, steady, smallest)
        self._reach = max(self._reach, math.dist(self.centre, self._born_at))
        if not at_rim or blob.area >= (LARGE * smallest) ** 2:  # not a sliver of something outside
            self.travelled |= self._reach >= FAR * boxes.size(box).max()
        if (np.abs(self.centre - self._halted_at) > HALTED * boxes.size(box)).any():
            self._path += math.dist(self.centre, self._halted_at)
            self.halted_since_s, self._halted_at = time_s, self.centre

    def take_in(self, piece: "Track") -> None:
        self.blob, self.pieced = unite([self.blob, piece.blob]), True
        self.box = self.blob.box

    def _extend_run(self, shift: Floats, steady: bool, smallest: float) -> bool:
        """Whether it has now run as a vehicle does. Shake and leaves jump and turn back."""
        if steady and shift @ self._run >= -JITTER * math.hypot(*self._run):
            self._run, self._run_steps = self._run + shift, self._run_steps + 1
        else:
            self._run, self._run_steps = np.zeros(2), 0
        size = boxes.size(self.box)
        solid = size.min() >= smallest and (self.pieced or self.blob.area >= MIN_FILL * size.prod())
        far_enough = (np.abs(self._run) >= np.maximum(MIN_TRAVEL * size, MIN_STRIDE * smallest)).any()
        large = self.blob.area >= (LARGE * smallest) ** 2 and self.blob.solidity > 0.8
        return bool(solid and far_enough and (large or self._run_steps >= MIN_STEPS))
