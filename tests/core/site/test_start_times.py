from pathlib import Path

import pytest

from resight.common.errors import InputError
from resight.site.path_pattern import check_path_pattern
from resight.site.start_times import check_pattern, from_name

EVENING = "2026-01-05T20:00:04"


@pytest.mark.parametrize(
    ("name", "pattern", "start"),
    [
        ("20260105_08_00_04PM.mp4", "%Y%m%d_%H_%M_%S%p", EVENING),
        ("20260105_12_00_04am.mp4", "%Y%m%d_%H_%M_%S%p", "2026-01-05T00:00:04"),
        ("20260105_20_00_04PM.mp4", "%Y%m%d_%H_%M_%S%p", EVENING),
        ("2026-1-5-20-0-4.mp4", "%Y-%m-%d-%H-%M-%S", EVENING),
        ("2026-1-5 8.00.04 PM.mp4", "%Y-%-m-%-d %-I.%M.%S %p", EVENING),
        ("2026-01-05/001/dav/19/20.00.04-20.10.00[R].dav", "%Y-%m-%d/001/dav/%H/%H.%M.%S", EVENING),
        ("20260105200004-20260105201000.mp4", "%Y%m%d%H%M%S-%Y%m%d%H%M%S", EVENING),
        ("Monday 5 January 2026 200004.mp4", "%A %d %B %Y %H%M%S", EVENING),
        ("100% 2026-01-05 20:00:04.mp4", "100%% %F %T", EVENING),
        ("2026-W02-1 200004.mp4", "%G-W%V-%u %H%M%S", EVENING),
        ("99999999999999_20260105200004.mp4", "%Y%m%d%H%M%S", EVENING),
        ("20260105T200004UTC.mp4", "%Y%m%dT%H%M%S%Z", EVENING + "+00:00"),
        ("1767643204-1767643804.mp4", "%s", EVENING + "+00:00"),
        ("1767643204250.mp4", "%s%f", EVENING + ".250000+00:00"),
    ],
)
def test_a_pattern_reads_what_strptime_does(name, pattern, start):
    check_pattern(pattern)
    (reading,) = from_name(Path(name), pattern)
    assert (reading.time.isoformat(), reading.doubt) == (start, None)


@pytest.mark.parametrize(
    ("name", "pattern", "hour", "doubt"),
    [
        ("2026-01-05 08.00.04 PM.mp4", "%Y-%m-%d %I.%M.%S", 20, "the PM after its time is heeded"),
        ("2026-01-05 08.00.04p.m..mp4", "%Y-%m-%d %H.%M", 20, "is heeded"),
        ("2026-01-05 08.00.04.mp4", "%Y-%m-%d %I.%M.%S", 8, "morning from afternoon"),
        ("PM peak 2026-01-05 05.00.mp4", "%Y-%m-%d %H.%M", 5, "it says PM"),
        ("1970-01-01 00.03.mp4", "%Y-%m-%d %H.%M", 0, "clock was not set"),
    ],
)
def test_a_doubtful_time_is_named(name, pattern, hour, doubt):
    (reading,) = from_name(Path(name), pattern)
    assert reading.time.hour == hour
    assert doubt in reading.doubt


@pytest.mark.parametrize("name", ["2026115_080000.mp4", "20261305_080000.mp4", "00010101_000000.mp4"])
def test_digits_that_are_no_certain_time_are_refused(name):
    with pytest.raises(InputError, match="holds no time"):
        from_name(Path(name), "%Y%m%d_%H%M%S")


@pytest.mark.parametrize("check", [check_pattern, check_path_pattern])
def test_an_endless_pattern_is_refused_before_it_is_compiled(check):
    with pytest.raises(InputError, match="longer than"):
        check("%Y%m%d_%H%M%S" + "a" * 200_000)
