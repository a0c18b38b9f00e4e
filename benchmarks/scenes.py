"""Measures the F1 of crossings on simulated roads that are hard for detection, after H.264 compression."""

import argparse
import tempfile
from pathlib import Path

import cv2

from resight.detection.reporter import Reporter
from resight.simulation.scenes import LINE, SCENES, DetectionCounts, Scene, SceneRecording
from resight.site import Camera
from resight.video.files import VideoFile
from resight.video.frames import Frame
from resight.video.writing import write_mp4


def count_detections(scene: Scene, duration_s: float, seed: int) -> DetectionCounts:
    recording = SceneRecording(scene, duration_s, seed)
    frames = (
        Frame(round(index * 1e6 / scene.frame_rate), picture)
        for index, picture in enumerate(recording.pictures())
    )
    reporter = Reporter(Camera(id="a", line=LINE))
    reports = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scene.mp4"
        write_mp4(path, frames, round(scene.frame_rate))
        for frame in VideoFile(path).frames():
            reports += reporter.step(frame)
    reports += reporter.finish()
    return recording.count([(report.time_us / 1e6, report.centre[0]) for report in reports if report.centre])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print(f"{'Simulated scene':22} found missed false    F1")
    for name, scene in SCENES.items():
        counts = count_detections(scene, arguments.seconds, arguments.seed)
        print(f"{name:22} {counts.found:5} {counts.missed:6} {counts.false:5} {counts.f1:5.2f}")


if __name__ == "__main__":
    main()
