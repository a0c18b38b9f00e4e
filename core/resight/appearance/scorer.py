"""The one scorer. Every score of a pair, in any command or role, comes from here."""

from collections.abc import Sequence
from pathlib import Path

from resight.appearance import cohort
from resight.appearance.cascade.cue import CascadeCue
from resight.appearance.cascade.model import Model, load_model
from resight.appearance.cue import Cue, GalleryItem, PairScore
from resight.appearance.evidence import Evidence, explain
from resight.appearance.gallery import LoadedReport
from resight.appearance.keypoints.cue import KeypointCue
from resight.appearance.keypoints.file import load_descriptors
from resight.common.reports import Report


class LinkScorer:
    """Scores how alike reports look, with a model's cascade first and then any further cues."""

    def __init__(self, model: Model, further_cues: Sequence[Cue] = ()) -> None:
        self.model = model
        self.cues: Sequence[Cue] = (CascadeCue(model), *further_cues)

    @property
    def id(self) -> str:
        """The model's id. It is stored with each pair, and finds the model again for the pair's evidence."""
        return self.model.id

    @property
    def cue_ids(self) -> dict[str, str]:
        """Each cue's id, by the cue's name."""
        return {cue.name: cue.id for cue in self.cues}

    def with_model(self, model: Model) -> "LinkScorer":
        """The same scorer with another cascade model, and without the cues that do not fit that model."""
        return LinkScorer(model, [cue for cue in self.cues[1:] if cue.fits(model.id)])

    def score(self, query: Report, gallery: Sequence[GalleryItem]) -> list[PairScore]:
        """Score a later report against each earlier one. They go in one call only for speed."""
        scores = [PairScore()] * len(gallery)
        for cue in self.cues:
            parts = cue.compare(query, gallery, scores)
            scores = [
                so_far if part is None else so_far.plus(part)
                for so_far, part in zip(scores, parts, strict=True)
            ]
        return scores

    def normalize(
        self, score: float, later_cohort: Sequence[float], earlier_cohort: Sequence[float]
    ) -> float:
        """Correct a pair's score by the cohort scores that its two reports got with other vehicles."""
        return cohort.correct(score, later_cohort, earlier_cohort, self.model)

    @property
    def normalize_slope(self) -> float:
        """`normalize` is linear in the score, with this slope."""
        return cohort.score_weight(self.model)

    def explain(self, earlier: Report, later: Report) -> Evidence:
        """Score one pair and say why. Scoring is exact, so evidence never needs to be stored."""
        (pair,) = self.score(later, [LoadedReport(earlier)])
        return explain(pair, self.model, later)


def read_scorer(model_file: Path | None = None, descriptors_file: Path | None = None) -> LinkScorer:
    """The scorer that a link's files describe. With no model file it has the default model."""
    model = load_model(model_file)
    further_cues: list[Cue] = []
    if descriptors_file:
        further_cues.append(KeypointCue(load_descriptors(descriptors_file, model)))
    return LinkScorer(model, further_cues)
