"""What a camera beside the road sees."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.simulation.traffic import SPEED_M_S, TrueCrossing
from resight.simulation.vehicles import Vehicle

WIDTH, HEIGHT = 384, 288
VISIBLE_M = (-11.0, 45.0)  # along the road, from the line
LANE_M = 3.8
_SUBPIXEL_BITS = 4
_SKYLIGHT = np.array([1.12, 1, 0.92])  # BGR: what still lights a shadow


class View(NamedTuple):
    position_m: tuple[float, float, float]
    focal_length: float  # pixels
    sun: tuple[float, float, float]
    gains: tuple[float, float, float]  # BGR
    gamma: float
    shade: float = 1  # the brightness of the shadows that the sun casts; at 1 there are none


VIEWS = (
    View((5.0, -19.0, 9.5), 640, (0.4, -0.5, 0.8), (1.0, 1.0, 1.0), 1.0),
    View((8.0, -17.0, 8.0), 560, (0.7, -0.3, 0.6), (0.88, 0.98, 1.08), 0.88),
    View((3.0, -20.0, 12.0), 740, (-0.2, -0.5, 0.8), (0.98, 0.88, 0.82), 1.12),
)


class Renderer:
    def __init__(self, view: View, random: np.random.Generator, lanes: int = 2) -> None:
        self._view, self._random, self._position = view, random, np.array(view.position_m)
        forward = -self._position / np.linalg.norm(self._position)
        right = np.cross(forward, (0, 0, 1))
        right /= np.linalg.norm(right)
        self._axes = np.array([right, np.cross(forward, right), forward])
        tones = (np.arange(256)[:, None] / 255) ** view.gamma * view.gains
        self._tone_curve = np.clip(tones * 255, 0, 255).astype(np.uint8)[None]
        self._noise = random.integers(0, 5, (2 * HEIGHT, WIDTH, 3), np.uint8)
        self._road = self._paint_road(lanes)

    @property
    def line(self) -> list[list[float]]:
        """Across the road, at the height of a vehicle's centre."""
        return list(self.project(np.array([(-5.0, 0, 0.8), (5.0, 0, 0.8)])).round().tolist())

    def frame(self, sightings: Sequence[TrueCrossing], time_s: float) -> Image:
        along_m = [(time_s - sighting.time_s) * SPEED_M_S for sighting in sightings]
        return self.picture(
            [
                (sighting.vehicle, np.array([sighting.lane_m, along, 0]))
                for sighting, along in zip(sightings, along_m, strict=True)
                if VISIBLE_M[0] < along < VISIBLE_M[1]
            ]
        )

    def picture(self, placed: Sequence[tuple[Vehicle, Floats]]) -> Image:
        image = self._road.copy() if self._view.shade == 1 else self._shaded_road(placed)
        for vehicle, place in sorted(placed, key=lambda one: -float(np.linalg.norm(one[1] - self._position))):
            self._paint_vehicle(image, vehicle, place)
        row = self._random.integers(HEIGHT)
        return cv2.add(
            cv2.LUT(cv2.GaussianBlur(image, (0, 0), 0.6), self._tone_curve), self._noise[row : row + HEIGHT]
        )

    def crop(self, vehicle: Vehicle, lane_m: float = 0) -> Image:
        """A vehicle on the line, as a gateway's detector would cut it out."""
        corners = self.project(vehicle.corners + np.array([lane_m, 0, 0]))
        margin = 0.15 * np.ptp(corners, axis=0)
        (left, top), (right, bottom) = (
            np.rint([corners.min(axis=0) - margin, corners.max(axis=0) + margin]).astype(int).clip(0)
        )
        return self.frame([TrueCrossing(0, vehicle, 0, lane_m)], 0)[top:bottom, left:right].copy()

    def _shaded_road(self, placed: Sequence[tuple[Vehicle, Floats]]) -> Image:
        light, sun = np.full_like(self._road, 255), np.array(self._view.sun)
        for vehicle, place in placed:
            cast = vehicle.corners + place - vehicle.corners[:, 2:] * sun / sun[2]
            outline = cv2.convexHull(cast[:, :2].astype(np.float32)).reshape(-1, 2)
            self._fill(
                light, np.pad(outline, ((0, 0), (0, 1))), (255 * self._view.shade * _SKYLIGHT).tolist()
            )
        return cv2.multiply(self._road, cv2.GaussianBlur(light, (0, 0), 0.8), scale=1 / 255)

    def _paint_vehicle(self, image: Image, vehicle: Vehicle, place: Floats) -> None:
        sun = np.array(self._view.sun)
        beneath = [62 * self._view.shade] * 3
        self._fill(image, vehicle.footprint * 1.04 + place - sun * (0.3, 0.3, 0), beneath)
        for face in vehicle.faces:
            if face.normal @ (self._position - face.corners[0] - place) > 0:
                light = 0.68 + 0.36 * max(0, face.normal @ sun)
                for corners, colour in [(face.corners, face.colour), *face.marks]:
                    self._fill(image, corners + place, [channel * light for channel in colour])

    def _paint_road(self, lanes: int) -> Image:
        image, half_m = np.full((HEIGHT, WIDTH, 3), (84, 128, 100), np.uint8), lanes * LANE_M / 2
        self._paint_strip(image, (-half_m - 3.7, half_m + 3.7), (-14, 200), 142)
        self._paint_strip(image, (-half_m - 1.2, half_m + 1.2), (-14, 200), 122)
        for edge_m in (-half_m - 0.5, half_m + 0.4):
            self._paint_strip(image, (edge_m, edge_m + 0.1), (-14, 200), 200)
        for start_m in np.arange(-14, 100, 9) + self._random.uniform(0, 9):
            for divide_m in np.arange(1, lanes) * LANE_M - half_m:
                self._paint_strip(image, (divide_m - 0.06, divide_m + 0.06), (start_m, start_m + 3), 200)
        grain = cv2.GaussianBlur(self._random.normal(0, 9, (HEIGHT, WIDTH)), (0, 0), 1.2)
        return np.asarray(np.clip(image + grain[..., None], 0, 255), np.uint8)

    def _paint_strip(
        self, image: Image, across_m: tuple[float, float], along_m: tuple[float, float], grey: int
    ) -> None:
        corners = [(across_m[x], along_m[y], 0) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
        self._fill(image, np.array(corners), (grey,) * 3)

    def _fill(self, image: Image, corners: Floats, colour: Sequence[float]) -> None:
        points = np.rint(self.project(corners) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillConvexPoly(image, points, colour, cv2.LINE_AA, _SUBPIXEL_BITS)

    def project(self, points: Floats) -> Floats:
        seen = (points - self._position) @ self._axes.T
        return np.asarray(seen[:, :2] / seen[:, 2:] * self._view.focal_length + (WIDTH / 2, 0.58 * HEIGHT))
