"""Takes thin things in front of the lens out of the picture, such as lit rain and the threads of a web."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Image
from resight.detection.motion.background import Background
from resight.detection.motion.pixels import as_mask, difference, dilate, erode, fill_contour, outer_contours
from resight.detection.zone import Zone
from resight.imaging.shrinking import Window

MIN_CONTRAST = 16  # grey levels
MAX_RADIUS = 5  # working pixels; what holds a square of this radius is no streak
GAP_RADIUS = 3  # working pixels; the narrower gaps within a vehicle are closed first
MIN_LENGTH = 14  # working pixels
MAX_WINDING = 1.3  # half of a streak's outline, over its length
MAX_EDGE_SHARE = 0.3  # of a streak; more on the zone's edge makes it the first sliver of a vehicle
MAX_EARLIER_SHARE = 0.3  # of a drop, that may have differed from the background in the last picture too

# A shape's length over its width. A distant lorry is as slim as a raindrop, but stays longer in one place.
DROP_SLIMNESS = 3.5
THREAD_SLIMNESS = 12
THREAD_LENGTH = 0.4  # of the zone's side

MEMORY_S = 3.0
THREAD_COUNT = 5  # a thread counts as so many drops
MAX_COUNT = 10  # of the streaks in one picture, as one moment says little
START_COUNT = 1.7  # streaks in the average picture, at which their removal starts
STOP_COUNT = 0.15
DENSE_SHARE = 0.1  # of the zone; more streaks than this run together, and cannot all be removed


class _Shape(NamedTuple):
    window: Window
    mask: Image  # within the window
    area: int
    length: float

    @property
    def slimness(self) -> float:
        return self.length**2 / self.area

    def share_in(self, mask: Image) -> float:
        return float(np.count_nonzero(self.mask & mask[self.window]) / self.area)

    def brightness(self, image: Image) -> float:
        return sum(cv2.mean(image[self.window], self.mask))


class Streaks:
    """A remover of streaks, which acts only while it keeps finding them, because it costs detail."""

    def __init__(self, zone: Zone) -> None:
        self._zone = zone
        self._zone_side = math.sqrt(cv2.countNonZero(zone.mask))
        self._earlier = np.ones_like(zone.mask)  # what differed from the background in the last picture
        self._is_removing = False
        self.have_just_begun = False  # so that the last few pictures had streaks that were not removed
        # These are averages over the recent pictures.
        self._count = 0.0
        self._area = 0.0
        self._length = 0.0
        self._lightening = 0.0  # negative for dark streaks

    @property
    def are_dense(self) -> bool:
        return self._is_removing and self._area > DENSE_SHARE * self._zone_side**2

    @property
    def radius(self) -> int:
        """Of the square that a thing must hold to stay in the picture. It is 0 while nothing is removed."""
        if not self._is_removing:
            return 0
        mean_width = self._area / self._length
        return min(MAX_RADIUS, math.ceil(mean_width / 2) + 1)

    def learn(self, image: Image, background: Background, elapsed_s: float) -> None:
        """Count the streaks in a picture from which none have been removed."""
        differing = background.beyond_sway(image, MIN_CONTRAST) & self._zone.mask
        share = min(1, elapsed_s / MEMORY_S)
        count = 0
        self._area *= 1 - share
        self._length *= 1 - share
        self._lightening *= 1 - share
        for shape in _slim_shapes(differing):
            is_thread = shape.slimness > THREAD_SLIMNESS and shape.length > THREAD_LENGTH * self._zone_side
            lightening = shape.brightness(image) - shape.brightness(background.image)
            is_drop = lightening > 0 and shape.share_in(self._earlier) < MAX_EARLIER_SHARE
            if not (is_thread or is_drop) or shape.share_in(self._zone.edge) > MAX_EDGE_SHARE:
                continue
            count += THREAD_COUNT if is_thread else 1
            self._area += share * shape.area
            self._length += share * shape.length
            self._lightening += shape.area * lightening
        self._earlier = differing
        self._count += share * (min(count, MAX_COUNT) - self._count)
        self.have_just_begun = not self._is_removing and self._count > START_COUNT
        self._is_removing = self._count > (STOP_COUNT if self._is_removing else START_COUNT)

    def remove(self, image: Image, background: Image) -> Image:
        """Return an image in which the background shows in place of anything as thin as the streaks."""
        radius = self.radius
        if not radius:
            return image
        if self._lightening > 0:
            cleaned = cv2.min(image, cv2.max(dilate(erode(image, radius), radius), background))
        else:
            cleaned = cv2.max(image, cv2.min(erode(dilate(image, radius), radius), background))
        # A vehicle's own thin parts are put back, or it would fall into pieces.
        bodies = dilate(erode(as_mask(difference(cleaned, background) > MIN_CONTRAST), 1), 1)
        return cv2.copyTo(image, erode(dilate(bodies, 2 * radius), 2 * radius), cleaned)


def _slim_shapes(mask: Image) -> Iterator[_Shape]:
    """Yield the long, thin and straight shapes in a mask that lie clear of anything thick."""
    thick = erode(dilate(mask, GAP_RADIUS), GAP_RADIUS + MAX_RADIUS)
    for contour in outer_contours(cv2.subtract(mask, dilate(thick, 3 * MAX_RADIUS))):
        left, top, width, height = cv2.boundingRect(contour)
        length = math.hypot(width, height)
        if length < MIN_LENGTH or cv2.arcLength(contour, True) / 2 > MAX_WINDING * length:
            continue
        filled = fill_contour(contour, (height, width), left, top)
        shape = _Shape(
            np.s_[top : top + height, left : left + width], filled, cv2.countNonZero(filled), length
        )
        if shape.slimness > DROP_SLIMNESS:
            yield shape
