"""Reads and decodes one connection to a live camera.

Frames get their times as they arrive. If the caller falls behind, frames are dropped so that it catches up.
"""

import errno
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from threading import Event, Thread

import av
from av.container import InputContainer

from resight.video.frames import LENIENT_TAGS, Converter, DecodedFrame, Frame, Packet
from resight.video.stream_clock import StreamClock
from resight_service.ingest.logins import describe_refusal
from resight_service.ingest.packet_queue import DroppedFrames, PacketQueue
from resight_service.telemetry.clock import wall_time_us

TIMEOUT_S = 5.0  # to connect, and then for each packet
NO_PICTURE_S = 30.0  # longer than any camera takes between keyframes
SKIP_AFTER_S = 1.0  # an older frame skips detection. It is still decoded, as later frames depend on it.
STOP_CHECK_INTERVAL_S = 0.2

_TIMED_OUT_AFTER_S = 0.95 * TIMEOUT_S  # the time-out is measured apart from our clock, so allow a margin
_FFMPEG_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "200000",  # what is read while probing loses its time of arrival
    "fpsprobesize": "0",
    "protocol_whitelist": "rtsp,rtsps,rtp,http,https,tcp,tls",
}
_MJPEG_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe")
_NOT_VIDEO = "the address gives neither RTSP video nor MJPEG"


class StreamError(Exception):
    """A failure of a camera's connection. The message never has the address, which may hold a password."""


class LoginRefusedError(StreamError):
    """A camera's refusal of the user name or password."""


class _UnreadableError(StreamError):
    """FFmpeg's failure to make sense of what a camera sends."""


class Stream:
    """One connection to a live camera. A thread reads its packets, and the caller's thread decodes them."""

    def __init__(self, url: str, stop: Event, dropped: DroppedFrames) -> None:
        self._url = url
        self._stop = stop
        self._dropped = dropped
        self._queue = PacketQueue(dropped)
        self._closing = Event()

    def frames(self) -> Generator[Frame]:
        """Connect, and yield frames until `stop` is set. Any other ending raises StreamError."""
        has_frames = False
        try:
            with closing(self._frames_as(None)) as frames:
                for frame in frames:
                    has_frames = True
                    yield frame
        except _UnreadableError:
            if has_frames or not self._url.startswith("http"):
                raise
            yield from self._bare_jpegs()

    def _bare_jpegs(self) -> Generator[Frame]:
        """Pick the JPEGs out of a reply, and ignore what stands between them.

        FFmpeg refuses the parts of an MJPEG stream unless each is headed exactly "image/jpeg".
        """
        has_frames = False
        try:
            with closing(self._frames_as("mjpeg")) as frames:
                for frame in frames:
                    has_frames = True
                    yield frame
        except StreamError:
            if has_frames:
                raise
            raise StreamError(_NOT_VIDEO) from None

    def _frames_as(self, container_format: str | None) -> Generator[Frame]:
        self._queue = PacketQueue(self._dropped)
        self._closing.clear()
        with self._open(container_format) as container:
            reader = Thread(target=self._read, args=(container,), daemon=True)
            reader.start()
            try:
                yield from self._decode(container.streams.video[0].codec_context)
            finally:
                self._closing.set()
                reader.join()

    def _open(self, container_format: str | None) -> InputContainer:
        started_at = time.monotonic()
        try:
            container: InputContainer = av.open(
                self._url, format=container_format, options=_FFMPEG_OPTIONS, timeout=TIMEOUT_S, **LENIENT_TAGS
            )
        except av.HTTPUnauthorizedError:
            raise LoginRefusedError(describe_refusal(self._url, TIMEOUT_S)) from None
        except (av.FFmpegError, OSError) as error:
            raise _timeout_error(started_at) or _to_stream_error(error) from None
        videos = container.streams.video
        has_video = bool(videos) and videos[0].codec_context is not None
        if not has_video or container.format.name not in ("rtsp", *_MJPEG_FORMATS):
            container.close()
            raise StreamError(_NOT_VIDEO)
        return container

    def _read(self, container: InputContainer) -> None:
        """Queue each packet, with its timestamp replaced by the time of day in microseconds."""
        clock = StreamClock()
        has_timestamps = container.format.name not in _MJPEG_FORMATS  # FFmpeg makes up those of MJPEG
        ending = StreamError("the stream ended")
        last_arrived_at = time.monotonic()
        try:
            for packet in container.demux(container.streams.video[0]):
                if self._closing.is_set() or not packet.size:
                    break
                last_arrived_at = time.monotonic()
                stamp_us = None
                if has_timestamps and packet.pts is not None:
                    stamp_us = round(packet.pts * packet.time_base * 1e6)
                packet.pts = clock.time_of(stamp_us, wall_time_us())
                self._queue.put(packet, last_arrived_at)
        except (av.FFmpegError, OSError) as error:
            ending = _to_stream_error(error)
        finally:
            self._queue.end_with(_timeout_error(last_arrived_at) or ending)

    def _decode(self, codec: av.VideoCodecContext) -> Iterator[Frame]:
        codec.thread_count = 1
        converter = Converter()
        last_decoded_at = time.monotonic()
        while not self._stop.is_set():
            queued = self._queue.get(STOP_CHECK_INTERVAL_S)
            if queued is None:
                continue
            pictures = _decode_packet(codec, queued.packet)
            if not pictures and queued.arrived_at - last_decoded_at > NO_PICTURE_S:
                raise StreamError(f"nothing that it sent for {NO_PICTURE_S:g} s could be decoded")
            for picture in pictures:
                last_decoded_at = time.monotonic()
                if last_decoded_at - queued.arrived_at > SKIP_AFTER_S:
                    self._dropped.undetected += 1
                elif picture.pts is not None:
                    yield DecodedFrame(picture.pts, picture, converter)


def _decode_packet(codec: av.VideoCodecContext, packet: Packet) -> list[av.VideoFrame]:
    try:
        return codec.decode(packet)
    except av.FFmpegError:  # a damaged packet; decoding recovers at the next keyframe
        return []


def _timeout_error(silent_since: float) -> StreamError | None:
    """Return an error if the camera has been silent for the whole time-out.

    FFmpeg's own error depends on what it was reading at that moment, so only the clock reveals a time-out.
    """
    if time.monotonic() - silent_since >= _TIMED_OUT_AFTER_S:
        return StreamError(f"the camera sent nothing for {TIMEOUT_S:g} s")
    return None


def _to_stream_error(error: av.FFmpegError | OSError) -> StreamError:
    """Describe the error's cause without its own text, which holds the address."""
    if isinstance(error, av.HTTPUnauthorizedError):
        return LoginRefusedError("the camera refused the user name or password")
    if isinstance(error, av.HTTPForbiddenError):
        return LoginRefusedError(
            "the camera refused the user name or password, "
            "or that account is locked or may not view this stream"
        )
    if isinstance(error, av.HTTPNotFoundError):
        return StreamError("the camera has no stream at that path")
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return _UnreadableError(_NOT_VIDEO)
    if error.errno == errno.EIO:
        return StreamError("the host is unknown, or it broke the connection off")
    return StreamError(f"the connection failed: {error.strerror}")
