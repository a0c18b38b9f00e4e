"""Writes frames as an H.264 file."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from resight.video.frames import Frame

_TIME_BASE = Fraction(1, 90_000)


def write_mp4(path: Path, frames: Iterable[Frame], rate: int, preset: str = "veryfast") -> None:
    """Write frames with their own times, counted from the first. `rate` only guides the encoder."""
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, {"preset": preset, "crf": "23", "threads": "1"})
        origin_us = None
        for frame in frames:
            if origin_us is None:
                origin_us = frame.time_us
                stream.codec_context.time_base = _TIME_BASE
                stream.codec_context.width, stream.codec_context.height = frame.size
            picture = av.VideoFrame.from_ndarray(frame.image, format="bgr24")
            picture.pts = round((frame.time_us - origin_us) / 1e6 / _TIME_BASE)
            picture.time_base = _TIME_BASE
            container.mux(stream.encode(picture))
        container.mux(stream.encode())  # flushes the encoder
