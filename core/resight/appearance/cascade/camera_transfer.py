"""How a link's later camera differs from its earlier one in view and colour, as a way to undo it."""

from dataclasses import dataclass, fields
from functools import cached_property

import cv2
import numpy as np

from resight.common.arrays import Floats, Image

SIDE = 64  # of a corrected crop
SOURCE_SIDE = 96  # a crop is squared to this first, so that the warp neither aliases nor loses detail
MAX_ASPECT_RATIO = 3.0  # from the link's usual one
KNOTS = np.linspace(0, 255, 33)  # the levels at which a tone curve is given
TERMS = (
    "1", "x", "y",
    "x wide", "y wide", "x tall", "y tall",
    "xx", "xy", "yy", "xxx", "xxy", "xyy", "yyy",
)  # fmt: skip

RelativeBox = tuple[float, float, float, float]  # left, top, width and height, as fractions of a crop

_CENTRES = (np.arange(SIDE) + 0.5) / SIDE
_PIXELS = np.dstack(np.meshgrid(_CENTRES, _CENTRES)).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class CameraTransfer:
    warp: Floats  # by TERMS of a point of the corrected crop: its x and y in the stored one, from the centre
    usual_aspect: Floats  # one number: the width of a stored crop over its height
    tones: Floats  # by KNOTS: the corrected blue, green and red
    colours: Floats  # an affine map of blue, green and red, after the tones

    @cached_property
    def is_none(self) -> bool:
        return all(np.array_equal(array, vars(NO_TRANSFER)[name]) for name, array in self.arrays().items())

    def arrays(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def correct(self, crop: Image) -> Image:
        return crop if self.is_none else self.recolour(self.straighten(crop))

    def straighten(self, crop: Image) -> Image:
        shrinking = min(crop.shape[:2]) >= SOURCE_SIDE
        source = cv2.resize(
            crop, (SOURCE_SIDE, SOURCE_SIDE), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
        )
        usual, by_wide, by_tall = self._maps
        wide, tall = self._departures(aspect_of(crop))
        places = usual + wide * by_wide + tall * by_tall
        return cv2.remap(source, places[0], places[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def recolour(self, crop: Image) -> Image:
        return cv2.transform(cv2.LUT(crop, self._table), self.colours)

    def terms(self, points: Floats, aspect: float | None = None) -> Floats:
        return _terms(points, *self._departures(aspect))

    def uncorrected(self, points: Floats, aspect: float | None = None) -> Floats:
        """Where rows of x and y in the corrected crop lie in the stored one, all in fractions."""
        return self.terms(points, aspect) @ self.warp + 0.5

    def uncorrected_box(self, box: RelativeBox, aspect: float | None = None) -> RelativeBox:
        if self.is_none:
            return box
        # The middles of the sides, as the corners of a turned box would make it look larger than it is.
        middles = np.add(box[:2], np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)]) * box[2:])
        places = self.uncorrected(middles, aspect)
        left, top = places.min(axis=0).round(3).tolist()
        width, height = np.ptp(places, axis=0).round(3).tolist()
        return left, top, width, height

    def _departures(self, aspect: float | None) -> tuple[float, float]:
        """How much wider and taller than usual a crop is. In fractions, a camera's roll depends on that."""
        ratio = aspect / float(self.usual_aspect[0]) if aspect else 1
        ratio = min(max(ratio, 1 / MAX_ASPECT_RATIO), MAX_ASPECT_RATIO)
        return ratio - 1, 1 / ratio - 1

    @cached_property
    def _maps(self) -> Floats:
        usual, wide, tall = (_terms(_PIXELS, *shape) @ self.warp for shape in ((0, 0), (1, 0), (0, 1)))
        maps = np.array([usual + 0.5 - 0.5 / SOURCE_SIDE, wide - usual, tall - usual]) * SOURCE_SIDE
        return np.ascontiguousarray(maps.transpose(0, 2, 1).reshape(3, 2, SIDE, SIDE), np.float32)

    @cached_property
    def _table(self) -> Image:
        curves = [np.interp(np.arange(256), KNOTS, curve) for curve in self.tones.T]
        return np.dstack(curves).clip(0, 255).round().astype(np.uint8)


def aspect_of(crop: Image) -> float:
    return float(crop.shape[1] / crop.shape[0])


def _terms(points: Floats, wide: float, tall: float) -> Floats:
    x, y = (points - 0.5).T
    curved = x * x, x * y, y * y, x * x * x, x * x * y, x * y * y, y * y * y
    return np.column_stack([np.ones_like(x), x, y, x * wide, y * wide, x * tall, y * tall, *curved])


NO_TRANSFER = CameraTransfer(np.eye(len(TERMS), 2, -1), np.ones(1), np.tile(KNOTS[:, None], 3), np.eye(3, 4))
