"""Measures how each tracked blob moved between two frames, by optical flow."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Flags, Floats, Image
from resight.detection.motion.blobs import Blob
from resight.detection.motion.pixels import pixel_indices, square_kernel, to_grey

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

# Each row holds one point's candidates, as fractions of the way through a blob's pixels.
_CANDIDATE_COUNT = POINTS_PER_BLOB * CANDIDATES_PER_POINT
_CANDIDATE_POSITIONS = np.arange(_CANDIDATE_COUNT).reshape(POINTS_PER_BLOB, -1) / _CANDIDATE_COUNT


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

        starts = _choose_points(blobs, previous)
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
        ends = ends.reshape(starts.shape)
        tracked = ((statuses > 0) & (errors < MAX_ERROR)).reshape(-1, POINTS_PER_BLOB)
        return _consensus(starts, ends - starts, tracked, blobs)


def _choose_points(blobs: Sequence[Blob], grey: Image) -> Floats:
    """Return the point with the steepest gradient in each of several bands of each blob."""
    indices = np.array(
        [pixel_indices(blob.mask)[(_CANDIDATE_POSITIONS * blob.area).astype(int)] for blob in blobs]
    )
    lefts, tops, widths = np.array([(blob.left, blob.top, blob.mask.shape[1]) for blob in blobs]).T[
        ..., None, None
    ]
    rows, columns = np.divmod(indices, widths)
    xs = (columns + lefts).reshape(-1, CANDIDATES_PER_POINT)
    ys = (rows + tops).reshape(-1, CANDIDATES_PER_POINT)
    gradient = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square_kernel(1))
    steepest = (np.arange(len(xs)), gradient[ys, xs].argmax(axis=1))
    return np.column_stack([xs[steepest], ys[steepest]]).astype(np.float32).reshape(-1, POINTS_PER_BLOB, 2)


def _consensus(starts: Floats, shifts: Floats, tracked: Flags, blobs: Sequence[Blob]) -> list[Motion | None]:
    """Fit a shift and a zoom to each blob's largest group of points that moved alike.

    The arrays have a row for each blob, and a column for each of its points.
    """
    shifts = np.where(tracked[..., None], shifts, 0)  # a lost point may have gone anywhere
    differences = _longer_axis(shifts[:, :, None] - shifts[:, None])
    tolerances = 1 + SHIFT_TOLERANCE * _longer_axis(shifts)
    agreements = (differences <= tolerances[..., None]) & tracked[:, None] & tracked[..., None]
    agreeing = agreements[np.arange(len(blobs)), agreements.sum(axis=2).argmax(axis=1)]
    counts = agreeing.sum(axis=1)

    weights = agreeing[:, None] / np.maximum(counts, 1)[:, None, None]
    mean_starts = weights @ starts
    mean_shifts = weights @ shifts
    offsets = (starts - mean_starts) * agreeing[..., None]
    spreads = (offsets**2).sum(axis=(1, 2)) + ZOOM_DAMPING
    growths = (offsets * (shifts - mean_shifts)).sum(axis=(1, 2)) / spreads
    blob_boxes = np.array([blob.box for blob in blobs])
    centres = (blob_boxes[:, :2] + blob_boxes[:, 2:]) / 2
    centre_shifts = mean_shifts[:, 0] + growths[:, None] * (centres - mean_starts[:, 0])
    return [
        Motion(shift, 1 + growth) if count >= MIN_AGREEING_POINTS else None
        for shift, growth, count in zip(centre_shifts, growths.tolist(), counts.tolist(), strict=True)
    ]


def _longer_axis(vectors: Floats) -> Floats:
    lengths = np.abs(vectors)
    return np.asarray(np.maximum(lengths[..., 0], lengths[..., 1]))
