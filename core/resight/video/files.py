"""Reads one video file's frames, with their times."""

import heapq
import logging
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from resight.common.errors import InputError
from resight.common.spans import Span
from resight.video.frames import LENIENT_TAGS, Converter, DecodedFrame, Frame, Packet
from resight.video.timeline import REORDER_DEPTH, Timeline, Timing, stated_time_us, to_microseconds

log = logging.getLogger(__name__)

STILL_PICTURE = "still_picture"  # an error code

# FFmpeg also plays text files and single pictures as video.
_TEXT_FORMATS = ("tty", "bin", "xbin", "idf", "adf")
_PICTURE_BRANDS = ("heic", "heix", "mif1", "avif")  # of pictures that are stored as MP4 is
_INDEXED_FORMATS = ("mov", "matroska")  # their timestamps never start again, so seeking in them is exact
_UNTIMED_FORMATS = ("h264", "hevc", "mjpeg", "mpjpeg", "jpeg_pipe", "m4v")  # at most they state a frame rate
_ENDLESS_FORMATS = ("mpegts", "mpeg", *_UNTIMED_FORMATS)  # they state no length, so FFmpeg estimates one

_FALLBACK_RATE = 25
_MAX_RATE = 240
_DURATION_TOLERANCE_US = 1_000_000
_PROBED_PACKETS = 100  # by which one of several video streams is chosen
_MIN_STREAM_SHARE = 0.1  # of the busiest stream's packets; one with fewer is a cover or thumbnails


class _TimedPicture(NamedTuple):
    timestamp_us: int
    picture: av.VideoFrame


class VideoFile:
    """One video file, whose times count from its first frame. A `frame_rate` overrules its timestamps.

    The constructor raises an `InputError` unless a frame can be decoded.
    """

    def __init__(self, path: Path, frame_rate: float | None = None) -> None:
        self.path = path
        self.leaps: list[Span] = []  # the times within it that have no frames
        self._damaged = False
        with self._open() as container:
            self._stream_index = self._choose_stream(container)
        with self._open() as container:
            stream = container.streams.video[self._stream_index]
            tags = {name.lower(): value for name, value in (container.metadata | stream.metadata).items()}
            self.creation_time: str | None = tags.get("creation_time")
            self._format = container.format.name
            self.untimed = self._format in _UNTIMED_FORMATS and not frame_rate
            self.rate_is_guessed = self.untimed and not stream.codec_context.framerate
            self._timing = Timing(
                interval_us=1e6 / (frame_rate or _frame_rate(stream, self.untimed)),
                is_reordered=stream.codec_context.has_b_frames,
                counts_frames=self.untimed or bool(frame_rate),
            )
            self._is_in_order = self._format.startswith(_INDEXED_FORMATS) and not frame_rate
            self._can_seek = self._is_in_order
            self._stated_duration_us = (
                to_microseconds(stream.duration, stream.time_base)
                or _parse_duration_tag(tags.get("duration"))
                or container.duration
                or 0
            )
            first = next(self._decode(stream, Timeline(self._timing).timed(self._packets(container))), None)
            if first is None:
                raise InputError(f"{path} is not a readable video: no frame of it can be decoded")
            self._origin_us = first.timestamp_us
            self.size = DecodedFrame(0, first.picture, Converter()).size
        status = path.stat()
        self.size_bytes = status.st_size
        self.modified_ns = status.st_mtime_ns
        self.duration_us = self._measure_by_index() or self._measure_by_reading()
        self.cut_short = self._is_cut_short()  # whether it holds less video than it states

    @property
    def frame_rate(self) -> float:
        return 1e6 / self._timing.interval_us

    def close_leaps(self) -> None:
        """Take the leaps in the timestamps for errors, so that the frames after each follow at once."""
        self._timing = self._timing._replace(closes_leaps=True)
        self.duration_us = self._measure_by_reading()

    def frames(self, from_us: int = 0) -> Iterator[Frame]:
        """Yield upright frames. Damaged parts are skipped, with a warning at the end."""
        self._damaged = False
        converter = Converter()
        start_us = self._origin_us + from_us
        seeks = from_us > 0 and self._can_seek
        timeline = Timeline(self._timing, is_from_start=not seeks)
        with self._open() as container:
            stream = container.streams.video[self._stream_index]
            if seeks:
                _seek(container, stream, start_us)
            packets = _from_keyframe(timeline.timed(self._packets(container)), start_us)
            for timestamp_us, picture in self._decode(stream, packets):
                if timestamp_us >= start_us:
                    yield DecodedFrame(timestamp_us - self._origin_us, picture, converter)
        if self._damaged or self.cut_short:
            log.warning("%s is damaged or cut short; used what is readable", self.path)
        if timeline.leaps and not self.leaps:  # the index did not show it
            log.warning("%s: its timestamps leap, and later frames are timed by them", self.path)

    def _measure_by_index(self) -> int | None:
        """Find the last packet without reading the rest, unless anything speaks against the timestamps.

        A file's stated duration will not do, as it is often absent, or is that of its sound.
        """
        if not self._can_seek:
            return None
        timeline = Timeline(self._timing, is_from_start=False)
        with self._open() as container:
            stream = container.streams.video[self._stream_index]
            _seek(container, stream, self._origin_us + self._stated_duration_us)
            duration_us = self._duration_us(container, timeline)
            steps = np.diff([entry.timestamp for entry in stream.index_entries])
            steps_us = steps * float(stream.time_base or 0) * 1e6
        has_leap = len(steps_us) and steps_us.max() > np.median(steps_us) + self._timing.leap_us
        is_too_short = duration_us < self._stated_duration_us - self._timing.leap_us
        is_doubtful = has_leap or len(steps_us) < 2 or timeline.leaps or timeline.has_moved_times
        return None if is_doubtful or is_too_short else duration_us

    def _measure_by_reading(self) -> int:
        timeline = Timeline(self._timing)
        with self._open() as container:
            duration_us = self._duration_us(container, timeline)
        self.leaps = [
            (start_us - self._origin_us, end_us - self._origin_us) for start_us, end_us in timeline.leaps
        ]
        if timeline.has_moved_times:
            self._can_seek = False
        return max(duration_us, round(self._timing.interval_us))

    def _duration_us(self, container: InputContainer, timeline: Timeline) -> int:
        last_us = max((packet.pts or 0 for packet in timeline.timed(self._packets(container))), default=None)
        return 0 if last_us is None else last_us + round(self._timing.interval_us) - self._origin_us

    def _is_cut_short(self) -> bool:
        """Whether no stream, of video or of sound, reaches the end that the file states."""
        needed_us = self._stated_duration_us - _DURATION_TOLERANCE_US
        if self._format in _ENDLESS_FORMATS or self.duration_us >= needed_us:
            return False
        if not self._format.startswith("matroska"):  # whose length counts from 0, wherever its frames begin
            needed_us += self._origin_us
        with self._open() as container, suppress(av.FFmpegError):
            for packet in container.demux():
                length_us = to_microseconds(packet.duration, packet.time_base) or 0
                if packet.size and (stated_time_us(packet) or 0) + length_us >= needed_us:  # type: ignore[arg-type]
                    return False
        return True

    def _packets(self, container: InputContainer) -> Iterator[Packet]:
        try:
            for packet in container.demux(container.streams.video[self._stream_index]):
                if packet.size:
                    yield packet
        except av.FFmpegError:
            self._damaged = True

    def _decode(self, stream: av.VideoStream, packets: Iterator[Packet]) -> Iterator[_TimedPicture]:
        """Decode packets, and yield the frames with rising timestamps.

        B-frames from an AVI come in the right order, but carry each other's timestamps. A few frames are
        therefore held back, and each takes the earliest timestamp that is left.
        """
        codec = stream.codec_context
        codec.thread_count = 1  # the cores are shared out among cameras, not among frames
        held_count = 0
        if codec.has_b_frames:  # even in order, a slightly stray timestamp passes for reordering
            held_count = 1 if self._is_in_order else REORDER_DEPTH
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
        return container

    def _choose_stream(self, container: InputContainer) -> int:
        """Return the position, among the video streams, of the first that is a moving picture."""
        name = container.format.name
        is_picture = name == "image2" or name.endswith("_pipe")
        # Raw MJPEG is a run of JPEGs, and so is a photo with its thumbnails.
        is_mjpeg = name == "jpeg_pipe" and self.path.suffix.lower() in (".mjpeg", ".mjpg")
        if (is_picture and not is_mjpeg) or container.metadata.get("major_brand") in _PICTURE_BRANDS:
            raise InputError(f"{self.path} is not a readable video: it is a still picture", STILL_PICTURE)
        streams = [stream for stream in container.streams.video if stream.codec_context is not None]
        if not streams or name in _TEXT_FORMATS:
            raise InputError(f"{self.path} is not a readable video: it has no video stream of a known kind")
        counts = Counter[int]()
        if len(streams) > 1:
            with suppress(av.FFmpegError):
                packets = islice(container.demux(*streams), _PROBED_PACKETS)
                counts.update(packet.stream.index for packet in packets if packet.size)
        most = max(counts.values(), default=0)
        busy = (stream for stream in streams if counts[stream.index] > max(1, _MIN_STREAM_SHARE * most))
        return list(container.streams.video).index(next(busy, streams[0]))


def _seek(container: InputContainer, stream: av.VideoStream, timestamp_us: int) -> None:
    with suppress(av.FFmpegError):  # the file is then read from its start
        container.seek(int(Fraction(timestamp_us, 1_000_000) / (stream.time_base or 1)), stream=stream)


def _frame_rate(stream: av.VideoStream, untimed: bool) -> Fraction:
    rate = stream.guessed_rate
    if untimed:
        rate = stream.codec_context.framerate or Fraction(_FALLBACK_RATE)
    if rate and rate <= _MAX_RATE:
        return rate
    # With uneven frame times, FFmpeg's guess is the resolution of the timestamps.
    return stream.average_rate or Fraction(_FALLBACK_RATE)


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
