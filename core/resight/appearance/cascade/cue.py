"""The cascade as a cue: one score for two reports that may have several views each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resight.appearance.cascade.cascade import Comparison, compare_all
from resight.appearance.cascade.correction import Correction, encoding_of
from resight.appearance.cascade.identifier import Identifier, build_identifier
from resight.appearance.cascade.model import Model
from resight.appearance.cue import CueScore, GalleryItem, PairScore
from resight.common.reports import Report
from resight.imaging.overlay import Overlay

# If the two best views score between these, the other views are tried too.
UNDECIDED_ABOVE = -6.0
UNDECIDED_BELOW = 12.0

ViewPair = tuple[int, int]  # the earlier report's view, and the later report's
BEST_CROPS: ViewPair = (0, 0)


@dataclass(slots=True, kw_only=True)
class CascadeScore(CueScore):
    """The cascade's part in a pair's score, with the comparison of the views that matched best."""

    comparison: Comparison


class CascadeCue:
    """The hyper-feature cascade, with the colours that its stopping thresholds include.

    Its templates are identifiers. It abstains on a report that has none.
    """

    name = "cascade"

    def __init__(self, model: Model, earlier: Correction, later: Correction) -> None:
        self.model = model
        self.id = model.id + earlier.suffix
        self._earlier_correction = earlier
        self._later_correction = later

    def fits(self, model_id: str) -> bool:
        return model_id == self.model.id

    def with_overlays(self, earlier: Overlay | None, later: Overlay | None) -> "CascadeCue":
        return CascadeCue(self.model, Correction(earlier), Correction(later, self.model.transfer))

    def templates(self, report: Report) -> list[bytes]:
        encodings = [encoding_of(crop, self._earlier_correction) for crop in report.crops]
        return [build_identifier(encoding, self.model).to_bytes() for encoding in encodings]

    def compare(
        self, query: Report, gallery: Sequence[GalleryItem], so_far: Sequence[PairScore]
    ) -> list[CascadeScore | None]:
        templates = [item.templates(self) for item in gallery]
        usable = [index for index, views in enumerate(templates) if views]
        comparisons = self._compare_with([templates[index][0] for index in usable], query.crops[0])

        scores: list[CascadeScore | None] = [None] * len(gallery)
        undecided: dict[int, dict[ViewPair, Comparison]] = {}
        for index, comparison in zip(usable, comparisons, strict=True):
            has_other_views = len(query.crops) > 1 or len(templates[index]) > 1
            if has_other_views and UNDECIDED_ABOVE < comparison.score < UNDECIDED_BELOW:
                undecided[index] = {BEST_CROPS: comparison}
            else:
                scores[index] = CascadeScore(
                    comparison.score,
                    comparison.cohort_score,
                    comparison.searches,
                    BEST_CROPS,
                    comparison=comparison,
                )

        if undecided:
            self._try_other_views(query, templates, undecided)
        for index, by_views in undecided.items():
            scores[index] = _combine_views(by_views)
        return scores

    def _try_other_views(
        self,
        query: Report,
        templates: Sequence[Sequence[bytes]],
        undecided: Mapping[int, dict[ViewPair, Comparison]],
    ) -> None:
        """Add a comparison of every other pair of views to each undecided gallery item."""
        for later_view, crop in enumerate(query.crops):
            wanted = [
                (index, earlier_view)
                for index in undecided
                for earlier_view in range(len(templates[index]))
                if (earlier_view, later_view) != BEST_CROPS
            ]
            comparisons = self._compare_with([templates[index][view] for index, view in wanted], crop)
            for (index, earlier_view), comparison in zip(wanted, comparisons, strict=True):
                undecided[index][earlier_view, later_view] = comparison

    def _compare_with(self, templates: Sequence[bytes], later_crop: bytes) -> list[Comparison]:
        if not templates:
            return []
        identifiers = [Identifier.from_bytes(template) for template in templates]
        return compare_all(identifiers, encoding_of(later_crop, self._later_correction), self.model)


def _combine_views(by_views: Mapping[ViewPair, Comparison]) -> CascadeScore:
    """Take the mean of the views' likelihood ratios.

    A clear view then outweighs a hidden one, while trying many views gains a false pair nothing.
    """
    best_views = max(sorted(by_views), key=lambda views: by_views[views].score)
    best = by_views[best_views]
    comparisons = by_views.values()
    mean_ratio_to_best = math.fsum(math.exp(other.score - best.score) for other in comparisons) / len(
        by_views
    )
    return CascadeScore(
        log_ratio=best.score + math.log(mean_ratio_to_best),
        cohort_score=by_views[BEST_CROPS].cohort_score,  # so that it means the same for every pair
        searches=sum(comparison.searches for comparison in comparisons),
        best_views=best_views,
        comparison=best,
    )
