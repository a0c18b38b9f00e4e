"""Choosing the routes whose travel times are worth reporting."""

from collections import Counter
from itertools import pairwise

from resight.analytics.observations import Observations
from resight.analytics.travel_times import MIN_COUNT

Cameras = tuple[str, ...]

MAX_LONGER_ROUTES = 10
MAX_ROUTE_CAMERAS = 30


def usual_routes(observations: Observations) -> list[Cameras]:
    """Return the links, and the commonest routes past three cameras or more that have enough journeys."""
    links = observations.site.links_by_key
    counts = Counter[Cameras]()
    journeys = observations.selected_journeys(observations.span)
    for route, count in observations.journeys.count_paths(journeys).items():
        # A past journey may have used a link that has since been removed.
        if 2 < len(route) <= MAX_ROUTE_CAMERAS and all(link in links for link in pairwise(route)):
            counts[route] = count
    longer = [route for route, count in counts.most_common(MAX_LONGER_ROUTES) if count >= MIN_COUNT]
    return [*links, *longer]
