"""The part of a camera's picture that is watched, at the size that detection works in."""

import math

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.common.errors import InputError
from resight.imaging.framing import MIN_SIDE
from resight.site import Camera
from resight.video.frames import Size

SMALLEST_VEHICLE = 0.025  # of the zone's side, unless the camera says; lowering it costs time
SMALLEST_PIXELS = 6  # what the smallest vehicle is shrunk to
MIN_WORKING_SIDE = 100
ASPECT_TOLERANCE = 0.03


class Zone:
    """`drawn_size` is that of the picture which the camera's zone, line and rectification were drawn on."""

    def __init__(self, camera: Camera, size: Size, drawn_size: Size) -> None:
        self.size, self.stretch = size, np.divide(size, drawn_size)
        width, height = size
        if camera.has_shapes and abs(self.stretch[0] / self.stretch[1] - 1) > ASPECT_TOLERANCE:
            raise InputError(
                f"the picture is {width}x{height}, but its zone and line were drawn on one of another shape, "
                f"{drawn_size[0]}x{drawn_size[1]}: draw them again, and set picture_size = {list(size)}"
            )
        self.line = None if camera.line is None else np.multiply(camera.line, self.stretch)
        self.rectify = None if camera.rectify is None else np.multiply(camera.rectify, self.stretch)
        whole = np.array([(0, 0), (width, 0), (width, height), (0, height)], float)
        self.outline = whole if camera.zone is None else np.multiply(camera.zone, self.stretch)
        self.inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [_whole(self.outline)], 1)
        left, top, across, down = cv2.boundingRect(self.inside)
        if min(across, down) < MIN_SIDE:
            raise InputError(f"the zone covers next to nothing of the {width}x{height} picture")
        if self.line is not None and not _touches(self.line, self.inside):
            raise InputError(
                f"the line lies outside the zone or the {width}x{height} picture, so nothing can cross it"
            )

        given = camera.smallest_vehicle
        smallest = given * height if given else SMALLEST_VEHICLE * math.sqrt(across * down)
        scale = max(SMALLEST_PIXELS / smallest, MIN_WORKING_SIDE / math.sqrt(across * down))
        scale = 1 if scale > 0.7 else scale  # a small picture has no detail to spare
        self.smallest = (
            max(SMALLEST_PIXELS, smallest * scale) if given else SMALLEST_PIXELS
        )  # in working pixels
        self._origin, self._window = np.array([left, top]), np.s_[top : top + down, left : left + across]
        self._working_size = max(1, round(across * scale)), max(1, round(down * scale))
        self._scale = np.divide(self._working_size, (across, down))
        self.mask: Image = cv2.resize(
            self.inside[self._window], self._working_size, interpolation=cv2.INTER_NEAREST
        )
        core = cv2.erode(self.mask, np.ones((5, 5), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=0)
        self.rim = (self.mask > 0) & (core == 0)

    def shrink(self, picture: Image) -> Image:
        """By halves and then the rest, which is many times as fast as one exact step."""
        image = picture[self._window]
        while min(image.shape[1] / self._working_size[0], image.shape[0] / self._working_size[1]) >= 2:
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return cv2.resize(image, self._working_size)

    def to_picture(self, points: Floats) -> Floats:
        return np.asarray(points / self._scale + self._origin)


def _whole(points: Floats) -> Image:
    return np.rint(np.clip(points, -1e6, 1e6)).astype(np.int32)


def _touches(line: Floats, inside: Image) -> bool:
    start, end = _whole(line).tolist()
    return bool(inside[cv2.line(np.zeros_like(inside), start, end, 1) > 0].any())
