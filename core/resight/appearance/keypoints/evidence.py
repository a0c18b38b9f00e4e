"""Turns the matched keypoints of two crops into a contribution to the pair's score."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel, Field

from resight.appearance.keypoints.description import Description, Descriptor, describe
from resight.appearance.keypoints.matching import agreeing_matches
from resight.common.arrays import Image

MAX_CONTRIBUTION = 12.0  # for or against; training sees too few impostors to support longer odds


class KeypointMatch(BaseModel):
    """One spot on a vehicle, found in both crops."""

    earlier: tuple[float, float] = Field(description="Across and down, as fractions of the earlier crop")
    later: tuple[float, float] = Field(description="The same, of the later crop")


class KeypointEvidence(BaseModel):
    """The keypoints that two crops share, and what they added to the pair's score."""

    descriptors: str = Field(description="The id of the descriptors that matched the keypoints")
    contribution: float = Field(description="What they added to the score")
    matches: list[KeypointMatch] = Field(description="Those that agree on one motion, closest first")


class Calibration(NamedTuple):
    """The fitted rule for when keypoints are compared, and for what their matches are then worth."""

    model_id: str  # of the cascade whose scores it was fitted to
    undecided: tuple[float, float]  # keypoints are compared if the cascade's score is between these
    weights: tuple[float, float, float]  # of 1, the cascade's score, and the root of the number of matches

    def contribution(self, cascade_score: float, match_count: int) -> float:
        """Return what the matches add to the cascade's score.

        The cascade and the keypoints see the same marks, so their log ratios cannot simply be summed.
        The contribution is their joint log ratio minus the cascade's.
        """
        constant, score_weight, match_weight = self.weights
        joint_score = constant + score_weight * cascade_score + match_weight * math.sqrt(match_count)
        return min(max(joint_score - cascade_score, -MAX_CONTRIBUTION), MAX_CONTRIBUTION)


@dataclass(frozen=True, eq=False)
class LinkDescriptors:
    """A descriptor and its calibration for one link, which is what a descriptor file holds."""

    id: str
    descriptor: Descriptor
    calibration: Calibration

    def is_undecided(self, cascade_score: float) -> bool:
        """Say whether keypoints are worth comparing, given the score before the cohort correction."""
        low, high = self.calibration.undecided
        return low < cascade_score < high

    def describe(self, crop: Image) -> Description:
        return describe(crop, self.descriptor)

    def weigh(
        self, earlier: Description, later: Description, cascade_score: float
    ) -> KeypointEvidence | None:
        """Return the evidence on an undecided pair, or None if either crop has no keypoints."""
        if not earlier.has_keypoints or not later.has_keypoints:
            return None
        matches = agreeing_matches(earlier, later)
        earlier_positions = earlier.relative_positions()[matches.first].round(3).tolist()
        later_positions = later.relative_positions()[matches.second].round(3).tolist()
        return KeypointEvidence(
            descriptors=self.id,
            contribution=round(self.calibration.contribution(cascade_score, len(matches)), 4),
            matches=[
                KeypointMatch(earlier=earlier_position, later=later_position)
                for earlier_position, later_position in zip(earlier_positions, later_positions, strict=True)
            ],
        )
