"""Any track source gives reports. These tests use one that knows where its only vehicle is."""

import numpy as np
import pytest

from resight.detection.track_reporter import TrackReporter
from resight.detection.track_source import Detection, TrackedFrame
from resight.detection.zone import Zone
from resight.imaging.framing import box_corners
from resight.site import Camera
from resight.video.frames import Frame
from tests.support.drawn import HEIGHT, LINE, WIDTH, red_pixels, scene

TRACK = 7
CROSSING_US = 1_050_000


def car_x(time_us):
    return 160 + 40 * (time_us - CROSSING_US) / 1e6


class HandMadeSource:
    """A source that follows the car until `track_ends_us`, and always holds `held_count` frames back."""

    def __init__(self, held_count=0, track_ends_us=10**9):
        self._held_count = held_count
        self._track_ends_us = track_ends_us
        self._held = []

    def step(self, frame):
        self._held.append(frame)
        return [self._track(self._held.pop(0))] if len(self._held) > self._held_count else []

    def finish(self):
        tracked_frames = [self._track(frame) for frame in self._held]
        self._held.clear()
        return tracked_frames

    def _track(self, frame):
        if frame.time_us >= self._track_ends_us:
            return TrackedFrame(frame, [], live_tracks=set())
        x = car_x(frame.time_us)
        box = np.array([x - 25, 46, x + 25, 74])
        detection = Detection(
            track=TRACK,
            box=box,
            outline=box_corners(box),
            centroid=np.array([x, 60]),
            quality=1.0,
            is_vehicle=True,
        )
        return TrackedFrame(frame, [detection], live_tracks={TRACK})


def make_reporter(source, observer=None):
    camera = Camera(id="a", line=LINE)
    zone = Zone(camera, (WIDTH, HEIGHT), (WIDTH, HEIGHT))
    return TrackReporter(camera, zone, 0, source, observer)


def frames_until(until_us):
    return [Frame(time_us, scene((car_x(time_us), 60))) for time_us in range(0, until_us, 100_000)]


@pytest.mark.parametrize("held_count", [0, 5, 99])
def test_a_source_gives_the_same_report_however_many_frames_it_holds_back(held_count):
    observed_us = []
    reporter = make_reporter(HandMadeSource(held_count), lambda frame, _: observed_us.append(frame.time_us))
    frames = frames_until(4_000_000)
    reports = []
    for frame in frames:
        reports += reporter.step(frame)
        assert reports or reporter.settled_us <= CROSSING_US
    reports += reporter.finish()

    (report,) = reports
    assert report.id == f"a-19700101T000001-{TRACK}"
    assert report.time_us == CROSSING_US
    assert report.centre == (160, 60)
    assert report.heading_deg == 90
    red_xs, _, _ = red_pixels(report)
    assert np.ptp(red_xs) == pytest.approx(50, abs=1)
    assert observed_us == [frame.time_us for frame in frames]


def test_a_vehicle_is_reported_as_soon_as_its_track_ends():
    reporter = make_reporter(HandMadeSource(track_ends_us=1_500_000))
    reported_us = [frame.time_us for frame in frames_until(4_000_000) if reporter.step(frame)]
    assert reported_us == [1_500_000]


def test_time_is_settled_only_as_far_as_the_source_has_come():
    reporter = make_reporter(HandMadeSource(held_count=5, track_ends_us=0))
    frames = frames_until(2_000_000)
    for frame in frames:
        reporter.step(frame)
    assert reporter.settled_us == frames[-6].time_us
