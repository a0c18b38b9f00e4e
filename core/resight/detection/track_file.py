"""Tracks that another detector made, in MOTChallenge or AI City form."""

import csv
import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from resight.common.arrays import Floats
from resight.common.errors import InputError
from resight.common.text_files import read_text
from resight.detection import boxes
from resight.detection.track_source import PARTIAL_QUALITY, Detection, TrackedFrame
from resight.detection.zone import Zone
from resight.imaging.framing import box_corners
from resight.video.frames import Frame

MAX_HIDDEN = 0.15  # of a box, by others, for it to be a clear view


def camera_number(camera: str) -> int | None:
    """As AI City counts them: c012 is 12."""
    numbers = re.findall(r"\d+", camera)
    return int(numbers[-1]) if numbers else None


class TrackFile:
    def __init__(self, path: Path, camera: str) -> None:
        self.boxes: dict[int, dict[int, Floats]] = defaultdict(dict)  # by frame, from 1, and by track
        lines = (line.strip() for line in read_text(path, "tracks file").splitlines())
        for number, line in enumerate(lines, 1):
            if line.strip(",;") and (self.boxes or not line[0].isalpha()) and line[0] != "#":
                try:
                    self._add(line, camera)
                except ValueError as error:
                    raise InputError(f"{path}, line {number}: {error}") from error
        if not self.boxes:
            raise InputError(f"{path} holds no track of this camera")
        self.last_frames = {track: frame for frame in sorted(self.boxes) for track in self.boxes[frame]}

    def detections(self, frame: int, zone: Zone) -> list[Detection]:
        given = {track: box * np.tile(zone.stretch, 2) for track, box in self.boxes.get(frame, {}).items()}
        found = []
        for track, box in given.items():
            x, y = boxes.centre(box).astype(int).tolist()
            if 0 <= x < zone.size[0] and 0 <= y < zone.size[1] and zone.inside[y, x]:
                hidden = sum(boxes.shared_area(box, other) for other in given.values()) / boxes.area(box) - 1
                cut = bool(box[:2].min() < 2 or (box[2:] > np.subtract(zone.size, 2)).any())
                quality = boxes.area(box) * PARTIAL_QUALITY ** (cut + (hidden > MAX_HIDDEN))
                found.append(Detection(track, box, box_corners(box), boxes.centre(box), quality, True))
        return found

    def _add(self, line: str, camera: str) -> None:
        delimiter = next((one for one in ";\t," if one in line), " ")
        of_all_cameras = delimiter == " "
        try:
            texts = next(csv.reader([line.rstrip(",;")], delimiter=delimiter, skipinitialspace=True))
            decimal_comma = delimiter == ";" and "." not in line
            cells = [float(text.replace(",", ".") if decimal_comma else text) for text in texts]
        except (ValueError, csv.Error):
            cells = []
        if len(cells) < 6 + of_all_cameras or not all(map(math.isfinite, cells[:7])):
            raise ValueError(
                "give numbers as 'frame,track,left,top,width,height' (MOTChallenge) "
                "or as 'camera track frame left top width height' (AI City)"
            )
        if of_all_cameras:
            if cells[0] != camera_number(camera):
                return
            cells = [cells[2], cells[1], *cells[3:7]]
        frame, track, left, top, width, height = cells[:6]
        if track < 0 or frame < 1:
            raise ValueError("frames count from 1, and each box needs its track's number, not -1")
        if int(track) in self.boxes[int(frame)]:
            raise ValueError(f"track {track:g} stands twice in frame {frame:g}")
        if min(width, height) > 0:
            self.boxes[int(frame)][int(track)] = np.array([left, top, left + width, top + height])


class TrackFileSource:
    """A track source that replays a track file. It must be given every frame, from the video's first."""

    def __init__(self, track_file: TrackFile, zone: Zone) -> None:
        self._track_file = track_file
        self._zone = zone
        self._frame_number = 0
        self._live_tracks: set[int] = set()

    def step(self, frame: Frame) -> list[TrackedFrame]:
        self._frame_number += 1
        detections = self._track_file.detections(self._frame_number, self._zone)
        tracks = self._live_tracks | {detection.track for detection in detections}
        last_frames = self._track_file.last_frames
        self._live_tracks = {track for track in tracks if last_frames[track] > self._frame_number}
        return [TrackedFrame(frame, detections, self._live_tracks)]

    def finish(self) -> list[TrackedFrame]:
        self._live_tracks = set()
        return []
