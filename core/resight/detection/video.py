"""Reading a recording's frames, with their times."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from resight.arrays import Image
from resight.errors import InputError

log = logging.getLogger(__name__)

# FFmpeg also plays text files and single pictures as video.
_NOT_VIDEO = ("tty", "image2", "bin", "xbin", "idf", "adf", "png_pipe", "jpeg_pipe", "webp_pipe", "bmp_pipe")
_FALLBACK_RATE = 25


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
        first = next(self.frames(), None)
        if first is None:
            raise InputError(f"{path} is not a readable video: no frame of it can be decoded")
        self.height, self.width = first.image.shape[:2]

    def frames(self) -> Iterator[Frame]:
        """Upright frames, all of the first one's size. Damage is skipped, with a warning at the end."""
        with self._open() as container:
            interval_s = 1 / float(container.streams.video[0].guessed_rate or _FALLBACK_RATE)
            size, origin_s, time_s, damaged = None, None, -interval_s, False
            for frame in _decode(container):
                if frame is None:
                    damaged = True
                    continue
                size = size or (frame.width, frame.height)
                stamp_s = None if frame.pts is None else frame.time
                if stamp_s is not None and origin_s is not None and stamp_s - origin_s > time_s:
                    time_s = stamp_s - origin_s
                else:  # the first frame, or timestamps that are missing or start again
                    time_s += interval_s
                    origin_s = None if stamp_s is None else stamp_s - time_s
                pixels = frame.to_ndarray(format="bgr24", width=size[0], height=size[1])
                yield Frame(time_s, np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90))))
        if size and (damaged or time_s + interval_s < self.duration_s - 1):
            log.warning("%s is damaged or cut short; used what is readable, up to %.1f s", self.path, time_s)

    def _open(self) -> InputContainer:
        try:
            container = av.open(str(self.path.absolute()), metadata_errors="ignore")
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(f"cannot read the video {self.path}: {error.strerror}") from error
        except av.FFmpegError as error:
            raise InputError(f"{self.path} is not a readable video: {error.strerror}") from error
        if not container.streams.video or container.format.name in _NOT_VIDEO:
            container.close()
            raise InputError(f"{self.path} is not a readable video: it has no video stream")
        return container


def _decode(container: InputContainer) -> Iterator[av.VideoFrame | None]:
    """Frames, with None in place of what cannot be decoded."""
    try:
        for packet in container.demux(container.streams.video[0]):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        yield None
