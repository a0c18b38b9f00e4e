"""Which way a vehicle moves in its camera's picture. A heading is in degrees, clockwise from straight up."""

import math
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator

DirectionName = Literal["up", "right", "down", "left"]
Direction = Annotated[
    DirectionName, BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)
]

_NAMES: tuple[DirectionName, ...] = get_args(DirectionName)


def heading_of_step(across: float, down: float) -> float:
    return round(math.degrees(math.atan2(across, -down))) % 360


def heading_of(direction: DirectionName) -> float:
    return 90 * _NAMES.index(direction)


def nearest_direction(heading_deg: float | None) -> DirectionName | None:
    return None if heading_deg is None else _NAMES[round(heading_deg / 90) % 4]


def heads(heading_deg: float | None, direction: DirectionName | None) -> bool:
    """Whether it moves that way at all. An unknown heading may, and no direction means any."""
    if heading_deg is None or direction is None:
        return True
    return abs((heading_deg - heading_of(direction) + 180) % 360 - 180) < 90
