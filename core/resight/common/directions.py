"""Which way a vehicle moves in its camera's picture. A heading is in degrees, clockwise from straight up."""

import math
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator

DirectionName = Literal["up", "right", "down", "left"]
_CLOCKWISE_FROM_UP: tuple[DirectionName, ...] = get_args(DirectionName)
_RIGHT_ANGLE_DEG = 90


def _lower_case(name: object) -> object:
    return name.lower() if isinstance(name, str) else name


Direction = Annotated[DirectionName, BeforeValidator(_lower_case)]  # as people write it, in any letter case


def heading_of_step(across: float, down: float) -> float:
    """Return the heading of a movement in the picture, in whole degrees."""
    return round(math.degrees(math.atan2(across, -down))) % 360


def heading_of(direction: DirectionName) -> float:
    return _RIGHT_ANGLE_DEG * _CLOCKWISE_FROM_UP.index(direction)


def nearest_direction(heading_deg: float | None) -> DirectionName | None:
    if heading_deg is None:
        return None
    quarter_turns = round(heading_deg / _RIGHT_ANGLE_DEG)
    return _CLOCKWISE_FROM_UP[quarter_turns % 4]


def moves_towards(heading_deg: float | None, direction: DirectionName | None) -> bool:
    """Whether a heading is less than a right angle from a direction. If either is None, it is taken to be."""
    if heading_deg is None or direction is None:
        return True
    difference_deg = (heading_deg - heading_of(direction) + 180) % 360 - 180
    return abs(difference_deg) < _RIGHT_ANGLE_DEG
