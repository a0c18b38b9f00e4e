"""A neural detector as a track source."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection import boxes
from resight.detection.neural.emergence import add_hidden_steps
from resight.detection.neural.track import Observation, Track
from resight.detection.neural.tracking import Tracker
from resight.detection.track_source import Detection, TrackedFrame, partial_view_factor
from resight.detection.zone import Zone
from resight.networks.detector import Detector
from resight.site import Camera
from resight.video.frames import Frame

INTERVAL_S = 0.2  # between the frames that are used; at twice this, motorcycles in a queue are lost
_EARLINESS = 0.4  # of the time between frames: a frame that is this early is nearer than the next would be

# A scene is still unless enough of it has changed since the detector last ran.
CHANGE_LEVELS = 12
MIN_CHANGED_SHARE = 0.25  # of the smallest vehicle's area

MIN_OCCLUDED_SHARE = 0.15  # of a box, that another covers
EDGE_PIXELS = 2  # a box this near the zone's edge is cut off
_COLOUR_GRID = (3, 3)
_COLOUR_SAMPLES = (24, 24)


class NeuralSource:
    """A track source that runs a detector on the zone, in a few frames a second.

    It returns only the frames that it uses, each two frames late. In a still scene it reuses the
    detector's last boxes.
    """

    def __init__(self, detector: Detector, camera: Camera, zone: Zone, origin_us: int) -> None:
        self._detector = detector
        self._zone = zone
        self._origin_us = origin_us
        self._smallest_vehicle = smallest_vehicle_pixels(camera, zone)
        self._tracker = Tracker(camera.longest_wait_s)
        self._observations: list[Observation] = []
        self._detected_scene: Image | None = None  # small, as it was when the detector last ran
        self._unused_frame: Frame | None = None  # the latest frame, if it was passed over
        self._held: list[TrackedFrame] = []
        self._last_frame_s = 0.0
        self._due_s = -math.inf

    def step(self, frame: Frame) -> Iterator[TrackedFrame]:
        time_s = self._time_s(frame)
        is_due = time_s + _EARLINESS * (time_s - self._last_frame_s) >= self._due_s
        self._last_frame_s = time_s
        self._unused_frame = None if is_due else frame
        if is_due:
            yield from self._hold(self._track(frame))

    def finish(self) -> Iterator[TrackedFrame]:
        if self._unused_frame:  # a vehicle may have crossed the line since the last frame that was used
            yield from self._hold(self._track(self._unused_frame))
        yield from self._held
        self._held = []
        self._unused_frame = None
        self._tracker.tracks = []
        self._due_s = -math.inf

    def _hold(self, newest: TrackedFrame) -> Iterator[TrackedFrame]:
        self._held.append(newest)
        if len(self._held) == 3:
            oldest = add_hidden_steps(*self._held)
            del self._held[0]
            yield oldest

    def _track(self, frame: Frame) -> TrackedFrame:
        time_s = self._time_s(frame)
        scene = cv2.blur(self._zone.shrink(frame), (3, 3))
        has_changed = self._has_changed(scene)
        if has_changed:
            self._observations = self._observe(frame.image)
            self._detected_scene = scene
        seen = self._tracker.step(self._observations, time_s)
        self._due_s = time_s + INTERVAL_S
        seen_boxes = np.reshape([track.latest.box for track in seen], (-1, 4))
        detections = [self._describe(track, seen_boxes, may_vote=has_changed) for track in seen]
        return TrackedFrame(frame, detections, {track.number for track in self._tracker.tracks})

    def _has_changed(self, scene: Image) -> bool:
        if self._detected_scene is None:
            return True
        difference = cv2.absdiff(scene, self._detected_scene)
        is_unchanged = cv2.inRange(difference, np.full(3, 0), np.full(3, CHANGE_LEVELS))
        changed_area = np.count_nonzero(self._zone.mask[is_unchanged == 0])
        return bool(changed_area >= MIN_CHANGED_SHARE * self._zone.smallest_vehicle**2)

    def _observe(self, picture: Image) -> list[Observation]:
        """Run the detector on the rectangle around the zone, and keep the vehicles that are in the zone."""
        left, top, right, bottom = self._zone.bounds
        observations = []
        for vehicle in self._detector.detect(picture[top:bottom, left:right], self._smallest_vehicle):
            box = vehicle.box + np.array([left, top, left, top])
            if self._zone.contains(boxes.centre(box)):
                observations.append(Observation(vehicle._replace(box=box), _colours(picture, box)))
        return observations

    def _describe(self, track: Track, seen_boxes: Floats, may_vote: bool) -> Detection:
        vehicle = track.latest.vehicle
        box = vehicle.box
        area = boxes.area(box)
        nearer_boxes = seen_boxes[seen_boxes[:, 3] > box[3]]  # what stands lower in the picture is in front
        view_factor = partial_view_factor(
            is_cut_off=bool((abs(box - self._zone.bounds) <= EDGE_PIXELS).any()),
            is_occluded=bool((boxes.shared_areas(box, nearer_boxes) > MIN_OCCLUDED_SHARE * area).any()),
        )
        left, top, right, bottom = box
        return Detection(
            track=track.number,
            box=track.steady_box,
            outline=np.array([(left, top), (right, top), (right, bottom), (left, bottom)]),
            centroid=boxes.centre(box),
            quality=math.sqrt(area) * vehicle.score * view_factor,
            is_vehicle=track.is_vehicle,
            vehicle_class=vehicle.vehicle_class if may_vote else None,
            class_confidence=vehicle.class_confidence,
        )

    def _time_s(self, frame: Frame) -> float:
        return (frame.time_us - self._origin_us) / 1e6


def smallest_vehicle_pixels(camera: Camera, zone: Zone) -> float | None:
    """Return the smallest vehicle's side in the frame's pixels, if the camera sets it."""
    _, height = zone.size
    return camera.smallest_vehicle and camera.smallest_vehicle * height


def _colours(picture: Image, box: Floats) -> Floats:
    left, top = box[:2].astype(int)
    right, bottom = np.ceil(box[2:]).astype(int)
    samples = cv2.resize(picture[top:bottom, left:right], _COLOUR_SAMPLES)
    return cv2.resize(samples, _COLOUR_GRID, interpolation=cv2.INTER_AREA).ravel().astype(float)
