"""Keeping the few best views of a vehicle as it passes."""

from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.common.reports import MAX_VIEWS
from resight.imaging.framing import MIN_SIDE, Framing

MARGIN = 0.15  # of the vehicle's size, on each side; the road in it is the reference for colour
SPACING_S = 0.2  # views closer than this add nothing to each other
MIN_SHARE = 0.25  # of the best view's worth
_CANDIDATES = 2 * MAX_VIEWS  # each the best of its moment; some will be too close to a better one
_KEPT_AROUND = 0.7  # of the vehicle's size: room for the margin, however it is rectified
_SHARPNESS_SIDE = 48


class _View(NamedTuple):
    quality: float
    time_s: float
    patch: Image
    corner: Floats
    outline: Floats
    centroid: Floats


class BestViews:
    def __init__(self) -> None:
        self._kept: list[_View] = []  # the best first

    @property
    def best_time_s(self) -> float:
        return self._kept[0].time_s

    def offer(self, picture: Image, time_s: float, outline: Floats, centroid: Floats, quality: float) -> None:
        rivals = [view for view in self._kept if time_s // SPACING_S == view.time_s // SPACING_S]
        bar = max((view.quality for view in rivals or self._kept[_CANDIDATES - 1 :]), default=0)
        if quality <= bar:  # sharpness can only lower it
            return
        low, high = outline.min(axis=0), outline.max(axis=0)
        quality *= _sharpness(_part(picture, low, high)[0])
        if quality > bar:
            room = _KEPT_AROUND * (high - low).max() + MIN_SIDE
            patch, corner = _part(picture, low - room, high + room)
            others = [view for view in self._kept if all(view is not rival for rival in rivals)]
            views = [*others, _View(quality, time_s, patch.copy(), corner, outline, centroid)]
            self._kept = sorted(views, key=lambda view: -view.quality)[:_CANDIDATES]

    def crops(self, framing: Framing, inside: Image) -> list[Image]:
        """Nothing that is not `inside` the zone gets into them."""
        chosen, crops = list[_View](), []
        for view in self._kept:
            apart = all(abs(view.time_s - other.time_s) > 0.9 * SPACING_S for other in chosen)
            if apart and view.quality >= MIN_SHARE * self._kept[0].quality:
                chosen.append(view)
        for view in chosen[:MAX_VIEWS]:
            seen, _ = _part(inside, view.corner, view.corner + view.patch.shape[1::-1])
            crops.append(framing.cut(view.patch, seen, view.corner, view.outline, view.centroid, MARGIN))
        return crops


def _part(picture: Image, low: Floats, high: Floats) -> tuple[Image, Floats]:
    """At least a pixel of it, with its top left corner."""
    left, top = np.clip(low, 0, np.subtract(picture.shape[1::-1], 1)).astype(int).tolist()
    right, bottom = np.ceil(high).astype(int).tolist()
    return picture[top : max(bottom, top + 1), left : max(right, left + 1)], np.array([left, top], float)


def _sharpness(vehicle: Image) -> float:
    """From 0 to 1: the share of its detail that blurring would take away."""
    grey = cv2.cvtColor(cv2.resize(vehicle, (_SHARPNESS_SIDE,) * 2), cv2.COLOR_BGR2GRAY)
    detail, left = (cv2.norm(cv2.Laplacian(one, cv2.CV_32F)) for one in (grey, cv2.blur(grey, (3, 3))))
    return max(0.01, 1 - left / (detail + 1))
