"""A link's scorer, window and prior: at one camera time, and as they change over time."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Self

from resight.appearance.scorer import LinkScorer
from resight.association.plate_cue import USUAL_PLATE_RATIOS, PlateRatios
from resight.site.link import MIN_PROBABILITY, LinkKey, to_window_us

UNUSUAL_SHARE = 0.2  # of the prior is spread evenly over the window, so that a jam is still matched
DISTRUST = 5.0  # the log odds that a claim loses on a link that is not trusted: about 150-fold
# The share of pairs of different vehicles that no cue can tell apart, such as two vans of a fleet.
TWIN_RATE = 4e-4
THROUGH_ROAD_ODDS = 11.0  # the continuing odds where about three in four vehicles pass both cameras
_USUAL_WIDTH = 2 * NormalDist().inv_cdf(0.95)  # in standard deviations, from the 5th percentile to the 95th


@dataclass(frozen=True)
class LinkVersion:
    """The settings by which a link scores and decides its pairs for a period of camera time."""

    scorer: LinkScorer
    window_s: tuple[float, float]  # the shortest and longest travel times that are searched
    usual_s: tuple[float, float] | None = None  # the travel times of nine trips in ten
    min_probability: float = MIN_PROBABILITY  # a claim must be likelier than this to become a match
    trusted: bool = True  # whether the two cameras are taken to share traffic
    continuing_odds: float = THROUGH_ROAD_ODDS  # over the number of candidates, the prior odds on each
    free_share: float = 1  # of the candidates, those that no report continues
    twin_rate: float = TWIN_RATE
    plate_ratios: PlateRatios = USUAL_PLATE_RATIOS

    @property
    def ids(self) -> dict[str, str | None]:
        """The ids of the model and of the descriptors, as the API shows them."""
        return {"model": self.scorer.model.id, "descriptors": self.scorer.cue_ids.get("keypoints")}

    @cached_property
    def window_us(self) -> tuple[int, int]:
        return to_window_us(self.window_s)

    def at(self, time_us: int) -> Self:
        """Return this version, so that it can stand in for a `Timeline` that never changes."""
        return self

    def allows(self, travel_us: int) -> bool:
        shortest_us, longest_us = self.window_us
        return shortest_us <= travel_us <= longest_us

    @property
    def distrust(self) -> float:
        return 0 if self.trusted else DISTRUST

    def log_prior(self, travel_time_s: float) -> float:
        """Return the log of `time_ratio`. A link that is not trusted has `DISTRUST` taken off."""
        return math.log(self.time_ratio(travel_time_s)) - self.distrust

    def time_ratio(self, travel_time_s: float) -> float:
        """Return how much likelier a travel time is for one vehicle than for two different ones.

        The times between different vehicles are spread evenly over the window. Those of one vehicle are
        mostly log-normal, with `usual_s` as the 5th and 95th percentiles.
        """
        if self._log_times is None:
            return 1
        if travel_time_s <= 0:
            return UNUSUAL_SHARE
        usual_density = self._log_times.pdf(math.log(travel_time_s)) / travel_time_s
        shortest_s, longest_s = self.window_s
        return UNUSUAL_SHARE + (1 - UNUSUAL_SHARE) * usual_density * (longest_s - shortest_s)

    @cached_property
    def _log_times(self) -> NormalDist | None:
        if self.usual_s is None:
            return None
        log_low, log_high = map(math.log, self.usual_s)
        return NormalDist(mu=(log_low + log_high) / 2, sigma=(log_high - log_low) / _USUAL_WIDTH)


@dataclass(frozen=True)
class Timeline:
    """A link's versions in time order. A pair is judged by the one in effect at its later report's time."""

    starts_us: Sequence[int]  # the camera time from which each version is in effect; the first is 0
    versions: Sequence[LinkVersion]

    def at(self, time_us: int) -> LinkVersion:
        if time_us >= self.starts_us[-1]:  # as most times are
            return self.versions[-1]
        return self.versions[self._index_at(time_us)]

    def widest_us(self, since_us: int) -> tuple[int, int]:
        """Return the smallest window that holds every window in effect from a time on."""
        windows = [version.window_us for version in self.versions[self._index_at(since_us) :]]
        return min(shortest for shortest, _ in windows), max(longest for _, longest in windows)

    def _index_at(self, time_us: int) -> int:
        return max(0, bisect_right(self.starts_us, time_us) - 1)


LinkTimelines = Mapping[LinkKey, LinkVersion | Timeline]
