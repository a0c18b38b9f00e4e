"""Telling a vehicle that stopped on the way from one that was held up with all the rest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from resight.common.arrays import Flags, Floats

NEIGHBOURS = 8  # the trips that a trip is compared with on each side, by time of departure
MIN_DELAY_S = 30  # over the vehicles that overtook it
MIN_RATIO = 1.8  # to their travel times, and to its neighbours' median
MIN_OVERTAKERS = 3
NEARLY_AS_SLOW = 0.75  # as a share of its travel time
SLOW_LANE_SHARE = 1 / 3  # if this share of its neighbours is nearly as slow, it was in a slow lane
AT_ONCE = 20_000  # trips; this bounds the memory


def stopped(departed_s: Floats, travel_s: Floats) -> Flags:
    """Return whether each trip included a stop.

    A vehicle that stopped is overtaken by much quicker ones, and is alone in being slow. Vehicles keep their
    order in a jam, and many are slow in a slow lane, so neither is taken for stops.
    """
    if not len(travel_s):
        return np.zeros(0, bool)
    order = np.argsort(departed_s, kind="stable")
    nearby_travel_s = _with_neighbours(travel_s[order])
    nearby_arrived_s = _with_neighbours((departed_s + travel_s)[order])
    has_stopped = np.empty(len(order), bool)
    for start in range(0, len(order), AT_ONCE):
        chunk = slice(start, start + AT_ONCE)
        has_stopped[order[chunk]] = _stopped_among(nearby_travel_s[chunk], nearby_arrived_s[chunk])
    return has_stopped


def _stopped_among(nearby_travel_s: Floats, nearby_arrived_s: Floats) -> Flags:
    """Each row is one trip. It has a column for each neighbour, and one in the middle for the trip itself."""
    itself = slice(NEIGHBOURS, NEIGHBOURS + 1)
    departed_later = slice(NEIGHBOURS + 1, None)
    later_travel_s = nearby_travel_s[:, departed_later]
    arrived_sooner = nearby_arrived_s[:, departed_later] < nearby_arrived_s[:, itself]
    much_slower_s = np.maximum(MIN_RATIO * later_travel_s, later_travel_s + MIN_DELAY_S)
    overtakers = (arrived_sooner & (nearby_travel_s[:, itself] > much_slower_s)).sum(axis=1)
    has_stopped: Flags = overtakers >= MIN_OVERTAKERS

    # Few trips are overtaken so, and only they need the other tests.
    nearby_travel_s = nearby_travel_s[has_stopped]
    is_slow = nearby_travel_s[:, NEIGHBOURS] > MIN_RATIO * np.nanmedian(nearby_travel_s, axis=1)

    # Subtract one so as not to count the trip itself.
    neighbours = np.isfinite(nearby_travel_s).sum(axis=1) - 1
    slow_neighbours = (nearby_travel_s > NEARLY_AS_SLOW * nearby_travel_s[:, itself]).sum(axis=1) - 1
    is_alone = slow_neighbours < SLOW_LANE_SHARE * neighbours

    has_stopped[np.flatnonzero(has_stopped)] = is_slow & is_alone
    return has_stopped


def _with_neighbours(values: Floats) -> Floats:
    """Return a row for each value, with NEIGHBOURS values on each side of it and NaN beyond the ends."""
    padded = np.pad(values, NEIGHBOURS, constant_values=np.nan)
    return sliding_window_view(padded, 2 * NEIGHBOURS + 1)
