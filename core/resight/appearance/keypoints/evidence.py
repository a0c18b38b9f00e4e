"""What matched keypoints add to a pair's score."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel, Field

from resight.appearance.keypoints.description import Description, Descriptor, describe
from resight.appearance.keypoints.matching import agreeing_matches
from resight.common.arrays import Image

MAX_CONTRIBUTION = 12.0  # either way; training sees too few rivals to vouch for longer odds


class KeypointMatch(BaseModel):
    earlier: tuple[float, float] = Field(description="Across and down, as fractions of the earlier crop")
    later: tuple[float, float] = Field(description="The same, of the later crop")


class KeypointEvidence(BaseModel):
    descriptors: str = Field(description="The id of the descriptors that matched the keypoints")
    contribution: float = Field(description="What they added to the score")
    matches: list[KeypointMatch] = Field(description="Those that agree on one motion, closest first")


class Calibration(NamedTuple):
    model_id: str  # of the cascade whose scores these are
    undecided: tuple[float, float]
    weights: tuple[float, float, float]  # constant, cascade score, root of the number of matches

    def contribution(self, score: float, matches: int) -> float:
        """Cascade and keypoints see the same marks, so it is their joint log ratio, less the cascade's."""
        constant, by_score, by_matches = self.weights
        joint = constant + by_score * score + by_matches * math.sqrt(matches)
        return min(max(joint - score, -MAX_CONTRIBUTION), MAX_CONTRIBUTION)


@dataclass(frozen=True, eq=False)
class LinkDescriptors:
    id: str
    descriptor: Descriptor
    calibration: Calibration

    def is_undecided(self, score: float) -> bool:
        """Whether keypoints are worth their time, for a cascade's score before the cohort correction."""
        low, high = self.calibration.undecided
        return low < score < high

    def describe(self, crop: Image) -> Description:
        return describe(crop, self.descriptor)

    def weigh(self, earlier: Description, later: Description, score: float) -> KeypointEvidence | None:
        """The evidence on an undecided pair, or None if either crop has no keypoints."""
        if not len(earlier.keypoints) or not len(later.keypoints):
            return None
        matches = agreeing_matches(earlier, later)
        starts = earlier.fractions()[matches.first].round(3).tolist()
        ends = later.fractions()[matches.second].round(3).tolist()
        return KeypointEvidence(
            descriptors=self.id,
            contribution=round(self.calibration.contribution(score, len(starts)), 4),
            matches=[
                KeypointMatch(earlier=start, later=end) for start, end in zip(starts, ends, strict=True)
            ],
        )
