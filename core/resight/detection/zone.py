"""The part of a camera's picture that is watched, at the size that detection works in."""

from collections.abc import Sequence

import cv2
import numpy as np

from resight.arrays import Floats, Image
from resight.crops import MIN_SIDE
from resight.errors import InputError

WORKING_SIDE = 400  # the longer side, at most; raising it finds smaller vehicles and costs time
CROP_MARGIN = 0.15  # of the vehicle's size, on each side; the road in it is the reference for colour


class Zone:
    def __init__(self, corners: Sequence[tuple[float, float]] | None, width: int, height: int) -> None:
        inside = np.zeros((height, width), np.uint8)
        outline = np.clip(corners or [(0, 0), (width, 0), (width, height), (0, height)], -1e6, 1e6)
        cv2.fillPoly(inside, [np.rint(outline).astype(np.int32)], 255)
        left, top, self._width, self._height = cv2.boundingRect(inside)
        if min(self._width, self._height) < MIN_SIDE:
            raise InputError(f"the zone covers next to nothing of the {width}x{height} picture")
        self._origin, self._window = (
            np.array([left, top]),
            np.s_[top : top + self._height, left : left + self._width],
        )
        self._inside = inside[self._window] > 0
        self._scale = min(1, WORKING_SIDE / max(self._width, self._height))
        self._size = max(1, round(self._width * self._scale)), max(1, round(self._height * self._scale))
        self.mask: Image = cv2.resize(inside[self._window], self._size, interpolation=cv2.INTER_NEAREST)
        core = cv2.erode(self.mask, np.ones((5, 5), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=0)
        self.rim = (self.mask > 0) & (core == 0)

    def shrink(self, frame: Image) -> Image:
        return cv2.resize(frame[self._window], self._size, interpolation=cv2.INTER_AREA)

    def to_picture(self, point: Floats) -> Floats:
        return np.asarray(point / self._scale + self._origin)

    def touches(self, line: Floats) -> bool:
        start, end = np.rint(np.clip((line - self._origin) * self._scale, -1e6, 1e6)).astype(int).tolist()
        return bool(cv2.line(np.zeros_like(self.mask), start, end, 255)[self.mask > 0].any())

    def crop(self, frame: Image, box: Floats) -> Image:
        """A vehicle at full resolution, centred. What lies outside the zone becomes the road's colour."""
        start, end = box[:2] / self._scale, box[2:] / self._scale
        margin = np.maximum(CROP_MARGIN * (end - start), (MIN_SIDE + 1 - (end - start)) / 2)
        (left, top), (right, bottom) = np.rint([start - margin, end + margin]).astype(int)
        rows, columns = np.arange(top, bottom)[:, None], np.arange(left, right)
        held = np.clip(rows, 0, self._height - 1), np.clip(columns, 0, self._width - 1)
        crop, seen = frame[self._window][held], self._inside[held] & (held[0] == rows) & (held[1] == columns)
        if not seen.all():
            border = seen & np.pad(np.zeros(np.subtract(seen.shape, 4), bool), 2, constant_values=True)
            crop[~seen] = np.median(crop[border if border.any() else seen], axis=0) if seen.any() else 0
        return np.asarray(crop)
