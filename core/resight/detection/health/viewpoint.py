"""Notices that a camera has been turned, tilted or zoomed, so that its zone and lines are out of place."""

from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection.health.faults import Symptom

# The quick test compares the edges of a picture with those of the recent ones.
EDGE_BLUR = (3, 3)
EDGE_RATE = 0.1  # by which the recent edges follow each sample
SAME_CORRELATION = 0.6
UNRELATED_CORRELATION = 0.15

# The slow test matches corners with those of the first view. A grid's cells vote, because a caption that
# stays in place has many corners, but in few cells.
MAX_CORNERS = 400
GRID = 8  # cells across and down
MIN_CELLS = 6  # that must agree
RICH_CELLS = 24  # a picture with corners in so many cells shows a whole scene
MATCH_TOLERANCE = 3  # pixels of the thumbnail
MIN_MOVE = 0.05  # of the picture's longer side; motion detection makes up for less

RECHECK_US = 30_000_000  # between slow tests while the quick one passes, which a slow drift does
REST_US = 3_000_000  # after a slow test that confirmed what was known
MIN_MOVED_US = 2_200_000  # from the last sound view; shake comes back sooner
MIN_CHANGED_US = 5_000_000  # a bus that hides the view has usually left by then

_REDRAW = "so its zone and lines may be out of place: turn the camera back, or draw them again"
_MOVED = f"its view has moved, {_REDRAW}"
_CHANGED = f"its view is blocked or has wholly changed, {_REDRAW}"


class _Corners(NamedTuple):
    places: Floats
    descriptors: Image | None
    size: Floats  # of the picture

    @property
    def is_rich(self) -> bool:
        return _count_cells(self.places, self.size) >= RICH_CELLS


class ViewpointCheck:
    """A comparer of a camera's samples with its first steady view."""

    def __init__(self) -> None:
        self._reference: _Corners | None = None
        self._edges: Image | None = None
        self._is_continuous = False  # the reference has been recognized since the last gap in the samples
        self._last_us = 0
        self._tested_us = 0
        self._symptom: Symptom | None = None

    def after_gap(self, time_us: int) -> None:
        """Note that the light may have changed, so that only a recognized shift shows a move."""
        self._is_continuous = False
        self._last_us = time_us
        self._tested_us = time_us - RECHECK_US
        self._symptom = self._symptom and self._symptom._replace(since_us=time_us)

    def step(self, thumbnail: Image, time_us: int) -> Symptom | None:
        edges = _edges(thumbnail)
        if self._edges is None or self._edges.shape != edges.shape:
            self._edges = edges
            self._reference = None
            self._symptom = None
        elif self._reference is None:
            # Two samples must agree, as the first may be spoiled, or be taken while the camera is set up.
            if _correlation(edges, self._edges) >= SAME_CORRELATION:
                self._adopt(_find_corners(thumbnail), edges, time_us)
            self._edges = edges
        else:
            correlation = _correlation(edges, self._edges)
            if self._needs_slow_test(correlation, time_us):
                self._test(self._reference, _find_corners(thumbnail), edges, correlation, time_us)
            if not self._symptom:
                self._edges = cv2.addWeighted(self._edges, 1 - EDGE_RATE, edges, EDGE_RATE, 0)
        self._last_us = time_us
        return self._symptom

    def _needs_slow_test(self, correlation: float, time_us: int) -> bool:
        if self._symptom and not self._symptom.is_sure:
            return True
        looks_in_place = correlation >= SAME_CORRELATION and not self._symptom
        return time_us - self._tested_us >= (RECHECK_US if looks_in_place else REST_US)

    def _test(
        self, reference: _Corners, corners: _Corners, edges: Floats, correlation: float, time_us: int
    ) -> None:
        has_moved = _has_moved(reference, corners)
        self._tested_us = time_us
        if has_moved:
            self._suspect(_MOVED, MIN_MOVED_US, time_us)
        elif has_moved is not None:
            self._symptom = None
            self._is_continuous = True
        elif self._symptom and self._symptom.is_sure and correlation < SAME_CORRELATION:
            return  # it has not been seen to come back
        elif (
            self._is_continuous
            and correlation < UNRELATED_CORRELATION
            and reference.is_rich
            and corners.is_rich
        ):
            self._suspect(_CHANGED, MIN_CHANGED_US, time_us)
        elif correlation >= SAME_CORRELATION or not self._is_continuous:
            self._adopt(corners, edges, time_us)  # the same scene in another light
        else:
            self._symptom = None

    def _suspect(self, cause: str, min_duration_us: int, time_us: int) -> None:
        since_us = self._symptom.since_us if self._symptom else self._last_us
        was_sure = bool(self._symptom and self._symptom.is_sure)
        self._symptom = Symptom("moved", cause, since_us, was_sure or time_us - since_us >= min_duration_us)

    def _adopt(self, corners: _Corners, edges: Floats, time_us: int) -> None:
        self._reference = corners
        self._edges = edges
        self._is_continuous = True
        self._tested_us = time_us - REST_US
        self._symptom = None


def _edges(thumbnail: Image) -> Floats:
    """Return a picture's edges at a quarter of its size, as an array of mean 0 and length 1."""
    small = cv2.resize(thumbnail, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    steps = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    # The root keeps a caption or a headlight from outweighing the scene.
    edges = np.sqrt(cv2.blur(steps, EDGE_BLUR)[::2, ::2], dtype=np.float32)
    edges -= cv2.mean(edges)[0]
    return np.asarray(edges / np.float32(cv2.norm(edges) + 1e-6))


def _correlation(edges: Floats, recent: Floats) -> float:
    return float(np.vdot(edges, recent) / (cv2.norm(recent) + 1e-6))


def _find_corners(thumbnail: Image) -> _Corners:
    finder = cv2.ORB.create(MAX_CORNERS, nlevels=3, edgeThreshold=16, patchSize=21, fastThreshold=10)
    keypoints, descriptors = finder.detectAndCompute(cv2.GaussianBlur(thumbnail, (3, 3), 0), None)
    places = np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2)
    return _Corners(places, descriptors, np.array(thumbnail.shape[::-1], float))


def _has_moved(reference: _Corners, corners: _Corners) -> bool | None:
    """Return whether a view has moved from the reference, or None if it is not recognized."""
    if reference.descriptors is None or corners.descriptors is None:
        return None
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = matcher.match(reference.descriptors, corners.descriptors)
    starts = reference.places[[match.queryIdx for match in matches]]
    ends = corners.places[[match.trainIdx for match in matches]]
    distances = np.linalg.norm(ends - starts, axis=1)
    is_still = distances <= MATCH_TOLERANCE
    still_cells = _count_cells(starts[is_still], reference.size)
    if np.count_nonzero(~is_still) >= MIN_CELLS:
        warp, agreeing = cv2.estimateAffinePartial2D(
            starts[~is_still], ends[~is_still], ransacReprojThreshold=MATCH_TOLERANCE
        )
        if warp is not None:
            shifted = np.flatnonzero(~is_still)[agreeing.ravel() > 0]
            if _count_cells(starts[shifted], reference.size) >= max(MIN_CELLS, still_cells + 1):
                return bool(np.median(distances[shifted]) >= MIN_MOVE * reference.size.max())
    return False if still_cells >= MIN_CELLS else None


def _count_cells(places: Floats, size: Floats) -> int:
    columns, rows = (places * GRID / size).astype(int).T
    return len(set((rows * GRID + columns).tolist()))
