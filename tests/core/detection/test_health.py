"""A view that cannot be counted is named, and is not taken for an empty road."""

from datetime import timedelta

import numpy as np
import pytest

from resight.common.errors import InputError
from resight.common.times import to_microseconds
from resight.detection.health.monitor import PictureMonitor
from resight.detection.playback import Recording
from resight.detection.zone import Zone
from resight.site import Camera
from resight.video.files import VideoFile
from resight.video.frames import Frame
from tests.support.drawn import HEIGHT, LINE, WIDTH
from tests.support.faulty_pictures import quiet, with_fault
from tests.support.samples import START
from tests.support.videos import film

SIZE = (WIDTH, HEIGHT)


def frames_of(picture_at, duration_s=12):
    return (Frame(number * 250_000, picture_at(number / 4)) for number in range(4 * duration_s))


def faults_in(frames, **settings):
    camera = Camera(id="a", **({"line": LINE} | settings))
    zone = Zone(camera, SIZE, camera.picture_size or SIZE)
    monitor = PictureMonitor(camera)
    for frame in frames:
        judged_us = monitor.judged_us
        known = len(monitor.faults)
        monitor.step(frame, zone)
        assert all(fault.from_us >= judged_us for fault in list(monitor.faults)[known:])
    return list(monitor.faults)


@pytest.mark.parametrize("kind", ["black", "blank", "frozen", "moved"])
def test_a_fault_is_named_with_its_times(kind):
    (fault,) = faults_in(frames_of(with_fault(kind, 4, 9), duration_s=14))
    assert kind in fault.cause
    assert fault.from_us / 1e6 == pytest.approx(3.7, abs=0.8)
    assert 9 <= fault.until_us / 1e6 <= (9.6 if kind == "frozen" else 12.5)


@pytest.mark.parametrize(
    "picture_at",
    [
        quiet,
        lambda time_s: quiet(time_s, light=1 if time_s < 5 else 0.1),
        lambda time_s: quiet(time_s, turned=round(20 + 20 * np.sin(9 * time_s))),
        lambda time_s: quiet(time_s, turned=6 * (time_s > 5)),
        with_fault("black", 4, 4.8),
    ],
    ids=["quiet", "nightfall", "shaking", "nudged", "a-blink"],
)
def test_a_sound_view_has_no_fault(picture_at):
    assert faults_in(frames_of(picture_at)) == []


def test_a_frugal_encoders_repeats_are_no_freeze_while_its_keyframes_are_fresh():
    def frames(picture_at):
        for frame in frames_of(picture_at, duration_s=16):
            frame.is_keyframe = frame.time_us % 5_000_000 == 0
            yield frame

    assert faults_in(frames(lambda time_s: quiet(time_s // 5))) == []
    assert [fault.kind for fault in faults_in(frames(lambda time_s: quiet(0)))] == ["frozen"]


def test_a_freeze_is_found_after_compression(tmp_path):
    video = VideoFile(film(tmp_path / "a.mp4", with_fault("frozen", 4, 9), 0, 9))
    assert [fault.kind for fault in faults_in(video.frames())] == ["frozen"]


def test_a_fault_can_be_ignored():
    assert faults_in(frames_of(with_fault("moved", 4, 9)), ignore_faults=["moved"]) == []


def test_shapes_that_overhang_are_doubted_unless_their_picture_is_stated():
    line = ((0, 100), (400, 100))
    (fault,) = faults_in(frames_of(quiet, 1), line=line)
    assert "picture_size" in fault.cause
    assert fault.is_unwatched
    assert faults_in(frames_of(quiet, 1), line=line, picture_size=SIZE) == []
    assert faults_in(frames_of(quiet, 1), line=((-100, 100), (400, 100))) == []


def test_a_line_in_fractions_is_refused():
    with pytest.raises(InputError, match="fractions of the picture"):
        Zone(Camera(id="a", line=((0, 0.75), (1, 0.75))), SIZE, SIZE)


def test_a_later_segment_is_compared_with_the_recordings_first_view(tmp_path):
    film(tmp_path / "0800.mp4", quiet, 0, 2, rate=5)
    film(tmp_path / "0900.mp4", with_fault("moved", 0, 9), 0, 3, rate=5)
    for path in list(tmp_path.iterdir()):
        path.rename(tmp_path / f"20260105-{path.name}")
    source = str(tmp_path / "*.mp4")
    camera = Camera(id="a", source=source, start_pattern="%Y%m%d-%H%M", time_zone="UTC", line=LINE)
    *_, last_tick = Recording(camera).segments()[-1].ticks()
    (fault,) = last_tick.faults()
    assert (fault.kind, fault.from_us) == ("moved", to_microseconds(START + timedelta(hours=1)))
