"""Small video files."""

from fractions import Fraction
from itertools import pairwise

import av
import numpy as np

from resight.detection.playback import Recording
from resight.video.frames import Frame
from resight.video.writing import write_mp4


def write_video(path, times_ms, rotation=0, b_frames=0, tags=None, **options):
    """Noise, with a white top left corner."""
    with av.open(str(path), "w", options=options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream("libx264", 10, {"bf": str(b_frames), "b_strategy": "0", "g": "10"})
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.time_base = (
            96,
            64,
            Fraction(1, 10 if b_frames else 1000),
        )
        if rotation:
            stream.set_display_rotation(rotation)
        for time_ms in times_ms:
            image = np.random.default_rng(time_ms).integers(0, 99, (64, 96, 3), np.uint8)
            image[:16, :16] = 255
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def film(path, picture_at, from_s, until_s, rate=10):
    numbers = range(round(from_s * rate), round(until_s * rate))
    write_mp4(path, (Frame(round(n * 1e6 / rate), picture_at(n / rate)) for n in numbers), rate, "ultrafast")
    return path


def cut_losslessly(source, folder, first_frames):
    """As part1.mkv, part2.mkv and so on, with every pixel kept."""
    with av.open(str(source)) as whole:
        given = whole.streams.video[0]
        frames = list(whole.decode(given))
        for number, (start, end) in enumerate(pairwise([*first_frames, len(frames)]), 1):
            with av.open(str(folder / f"part{number}.mkv"), "w") as part:
                stream = part.add_stream("libx264", given.guessed_rate, {"qp": "0", "preset": "ultrafast"})
                stream.codec_context.width, stream.codec_context.height = frames[0].width, frames[0].height
                for index, frame in enumerate(frames[start:end]):
                    frame.pts, frame.time_base = index, 1 / given.guessed_rate
                    part.mux(stream.encode(frame))
                part.mux(stream.encode())


def played(camera):
    segments = Recording(camera).segments()
    return [report for stretch in segments for tick in stretch.ticks() for report in tick.reports]
