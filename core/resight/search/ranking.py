"""Ranking stored reports against a photo in three passes, each slower than the last and over fewer."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from resight.appearance.evidence import Evidence
from resight.appearance.gallery import LoadedReport, report_of_crops
from resight.appearance.scorer import LinkScorer
from resight.appearance.signature import likeness
from resight.imaging.crops import decode_crop

SHORTLIST = 400  # reports that are scored against the photo; raising it finds more, and takes longer
FINALISTS = 50  # reports that are scored the other way round as well
LIKENESS_WEIGHT = 10  # what the signatures' likeness, from -1 to 1, adds to a score

CropFetcher = Callable[[list[str]], Mapping[str, bytes]]  # gives the best crop of each report that has one


class Hit(NamedTuple):
    """A stored report that looks like the photo. In its evidence the photo is the earlier crop."""

    report: str
    score: float
    evidence: Evidence


def search(
    photo: bytes, signatures: Mapping[str, bytes], fetch_crops: CropFetcher, scorer: LinkScorer, limit: int
) -> list[Hit]:
    """The best hits, best first. `photo` is a crop as it is stored, and `signatures` are by report id."""
    bonuses = _shortlist(photo, signatures)
    reports = {id: report_of_crops(crop) for id, crop in fetch_crops(list(bonuses)).items()}
    query = report_of_crops(photo)

    gallery_of_query = [LoadedReport(query)]
    forward = {id: scorer.score(report, gallery_of_query)[0].cascade for id, report in reports.items()}
    finalists = sorted(forward, key=lambda id: -forward[id] - bonuses[id])[:FINALISTS]

    backward = scorer.score(query, [LoadedReport(reports[id]) for id in finalists])
    scores = {
        id: round((forward[id] + pair.cascade) / 2 + bonuses[id], 3)
        for id, pair in zip(finalists, backward, strict=True)
    }
    best = sorted(scores, key=lambda id: -scores[id])[:limit]
    return [Hit(id, scores[id], scorer.explain(query, reports[id])) for id in best]


def _shortlist(photo: bytes, signatures: Mapping[str, bytes]) -> dict[str, float]:
    """The reports whose signatures are most like the photo's, each with what that adds to its score."""
    ids = sorted(signatures)
    likenesses = likeness(decode_crop(photo), b"".join(signatures[id] for id in ids))
    most_alike = np.argsort(-likenesses)[:SHORTLIST]
    return {ids[index]: LIKENESS_WEIGHT * float(likenesses[index]) for index in most_alike}
