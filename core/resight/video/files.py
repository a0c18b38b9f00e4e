"""Reads one video file's frames, with their times."""

import heapq
import logging
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from resight.common.errors import InputError
from resight.video.frames import LENIENT_TAGS, Converter, DecodedFrame, Frame, Packet

log = logging.getLogger(__name__)

# FFmpeg also plays text files and single pictures as video.
_TEXT_FORMATS = ("tty", "bin", "xbin", "idf", "adf")
_PICTURE_FORMATS = ("image2", "png_pipe", "jpeg_pipe", "webp_pipe", "bmp_pipe")
_NOT_VIDEO_FORMATS = _TEXT_FORMATS + _PICTURE_FORMATS
_INDEXED_FORMATS = ("mov", "matroska")  # their timestamps never start again, so seeking in them is exact
_UNTIMED_FORMATS = ("h264", "hevc", "mjpeg", "jpeg_pipe", "m4v")  # they state only a frame rate

_FALLBACK_RATE = 25
_MAX_RATE = 240
_REORDER_DEPTH = 16  # frames; the most that H.264 allows
_MIN_RESTART_US = 2_000_000  # a shorter step back is reordering, where the frame rate has dropped
_DURATION_TOLERANCE_US = 1_000_000


class _TimedPicture(NamedTuple):
    timestamp_us: int
    picture: av.VideoFrame


class VideoFile:
    """One video file, whose times count from its first frame.

    The constructor raises an `InputError` unless a frame can be decoded.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._damaged = False
        with self._open() as container:
            stream = container.streams.video[0]
            tags = {name.lower(): value for name, value in (container.metadata | stream.metadata).items()}
            self.creation_time: str | None = tags.get("creation_time")
            self.untimed = container.format.name in _UNTIMED_FORMATS
            self._indexed = container.format.name.startswith(_INDEXED_FORMATS)
            self._interval_us = round(1e6 / _frame_rate(stream, self.untimed))
            self._stated_duration_us = (
                _to_microseconds(stream.duration, stream.time_base)
                or _parse_duration_tag(tags.get("duration"))
                or container.duration
                or 0
            )
            first = next(self._decode(container, self._packets(container)), None)
            if first is None:
                raise InputError(f"{path} is not a readable video: no frame of it can be decoded")
            self._origin_us = first.timestamp_us
            self.size = DecodedFrame(0, first.picture, Converter()).size
        status = path.stat()
        self.size_bytes = status.st_size
        self.modified_ns = status.st_mtime_ns
        self.duration_us = self._measure_duration_us()

    @property
    def frame_rate(self) -> float:
        return 1e6 / self._interval_us

    @property
    def cut_short(self) -> bool:
        """Whether the file holds less video than it states."""
        return self.duration_us < self._stated_duration_us - _DURATION_TOLERANCE_US

    def frames(self, from_us: int = 0) -> Iterator[Frame]:
        """Yield upright frames. Damaged parts are skipped, with a warning at the end."""
        self._damaged = False
        converter = Converter()
        start_us = self._origin_us + from_us
        with self._open() as container:
            if from_us > 0:
                self._seek(container, start_us)
            packets = _from_keyframe(self._packets(container), start_us)
            for timestamp_us, picture in self._decode(container, packets):
                if timestamp_us >= start_us:
                    yield DecodedFrame(timestamp_us - self._origin_us, picture, converter)
        if self._damaged or self.cut_short:
            log.warning("%s is damaged or cut short; used what is readable", self.path)

    def _measure_duration_us(self) -> int:
        """Find the last packet, because a file's stated duration is often absent, or is that of its sound."""
        last_us = self._last_timestamp_us(seek_to_end=True)
        if last_us is None:
            last_us = self._last_timestamp_us(seek_to_end=False)
        if last_us is None:
            return self._interval_us
        return last_us + self._interval_us - self._origin_us

    def _last_timestamp_us(self, seek_to_end: bool) -> int | None:
        with self._open() as container:
            if seek_to_end:
                self._seek(container, self._origin_us + self._stated_duration_us)
            return max((packet.pts or 0 for packet in self._packets(container)), default=None)

    def _seek(self, container: InputContainer, timestamp_us: int) -> None:
        if self._indexed:
            with suppress(av.FFmpegError):  # the file is then read from its start
                container.seek(timestamp_us)

    def _packets(self, container: InputContainer) -> Iterator[Packet]:
        """Yield packets with `pts` in microseconds. Time goes on where timestamps are missing or restart."""
        max_step_back_us = max(_MIN_RESTART_US, _REORDER_DEPTH * self._interval_us)
        offset_us = 0
        newest_us = None
        try:
            for packet in container.demux(container.streams.video[0]):
                if not packet.size:
                    continue
                expected_us = 0 if newest_us is None else newest_us + self._interval_us
                stated_us = None if self.untimed else _packet_timestamp_us(packet)
                timestamp_us = expected_us if stated_us is None else stated_us + offset_us
                has_restarted = newest_us is not None and timestamp_us < newest_us - max_step_back_us
                if has_restarted:
                    offset_us += expected_us - timestamp_us
                    timestamp_us = expected_us
                if newest_us is None or timestamp_us > newest_us:
                    newest_us = timestamp_us
                packet.pts = timestamp_us
                yield packet
        except av.FFmpegError:
            self._damaged = True

    def _decode(self, container: InputContainer, packets: Iterator[Packet]) -> Iterator[_TimedPicture]:
        """Decode packets, and yield the frames with rising timestamps.

        B-frames from an AVI come in the right order, but carry each other's timestamps. A few frames are
        therefore held back, and each takes the earliest timestamp that is left.
        """
        codec = container.streams.video[0].codec_context
        codec.thread_count = 1  # the cores are shared out among cameras, not among frames
        held_count = _REORDER_DEPTH if codec.has_b_frames and not self._indexed else 0
        pictures: deque[av.VideoFrame] = deque()
        timestamps_us: list[int] = []  # a heap
        for packet in chain(packets, [None]):  # None flushes the decoder
            try:
                for picture in codec.decode(packet):
                    pictures.append(picture)
                    heapq.heappush(timestamps_us, picture.pts or 0)
            except av.FFmpegError:
                self._damaged = True
            if packet is None:
                held_count = 0
            while len(pictures) > held_count:
                yield _TimedPicture(heapq.heappop(timestamps_us), pictures.popleft())

    def _open(self) -> InputContainer:
        try:
            container: InputContainer = av.open(str(self.path.absolute()), **LENIENT_TAGS)
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(f"cannot read the video {self.path}: {error.strerror}") from error
        except av.FFmpegError as error:
            raise InputError(f"{self.path} is not a readable video: {error.strerror}") from error
        streams = container.streams.video
        if not streams or streams[0].codec_context is None or container.format.name in _NOT_VIDEO_FORMATS:
            container.close()
            raise InputError(f"{self.path} is not a readable video: it has no video stream of a known kind")
        return container


def _frame_rate(stream: av.VideoStream, untimed: bool) -> Fraction:
    rate = stream.guessed_rate
    if untimed and stream.codec_context.framerate:
        rate = stream.codec_context.framerate
    if rate and rate <= _MAX_RATE:
        return rate
    # With uneven frame times, FFmpeg's guess is the resolution of the timestamps.
    return stream.average_rate or Fraction(_FALLBACK_RATE)


def _to_microseconds(ticks: int | None, time_base: Fraction | None) -> int | None:
    if ticks is None or not time_base:
        return None
    return round(ticks * 1_000_000 * time_base)


def _packet_timestamp_us(packet: Packet) -> int | None:
    ticks = packet.dts if packet.pts is None else packet.pts
    return _to_microseconds(ticks, packet.time_base)


def _parse_duration_tag(tag: str | None) -> int | None:
    """Return a tag such as 00:10:00.040 in microseconds. Matroska states a stream's length only this way."""
    match = re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d+)?)", tag or "")
    if not match:
        return None
    hours, minutes, seconds = match.groups()
    return round((int(hours) * 3600 + int(minutes) * 60 + float(seconds)) * 1e6)


def _from_keyframe(packets: Iterator[Packet], start_us: int) -> Iterator[Packet]:
    """Skip the packets before the last keyframe that a frame at `start_us` can depend on."""
    since_keyframe: list[Packet] = []
    for packet in packets:
        timestamp_us = packet.pts or 0
        if packet.is_keyframe and timestamp_us <= start_us:
            since_keyframe.clear()
        since_keyframe.append(packet)
        if timestamp_us >= start_us:
            break
    return chain(since_keyframe, packets)
