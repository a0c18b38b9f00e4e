"""Reading a recording's frames, with their times."""

import heapq
import logging
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from resight.arrays import Image
from resight.errors import InputError

log = logging.getLogger(__name__)

# FFmpeg also plays text files and single pictures as video.
_NOT_VIDEO = ("tty", "image2", "bin", "xbin", "idf", "adf", "png_pipe", "jpeg_pipe", "webp_pipe", "bmp_pipe")
_FALLBACK_RATE = 25
_REORDER_DEPTH = 16  # frames; the most that H.264 allows
# Before version 19, PyAV refuses a file whose tags are not UTF-8. From 19 on, it refuses this option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)

Stamped = tuple[float, av.VideoFrame]


class Frame(NamedTuple):
    time_s: float  # since the first frame
    image: Image


class Recording:
    """A video file. Making one checks that it has a readable frame."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as container:
            stream = container.streams.video[0]
            stated = stream.duration * stream.time_base if stream.duration and stream.time_base else None
            self.duration_s = float(stated or (container.duration or 0) / av.time_base)
        self._damaged = False
        first = next(self.frames(), None)
        if first is None:
            raise InputError(f"{path} is not a readable video: no frame of it can be decoded")
        self.height, self.width = first.image.shape[:2]

    def frames(self, *, warn: bool = True) -> Iterator[Frame]:
        """Upright frames, all of the first one's size. Damage is skipped, with a warning at the end."""
        with self._open() as container:
            interval_s = 1 / float(container.streams.video[0].guessed_rate or _FALLBACK_RATE)
            size, origin_s, time_s = None, None, -interval_s
            for stamp_s, frame in _in_order(_unwrapped(self._decode(container), interval_s)):
                size, origin_s = (
                    size or (frame.width, frame.height),
                    stamp_s if origin_s is None else origin_s,
                )
                time_s = max(stamp_s - origin_s, time_s + 1e-3)
                pixels = frame.to_ndarray(format="bgr24", width=size[0], height=size[1])
                yield Frame(time_s, np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90))))
        if warn and size and (self._damaged or time_s + interval_s < self.duration_s - 1):
            log.warning("%s is damaged or cut short; used what is readable, up to %.1f s", self.path, time_s)

    def _decode(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        try:
            for packet in container.demux(container.streams.video[0]):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    self._damaged = True
        except av.FFmpegError:
            self._damaged = True

    def _open(self) -> InputContainer:
        try:
            container: InputContainer = av.open(str(self.path.absolute()), **_LENIENT_TAGS)
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(f"cannot read the video {self.path}: {error.strerror}") from error
        except av.FFmpegError as error:
            raise InputError(f"{self.path} is not a readable video: {error.strerror}") from error
        if not container.streams.video or container.format.name in _NOT_VIDEO:
            container.close()
            raise InputError(f"{self.path} is not a readable video: it has no video stream")
        return container


def _unwrapped(frames: Iterator[av.VideoFrame], interval_s: float) -> Iterator[Stamped]:
    """Timestamps that go on where the file's are missing or start again."""
    offset_s, newest_s = 0.0, None
    for frame in frames:
        following_s = 0.0 if newest_s is None else newest_s + interval_s
        stamp_s = following_s if frame.pts is None else frame.time + offset_s
        if newest_s is not None and stamp_s < newest_s - _REORDER_DEPTH * interval_s:
            offset_s, stamp_s = offset_s + following_s - stamp_s, following_s
        newest_s = stamp_s if newest_s is None else max(newest_s, stamp_s)
        yield stamp_s, frame


def _in_order(frames: Iterator[Stamped]) -> Iterator[Stamped]:
    """B-frames from an AVI come in the right order, but carry each other's timestamps."""
    waiting, stamps_s = deque[av.VideoFrame](), list[float]()
    for stamp_s, frame in frames:
        waiting.append(frame)
        heapq.heappush(stamps_s, stamp_s)
        if len(waiting) > _REORDER_DEPTH:
            yield heapq.heappop(stamps_s), waiting.popleft()
    yield from zip(sorted(stamps_s), waiting, strict=True)
