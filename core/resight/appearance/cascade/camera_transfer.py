"""Undoes the difference in view and colour between a link's later camera and its earlier one."""

from dataclasses import dataclass, fields
from functools import cached_property

import cv2
import numpy as np

from resight.common.arrays import Floats, Image

CORRECTED_SIDE = 64  # of a corrected crop, in pixels
SOURCE_SIDE = 96  # a crop is squared to this first, so that the warp neither aliases nor loses detail
MAX_ASPECT_RATIO = 3.0  # the largest factor between a crop's aspect and the usual one that the warp follows
TONE_KNOTS = np.linspace(0, 255, 33)  # the levels at which a tone curve is given

# The warp is a cubic polynomial of a point's x and y, measured from the crop's centre. Its linear part also
# depends on how much wider or taller than usual the crop is: in fractions of a crop, a camera's roll does.
AFFINE_TERMS = ("1", "x", "y")
ASPECT_TERMS = ("x wide", "y wide", "x tall", "y tall")
CURVED_TERMS = ("xx", "xy", "yy", "xxx", "xxy", "xyy", "yyy")
WARP_TERMS = (*AFFINE_TERMS, *ASPECT_TERMS, *CURVED_TERMS)

RelativeBox = tuple[float, float, float, float]  # left, top, width and height, as fractions of a crop

_PIXEL_CENTRES = (np.arange(CORRECTED_SIDE) + 0.5) / CORRECTED_SIDE
_PIXEL_POINTS = np.dstack(np.meshgrid(_PIXEL_CENTRES, _PIXEL_CENTRES)).reshape(-1, 2)
_SIDE_MIDPOINTS = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])  # of a unit square


@dataclass(frozen=True, eq=False)
class CameraTransfer:
    """A warp and a recolouring that make a later camera's crops look like the earlier camera's.

    The names of the fields are keys in a model file, and their order goes into the model's id.
    """

    # A row for each of WARP_TERMS. It maps a point of the corrected crop to its x and y in the stored crop.
    warp: Floats
    usual_aspect: Floats  # one number: the usual width of a stored crop over its height
    tones: Floats  # a row for each of TONE_KNOTS: the corrected blue, green and red
    colours: Floats  # an affine map of blue, green and red, which is applied after the tones

    @cached_property
    def is_identity(self) -> bool:
        """Whether this equals NO_TRANSFER, and so leaves crops as they are."""
        identity = NO_TRANSFER.arrays()
        return all(np.array_equal(array, identity[name]) for name, array in self.arrays().items())

    def arrays(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def correct(self, crop: Image) -> Image:
        """Return a later crop as the earlier camera would have seen it."""
        if self.is_identity:
            return crop
        return self.recolour(self.straighten(crop))

    def straighten(self, crop: Image) -> Image:
        """Apply the warp alone. The result is a square of CORRECTED_SIDE."""
        is_shrinking = min(crop.shape[:2]) >= SOURCE_SIDE
        interpolation = cv2.INTER_AREA if is_shrinking else cv2.INTER_CUBIC
        source = cv2.resize(crop, (SOURCE_SIDE, SOURCE_SIDE), interpolation=interpolation)
        usual_map, change_per_wider, change_per_taller = self._pixel_maps
        wider, taller = self._aspect_excess(aspect_of(crop))
        map_x, map_y = usual_map + wider * change_per_wider + taller * change_per_taller
        return cv2.remap(source, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def recolour(self, crop: Image) -> Image:
        """Apply the tone curves and the colour matrix alone."""
        return cv2.transform(cv2.LUT(crop, self._tone_table), self.colours)

    def warp_terms(self, points: Floats, aspect: float | None = None) -> Floats:
        """Return a row of WARP_TERMS for each row of x and y, in a crop that was stored with this aspect."""
        wider, taller = self._aspect_excess(aspect)
        return _warp_terms(points, wider, taller)

    def uncorrected_points(self, points: Floats, aspect: float | None = None) -> Floats:
        """Return where rows of x and y in the corrected crop lie in the stored one, all in fractions."""
        return self.warp_terms(points, aspect) @ self.warp + 0.5

    def uncorrected_box(self, box: RelativeBox, aspect: float | None = None) -> RelativeBox:
        """Return where a box of the corrected crop lies in the stored one."""
        if self.is_identity:
            return box
        corner = box[:2]
        size = box[2:]
        # The corners of a turned box would make it look larger than it is, so map its sides' midpoints.
        midpoints = self.uncorrected_points(np.add(corner, _SIDE_MIDPOINTS * size), aspect)
        left, top = midpoints.min(axis=0).round(3).tolist()
        width, height = np.ptp(midpoints, axis=0).round(3).tolist()
        return left, top, width, height

    def _aspect_excess(self, aspect: float | None) -> tuple[float, float]:
        """Return how much wider, and how much taller, than usual a crop is. Both are 0 for a usual one."""
        ratio = aspect / float(self.usual_aspect[0]) if aspect else 1
        ratio = min(max(ratio, 1 / MAX_ASPECT_RATIO), MAX_ASPECT_RATIO)
        return ratio - 1, 1 / ratio - 1

    @cached_property
    def _pixel_maps(self) -> Floats:
        """The maps for `cv2.remap` at the usual aspect, and their change per unit of wider and of taller."""
        usual = _warp_terms(_PIXEL_POINTS, wider=0, taller=0) @ self.warp
        wide = _warp_terms(_PIXEL_POINTS, wider=1, taller=0) @ self.warp
        tall = _warp_terms(_PIXEL_POINTS, wider=0, taller=1) @ self.warp
        from_first_pixel = usual + 0.5 - 0.5 / SOURCE_SIDE
        maps = np.array([from_first_pixel, wide - usual, tall - usual]) * SOURCE_SIDE
        as_images = maps.transpose(0, 2, 1).reshape(3, 2, CORRECTED_SIDE, CORRECTED_SIDE)
        return np.ascontiguousarray(as_images, np.float32)

    @cached_property
    def _tone_table(self) -> Image:
        curves = [np.interp(np.arange(256), TONE_KNOTS, curve) for curve in self.tones.T]
        return np.dstack(curves).clip(0, 255).round().astype(np.uint8)


def aspect_of(crop: Image) -> float:
    """Return a crop's width over its height."""
    height, width = crop.shape[:2]
    return float(width / height)


def _warp_terms(points: Floats, wider: float, taller: float) -> Floats:
    x, y = (points - 0.5).T
    affine = [np.ones_like(x), x, y]
    by_aspect = [x * wider, y * wider, x * taller, y * taller]
    curved = [x * x, x * y, y * y, x * x * x, x * x * y, x * y * y, y * y * y]
    return np.column_stack(affine + by_aspect + curved)


NO_TRANSFER = CameraTransfer(
    warp=np.eye(len(WARP_TERMS), 2, k=-1),  # ones in the rows of "x" and "y"
    usual_aspect=np.ones(1),
    tones=np.tile(TONE_KNOTS[:, None], 3),
    colours=np.eye(3, 4),
)
