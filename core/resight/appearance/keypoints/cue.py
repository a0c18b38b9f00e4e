"""Matched keypoints as a cue, for the pairs that the cascade has left undecided."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from resight.appearance.cue import CueScore, GalleryItem, PairScore
from resight.appearance.keypoints.description import Description
from resight.appearance.keypoints.evidence import KeypointEvidence, LinkDescriptors
from resight.common.reports import Report
from resight.imaging.crops import decode_crop
from resight.imaging.overlay import NO_OVERLAY, KeptPart, Overlay

KEPT_DESCRIPTIONS = 1024  # an earlier report is a candidate of many later ones


@dataclass(slots=True, kw_only=True)
class KeypointScore(CueScore):
    """The keypoints' part in a pair's score, with the matches that earned it."""

    evidence: KeypointEvidence


class KeypointCue:
    """A link's keypoint descriptors. They are slow, so they abstain unless the score so far is undecided."""

    name = "keypoints"

    def __init__(
        self,
        descriptors: LinkDescriptors,
        earlier_overlay: Overlay = NO_OVERLAY,
        later_overlay: Overlay = NO_OVERLAY,
    ) -> None:
        self.descriptors = descriptors
        self.id = descriptors.id
        self._earlier_overlay = earlier_overlay
        self._later_overlay = later_overlay

    def fits(self, model_id: str) -> bool:
        return model_id == self.descriptors.calibration.model_id

    def with_overlays(self, earlier: Overlay | None, later: Overlay | None) -> "KeypointCue":
        return KeypointCue(self.descriptors, earlier or NO_OVERLAY, later or NO_OVERLAY)

    def templates(self, report: Report) -> list[bytes]:
        """Nothing is stored, as most crops never need describing."""
        return []

    def compare(
        self, query: Report, gallery: Sequence[GalleryItem], so_far: Sequence[PairScore]
    ) -> list[KeypointScore | None]:
        return [self._compare_pair(query, item, pair) for item, pair in zip(gallery, so_far, strict=True)]

    def _compare_pair(self, query: Report, item: GalleryItem, so_far: PairScore) -> KeypointScore | None:
        if not self.descriptors.is_undecided(so_far.cascade):
            return None
        earlier_crops = item.crops()
        if not earlier_crops:
            return None
        earlier_view, later_view = so_far.best_views
        earlier, earlier_part = _describe(
            self.descriptors, earlier_crops[earlier_view], self._earlier_overlay
        )
        later, later_part = _describe(self.descriptors, query.crops[later_view], self._later_overlay)
        evidence = self.descriptors.weigh(earlier, later, so_far.cascade)
        if evidence is None:
            return None
        for match in evidence.matches:
            match.earlier = earlier_part.stored_point(match.earlier)
            match.later = later_part.stored_point(match.later)
        return KeypointScore(evidence.contribution, evidence=evidence)


@lru_cache(KEPT_DESCRIPTIONS)
def _describe(descriptors: LinkDescriptors, crop: bytes, overlay: Overlay) -> tuple[Description, KeptPart]:
    """Describe what the overlay leaves of a crop. The mask is dropped from the result, to save memory."""
    image = decode_crop(crop)
    kept = overlay.kept_part(image)
    # Filling a mask in removes the keypoints of its outline. Those of the fill itself are dropped.
    description = descriptors.describe(overlay.remove(image))
    is_shown = ~kept.hides(description.relative_positions())
    shown = description._replace(
        keypoints=description.keypoints[is_shown], values=description.values[is_shown]
    )
    return shown, kept._replace(hidden=None)
