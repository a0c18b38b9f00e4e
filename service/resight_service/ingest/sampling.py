"""Reads a few seconds of a live camera, for the commands that set one up."""

from collections.abc import Generator
from contextlib import closing
from threading import Event

from resight.common.errors import InputError
from resight.site import Camera
from resight.video.frames import Frame
from resight_service.ingest.packet_queue import DroppedFrames
from resight_service.ingest.stream import LoginRefusedError, Stream, StreamError


def sample_stream(camera: Camera, seconds: float) -> Generator[Frame]:
    """Yield the camera's frames for this long. If it refuses the login, try its address's next spelling."""
    urls = camera.stream_urls()
    for url in urls:
        try:
            yield from _first_frames(url, seconds)
        except StreamError as error:
            if isinstance(error, LoginRefusedError) and url != urls[-1]:
                continue
            raise InputError(str(error)) from None
        return


def _first_frames(url: str, seconds: float) -> Generator[Frame]:
    stream = Stream(url, stop=Event(), dropped=DroppedFrames())
    with closing(stream.frames()) as frames:
        first = next(frames)
        yield first
        for frame in frames:
            if frame.time_us - first.time_us > seconds * 1e6:
                return
            yield frame
