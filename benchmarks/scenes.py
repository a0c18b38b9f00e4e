"""Passage F1 on simulated roads that are hard for detection, after H.264 compression."""

import argparse
import tempfile
from pathlib import Path

import cv2

from resight.detection.reporter import Reporter
from resight.simulation.scenes import LINE, SCENES, Filming
from resight.site import Camera
from resight.video.files import VideoFile
from resight.video.frames import Frame
from resight.video.writing import write_mp4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print(f"{'Simulated scene':22} found missed false    F1")
    for name, scene in SCENES.items():
        filming, reporter = (
            Filming(scene, arguments.seconds, arguments.seed),
            Reporter(Camera(id="a", line=LINE)),
        )
        frames = (Frame(round(n * 1e6 / scene.frame_rate), one) for n, one in enumerate(filming.pictures()))
        with tempfile.TemporaryDirectory() as folder:
            write_mp4(path := Path(folder) / "scene.mp4", frames, round(scene.frame_rate))
            reports = [
                one for frame in VideoFile(path).frames() for one in reporter.step(frame)
            ] + reporter.finish()
        found, missed, false = filming.count(
            [(one.time_us / 1e6, one.centre[0]) for one in reports if one.centre]
        )
        print(f"{name:22} {found:5} {missed:6} {false:5} {2 * found / (2 * found + missed + false):5.2f}")


if __name__ == "__main__":
    main()
