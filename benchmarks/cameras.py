"""How many 720p, 15 fps H.264 cameras one core carries, beside decoding alone."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

from resight.detection.reporter import Reporter
from resight.site import Camera
from resight.video.files import VideoFile

SIZE, RATE, BITS_PER_S, SECONDS, ROUNDS = (1280, 720), 15, 2_000_000, 40, 3
WARM_UP_US = 5_200_000  # a little longer than detection takes to learn the background


def as_a_camera_sends(source: Path, skip_s: float, target: Path) -> None:
    """Enlarged, with a sensor's noise, in High profile with no B-frames."""
    noise, count = np.random.default_rng(0).integers(0, 5, (2 * SIZE[1], SIZE[0], 3), np.uint8), 0
    with av.open(str(target), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "bf": "0", "g": str(2 * RATE)})
        stream.codec_context.width, stream.codec_context.height = SIZE
        stream.codec_context.bit_rate = BITS_PER_S
        for time_us, image in VideoFile(source).frames(round(skip_s * 1e6)):
            while count < SECONDS * RATE and count / RATE <= time_us / 1e6 - skip_s:
                row, count = count * 37 % SIZE[1], count + 1
                picture = cv2.add(cv2.resize(image, SIZE), noise[row : row + SIZE[1]])
                container.mux(
                    stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture, np.uint8), format="bgr24"))
                )
        container.mux(stream.encode())


def decode(path: Path) -> float:
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        start = time.process_time()
        count = sum(1 for _ in container.decode(video=0))
    return (time.process_time() - start) / count


def detect(path: Path, smallest_vehicle: float | None = None) -> float:
    """The whole picture is the zone. The opening, which is done once, is left out."""
    reporter, times = (
        Reporter(
            Camera(
                id="road",
                smallest_vehicle=smallest_vehicle,
                line=((0, 0.6 * SIZE[1]), (SIZE[0], 0.6 * SIZE[1])),
            )
        ),
        [],
    )
    for frame in VideoFile(path).frames():
        reporter.step(frame)
        if frame.time_us > WARM_UP_US:
            times.append(time.process_time())
    return (times[-1] - times[0]) / (len(times) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="any video of traffic")
    parser.add_argument("--skip", type=float, default=0, help="seconds of it")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    work: dict[str, Callable[[Path], float]] = {
        "decoding alone": decode,
        "and detection": detect,
        "of 5% or larger": partial(detect, smallest_vehicle=0.05),
    }
    with tempfile.TemporaryDirectory() as folder:
        as_a_camera_sends(arguments.video, arguments.skip, path := Path(folder) / "720p.mp4")
        rounds = [[run(path) for run in work.values()] for _ in range(ROUNDS)]
    medians_s = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, frame_s in zip(work, medians_s, strict=True):
        cameras, ratio = 1 / frame_s / RATE, frame_s / medians_s[0]
        print(
            f"{name:18} {frame_s * 1000:5.2f} ms a frame, {ratio:4.2f} times decoding, {cameras:4.1f} cameras"
        )


if __name__ == "__main__":
    main()
