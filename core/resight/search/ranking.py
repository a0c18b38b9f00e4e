"""Ranking a gallery in three passes, each dearer and over fewer."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.cascade import compare
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.model import Model
from resight.appearance.cascade.views import compare_views
from resight.appearance.evidence import Evidence, explain
from resight.appearance.signature import likeness
from resight.common.arrays import Image
from resight.imaging.crops import decode_crop

SIFTED = 400  # that the query's cascade is run on; raising it finds more, and takes longer
FINALISTS = 50  # whose own cascades are run on the query as well
LIKENESS_WEIGHT = 10


class Found(NamedTuple):
    report: str
    score: float
    evidence: Evidence


def search(
    query: Image,
    gallery: Mapping[str, bytes],
    crops: Callable[[list[str]], Mapping[str, bytes]],
    model: Model,
) -> list[Found]:
    """The best first. `gallery` has each report's signature; `crops` fetches those that are kept."""
    asked, ids = Encoding(query), sorted(gallery)
    alike = likeness(query, b"".join(map(gallery.__getitem__, ids)))
    bonus = {ids[index]: LIKENESS_WEIGHT * float(alike[index]) for index in np.argsort(-alike)[:SIFTED]}
    identifier, stored = build_identifier(asked, model), crops(list(bonus))
    verdicts = {
        id: compare_views([identifier], [Encoding(decode_crop(crop))], model) for id, crop in stored.items()
    }
    found = []
    for id in sorted(verdicts, key=lambda id: -verdicts[id].score - bonus[id])[:FINALISTS]:
        back = compare(build_identifier(Encoding(decode_crop(stored[id])), model), asked, model)
        score = (verdicts[id].score + back.score) / 2 + bonus[id]
        found.append(Found(id, round(score, 3), explain(verdicts[id], model.id)))
    return sorted(found, key=lambda one: -one.score)
