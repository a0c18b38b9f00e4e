"""Holds the picture still when the camera shakes."""

from collections.abc import Sequence

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection.motion.flow import STOP_CRITERIA
from resight.detection.motion.pixels import to_grey

MAX_LANDMARKS = 40
MIN_LANDMARKS = 8
MIN_CORNER_QUALITY = 0.01  # of the best corner's
LANDMARK_CROWDING = 2.5  # landmarks may lie this many times closer than on an even grid
WINDOW = (15, 15)
PYRAMID_LEVELS = 3
MAX_ERROR = 25  # mean grey levels around a landmark; more means that traffic hides it

MIN_SHIFT = 0.7  # working pixels
STILL_SHARE = 0.3  # the camera is still if this share of the landmarks has shifted less than that
QUICK_CHECK_STEP = 2  # a calm camera is first checked by one in so many landmarks
SURELY_STILL_SHARE = 0.5  # of those, which must have shifted by less than half of `MIN_SHIFT`
MIN_AGREEING_SHARE = 0.5  # of the landmarks in view
MAX_DISTORTION = 0.1  # of any element of the warp's linear part
MAX_SHIFT = 0.12  # of the zone's longer side

CALM_INTERVAL_S = 0.6  # how often a camera that has been still is checked
ALERT_S = 20.0  # for this long after a shake, every frame is checked
FIRST_ALERT_S = 5.0  # and for this long at the start
LANDMARK_LIFETIME_S = 5.0
SUBSAMPLING = 8  # pixels between those that a median is taken of

NO_WARP = np.eye(2, 3)


class Landmarks:
    """The corners of a reference picture, by which other pictures are aligned with it."""

    def __init__(self, reference: Image, mask: Image) -> None:
        self._grey = to_grey(reference)
        self._brightness = _brightness(self._grey)
        spacing = (self._grey.size / MAX_LANDMARKS) ** 0.5 / LANDMARK_CROWDING
        self._points = cv2.goodFeaturesToTrack(
            self._grey, MAX_LANDMARKS, MIN_CORNER_QUALITY, spacing, mask=mask
        )

    def locate(self, image: Image, expects_still: bool = False) -> Floats:
        """Return the warp from the reference to an image, or `NO_WARP` unless the landmarks agree on one."""
        if self._points is None or len(self._points) < MIN_LANDMARKS:
            return NO_WARP
        grey = to_grey(image)
        grey = cv2.convertScaleAbs(grey, alpha=self._brightness / _brightness(grey))
        points = np.asarray(self._points, np.float32)
        if expects_still and self._is_surely_still(grey, points):
            return NO_WARP
        starts, ends = self._follow(grey, points, PYRAMID_LEVELS)
        if len(starts) < MIN_LANDMARKS:
            return NO_WARP
        shifts = np.abs(ends - starts).max(axis=2).ravel()
        if _quantile(shifts, STILL_SHARE) < MIN_SHIFT:
            return NO_WARP

        warp, agreeing = cv2.estimateAffine2D(starts, ends, ransacReprojThreshold=2, maxIters=100)
        if warp is None or agreeing.mean() < MIN_AGREEING_SHARE:
            return NO_WARP
        distortion = np.abs(warp[:, :2] - np.eye(2)).max()
        shift = np.abs(warp[:, 2]).max()
        if distortion <= MAX_DISTORTION and shift < MAX_SHIFT * max(grey.shape):
            return np.asarray(warp)
        return NO_WARP

    def _is_surely_still(self, grey: Image, points: Floats) -> bool:
        """Return whether most of a sample of the landmarks are in their places, which is quick to see."""
        sample = points[::QUICK_CHECK_STEP].copy()
        starts, ends = self._follow(grey, sample, pyramid_levels=0)
        still_count = np.count_nonzero(np.abs(ends - starts).max(axis=2) < MIN_SHIFT / 2)
        return bool(still_count >= SURELY_STILL_SHARE * len(sample))

    def _follow(self, grey: Image, points: Floats, pyramid_levels: int) -> tuple[Floats, Floats]:
        """Return the points that are in view, and where they are now."""
        positions, statuses, errors = cv2.calcOpticalFlowPyrLK(
            self._grey,
            grey,
            points,
            points.copy(),
            winSize=WINDOW,
            maxLevel=pyramid_levels,
            criteria=STOP_CRITERIA,
        )
        in_view = ((statuses > 0) & (errors < MAX_ERROR)).ravel()
        return points[in_view], np.asarray(positions, np.float32)[in_view]


class Stabilizer:
    """A follower of one camera's shake. To save time, it checks a calm camera only now and then."""

    def __init__(self, mask: Image) -> None:
        self._mask = mask
        self._landmarks: Landmarks | None = None
        self._landmarks_chosen_s = 0.0
        self._last_check_s = 0.0
        self._alert_until_s = FIRST_ALERT_S
        self.has_shaken = False  # lately

    def locate(self, image: Image, background: Image, time_s: float) -> Floats:
        """Return the warp from the background to a frame."""
        if self._landmarks is None or time_s - self._landmarks_chosen_s > LANDMARK_LIFETIME_S:
            self._landmarks = Landmarks(background, self._mask)
            self._landmarks_chosen_s = time_s
        is_calm = time_s > self._alert_until_s
        self.has_shaken &= not is_calm
        if is_calm and time_s - self._last_check_s < CALM_INTERVAL_S:
            return NO_WARP
        warp = self._landmarks.locate(image, expects_still=is_calm)
        self._last_check_s = time_s
        if warp is not NO_WARP:
            self._alert_until_s = time_s + ALERT_S
            self.has_shaken = True
        return warp


def stabilize(image: Image, warp: Floats, reference: Image) -> Image:
    """Align an image with the reference, which fills in where the image does not reach."""
    if warp is NO_WARP:
        return image
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    height, width = image.shape[:2]
    return cv2.warpAffine(image, warp, (width, height), reference.copy(), flags, cv2.BORDER_TRANSPARENT)


def stabilize_together(images: Sequence[Image], mask: Image) -> list[Image]:
    """Align all images with the one that is nearest to their median."""
    thumbnails = np.array([image[::SUBSAMPLING, ::SUBSAMPLING] for image in images], np.int16)
    deviations = np.abs(thumbnails - np.median(thumbnails, axis=0)).mean(axis=(1, 2, 3))
    reference = images[deviations.argmin()]
    landmarks = Landmarks(reference, mask)
    return [stabilize(image, landmarks.locate(image), reference) for image in images]


def _brightness(grey: Image) -> float:
    """Return the median grey level plus 1, which is safe to divide by."""
    return _quantile(grey[::SUBSAMPLING, ::SUBSAMPLING].ravel().astype(np.float32), 0.5) + 1


def _quantile(values: Floats, share: float) -> float:
    """Do what `np.quantile` does, in a fraction of its time for so few values."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))
