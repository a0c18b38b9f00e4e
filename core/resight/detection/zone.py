"""The part of a camera's picture that is watched, and the smaller size at which detection works on it."""

import math

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.common.errors import InputError
from resight.imaging.framing import MIN_SIDE
from resight.site import Camera
from resight.video.frames import Frame, Size

# A zone's side is the square root of its bounding box's area.
DEFAULT_SMALLEST_VEHICLE = 0.025  # of the zone's side; lowering it costs time
SMALLEST_VEHICLE_PIXELS = 6  # what the smallest vehicle is shrunk to
MIN_WORKING_SIDE = 100
MAX_SHRUNK_SCALE = 0.7  # a picture that needs a larger scale has no detail to spare, and is not shrunk
ASPECT_TOLERANCE = 0.03
_EDGE_KERNEL = np.ones((5, 5), np.uint8)  # makes the zone's edge two working pixels wide
_MAX_COORDINATE = 1e6  # keeps a far-off point within OpenCV's integers


class Zone:
    """A camera's zone, lines and rectification, fitted to pictures of one size.

    There are three kinds of pixel. The site file's shapes are in those of a picture of `drawn_size`. Frames
    are in those of `size`. Working pixels are those of the zone's bounding box, after `shrink`.
    """

    def __init__(self, camera: Camera, size: Size, drawn_size: Size) -> None:
        width, height = size
        self.size = size
        self.drawn_scale = np.divide(size, drawn_size)  # from drawn pixels to the frame's, for x and y
        if camera.has_shapes:
            self._check_aspect(drawn_size)

        # These are in the frame's pixels.
        self.line = None if camera.line is None else np.multiply(camera.line, self.drawn_scale)
        self.lines = {name: np.multiply(line, self.drawn_scale) for name, line in camera.lines.items()}
        self.rectify = None if camera.rectify is None else np.multiply(camera.rectify, self.drawn_scale)
        if camera.zone is None:
            self.outline = np.array([(0, 0), (width, 0), (width, height), (0, height)], float)
        else:
            self.outline = np.multiply(camera.zone, self.drawn_scale)
        self.inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [_to_integers(self.outline)], 1)
        left, top, zone_width, zone_height = cv2.boundingRect(self.inside)
        if min(zone_width, zone_height) < MIN_SIDE:
            raise InputError(f"the zone covers next to nothing of the {width}x{height} picture")
        if self.line is not None:
            self._check_crossable("the line", self.line)
        for name, line in self.lines.items():
            self._check_crossable(f"the line {name!r}", line)
        self.bounds = np.array([left, top, left + zone_width, top + zone_height])  # the box around the zone
        self._origin = np.array([left, top])
        self._window = np.s_[top : top + zone_height, left : left + zone_width]

        # These are in working pixels.
        zone_side = math.sqrt(zone_width * zone_height)
        scale, self.smallest_vehicle = _working_scale(camera, height, zone_side)
        self._working_size = (max(1, round(zone_width * scale)), max(1, round(zone_height * scale)))
        self._working_scale = np.divide(self._working_size, (zone_width, zone_height))
        self.mask: Image = cv2.resize(
            self.inside[self._window], self._working_size, interpolation=cv2.INTER_NEAREST
        )
        interior = cv2.erode(self.mask, _EDGE_KERNEL, borderType=cv2.BORDER_CONSTANT, borderValue=0)
        self.edge = (self.mask > 0) & (interior == 0)

    @property
    def has_line(self) -> bool:
        """Whether only the vehicles that cross a line are reported."""
        return self.line is not None or bool(self.lines)

    def contains(self, point: Floats) -> bool:
        """Return whether a point of the frame is in the zone."""
        x, y = point.astype(int).tolist()
        width, height = self.size
        return bool(0 <= x < width and 0 <= y < height and self.inside[y, x])

    def shrink(self, frame: Frame) -> Image:
        """Return the zone's part of a frame, at the working size."""
        return frame.shrunk(self._window, self._working_size)

    def to_picture(self, points: Floats) -> Floats:
        """Convert working pixels to the frame's."""
        return np.asarray(points / self._working_scale + self._origin)

    def _check_crossable(self, label: str, line: Floats) -> None:
        if not _touches(line, self.inside):
            width, height = self.size
            raise InputError(
                f"{label} lies outside the zone or the {width}x{height} picture, so nothing can cross it"
            )

    def _check_aspect(self, drawn_size: Size) -> None:
        x_scale, y_scale = self.drawn_scale
        if abs(x_scale / y_scale - 1) > ASPECT_TOLERANCE:
            width, height = self.size
            drawn_width, drawn_height = drawn_size
            raise InputError(
                f"the picture is {width}x{height}, but its zone and line were drawn on one of another shape, "
                f"{drawn_width}x{drawn_height}: draw them again, and set picture_size = {list(self.size)}"
            )


def _working_scale(camera: Camera, picture_height: int, zone_side: float) -> tuple[float, float]:
    """Return the scale to shrink frames by, and the smallest vehicle's side in working pixels."""
    if camera.smallest_vehicle:
        smallest_in_frame = camera.smallest_vehicle * picture_height
    else:
        smallest_in_frame = DEFAULT_SMALLEST_VEHICLE * zone_side
    scale = max(SMALLEST_VEHICLE_PIXELS / smallest_in_frame, MIN_WORKING_SIDE / zone_side)
    if scale > MAX_SHRUNK_SCALE:
        scale = 1
    if camera.smallest_vehicle:
        return scale, max(SMALLEST_VEHICLE_PIXELS, smallest_in_frame * scale)
    return scale, SMALLEST_VEHICLE_PIXELS


def _to_integers(points: Floats) -> Image:
    return np.rint(np.clip(points, -_MAX_COORDINATE, _MAX_COORDINATE)).astype(np.int32)


def _touches(line: Floats, mask: Image) -> bool:
    start, end = _to_integers(line).tolist()
    on_line = cv2.line(np.zeros_like(mask), start, end, 1) > 0
    return bool(mask[on_line].any())
