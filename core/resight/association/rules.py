"""What a link is decided by."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from resight.descriptors.link.evidence import LinkDescriptors
from resight.identification.model import Model

MIN_PROBABILITY = 0.8
UNUSUAL_SHARE = 0.2  # of the prior, spread over the whole window, so that a jam is still matched
_NINE_IN_TEN = 2 * NormalDist().inv_cdf(0.95)  # standard deviations

LinkKey = tuple[str, str]


@dataclass(frozen=True)
class Rules:
    model: Model
    window_s: tuple[float, float]
    usual_s: tuple[float, float] | None = None  # the travel times of nine trips in ten
    min_probability: float = MIN_PROBABILITY
    descriptors: LinkDescriptors | None = None

    @property
    def ids(self) -> dict[str, str | None]:
        return {"model": self.model.id, "descriptors": self.descriptors.id if self.descriptors else None}

    def log_prior(self, travel_time_s: float) -> float:
        """How much likelier a travel time is for one vehicle than for two that merely share the window."""
        if self.usual_s is None:
            return 0
        low, high = map(math.log, self.usual_s)
        density = (
            NormalDist((low + high) / 2, (high - low) / _NINE_IN_TEN).pdf(math.log(travel_time_s))
            / travel_time_s
        )
        return math.log(UNUSUAL_SHARE + (1 - UNUSUAL_SHARE) * density * (self.window_s[1] - self.window_s[0]))
