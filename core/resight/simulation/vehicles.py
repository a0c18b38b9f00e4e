"""Vehicles as painted solids. In metres: x is to the right, y is forward and z is up."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats

Colour = tuple[int, int, int]  # BGR

PAINTS: dict[str, Colour] = {
    "white": (232, 234, 236),
    "black": (38, 36, 36),
    "silver": (196, 192, 188),
    "red": (42, 38, 180),
    "blue": (165, 82, 30),
    "navy": (92, 46, 24),
    "green": (66, 112, 36),
    "yellow": (48, 196, 232),
    "orange": (36, 120, 226),
    "maroon": (44, 30, 104),
    "teal": (160, 156, 48),
}
GLASS, TYRE, LAMP, PLATE = (52, 44, 38), (22, 22, 22), (30, 26, 214), (226, 238, 240)
CLEARANCE_M = 0.28
FLEETS = (("white", "van"), ("yellow", "saloon"))


class Shape(NamedTuple):
    share: float  # of the traffic
    length_m: float
    width_m: float
    waist_m: float
    height_m: float
    cabin: tuple[
        float, float, float, float
    ]  # from the rear, by length: its foot, its roof, roof's end, foot's end


SHAPES = {
    "saloon": Shape(0.28, 4.6, 1.8, 0.9, 1.42, (0.16, 0.3, 0.58, 0.74)),
    "hatchback": Shape(0.24, 3.9, 1.7, 0.9, 1.48, (0.01, 0.12, 0.55, 0.74)),
    "SUV": Shape(0.22, 4.6, 1.9, 1.08, 1.74, (0.01, 0.07, 0.6, 0.73)),
    "pickup": Shape(0.08, 5.2, 1.9, 1.1, 1.8, (0.38, 0.41, 0.64, 0.75)),
    "van": Shape(0.12, 5.1, 2.0, 1.15, 2.2, (0.0, 0.01, 0.76, 0.87)),
    "lorry": Shape(0.06, 6.4, 2.3, 1.1, 2.9, (0.0, 0.0, 0.8, 0.8)),
}


@dataclass(frozen=True)
class Face:
    corners: Floats  # bottom left, bottom right, top right, top left, as seen from outside
    colour: Colour
    marks: list[tuple[Floats, Colour]]

    @cached_property
    def normal(self) -> Floats:
        outward = np.cross(self.corners[1] - self.corners[0], self.corners[3] - self.corners[0])
        return np.asarray(outward / np.linalg.norm(outward))

    def mark(self, left: float, bottom: float, right: float, top: float, colour: Colour) -> None:
        """Paint a rectangle, given in fractions of the face."""
        points = [(left, bottom), (right, bottom), (right, top), (left, top)]
        weights = np.array([((1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v) for u, v in points])
        self.marks.append((weights @ self.corners, colour))

    def mark_both_sides(self, left: float, bottom: float, right: float, top: float, colour: Colour) -> None:
        self.mark(left, bottom, right, top, colour)
        self.mark(1 - right, bottom, 1 - left, top, colour)


@dataclass(frozen=True)
class Vehicle:
    description: str
    footprint: Floats
    faces: list[Face]  # in painting order

    @cached_property
    def corners(self) -> Floats:
        return np.vstack([face.corners for face in self.faces])

    def repainted(self, colour: Colour) -> "Vehicle":
        paint = self.faces[-1].colour
        faces = [replace(face, colour=colour) if face.colour == paint else face for face in self.faces]
        return replace(self, faces=faces)


def random_vehicle(random: np.random.Generator, fleet_share: float = 0) -> Vehicle:
    """With the chance `fleet_share`, one of a fleet, whose members cannot be told apart."""
    if fleet_share and random.random() < fleet_share:
        fleet = int(random.integers(len(FLEETS)))
        vehicle = _build(*FLEETS[fleet], np.random.default_rng(fleet))
        return replace(vehicle, description=f"{vehicle.description} of a fleet")
    kind = str(random.choice(list(SHAPES), p=[shape.share for shape in SHAPES.values()]))
    return _build(str(random.choice(list(PAINTS))), kind, random)


def _build(paint: str, kind: str, random: np.random.Generator) -> Vehicle:
    blue, green, red = np.clip(PAINTS[paint] + random.normal(0, 6, 3), 0, 255).astype(int).tolist()
    shape, colour = SHAPES[kind], (blue, green, red)
    length, width, waist, height = np.array(shape[1:5]) * random.uniform(0.94, 1.06, 4)
    foot, roof, roof_end, foot_end = (np.array(shape.cabin) - 0.5) * length
    taper = 1 if kind == "lorry" else random.uniform(0.78, 0.9)
    footprint = _rectangle(width, -length / 2, length / 2, 0)
    chassis = _solid(footprint * (0.94, 0.8, 1), footprint * (0.94, 0.8, 1) + (0, 0, CLEARANCE_M), TYRE)
    body = _solid(footprint + np.array([0, 0, CLEARANCE_M]), footprint + np.array([0, 0, waist]), colour)
    cabin = _solid(
        _rectangle(width, foot, foot_end, waist), _rectangle(width * taper, roof, roof_end, height), colour
    )
    _trim_body(body, random)
    (_add_livery if kind in ("van", "lorry") else _add_windows)(cabin, random)
    return Vehicle(f"{paint} {kind}", footprint, [*chassis.values(), *body.values(), *cabin.values()])


def _rectangle(width: float, back: float, front: float, z: float) -> Floats:
    return np.array(
        [(-width / 2, back, z), (width / 2, back, z), (width / 2, front, z), (-width / 2, front, z)]
    )


def _solid(bottom: Floats, top: Floats, colour: Colour) -> dict[str, Face]:
    walls = {
        name: np.array([bottom[index], bottom[(index + 1) % 4], top[(index + 1) % 4], top[index]])
        for index, name in enumerate(("rear", "right", "front", "left"))
    }
    return {name: Face(corners, colour, []) for name, corners in {**walls, "top": top}.items()}


def _any_paint(random: np.random.Generator) -> Colour:
    return PAINTS[str(random.choice(list(PAINTS)))]


def _trim_body(body: dict[str, Face], random: np.random.Generator) -> None:
    rear, lamp_foot, plate_foot = body["rear"], random.uniform(0.35, 0.7), random.uniform(0.1, 0.55)
    rear.mark(0, 0, 1, random.uniform(0.05, 0.3), TYRE if random.random() < 0.6 else PAINTS["silver"])
    rear.mark_both_sides(
        0.02, lamp_foot, random.uniform(0.12, 0.36), random.uniform(lamp_foot + 0.18, 0.98), LAMP
    )
    rear.mark(0.37, plate_foot, 0.63, plate_foot + 0.22, PLATE)
    stripe = _any_paint(random) if random.random() < 0.3 else None
    for side in (body["left"], body["right"]):
        side.mark_both_sides(0.11, -0.35, 0.27, 0.5, TYRE)
        side.mark_both_sides(0.16, -0.1, 0.22, 0.25, PAINTS["silver"])
        if stripe:
            side.mark(0, 0.62, 1, 0.82, stripe)


def _add_windows(cabin: dict[str, Face], random: np.random.Generator) -> None:
    pillar, sill = random.uniform(0.04, 0.16), random.uniform(0.05, 0.35)
    cabin["rear"].mark(pillar, sill, 1 - pillar, 0.9, GLASS)
    for side in (cabin["left"], cabin["right"]):
        side.mark_both_sides(pillar, 0.12, 0.48, 0.88, GLASS)
    if random.random() < 0.4:
        start = random.uniform(0.15, 0.5)
        cabin["top"].mark(0.22, start, 0.78, start + random.uniform(0.25, 0.45), GLASS)
    if random.random() < 0.35:
        cabin["top"].mark_both_sides(0.05, 0.05, 0.14, 0.95, _any_paint(random))
    if random.random() < 0.4:
        left = random.uniform(0.15, 0.65)
        cabin["rear"].mark(left, 0.4, left + 0.2, 0.7, _any_paint(random))


def _add_livery(cabin: dict[str, Face], random: np.random.Generator) -> None:
    cabin["rear"].mark(0.49, 0, 0.51, 1, TYRE)
    for face in cabin.values():
        for _ in range(random.integers(2, 5)):
            left, bottom = random.uniform(0.05, 0.6, 2)
            face.mark(
                left,
                bottom,
                left + random.uniform(0.1, 0.35),
                bottom + random.uniform(0.1, 0.35),
                _any_paint(random),
            )
