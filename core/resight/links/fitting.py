"""Testing whether a sample shows that two cameras share traffic, and fitting a window to its travel times."""

import math
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats
from resight.links.sample import Sample

MIN_MATCHES = 8  # fewer never show that two cameras share traffic
CONVINCING_SURPRISAL = 14.0  # chance gives this much about once in a million tries
SLACK_S = 1.0  # added to ranges that are set as ratios, for links that take only a few seconds

USUAL_CHANCE_SHARE = 0.1  # of reports, which may match a look-alike by chance in ordinary traffic

# The widths of the peaks that are sought, each as its longest travel time over its shortest.
PEAK_WIDTHS = np.array([[1.7], [4], [10]])
# The share of the reports that a peak must hold beyond chance. Traffic lights make chance matches gather too.
MIN_PEAK_SHARE = 0.03

NEIGHBOUR_RATIO = 1.3  # two matches are neighbours if their travel times differ by less than this factor
USUAL_QUANTILES = (0.05, 0.95)

# The usual times are widened at both ends for the error of their estimate. These are in log travel time.
MIN_WIDENING = 0.03
EXTRA_SPREAD = 0.3  # added to the measured spread, as a few matches may lie close together by luck

WINDOW_MARGIN = 1.7  # the factor by which the window reaches beyond the usual times
JAM_ROOM = 4  # it also reaches this many times the median, as a jam in one lane shows in no other way


class Fit(NamedTuple):
    """The travel times that were fitted to a sample."""

    window_s: tuple[float, float]  # those to search
    usual_s: tuple[float, float]  # those of nine trips in ten


def binomial_surprisal(count: Floats | float, total: Floats | float, chance: Floats | float) -> Floats:
    """Return how surprising `count` successes in `total` tries are, if each succeeds with `chance`.

    This is minus the log of Chernoff's bound on so extreme a count. It is positive for a count above what
    chance would give, and negative for one below.
    """
    chance = np.clip(chance, 1e-6, 1 - 1e-6)
    share = np.clip(np.divide(count, total), 1e-9, 1 - 1e-9)
    divergence = share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    return np.asarray(np.sign(share - chance) * total * divergence)


def has_peak(sample: Sample, bound_s: tuple[float, float]) -> bool:
    """Whether the matches gather at some travel time. Chance matches are spread evenly, and true ones not.

    Each match is tried as the start of a peak of each width. The arrays have a row for each width, and a
    column for each match.
    """
    starts_s = np.sort(sample.matched_travel_s)
    match_count = len(starts_s)
    if match_count < MIN_MATCHES:
        return False
    shortest_s, longest_s = bound_s
    ends_s = np.minimum(starts_s * PEAK_WIDTHS + SLACK_S, longest_s)

    # The match that starts a peak is in it by construction, so only the others are evidence.
    others_in_peak = np.searchsorted(starts_s, ends_s, "right") - np.arange(match_count) - 1.0
    chance_in_peak = (ends_s - starts_s) / max(sample.reach_s - shortest_s, SLACK_S)
    is_large = others_in_peak - chance_in_peak * match_count >= MIN_PEAK_SHARE * len(sample.times_us)
    is_surprising = binomial_surprisal(others_in_peak, match_count - 1, chance_in_peak) > CONVINCING_SURPRISAL
    return bool((is_large & is_surprising).any())


def fit_window(sample: Sample, bound_s: tuple[float, float]) -> Fit:
    """Fit the usual travel times to a sample, and a window around them. Few matches give a wide fit."""
    travel_s = _without_outliers(sample, bound_s)
    log_low, log_high = np.log(np.quantile(travel_s, USUAL_QUANTILES))
    widening = MIN_WIDENING + (log_high - log_low + EXTRA_SPREAD) / math.sqrt(len(travel_s))
    usual_from_s = math.exp(log_low - widening)
    usual_to_s = math.exp(log_high + widening)

    shortest_s, longest_s = bound_s
    jam_s = JAM_ROOM * float(np.median(travel_s))
    window_from_s = max(shortest_s, usual_from_s / WINDOW_MARGIN - SLACK_S)
    window_to_s = min(longest_s, max(usual_to_s * WINDOW_MARGIN + SLACK_S, jam_s))

    # The window is rounded outwards to seconds, and the usual times to milliseconds. The prior takes their
    # logarithms, so they must start above zero and must not be equal.
    return Fit(
        window_s=(max(shortest_s, math.floor(window_from_s)), min(longest_s, math.ceil(window_to_s))),
        usual_s=(
            max(window_from_s, round(usual_from_s, 3), 1e-6),
            min(window_to_s, round(usual_to_s, 3) + 1e-3),
        ),
    )


def _without_outliers(sample: Sample, bound_s: tuple[float, float]) -> Floats:
    """Return the sorted travel times that have more neighbours than chance matches would give them.

    If that leaves under a third of the matches, they are too thinly spread to judge, and all are returned.
    """
    travel_s = np.sort(sample.matched_travel_s)
    lows_s = travel_s / NEIGHBOUR_RATIO - SLACK_S / 2
    highs_s = travel_s * NEIGHBOUR_RATIO + SLACK_S / 2
    nearby_counts = np.searchsorted(travel_s, highs_s) - np.searchsorted(travel_s, lows_s)

    # A count must include the match itself, one more, and twice the chance matches expected in its range.
    shortest_s, longest_s = bound_s
    chance_matches = min(USUAL_CHANCE_SHARE * len(sample.times_us), len(travel_s) / 2)
    needed_counts = 2 + 2 * chance_matches * (highs_s - lows_s) / (longest_s - shortest_s)
    inliers_s: Floats = travel_s[nearby_counts >= needed_counts]
    return inliers_s if len(inliers_s) >= len(travel_s) / 3 else travel_s
