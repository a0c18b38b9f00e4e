"""Holding the picture still when the camera shakes."""

from collections.abc import Sequence

import cv2
import numpy as np

from resight.common.arrays import Floats, Image

LANDMARKS = 40
MIN_LANDMARKS = 8
MAX_ERROR = 25  # mean grey levels around a landmark
MIN_AGREEING = 0.5  # of the landmarks in view
MIN_SHIFT = 0.7  # working pixels
MAX_SHIFT = 0.12  # of the zone's longer side
CALM_CHECK_S = 0.4  # how often a camera that has been still is looked at
ALERT_S = 20.0  # for how long after a shake every frame is
STILL = np.eye(2, 3)


class Landmarks:
    """Corners of a reference picture, by which other pictures are laid over it."""

    def __init__(self, reference: Image, usable: Image) -> None:
        self._grey = cv2.cvtColor(reference, cv2.COLOR_BGR2GRAY)
        spacing = (reference.size / 3 / LANDMARKS) ** 0.5 / 2.5
        self._points = cv2.goodFeaturesToTrack(self._grey, LANDMARKS, 0.01, spacing, mask=usable)

    def locate(self, image: Image) -> Floats:
        """The warp from the reference to the image. It is STILL unless the landmarks agree on another."""
        if self._points is None or len(self._points) < MIN_LANDMARKS:
            return STILL
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        grey = cv2.convertScaleAbs(grey, alpha=_typical(self._grey) / _typical(grey))
        stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.1
        found, followed, errors = cv2.calcOpticalFlowPyrLK(
            self._grey, grey, self._points, self._points.copy(), winSize=(15, 15), criteria=stop
        )
        clear = ((followed > 0) & (errors < MAX_ERROR)).ravel()  # of traffic
        starts, ends = self._points[clear], found[clear]
        if len(starts) < MIN_LANDMARKS or np.quantile(np.abs(ends - starts).max(axis=2), 0.3) < MIN_SHIFT:
            return STILL
        warp, agreeing = cv2.estimateAffine2D(starts, ends, ransacReprojThreshold=2, maxIters=100)
        if warp is None or agreeing.mean() < MIN_AGREEING or np.abs(warp[:, :2] - np.eye(2)).max() > 0.1:
            return STILL
        return np.asarray(warp) if np.abs(warp[:, 2]).max() < MAX_SHIFT * max(grey.shape) else STILL


class Stabilizer:
    def __init__(self, mask: Image) -> None:
        self._mask = mask
        self._landmarks: Landmarks | None = None
        self._shaken_s, self._checked_s, self._surveyed_s = -ALERT_S / 2, 0.0, 0.0

    def locate(self, image: Image, background: Image, time_s: float) -> Floats:
        """The warp from the picture of the road to a frame."""
        if self._landmarks is None or time_s - self._surveyed_s > ALERT_S / 4:
            self._landmarks, self._surveyed_s = Landmarks(background, self._mask), time_s
        if time_s - self._shaken_s > ALERT_S and time_s - self._checked_s < CALM_CHECK_S:
            return STILL
        warp, self._checked_s = self._landmarks.locate(image), time_s
        if warp is not STILL:
            self._shaken_s = time_s
        return warp


def stabilized(image: Image, warp: Floats, behind: Image) -> Image:
    """The image laid over the reference. Where it does not reach, `behind` shows."""
    if warp is STILL:
        return image
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, warp, image.shape[1::-1], behind.copy(), flags, cv2.BORDER_TRANSPARENT)


def stabilized_together(images: Sequence[Image], mask: Image) -> list[Image]:
    """All laid over the one that is most typical."""
    small = np.array([image[::8, ::8] for image in images], np.int16)
    typical = images[np.abs(small - np.median(small, axis=0)).mean(axis=(1, 2, 3)).argmin()]
    landmarks = Landmarks(typical, mask)
    return [stabilized(image, landmarks.locate(image), typical) for image in images]


def _typical(grey: Image) -> float:
    return float(np.median(grey[::8, ::8])) + 1
