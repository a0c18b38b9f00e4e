"""Follows blobs from frame to frame, through their merges and splits."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection import boxes
from resight.detection.motion.blobs import MIN_AREA, Blob, divide_among_boxes, merge_blobs
from resight.detection.motion.flow import Motion, OpticalFlow
from resight.detection.motion.pieces import attached_tracks, is_fragment, pairs_of_one_vehicle
from resight.detection.motion.track import Track
from resight.detection.zone import Zone

MAX_UNSEEN_S = 0.5

# Matching by overlap.
MIN_OVERLAP = 0.3  # of the smaller box
MAX_AREA_RATIO = 4  # between a blob and what its tracks led one to expect

# Matching by distance.
MAX_SPEED = 18  # of a track's own size, in a second
MAX_DISTANCE = 3  # of a track's own size, between two frames
MAX_LOG_GROWTH = 1.5  # in area
MIN_HEADING_COSINE = 0.8  # between the step to a blob and the track's velocity

# Dividing a blob among several tracks.
INDEPENDENT_S = 0.3  # a track must have been alone for this long to keep its share of a blob
MAX_COVERED_SHARE = 0.5  # of a track's box; a track that is further inside another is a piece of that one
SWOLLEN_BLOB_REACH = 1.15  # of a track's box; it takes no more than this from a blob that is far too large


class Tracker:
    """The set of a camera's current tracks, which it matches with each frame's blobs."""

    def __init__(self, zone: Zone) -> None:
        self.tracks: list[Track] = []
        self.merged_pieces: list[Track] = []  # tracks that the last frame showed to be pieces of another
        self._zone = zone
        self._optical_flow = OpticalFlow()
        self._last_track_number = 0
        self._last_frame_time_s = 0.0

    def update(self, image: Image, foreground: Image, blobs: list[Blob], time_s: float) -> None:
        """Move the tracks on to a new frame, start tracks for new blobs, and drop those that have ended."""
        motions = self._measure_motions(image, foreground, time_s)
        predicted = {track: track.predict(time_s, motions.get(track)) for track in self.tracks}
        self._last_frame_time_s = time_s

        tracks_by_blob = _match_by_overlap(predicted, blobs)
        matched_tracks = {track for tracks in tracks_by_blob.values() for track in tracks}

        # At a low frame rate a vehicle may not overlap its predicted box, so match the rest by distance.
        unmatched_tracks = {track: predicted[track] for track in motions if track not in matched_tracks}
        unmatched_blobs = [blob for blob in blobs if blob not in tracks_by_blob]
        tracks_by_blob |= _match_by_distance(unmatched_tracks, unmatched_blobs, time_s)

        self.merged_pieces = []
        blobs_by_track, absorbed = self._divide_blobs(tracks_by_blob, predicted)
        for blob in unmatched_blobs:
            if blob not in tracks_by_blob:
                self._attach_or_start(blob, blobs_by_track, predicted, time_s)
        for track, parts in blobs_by_track.items():
            blob = merge_blobs(parts) if len(parts) > 1 else parts[0]
            at_zone_edge = blob.touches(self._zone.edge)
            track.observe(blob, time_s, motions.get(track), at_zone_edge, self._zone.smallest_vehicle)
        absorbed |= self._merge_pieces(list(blobs_by_track))
        for track in attached_tracks([track for track in blobs_by_track if track not in absorbed]):
            track.attached_count += 1

        for piece in self.merged_pieces:
            piece.confirmed = False
        self.tracks = [
            track
            for track in self.tracks
            if track not in absorbed and time_s - track.last_seen_s <= MAX_UNSEEN_S
        ]

    def _measure_motions(self, image: Image, foreground: Image, time_s: float) -> dict[Track, Motion | None]:
        """Return an entry for each track that was seen in the previous frame."""
        tracks = [track for track in self.tracks if track.last_seen_s == self._last_frame_time_s]
        elapsed_s = time_s - self._last_frame_time_s
        blobs = [track.blob for track in tracks]
        expected_shifts = [track.velocity * elapsed_s for track in tracks]
        motions = self._optical_flow.measure(image, foreground, blobs, expected_shifts)
        return dict(zip(tracks, motions, strict=True))

    def _divide_blobs(
        self, tracks_by_blob: dict[Blob, list[Track]], predicted: dict[Track, Floats]
    ) -> tuple[dict[Track, list[Blob]], set[Track]]:
        """Return each track's share of its blob, and the tracks that another has absorbed."""
        blobs_by_track: dict[Track, list[Blob]] = {}
        absorbed: set[Track] = set()
        for blob, tracks in tracks_by_blob.items():
            owners = _independent_tracks(tracks, predicted)
            for owner, share in zip(owners, _shares(blob, owners, predicted), strict=True):
                if share.area >= MIN_AREA:
                    blobs_by_track[owner] = [share]
            others = [track for track in tracks if track not in owners]
            absorbed.update(others)
            if owners[0].is_pieced_together:
                self.merged_pieces += others
        return blobs_by_track, absorbed

    def _attach_or_start(
        self,
        blob: Blob,
        blobs_by_track: dict[Track, list[Blob]],
        predicted: dict[Track, Floats],
        time_s: float,
    ) -> None:
        """Add an unmatched blob to the track that it is a fragment of, or else start a track with it."""
        if blobs_by_track:
            host = max(blobs_by_track, key=lambda track: boxes.shared_area(predicted[track], blob.box))
            main_blob = blobs_by_track[host][0]
            if is_fragment(blob, main_blob, host, predicted[host], self._zone.edge):
                blobs_by_track[host].append(blob)
                return
        self._last_track_number += 1
        self.tracks.append(Track(self._last_track_number, blob, time_s, blob.touches(self._zone.edge)))

    def _merge_pieces(self, tracks: list[Track]) -> set[Track]:
        """Merge the tracks that move as one vehicle, and return those that were absorbed."""
        absorbed: set[Track] = set()
        for whole, piece in pairs_of_one_vehicle(tracks):
            if whole not in absorbed and piece not in absorbed:
                whole.absorb(piece)
                absorbed.add(piece)
                self.merged_pieces.append(piece)
        return absorbed


def _match_by_overlap(predicted: dict[Track, Floats], blobs: list[Blob]) -> dict[Blob, list[Track]]:
    """Match each track with the blob that its predicted box overlaps most. Several may share a blob."""
    if not blobs:
        return {}
    overlaps = boxes.shared_areas(np.array(list(predicted.values())), np.array([blob.box for blob in blobs]))
    tracks_by_blob: dict[Blob, list[Track]] = defaultdict(list)
    for (track, box), track_overlaps in zip(predicted.items(), overlaps.tolist(), strict=True):
        overlap = max(track_overlaps)
        blob = blobs[track_overlaps.index(overlap)]
        has_faded = not track.confirmed and track.blob.area > MAX_AREA_RATIO * blob.area
        min_overlap = MIN_OVERLAP * min(boxes.area(box), boxes.area(blob.box))
        if not has_faded and overlap >= min_overlap:
            tracks_by_blob[blob].append(track)
    return tracks_by_blob


class _Candidate(NamedTuple):
    cost: float
    track: Track
    blob: Blob


def _match_by_distance(
    predicted: dict[Track, Floats], blobs: list[Blob], time_s: float
) -> dict[Blob, list[Track]]:
    """Match tracks with blobs one to one, taking the cheapest pairs first."""
    candidates = []
    for track, box in predicted.items():
        for blob in blobs:
            cost = _distance_cost(track, box, blob, time_s)
            if cost is not None:
                candidates.append(_Candidate(cost, track, blob))
    tracks_by_blob: dict[Blob, list[Track]] = {}
    matched_tracks = set()
    for _, track, blob in sorted(candidates, key=lambda candidate: candidate.cost):
        if blob not in tracks_by_blob and track not in matched_tracks:
            tracks_by_blob[blob] = [track]
            matched_tracks.add(track)
    return tracks_by_blob


def _distance_cost(track: Track, predicted_box: Floats, blob: Blob, time_s: float) -> float | None:
    """Return the cost of matching a track with a blob, or None if the blob cannot be that track."""
    size = math.sqrt(max(boxes.area(predicted_box), boxes.area(blob.box)))
    distance = math.dist(boxes.centre(blob.box), boxes.centre(predicted_box)) / size
    max_distance = min(MAX_DISTANCE, MAX_SPEED * (time_s - track.last_seen_s))
    log_growth = abs(math.log(blob.area / track.blob.area))
    if distance > max_distance or log_growth >= MAX_LOG_GROWTH:
        return None
    step = boxes.centre(blob.box) - track.centre
    keeps_heading = step @ track.velocity > MIN_HEADING_COSINE * math.hypot(*step) * track.speed
    has_no_heading = track.detection_count == 1
    return distance + log_growth if keeps_heading or has_no_heading else None


def _independent_tracks(tracks: list[Track], predicted: dict[Track, Floats]) -> list[Track]:
    """Of the tracks that matched one blob, return those that are not pieces of another, and at least one."""
    ranked = sorted(tracks, key=lambda track: (track.alone_s < INDEPENDENT_S, -track.blob.area))
    owners = ranked[:1]
    for track in ranked[1:]:
        box = predicted[track]
        max_covered = MAX_COVERED_SHARE * boxes.area(box)
        is_covered = any(boxes.shared_area(box, predicted[owner]) > max_covered for owner in owners)
        if track.alone_s >= INDEPENDENT_S and not is_covered:
            owners.append(track)
    return owners


def _shares(blob: Blob, owners: list[Track], predicted: dict[Track, Floats]) -> list[Blob]:
    """Return each owner's part of a blob."""
    owner_boxes = [predicted[track] for track in owners]
    are_established = all(
        track.confirmed and not track.at_zone_edge and track.alone_s >= INDEPENDENT_S for track in owners
    )
    # Vehicles that run into something that no track holds, such as a change of light, keep their size.
    if are_established and blob.area > MAX_AREA_RATIO * sum(map(boxes.area, owner_boxes)):
        return divide_among_boxes(blob, owner_boxes, SWOLLEN_BLOB_REACH)
    if len(owners) == 1:
        return [blob]
    return divide_among_boxes(blob, owner_boxes)
