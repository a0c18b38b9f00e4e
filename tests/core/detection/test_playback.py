import pytest

from resight.common.errors import InputError
from resight.common.times import to_microseconds
from resight.detection import playback
from resight.site import Camera
from tests.support.drawn import LINE, car_following, cars_crossing_at
from tests.support.samples import START
from tests.support.videos import film, played, write_video

CROSSINGS_S = (2, 9.9, 14, 20.1, 26)
traffic = cars_crossing_at(*CROSSINGS_S)


@pytest.mark.parametrize("segment_s", [10, 900])
@pytest.mark.slow
def test_no_vehicle_is_lost_or_doubled_where_files_or_segments_meet(segment_s, tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "SEGMENT_US", segment_s * 1_000_000)
    monkeypatch.setattr(playback, "LEAD_IN_US", 5_000_000)
    film(tmp_path / "1.mp4", traffic, 0, 14.1)
    film(tmp_path / "2.mp4", traffic, 14.1, 29)
    reports = played(Camera(id="a", source=tmp_path / "*.mp4", start=START, line=LINE, longest_wait_s=1))
    offsets_s = [(report.time_us - to_microseconds(START)) / 1e6 for report in reports]
    assert offsets_s == pytest.approx(CROSSINGS_S, abs=0.05)


@pytest.mark.parametrize("line", [LINE, None])
@pytest.mark.slow
def test_a_vehicle_that_waits_across_the_start_of_a_segment_is_reported_once(line, tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "SEGMENT_US", 20_000_000)
    monkeypatch.setattr(playback, "LEAD_IN_US", 5_000_000)
    waiting_car = car_following(times_s=(5, 7, 24, 26), xs=(-30, 150, 150, 360))
    video = film(tmp_path / "a.mp4", waiting_car, 0, 28)
    camera = Camera(id="a", source=video, start=START, line=line, longest_wait_s=20)
    assert len(played(camera)) == 1


def test_a_single_frame_gives_no_report_and_no_error(tmp_path):
    video = film(tmp_path / "a.mp4", traffic, 2, 2.1)
    assert played(Camera(id="a", source=video, start=START)) == []


@pytest.mark.parametrize(
    ("shape", "points"), [("zone", [(200, 0), (300, 0), (300, 50)]), ("line", [(0, 99), (96, 99)])]
)
def test_a_zone_or_line_outside_the_picture_is_refused(shape, points, tmp_path):
    video = write_video(tmp_path / "small.mp4", [0])
    camera = Camera(id="north", source=video, start=START, **{shape: points})
    with pytest.raises(InputError, match=rf"camera 'north': the {shape} .* 96x64 picture"):
        playback.Recording(camera)
