"""Divides labelled vehicles into small training groups, each like the traffic in one travel-time window."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.camera_transfer import aspect_of
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cohort import TYPICAL_SIZE
from resight.common.arrays import Image, Integers
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.augmentation import change_camera

# In each round every vehicle joins one group. The first rounds use the crops as they are, and the rest
# augment the later ones. A model for any camera also swaps the two cameras in every second round.
OWN_LINK_ROUNDS = 3
OWN_LINK_PLAIN_ROUNDS = 1
ANY_CAMERA_ROUNDS = 8
ANY_CAMERA_PLAIN_ROUNDS = 2

MAX_GROUPS = 160  # more would cost time and add little to so few coefficients
GROUP_SIZE = TYPICAL_SIZE + 1  # a vehicle and its cohort
MIN_GROUP_SIZE = 3
VEHICLE_AUGMENTATION = 0.35  # the strength of the camera change that each vehicle gets for itself
LOG_ASPECT_NOISE = 0.25  # added before vehicles are sorted by shape, so that each round's groups differ

# Says whether a vehicle is surely none of some others, all given by index. Without labels, two of the
# vehicles may be one that came back.
Different = Callable[[int, Sequence[int]], bool]


class TooFewDifferentError(Exception):
    """The error that most of the vehicles cannot be told from enough others to form groups."""


class Group(NamedTuple):
    """Some vehicles at two cameras. Crops at the same index show one vehicle, and all other pairs differ."""

    earlier: list[Encoding]
    later: list[Encoding]


class _PlannedGroup(NamedTuple):
    round_number: int
    members: list[int]  # indices of vehicles


class Groups:
    """The training groups for some vehicles.

    Each pass over it makes the same groups afresh, so that only one is ever in memory.
    """

    def __init__(
        self, vehicles: Sequence[LabelledVehicle], any_camera: bool, different: Different | None = None
    ) -> None:
        self._vehicles = vehicles
        self._any_camera = any_camera
        self._plan = _plan_groups(vehicles, ANY_CAMERA_ROUNDS if any_camera else OWN_LINK_ROUNDS, different)

    def __len__(self) -> int:
        return len(self._plan)

    def __iter__(self) -> Iterator[Group]:
        for seed, planned in enumerate(self._plan):
            yield self._make_group(planned, np.random.default_rng(seed))

    def _make_group(self, planned: _PlannedGroup, random: np.random.Generator) -> Group:
        vehicles = [self._vehicles[member] for member in planned.members]
        earlier = [_draw_view(vehicle.earlier, random) for vehicle in vehicles]
        later = [_draw_view(vehicle.later, random) for vehicle in vehicles]

        plain_rounds = ANY_CAMERA_PLAIN_ROUNDS if self._any_camera else OWN_LINK_PLAIN_ROUNDS
        if planned.round_number >= plain_rounds:
            later = self._augment(later, random)
        if self._any_camera and planned.round_number % 2 == 1:
            earlier, later = later, earlier
        return Group(earlier=[Encoding(crop) for crop in earlier], later=[Encoding(crop) for crop in later])

    def _augment(self, crops: list[Image], random: np.random.Generator) -> list[Image]:
        if self._any_camera:
            camera_seed = random.integers(2**32)  # one seed gives the whole group the same new camera
            crops = [change_camera(crop, np.random.default_rng(camera_seed)) for crop in crops]
        return [change_camera(crop, random, VEHICLE_AUGMENTATION) for crop in crops]


def _draw_view(views: Sequence[Image], random: np.random.Generator) -> Image:
    return views[int(random.integers(len(views)))]


def _plan_groups(
    vehicles: Sequence[LabelledVehicle], rounds: int, different: Different | None
) -> list[_PlannedGroup]:
    """Put vehicles of like shape together, as little is learned by telling a car from a motorcycle."""
    random = np.random.default_rng(0)
    log_aspects = np.log([aspect_of(vehicle.earlier[0]) for vehicle in vehicles])
    plan = []
    for round_number in range(rounds):
        order = np.argsort(log_aspects + random.normal(0, LOG_ASPECT_NOISE, len(vehicles)))
        groups = _group_first_fit(order, different) if different else _group_evenly(order)
        plan += [_PlannedGroup(round_number, members) for members in groups]
    return plan[:: len(plan) // MAX_GROUPS + 1]


def _group_evenly(order: Integers) -> list[list[int]]:
    group_count = max(1, len(order) // GROUP_SIZE)
    return [members.tolist() for members in np.array_split(order, group_count)]


def _group_first_fit(order: Integers, different: Different) -> list[list[int]]:
    """Put each vehicle in the first group that has room, and whose members all differ from it."""
    groups: list[list[int]] = []
    for vehicle in order.tolist():
        for members in groups:
            if len(members) < GROUP_SIZE and different(vehicle, members):
                members.append(vehicle)
                break
        else:
            groups.append([vehicle])

    large_groups = [members for members in groups if len(members) >= MIN_GROUP_SIZE]
    grouped_count = sum(len(members) for members in large_groups)
    if grouped_count < len(order) / 2:
        raise TooFewDifferentError
    return large_groups
