"""Which patterns of arrival are wrong clocks. The service's tests show what follows from one."""

import random

import pytest

from resight.links.clocks import Arrival, LinkEvidence, Surroundings, judge

START_S = 1_800_000_000
FAULT_S = 1800
USUAL_TRAVEL_S = 42


def first_error_s(timing, headway_s=6, gain_s=lambda _: 0, matches=True, seed=0):
    """Return the first error that is found in two hours of traffic, or None.

    From FAULT_S on, `timing` gives a report's clock error and lateness from the time since, and `gain_s`
    what its trip has gained.
    """
    draw = random.Random(seed)
    arrivals = []
    gains_s = {}
    true_s = 0
    while (true_s := true_s + draw.expovariate(1 / headway_s)) < 4 * FAULT_S:
        since_s = true_s - FAULT_S
        error_s, late_s = timing(since_s, draw) if since_s > 0 else (0, 0)
        arrived_s = START_S + true_s + late_s + draw.uniform(0.2, 1)
        arrivals.append(
            Arrival(str(true_s), round(1e6 * (START_S + true_s + error_s)), round(1e6 * arrived_s))
        )
        gains_s[str(true_s)] = draw.gauss(gain_s(since_s) if since_s > 0 else 0, 8)
    arrivals.sort(key=lambda arrival: (arrival.arrived_us, arrival.time_us))

    def link_evidence(run):
        return [LinkEvidence([gains_s[one.id] for one in run[-200:]] if matches else [], len(run[-200:]))]

    around = Surroundings(other_errors_us=lambda _: [0], link_evidence=link_evidence)
    clock = None
    for end in range(1, len(arrivals), max(1, 20 // headway_s)):
        clock = judge(clock, arrivals[max(0, end - 100) : end], around)
        if clock and clock.error_us:
            return clock.error_us / 1e6
        if clock:
            clock = clock.model_copy(update={"travel_s": ((("north", "south"), USUAL_TRAVEL_S),)})
    return None


@pytest.mark.parametrize("headway_s", [6, 200])
@pytest.mark.parametrize("step_s", [-26 * 365 * 86_400, -3600, 30, 3000])
def test_a_step_is_found_with_its_size(step_s, headway_s):
    assert first_error_s(lambda *_: (step_s, 0), headway_s) == pytest.approx(step_s, abs=1.5)


def test_a_step_back_is_found_in_spite_of_uneven_delays():
    assert first_error_s(lambda _, draw: (-3600, draw.uniform(0, 40))) == pytest.approx(-3620, abs=20)


def test_a_slow_drift_either_way_is_found_before_it_is_half_a_trip():
    assert 13 < first_error_s(lambda since_s, _: (since_s / 100, 0)) < 21
    behind_s = first_error_s(lambda since_s, _: (-since_s / 100, 0), gain_s=lambda since_s: since_s / 100)
    assert -21 < behind_s < -13


def test_a_small_step_back_is_found_by_the_matches_that_vanish():
    assert first_error_s(lambda *_: (-40, 0), headway_s=60, matches=False) == pytest.approx(-40, abs=1.5)


LATE_GATEWAYS = {
    "five minutes late for good": lambda *_: (0, 300),
    "twenty seconds late for good": lambda *_: (0, 20),
    "an outage, then all at once": lambda since_s, _: (0, max(0, 2000 - since_s)),
    "an outage, then slowly catching up": lambda since_s, _: (0, max(0, 1000 - since_s / 4)),
    "an outage, then the newest first": lambda since_s, _: (0, max(0, 1.2 * (1000 - since_s))),
    "falling behind": lambda since_s, _: (0, since_s / 20),
    "batches every five minutes": lambda since_s, _: (0, -since_s % 300),
    "old footage at five times its speed": lambda since_s, _: (-86_400, -0.8 * since_s),
}


@pytest.mark.parametrize("headway_s", [20, 100])
@pytest.mark.parametrize("name", LATE_GATEWAYS)
def test_late_reports_are_no_wrong_clock(name, headway_s):
    assert first_error_s(LATE_GATEWAYS[name], headway_s) is None


def test_a_jam_that_also_delays_the_reports_is_no_wrong_clock():
    """A gateway may report a vehicle only when it has left the picture."""
    assert first_error_s(lambda _, draw: (0, draw.uniform(22, 38)), 12, gain_s=lambda _: 30) is None
