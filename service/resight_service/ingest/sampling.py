"""A short look at a live camera, for the commands that set one up."""

from collections.abc import Generator
from contextlib import closing
from threading import Event

from resight.common.errors import InputError
from resight.site import Camera
from resight.video.frames import Frame
from resight_service.ingest.stream import Dropped, LoginRefusedError, Stream, StreamError


def sample_stream(camera: Camera, seconds: float) -> Generator[Frame]:
    urls = camera.stream_urls()
    for url in urls:
        try:
            with closing(Stream(url, Event(), Dropped()).frames()) as frames:
                first = next(frames)
                yield first
                for frame in frames:
                    if frame.time_us - first.time_us > seconds * 1e6:
                        return
                    yield frame
        except StreamError as error:
            if not isinstance(error, LoginRefusedError) or url == urls[-1]:
                raise InputError(str(error)) from None
