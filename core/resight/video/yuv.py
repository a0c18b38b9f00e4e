"""Works on a decoded picture's own planes, so that only the pixels in use are converted to BGR."""

from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane

from resight.common.arrays import Floats, Image
from resight.imaging.shrinking import Window, shrink

_FULL_RANGE_FORMAT = "yuvj420p"
_FORMATS = ("yuv420p", _FULL_RANGE_FORMAT)
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG

# The weights of red and blue in luma, by FFmpeg's number for the colour space.
_BT_601 = (0.299, 0.114)
_BT_709 = (0.2126, 0.0722)
_LUMA_WEIGHTS = {1: _BT_709, 2: _BT_601, 5: _BT_601, 6: _BT_601}  # 2 is "unspecified"


def _bgr_matrix(red_weight: float, blue_weight: float, is_full_range: bool) -> Floats:
    """Return the affine map from a pixel's Y, U and V to its blue, green and red."""
    blue = np.array([1, 2 * (1 - blue_weight), 0])
    red = np.array([1, 0, 2 * (1 - red_weight)])
    green = ((1, 0, 0) - red_weight * red - blue_weight * blue) / (1 - red_weight - blue_weight)
    spans = np.array([255, 255, 255] if is_full_range else [219, 224, 224])
    black = np.array([0 if is_full_range else 16, 128, 128])
    linear = np.array([blue, green, red]) * 255 / spans
    return np.column_stack([linear, -linear @ black])


_BGR_MATRICES = {
    (colour_space, is_full_range): _bgr_matrix(*weights, is_full_range)
    for colour_space, weights in _LUMA_WEIGHTS.items()
    for is_full_range in (False, True)
}


class Planes(NamedTuple):
    """A picture as luma, and two planes of chroma that have a pixel for each two by two of luma."""

    luma: Image
    chroma: list[Image]
    bgr_matrix: Floats
    # Where the luma starts within the first chroma pixel: 0 or 1.
    first_row: int = 0
    first_column: int = 0

    def part(self, window: Window) -> "Planes":
        """Return a rectangle of a whole picture, without copying it."""
        rows, columns = window
        halved = tuple(slice(span.start // 2, (span.stop + 1) // 2) for span in window)
        return Planes(
            luma=self.luma[window],
            chroma=[plane[halved] for plane in self.chroma],
            bgr_matrix=self.bgr_matrix,
            first_row=rows.start % 2,
            first_column=columns.start % 2,
        )

    def copy(self) -> "Planes":
        return self._replace(luma=self.luma.copy(), chroma=[plane.copy() for plane in self.chroma])

    def to_bgr(self) -> Image:
        height, width = self.luma.shape
        rows = slice(self.first_row, self.first_row + height)
        columns = slice(self.first_column, self.first_column + width)
        chroma = [
            cv2.resize(plane, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)[rows, columns]
            for plane in self.chroma
        ]
        return cv2.transform(cv2.merge([self.luma, *chroma]), self.bgr_matrix)

    def to_shrunk_bgr(self, size: tuple[int, int]) -> Image:
        planes = [shrink(plane, size) for plane in (self.luma, *self.chroma)]
        return cv2.transform(cv2.merge(planes), self.bgr_matrix)


def luma_of(decoded: av.VideoFrame) -> Image | None:
    """Return a picture's luma without copying it, or None unless it is in a usual 8-bit 4:2:0 format."""
    return _pixels(decoded.planes[0]) if decoded.format.name in _FORMATS else None


def planes_of(decoded: av.VideoFrame, luma: Image) -> Planes | None:
    """Return the planes of a picture with this luma, or None if its size or its colours are unusual."""
    is_full_range = decoded.color_range == _FULL_RANGE or decoded.format.name == _FULL_RANGE_FORMAT
    bgr_matrix = _BGR_MATRICES.get((decoded.colorspace, is_full_range))
    blue, red = map(_pixels, decoded.planes[1:])
    if bgr_matrix is None or blue is None or red is None or decoded.width % 2 or decoded.height % 2:
        return None
    return Planes(luma, [blue, red], bgr_matrix)


def _pixels(plane: VideoPlane) -> Image | None:
    """Return a plane as an array, or None if it is stored upside down."""
    if plane.line_size <= 0:
        return None
    return np.ndarray((plane.height, plane.width), np.uint8, memoryview(plane), strides=(plane.line_size, 1))
