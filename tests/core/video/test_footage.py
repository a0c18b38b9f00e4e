import cv2
import pytest

from resight.common.errors import InputError
from resight.common.times import to_microseconds, to_rfc3339
from resight.site import Camera
from resight.video.footage import Footage
from tests.support.drawn import scene
from tests.support.samples import START
from tests.support.videos import film, restamp, write_video

PATTERN = "%Y%m%d_%H%M%S"
BY_NAME = {"start_pattern": PATTERN, "time_zone": "UTC"}


def make_footage(folder, names, source="*.mp4", **settings):
    """Write a 4 s video under each name, and return the footage of a camera with this source."""
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        write_video(folder / name, range(0, 4000, 100))
    sources = [source] if isinstance(source, str) else source
    return Footage(Camera(id="a", source=[folder / path for path in sources], **settings))


def tenths(footage):
    return [(frame.time_us - to_microseconds(START)) // 100_000 for frame in footage.frames()]


def starts_by_name(footage):
    return {clip.file.path.name: to_rfc3339(clip.start_us) for clip in footage.clips}


def test_with_one_start_files_follow_each_other_in_natural_order(tmp_path):
    folder = tmp_path / "day [1]"
    folder.mkdir()
    footage = make_footage(folder, ["part10.mp4", "part2.mp4", "part1.mp4"], start=START, clock_offset_s=1)
    assert list(starts_by_name(footage)) == ["part1.mp4", "part2.mp4", "part10.mp4"]
    first_us = to_microseconds(START) + 1_000_000
    assert [frame.time_us - first_us for frame in footage.frames()] == list(range(0, 12_000_000, 100_000))
    assert footage.warnings == []


def test_a_list_keeps_its_order(tmp_path):
    names = ["b[1].mp4", "a.mp4"]
    assert list(starts_by_name(make_footage(tmp_path, names, source=names, start=START))) == names


@pytest.mark.parametrize(
    ("name", "pattern", "start"),
    [
        ("ch01_20260705_090000_20260705_091000.mp4", PATTERN, "2026-07-05T08:00:00Z"),
        ("2026-01-05/08.00.00.mp4", "%Y-%m-%d/%H.%M.%S", "2026-01-05T08:00:00Z"),
        ("cam-1767600000.mp4", "%s", "2026-01-05T08:00:00Z"),
        ("05Jan26 0900AM+0100.mp4", "%d%b%y %I%M%p%z", "2026-01-05T08:00:00Z"),
    ],
)
def test_a_name_gives_the_start_in_the_sites_time_zone(name, pattern, start, tmp_path):
    footage = make_footage(tmp_path, [name], "**/*.mp4", start_pattern=pattern, time_zone="Europe/London")
    assert list(starts_by_name(footage).values()) == [start]


def test_metadata_gives_the_start(tmp_path):
    write_video(tmp_path / "a.mp4", [0], tags={"creation_time": "2026-01-05T08:00:00Z"})
    assert starts_by_name(make_footage(tmp_path, [])) == {"a.mp4": "2026-01-05T08:00:00Z"}


def test_gaps_are_reported_and_nearly_meeting_files_are_joined(tmp_path):
    names = [f"20260105_0800{second:02}.mp4" for second in (0, 5, 20)]
    footage = make_footage(tmp_path, names, **BY_NAME)
    assert footage.warnings == [
        f"a gap of 12.0 s from 2026-01-05T08:00:08Z, between {names[1]} and {names[2]}"
    ]
    assert tenths(footage) == [*range(80), *range(200, 240)]


def test_the_hour_that_repeats_is_played_in_order(tmp_path):
    names = [f"20261025_{time}.mp4" for time in ("005958", "010002", "010000")]
    footage = make_footage(tmp_path, names, start_pattern=PATTERN, time_zone="Europe/London")
    assert list(starts_by_name(footage).values()) == [
        "2026-10-24T23:59:58Z",
        "2026-10-25T00:00:02Z",
        "2026-10-25T01:00:00Z",
    ]


def test_an_unreadable_file_is_left_out_unless_that_would_shift_others(tmp_path):
    (tmp_path / "20260105_080004.mp4").write_bytes(b"cut off by a power failure")
    names = ["20260105_080000.mp4", "20260105_080008.mp4"]
    footage = make_footage(tmp_path, names, start_pattern=PATTERN, time_zone="UTC")
    assert list(starts_by_name(footage)) == names
    assert "080004.mp4 is not a readable video" in footage.warnings[0]
    with pytest.raises(InputError, match=r"080004\.mp4 is not a readable video"):
        make_footage(tmp_path, [], start=START)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "needs 'start'"),
        ({"source": "r**/*.mp4", "start": START}, r"r\*\*"),
        ({"source": "*.avi", "start": START}, r"no file matches .*\*\.avi"),
        ({"source": ["*.mp4", "absent.mp4"], "start": START}, r"cannot read the video .*absent"),
        ({"start_pattern": "%Y-%m-%d %H"}, "holds no time of the form"),
        ({"start_pattern": PATTERN}, "no 'time_zone' is set"),
    ],
)
def test_a_mistake_in_the_settings_is_explained(settings, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        make_footage(tmp_path, ["20260105_080000.mp4"], **settings)


def film_road(path, from_s, lane_y=60):
    """Write 4 s of a road along which a car takes 16 s."""
    film(path, lambda time_s: cv2.resize(scene((20 * time_s, lane_y)), (160, 90)), from_s, from_s + 4)


@pytest.mark.parametrize(
    ("named_s", "from_s", "lane_y", "warning", "frames", "end_s"),
    [
        (2, 2, 60, "by 2.0 s, which are played once", 60, 6),
        (0, 0, 60, "by 4.0 s, which are played once", 40, 4),
        (2, 4, 60, "the recorder's clock was set back", 80, 6),
        (0, 4, 60, "played as its next chapter", 80, 8),
        (0, 0, 140, "shows other pictures", 40, 4),
    ],
)
def test_the_pictures_tell_an_overlap_from_a_wrong_start(
    named_s, from_s, lane_y, warning, frames, end_s, tmp_path
):
    film_road(tmp_path / "1_20260105_080000.mp4", 0)
    film_road(tmp_path / f"2_20260105_08000{named_s}.mp4", from_s, lane_y)
    footage = make_footage(tmp_path, [], **BY_NAME)
    assert [warning in said for said in footage.warnings] == [True]
    times = tenths(footage)
    assert (len(times), times[-1], times) == (frames, 10 * end_s - 1, sorted(times))


@pytest.mark.parametrize(
    "names",
    [("GH010041.MP4", "GH020041.MP4", "GH010042.MP4"), ("GOPR0041.MP4", "GP010041.MP4", "GOPR0042.MP4")],
)
@pytest.mark.parametrize("settings", [{"start": START}, {}])
def test_chapters_play_as_they_were_shot(names, settings, tmp_path):
    for name, second in zip(names, (0, 0, 2), strict=True):
        write_video(
            tmp_path / name, range(0, 1000, 100), tags={"creation_time": f"2026-01-05T08:00:0{second}Z"}
        )
    footage = make_footage(tmp_path, [], "*.MP4", **settings)
    assert (tuple(starts_by_name(footage)), tenths(footage), footage.warnings) == (names, [*range(30)], [])


def test_an_order_that_the_tags_contradict_is_doubted(tmp_path):
    write_video(tmp_path / "01-02.mp4", [0], tags={"creation_time": "2026-02-01T08:00:00Z"})
    write_video(tmp_path / "31-01.mp4", [0], tags={"creation_time": "2026-01-31T08:00:00Z"})
    assert "if the order is wrong" in make_footage(tmp_path, [], start=START).warnings[0]


def test_a_leap_is_unwatched_time_unless_the_next_file_shows_it_to_be_false(tmp_path):
    whole = write_video(tmp_path / "whole.mkv", range(0, 4000, 100))
    restamp(whole, tmp_path / "20260105_080000.mp4", lambda number: 60 * (number >= 20))
    footage = make_footage(tmp_path, [], **BY_NAME)
    spans_s = [
        (time_us - to_microseconds(START)) / 1e6 for span in footage.clips[0].spans for time_us in span
    ]
    assert spans_s == [0, 2, 62, 64]
    assert "leap over 60.0 s" in footage.warnings[0]
    assert tenths(make_footage(tmp_path, ["20260105_080004.mp4"], **BY_NAME)) == [*range(80)]


def test_a_serial_number_is_not_taken_for_the_time(tmp_path):
    footage = make_footage(tmp_path, [f"1204557781_{1767600000 + s}.mp4" for s in (0, 4)], start_pattern="%s")
    assert tenths(footage) == [*range(80)]
    assert "more than one time" in footage.warnings[0]


def test_an_offset_in_the_name_that_the_pattern_does_not_read_is_named(tmp_path):
    footage = make_footage(tmp_path, ["20260705_080000Z.mp4"], **BY_NAME)
    assert footage.warnings == []
    assert (
        "add %z" in make_footage(tmp_path, [], start_pattern=PATTERN, time_zone="Europe/London").warnings[0]
    )


def test_a_frame_rate_that_the_starts_contradict_is_named(tmp_path):
    names = [f"20260105_0800{second:02}.mp4" for second in (0, 8, 16)]
    assert "it is 5 frames a second" in make_footage(tmp_path, names, **BY_NAME).warnings[0]
    footage = make_footage(tmp_path, [], frame_rate=5, **BY_NAME)
    assert (tenths(footage), footage.warnings) == ([*range(0, 240, 2)], [])


def test_a_guessed_frame_rate_that_the_starts_contradict_is_refused(tmp_path):
    for second in (0, 4):
        (tmp_path / f"20260105_08000{second}.mjpeg").write_bytes(
            cv2.imencode(".jpg", scene())[1].tobytes() * 20
        )
    with pytest.raises(InputError, match=r"states no frame rate, .* 5 frames a second"):
        make_footage(tmp_path, [], "*.mjpeg", **BY_NAME)
    assert tenths(make_footage(tmp_path, [], "*.mjpeg", frame_rate=5, **BY_NAME)) == [*range(0, 80, 2)]


def test_what_lies_beside_the_recordings_is_passed_over(tmp_path):
    for name in ("._a.mp4", ".DS_Store", "a.THM", "a.LRV", "a.srt", "Thumbs.db"):
        (tmp_path / name).write_bytes(b"not video")
    cv2.imwrite(str(tmp_path / "a.jpg"), scene())
    footage = make_footage(tmp_path, ["a.mp4", ".Trashes/b.mp4", "@eaDir/c.mp4"], "**/*", start=START)
    assert (list(starts_by_name(footage)), footage.warnings) == (["a.mp4"], [])
    with pytest.raises(InputError, match="only still pictures"):
        make_footage(tmp_path, [], "*.jpg", start=START)


def test_files_that_a_glob_misses_by_their_letter_case_are_named(tmp_path):
    assert "b.MP4 are left out" in make_footage(tmp_path, ["a.mp4", "b.MP4"], start=START).warnings[0]
