"""Measures how many 720p, 15 fps H.264 cameras one core carries, compared with decoding alone."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import av
import cv2
import numpy as np

from resight.detection.health.monitor import PictureMonitor
from resight.detection.motion.flashes import Flashes
from resight.detection.motion.streaks import Streaks
from resight.detection.reporter import Reporter
from resight.detection.spoiled_frames import SpoiledFrames
from resight.site import Camera
from resight.video.files import VideoFile

WIDTH = 1280
HEIGHT = 720
RATE = 15
BITS_PER_S = 2_000_000
FRAME_COUNT = 40 * RATE
ROUNDS = 3
LINE_ROW = 0.6 * HEIGHT
NOISE_STEP = 37  # rows by which each frame's window of the noise moves on
WARM_UP_US = 5_200_000  # a little longer than detection takes to learn the background
CHECKS = (
    (PictureMonitor, "step"),
    (SpoiledFrames, "step"),
    (Streaks, "learn"),
    (Streaks, "remove"),
    (Flashes, "learn"),
    (Flashes, "remove"),
)


def write_as_camera(source: Path, skip_s: float, target: Path, frame_count: int = FRAME_COUNT) -> None:
    """Re-encode a video as a camera would send it: enlarged, with sensor noise, and with no B-frames."""
    noise = np.random.default_rng(0).integers(0, 5, (2 * HEIGHT, WIDTH, 3), np.uint8)
    written = 0
    with av.open(str(target), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "bf": "0", "g": str(2 * RATE)})
        stream.codec_context.width = WIDTH
        stream.codec_context.height = HEIGHT
        stream.codec_context.bit_rate = BITS_PER_S
        for frame in VideoFile(source).frames(round(skip_s * 1e6)):
            # Each frame is dropped or repeated as the new rate needs.
            while written < frame_count and written / RATE <= frame.time_us / 1e6 - skip_s:
                noise_row = written * NOISE_STEP % HEIGHT
                enlarged = cv2.resize(frame.image, (WIDTH, HEIGHT))
                noisy = np.asarray(cv2.add(enlarged, noise[noise_row : noise_row + HEIGHT]), np.uint8)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, format="bgr24")))
                written += 1
            if written == frame_count:
                break
        container.mux(stream.encode())


def time_decoding(path: Path) -> float:
    """Return the processor seconds that decoding takes for each frame."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        start_s = time.process_time()
        frame_count = sum(1 for _ in container.decode(video=0))
    return (time.process_time() - start_s) / frame_count


def time_detection(
    path: Path, smallest_vehicle: float | None = None, after_warm_up: Callable[[], None] = lambda: None
) -> float:
    """Return the processor seconds that decoding and detection in the whole picture take for each frame.

    Learning the background is done only once, and is left out.
    """
    line = ((0, LINE_ROW), (WIDTH, LINE_ROW))
    reporter = Reporter(Camera(id="road", smallest_vehicle=smallest_vehicle, line=line))
    times_s: list[float] = []
    for frame in VideoFile(path).frames():
        reporter.step(frame)
        if frame.time_us > WARM_UP_US:
            if not times_s:
                after_warm_up()
            times_s.append(time.process_time())
    return (times_s[-1] - times_s[0]) / (len(times_s) - 1)


def share_of_checks(path: Path) -> float:
    """Return the share of the time for decoding and detection that goes to the checks on the picture."""
    spent_s: list[float] = []

    def timed(method: Callable[..., object]) -> Callable[..., object]:
        def run(*arguments: object) -> object:
            start_s = time.process_time()
            result = method(*arguments)
            spent_s.append(time.process_time() - start_s)
            return result

        return run

    with ExitStack() as patches:
        for owner, name in CHECKS:
            patches.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        frame_s = time_detection(path, after_warm_up=spent_s.clear)
    return sum(spent_s) / (frame_s * (FRAME_COUNT - WARM_UP_US / 1e6 * RATE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="any video of traffic")
    parser.add_argument("--skip", type=float, default=0, help="seconds of it")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    measurements: dict[str, Callable[[Path], float]] = {
        "decoding alone": time_decoding,
        "and detection": time_detection,
        "of 5% or larger": partial(time_detection, smallest_vehicle=0.05),
    }
    results_s: dict[str, list[float]] = {name: [] for name in measurements}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "720p.mp4"
        write_as_camera(arguments.video, arguments.skip, path)
        for _ in range(ROUNDS):
            for name, measure in measurements.items():
                results_s[name].append(measure(path))
        checks_share = share_of_checks(path)
    decoding_s = statistics.median(results_s["decoding alone"])
    for name, times_s in results_s.items():
        frame_s = statistics.median(times_s)
        cameras = 1 / frame_s / RATE
        ratio = frame_s / decoding_s
        print(
            f"{name:18} {frame_s * 1000:5.2f} ms a frame, {ratio:4.2f} times decoding, {cameras:4.1f} cameras"
        )
    print(f"The checks on the picture take {checks_share:.1%} of the time for decoding and detection")


if __name__ == "__main__":
    main()
