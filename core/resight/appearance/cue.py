"""The interface of a cue: one kind of evidence on whether two reports show the same vehicle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from resight.common.reports import Report


@dataclass(slots=True)
class CueScore:
    """One cue's part in a pair's score. A cue may subclass it to keep what explains that part."""

    log_ratio: float  # what the cue adds to the log likelihood ratio of same to different
    # The same, after a fixed amount of work, so that it can be compared between pairs. See cohort.py.
    cohort_score: float = 0.0
    searches: int = 0  # correlation searches of a patch
    best_views: tuple[int, int] | None = None  # the earlier and the later view, if the cue chose any


@dataclass(slots=True)
class PairScore:
    """How alike two reports look: the sum of the cues' parts, before the cohort correction."""

    parts: tuple[CueScore, ...] = ()  # in the cues' order, without those that abstained
    score: float = 0.0
    cohort_score: float = 0.0

    def plus(self, part: CueScore) -> "PairScore":
        return PairScore(
            (*self.parts, part), self.score + part.log_ratio, self.cohort_score + part.cohort_score
        )

    @property
    def searches(self) -> int:
        return sum(part.searches for part in self.parts)

    @property
    def best_views(self) -> tuple[int, int]:
        """The earlier and the later view that matched best. View 0 is a report's best crop."""
        return next((part.best_views for part in self.parts if part.best_views), (0, 0))


class GalleryItem(Protocol):
    """An earlier report, as a cue sees it. It loads its templates and crops only when it is asked."""

    @property
    def report(self) -> Report:
        """The report itself. Its `crops` may be left out, so ask `crops()` for them."""

    def templates(self, cue: "Cue") -> Sequence[bytes]:
        """What `cue.templates` gives for the report. It is empty if the report's crops have expired."""

    def crops(self) -> Sequence[bytes]:
        """The encoded crop of every view, or none at all if any has expired."""


class Cue(Protocol):
    """One kind of evidence. Cues run in order, and each sees the score so far, as they overlap."""

    @property
    def name(self) -> str:
        """The kind of cue, such as "cascade"."""

    @property
    def id(self) -> str:
        """A digest of the cue's coefficients. Its templates are stored under this id."""

    def fits(self, model_id: str) -> bool:
        """Whether the cue's log ratios hold beside the cascade model with this id."""

    def templates(self, report: Report) -> list[bytes]:
        """What the builder stores ahead of time: one template for each view, or none at all."""

    def compare(
        self, query: Report, gallery: Sequence[GalleryItem], so_far: Sequence[PairScore]
    ) -> Sequence[CueScore | None]:
        """The cue's part for each item, or None to abstain. No part may depend on the other items."""
