"""One connection to a live camera. Its frames are timed on arrival, and dropped rather than left to age."""

import errno
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from threading import Condition, Event, Thread

import av
from av.container import InputContainer

from resight.video.frames import LENIENT_TAGS, Converter, Frame, Packet
from resight.video.stream_clock import StreamClock
from resight_service.telemetry.clock import wall_time_us

TIMEOUT_S = 5.0  # to connect, and then for each packet
NO_PICTURE_S = 30.0  # longer than any camera takes between keyframes
SKIP_AFTER_S = 1.0  # a frame that has waited this long is decoded, for those that depend on it, and no more
FLUSH_AFTER_S = 3.0  # at this, all that waits is dropped, up to the next keyframe

_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "200000",  # what is read while probing loses its time of arrival
    "fpsprobesize": "0",
    "protocol_whitelist": "rtsp,rtsps,rtp,http,https,tcp,tls",
}
_UNTIMED = ("mpjpeg", "mjpeg", "jpeg_pipe")  # FFmpeg makes their timestamps up


class StreamError(Exception):
    """Its message never holds the address."""


class LoginRefusedError(StreamError):
    pass


@dataclass
class Dropped:
    """Each count has a thread of its own."""

    undecoded: int = 0
    undetected: int = 0


class Stream:
    def __init__(self, url: str, stop: Event, dropped: Dropped) -> None:
        self._url, self._stop, self._dropped = url, stop, dropped
        self._waiting = deque[tuple[float, Packet]]()  # with the time of arrival
        self._changed, self._closing = Condition(), Event()
        self._ended: StreamError | None = None

    def frames(self) -> Generator[Frame]:
        """Ends when told to stop, and otherwise only with a StreamError."""
        with self._open() as container:
            reader = Thread(target=self._read, args=(container,), daemon=True)
            reader.start()
            try:
                yield from self._decode(container.streams.video[0].codec_context)
            finally:
                self._closing.set()
                reader.join()

    def _open(self) -> InputContainer:
        started = time.monotonic()
        try:
            container: InputContainer = av.open(
                self._url, options=_OPTIONS, timeout=TIMEOUT_S, **LENIENT_TAGS
            )
        except (av.FFmpegError, OSError) as error:
            raise _if_silent(started) or _explained(error) from None
        streams = container.streams.video
        if (
            not streams
            or streams[0].codec_context is None
            or container.format.name not in ("rtsp", *_UNTIMED)
        ):
            container.close()
            raise StreamError("the address gives neither RTSP video nor MJPEG")
        return container

    def _read(self, container: InputContainer) -> None:
        clock, timed, in_step = StreamClock(), container.format.name not in _UNTIMED, True
        ended, now = StreamError("the stream ended"), time.monotonic()
        try:
            for packet in container.demux(container.streams.video[0]):
                if self._closing.is_set() or not packet.size:
                    break
                stamp_us = (
                    round(packet.pts * packet.time_base * 1e6) if timed and packet.pts is not None else None
                )
                packet.pts, now = clock.time_of(stamp_us, wall_time_us()), time.monotonic()
                with self._changed:
                    if self._waiting and now - self._waiting[0][0] > FLUSH_AFTER_S:
                        self._dropped.undecoded += len(self._waiting)
                        self._waiting.clear()
                        in_step = False
                    in_step = in_step or packet.is_keyframe
                    if in_step:
                        self._waiting.append((now, packet))
                        self._changed.notify()
                    else:
                        self._dropped.undecoded += 1
        except (av.FFmpegError, OSError) as error:
            ended = _explained(error)
        finally:
            with self._changed:
                self._ended = _if_silent(now) or ended
                self._changed.notify()

    def _decode(self, codec: av.VideoCodecContext) -> Iterator[Frame]:
        codec.thread_count = 1
        converter, decoded_at = Converter(), time.monotonic()
        while not self._stop.is_set():
            with self._changed:
                if not self._changed.wait_for(lambda: self._waiting or self._ended, 0.2):
                    continue
                if self._ended and not self._waiting:
                    raise self._ended
                arrived_at, packet = self._waiting.popleft()
            pictures = []
            with suppress(av.FFmpegError):  # a damaged packet; the next keyframe mends it
                pictures = codec.decode(packet)
            for picture in pictures:
                decoded_at = time.monotonic()
                if decoded_at - arrived_at > SKIP_AFTER_S:
                    self._dropped.undetected += 1
                elif picture.pts is not None:
                    yield Frame(picture.pts, converter.upright(picture))
            if not pictures and arrived_at - decoded_at > NO_PICTURE_S:
                raise StreamError(f"nothing that it sent for {NO_PICTURE_S:g} s could be decoded")


def _if_silent(since: float) -> StreamError | None:
    """FFmpeg names a time-out by whatever it was reading just then, so the clock must tell."""
    silent = time.monotonic() - since >= 0.95 * TIMEOUT_S
    return StreamError(f"the camera sent nothing for {TIMEOUT_S:g} s") if silent else None


def _explained(error: av.FFmpegError | OSError) -> StreamError:
    """The error's own text holds the address, so only its cause is taken."""
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return LoginRefusedError("the camera refused the user name or password")
    if isinstance(error, av.HTTPNotFoundError):
        return StreamError("the camera has no stream at that path")
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return StreamError("the address gives neither RTSP video nor MJPEG")
    if error.errno == errno.EIO:
        return StreamError("the host is unknown, or it broke the connection off")
    return StreamError(f"the connection failed: {error.strerror}")
