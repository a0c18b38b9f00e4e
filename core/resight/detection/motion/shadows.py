"""Taking cast shadows out of the foreground, so that they neither join vehicles nor count as one."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection.motion.pixels import (
    difference,
    largest_channel,
    narrowed,
    regions_with,
    scaled,
    widened,
)

MEMORY_S = 20.0
SHADES = np.geomspace(0.12, 0.82, 25)  # a shadow's brightness, as a share of the sunlit road's
BAND = 2  # neighbouring shades that count as one
OUTLINE_SHARE = 0.15  # of a region's outline, for a shade to get that region's vote
ONE_SIDED = 0.5  # how far from the middle that shade must lie, of the outline's radius
MAJORITY = 0.32  # of the votes; where there are no long shadows, dark paint gets up to a quarter
TOLERANCE = 0.28  # of a shadow's brightness
NOISE = 5  # grey levels
MAX_TINT = 0.7
EDGE = 10  # grey levels across three pixels
MIN_AREA = 300  # working pixels; in a smaller region, a shadow is too thin to tell from an edge
FRINGE, MIN_FRINGE = 0.11, 4  # of half-shadow and blur: a share of a region's side, and working pixels
MEND = 0.5  # of a region's side: the widest gap in a dark vehicle that is closed again
MIN_BODY = 0.06  # of its region; less is a road marking or a shadow's tip

_Window = tuple[slice, slice]


class Shadows:
    """The sun gives every vehicle a shadow of one shade, on one side. Dark paint varies."""

    def __init__(self) -> None:
        self._voters = 0.0
        # For each shade: its votes, and their sums of the ratios to the road and of the way to the shadow.
        self._votes, self._tints, self._ways = (np.zeros((len(SHADES), *more)) for more in ((), (3,), (2,)))
        self.shade: Floats | None = None  # what a shadow multiplies each channel by, if there are any
        self._way = np.zeros(2)

    def learn(self, image: Image, background: Image, foreground: Image, elapsed_s: float) -> None:
        for window, region in _regions(foreground):
            self._hear(image[window], background[window], region)
        support = np.hypot(*self._ways.T)  # votes that point different ways cancel
        best = support.argmax()
        near = np.flatnonzero(support >= 0.9 * support[best])
        best = near[np.abs(near - best) <= BAND].mean().round().astype(int)
        found = support[best] > MAJORITY * self._voters
        self.shade, self._way = self._tints[best] / self._votes[best] if found else None, self._ways[best]
        if foreground.any():
            kept = math.exp(-elapsed_s / MEMORY_S)
            self._voters, self._votes = kept * self._voters, kept * self._votes
            self._tints, self._ways = kept * self._tints, kept * self._ways

    def remove(self, image: Image, background: Image, foreground: Image) -> Image:
        if self.shade is None:
            return foreground
        bodies = foreground.copy()
        for window, region in _regions(foreground):
            lit = _without_shadow(image[window], background[window], region, self.shade)
            bodies[window] &= 1 - region | _mended(lit, region, self._way)
        return bodies

    def _hear(self, image: Image, background: Image, region: Image) -> None:
        """A region votes for the shades that lie flat along its outline."""
        inner = narrowed(region, _fringe(region) - 1)
        ring = inner > narrowed(inner, 1)
        if ring.sum() < 2:
            return
        weight = float(ring.sum())
        self._voters += weight
        ratios = (image[ring] + 1.0) / (background[ring] + 1.0)
        brightness = ratios.mean(axis=1)
        plain = _flat(image)[ring] & (np.ptp(ratios, axis=1) < MAX_TINT * brightness)
        steps = np.log(brightness / SHADES[:, None]) / math.log(SHADES[1] / SHADES[0])
        members = (np.abs(steps) <= BAND + 0.5) & plain
        ways = np.argwhere(ring)[:, ::-1] - np.argwhere(ring)[:, ::-1].mean(axis=0)
        ways /= np.sqrt((ways**2).sum(axis=1).mean())
        for shade in np.flatnonzero(members.mean(axis=1) > OUTLINE_SHARE):
            way = ways[members[shade]].mean(axis=0)
            if math.hypot(*way) > ONE_SIDED:
                self._votes[shade] += weight
                self._tints[shade] += weight * ratios[members[shade]].mean(axis=0)
                self._ways[shade] += weight * way / math.hypot(*way)


def _regions(foreground: Image) -> Iterator[tuple[_Window, Image]]:
    """Each large one, with a little room around it."""
    for outline in cv2.findContours(foreground, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if cv2.contourArea(outline) >= MIN_AREA:
            left, top, width, height = cv2.boundingRect(outline)
            x, y = max(0, left - MIN_FRINGE), max(0, top - MIN_FRINGE)
            window = np.s_[y : top + height + MIN_FRINGE, x : left + width + MIN_FRINGE]
            region = np.zeros_like(foreground[window])
            yield (
                window,
                cv2.drawContours(region, [outline], 0, 1, cv2.FILLED, offset=(-x, -y)) & foreground[window],
            )


def _fringe(region: Image) -> int:
    """The half-shadow is wider where vehicles are larger."""
    return max(MIN_FRINGE, round(FRINGE * math.sqrt(cv2.countNonZero(region))))


def _flat(image: Image) -> Image:
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return np.asarray(widened(grey, 1) - narrowed(grey, 1) <= EDGE)


def _without_shadow(image: Image, background: Image, region: Image, shade: Floats) -> Image:
    shaded = scaled(background, shade)
    grey, shaded_grey = (cv2.cvtColor(one, cv2.COLOR_BGR2GRAY) for one in (image, shaded))
    tolerance = cv2.convertScaleAbs(shaded_grey, alpha=TOLERANCE, beta=NOISE)
    reach = _fringe(region)
    # A shadow keeps the road's own marks, and has no edges of its own inside.
    alike = (difference(image, shaded) <= tolerance) & _flat(cv2.addWeighted(grey, 1, shaded_grey, -1, 128))
    broad, near_road = widened(narrowed(alike.view(np.uint8) & region, 1), 1), widened(1 - region, reach)
    shadow = regions_with(broad, broad & near_road)
    fringe = widened(shadow, reach) & near_road | widened(shadow, 1)
    between = (largest_channel(cv2.subtract(image, background)) <= NOISE) & (
        largest_channel(cv2.subtract(shaded, image)) <= tolerance
    )
    return np.asarray(region & 1 - (shadow | fringe & between))


def _mended(lit: Image, region: Image, way: Floats) -> Image:
    """Paint of the shadow's shade splits a vehicle. A gap that runs across the sun's way is no shadow."""
    area = int(region.sum())
    lit = widened(narrowed(cv2.morphologyEx(lit, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)), 1), 1)
    reach = round(MEND * math.sqrt(area) / 2)
    across = np.rint(reach * np.array([-way[1], way[0]]) / (math.hypot(*way) + 1e-9)).astype(int)
    stroke = cv2.line(
        np.zeros((2 * reach + 1,) * 2, np.uint8), (reach - across).tolist(), (reach + across).tolist(), 1
    )
    padded = cv2.morphologyEx(np.pad(lit, reach + 1), cv2.MORPH_CLOSE, stroke)
    mended = padded[reach + 1 : -reach - 1, reach + 1 : -reach - 1] & region
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mended)
    large = np.asarray(statistics)[:, cv2.CC_STAT_AREA] >= MIN_BODY * area
    return np.asarray(mended & large.take(np.asarray(labels)))
