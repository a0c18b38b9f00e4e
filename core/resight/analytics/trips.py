"""Finding the vehicles that went the whole way along a route."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.analytics.classes import majority_classes
from resight.analytics.network import bridged_cameras, route_links
from resight.analytics.observations import Observations
from resight.common.arrays import Flags, Integers
from resight.site import Link, Site

# If many trips are near a link's bound, others are probably beyond it and were never compared.
NEAR_BOUND_MARGIN = 0.08  # as a share of the bound


class Arrivals(NamedTuple):
    """The reports at a route's last camera, and what their matches say of the way that each came."""

    rows: Integers
    is_trip: Flags  # it was matched the whole way
    by_another_road: Flags
    classes: Integers  # of its trip, or else its own
    # These two hold only for the trips.
    first_rows: Integers
    is_near_bound: Flags  # a leg took nearly the shortest or the longest time that its link allows


def find_arrivals(observations: Observations, cameras: Sequence[str]) -> Arrivals:
    """Return the decided reports that could have ended a trip along the route, in time order.

    Each one's matches are followed back until they reach the route's first camera, leave the route, or end.
    """
    site = observations.site
    passes = observations.passes
    rows = passes.decided_at(route_links(site, cameras)[-1].end)
    first_rows = rows.copy()
    places = np.full(len(rows), len(cameras) - 1, np.int32)  # on the route, of the camera that is reached
    by_another_road = np.zeros(len(rows), bool)
    is_near_bound = np.zeros(len(rows), bool)
    steps = [(np.arange(len(rows)), passes.class_of(rows))]

    for place in range(len(cameras) - 1, 0, -1):
        here = np.flatnonzero((places == place) & (passes.earlier[first_rows] >= 0))
        earlier_cameras = passes.camera_of(passes.earlier[first_rows[here]])
        for camera in np.unique(earlier_cameras).tolist():
            numbers = here[earlier_cameras == camera]
            leg = _leg_to(site, cameras, place, passes.cameras[camera])
            if leg is None:
                by_another_road[numbers] = True
                continue
            link, places[numbers] = leg
            later_rows = first_rows[numbers]
            earlier_rows = passes.earlier[later_rows]
            travel_us = passes.time_us[later_rows] - passes.time_us[earlier_rows]
            is_near_bound[numbers] |= _is_near_bound(link, travel_us)
            first_rows[numbers] = earlier_rows
            steps.append((numbers, passes.class_of(earlier_rows)))

    is_trip = places == 0
    trip_classes = majority_classes(len(rows), steps[::-1], passes.unknown_class)
    classes = np.where(is_trip, trip_classes, passes.class_of(rows))
    return Arrivals(rows, is_trip, by_another_road, classes, first_rows, is_near_bound)


def _leg_to(site: Site, cameras: Sequence[str], place: int, from_camera: str) -> tuple[Link, int] | None:
    """Return the link from a camera to a place on the route, and its own place. Another road gives None.

    A camera may be skipped only by a link that bridges it.
    """
    link = site.links_by_key.get((from_camera, cameras[place]))
    if link is None:
        return None
    if from_camera == cameras[place - 1]:
        return link, place - 1
    passed = (from_camera, *bridged_cameras(site, link))
    return (link, place - len(passed)) if tuple(cameras[:place])[-len(passed) :] == passed else None


def _is_near_bound(link: Link, travel_us: Integers) -> Flags:
    shortest_us, longest_us = link.bound_us
    upper_margin_us = NEAR_BOUND_MARGIN * (longest_us - shortest_us)
    lower_margin_us = min(upper_margin_us, NEAR_BOUND_MARGIN * shortest_us)
    return (travel_us < shortest_us + lower_margin_us) | (travel_us > longest_us - upper_margin_us)
