"""Chooses the frames that motion detection looks at: few for slow traffic, and all for fast traffic.

A frame that is passed over is kept until the next look. If that look finds anything unexpected, the kept
frames are tracked after all. So a fast vehicle is followed from its first frame, however slow the others are.
"""

import math
from collections.abc import Sequence

from resight.detection import boxes
from resight.detection.motion.blobs import Blob
from resight.detection.motion.track import Track
from resight.detection.zone import Zone

MAX_INTERVAL_S = 0.27  # about four frames a second
NEAR_INTERVAL_S = 0.21  # for a vehicle near the line, so that it has a view in each time slot
RAGGED_SOLIDITY = 0.88  # a blob that fills less of its hull may be two vehicles
MIN_EXPECTED_SHARE = 0.4  # of a blob's box; a blob with less inside the tracks' predicted boxes is unexpected

# These are in a vehicle's own sizes.
MAX_STEP = 0.35  # how far it may move between two looks
NEAR_LINE = 0.7  # where it must be told from its neighbours
REACH = 4.0  # from further away, the fastest vehicle needs several frames to come to a line


class Pace:
    """A chooser of one camera's frames, by the tracks that are in view."""

    def __init__(self, zone: Zone) -> None:
        self._zone = zone
        self._looked_s = -math.inf
        self._due_s = -math.inf

    def may_pass_over(self, time_s: float, frame_interval_s: float) -> bool:
        """Return whether the frame after this one would still come soon enough."""
        return time_s + frame_interval_s <= self._due_s

    def plan(self, tracks: Sequence[Track], time_s: float) -> None:
        """Take the tracks of a frame that was looked at, and set the time of the next look."""
        if self._zone.lines:
            return  # a movement needs a track that never breaks between its lines, so it gets every frame
        self._looked_s = time_s
        intervals_s = [self._interval_s(track, tracks) for track in tracks]
        self._due_s = time_s + min([MAX_INTERVAL_S, *intervals_s])

    def expects(self, blobs: Sequence[Blob], tracks: Sequence[Track], time_s: float) -> bool:
        """Return whether no blob has come, and no track has gone, that could have been counted meanwhile."""
        predicted = [track.predict(time_s, motion=None) for track in tracks]
        for blob in blobs:
            expected_area = sum(boxes.shared_area(blob.box, box) for box in predicted)
            is_new = expected_area < MIN_EXPECTED_SHARE * boxes.area(blob.box)
            if is_new and self._zone.sizes_from_line(blob.box) < REACH:
                return False
        for track, box in zip(tracks, predicted, strict=True):
            if track.last_seen_s == self._looked_s and self._zone.sizes_from_line(track.box) < NEAR_LINE:
                found_area = sum(boxes.shared_area(blob.box, box) for blob in blobs)
                if found_area < MIN_EXPECTED_SHARE * boxes.area(box):
                    return False
        return True

    def _interval_s(self, track: Track, tracks: Sequence[Track]) -> float:
        """Return the longest time for which a track may go without a look."""
        distance = self._zone.sizes_from_line(track.box)
        if distance >= REACH:
            return math.inf
        if track.detection_count == 1:
            return 0  # its speed is not yet known
        interval_s = MAX_STEP * math.sqrt(track.largest_box_area) / max(track.speed, 1)
        if distance >= NEAR_LINE or not track.confirmed:
            return interval_s
        if _may_touch_another(track, tracks):
            return 0  # vehicles that touch come apart in only some frames
        return min(interval_s, NEAR_INTERVAL_S)


def _may_touch_another(track: Track, tracks: Sequence[Track]) -> bool:
    if track.blob.shared or track.blob.solidity < RAGGED_SOLIDITY:
        return True
    return any(other is not track and boxes.shared_area(track.box, other.box) > 0 for other in tracks)
