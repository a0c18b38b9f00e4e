"""What is the same in every crop of a camera is no evidence: a privacy mask, a caption, padding.

Left in, it makes different vehicles match, because their crops agree there perfectly.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict

from resight.common.arrays import Flags, Floats, Image
from resight.imaging.constant_parts import (
    MIN_PICTURES,
    Box,
    Region,
    distinct_pictures,
    find_boxes,
    inside_padding,
    is_padded,
)
from resight.imaging.framing import MIN_SIDE

BOX_MARGIN = 1  # pixels around a box that go with it, because JPEG smears its edge
FILL_SIDE = 64  # a fill is worked out on a square of this many pixels
# Two smooth fills look alike, so a fill gets faint blotches that differ from crop to crop.
# Stronger ones lower the scores of true pairs too.
BLOTCH_LEVELS = 9.0  # their standard deviation
BLOTCHES_PER_SIDE = 24
ALIKE_TOLERANCE = 5  # how far a box's edge may move between alike overlays, in pixels of COMPARED_SIDE
COMPARED_SIDE = 160
POSITION_DECIMALS = 3


class KeptPart(NamedTuple):
    """What is left of a stored crop once its overlay is removed, and where that lies in the stored crop."""

    crop_width: int
    crop_height: int
    rows: range
    columns: range
    hidden: Image | None = None  # of the size of the part, and not 0 where it is filled in

    @property
    def region(self) -> Region:
        return slice(self.rows.start, self.rows.stop), slice(self.columns.start, self.columns.stop)

    @property
    def aspect(self) -> float:
        return len(self.columns) / len(self.rows)

    def hides(self, points: Floats) -> Flags:
        """Whether each point is filled in. A row holds x and y, as fractions of the part."""
        if self.hidden is None:
            return np.zeros(len(points), bool)
        size = np.array([len(self.columns), len(self.rows)])
        x, y = np.clip((points * size).astype(int), 0, size - 1).T
        return np.asarray(self.hidden[y, x] > 0)

    def stored_point(self, point: tuple[float, float]) -> tuple[float, float]:
        """Turn x and y from fractions of the part into fractions of the stored crop."""
        x, y = point
        stored_x = (self.columns.start + x * len(self.columns)) / self.crop_width
        stored_y = (self.rows.start + y * len(self.rows)) / self.crop_height
        return round(stored_x, POSITION_DECIMALS), round(stored_y, POSITION_DECIMALS)

    def stored_box(self, box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
        """The same for a box's left, top, width and height."""
        left, top, width, height = box
        stored_width = round(width * len(self.columns) / self.crop_width, POSITION_DECIMALS)
        stored_height = round(height * len(self.rows) / self.crop_height, POSITION_DECIMALS)
        return *self.stored_point((left, top)), stored_width, stored_height


class Overlay(BaseModel):
    """The places where a camera's crops all show the same thing. It holds no pixel values."""

    model_config = ConfigDict(frozen=True)

    padded: bool = False  # whether its crops have flat borders, of any width
    boxes: tuple[Box, ...] = ()  # masks and captions, placed in what the padding surrounds

    def remove(self, crop: Image) -> Image:
        """Return a BGR crop with its padding cut off, and its masks and captions filled in."""
        kept = self.kept_part(crop)
        if kept.hidden is None:
            return np.ascontiguousarray(crop[kept.region])
        return _fill(crop[kept.region], kept.hidden)

    def kept_part(self, crop: Image) -> KeptPart:
        """Return the part of a BGR crop that `remove` keeps."""
        crop_height, crop_width = crop.shape[:2]
        inside = np.s_[:, :]
        if self.padded:
            inside = inside_padding(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY))
        rows = range(crop_height)[inside[0]]
        columns = range(crop_width)[inside[1]]
        if not self.boxes:
            return KeptPart(crop_width, crop_height, rows, columns)
        hidden = self._mask(len(columns), len(rows), BOX_MARGIN)

        # A bar along a whole side has the picture on one side only, so it is cut off like padding.
        left, top, shown_width, shown_height = cv2.boundingRect(cv2.bitwise_not(hidden))
        if min(shown_width, shown_height) < MIN_SIDE:
            return KeptPart(crop_width, crop_height, rows, columns)
        shown_rows = slice(top, top + shown_height)
        shown_columns = slice(left, left + shown_width)
        return KeptPart(
            crop_width,
            crop_height,
            rows[shown_rows],
            columns[shown_columns],
            hidden[shown_rows, shown_columns],
        )

    def is_like(self, other: Self) -> bool:
        """Whether the two remove so nearly the same that changing from one to the other gains nothing."""
        return self.padded == other.padded and self._covers(other) and other._covers(self)

    def _covers(self, other: Self) -> bool:
        own = self._mask(COMPARED_SIDE, COMPARED_SIDE, ALIKE_TOLERANCE)
        others = other._mask(COMPARED_SIDE, COMPARED_SIDE, 0)
        return bool((own >= others).all())

    def _mask(self, width: int, height: int, margin: int) -> Image:
        mask = np.zeros((height, width), np.uint8)
        for box in self.boxes:
            mask[box.pixels(width, height, margin)] = 255
        return mask


NO_OVERLAY = Overlay()


def find_overlay(crops: Sequence[Image]) -> Overlay | None:
    """Return what is constant in a camera's BGR crops, or None if nothing is or too few of them differ."""
    pictures = distinct_pictures(crops)
    if len(pictures) < MIN_PICTURES:
        return None
    insides = [inside_padding(picture) for picture in pictures]
    padded = is_padded(pictures, insides)
    if padded:
        pictures = [picture[inside] for picture, inside in zip(pictures, insides, strict=True)]
    boxes = find_boxes(pictures)
    return Overlay(padded=padded, boxes=boxes) if padded or boxes else None


def _fill(crop: Image, hidden: Image) -> Image:
    """Return a copy of the crop whose hidden pixels are blended from those around them."""
    filled = crop.copy()
    size = (FILL_SIDE, FILL_SIDE)
    is_known: Flags = cv2.resize(hidden, size) == 0
    if is_known.all() or not is_known.any():
        return filled
    weighted = cv2.cvtColor(cv2.resize(crop, size), cv2.COLOR_BGR2BGRA)
    weighted[..., 3] = 1
    weighted = cv2.bitwise_and(weighted, weighted, mask=is_known.view(np.uint8))
    smooth = _push_pull(weighted.astype(np.float32))

    # The crop seeds its own blotches, so that it always gets the same ones.
    random = np.random.default_rng(zlib.crc32(weighted.tobytes()))
    noise = BLOTCH_LEVELS * random.standard_normal((BLOTCHES_PER_SIDE, BLOTCHES_PER_SIDE), np.float32)
    blotches = cv2.cvtColor(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2BGR)
    fill = cv2.add(cv2.cvtColor(smooth, cv2.COLOR_BGRA2BGR), blotches, dtype=cv2.CV_8U)
    height, width = hidden.shape
    return cv2.copyTo(cv2.resize(fill, (width, height)), hidden, filled)


def _push_pull(weighted: Floats) -> Floats:
    """Fill the gaps of a square picture from ever coarser copies of it.

    The last channel is a pixel's weight, which is 0 in a gap. The colours come multiplied by it.
    """
    weight = weighted[..., 3]
    if len(weighted) == 1:
        return np.asarray(weighted / weight)
    coarse = cv2.pyrUp(_push_pull(np.asarray(cv2.pyrDown(weighted), np.float32)))
    # A pixel that is at least half known keeps its own colour.
    gain = 1 / np.maximum(weight, 0.5)
    return np.asarray(weighted * cv2.merge([gain] * 4) + coarse * cv2.merge([1 - weight * gain] * 4))
