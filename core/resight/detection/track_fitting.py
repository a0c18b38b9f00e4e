"""Fits a track file's rows to their video, and says where the two do not agree."""

import math
from collections import defaultdict
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats
from resight.common.errors import InputError
from resight.detection.track_rows import Row, Rows
from resight.site import Camera
from resight.video.frames import Size

MAX_FRACTION = 2  # boxes that all lie within so many pixels of the corner are in fractions of the picture
MIN_BOXES = 10  # that a judgement of the boxes needs
MIN_TRACKS = 3
MIN_OVERHANG = 0.15  # of a box's width or height, for it to count as running out of the picture
CORNER_REACH = 1.05  # of the picture; a detector's corners may lie a little outside it
EDGE_PIXELS = 1.5  # a box that ends this near to the picture's edge was cut to it
CORNER_SHARE = 0.7  # of each side; boxes that keep within it may be of a smaller picture
FRAME_COUNT_TOLERANCE = 1.05  # the number of frames is only estimated, from durations and rates
MAX_CHANCE = 0.02  # that traffic alone leaves the end of the video empty
MIN_ABSENCE_S = 1  # before a track's number can have gone to another vehicle nearby
MIN_SUDDEN_LEAP = 4  # sides of the box, for that to have happened sooner
TURN_ABSENCE_S = 3  # before one that comes back the other way is a new passage

_CORNERS = '["frame", "track", "left", "top", "right", "bottom"]'
_CENTRES = '["frame", "track", "centre_x", "centre_y", "width", "height"]'


class Video(NamedTuple):
    """What a track file is checked against."""

    drawn_size: Size  # the picture whose pixels the site file uses
    frame_rate: float
    frame_count: float


def fit_to_video(read: Rows, camera: Camera, video: Video) -> tuple[list[Row], list[str]]:
    """Return the rows in the video's frames and drawn pixels, numbered by vehicle, and warnings."""
    warnings: list[str] = []
    boxes = _fit_boxes(read, camera, video.drawn_size, warnings)
    stride = video.frame_rate / camera.track_frame_rate if camera.track_frame_rate else 1
    rows = [
        row._replace(frame=1 + round((row.frame - 1) * stride), box=tuple(box))
        for row, box in zip(read.rows, boxes.tolist(), strict=True)
    ]
    rows = _number_vehicles(rows, video.frame_rate, camera.longest_wait_s, warnings)
    warnings += _length_warnings(rows, video)
    return rows, warnings


def _fit_boxes(read: Rows, camera: Camera, drawn_size: Size, warnings: list[str]) -> Floats:
    boxes = np.array([row.box for row in read.rows])
    seen_size = camera.track_picture_size or drawn_size
    if not camera.track_picture_size and np.abs(boxes).max() <= MAX_FRACTION:
        seen_size = (1, 1)
        if read.box_is_assumed:
            warnings.append(
                "its boxes are in fractions of the picture, and are read as left, top, width and height. "
                f'Set track_format = "mot" if so, or {_CENTRES} if they are given by centres, as in YOLO'
            )
    boxes *= np.tile(np.divide(drawn_size, seen_size), 2)
    if len(boxes) >= MIN_BOXES and read.box_is_assumed:
        _check_form(boxes, np.array(drawn_size), warnings)
    _check_size(boxes, read.rows, camera, drawn_size, warnings)
    return boxes


def _check_form(boxes: Floats, picture: Floats, warnings: list[str]) -> None:
    """Notice boxes that were read as left, top, width and height, but fit the picture in another form."""
    origins = boxes[:, :2]
    sizes = boxes[:, 2:] - origins
    overhangs = (boxes[:, 2:] - picture) / sizes > MIN_OVERHANG
    could_be_corners = ((sizes >= origins) & (sizes <= CORNER_REACH * picture)).all(axis=1).mean() > 0.98
    if could_be_corners:
        advice = f'set track_format = {_CORNERS} if they are, or "mot" if they are not'
        if overhangs.any(axis=1).mean() > 0.25:
            raise InputError(f"its boxes run out of the picture, and seem to be two corners: {advice}")
        # A far corner moves with the near one, as a size does not.
        spreads = origins.var(axis=0)
        axis = spreads.argmax()
        if np.cov(origins[:, axis], sizes[:, axis])[0, 1] > 0.7 * spreads[axis] > 0:
            warnings.append(f"its boxes are read as a corner and a size, but may be two corners: {advice}")
        return
    # Detectors cut a box at the picture's edge, so one that is given by its centre ends exactly there.
    ends_at_edge = np.abs(origins + sizes / 2 - picture) <= EDGE_PIXELS
    if overhangs.sum() >= MIN_BOXES and ends_at_edge[overhangs].mean() > 0.5:
        warnings.append(
            "its boxes are read by their top left corners, but seem to be given by their centres: "
            f'set track_format = {_CENTRES} if they are, or "mot" if they are not'
        )


def _check_size(boxes: Floats, rows: list[Row], camera: Camera, size: Size, warnings: list[str]) -> None:
    width, height = size
    advice = "if the tracker saw a picture of another size, give that as track_picture_size"
    outside_share = ((boxes[:, :2] >= size) | (boxes[:, 2:] <= 0)).any(axis=1).mean()
    beyond_share = (boxes[:, :2] + boxes[:, 2:] > np.multiply(size, 2)).any(axis=1).mean()
    cause = f"of its boxes lie outside the {width}x{height} picture: {advice}"
    if outside_share > 0.5 and not camera.track_picture_size:
        raise InputError(f"{outside_share:.0%} {cause}")
    if max(outside_share, beyond_share) > 0.05:  # a tracker may follow a vehicle a little way out
        warnings.append(f"{max(outside_share, beyond_share):.0%} {cause}")
    right, bottom = boxes[:, 2:].max(axis=0)
    keeps_to_corner = right < CORNER_SHARE * width and bottom < CORNER_SHARE * height
    if keeps_to_corner and not camera.track_picture_size and len({row.track for row in rows}) >= MIN_TRACKS:
        warnings.append(
            f"its boxes keep to the top left {right:.0f}x{bottom:.0f} of {width}x{height} pixels: {advice}"
        )


def _number_vehicles(rows: list[Row], frame_rate: float, wait_s: float, warnings: list[str]) -> list[Row]:
    """Give a new number to each track that has a name, and to each further vehicle with a used number."""
    by_track = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.frame):
        by_track[row.track].append(row)
    free_numbers = count(1 + max((track for track in by_track if isinstance(track, int)), default=0))
    numbered = []
    reuses = []
    for track, track_rows in by_track.items():
        number = track if isinstance(track, int) else next(free_numbers)
        first = 0  # the index of this vehicle's first row
        for index, row in enumerate(track_rows):
            if index and _is_another_vehicle(track_rows, first, index, frame_rate, wait_s):
                number = next(free_numbers)
                first = index
                reuses.append(row)
            numbered.append(row._replace(track=number))
    if reuses:
        warnings.append(
            f"a track's number is used again for another vehicle, as on line {reuses[0].line}: "
            f"{len(reuses)} such are counted as vehicles of their own"
        )
    return numbered


def _is_another_vehicle(rows: list[Row], first: int, index: int, frame_rate: float, wait_s: float) -> bool:
    """Whether a track goes on where its vehicle cannot be. One that was only hidden comes out further on."""
    last = rows[index - 1]
    row = rows[index]
    absence_s = (row.frame - last.frame) / frame_rate
    leap = _centre(row) - _centre(last)
    side = max(_side(row), _side(last))
    if absence_s < MIN_ABSENCE_S and abs(leap) < MIN_SUDDEN_LEAP * side:
        return False
    if absence_s > wait_s and abs(leap) > side:
        return True
    heading = -_way_from(rows, range(index - 1, first - 1, -1))
    onward = _way_from(rows, range(index, len(rows)))
    is_behind = abs(leap) > side and (leap * heading.conjugate()).real < 0
    comes_back = (onward * heading.conjugate()).real < -0.7 * abs(onward * heading)
    return is_behind or (comes_back and absence_s > TURN_ABSENCE_S)


def _way_from(rows: list[Row], indexes: range) -> complex:
    """Return the step from the first of these rows to the next that lies a box's side away, or 0."""
    start = rows[indexes[0]]
    steps = (_centre(rows[index]) - _centre(start) for index in indexes[:1000])
    return next((step for step in steps if abs(step) > _side(start) / 2), 0)


def _centre(row: Row) -> complex:
    left, top, right, bottom = row.box
    return complex(left + right, top + bottom) / 2


def _side(row: Row) -> float:
    left, top, right, bottom = row.box
    return math.sqrt((right - left) * (bottom - top))


def _length_warnings(rows: list[Row], video: Video) -> list[str]:
    frames = sorted({0, *(row.frame for row in rows)})
    last_frame = frames[-1]
    share = last_frame / max(1, video.frame_count)
    advice = (
        f"but the video has about {video.frame_count:.0f}: were they made at another frame rate, "
        f"such as {share * video.frame_rate:.3g} a second? Then set track_frame_rate"
    )
    if last_frame > FRAME_COUNT_TOLERANCE * video.frame_count + 1:
        return [f"its tracks go on to frame {last_frame}, {advice}"]
    longest_lull = max(later - earlier for earlier, later in pairwise(frames))
    is_long_lull = share < 0.9 and video.frame_count - last_frame > 2 * longest_lull
    if is_long_lull and share ** len({row.track for row in rows}) < MAX_CHANCE:
        return [f"its tracks end at frame {last_frame}, {advice}"]
    return []
