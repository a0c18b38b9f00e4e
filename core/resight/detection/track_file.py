"""Replays the tracks that another detector made."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats
from resight.common.errors import InputError
from resight.detection import boxes
from resight.detection.track_fitting import Video, fit_to_video
from resight.detection.track_rows import Row, read_rows
from resight.detection.track_source import Detection, TrackedFrame, partial_view_factor
from resight.detection.zone import Zone
from resight.imaging.framing import box_corners
from resight.site import Camera
from resight.video.frames import Frame

MAX_OCCLUDED_SHARE = 0.15  # of a box, that other boxes may cover in a clear view
EDGE_MARGIN = 2  # pixels; a box that comes nearer to the picture's edge is cut off


class ClassVote(NamedTuple):
    """What one box looks like, and how sure its detector was."""

    vehicle_class: str | None
    confidence: float


_NO_VOTE = ClassVote(vehicle_class=None, confidence=1.0)


class TrackFile:
    """The boxes that a track file gives for one camera, in drawn pixels. Frames are numbered from 1."""

    def __init__(self, path: Path, camera: Camera, video: Video) -> None:
        self.boxes: dict[int, dict[int, Floats]] = defaultdict(dict)  # by frame, and then by track
        self.votes: dict[int, dict[int, ClassVote]] = defaultdict(dict)  # likewise, for boxes with a class
        self.last_frames: dict[int, int] = {}  # by track
        read = read_rows(path, camera.id, camera.track_classes, camera.track_format)
        try:
            rows, misfits = fit_to_video(read, camera, video)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        self.warnings = read.warnings + [f"{path.name}: {misfit}" for misfit in misfits]
        self._add(rows)

    def _add(self, rows: Iterable[Row]) -> None:
        """Take rows whose tracks are numbers, each track's in the order of their frames."""
        for row in rows:
            track = int(row.track or 0)
            self.boxes[row.frame][track] = np.array(row.box)
            self.last_frames[track] = row.frame
            if row.vehicle_class:
                confidence = (
                    row.confidence if row.confidence and 0 < row.confidence <= 1 else 1.0
                )  # -1 is none
                self.votes[row.frame][track] = ClassVote(row.vehicle_class, confidence)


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
        votes = self._track_file.votes.get(self._frame_number, {})
        return [
            Detection(
                track=track,
                box=box,
                outline=box_corners(box),
                centroid=boxes.centre(box),
                quality=self._quality(box, list(boxes_by_track.values())),
                is_vehicle=True,
                vehicle_class=votes.get(track, _NO_VOTE).vehicle_class,
                class_confidence=votes.get(track, _NO_VOTE).confidence,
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
