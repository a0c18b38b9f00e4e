import pytest

from resight.analytics.periods import intervals
from resight.common.errors import InputError
from tests.core.analytics.given_matches import SECOND, span_of


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [("2026-03-29T00:00Z", "2026-03-29T23:00Z", 23), ("2026-10-24T23:00Z", "2026-10-26T00:00Z", 25)],
)
def test_a_day_on_which_the_clocks_change_keeps_its_true_length(start, end, hours):
    day = span_of(start, end)
    assert intervals(day, 86_400, "Europe/London") == [day]
    hourly = intervals(day, 3600, "Europe/London")
    assert [end_us - start_us for start_us, end_us in hourly] == [3600 * SECOND] * hours
    assert len(intervals(day, 6 * 3600, "Europe/London")) == 4


@pytest.mark.parametrize(
    ("interval_s", "cause"), [(7 * 60, "divide a day"), (0, "10 s or more"), (10, "shorten")]
)
def test_an_unusable_interval_is_named(interval_s, cause):
    with pytest.raises(InputError, match=cause):
        intervals((0, 86_400 * SECOND), interval_s, "UTC")
