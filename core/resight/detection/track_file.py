"""Reads and replays the tracks that another detector made, in MOTChallenge or AI City form."""

import csv
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats
from resight.common.errors import InputError
from resight.common.text_files import read_text
from resight.detection import boxes
from resight.detection.track_source import Detection, TrackedFrame, partial_view_factor
from resight.detection.zone import Zone
from resight.imaging.framing import box_corners
from resight.video.frames import Frame

MAX_OCCLUDED_SHARE = 0.15  # of a box, that other boxes may cover in a clear view
EDGE_MARGIN = 2  # pixels; a box that comes nearer to the picture's edge is cut off

_MOT_COLUMNS = 6
_AI_CITY_COLUMNS = 7


class _Row(NamedTuple):
    camera: float | None  # only the AI City form names one
    frame: float
    track: float
    rectangle: list[float]  # left, top, width and height


def camera_number(camera: str) -> int | None:
    """Return the number that AI City gives a camera, such as 12 for c012."""
    numbers = re.findall(r"\d+", camera)
    return int(numbers[-1]) if numbers else None


class TrackFile:
    """The boxes that a track file gives for one camera. Frames are numbered from 1."""

    def __init__(self, path: Path, camera: str) -> None:
        self.boxes: dict[int, dict[int, Floats]] = defaultdict(dict)  # by frame, and then by track
        own_number = camera_number(camera)
        for line_number, raw_line in enumerate(read_text(path, "tracks file").splitlines(), 1):
            line = raw_line.strip()
            if not line.strip(",;") or line.startswith("#"):
                continue
            if not self.boxes and line[0].isalpha():  # a title or a header
                continue
            try:
                row = _parse_row(line)
                if row.camera is None or row.camera == own_number:
                    self._add(row)
            except ValueError as error:
                raise InputError(f"{path}, line {line_number}: {error}") from error
        if not self.boxes:
            raise InputError(f"{path} holds no track of this camera")
        self.last_frames: dict[int, int] = {}  # by track
        for frame in sorted(self.boxes):
            for track in self.boxes[frame]:
                self.last_frames[track] = frame

    def _add(self, row: _Row) -> None:
        if row.track < 0 or row.frame < 1:
            raise ValueError("frames count from 1, and each box needs its track's number, not -1")
        boxes_by_track = self.boxes[int(row.frame)]
        if int(row.track) in boxes_by_track:
            raise ValueError(f"track {row.track:g} stands twice in frame {row.frame:g}")
        left, top, width, height = row.rectangle
        if width > 0 and height > 0:
            boxes_by_track[int(row.track)] = np.array([left, top, left + width, top + height])


class TrackFileSource:
    """A track source that replays a track file. It must be given every frame, from the video's first."""

    def __init__(self, track_file: TrackFile, zone: Zone) -> None:
        self._track_file = track_file
        self._zone = zone
        self._frame_number = 0
        self._live_tracks: set[int] = set()

    def step(self, frame: Frame) -> list[TrackedFrame]:
        self._frame_number += 1
        detections = self._detections()
        tracks = self._live_tracks | {detection.track for detection in detections}
        last_frames = self._track_file.last_frames
        self._live_tracks = {track for track in tracks if last_frames[track] > self._frame_number}
        return [TrackedFrame(frame, detections, self._live_tracks)]

    def finish(self) -> list[TrackedFrame]:
        self._live_tracks = set()
        return []

    def _detections(self) -> list[Detection]:
        """Return a detection for each box of the current frame whose centre is in the zone."""
        scale = np.tile(self._zone.drawn_scale, 2)
        listed_boxes = self._track_file.boxes.get(self._frame_number, {})
        boxes_by_track = {track: box * scale for track, box in listed_boxes.items()}
        return [
            Detection(
                track=track,
                box=box,
                outline=box_corners(box),
                centroid=boxes.centre(box),
                quality=self._quality(box, list(boxes_by_track.values())),
                is_vehicle=True,
            )
            for track, box in boxes_by_track.items()
            if self._zone.contains(boxes.centre(box))
        ]

    def _quality(self, box: Floats, frame_boxes: list[Floats]) -> float:
        area = boxes.area(box)
        # The frame's boxes include this one, which covers itself once.
        occluded_share = sum(boxes.shared_area(box, other) for other in frame_boxes) / area - 1
        left, top, right, bottom = box.tolist()
        width, height = self._zone.size
        is_cut_off = min(left, top, width - right, height - bottom) < EDGE_MARGIN
        is_occluded = occluded_share > MAX_OCCLUDED_SHARE
        return area * partial_view_factor(is_cut_off=is_cut_off, is_occluded=is_occluded)


def _parse_row(line: str) -> _Row:
    """Read a line in the AI City form if spaces delimit it, and otherwise in the MOTChallenge form."""
    delimiter = next((character for character in ";\t," if character in line), " ")
    is_ai_city = delimiter == " "
    numbers = _parse_numbers(line, delimiter)
    needed_columns = _AI_CITY_COLUMNS if is_ai_city else _MOT_COLUMNS
    if len(numbers) < needed_columns or not all(map(math.isfinite, numbers[:_AI_CITY_COLUMNS])):
        raise ValueError(
            "give numbers as 'frame,track,left,top,width,height' (MOTChallenge) "
            "or as 'camera track frame left top width height' (AI City)"
        )
    if is_ai_city:
        camera, track, frame, *rectangle = numbers[:_AI_CITY_COLUMNS]
        return _Row(camera=camera, frame=frame, track=track, rectangle=rectangle)
    frame, track, *rectangle = numbers[:_MOT_COLUMNS]
    return _Row(camera=None, frame=frame, track=track, rectangle=rectangle)


def _parse_numbers(line: str, delimiter: str) -> list[float]:
    """Return a line's numbers, or an empty list if any cell is not a number."""
    has_decimal_commas = delimiter == ";" and "." not in line
    try:
        cells = next(csv.reader([line.rstrip(",;")], delimiter=delimiter, skipinitialspace=True))
        if has_decimal_commas:
            cells = [cell.replace(",", ".") for cell in cells]
        return [float(cell) for cell in cells]
    except (ValueError, csv.Error):
        return []
