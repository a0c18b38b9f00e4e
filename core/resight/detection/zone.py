"""The part of a camera's picture that is watched, and the smaller size at which detection works on it."""

import math

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.common.errors import InputError
from resight.detection import boxes
from resight.detection.lines import signed_distance
from resight.imaging.framing import MIN_SIDE
from resight.site import Camera
from resight.video.frames import Frame, Size

# A zone's side is the square root of its bounding box's area.
DEFAULT_SMALLEST_VEHICLE = 0.025  # of the zone's side; lowering it costs time
SMALLEST_VEHICLE_PIXELS = 6  # what the smallest vehicle is shrunk to
MIN_WORKING_SIDE = 100
MAX_SHRUNK_SCALE = 0.7  # a picture that needs a larger scale has no detail to spare, and is not shrunk
PROBES = (48, 24)  # about so many pixels across and down the zone stand for it in the quick checks
ASPECT_TOLERANCE = 0.03
MAX_FRACTION = 1.5  # a shape with no larger coordinate is not in pixels
MAX_OVERHANG = 0.05  # of the picture's side; a shape may be drawn this carelessly
MAX_DRAWN_SCALE = 16  # a point that is more pictures away than this only stands for "to the very edge"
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
            _check_units(camera)
        self.misfit = _describe_overhang(camera, drawn_size)  # why the shapes may be for another picture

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
        row_step = max(1, zone_height // PROBES[1])
        column_step = max(1, zone_width // PROBES[0])
        self.probe_grid = np.s_[top : top + zone_height : row_step, left : left + zone_width : column_step]

        # These are in working pixels.
        zone_side = math.sqrt(zone_width * zone_height)
        scale, self.smallest_vehicle = _working_scale(camera, height, zone_side)
        self._working_size = (max(1, round(zone_width * scale)), max(1, round(zone_height * scale)))
        self._working_scale = np.divide(self._working_size, (zone_width, zone_height))
        self._working_line = None if self.line is None else (self.line - self._origin) * self._working_scale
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

    def sizes_from_line(self, working_box: Floats) -> float:
        """Return how many of its own sizes a box's centre is from the single line, or 0 if there is none."""
        if self._working_line is None:
            return 0
        distance = abs(signed_distance(self._working_line, boxes.centre(working_box)))
        return distance / math.sqrt(boxes.area(working_box))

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


def _shapes(camera: Camera) -> dict[str, Floats]:
    """Return the zone and the lines, by the words that name them."""
    shapes = {"the zone": camera.zone, "the line": camera.line}
    shapes |= {f"the line {name!r}": line for name, line in camera.lines.items()}
    return {label: np.array(points, float) for label, points in shapes.items() if points}


def _check_units(camera: Camera) -> None:
    for label, points in _shapes(camera).items():
        if np.abs(points).max() <= MAX_FRACTION:
            raise InputError(f"{label} seems to be in fractions of the picture: give it in pixels")


def _describe_overhang(camera: Camera, drawn_size: Size) -> str | None:
    """Return a clause that doubts the picture's size, if the shapes reach well past its right or bottom.

    Shapes that reach past its left or top too, or that have a `picture_size`, overhang on purpose.
    """
    shapes = _shapes(camera)
    if camera.picture_size or not shapes:
        return None
    points = np.concatenate(list(shapes.values()))
    reach = points / drawn_size
    if reach.min() < -MAX_OVERHANG or not 1 + MAX_OVERHANG < reach.max() <= MAX_DRAWN_SCALE:
        return None
    width, height = drawn_size
    right, bottom = points.max(axis=0).tolist()
    return (
        f"its zone or line reaches ({right:g}, {bottom:g}), outside the {width}x{height} picture: "
        "set picture_size to the size of the picture that they were drawn on"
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
