import pytest

from resight.common.errors import InputError
from resight.common.times import to_microseconds, to_rfc3339
from resight.site import Camera
from resight.video.footage import Footage
from tests.support.samples import START
from tests.support.videos import write_video

PATTERN = "%Y%m%d_%H%M%S"


def make_footage(folder, names, source="*.mp4", **settings):
    """Write a 4 s video under each name, and return the footage of a camera with this source."""
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        write_video(folder / name, range(0, 4000, 100))
    sources = [source] if isinstance(source, str) else source
    return Footage(Camera(id="a", source=[folder / path for path in sources], **settings))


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


def test_gaps_and_overlaps_are_reported_and_no_time_is_played_twice(tmp_path):
    names = [f"20260105_0800{second:02}.mp4" for second in (0, 5, 20, 23)]
    footage = make_footage(tmp_path, names, start_pattern=PATTERN, time_zone="UTC")
    assert footage.warnings == [
        f"a gap of 12.0 s from 2026-01-05T08:00:08Z, between {names[1]} and {names[2]}",
        f"{names[3]} overlaps {names[2]} by 1.0 s, which are played once",
    ]
    tenths = [(frame.time_us - to_microseconds(START)) // 100_000 for frame in footage.frames()]
    assert tenths == [*range(80), *range(200, 270)]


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
