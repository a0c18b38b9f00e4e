"""Why a pair scored as it did, patch by patch, in a form to store and to draw."""

import numpy as np
from pydantic import BaseModel, Field

from resight.descriptors.link.evidence import KeypointEvidence
from resight.identification.cascade import Comparison, Step
from resight.identification.pyramid import BOXES, SIDES
from resight.identification.views import Verdict

Box = tuple[float, float, float, float]


class PatchEvidence(BaseModel):
    earlier_box: Box = Field(description="Left, top, width and height, as fractions of the earlier crop")
    later_box: Box = Field(description="Where it matched best, as fractions of the later crop")
    distance: float = Field(description="1 - normalized correlation")
    contribution: float = Field(description="What it added to the score")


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


def explain(verdict: Verdict, model_id: str) -> Evidence:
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
        patches=[_explain_step(step, comparison) for step in comparison.steps],
    )


def _explain_step(step: Step, comparison: Comparison) -> PatchEvidence:
    level, *pixels = BOXES[step.box].tolist()
    top, left, height, width = (value / SIDES[level] for value in pixels)
    shift = np.divide((step.shift_across, step.shift_down), SIDES[level])
    centre = comparison.warp @ (left + width / 2 + shift[0], top + height / 2 + shift[1], 1)
    size = np.diag(comparison.warp) * (width, height)  # the shear is left out, to keep it a box
    return PatchEvidence(
        earlier_box=_rounded(left, top, width, height),
        later_box=_rounded(*(centre - size / 2).tolist(), *size.tolist()),
        distance=round(step.distance, 4),
        contribution=round(step.log_ratio * comparison.patch_weight, 4),
    )


def _rounded(left: float, top: float, width: float, height: float) -> Box:
    return round(left, 3), round(top, 3), round(width, 3), round(height, 3)
