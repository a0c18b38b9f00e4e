import pickle

import numpy as np
import pytest

from resight.common.errors import InputError
from resight.common.times import to_microseconds
from resight.detection import playback
from resight.detection.motion.source import LOOK_AHEAD_S
from resight.detection.reporter import Reporter
from resight.detection.track_file import TrackFile
from resight.site import Camera
from resight.video.frames import Frame
from tests.support.drawn import LINE, scene
from tests.support.samples import START
from tests.support.videos import film, played

CROSSINGS_S = (2, 9.9, 14, 20.1, 26)


def traffic(t):
    return scene(*((160 + 90 * (t - at), 60) for at in CROSSINGS_S))


def offsets_s(reports):
    return [(report.time_us - to_microseconds(START)) / 1e6 for report in reports]


@pytest.mark.parametrize("stretch_s", [10, 900])
def test_no_vehicle_is_lost_or_doubled_where_files_or_stretches_meet(stretch_s, tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "STRETCH_US", stretch_s * 1_000_000)
    monkeypatch.setattr(playback, "LEAD_IN_US", 5_000_000)
    for name, period in {"1.mp4": (0, 14.1), "2.mp4": (14.1, 29)}.items():
        film(tmp_path / name, traffic, *period)
    reports = played(Camera(id="a", source=tmp_path / "*.mp4", start=START, line=LINE, longest_wait_s=1))
    assert offsets_s(reports) == pytest.approx(CROSSINGS_S, abs=0.05)


@pytest.mark.parametrize("line", [LINE, None])
def test_a_vehicle_that_waits_across_the_start_of_a_stretch_is_reported_once(line, tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "STRETCH_US", 20_000_000)
    monkeypatch.setattr(playback, "LEAD_IN_US", 5_000_000)
    film(tmp_path / "a.mp4", lambda t: scene((np.interp(t, (5, 7, 24, 26), (-30, 150, 150, 360)), 60)), 0, 28)
    assert (
        len(played(Camera(id="a", source=tmp_path / "a.mp4", start=START, line=line, longest_wait_s=20))) == 1
    )


def test_a_single_frame_gives_no_report_and_no_error(tmp_path):
    assert played(Camera(id="a", source=film(tmp_path / "a.mp4", traffic, 2, 2.1), start=START)) == []


def test_a_report_needs_at_most_the_look_ahead_and_what_is_settled_is_final():
    reporter, settled_us, delays_s = Reporter(Camera(id="a", line=LINE)), 0, []
    for time_us in range(0, 17_000_000, 100_000):
        for report in reporter.step(Frame(time_us, traffic(time_us / 1e6))):
            assert report.time_us >= settled_us
            delays_s.append((time_us - report.time_us) / 1e6)
        settled_us = reporter.settled_us
    assert delays_s == pytest.approx([LOOK_AHEAD_S - 2, 1.5, 1.5], abs=0.15)


def test_nothing_is_kept_of_vehicles_that_have_passed():
    reporter, pictures = Reporter(Camera(id="a")), [scene((40 * n - 200, 60))[30:90] for n in range(20)]

    def held_after(first, last):
        count = sum(
            len(reporter.step(Frame(n * 100_000, pictures[n % 20]))) for n in range(20 * first, 20 * last)
        )
        assert count >= last - first - 1
        return len(pickle.dumps(reporter))  # all that it can still reach

    early, late = held_after(0, 10), held_after(10, 40)
    assert late - early < 300  # bytes; one track takes thousands


MOT = "1,7,10,20,30,40,1,-1,-1,-1\n2,7,12,20,30,40,1,-1,-1,-1\n"


@pytest.mark.parametrize(
    "text",
    [
        MOT,
        "\ufeffframe;id;x;y;w;h\r\n\r\n"
        + MOT.replace(",", ";").replace("\n", "\r\n").replace(";20;", ";20,0;"),
        MOT.replace(",", "\t"),
        "12 7 1 10 20 30 40 -1 -1\n13 7 1 0 0 5 5 -1 -1\n12 7 2 12.0 20 30 40 -1 -1",
    ],
    ids=["MOTChallenge", "spreadsheet", "tabs", "AI City"],
)
def test_tracks_are_read_in_either_form(text, tmp_path):
    (tmp_path / "tracks.txt").write_bytes(text.encode())
    boxes = TrackFile(tmp_path / "tracks.txt", "S02-c012").boxes
    np.testing.assert_equal(dict(boxes), {1: {7: [10, 20, 40, 60]}, 2: {7: [12, 20, 42, 60]}})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MOT + "3,7,oops", "line 3: give numbers"),
        (MOT.replace(",7,", ",-1,"), "line 1: .* its track's number"),
        (MOT + '3,7,"1,200",20,30,40', "line 3: give numbers"),
        (MOT * 2, "line 3: track 7 stands twice"),
        ("13 7 1 0 0 5 5 -1 -1", "no track of this camera"),
    ],
)
def test_a_bad_tracks_file_is_named(text, cause, tmp_path):
    (tmp_path / "tracks.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        TrackFile(tmp_path / "tracks.txt", "c012")
