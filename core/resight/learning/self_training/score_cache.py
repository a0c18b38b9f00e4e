"""Scoring pairs of reports with one model, by their best views."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from resight.appearance import cohort
from resight.appearance.cascade.cascade import compare_all
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import Identifier, build_identifier
from resight.appearance.cascade.model import Model
from resight.learning.self_training.unlabelled_reports import UnlabelledReport
from resight.learning.self_training.unlabelled_traffic import CandidatePair

KEPT_ENCODINGS = 48  # each holds a few hundred kilobytes of views


class Scored(NamedTuple):
    score: float
    cohort_score: float


class ScoreCache:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._identifiers: dict[int, Identifier] = {}
        self._scores: dict[tuple[int, int], Scored] = {}
        self._encode = lru_cache(KEPT_ENCODINGS)(lambda later: Encoding(model.correct(later.crop())))

    def scores(self, trips: Iterable[CandidatePair]) -> dict[CandidatePair, Scored]:
        by_later = defaultdict[UnlabelledReport, list[CandidatePair]](list)
        for trip in trips:
            by_later[trip.later].append(trip)
        return {
            trip: scored
            for later, own in by_later.items()
            for trip, scored in zip(own, self._score([trip.earlier for trip in own], later), strict=True)
        }

    def corrected(self, trips: Sequence[CandidatePair]) -> dict[CandidatePair, float]:
        """Each one's score, against the cohorts that the others give its two reports."""
        scores = self.scores(trips)
        random, cohorts = np.random.default_rng(0), defaultdict[UnlabelledReport, list[CandidatePair]](list)
        for index in random.permutation(len(trips)):
            for sighting in trips[index]:
                if len(cohorts[sighting]) <= cohort.TYPICAL_SIZE:
                    cohorts[sighting].append(trips[index])

        def others(trip: CandidatePair, sighting: UnlabelledReport) -> list[float]:
            return [scores[other].cohort_score for other in cohorts[sighting] if other != trip]

        return {
            trip: cohort.correct(score, others(trip, trip.later), others(trip, trip.earlier), self.model)
            for trip, (score, _) in scores.items()
        }

    def _score(self, candidates: list[UnlabelledReport], later: UnlabelledReport) -> list[Scored]:
        if new := [one for one in candidates if (one.picture, later.picture) not in self._scores]:
            found = compare_all([self._identifier(one) for one in new], self._encode(later), self.model)
            for earlier, result in zip(new, found, strict=True):
                self._scores[earlier.picture, later.picture] = Scored(result.score, result.cohort_score)
        return [self._scores[earlier.picture, later.picture] for earlier in candidates]

    def _identifier(self, earlier: UnlabelledReport) -> Identifier:
        if earlier.picture not in self._identifiers:
            self._identifiers[earlier.picture] = build_identifier(Encoding(earlier.crop()), self.model)
        return self._identifiers[earlier.picture]
