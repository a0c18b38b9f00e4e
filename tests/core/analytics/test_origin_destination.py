import tomllib
from collections import Counter
from itertools import takewhile

import numpy as np
import pytest

from resight.analytics.origin_destination import origin_destination
from resight.simulation.district import District, district_tables
from resight.site import Site
from tests.core.analytics.given_matches import observe, repeated, site_of


@pytest.mark.parametrize("with_bridges", [True, False])
def test_corrected_shares_are_within_three_points_where_raw_ones_are_far_off(with_bridges):
    site_tables = tomllib.loads(district_tables())
    if not with_bridges:
        site_tables["links"] = site_tables["links"][:5]
    site = Site.model_validate(site_tables)
    district = District(7, (1500, 2400))
    true_journeys = list(takewhile(lambda journey: journey[0].time_s < 30_000, district.journeys()))
    reported_journeys = [
        [(crossing.camera, crossing.time_s) for crossing in journey if crossing.reported]
        for journey in true_journeys
    ]
    random = np.random.default_rng(0)

    def status_on(link_key):
        miss_rate = 0.25 if link_key == ("bridge", "market") else 0.04
        if random.random() >= miss_rate:
            return "matched"
        return "ambiguous" if random.random() < 0.4 else "unmatched"

    observations = observe(site, reported_journeys, status_on=status_on)
    table = origin_destination(observations, observations.span)

    true_counts = Counter((journey[0].camera, journey[-1].camera) for journey in true_journeys)
    raw_errors = []
    corrected_errors = []
    for flow in table.flows:
        true_share = true_counts[flow.origin, flow.destination] / len(true_journeys)
        raw_errors.append(abs(flow.share - true_share))
        corrected_errors.append(abs(flow.corrected_share - true_share))
    assert max(raw_errors) > 0.15
    assert max(corrected_errors) < 0.03
    assert table.detection_rate == pytest.approx(0.9, abs=0.035)


def test_vehicles_that_really_leave_and_join_are_not_taken_for_one_journey():
    through = [("a", 0), ("b", 40), ("c", 80)]
    leaving = [("a", 0), ("b", 40)]
    joining = [("b", 0), ("c", 40)]
    journeys = repeated([through, through, through, leaving, joining], range(0, 1800, 9))
    observations = observe(site_of("ab", "bc"), journeys)
    flows = origin_destination(observations, observations.span).flows
    assert [flow.corrected_share for flow in flows] == pytest.approx([0.6, 0.2, 0.2], abs=0.03)
    assert all(flow.low <= flow.count <= flow.high for flow in flows)


def test_u_turns_and_unmatched_vehicles_are_counted():
    journeys = [[("a", 0), ("b", 40), ("a", 90)], [("a", 5), ("a", 30)], [("b", 9)]]
    observations = observe(site_of("ab", "ba", "aa"), journeys)
    table = origin_destination(observations, observations.span)
    (flow,) = table.flows
    assert flow.origin == "a"
    assert flow.u_turn is True
    assert flow.count == flow.corrected == 2
    assert [camera.unmatched.count for camera in table.cameras] == [0, 1]
    assert table.match_recall is None
