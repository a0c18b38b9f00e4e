"""Writes and plays small video files."""

from fractions import Fraction
from itertools import pairwise

import av
import numpy as np

from resight.detection.playback import Recording
from resight.video.frames import Frame
from resight.video.writing import write_mp4


def write_video(path, times_ms, rotation=0, b_frames=0, tags=None, **options):
    """Write 96x64 frames of noise with a white top left corner. `options` go to the container."""
    with av.open(str(path), "w", options=options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream("libx264", 10, {"bf": str(b_frames), "b_strategy": "0", "g": "10"})
        stream.codec_context.width = 96
        stream.codec_context.height = 64
        stream.codec_context.time_base = Fraction(1, 10 if b_frames else 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for time_ms in times_ms:
            image = np.random.default_rng(time_ms).integers(0, 99, (64, 96, 3), np.uint8)
            image[:16, :16] = 255
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts = time_ms
            frame.time_base = Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def film(path, picture_at, from_s, until_s, rate=10):
    """Write the pictures that `picture_at(time_s)` draws for a period as an MP4 file."""
    numbers = range(round(from_s * rate), round(until_s * rate))
    frames = (Frame(round(number * 1e6 / rate), picture_at(number / rate)) for number in numbers)
    write_mp4(path, frames, rate, preset="ultrafast")
    return path


def cut_losslessly(source, folder, first_frames):
    """Cut a video into part1.mkv, part2.mkv and so on, with every pixel kept."""
    with av.open(str(source)) as container:
        stream = container.streams.video[0]
        frames = list(container.decode(stream))
        for number, (start, end) in enumerate(pairwise([*first_frames, len(frames)]), 1):
            _write_losslessly(folder / f"part{number}.mkv", frames[start:end], stream.guessed_rate)


def _write_losslessly(path, frames, rate):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"qp": "0", "preset": "ultrafast"})
        stream.codec_context.width = frames[0].width
        stream.codec_context.height = frames[0].height
        for index, frame in enumerate(frames):
            frame.pts = index
            frame.time_base = 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def played(camera):
    """Return all the reports of a camera's recording."""
    reports = []
    for segment in Recording(camera).segments():
        for tick in segment.ticks():
            reports += tick.reports
    return reports


def restamp(source, path, shift_s):
    """Copy a video that has no B-frames, with each frame's timestamp shifted by `shift_s(number)`."""
    with av.open(str(source)) as container, av.open(str(path), "w") as copy:
        stream = copy.add_stream_from_template(container.streams.video[0])
        packets = [packet for packet in container.demux(video=0) if packet.size]
        for number, packet in enumerate(packets):
            # A frame is decoded before those after it, however late it claims to be shown.
            least_shift_s = min(shift_s(later) for later in range(number, len(packets)))
            packet.dts = packet.pts + round(least_shift_s / packet.time_base)
            packet.pts += round(shift_s(number) / packet.time_base)
            packet.stream = stream
            copy.mux(packet)
    return path
