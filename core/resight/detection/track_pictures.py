"""Checks that a track file's boxes lie on things that move in its video."""

from collections.abc import Iterator, Mapping
from itertools import islice

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection import boxes
from resight.video.footage import Footage
from resight.video.frames import Size

Boxes = Mapping[int, Mapping[int, Floats]]  # by frame, and then by track

LOOK_S = 6  # of video, from the first box that moves
STEP_S = 0.2  # at least, between two pictures that are compared
MIN_MOVE = 0.1  # of a box's side, in that time
WIDTH = 320  # at which pictures are compared
CHANGED_LEVELS = 12
MIN_CHANGED_SHARE = 0.03  # of a box whose vehicle has moved
MIN_BOXES = 10


def picture_warnings(by_frame: Boxes, footage: Footage, drawn_size: Size) -> list[str]:
    """Catch what the numbers cannot show, such as tracks of another video or of another part of it."""
    rate = footage.clips[0].file.frame_rate
    moves = _moving_boxes(by_frame, max(1, round(STEP_S * rate)))
    first_move = next(moves, None)
    if first_move is None:
        return []
    first_frame = first_move[0]
    scale = WIDTH / drawn_size[0]
    size = (WIDTH, max(1, round(drawn_size[1] * scale)))
    from_us = _time_of(first_frame, footage)
    frames = islice(footage.frames(from_us), max(1, round(LOOK_S * rate)))
    pictures = [frame.grey(np.s_[0 : frame.size[1], 0 : frame.size[0]], size) for frame in frames]

    hits = []
    for earlier, later, box in moves:
        if later - first_frame >= len(pictures):
            break
        changed = cv2.absdiff(pictures[earlier - first_frame], pictures[later - first_frame]) > CHANGED_LEVELS
        if changed.any():  # a blank or frozen picture says nothing about the boxes
            hits.append(_share_within(changed, box * scale) >= MIN_CHANGED_SHARE)
    if len(hits) < MIN_BOXES or np.mean(hits) >= 0.5:
        return []
    return [
        f"from frame {first_frame} on, nothing moves in the video where {hits.count(False)} of {len(hits)} "
        "moving boxes are. If they are of this video from its first frame, "
        "check track_picture_size, track_frame_rate and track_format"
    ]


def _moving_boxes(by_frame: Boxes, step: int) -> Iterator[tuple[int, int, Floats]]:
    """Yield two frames that are a step or a little more apart, and the later box of each track that moved."""
    frames = sorted(by_frame)
    earlier = frames[0]
    for later in frames:
        if later - earlier < step:
            continue
        for track in by_frame[earlier].keys() & by_frame[later].keys():
            box = by_frame[later][track]
            distance = np.linalg.norm(boxes.centre(box) - boxes.centre(by_frame[earlier][track]))
            if distance > MIN_MOVE * boxes.area(box) ** 0.5:
                yield earlier, later, box
        earlier = later


def _time_of(frame: int, footage: Footage) -> int:
    """Estimate a time just before a frame, from the files' frame rates."""
    frames_before = frame - 1.5
    for clip in footage.clips:
        interval_us = 1e6 / clip.file.frame_rate
        for start_us, end_us in clip.spans:
            if frames_before * interval_us < end_us - start_us:
                return start_us + round(frames_before * interval_us)
            frames_before -= (end_us - start_us) / interval_us
    return footage.clips[-1].until_us


def _share_within(mask: Image, box: Floats) -> float:
    left, top, right, bottom = np.maximum(box, 0).astype(int).tolist()
    within = mask[top : bottom + 1, left : right + 1]
    return float(within.mean()) if within.size else 0
