"""When reports come, what is kept in memory, and what gaps and changes of size do."""

import pickle

import cv2
import numpy as np
import pytest

from resight.common.errors import InputError
from resight.detection.motion.source import LOOK_AHEAD_S
from resight.detection.reporter import Reporter
from resight.site import Camera
from resight.video.frames import Frame
from tests.support.drawn import LINE, cars_crossing_at, detect, red_pixels, report_times_s, scene

two_cars = cars_crossing_at(3, 12)


def test_a_report_needs_at_most_the_look_ahead_and_what_is_settled_is_final():
    traffic = cars_crossing_at(2, 9.9, 14)
    reporter = Reporter(Camera(id="a", line=LINE))
    settled_us = 0
    delays_s = []
    for time_us in range(0, 17_000_000, 100_000):
        for report in reporter.step(Frame(time_us, traffic(time_us / 1e6))):
            assert report.time_us >= settled_us
            delays_s.append((time_us - report.time_us) / 1e6)
        settled_us = reporter.settled_us
    assert delays_s == pytest.approx([LOOK_AHEAD_S - 2, 1.5, 1.5], abs=0.15)


def test_nothing_is_kept_of_vehicles_that_have_passed():
    reporter = Reporter(Camera(id="a"))
    frames_per_car = 20
    pictures = [scene((40 * index - 200, 60))[30:90] for index in range(frames_per_car)]

    def bytes_kept_after(cars):
        reports = []
        for index in range(frames_per_car * cars.start, frames_per_car * cars.stop):
            reports += reporter.step(Frame(index * 100_000, pictures[index % frames_per_car]))
        assert len(reports) >= len(cars) - 1
        return len(pickle.dumps(reporter))  # all that it can still reach

    early_bytes = bytes_kept_after(range(10))
    late_bytes = bytes_kept_after(range(10, 40))
    assert late_bytes - early_bytes < 300  # one track takes thousands


def test_shapes_scale_when_the_resolution_changes():
    def picture_at(time_s):
        scale = 2 if time_s > 7 else 1
        return cv2.resize(two_cars(time_s), None, fx=scale, fy=scale)

    reports = detect(picture_at, duration_s=15, zone=[(0, 30), (320, 30), (320, 100), (0, 100)])
    assert report_times_s(reports) == pytest.approx([3, 12], abs=0.03)
    assert reports[1].centre == pytest.approx((160, 60), abs=2)
    xs, _, _ = red_pixels(reports[1])
    assert np.ptp(xs) == pytest.approx(101, abs=2)


def test_a_picture_of_another_shape_is_refused_unless_nothing_was_drawn():
    def picture_at(time_s):
        image = two_cars(time_s)
        return image[:120] if time_s > 7 else image

    with pytest.raises(InputError, match=r"320x120, but .* another shape, 320x180"):
        detect(picture_at)
    assert len(detect(picture_at, duration_s=15, line=None)) == 2


@pytest.mark.parametrize("gap_s", [9, 900])
def test_no_track_is_carried_over_a_gap(gap_s):
    """One vehicle is short of the line as the gap begins, and another just past it as it ends."""
    times_s = np.concatenate([np.arange(0, 6, 0.1), np.arange(0, 7, 0.1) + 6 + gap_s])
    reports = detect(cars_crossing_at(6.1, 5.8 + gap_s, 11 + gap_s), times_s=times_s)
    assert report_times_s(reports) == pytest.approx([11 + gap_s], abs=0.03)
