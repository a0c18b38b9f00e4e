"""When a link measures its cameras: by the hour or by the number of reports, whichever is more often."""

from unittest.mock import patch

import numpy as np
import pytest

from resight.common.times import HOUR_US
from resight.links import checks
from resight.links.history import History
from resight.links.schedule import ALL_STEPS_UNTIL, PROFILE_STEP, is_due
from resight.site import Link

LINK = Link.model_validate({"from": "north", "to": "south", "travel_time_s": [20, 80]})


class SteadyTraffic:
    """As much of a `LinkData` as the schedule reads."""

    def __init__(self, per_hour, hours):
        self.times_us = np.linspace(HOUR_US, (1 + hours) * HOUR_US, per_hour * hours).astype(int)

    def next_report_us(self, camera, after_us):
        return int(self.times_us[np.searchsorted(self.times_us, after_us, "right")])

    def count(self, camera, since_us, until_us):
        return int(((self.times_us >= since_us) & (self.times_us <= until_us)).sum())


@pytest.mark.parametrize(("per_hour", "expected_gap_h"), [(300, 1), (2 * PROFILE_STEP, 0.5)])
def test_a_grown_link_measures_its_cameras_at_even_gaps(per_hour, expected_gap_h):
    traffic = SteadyTraffic(per_hour, hours=4)
    history = History.first(LINK, "model").with_pins(model=False, window=True)
    checked_us = 0
    with (
        patch.object(checks, "_next_profiles", return_value=None) as measure,
        patch.object(checks, "_next_calibration", return_value=None),
    ):
        until_us = int(traffic.times_us[-2])
        while is_due(history, checked_us, until_us):
            checked_us = checks.check_link(LINK, history, None, checked_us, until_us, traffic).checked_us
    calls = [call.args for call in measure.call_args_list]
    times_us = [now_us for *_, now_us, seen, _ in calls if seen > 2 * ALL_STEPS_UNTIL]
    assert len(times_us) > 1
    assert np.diff(times_us) / HOUR_US == pytest.approx(expected_gap_h, abs=0.01)
