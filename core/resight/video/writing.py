"""Writing frames as an H.264 file."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from resight.video.frames import Frame

_TICK = Fraction(1, 90_000)


def write_mp4(path: Path, frames: Iterable[Frame], rate: int, preset: str = "veryfast") -> None:
    """Each frame keeps its own time; `rate` only guides the encoder."""
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, {"preset": preset, "crf": "23", "threads": "1"})
        origin_us = None
        for frame in frames:
            if origin_us is None:
                origin_us, stream.codec_context.time_base = frame.time_us, _TICK
                stream.codec_context.width, stream.codec_context.height = frame.size
            encoded = av.VideoFrame.from_ndarray(frame.image, format="bgr24")
            encoded.pts, encoded.time_base = round((frame.time_us - origin_us) / 1e6 / _TICK), _TICK
            container.mux(stream.encode(encoded))
        container.mux(stream.encode())
