"""Runs the steps of motion detection on each frame: stabilizing, background, shadows, blobs and tracks."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection import boxes
from resight.detection.motion.background import LEARNING_INTERVAL_S, SAMPLE_INTERVAL_S, Background
from resight.detection.motion.blobs import Blob, find_blobs
from resight.detection.motion.false_positives import is_ghost, opacity_vote
from resight.detection.motion.flashes import Flashes, without_glow
from resight.detection.motion.pace import Pace
from resight.detection.motion.pixels import smooth
from resight.detection.motion.shadows import Shadows
from resight.detection.motion.stabilizer import NO_WARP, Stabilizer, stabilize, stabilize_together
from resight.detection.motion.streaks import Streaks
from resight.detection.motion.track import Track
from resight.detection.motion.tracking import Tracker
from resight.detection.track_source import Detection, partial_view_factor
from resight.detection.zone import Zone
from resight.video.frames import Frame

SHADOW_INTERVAL_S = 1.1  # how often the shadow model learns from a frame
WAITING_AFTER_S = 0.6  # a vehicle that has not moved for this long is waiting
SURROUND = 1.5  # of a vehicle's size; the soft shadow around it must not become background either
SOLIDITY_POWER = 4  # lowers the quality of a ragged outline, which is of two vehicles or part of one


class Look(NamedTuple):
    """What moves in one frame, in working pixels."""

    time_s: float
    image: Image  # held still, and without flashes or streaks
    with_streaks: Image
    warp: Floats  # from the background to the frame
    foreground: Image
    bodies: Image  # the foreground without its shadows
    blobs: list[Blob]


class Detector:
    """A finder and follower of one camera's moving vehicles.

    `samples` are shrunk frames from the first seconds, from which it learns the background and the shadows.
    """

    def __init__(self, zone: Zone, samples: Sequence[Image], longest_wait_s: float) -> None:
        self._zone = zone
        self._longest_wait_s = longest_wait_s
        self.pace = Pace(zone)
        self._tracker = Tracker(zone)
        self._stabilizer = Stabilizer(zone.mask)
        samples = stabilize_together([smooth(sample) for sample in samples], zone.mask)
        self._background = Background(samples, zone.mask)
        self._flashes = Flashes(zone.mask)
        self._streaks = Streaks(zone)
        self._shadows = Shadows()
        self._shadows_learned_s = 0.0
        self._learn_from_samples(samples)

    @property
    def live_tracks(self) -> set[int]:
        """The numbers of the tracks that may be detected again."""
        return {track.number for track in self._tracker.tracks}

    def trouble(self, time_s: float) -> str | None:
        """Return what makes the detections unreliable at present, if anything does."""
        if self._flashes.has_failed(time_s):
            return "a flashing light passes for traffic"
        if self._flashes.began_s == time_s:
            return "a light has begun to flash"
        if self._streaks.are_dense:
            return "rain, snow or a web hides too much of it"
        if self._streaks.have_just_begun:
            return "rain or a web has suddenly appeared"
        return None

    def drop_tracks(self) -> None:
        self._tracker.tracks.clear()

    def look(self, frame: Frame, time_s: float) -> Look:
        """Find the blobs in a frame. This moves no track, so the caller may go back to an earlier frame."""
        image = smooth(self._zone.shrink(frame))
        warp = self._stabilizer.locate(image, self._background.image, time_s)
        image = stabilize(image, warp, self._background.image)
        with_streaks = self._flashes.remove(image, self._background.image, time_s)
        image = self._streaks.remove(with_streaks, self._background.image)
        foreground = self._background.foreground(image)
        bodies = self._shadows.remove(image, self._background.image, foreground)
        return Look(time_s, image, with_streaks, warp, foreground, bodies, find_blobs(bodies))

    def expects(self, look: Look) -> bool:
        """Return whether a look shows only what the tracks lead one to expect."""
        return self.pace.expects(look.blobs, self._tracker.tracks, look.time_s)

    def track(self, look: Look) -> list[Detection]:
        """Move the tracks on to the latest look, and return its detections."""
        time_s = look.time_s
        image = look.image
        background = self._background.image
        self._tracker.update(image, look.bodies, look.blobs, time_s)
        self._flashes.learn(image, look.foreground, time_s)

        visible_tracks = [track for track in self._tracker.tracks if track.last_seen_s == time_s]
        for track in visible_tracks:
            if track.awaits_confirmation and not is_ghost(track.blob, image, background):
                track.confirmed = True
        if not self._stabilizer.has_shaken:  # shake passes for travel if it is seen only now and then
            self.pace.plan(visible_tracks, time_s)
        if self._background.is_due(time_s):
            self._learn(look, visible_tracks)
        # A merged piece is detected one last time, as no vehicle, so that it is not reported.
        return [self._detection(track, look.warp) for track in visible_tracks + self._tracker.merged_pieces]

    def _learn_from_samples(self, samples: Sequence[Image]) -> None:
        for index, sample in enumerate(samples):
            self._flashes.learn(sample, self._background.foreground(sample), index * SAMPLE_INTERVAL_S)
        if self._flashes.is_flashing(time_s=0):
            # The background is a patchwork of lit and unlit samples, so it is learned again in one light.
            darkest = min(samples, key=np.sum)
            samples = [without_glow(sample, darkest) for sample in samples]
            self._background = Background(samples, self._zone.mask)
        self._flashes.start_over()
        # The first sample comes again, to leave the background at the exposure of the first frame.
        for sample in [*samples, samples[0]]:
            foreground = self._background.foreground(sample)
            self._streaks.learn(sample, self._background, SAMPLE_INTERVAL_S)
            self._shadows.learn(sample, self._background.image, foreground, SAMPLE_INTERVAL_S)
        self._streaks.have_just_begun = False  # tracking has not begun either

    def _learn(self, look: Look, visible_tracks: list[Track]) -> None:
        """Do the work that is too slow for every frame."""
        time_s = look.time_s
        image = look.image
        background = self._background.image
        self._streaks.learn(look.with_streaks, self._background, LEARNING_INTERVAL_S)
        for track in visible_tracks:
            if track.confirmed:
                track.opacity_votes += opacity_vote(track.blob, image, background)
        if time_s - self._shadows_learned_s >= SHADOW_INTERVAL_S:
            self._shadows.learn(image, background, look.foreground, SHADOW_INTERVAL_S)
            self._shadows_learned_s = time_s
        moving, waiting = self._vehicle_masks(visible_tracks, image, time_s)
        self._background.learn(image, time_s, moving, waiting)

    def _vehicle_masks(self, tracks: list[Track], image: Image, time_s: float) -> tuple[Image, Image]:
        """Return a mask of the vehicles that move, and a mask of those that creep or wait."""
        moving = np.zeros_like(self._zone.mask)
        waiting = np.zeros_like(self._zone.mask)
        for track in tracks:
            if not (track.confirmed or track.has_flow):
                continue
            hull = track.blob.hull
            centre = hull.mean(axis=0)
            surround = np.rint(centre + SURROUND * (hull - centre)).astype(np.int32)
            halted_s = time_s - track.halted_since_s
            if halted_s < WAITING_AFTER_S or not track.confirmed:
                cv2.fillConvexPoly(moving, surround, 1)
            elif halted_s < self._longest_wait_s and not is_ghost(track.blob, image, self._background.image):
                cv2.fillConvexPoly(waiting, surround, 1)
        return moving, waiting

    def _detection(self, track: Track, warp: Floats) -> Detection:
        """Describe a track in the picture's pixels.

        The box is where it would be if the camera were still, so that shake crosses no line. The outline
        and centroid are where it is in the frame, which the crop is cut from.
        """
        blob = track.blob
        points = np.concatenate([blob.hull, [blob.centroid]]) + 0.5  # the centres of the pixels
        if warp is not NO_WARP:
            points = points @ warp[:, :2].T + warp[:, 2]
        in_frame = self._zone.to_picture(points)
        if track.is_pieced_together:
            quality = boxes.area(blob.box)
        else:
            quality = blob.area * blob.solidity**SOLIDITY_POWER
        moves_like_a_vehicle = track.is_vehicle(may_turn=bool(self._zone.lines))
        return Detection(
            track=track.number,
            box=self._zone.to_picture(track.box.reshape(2, 2)).ravel(),
            outline=in_frame[:-1],
            centroid=in_frame[-1],
            quality=quality * partial_view_factor(is_cut_off=track.at_zone_edge, is_occluded=blob.shared),
            is_vehicle=moves_like_a_vehicle and (self._zone.has_line or track.has_travelled),
        )
