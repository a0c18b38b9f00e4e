import pytest
from pydantic import TypeAdapter

from resight.site import Camera
from resight_service.schemas.pushed_times import PushedTime, checked_time_us

NOW_US = 1_767_600_000_250_000  # 2026-01-05T08:00:00.25Z
TIME = TypeAdapter(PushedTime)


def time_us(written):
    return checked_time_us(TIME.validate_python(written), Camera(id="a", time_zone="America/Chicago"), NOW_US)


@pytest.mark.parametrize(
    "written",
    [
        NOW_US / 1e6,
        NOW_US // 1000,
        NOW_US,
        float(NOW_US),
        NOW_US * 1000 + 999,
        str(NOW_US * 1000),
        "2026-01-05T09:00:00.250000000+01:00",
        "2026-01-05 02:00:00,25",
        " 20260105T080000.25Z",
        "2026-01-05 08:00:00.25 UTC",
    ],
)
def test_each_form_is_the_same_instant(written):
    assert time_us(written) == NOW_US


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("2026-01-05", "only a date"),
        (20260105, "only a date"),
        ("20260105080000", "run together"),
        (639_031_968_000_000_000, "ticks"),
        (NOW_US // 10**6 + 2_208_988_800, "from 1900"),
        (86_400, "when the device was started"),
        ("2026-01-05T13:30:00Z", "5.5 hours ahead, so it may be a local time"),
        ("2026-01-05T08:00:00", "6.0 hours ahead when read in America/Chicago"),
        ("2026-05-01T08:00:00Z", "day and month"),
        ("05/01/2026 08:00", "send RFC 3339"),
        (1e300, "send RFC 3339"),
    ],
)
def test_a_refusal_names_the_likely_cause(written, cause):
    with pytest.raises(ValueError, match=cause):
        time_us(written)
