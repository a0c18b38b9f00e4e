"""Telling a vehicle that stopped on the way from one that was held up with all the rest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from resight.common.arrays import Flags, Floats

NEIGHBOURS = 8  # on each side, by time of departure
MIN_DELAY_S = 30
MIN_RATIO = 1.8  # to those that overtook it
MIN_OVERTAKERS = 3
COMPANY = 1 / 3  # if this share of its neighbours is nearly as slow, it is a slow lane and no stop


def stopped(departed_s: Floats, travel_s: Floats) -> Flags:
    """A jam keeps its order, so it is never taken for stops: only what is overtaken by far is."""
    if not len(travel_s):
        return np.zeros(0, bool)
    order = np.argsort(departed_s)
    own_s, arrived_s = travel_s[order, None], (departed_s + travel_s)[order, None]
    others_s, others_arrived_s = (
        sliding_window_view(np.pad(values[:, 0], NEIGHBOURS, constant_values=np.nan), 2 * NEIGHBOURS + 1)
        for values in (own_s, arrived_s)
    )
    overtaking = (others_arrived_s < arrived_s) & (
        own_s > np.maximum(MIN_RATIO * others_s, others_s + MIN_DELAY_S)
    )
    company = (others_s > 0.75 * own_s).sum(axis=1) - 1
    known = np.isfinite(others_s).sum(axis=1) - 1
    overtaken = overtaking[:, NEIGHBOURS + 1 :].sum(axis=1) >= MIN_OVERTAKERS
    far_behind = own_s[:, 0] > MIN_RATIO * np.nanmedian(others_s, axis=1)
    flags = np.empty(len(order), bool)
    flags[order] = overtaken & far_behind & (company < COMPANY * known)
    return flags
