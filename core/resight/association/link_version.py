"""What a link is decided by, at one camera time and over time."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Self

from resight.appearance.scorer import LinkScorer
from resight.site.link import MIN_PROBABILITY, LinkKey, to_window_us

UNUSUAL_SHARE = 0.2  # of the prior, spread over the whole window, so that a jam is still matched
DISTRUST = 5.0  # log odds taken off, where the cameras have not been shown to share traffic
_NINE_IN_TEN = 2 * NormalDist().inv_cdf(0.95)  # standard deviations


@dataclass(frozen=True)
class LinkVersion:
    scorer: LinkScorer
    window_s: tuple[float, float]
    usual_s: tuple[float, float] | None = None  # the travel times of nine trips in ten
    min_probability: float = MIN_PROBABILITY
    trusted: bool = True

    @property
    def ids(self) -> dict[str, str | None]:
        """The ids of the model and of the descriptors, as the API shows them."""
        return {"model": self.scorer.model.id, "descriptors": self.scorer.cue_ids.get("keypoints")}

    @cached_property
    def window_us(self) -> tuple[int, int]:
        return to_window_us(self.window_s)

    def at(self, time_us: int) -> Self:
        """Rules that never change are their own timeline."""
        return self

    def allows(self, travel_us: int) -> bool:
        return self.window_us[0] <= travel_us <= self.window_us[1]

    def log_prior(self, travel_time_s: float) -> float:
        """How much likelier a travel time is for one vehicle than for two that merely share the window."""
        distrust = 0 if self.trusted else DISTRUST
        if self.usual_s is None:
            return -distrust
        low, high = map(math.log, self.usual_s)
        density = (
            NormalDist((low + high) / 2, (high - low) / _NINE_IN_TEN).pdf(math.log(travel_time_s))
            / travel_time_s
        )
        width_s = self.window_s[1] - self.window_s[0]
        return math.log(UNUSUAL_SHARE + (1 - UNUSUAL_SHARE) * density * width_s) - distrust


@dataclass(frozen=True)
class Timeline:
    """A link's versions. A pair is judged by the one in effect at its later report's time."""

    starts_us: Sequence[int]  # in order, and the first is 0
    versions: Sequence[LinkVersion]

    def at(self, time_us: int) -> LinkVersion:
        return self.versions[max(0, bisect_right(self.starts_us, time_us) - 1)]

    def widest_us(self, since_us: int) -> tuple[int, int]:
        """A window that holds all those in effect from a time on."""
        windows = [
            one.window_us for one in self.versions[max(0, bisect_right(self.starts_us, since_us) - 1) :]
        ]
        return min(shortest for shortest, _ in windows), max(longest for _, longest in windows)


LinkTimelines = Mapping[LinkKey, LinkVersion | Timeline]
