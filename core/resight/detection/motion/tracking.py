"""Following blobs from frame to frame, through their merges and splits."""

import math
from collections import defaultdict

import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection import boxes
from resight.detection.motion.blobs import MIN_AREA, Blob, share_out, unite
from resight.detection.motion.flow import Flow
from resight.detection.motion.pieces import is_fragment, of_one_vehicle
from resight.detection.motion.track import Track
from resight.detection.zone import Zone

MAX_UNSEEN_S = 0.5
MIN_OVERLAP = 0.3  # of the smaller box
INDEPENDENT_S = 0.3  # a track must stand alone this long to keep its share of a merged blob
MAX_SWELLING = 4  # of a blob over the boxes that were expected
REACH = 1.15
MAX_SPEED = 18  # of its own size, in a second
MAX_LEAP = 3  # of its own size, between two frames


class Tracker:
    def __init__(self, zone: Zone) -> None:
        self.tracks: list[Track] = []
        self.taken_in: list[Track] = []  # those that the last frame showed to be pieces of another
        self._zone, self._flow, self._count, self._time_s = zone, Flow(), 0, 0.0

    def update(self, image: Image, foreground: Image, blobs: list[Blob], time_s: float) -> None:
        current = [track for track in self.tracks if track.seen_s == self._time_s]
        guesses = [track.velocity * (time_s - self._time_s) for track in current]
        measured = self._flow.measure(image, foreground, [track.blob for track in current], guesses)
        motions, self._time_s = dict(zip(current, measured, strict=True)), time_s
        predicted = {track: track.predict(time_s, motions.get(track)) for track in self.tracks}

        tracks_by_blob = _match_by_overlap(predicted, blobs)
        courting = {track for tracks in tracks_by_blob.values() for track in tracks}
        lost = {track: predicted[track] for track in current if track not in courting}
        tracks_by_blob |= _match_by_distance(
            lost, [blob for blob in blobs if blob not in tracks_by_blob], time_s
        )

        parts: dict[Track, list[Blob]] = {}
        absorbed, self.taken_in = set[Track](), []
        for blob, tracks in tracks_by_blob.items():
            owners = _distinct(tracks, predicted)
            shares = _shares(blob, owners, predicted)
            parts |= {
                track: [share] for track, share in zip(owners, shares, strict=True) if share.area >= MIN_AREA
            }
            absorbed |= set(tracks) - set(owners)
            self.taken_in += [track for track in tracks if track not in owners and owners[0].pieced]

        for blob in (blob for blob in blobs if blob not in tracks_by_blob):
            host = max(parts, key=lambda track: boxes.shared_area(predicted[track], blob.box), default=None)
            if host and is_fragment(blob, parts[host][0], host, predicted[host], self._zone.rim):
                parts[host].append(blob)
            else:
                self._count += 1
                self.tracks.append(Track(self._count, blob, blob.box, time_s, blob.touches(self._zone.rim)))
        for track, own in parts.items():
            blob = unite(own) if len(own) > 1 else own[0]
            track.observe(blob, time_s, motions.get(track), blob.touches(self._zone.rim), self._zone.smallest)
        for whole, piece in of_one_vehicle(list(parts)):
            if whole not in absorbed and piece not in absorbed:
                whole.take_in(piece)
                absorbed.add(piece)
                self.taken_in.append(piece)
        for piece in self.taken_in:
            piece.drives = False
        self.tracks = [t for t in self.tracks if t not in absorbed and time_s - t.seen_s <= MAX_UNSEEN_S]


def _match_by_overlap(predicted: dict[Track, Floats], blobs: list[Blob]) -> dict[Blob, list[Track]]:
    tracks_by_blob: dict[Blob, list[Track]] = defaultdict(list)
    if blobs:
        shared = boxes.shared_areas(
            np.array(list(predicted.values())), np.array([blob.box for blob in blobs])
        )
        for (track, box), row in zip(predicted.items(), shared, strict=True):
            best = blobs[row.argmax()]
            faded = not track.drives and track.blob.area > MAX_SWELLING * best.area
            if not faded and row.max() >= MIN_OVERLAP * min(boxes.area(box), boxes.area(best.box)):
                tracks_by_blob[best].append(track)
    return tracks_by_blob


def _match_by_distance(
    predicted: dict[Track, Floats], blobs: list[Blob], time_s: float
) -> dict[Blob, list[Track]]:
    """With few frames, a vehicle can clear its own length between two of them."""
    leaps = []
    for track, box in predicted.items():
        for blob in blobs:
            size = math.sqrt(max(boxes.area(box), boxes.area(blob.box)))
            step = boxes.centre(blob.box) - track.centre
            leap = math.dist(boxes.centre(blob.box), boxes.centre(box)) / size
            growth = abs(math.log(blob.area / track.blob.area))
            onward = track.detections == 1 or step @ track.velocity > 0.8 * math.hypot(*step) * math.hypot(
                *track.velocity
            )
            if onward and leap <= min(MAX_LEAP, MAX_SPEED * (time_s - track.seen_s)) and growth < 1.5:
                leaps.append((leap + growth, track, blob))
    tracks_by_blob: dict[Blob, list[Track]] = {}
    for _, track, blob in sorted(leaps, key=lambda leap: leap[0]):
        if blob not in tracks_by_blob and [track] not in tracks_by_blob.values():
            tracks_by_blob[blob] = [track]
    return tracks_by_blob


def _distinct(tracks: list[Track], predicted: dict[Track, Floats]) -> list[Track]:
    """Of tracks that want one blob, those that are vehicles in their own right and not pieces of another."""
    owners: list[Track] = []
    for track in sorted(tracks, key=lambda track: (track.alone_s < INDEPENDENT_S, -track.blob.area)):
        box = predicted[track]
        inside = any(boxes.shared_area(box, predicted[owner]) > 0.5 * boxes.area(box) for owner in owners)
        if not owners or (track.alone_s >= INDEPENDENT_S and not inside):
            owners.append(track)
    return owners


def _shares(blob: Blob, owners: list[Track], predicted: dict[Track, Floats]) -> list[Blob]:
    """Vehicles that run into something that no track holds, such as a change of light, keep their size."""
    own_boxes = [predicted[track] for track in owners]
    settled = all(track.drives and not track.at_rim and track.alone_s >= INDEPENDENT_S for track in owners)
    if settled and blob.area > MAX_SWELLING * sum(map(boxes.area, own_boxes)):
        return share_out(blob, own_boxes, REACH)
    return share_out(blob, own_boxes) if len(owners) > 1 else [blob]
