"""Turns a foreground mask into solid regions, one for each vehicle where they can be told apart."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import cv2
import numpy as np

from resight.common.arrays import Flags, Floats, Image, Integers
from resight.detection.motion.pixels import as_mask, fill_contour, outer_contours, square_kernel
from resight.imaging.shrinking import Window

MIN_AREA = 30  # working pixels

# A blob's side is the square root of its area.
THIN_WIDTH = 0.1  # of a blob's side; anything thinner is trimmed off
MIN_TRIM_RADIUS = 2  # working pixels
MIN_TRIMMED_SHARE = 0.7  # of a blob's area; a blob that would keep less is not trimmed
CONVEX_SOLIDITY = 0.93  # a blob that fills more of its hull is never split
MIN_NOTCH_DEPTH = 0.12  # of a blob's side
MAX_WAIST_WIDTH = 1.0  # of the smaller part's side
MIN_PART_SHARE = 0.12  # of a blob's area

_SMALL_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
_DEFECT_DEPTH_SCALE = 256  # OpenCV gives the depth of a convexity defect in fixed point

_Point = tuple[int, int]


class Blob:
    """A set of foreground pixels, in working pixels.

    It is made from a mask whose top left corner is at `left` and `top`, and keeps the box around its pixels.
    """

    def __init__(self, mask: Image, left: int, top: int, shared: bool = False) -> None:
        x, y, width, height = cv2.boundingRect(mask)
        self.mask = np.ascontiguousarray(mask[y : y + height, x : x + width])
        self.left = left + x
        self.top = top + y
        self.box: Floats = np.array([self.left, self.top, self.left + width, self.top + height], float)
        self.area = int(np.count_nonzero(mask))
        self.length = max(width, height, 1)
        self.thickness = self.area / self.length
        self.shared = shared  # it was cut from a region that also holds another vehicle

    @property
    def window(self) -> Window:
        """Where its mask lies in the working picture."""
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def centroid(self) -> tuple[float, float]:
        moments = cv2.moments(self.mask)
        return self.left + moments["m10"] / self.area, self.top + moments["m01"] / self.area

    def grid(self) -> tuple[Integers, Integers]:
        """Return the x of its mask's pixels as a row, and their y as a column."""
        rows, columns = self.window
        return np.arange(columns.start, columns.stop), np.arange(rows.start, rows.stop)[:, None]

    def part(self, selected: Flags, shared: bool = False) -> "Blob":
        """Return the pixels that are selected by an array of its mask's shape."""
        return Blob(self.mask & as_mask(selected), self.left, self.top, shared)

    @cached_property
    def outline(self) -> Integers:
        """The boundary pixels of its largest piece."""
        return max(self._find_contours(cv2.CHAIN_APPROX_NONE), key=len).reshape(-1, 2)

    @cached_property
    def corners(self) -> Sequence[Image]:
        """The corners of each piece's boundary, which are far fewer than its pixels."""
        return self._find_contours(cv2.CHAIN_APPROX_SIMPLE)

    @cached_property
    def hull(self) -> Integers:
        return np.asarray(cv2.convexHull(np.concatenate(self.corners)), np.int32).reshape(-1, 2)

    @cached_property
    def solidity(self) -> float:
        """The share of its convex hull that it fills."""
        pixels_in_hull = cv2.contourArea(self.hull) + cv2.arcLength(self.hull, True) / 2 + 1  # Pick's theorem
        return self.area / pixels_in_hull

    def touches(self, zone_edge: Flags) -> bool:
        return any(zone_edge.item(y, x) for x, y in self.hull.tolist())

    def _find_contours(self, method: int) -> Sequence[Image]:
        corner = (self.left, self.top)
        contours, _ = cv2.findContours(self.mask, cv2.RETR_EXTERNAL, method, offset=corner)
        return contours


def find_blobs(foreground: Image) -> list[Blob]:
    """Fill the foreground's holes, drop its specks, and split the regions that look like two vehicles."""
    closed = cv2.morphologyEx(foreground, cv2.MORPH_CLOSE, _SMALL_KERNEL)
    filled = cv2.drawContours(closed, outer_contours(closed), -1, 1, cv2.FILLED)
    opened = cv2.morphologyEx(filled, cv2.MORPH_OPEN, _SMALL_KERNEL)
    blobs = []
    for contour in outer_contours(opened):
        left, top, width, height = cv2.boundingRect(contour)
        if width * height < MIN_AREA:
            continue
        region = fill_contour(contour, (height, width), left, top)
        for blob in _trim_thin_parts(_outlined(region, left, top, contour)):
            if blob.area >= MIN_AREA:
                blobs += _split_at_waist(blob)
    return blobs


def merge_blobs(blobs: list[Blob]) -> Blob:
    left = min(blob.left for blob in blobs)
    top = min(blob.top for blob in blobs)
    right, bottom = np.max([blob.box[2:] for blob in blobs], axis=0).astype(int).tolist()
    mask = np.zeros((bottom - top, right - left), np.uint8)
    for blob in blobs:
        height, width = blob.mask.shape
        mask[blob.top - top :, blob.left - left :][:height, :width] |= blob.mask
    return Blob(mask, left, top, shared=any(blob.shared for blob in blobs))


def divide_among_boxes(blob: Blob, boxes: list[Floats], max_distance: float = math.inf) -> list[Blob]:
    """Give each pixel to the nearest box, and return a blob for each box.

    Distance is 0 at a box's centre and 1 at its edge. A pixel beyond `max_distance` goes to no box.
    """
    xs, ys = blob.grid()
    nearest = np.full(blob.mask.shape, math.inf)
    owners = np.full(blob.mask.shape, -1)
    for index, (left, top, right, bottom) in enumerate(boxes):
        across = np.abs(2 * xs - left - right) / (right - left)
        down = np.abs(2 * ys - top - bottom) / (bottom - top)
        distances = np.maximum(across, down)
        owners[distances < nearest] = index
        nearest = np.minimum(nearest, distances)
    owners[nearest > max_distance] = -1
    return [blob.part(owners == index, shared=True) for index in range(len(boxes))]


def _trim_thin_parts(whole: Blob) -> list[Blob]:
    """Remove road markings and thin ties to other vehicles, and return the parts that are left."""
    area = whole.area
    left = whole.left
    top = whole.top
    radius = round(THIN_WIDTH * math.sqrt(area) / 2)
    if radius < MIN_TRIM_RADIUS:
        return [whole]
    trimmed = cv2.morphologyEx(whole.mask, cv2.MORPH_OPEN, square_kernel(radius), borderValue=0)
    if cv2.countNonZero(trimmed) < MIN_TRIMMED_SHARE * area:
        return [whole]
    contours = outer_contours(trimmed, left, top)
    if len(contours) == 1:
        return [_outlined(trimmed, left, top, contours[0])]
    return [_outlined(fill_contour(part, trimmed.shape, left, top), left, top, part) for part in contours]


def _outlined(mask: Image, left: int, top: int, contour: Image) -> Blob:
    """Make a blob whose contour is known, and so need not be found again."""
    blob = Blob(mask, left, top)
    blob.corners = [contour]
    return blob


def _split_at_waist(blob: Blob) -> list[Blob]:
    """Separate vehicles that touch.

    One vehicle is nearly convex. Two that touch leave a notch on each side, and are cut between the notches.
    """
    if blob.solidity > CONVEX_SOLIDITY:
        return [blob]
    shortest_cuts_first = sorted(combinations(_notches(blob), 2), key=lambda ends: math.dist(*ends))
    for start, end in shortest_cuts_first:
        first, second = _cut(blob, start, end)
        smaller_area = min(first.area, second.area)
        if smaller_area < max(MIN_AREA, MIN_PART_SHARE * blob.area):
            continue
        is_narrow = math.dist(start, end) < MAX_WAIST_WIDTH * math.sqrt(smaller_area)
        if is_narrow and min(first.solidity, second.solidity) > blob.solidity:
            return _split_at_waist(first) + _split_at_waist(second)
    return [blob]


def _cut(blob: Blob, start: _Point, end: _Point) -> tuple[Blob, Blob]:
    """Cut a blob in two along the line through two points."""
    start_x, start_y = start
    end_x, end_y = end
    xs, ys = blob.grid()
    one_side = (end_x - start_x) * (ys - start_y) > (end_y - start_y) * (xs - start_x)
    return blob.part(one_side), blob.part(~one_side)


def _notches(blob: Blob) -> list[_Point]:
    """Return the deepest point of each large concavity in a blob's outline."""
    outline = max(blob.corners, key=len).reshape(-1, 2)
    if len(outline) < 4:  # too few points to be concave
        return []
    hull_indices = np.sort(cv2.convexHull(outline, returnPoints=False), axis=0)
    defects = cv2.convexityDefects(outline, hull_indices)
    if defects is None:
        return []
    min_depth = MIN_NOTCH_DEPTH * math.sqrt(blob.area)
    notches = []
    for _, _, deepest_index, depth in defects.reshape(-1, 4).tolist():
        if depth / _DEFECT_DEPTH_SCALE >= min_depth:
            x, y = outline[int(deepest_index)].tolist()
            notches.append((x, y))
    return notches
