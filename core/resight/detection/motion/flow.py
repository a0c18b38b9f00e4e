"""Measures how each tracked blob moved between two frames, by optical flow."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Flags, Floats, Image
from resight.detection.motion.blobs import Blob
from resight.detection.motion.kernels import fit_motion, steepest_points
from resight.detection.motion.pixels import to_grey

POINTS_PER_BLOB = 10
CANDIDATES_PER_POINT = 12
WINDOW = (11, 11)
PYRAMID_LEVELS = 3
STOP_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.1)  # iterations, and pixels
MAX_ERROR = 22  # mean grey levels
BLANK_GREY = 128
MIN_AGREEING_POINTS = 4
SHIFT_TOLERANCE = 0.3  # two shifts agree if they differ by at most a pixel and this share of their length
ZOOM_DAMPING = 50  # square pixels; points that lie close together say little about zoom


class Motion(NamedTuple):
    """A blob's movement from one frame to the next."""

    shift: Floats  # of its centre
    zoom: float


class OpticalFlow:
    """Lucas-Kanade flow of a few points in each blob.

    The background is blanked out, so that road markings cannot hold a vehicle's points back.
    """

    def __init__(self) -> None:
        self._previous: Image | None = None

    def measure(
        self, image: Image, foreground: Image, blobs: Sequence[Blob], expected_shifts: Sequence[Floats]
    ) -> list[Motion | None]:
        """Return the motion of each of the previous frame's blobs, or None where it is unclear."""
        grey = to_grey(image)
        current = cv2.copyTo(grey, foreground, np.full_like(grey, BLANK_GREY))
        previous = self._previous
        self._previous = current
        if previous is None or not blobs:
            return [None] * len(blobs)

        starts = np.empty((len(blobs), POINTS_PER_BLOB, 2), np.float32)
        for blob, points in zip(blobs, starts, strict=True):
            steepest_points(previous, blob.mask, blob.left, blob.top, CANDIDATES_PER_POINT, points)
        expected_ends = (starts + np.array(expected_shifts)[:, None]).astype(np.float32)
        ends, statuses, errors = cv2.calcOpticalFlowPyrLK(
            previous,
            current,
            starts.reshape(-1, 2),
            expected_ends.reshape(-1, 2),
            winSize=WINDOW,
            maxLevel=PYRAMID_LEVELS,
            criteria=STOP_CRITERIA,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        shifts = ends.reshape(starts.shape) - starts
        tracked = ((statuses > 0) & (errors < MAX_ERROR)).reshape(-1, POINTS_PER_BLOB)
        return list(map(_consensus, starts, shifts, tracked, blobs))


def _consensus(starts: Floats, shifts: Floats, tracked: Flags, blob: Blob) -> Motion | None:
    count, x, y, growth = fit_motion(starts, shifts, tracked, blob.box, SHIFT_TOLERANCE, ZOOM_DAMPING)
    return Motion(np.array([x, y]), 1 + growth) if count >= MIN_AGREEING_POINTS else None
