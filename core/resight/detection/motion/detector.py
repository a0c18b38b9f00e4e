"""Finding and following a camera's vehicles by their motion."""

from collections.abc import Sequence

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection import boxes
from resight.detection.motion.background import SAMPLE_INTERVAL_S, Background
from resight.detection.motion.blobs import find_blobs
from resight.detection.motion.false_positives import is_ghost, opacity
from resight.detection.motion.pixels import smooth
from resight.detection.motion.shadows import Shadows
from resight.detection.motion.stabilizer import Stabilizer, stabilized, stabilized_together
from resight.detection.motion.track import Track
from resight.detection.motion.tracking import Tracker
from resight.detection.track_source import PARTIAL_QUALITY, Detection
from resight.detection.zone import Zone

SHADOW_INTERVAL_S = 0.5
HALT_S = 0.6  # after which a track that has not moved must earn its place
SURROUND = 1.5  # of a vehicle's size: the soft shadow around it must not fade either
SHAPE_POWER = 4  # a ragged outline is of two vehicles, or of part of one


class Detector:
    """`samples` are shrunk frames from the first seconds, to learn the empty road and its shadows from."""

    def __init__(self, zone: Zone, samples: Sequence[Image], longest_wait_s: float) -> None:
        self._zone, self._longest_wait_s = zone, longest_wait_s
        samples = stabilized_together([smooth(sample) for sample in samples], zone.mask)
        self._background, self._shadows = Background(samples, zone.mask), Shadows()
        for sample in [*samples, samples[0]]:
            foreground = self._background.foreground(sample)
            self._shadows.learn(sample, self._background.image, foreground, SAMPLE_INTERVAL_S)
        self._shadows_learned_s = 0.0
        self._tracker, self._stabilizer = Tracker(zone), Stabilizer(zone.mask)

    @property
    def followed(self) -> set[int]:
        """The tracks that may yet be seen again."""
        return {track.number for track in self._tracker.tracks}

    def drop_tracks(self) -> None:
        self._tracker.tracks.clear()

    def step(self, picture: Image, time_s: float) -> list[Detection]:
        image = smooth(self._zone.shrink(picture))
        warp = self._stabilizer.locate(image, self._background.image, time_s)
        image = stabilized(image, warp, self._background.image)
        foreground, background = self._background.foreground(image), self._background.image
        bodies = self._shadows.remove(image, background, foreground)
        self._tracker.update(image, bodies, find_blobs(bodies), time_s)
        seen = [track for track in self._tracker.tracks if track.seen_s == time_s]
        for track in seen:
            track.drives |= track.runs and not is_ghost(track.blob, image, background)
        if self._background.is_due(time_s):
            for track in (track for track in seen if track.drives):
                track.opacity += opacity(track.blob, image, background)
            if time_s - self._shadows_learned_s >= SHADOW_INTERVAL_S:
                self._shadows.learn(image, background, foreground, SHADOW_INTERVAL_S)
                self._shadows_learned_s = time_s
            self._background.learn(image, time_s, *self._vehicles(seen, image, time_s))
        return [self._detection(track, warp) for track in seen + self._tracker.taken_in]

    def _vehicles(self, tracks: list[Track], image: Image, time_s: float) -> tuple[Image, Image]:
        """Masks of the vehicles that move, and of those that creep or wait."""
        moving, waiting = np.zeros((2, *self._zone.mask.shape), np.uint8)
        for track in (track for track in tracks if track.drives or track.flows):
            hull, middle = track.blob.hull, track.blob.hull.mean(axis=0)
            surround = np.rint(middle + SURROUND * (hull - middle)).astype(np.int32)
            halted_s = time_s - track.halted_since_s
            if halted_s < HALT_S or not track.drives:
                cv2.fillConvexPoly(moving, surround, 1)
            elif halted_s < self._longest_wait_s and not is_ghost(track.blob, image, self._background.image):
                cv2.fillConvexPoly(waiting, surround, 1)
        return moving, waiting

    def _detection(self, track: Track, warp: Floats) -> Detection:
        """Its box is where it would be if the camera were still. Its outline is where it is in the frame."""
        blob, to_picture = track.blob, self._zone.to_picture
        wholeness = boxes.area(blob.box) if track.pieced else blob.area * blob.solidity**SHAPE_POWER
        return Detection(
            track=track.number,
            box=to_picture(track.box.reshape(2, 2)).ravel(),
            outline=to_picture(np.column_stack([blob.hull + 0.5, np.ones(len(blob.hull))]) @ warp.T),
            centroid=to_picture(warp @ (blob.xs.mean() + 0.5, blob.ys.mean() + 0.5, 1)),
            quality=wholeness * PARTIAL_QUALITY ** (track.at_rim + blob.joined),
            is_vehicle=track.is_vehicle and (self._zone.line is not None or track.travelled),
        )
