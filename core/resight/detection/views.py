"""Keeps the few best views of a vehicle as it passes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.common.reports import MAX_VIEWS
from resight.imaging.framing import MIN_SIDE, Framing
from resight.imaging.shrinking import Window
from resight.video.frames import Frame, Size

MARGIN = 0.15  # of the vehicle's size, on each side; the road in it is the reference for colour
SPACING_S = 0.2  # views closer than this add nothing to each other
MIN_SEPARATION_S = 0.9 * SPACING_S  # which allows for uneven frame times
MIN_QUALITY_SHARE = 0.25  # of the best view's quality
_MAX_CANDIDATES = 2 * MAX_VIEWS  # some will turn out to be too close to a better one
_RECTIFIED_MARGIN = 0.7  # of the vehicle's size: room for the crop's margin, however it is rectified
_ROUNDING_SLACK_S = 0.001  # so that a frame on the boundary of two slots is always in the later one
_SHARPNESS_SIZE = (48, 48)
_MIN_SHARPNESS = 0.01


class _View(NamedTuple):
    quality: float
    time_s: float
    patch: Callable[[], Image]  # gives the vehicle and its surroundings
    window: Window  # where the patch lies in the picture
    outline: Floats
    centroid: Floats


class BestViews:
    """The best views of one vehicle so far, with at most one from each time slot of `SPACING_S`."""

    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._candidates: list[_View] = []  # the best first

    @property
    def best_time_s(self) -> float:
        return self._candidates[0].time_s

    def offer(self, frame: Frame, time_s: float, outline: Floats, centroid: Floats, quality: float) -> None:
        """Keep a view if its quality, times its sharpness, is better than that of the view it replaces."""
        quality_to_beat = self._quality_to_beat(time_s)
        if quality <= quality_to_beat:  # sharpness can only lower it
            return
        top_left = outline.min(axis=0)
        bottom_right = outline.max(axis=0)
        quality *= _sharpness(frame.grey(_window(frame.size, top_left, bottom_right), _SHARPNESS_SIZE))
        if quality <= quality_to_beat:
            return
        window = self._patch_window(frame.size, top_left, bottom_right, centroid)
        new_view = _View(
            quality=quality,
            time_s=time_s,
            patch=frame.keep(window),
            window=window,
            outline=outline,
            centroid=centroid,
        )
        others = [view for view in self._candidates if not _in_same_slot(view.time_s, time_s)]
        self._candidates = sorted([*others, new_view], key=lambda view: -view.quality)[:_MAX_CANDIDATES]

    def crops(self, zone_mask: Image) -> list[Image]:
        """Return a crop of each of the best views. Nothing from outside the zone gets into them."""
        crops = []
        for view in self._choose():
            rows, columns = view.window
            corner = np.array([columns.start, rows.start], float)
            in_zone = zone_mask[view.window]
            crop = self._framing.cut(view.patch(), in_zone, corner, view.outline, view.centroid, MARGIN)
            crops.append(crop)
        return crops

    def _patch_window(
        self, picture_size: Size, top_left: Floats, bottom_right: Floats, centroid: Floats
    ) -> Window:
        """Return the part of the picture that the crop of a vehicle with this box can need."""
        size = bottom_right - top_left
        if self._framing.rectifies:
            margin = _RECTIFIED_MARGIN * size.max() + MIN_SIDE
            return _window(picture_size, top_left - margin, bottom_right + margin)
        to_far_side = np.maximum(centroid - top_left, bottom_right - centroid)
        reach = np.maximum((0.5 + MARGIN) * size, to_far_side) + MIN_SIDE
        return _window(picture_size, centroid - reach, centroid + reach)

    def _quality_to_beat(self, time_s: float) -> float:
        if not self._candidates:
            return 0
        least_chosen = MIN_QUALITY_SHARE * self._candidates[0].quality
        for view in self._candidates:
            if _in_same_slot(view.time_s, time_s):
                return max(view.quality, least_chosen)
        is_full = len(self._candidates) == _MAX_CANDIDATES
        return max(self._candidates[-1].quality, least_chosen) if is_full else least_chosen

    def _choose(self) -> list[_View]:
        chosen: list[_View] = []
        for view in self._candidates:
            is_separate = all(abs(view.time_s - better.time_s) > MIN_SEPARATION_S for better in chosen)
            if is_separate and view.quality >= MIN_QUALITY_SHARE * self._candidates[0].quality:
                chosen.append(view)
        return chosen[:MAX_VIEWS]


def _in_same_slot(first_s: float, second_s: float) -> bool:
    return (first_s + _ROUNDING_SLACK_S) // SPACING_S == (second_s + _ROUNDING_SLACK_S) // SPACING_S


def _window(picture_size: Size, top_left: Floats, bottom_right: Floats) -> Window:
    """Return the part of a rectangle that is in the picture, with at least one pixel."""
    width, height = picture_size
    left, top = top_left.tolist()
    right, bottom = bottom_right.tolist()
    return _span(top, bottom, height), _span(left, right, width)


def _span(start: float, stop: float, limit: int) -> slice:
    first = min(max(int(start), 0), limit - 1)
    return slice(first, min(max(math.ceil(stop), first + 1), limit))


def _sharpness(grey: Image) -> float:
    """Return the share of a picture's detail that blurring would take away, from 0 to 1."""
    detail = cv2.norm(cv2.Laplacian(grey, cv2.CV_32F))
    detail_when_blurred = cv2.norm(cv2.Laplacian(cv2.blur(grey, (3, 3)), cv2.CV_32F))
    return max(_MIN_SHARPNESS, 1 - detail_when_blurred / (detail + 1))
