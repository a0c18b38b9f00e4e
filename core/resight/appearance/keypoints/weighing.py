"""Adding the keypoints' evidence to a pair that the cascade has left undecided."""

from collections.abc import Sequence
from functools import lru_cache

from resight.appearance.cascade.views import PairScore
from resight.appearance.keypoints.description import Description
from resight.appearance.keypoints.evidence import LinkDescriptors
from resight.imaging.crops import decode_crop

KEPT_DESCRIPTIONS = 1024  # an earlier report is a candidate of many later ones


def with_keypoints(
    verdict: PairScore, descriptors: LinkDescriptors | None, earlier: Sequence[bytes], later: Sequence[bytes]
) -> PairScore:
    """Given each report's crops. Only the two views that matched best are described."""
    if not descriptors or not descriptors.is_undecided(verdict.score):
        return verdict
    first, second = (
        _describe(descriptors, crops[view])
        for crops, view in zip((earlier, later), verdict.best_views, strict=True)
    )
    found = descriptors.weigh(first, second, verdict.score)
    return verdict._replace(score=verdict.score + found.contribution, keypoints=found) if found else verdict


@lru_cache(KEPT_DESCRIPTIONS)
def _describe(descriptors: LinkDescriptors, crop: bytes) -> Description:
    return descriptors.describe(decode_crop(crop))
