import pytest

from resight.common.times import DAY_US
from resight_service.workers.self_training import reports_needed


@pytest.mark.parametrize("is_ready", [True, False])
def test_each_attempt_doubles_the_reports_needed(is_ready):
    needed = [reports_needed(attempts, is_ready, since_last_attempt_us=0) for attempts in range(5)]
    assert needed == [150, 300, 600, 1200, 2400]


def test_the_doubling_ends_sooner_for_a_link_that_is_not_ready():
    assert reports_needed(attempts=50, is_ready=True, since_last_attempt_us=0) == 38_400
    assert reports_needed(attempts=50, is_ready=False, since_last_attempt_us=0) == 2400


def test_after_a_day_a_link_needs_no_more_reports_than_at_first():
    assert reports_needed(attempts=3, is_ready=True, since_last_attempt_us=DAY_US) == 1200
    assert reports_needed(attempts=3, is_ready=True, since_last_attempt_us=DAY_US + 1) == 150
