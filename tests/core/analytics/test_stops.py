import numpy as np
import pytest

from resight.analytics.stops import stopped


def jam(departed_s):
    return np.interp(departed_s, (900, 906, 1800, 2000), (50, 150, 150, 50))


def one_slow_lane(departed_s):
    is_in_slow_lane = departed_s % 12 != 0  # every other vehicle
    return 200 if 900 < departed_s < 1800 and is_in_slow_lane else 50


def traffic_lights(departed_s):
    return 50 + departed_s % 90


@pytest.mark.parametrize("typical_travel_s", [jam, one_slow_lane, traffic_lights])
def test_congestion_is_never_taken_for_stops(typical_travel_s):
    departed_s = np.arange(0, 3000, 6.0)
    noise = np.random.default_rng(0).lognormal(0, 0.1, len(departed_s))
    travel_s = np.array([typical_travel_s(time_s) for time_s in departed_s]) * noise
    assert stopped(departed_s, travel_s).mean() <= 0.02
