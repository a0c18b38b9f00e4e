"""Leaves out the frames that a camera, a recorder or a flash has spoiled for a moment."""

import cv2
import numpy as np

from resight.common.arrays import Image
from resight.detection.zone import Zone
from resight.video.frames import Frame

MIN_DIFFERENCE = 15  # grey levels
MIN_JUMP = 0.04  # of the probes; a frame is doubted if so many more than usual have changed
JUMP_FACTOR = 1.5  # times the usual share
RETURN_FACTOR = 2  # a frame has returned if it is this many times nearer to the last sound frame
MAX_SPOILED_US = 130_000  # from the first to the last spoiled frame; a longer change is real
USUAL_RATE = 0.3  # how fast the usual share follows the frames
SHARE_RATE = 0.01  # how fast the share of spoiled frames does
MAX_SPOILED_SHARE = 0.25


class SpoiledFrames:
    """A filter of frames that are unlike those on both sides of them, while those are like each other.

    A frame that differs suddenly is held back until the next ones show which it is.
    """

    def __init__(self, zone: Zone) -> None:
        self._grid = zone.probe_grid
        self._sound: Image | None = None  # the probes of the last frame that was let through
        self._usual_change = 0.0
        self._held: list[tuple[Frame, Image]] = []  # with their probes
        self._spoiled_share = 0.0

    @property
    def are_many(self) -> bool:
        """Whether so many of the recent frames were spoiled that vehicles may be lost."""
        return self._spoiled_share > MAX_SPOILED_SHARE

    def step(self, frame: Frame) -> list[Frame]:
        """Take the next frame, and return those that are now known to be sound."""
        probes = frame.probe(self._grid)
        change = 0 if self._sound is None else _change(self._sound, probes)
        if self._held:
            least_held_change = min(_change(held, probes) for _, held in self._held)
            if RETURN_FACTOR * change < least_held_change:
                self._spoiled_share += SHARE_RATE * len(self._held)
                self._held = []
            elif frame.time_us - self._held[0][0].time_us > MAX_SPOILED_US:
                return [*self.release(), *self.step(frame)]
            else:
                self._held.append((frame, probes))
                return []
        elif change > JUMP_FACTOR * self._usual_change + MIN_JUMP:
            self._held = [(frame, probes)]
            return []
        self._accept(probes, change)
        return [frame]

    def release(self) -> list[Frame]:
        """Return the frames that are held back, as sound."""
        held = self._held
        self._held = []
        for _, probes in held:
            self._accept(probes, 0 if self._sound is None else _change(self._sound, probes))
        return [frame for frame, _ in held]

    def _accept(self, probes: Image, change: float) -> None:
        self._sound = probes
        self._usual_change += USUAL_RATE * (change - self._usual_change)
        self._spoiled_share *= 1 - SHARE_RATE


def _change(first: Image, second: Image) -> float:
    """Return the share of the probes that differ."""
    return float(np.count_nonzero(cv2.absdiff(first, second) > MIN_DIFFERENCE)) / first.size
