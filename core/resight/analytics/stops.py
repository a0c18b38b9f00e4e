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


def stopped(departed_s: Floats, travel_s: Floats) -> Flags:
    """Return whether each trip included a stop.

    A vehicle that stopped is overtaken by much quicker ones, and is alone in being slow. Vehicles keep their
    order in a jam, and many are slow in a slow lane, so neither is taken for stops.
    """
    if not len(travel_s):
        return np.zeros(0, bool)
    order = np.argsort(departed_s)
    arrived_s = departed_s + travel_s

    # Each row is one trip. The `nearby` arrays have a column for the trip itself and for each neighbour.
    trip_travel_s = travel_s[order, None]
    trip_arrived_s = arrived_s[order, None]
    nearby_travel_s = _with_neighbours(travel_s[order])
    nearby_arrived_s = _with_neighbours(arrived_s[order])

    arrived_sooner = nearby_arrived_s < trip_arrived_s
    much_quicker = trip_travel_s > np.maximum(MIN_RATIO * nearby_travel_s, nearby_travel_s + MIN_DELAY_S)
    departed_later = slice(NEIGHBOURS + 1, None)
    overtakers = (arrived_sooner & much_quicker)[:, departed_later].sum(axis=1)

    is_slow = travel_s[order] > MIN_RATIO * np.nanmedian(nearby_travel_s, axis=1)

    # Subtract one so as not to count the trip itself.
    neighbours = np.isfinite(nearby_travel_s).sum(axis=1) - 1
    slow_neighbours = (nearby_travel_s > NEARLY_AS_SLOW * trip_travel_s).sum(axis=1) - 1
    is_alone = slow_neighbours < SLOW_LANE_SHARE * neighbours

    has_stopped = np.empty(len(order), bool)
    has_stopped[order] = (overtakers >= MIN_OVERTAKERS) & is_slow & is_alone
    return has_stopped


def _with_neighbours(values: Floats) -> Floats:
    """Return a row for each value, with NEIGHBOURS values on each side of it and NaN beyond the ends."""
    padded = np.pad(values, NEIGHBOURS, constant_values=np.nan)
    return sliding_window_view(padded, 2 * NEIGHBOURS + 1)
