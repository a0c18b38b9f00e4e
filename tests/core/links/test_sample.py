from resight.links.sample import BestCandidate, take_sample
from resight.site import Link

GAP_US = 10_000_000


def test_a_trip_that_a_person_confirmed_beyond_the_bound_is_not_learned_from():
    link = Link.model_validate({"from": "a", "to": "b", "max_travel_time_s": 100})
    arrivals = []
    for number in range(20, 40):
        travel_time_s = 130 if number % 2 else 40
        best = BestCandidate(camera="a", report=f"a{number}", travel_time_s=travel_time_s, matched=True)
        arrivals.append((number * GAP_US, best))
    upstream_us = [number * GAP_US for number in range(40)]

    sample = take_sample(link, trusted=True, arrivals=arrivals, upstream_us=upstream_us)

    assert sample.travel_s.tolist() == [40] * 10
