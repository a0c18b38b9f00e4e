"""Ranking a gallery in three passes, each dearer and over fewer."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from resight.arrays import Image
from resight.crops import decode_crop
from resight.identification.cascade import compare
from resight.identification.encoding import Encoding
from resight.identification.evidence import Evidence, explain
from resight.identification.identifier import build_identifier
from resight.identification.model import Model
from resight.identification.views import compare_views
from resight.search.signature import likeness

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
