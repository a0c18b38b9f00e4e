"""Named lines and classes: from tracks, and from motion, to one report for each vehicle."""

from collections import Counter

import numpy as np
import pytest

from resight.common.errors import InputError
from resight.detection.lines import crossing_pairs
from resight.detection.track_file import TrackFile, TrackFileSource
from resight.detection.track_fitting import Video
from resight.detection.track_reporter import TrackReporter
from resight.detection.zone import Zone
from resight.simulation import junction, rendering
from resight.site import Camera
from resight.video.frames import Frame
from tests.support.drawn import HEIGHT, ROAD, WIDTH, car_following, detect

LINES = {
    "west": ((100, 0), (100, 120)),
    "middle": ((160, 0), (160, 120)),
    "east": ((220, 0), (220, 120)),
}


@pytest.fixture
def play(tmp_path):
    """Return a function that plays a track file, at 10 frames a second, and gives reports by frame."""

    def play(text, picture=ROAD, **settings):
        path = tmp_path / "tracks.txt"
        path.write_text(text)
        camera = Camera(id="a", **settings)
        size = picture.shape[1::-1]
        zone = Zone(camera, size, size)
        track_file = TrackFile(path, camera, Video(size, frame_rate=10, frame_count=0))
        reporter = TrackReporter(camera, zone, 0, TrackFileSource(track_file, zone))
        reports = []
        for index in range(max(track_file.boxes)):
            settled_us = reporter.settled_us
            for report in reporter.step(Frame(index * 100_000, picture)):
                assert report.time_us >= settled_us
                reports.append((index, report))
        assert not reporter.finish()
        return reports

    return play


def track(xs, classes=None):
    """One track of a box of 40 by 20, which clears a line by 15 pixels."""
    classes = classes or [""] * len(xs)
    return "".join(
        f"{i},1,{x - 20},50,40,20,{c}\n" for i, (x, c) in enumerate(zip(xs, classes, strict=True), 1)
    )


JITTER = [96, 104] * 5


@pytest.mark.parametrize(
    ("xs", "movement", "time_s"),
    [
        pytest.param([80, 120, 180, 240], ("west", "east"), 0.05, id="through three lines"),
        pytest.param([240, 40], ("east", "west"), 0.01, id="three lines in one step"),
        pytest.param([80, 120, 140, 120, 80], ("west", "west"), 0.05, id="U-turn"),
        pytest.param([80, 120, 140], ("west", None), 0.05, id="one line"),
        pytest.param([96, 104], ("west", None), 0.05, id="lost just beyond a line"),
        pytest.param([*JITTER, 140], ("west", None), 0.85, id="standing on a line is no U-turn"),
        pytest.param([*JITTER, 140, 180, 240], ("west", "east"), 0.85, id="queue on the entry"),
        pytest.param([180, 140, *JITTER, 60], ("middle", "west"), 0.05, id="queue on the exit"),
        pytest.param([80, 120, *JITTER, 60], ("west", "west"), 0.05, id="queue after a U-turn"),
        pytest.param([80, 120, 158, 162, 158, 80], ("west", "west"), 0.05, id="turning on another line"),
    ],
)
def test_the_first_and_last_line_make_one_report(play, xs, movement, time_s):
    ((_, report),) = play(track(xs), lines=LINES)
    assert (report.entry_line, report.exit_line) == movement
    assert report.time_us == round(time_s * 1e6)
    assert report.heading_deg == (90 if movement[0] == "west" else 270)


@pytest.mark.parametrize("xs", [[40, 80], [80, *JITTER, 80]], ids=["no line", "rolls back"])
def test_a_vehicle_that_gets_across_no_line_is_not_reported(play, xs):
    assert not play(track(xs), lines=LINES)


def test_a_vehicle_that_parks_is_reported_after_the_longest_wait_and_only_once(play):
    ((frame, report),) = play(track([80, *[120] * 40, 240]), lines=LINES, longest_wait_s=2)
    assert frame == 21
    assert (report.entry_line, report.exit_line) == ("west", None)


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["0.9,truck", "0.9,Car", "0.9,car"], ["car"]),
        (["0.9,truck", "0.3,car", "0.3,car"], ["truck"]),
        (["0.5,bicycle", "0.4,person", ""], ["bicycle"]),
        (["0.9,car", "0.9,Pedestrian", "0.9,pedestrian"], []),
        (["", "", ""], [None]),
    ],
)
def test_a_track_votes_on_its_class_and_people_are_not_reported(play, classes, expected):
    reports = play(track([80, 120, 140], classes))
    assert [report.vehicle_class for _, report in reports] == expected


def test_a_line_that_nothing_can_cross_is_named():
    camera = Camera(id="a", lines=LINES | {"far": ((400, 0), (400, 100))})
    with pytest.raises(InputError, match="the line 'far' lies outside"):
        Zone(camera, (WIDTH, HEIGHT), (WIDTH, HEIGHT))


def test_lines_that_cross_are_found_and_those_that_touch_are_not():
    lines = LINES | {"across": ((90, 60), (160, 60)), "corner": ((220, 120), (300, 120))}
    assert crossing_pairs(lines) == [("west", "across")]


def test_motion_follows_a_vehicle_that_leaves_the_way_that_it_came():
    there_and_back = car_following([0, 2, 3.5, 4, 5.5], [-40, -40, 130, 130, -40])
    (report,) = detect(there_and_back, duration_s=6, rate=10, line=None, lines=LINES)
    assert (report.entry_line, report.exit_line) == ("west", "west")


def test_every_movement_of_a_simulated_junction_is_counted_by_class(play):
    simulated = junction.JunctionRecording(junction.VIEWS["high"], arrivals_s=40, seed=1)
    truth = simulated.movements()
    assert any(true.entry_line == true.exit_line for true in truth)
    picture = np.zeros((rendering.HEIGHT, rendering.WIDTH, 3), np.uint8)
    reports = play(simulated.track_file(), picture, lines=simulated.lines)
    assert Counter((one.entry_line, one.exit_line, one.vehicle_class) for _, one in reports) == truth
