"""Motion detection passes over frames only where that loses no vehicle."""

import numpy as np
import pytest

from resight.detection.reporter import Reporter
from resight.site import Camera
from resight.video.frames import Frame
from tests.support.drawn import LINE, car_x, cars_crossing_at, report_times_s, scene

RATE = 25


def play(picture_at, duration_s, **lines):
    """Return the times of the reports, and the number of frames that were tracked."""
    shown = []
    reporter = Reporter(Camera(id="a", **lines), observer=lambda *seen: shown.append(seen))
    reports = []
    for number in range(round(duration_s * RATE)):
        reports += reporter.step(Frame(number * 1_000_000 // RATE, picture_at(number / RATE)))
    reports += reporter.finish()
    assert [frame.time_us * RATE // 1_000_000 for frame, _ in shown] == list(range(len(shown)))
    # A frame that was passed over is shown with the detections of the one before it.
    return report_times_s(reports), len({id(detections) for _, detections in shown})


def test_slow_traffic_needs_under_half_of_the_frames():
    times_s, tracked = play(cars_crossing_at(2.5, speed=70), 4, line=LINE)
    assert times_s == pytest.approx([2.5], abs=0.03)
    assert tracked < 2 * RATE


def test_a_camera_that_counts_movements_tracks_every_frame():
    assert play(cars_crossing_at(1), 2, lines={"west": LINE})[1] == 2 * RATE


@pytest.mark.parametrize("crossing_s", 1.5 + np.arange(5) / RATE)
def test_a_lone_fast_vehicle_is_found_whichever_frames_it_comes_in(crossing_s):
    def picture_at(time_s):
        return scene((car_x(time_s, crossing_s, speed=1200), 60))

    # The line is so near to the edge that the car crosses it in its third frame.
    times_s, _ = play(picture_at, 2.2, line=((80, 0), (80, 180)))
    assert times_s == pytest.approx([crossing_s - 80 / 1200], abs=0.03)


@pytest.mark.parametrize("crossing_s", 0.2 + np.arange(3) / RATE)
def test_a_vehicle_that_crosses_as_it_leaves_is_found(crossing_s):
    times_s, _ = play(cars_crossing_at(crossing_s, speed=120), 2.4, line=((314, 0), (314, 180)))
    assert len(times_s) == 1
