"""How each tracked region moved between two frames, by optical flow."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection.motion.blobs import Blob

POINTS = 10  # of each region
WINDOW = (11, 11)
LEVELS = 3
MAX_ERROR = 22  # mean grey levels
MIN_AGREEING = 4

_TRIED = np.arange(POINTS * 12).reshape(POINTS, -1) / (POINTS * 12)


class Motion(NamedTuple):
    shift: Floats  # of the region's centre
    zoom: float


class Flow:
    """The road is blanked out, so that its markings cannot hold a vehicle's points back."""

    def __init__(self) -> None:
        self._before: Image | None = None

    def measure(
        self, image: Image, foreground: Image, blobs: Sequence[Blob], guesses: Sequence[Floats]
    ) -> list[Motion | None]:
        """From the frame before, which `blobs` are of, to this one."""
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        before, self._before = self._before, cv2.copyTo(grey, foreground, np.full_like(grey, 128))
        if before is None or not blobs:
            return [None] * len(blobs)
        detail = cv2.morphologyEx(before, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        starts = np.array([_spread_points(blob, detail) for blob in blobs], np.float32)
        guessed = (starts + np.array(guesses)[:, None]).astype(np.float32)
        ends, found, errors = cv2.calcOpticalFlowPyrLK(
            before,
            self._before,
            starts.reshape(-1, 2),
            guessed.reshape(-1, 2),
            winSize=WINDOW,
            maxLevel=LEVELS,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.1),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        good = ((found > 0) & (errors < MAX_ERROR)).reshape(-1, POINTS)
        return [
            _consensus(start[kept], end[kept], blob)
            for start, end, kept, blob in zip(starts, ends.reshape(starts.shape), good, blobs, strict=True)
        ]


def _spread_points(blob: Blob, detail: Image) -> Floats:
    """The most detailed point in each of several bands of the region."""
    tried = (_TRIED * blob.area).astype(int)
    best = tried[np.arange(POINTS), detail[blob.ys[tried], blob.xs[tried]].argmax(axis=1)]
    return np.column_stack([blob.xs[best], blob.ys[best]])


def _consensus(starts: Floats, ends: Floats, blob: Blob) -> Motion | None:
    if len(starts) < MIN_AGREEING:
        return None
    shifts = ends - starts
    apart = np.abs(shifts[:, None] - shifts).max(axis=2) <= 1 + 0.3 * np.abs(shifts).max(axis=1)[:, None]
    agreeing = apart[apart.sum(axis=1).argmax()]
    if agreeing.sum() < MIN_AGREEING:
        return None
    starts, shifts = starts[agreeing], shifts[agreeing]
    middle, shift = starts.sum(axis=0) / len(starts), shifts.sum(axis=0) / len(starts)
    spread = starts - middle
    growth = float((spread * (shifts - shift)).sum() / ((spread**2).sum() + 50))
    return Motion(shift + growth * ((blob.box[:2] + blob.box[2:]) / 2 - middle), 1 + growth)
