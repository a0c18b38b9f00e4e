"""Turning labelled vehicles into small groups, each like the traffic in one travel-time window."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cohort import TYPICAL_SIZE
from resight.common.arrays import Image, Integers
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.augmentation import change_camera

OWN_LINK_ROUNDS, ANY_CAMERA_ROUNDS = 3, 8
MAX_GROUPS = 160  # more would cost time and add little to so few coefficients
MIN_GROUP = 3
WOBBLE = 0.35  # the strength of the change that each vehicle gets for itself

# Whether a vehicle is surely none of some others, all by index. Without labels, it may be one that came back.
Different = Callable[[int, Sequence[int]], bool]


class TooFewDifferentError(Exception):
    """Most of the vehicles cannot be told from enough others to form groups."""


class Group(NamedTuple):
    """Crops at the same index are of one vehicle; all other pairs are different."""

    earlier: list[Encoding]
    later: list[Encoding]


class Groups:
    """The groups are made afresh, and alike, on each pass, so that only one is ever in memory."""

    def __init__(
        self, vehicles: Sequence[LabelledVehicle], any_camera: bool, different: Different | None = None
    ) -> None:
        self._vehicles, self._any_camera = vehicles, any_camera
        random, plan = np.random.default_rng(0), list[tuple[int, list[int]]]()
        shapes = np.log([vehicle.earlier[0].shape[1] / vehicle.earlier[0].shape[0] for vehicle in vehicles])
        for turn in range(ANY_CAMERA_ROUNDS if any_camera else OWN_LINK_ROUNDS):
            # Vehicles of like shape go together: telling a car from a motorcycle teaches little.
            order = np.argsort(shapes + random.normal(0, 0.25, len(shapes)))
            parts = _deal(order.tolist(), different) if different else _split(order)
            plan += [(turn, part) for part in parts]
        self._plan = plan[:: len(plan) // MAX_GROUPS + 1]

    def __len__(self) -> int:
        return len(self._plan)

    def __iter__(self) -> Iterator[Group]:
        for seed, (turn, members) in enumerate(self._plan):
            random = np.random.default_rng(seed)
            vehicles = [self._vehicles[member] for member in members]
            ends = [
                [vehicle.earlier[int(random.integers(len(vehicle.earlier)))] for vehicle in vehicles],
                [vehicle.later[int(random.integers(len(vehicle.later)))] for vehicle in vehicles],
            ]
            if turn >= (2 if self._any_camera else 1):
                ends[1] = self._changed(ends[1], random)
            if self._any_camera and turn % 2:
                ends.reverse()
            yield Group(*([Encoding(crop) for crop in crops] for crops in ends))

    def _changed(self, crops: list[Image], random: np.random.Generator) -> list[Image]:
        if self._any_camera:
            camera = random.integers(2**32)  # one seed for the whole group: the same change for all
            crops = [change_camera(crop, np.random.default_rng(camera)) for crop in crops]
        return [change_camera(crop, random, WOBBLE) for crop in crops]


def _split(order: Integers) -> list[list[int]]:
    return [part.tolist() for part in np.array_split(order, max(1, len(order) // (TYPICAL_SIZE + 1)))]


def _deal(order: list[int], different: Different) -> list[list[int]]:
    """Each vehicle joins the first group that has room, and whose members all differ from it."""
    parts: list[list[int]] = []
    for member in order:
        fitting = (part for part in parts if len(part) <= TYPICAL_SIZE and different(member, part))
        if part := next(fitting, None):
            part.append(member)
        else:
            parts.append([member])
    parts = [part for part in parts if len(part) >= MIN_GROUP]
    if 2 * sum(map(len, parts)) < len(order):
        raise TooFewDifferentError
    return parts
