"""Tells a picture that shows nothing from one of a dark or plain road."""

from typing import Literal

import cv2
import numpy as np

from resight.common.arrays import Image

BLUR = (3, 3)  # which takes the sensor's noise out
MAX_BLACK = 32  # grey levels
BLACK_TOLERANCE = 2  # grey levels from the median
TOLERANCE = 1  # the same for any other colour, which only a recorder makes so even
MIN_EVEN_SHARE = 0.9  # of the picture
MAX_CAPTION_SHARE = 0.3  # of the rows, which may hold a clock, a name or a message
MAX_FEATURELESS_STEP = 3  # grey levels across three pixels, as behind a covered lens


def blankness(thumbnail: Image) -> Literal["black", "blank"] | None:
    """Return what a small grey picture is if it shows nothing, apart from captions."""
    grey = cv2.blur(thumbnail, BLUR)
    sample = np.sort(grey[::4, ::4], axis=None)
    median = int(sample[len(sample) // 2])
    is_black = median <= MAX_BLACK
    uneven = cv2.absdiff(grey, np.full_like(grey, median)) > (BLACK_TOLERANCE if is_black else TOLERANCE)
    is_even = np.count_nonzero(uneven) <= (1 - MIN_EVEN_SHARE) * uneven.size
    if is_even and _share_of_rows(uneven) <= MAX_CAPTION_SHARE:
        return "black" if is_black else "blank"
    # A road at night may be as smooth as a covered lens, so only a lit picture is judged by its edges.
    steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return "blank" if not is_black and steps.max() <= MAX_FEATURELESS_STEP else None


def _share_of_rows(flags: Image) -> float:
    """Return the share of the rows with more than a stray pixel."""
    return float(np.count_nonzero(np.count_nonzero(flags, axis=1) > 2) / len(flags))
