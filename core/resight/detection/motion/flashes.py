"""Takes the glow of a flashing light out of the picture, such as that of a beacon or a sign."""

import math

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection.motion.pixels import (
    as_mask,
    dilate,
    dimming,
    erode,
    largest_channel,
    outer_contours,
    square_kernel,
)

# Noticing a flash: a broad patch of foreground that comes and goes in one place.
MIN_PATCH_SHARE = 0.02  # of the zone
MIN_PATCH_RADIUS = 3  # working pixels; shake makes thinner patches
MIN_SAME_PLACE = 0.4  # of what two patches cover, which both must cover
MAX_RISE_S = 0.15  # between the steps by which one flash grows
MAX_FLASH_S = 1.5
MAX_PERIOD_S = 2.5
MAX_EDGE_SHARE = 0.2  # of the inside of the patch, which may have edges that came and went with it
MIN_NET_SHARE = 0.85  # of the change in the patch, which must go one way
MAX_UNEXPLAINED_SHARE = 0.35  # of that change, which a smooth glow may leave

REMOVAL_S = 10.0  # after the last flash
FAILURE_REPEATS = 3  # a flash that shows as foreground so many more times cannot be removed

# Measuring the glow.
EDGE_STEP = 12  # grey levels across three pixels; a glow is smoother, and a vehicle's outline is not
SCENE_EDGE_SHARE = 0.5  # of an edge in the scene, by which a glow may strengthen it
CELL = 4  # working pixels
MIN_GLOW_CHANGE = 8  # grey levels between two pictures, which show that the light still flashes


class Flashes:
    """A remover of glows, which acts only while a light flashes, because it is slow."""

    def __init__(self, mask: Image) -> None:
        self._min_area = MIN_PATCH_SHARE * cv2.countNonZero(mask)
        self._image = np.zeros((*mask.shape, 3), np.uint8)
        self._foreground = np.zeros_like(mask)
        self._foreground_area = 0
        self._lit = np.zeros_like(mask)  # the patches that have come lately
        self._lit_s = -math.inf
        self._last_flash_s = -math.inf
        self._last_patch = np.zeros_like(mask)
        self._repeats = 0  # of the last flash, in its place
        self.began_s = -math.inf  # the end of the first flash, which was not removed
        self._remove_until_s = -math.inf
        self._glow: Floats | None = None

    def is_flashing(self, time_s: float) -> bool:
        return time_s < self._remove_until_s

    def has_failed(self, time_s: float) -> bool:
        """Return whether a light keeps showing as foreground, so that it cannot be removed."""
        return self._repeats >= FAILURE_REPEATS and time_s - self._last_flash_s < MAX_PERIOD_S

    def learn(self, image: Image, foreground: Image, time_s: float) -> None:
        """Look for a flash between the last foreground and this one."""
        area = cv2.countNonZero(foreground)
        if area - self._foreground_area > self._min_area:
            come = cv2.subtract(foreground, self._foreground)
            is_same_flash = time_s - self._lit_s < MAX_RISE_S
            self._lit = self._lit | come if is_same_flash else come
            self._lit_s = time_s
        elif self._foreground_area - area > self._min_area and time_s - self._lit_s < MAX_FLASH_S:
            gone = dilate(
                erode(cv2.subtract(self._foreground, foreground), MIN_PATCH_RADIUS), MIN_PATCH_RADIUS
            )
            if self._are_in_one_place(gone, self._lit):
                self._add_flash(self._image, image, gone, time_s)
        self._image = image
        self._foreground = foreground
        self._foreground_area = area

    def start_over(self) -> None:
        """Go on removing a light that was found in the first samples, from the start of those."""
        self.began_s = -math.inf
        self._last_flash_s = -math.inf
        self._repeats = 0
        self._lit_s = -math.inf

    def remove(self, image: Image, background: Image, time_s: float) -> Image:
        """Return an image with the background's lighting, if a light is flashing."""
        if not self.is_flashing(time_s):
            return image
        glow = _measure_glow(image, background)
        if self._glow is not None:
            changed_cells = np.count_nonzero(np.abs(glow - self._glow).max(axis=2) > MIN_GLOW_CHANGE)
            if changed_cells * CELL**2 > self._min_area:
                self._remove_until_s = max(self._remove_until_s, time_s + REMOVAL_S)
        self._glow = glow
        return _subtract(image, glow)

    def _add_flash(self, lit: Image, unlit: Image, patch: Image, time_s: float) -> None:
        """Take a patch that has come and gone. Shake and vehicles make those too, but not of light alone."""
        self._lit_s = -math.inf
        change = np.array(cv2.mean(cv2.absdiff(lit, unlit), patch))
        net_change = np.abs(np.subtract(cv2.mean(lit, patch), cv2.mean(unlit, patch)))
        if net_change.sum() < MIN_NET_SHARE * change.sum():
            return
        edges = _new_edges(cv2.subtract(lit, unlit, dtype=cv2.CV_32F), unlit)
        if cv2.mean(edges, erode(patch, MIN_PATCH_RADIUS))[0] > MAX_EDGE_SHARE:
            return
        is_again = time_s - self._last_flash_s < MAX_PERIOD_S and self._are_in_one_place(
            patch, self._last_patch
        )
        self._repeats = self._repeats + 1 if is_again else 0
        self._last_flash_s = time_s
        self._last_patch = patch
        unexplained = sum(cv2.mean(cv2.absdiff(without_glow(lit, unlit), unlit), patch))
        if unexplained < MAX_UNEXPLAINED_SHARE * change.sum():
            if not self.is_flashing(time_s):
                self.began_s = time_s
            self._remove_until_s = time_s + REMOVAL_S

    def _are_in_one_place(self, first: Image, second: Image) -> bool:
        shared_area = cv2.countNonZero(cv2.bitwise_and(first, second))
        return shared_area > max(
            self._min_area, MIN_SAME_PLACE * cv2.countNonZero(cv2.bitwise_or(first, second))
        )


def without_glow(image: Image, reference: Image) -> Image:
    """Return an image with the lighting of another."""
    return _subtract(image, _measure_glow(image, reference))


def _subtract(image: Image, glow: Floats) -> Image:
    return cv2.subtract(image, cv2.resize(glow, image.shape[1::-1]), dtype=cv2.CV_8U)


def _measure_glow(image: Image, reference: Image) -> Floats:
    """Return the smooth part of two pictures' difference, in cells, as if no vehicle were there."""
    change = cv2.subtract(image, reference, dtype=cv2.CV_32F)
    edges = dilate(_new_edges(change, reference), 2)
    for contour in outer_contours(edges):
        cv2.fillConvexPoly(edges, cv2.convexHull(contour), 1)
    clear = (1 - edges).astype(np.float32)
    height, width = clear.shape
    cells = (max(1, width // CELL), max(1, height // CELL))
    sums = cv2.resize(change * clear[..., None], cells, interpolation=cv2.INTER_AREA)
    return _fill_in(sums, cv2.resize(clear, cells, interpolation=cv2.INTER_AREA))


def _new_edges(change: Image, reference: Image) -> Image:
    """Return a mask of the edges in a picture's change from the reference."""
    steps = largest_channel(cv2.morphologyEx(change, cv2.MORPH_GRADIENT, square_kernel(1)))
    # More light also strengthens the scene's own edges, and those are no vehicle's.
    scene_steps = largest_channel(cv2.morphologyEx(reference, cv2.MORPH_GRADIENT, square_kernel(1)))
    return as_mask(steps > EDGE_STEP * dimming(reference) + scene_steps * np.float32(SCENE_EDGE_SHARE))


def _fill_in(sums: Image, weights: Image) -> Floats:
    """Return weighted means. Where the weight is under 1, the rest comes from ever wider surroundings."""
    if max(weights.shape) <= 2:
        return np.full_like(sums, sums.sum(axis=(0, 1)) / max(weights.sum(), 1e-6))
    wider_weights = cv2.pyrDown(weights)
    # Half of a wider cell is enough to stand for all of it.
    gains = 1 / np.maximum(wider_weights, 0.5)
    wider = _fill_in(cv2.pyrDown(sums) * gains[..., None], wider_weights * gains)
    return np.asarray(sums + (1 - weights[..., None]) * cv2.resize(wider, weights.shape[::-1]))
