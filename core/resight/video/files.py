"""Reading one video file's frames, with their times."""

import heapq
import logging
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from resight.common.errors import InputError
from resight.video.frames import LENIENT_TAGS, Converter, Frame, Packet

log = logging.getLogger(__name__)

# FFmpeg also plays text files and single pictures as video.
_NOT_VIDEO = ("tty", "image2", "bin", "xbin", "idf", "adf", "png_pipe", "jpeg_pipe", "webp_pipe", "bmp_pipe")
_INDEXED = ("mov", "matroska")  # their timestamps never start again, so seeking in them is exact
_FALLBACK_RATE, _MAX_RATE = 25, 240
_REORDER_DEPTH = 16  # frames; the most that H.264 allows
_MIN_RESTART_US = 2_000_000  # a shorter step back is reordering, where the frame rate has dropped
_RAW = ("h264", "hevc", "mjpeg", "jpeg_pipe", "m4v")

Stamped = tuple[int, av.VideoFrame]


class VideoFile:
    """Making one checks that it has a readable frame. Times count from that frame."""

    def __init__(self, path: Path) -> None:
        self.path, self._damaged = path, False
        with self._open() as container:
            stream = container.streams.video[0]
            self.untimed = container.format.name in _RAW  # its frames have no times, only a stated rate
            rate = (self.untimed and stream.codec_context.framerate) or stream.guessed_rate
            if not rate or rate > _MAX_RATE:  # jitter makes it guess the timestamps' resolution
                rate = stream.average_rate or Fraction(_FALLBACK_RATE)
            self._interval_us = round(1e6 / rate)
            self._indexed = container.format.name.startswith(_INDEXED)
            tags = {name.lower(): value for name, value in (container.metadata | stream.metadata).items()}
            own_us = _microseconds(stream.duration, stream.time_base) or _tagged_duration_us(
                tags.get("duration")
            )
            self._stated_us = own_us or container.duration or 0
            self.creation_time: str | None = tags.get("creation_time")
            if not (first := next(self._decode(container, self._packets(container)), None)):
                raise InputError(f"{path} is not a readable video: no frame of it can be decoded")
            self._origin_us, self.size = first[0], Frame(0, Converter().upright(first[1])).size
        self.size_bytes, self.modified_ns = path.stat().st_size, path.stat().st_mtime_ns
        self.duration_us = self._measure()

    @property
    def frame_rate(self) -> float:
        return 1e6 / self._interval_us

    @property
    def cut_short(self) -> bool:
        return self.duration_us < self._stated_us - 1_000_000

    def frames(self, from_us: int = 0) -> Iterator[Frame]:
        """Upright frames. Damage is skipped, with a warning at the end."""
        self._damaged, converter, start_us = False, Converter(), self._origin_us + from_us
        with self._open() as container:
            if from_us > 0:
                self._seek(container, start_us)
            for stamp_us, decoded in self._decode(
                container, _from_keyframe(self._packets(container), start_us)
            ):
                if stamp_us >= start_us:
                    yield Frame(stamp_us - self._origin_us, converter.upright(decoded))
        if self._damaged or self.cut_short:
            log.warning("%s is damaged or cut short; used what is readable", self.path)

    def _measure(self) -> int:
        """By its packets, as what a file states is often absent, or is the sound's length."""
        for near_the_end in (True, False):
            with self._open() as container:
                if near_the_end:
                    self._seek(container, self._origin_us + self._stated_us)
                last_us = max((packet.pts or 0 for packet in self._packets(container)), default=None)
            if last_us is not None:
                return last_us + self._interval_us - self._origin_us
        return self._interval_us

    def _seek(self, container: InputContainer, stamp_us: int) -> None:
        if self._indexed:
            with suppress(av.FFmpegError):  # then it is read from the start
                container.seek(stamp_us)

    def _packets(self, container: InputContainer) -> Iterator[Packet]:
        """With `pts` in microseconds, which go on where the file's are missing or start again."""
        offset_us, newest_us = 0, None
        try:
            for packet in container.demux(container.streams.video[0]):
                if not packet.size:
                    continue
                following_us = 0 if newest_us is None else newest_us + self._interval_us
                own_us = _microseconds(packet.dts if packet.pts is None else packet.pts, packet.time_base)
                stamp_us = following_us if own_us is None or self.untimed else own_us + offset_us
                if newest_us is not None and stamp_us < newest_us - max(
                    _MIN_RESTART_US, _REORDER_DEPTH * self._interval_us
                ):
                    offset_us, stamp_us = offset_us + following_us - stamp_us, following_us
                newest_us = stamp_us if newest_us is None else max(newest_us, stamp_us)
                packet.pts = stamp_us
                yield packet
        except av.FFmpegError:
            self._damaged = True

    def _decode(self, container: InputContainer, packets: Iterator[Packet]) -> Iterator[Stamped]:
        """B-frames from an AVI come in the right order, but carry each other's timestamps."""
        codec = container.streams.video[0].codec_context
        codec.thread_count = 1  # cameras, not frames, share the cores
        waiting, stamps_us = deque[av.VideoFrame](), list[int]()
        depth = _REORDER_DEPTH if codec.has_b_frames and not self._indexed else 0
        for packet in chain(packets, [None]):
            try:
                for decoded in codec.decode(packet):
                    waiting.append(decoded)
                    heapq.heappush(stamps_us, decoded.pts or 0)
            except av.FFmpegError:
                self._damaged = True
            while len(waiting) > (0 if packet is None else depth):
                yield heapq.heappop(stamps_us), waiting.popleft()

    def _open(self) -> InputContainer:
        try:
            container: InputContainer = av.open(str(self.path.absolute()), **LENIENT_TAGS)
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(f"cannot read the video {self.path}: {error.strerror}") from error
        except av.FFmpegError as error:
            raise InputError(f"{self.path} is not a readable video: {error.strerror}") from error
        streams = container.streams.video
        if not streams or streams[0].codec_context is None or container.format.name in _NOT_VIDEO:
            container.close()
            raise InputError(f"{self.path} is not a readable video: it has no video stream of a known kind")
        return container


def _microseconds(ticks: int | None, time_base: Fraction | None) -> int | None:
    return None if ticks is None or not time_base else round(ticks * 1_000_000 * time_base)


def _tagged_duration_us(tag: str | None) -> int | None:
    """Matroska states a stream's own length only so."""
    found = re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d+)?)", tag or "")
    return round((int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3])) * 1e6) if found else None


def _from_keyframe(packets: Iterator[Packet], stamp_us: int) -> Iterator[Packet]:
    """All from the last keyframe that a frame at that time can depend on."""
    held = list[Packet]()
    for packet in packets:
        if packet.is_keyframe and (packet.pts or 0) <= stamp_us:
            held.clear()
        held.append(packet)
        if (packet.pts or 0) >= stamp_us:
            break
    return chain(held, packets)
