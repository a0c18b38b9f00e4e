"""Following blobs from frame to frame, through their merges and splits."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from resight.arrays import Floats
from resight.detection.blobs import MIN_AREA, Blob, share_out, unite

MAX_UNSEEN_S = 0.5
MIN_OVERLAP = 0.3  # of the smaller box
FRAGMENT_OVERLAP = 0.7  # a further blob this far inside a track's box is part of the same vehicle
FRAGMENT_SOLIDITY = 0.8
INDEPENDENT_S = 0.3  # a track must stand alone this long to keep its share of a merged blob
SPEED_MEMORY_S = 0.2


@dataclass(eq=False)
class Track:
    number: int
    blob: Blob
    box: Floats
    seen_s: float
    alone_s: float = 0.0
    velocity: Floats = field(default_factory=lambda: np.zeros(2))

    @property
    def centre(self) -> Floats:
        return (self.box[:2] + self.box[2:]) / 2

    def predict(self, time_s: float) -> Floats:
        return self.box + np.tile(self.velocity, 2) * (time_s - self.seen_s)

    def observe(self, blob: Blob, time_s: float) -> None:
        elapsed_s, before = time_s - self.seen_s, self.centre
        self.blob, self.box, self.seen_s = blob, blob.box, time_s
        weight = min(1, elapsed_s / SPEED_MEMORY_S) if self.alone_s else 1
        self.velocity += weight * ((self.centre - before) / elapsed_s - self.velocity)
        self.alone_s += 0 if blob.joined else elapsed_s


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._count = 0

    def update(self, blobs: list[Blob], time_s: float) -> None:
        predicted = {track: track.predict(time_s) for track in self.tracks}
        boxes = {blob: blob.box for blob in blobs}
        suitors: dict[Blob, list[Track]] = defaultdict(list)
        for track, box in predicted.items():
            best = max(blobs, key=lambda blob: _shared_area(box, boxes[blob]), default=None)
            if best and _shared_area(box, boxes[best]) >= MIN_OVERLAP * min(_area(box), _area(boxes[best])):
                suitors[best].append(track)

        parts: dict[Track, list[Blob]] = {}
        absorbed: set[Track] = set()
        for blob, tracks in suitors.items():
            owners = _distinct(tracks, predicted)
            shares = share_out(blob, [predicted[track] for track in owners]) if len(owners) > 1 else [blob]
            parts |= {
                track: [share] for track, share in zip(owners, shares, strict=True) if share.area >= MIN_AREA
            }
            absorbed |= set(tracks) - set(owners)

        for blob in (blob for blob in blobs if blob not in suitors):
            host = max(parts, key=lambda track: _shared_area(predicted[track], boxes[blob]), default=None)
            if host and _is_fragment(blob, parts[host][0], predicted[host]):
                parts[host].append(blob)
            else:
                self._count += 1
                self.tracks.append(Track(self._count, blob, boxes[blob], time_s))
        for track, own in parts.items():
            track.observe(unite(own), time_s)
        self.tracks = [t for t in self.tracks if t not in absorbed and time_s - t.seen_s <= MAX_UNSEEN_S]


def _distinct(tracks: list[Track], predicted: dict[Track, Floats]) -> list[Track]:
    """Of tracks that want one blob, those that are vehicles in their own right and not pieces of another."""
    owners: list[Track] = []
    for track in sorted(tracks, key=lambda track: (track.alone_s < INDEPENDENT_S, -track.blob.area)):
        box = predicted[track]
        inside = any(_shared_area(box, predicted[owner]) > 0.5 * _area(box) for owner in owners)
        if not owners or (track.alone_s >= INDEPENDENT_S and not inside):
            owners.append(track)
    return owners


def _is_fragment(blob: Blob, main: Blob, predicted: Floats) -> bool:
    """A roof cut off by a road-coloured windscreen completes the outline; a second vehicle spoils it."""
    box = blob.box
    if _shared_area(box, predicted) < FRAGMENT_OVERLAP * _area(box):
        return False
    return blob.area < 0.6 * main.area and unite([main, blob]).solidity > FRAGMENT_SOLIDITY


def _area(box: Floats) -> float:
    return float((box[2] - box[0]) * (box[3] - box[1]))


def _shared_area(first: Floats, second: Floats) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return float(max(width, 0) * max(height, 0))
