"""Whether a sample shows that two cameras share traffic, and in what time."""

import math
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats
from resight.links.sample import Sample

CHANCE_SHARE = 0.3  # of reports that may find a look-alike among strangers, where most vehicles have twins
STRAY_SHARE = 0.1  # the same, of ordinary traffic
MIN_MATCHES = 8
CONVINCING = 14.0  # a surprise that chance gives about once in a million tries
BUNCHES = np.array([[1.7], [4], [10]])  # the longest over the shortest, of travel times that count as bunched
MIN_BUNCHED_SHARE = 0.03  # of the reports, beyond chance: traffic lights bunch strangers a little too
NEIGHBOURLY = 1.3
MARGIN = 1.7  # of the window, beyond the usual times
JAM_ROOM = 4  # times the median, that it reaches at least: a jam in one lane shows in no other way
SLACK_S = 1.0  # added to the ratios above, for links that take a few seconds


class Fit(NamedTuple):
    window_s: tuple[float, float]
    usual_s: tuple[float, float]


def binomial_surprisal(count: Floats | float, total: Floats | float, chance: Floats | float) -> Floats:
    """Minus the log of Chernoff's bound on a count that far above its chance. It is negative below."""
    chance = np.clip(chance, 1e-6, 1 - 1e-6)
    share = np.clip(np.divide(count, total), 1e-9, 1 - 1e-9)
    divergence = share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    return np.asarray(np.sign(share - chance) * total * divergence)


def has_peak(sample: Sample, bound_s: tuple[float, float]) -> bool:
    """Matches by chance are spread evenly over the bound, and true ones are not."""
    found_s = np.sort(sample.found_s)
    if len(found_s) < MIN_MATCHES:
        return False
    ends_s = np.minimum(found_s * BUNCHES + SLACK_S, bound_s[1])
    others = np.searchsorted(found_s, ends_s, "right") - np.arange(len(found_s)) - 1.0
    chance = (ends_s - found_s) / max(sample.reach_s - bound_s[0], SLACK_S)
    beyond_chance = others - chance * len(found_s) >= MIN_BUNCHED_SHARE * len(sample.times_us)
    return bool((beyond_chance & (binomial_surprisal(others, len(found_s) - 1, chance) > CONVINCING)).any())


def is_plentiful(sample: Sample) -> bool:
    found = len(sample.found_s)
    return found >= MIN_MATCHES and bool(
        binomial_surprisal(found, len(sample.times_us), CHANCE_SHARE) > CONVINCING
    )


def fit_window(sample: Sample, bound_s: tuple[float, float]) -> Fit:
    """From the matches that have more neighbours in travel time than strays would. Few give a wide one."""
    found_s = np.sort(sample.found_s)
    lows_s, highs_s = found_s / NEIGHBOURLY - SLACK_S / 2, found_s * NEIGHBOURLY + SLACK_S / 2
    neighbours = np.searchsorted(found_s, highs_s) - np.searchsorted(found_s, lows_s)
    strays = min(STRAY_SHARE * len(sample.times_us), len(found_s) / 2)
    kept_s = found_s[neighbours >= 2 + 2 * strays * (highs_s - lows_s) / (bound_s[1] - bound_s[0])]
    kept_s = kept_s if len(kept_s) >= len(found_s) / 3 else found_s
    low, high = np.log(np.quantile(kept_s, (0.05, 0.95)))
    doubt = 0.03 + (high - low + 0.3) / math.sqrt(len(kept_s))
    shortest_s, longest_s = math.exp(low - doubt), math.exp(high + doubt)
    widest_s = max(longest_s * MARGIN + SLACK_S, JAM_ROOM * float(np.median(kept_s)))
    window_s = max(bound_s[0], shortest_s / MARGIN - SLACK_S), min(bound_s[1], widest_s)
    return Fit(
        (max(bound_s[0], math.floor(window_s[0])), min(bound_s[1], math.ceil(window_s[1]))),
        (max(window_s[0], round(shortest_s, 3), 1e-6), min(window_s[1], round(longest_s, 3) + 1e-3)),
    )
