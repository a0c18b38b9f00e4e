"""Tells, by their pictures, whether two files that claim the same time hold the same video."""

from itertools import islice, takewhile
from typing import Literal

import cv2
import numpy as np

from resight.common.arrays import Image
from resight.imaging.shrinking import shrink
from resight.video.files import VideoFile
from resight.video.frames import Frame

Relation = Literal["repeats", "continues", "differs"]

_SEARCH_US = 1_200_000  # on either side of where a picture should be, as starts are known only to a second
_END_US = 500_000  # in which a file's last frame is looked for
_PROBES = 3
_SIZE = (96, 54)
_CHANGED_LEVELS = 16
# Shares of the pixels that have changed.
_NOISE = 0.002
_ALIKE = 0.01


def relate(earlier: VideoFile, later: VideoFile, offset_us: int) -> Relation:
    """Return how a file stands to another, into which it claims to start this far."""
    shared_us = min(earlier.duration_us - offset_us, later.duration_us)
    # Near the earlier file's end, a file that continues it would look like one that repeats it.
    probe_times_us = np.unique(np.linspace(0, max(0, shared_us - 2 * _SEARCH_US), _PROBES).astype(int))
    repeat_change = 0.0
    for time_us in probe_times_us.tolist():
        there_us = offset_us + time_us
        candidates = _pictures(earlier, there_us - _SEARCH_US, there_us + _SEARCH_US)
        repeat_change = max(repeat_change, _least_change(later, time_us, candidates))
    if repeat_change <= _NOISE:
        return "repeats"
    end_us = earlier.duration_us - max(_END_US, round(2e6 / earlier.frame_rate))
    ending = _pictures(earlier, end_us, earlier.duration_us)
    join_change = _least_change(later, 0, ending)
    # A camera that shakes changes much from any frame to the next.
    step_change = _least_change(later, 1, _pictures(later, 0, 0))
    is_ordinary_step = join_change <= 1.5 * step_change and join_change < 0.8 * repeat_change
    if is_ordinary_step or join_change < repeat_change / 2:
        return "continues"
    return "repeats" if repeat_change <= _ALIKE else "differs"


def _pictures(file: VideoFile, from_us: int, until_us: int) -> list[Image]:
    frames = takewhile(lambda frame: frame.time_us <= until_us, file.frames(max(0, from_us)))
    return [_small(frame) for frame in frames]


def _least_change(file: VideoFile, time_us: int, candidates: list[Image]) -> float:
    """Return the share of pixels in which a file's frame differs from the candidate that is most like it."""
    changes = [
        float((cv2.absdiff(picture, candidate) > _CHANGED_LEVELS).mean())
        for picture in map(_small, islice(file.frames(time_us), 1))
        for candidate in candidates
    ]
    return min(changes, default=1)


def _small(frame: Frame) -> Image:
    return cv2.cvtColor(shrink(frame.image, _SIZE), cv2.COLOR_BGR2GRAY)
