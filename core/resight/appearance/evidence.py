"""Why a pair scored as it did, patch by patch, in a form to store and to draw."""

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from resight.appearance.cascade.cascade import Comparison
from resight.appearance.cascade.pyramid import BOXES, FRACTIONS, SIDES
from resight.appearance.cascade.views import PairScore
from resight.appearance.keypoints.evidence import KeypointEvidence

RelativeBox = tuple[float, float, float, float]


class PatchEvidence(BaseModel):
    earlier_box: RelativeBox = Field(
        description="Left, top, width and height, as fractions of the earlier crop"
    )
    later_box: RelativeBox = Field(description="Where it matched best, as fractions of the later crop")
    distance: float = Field(description="1 - normalized correlation")
    contribution: float = Field(description="What it added to the score")


_PATCHES = TypeAdapter(list[PatchEvidence])
_SIDES = np.array(SIDES)[BOXES[:, :1]]
_EARLIER_BOXES = FRACTIONS[:, [1, 0, 3, 2]]


class Evidence(BaseModel):
    """The score is the sum of `baseline`, `alignment`, `colour`, `other_views` and each `contribution`."""

    model: str = Field(description="The id of the model that scored the pair")
    score: float = Field(
        description="Log likelihood ratio of same to different, before the cohort correction"
    )
    earlier_view: int = Field(description="The view of each report that matched best, and is explained here")
    later_view: int
    baseline: float
    alignment: float
    colour: float
    other_views: float = Field(description="What the other views that were tried took from the score")
    patches: list[PatchEvidence] = Field(description="In the cascade's order")
    keypoints: KeypointEvidence | None = Field(
        description="If the link has descriptors, and they were needed"
    )


def explain(verdict: PairScore, model_id: str) -> Evidence:
    comparison, by_keypoints = verdict.best, verdict.keypoints.contribution if verdict.keypoints else 0
    baseline, alignment, layout, histogram, _ = comparison.parts
    return Evidence(
        model=model_id,
        score=round(verdict.score, 4),
        earlier_view=verdict.best_views[0],
        later_view=verdict.best_views[1],
        baseline=round(baseline, 4),
        alignment=round(alignment, 4),
        colour=round(layout + histogram, 4),
        other_views=round(verdict.score - by_keypoints - comparison.score, 4),
        keypoints=verdict.keypoints,
        patches=_explain_steps(comparison),
    )


def _explain_steps(comparison: Comparison) -> list[PatchEvidence]:
    (boxes, found), warp = comparison.searched, comparison.warp
    earlier = _EARLIER_BOXES[boxes]
    centres = (earlier[:, :2] + earlier[:, 2:] / 2 + found[:, 1::-1] / _SIDES[boxes]) @ warp[:, :2].T + warp[
        :, 2
    ]
    sizes = warp.diagonal() * earlier[:, 2:]  # the shear is left out, to keep it a box
    places = np.concatenate([earlier, centres - sizes / 2, sizes], axis=1).round(3).tolist()
    figures = (found[:, 2:] * (1, comparison.patch_weight)).round(4).tolist()
    return _PATCHES.validate_python(
        [
            {"earlier_box": place[:4], "later_box": place[4:], "distance": distance, "contribution": added}
            for place, (distance, added) in zip(places, figures, strict=True)
        ]
    )
