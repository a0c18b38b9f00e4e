"""Many pairs of one link as columns, in which form a calibration takes its thousands of them."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from resight.appearance.cue import ABSTAINED
from resight.association.claims import Pair
from resight.common.arrays import Flags, Floats, Integers

Ids = NDArray[np.object_]


class PairTable(NamedTuple):
    """An array for each of these fields of `Pair`, with a row for each pair."""

    earlier: Ids
    later: Ids
    earlier_time_us: Integers
    later_time_us: Integers
    cascade: Floats
    cohort_score: Floats
    global_ratios: Floats
    plates: Integers

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Self:
        global_ratios = np.fromiter(chain.from_iterable([pair.global_ratios for pair in pairs]), float)
        return cls(
            earlier=np.array([pair.earlier for pair in pairs], object),
            later=np.array([pair.later for pair in pairs], object),
            earlier_time_us=np.array([pair.earlier_time_us for pair in pairs], np.int64),
            later_time_us=np.array([pair.later_time_us for pair in pairs], np.int64),
            cascade=np.array([pair.cascade for pair in pairs], float),
            cohort_score=np.array([pair.cohort_score for pair in pairs], float),
            global_ratios=global_ratios.reshape(-1, len(ABSTAINED)),
            plates=np.fromiter([pair.plates for pair in pairs], np.int64),
        )

    @classmethod
    def joined(cls, tables: Sequence["PairTable"]) -> Self:
        """Return the rows of one or more tables."""
        return cls._make(np.concatenate(columns) for columns in zip(*tables, strict=True))

    @property
    def size(self) -> int:
        return len(self.later)

    def rows(self, chosen: Flags | Integers) -> "PairTable":
        return PairTable._make(column[chosen] for column in self)

    def in_order(self) -> "PairTable":
        """Sort the pairs by the later report's time, then by its id, and then by the earlier report's id."""
        return self.rows(np.lexsort((_ranks(self.earlier), _ranks(self.later), self.later_time_us)))


def numbered(ids: Ids) -> Integers:
    """Number the ids in the order in which they first appear."""
    return _positions(ids, list(dict.fromkeys(ids.tolist())))


def _ranks(ids: Ids) -> Integers:
    return _positions(ids, sorted(set(ids.tolist())))


def _positions(ids: Ids, distinct: list[str]) -> Integers:
    positions = {id: position for position, id in enumerate(distinct)}
    return np.fromiter(map(positions.__getitem__, ids.tolist()), np.int64)
