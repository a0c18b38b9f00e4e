"""Scoring pairs of reports with one model, by their best views."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from resight.identification import cohort
from resight.identification.cascade import compare
from resight.identification.encoding import Encoding
from resight.identification.identifier import Identifier, build_identifier
from resight.identification.model import Model
from resight.teaching.sightings import Sighting
from resight.teaching.traffic import Trip

KEPT_ENCODINGS = 48  # each holds a few hundred kilobytes of views


class Scorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._identifiers: dict[int, Identifier] = {}
        self._scores: dict[tuple[int, int], tuple[float, float]] = {}
        self._encode = lru_cache(KEPT_ENCODINGS)(lambda later: Encoding(model.correct(later.crop())))

    def score(self, trip: Trip) -> tuple[float, float]:
        """The score and the cohort score."""
        if (key := (trip.earlier.picture, trip.later.picture)) not in self._scores:
            found = compare(self._identifier(trip.earlier), self._encode(trip.later), self.model)
            self._scores[key] = found.score, found.cohort_score
        return self._scores[key]

    def corrected(self, trips: Sequence[Trip]) -> dict[Trip, float]:
        """Each one's score, against the cohorts that the others give its two reports."""
        scores = {trip: self.score(trip) for trip in sorted(trips, key=lambda trip: trip.later.time_s)}
        random, cohorts = np.random.default_rng(0), defaultdict[Sighting, list[Trip]](list)
        for index in random.permutation(len(trips)):
            for sighting in trips[index]:
                if len(cohorts[sighting]) <= cohort.TYPICAL_SIZE:
                    cohorts[sighting].append(trips[index])

        def others(trip: Trip, sighting: Sighting) -> list[float]:
            return [scores[other][1] for other in cohorts[sighting] if other != trip]

        return {
            trip: cohort.correct(score, others(trip, trip.later), others(trip, trip.earlier), self.model)
            for trip, (score, _) in scores.items()
        }

    def _identifier(self, earlier: Sighting) -> Identifier:
        if earlier.picture not in self._identifiers:
            self._identifiers[earlier.picture] = build_identifier(Encoding(earlier.crop()), self.model)
        return self._identifiers[earlier.picture]
