"""Vehicle classes in the statistics."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from resight.common.arrays import Integers

UNKNOWN_CLASS = "unknown"  # stands for no class, in filters and in counts


class Classed(Protocol):
    """A report in any of its forms."""

    @property
    def vehicle_class(self) -> str | None: ...


def class_of(report: Classed) -> str:
    return report.vehicle_class or UNKNOWN_CLASS


def trip_class(reports: Iterable[Classed]) -> str:
    """Return the class that most of one vehicle's reports give. The earliest report breaks a tie."""
    classes = [name for name in map(class_of, reports) if name != UNKNOWN_CLASS]
    return max(classes, key=classes.count, default=UNKNOWN_CLASS)


def majority_classes(count: int, steps: Sequence[tuple[Integers, Integers]], unknown: int) -> Integers:
    """Do as `trip_class` for many vehicles at once, with numbers for classes.

    Each step, earliest first, has the numbers of some of the vehicles and the class of a report of each.
    """
    vehicles = np.concatenate([numbers[classes != unknown] for numbers, classes in steps])
    classes = np.concatenate([classes[classes != unknown] for _, classes in steps])
    majority = np.full(count, unknown, np.int32)
    majority[vehicles] = classes

    # Only the vehicles whose reports disagree need their votes counted.
    is_disputed = np.zeros(count, bool)
    is_disputed[vehicles[majority[vehicles] != classes]] = True
    classes = classes[is_disputed[vehicles]]
    vehicles = vehicles[is_disputed[vehicles]]
    _, firsts, votes = np.unique(vehicles << 32 | classes, return_index=True, return_counts=True)
    best_first = firsts[np.lexsort((firsts, -votes))]
    disputed, best = np.unique(vehicles[best_first], return_index=True)
    majority[disputed] = classes[best_first[best]]
    return majority
