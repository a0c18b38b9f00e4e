"""A clear difference of colour as a cue. It only ever counts against a match."""

import numpy as np

from resight.appearance.bands.description import CHROMA, COLOUR
from resight.appearance.bands.statistics import MONOCHROME_CROP, BandStatistics
from resight.common.arrays import Floats

# The difference is the distance between two colours, over this plus their mean chroma. So pale colours are
# never far apart, and opposite vivid ones are almost 2.
COLOUR_NOISE = 0.15
CLEAR_DIFFERENCE = 0.8  # about one true pair in a hundred exceeds this, under a hard change of camera
SLOPE = 15.0  # the log ratio that each further unit of difference takes off
GREY_CROPS = 16  # the assumption that a camera has no cast counts as this many crops


class ColourCue:
    """Whether two bodies clearly differ in colour, once each camera's cast is taken away.

    It abstains under infrared, where colour cannot be seen.
    """

    def __init__(self, earlier_camera: BandStatistics | None, later_camera: BandStatistics | None) -> None:
        self._sees_colour = not any(camera and camera.monochrome for camera in (earlier_camera, later_camera))
        self._earlier_cast = _cast_of(earlier_camera)
        self._later_cast = _cast_of(later_camera)

    def log_ratios(self, earlier: Floats, later: Floats) -> Floats:
        """The log ratio of each earlier description with the one later description, or 0 to abstain."""
        if not self._sees_colour or later[0, CHROMA] < MONOCHROME_CROP:
            return np.zeros(len(earlier))
        earlier_colours = earlier[:, COLOUR] - self._earlier_cast
        later_colour = later[:, COLOUR] - self._later_cast
        mean_chroma = (_lengths(earlier_colours) + _lengths(later_colour)) / 2
        differences = _lengths(earlier_colours - later_colour) / (COLOUR_NOISE + mean_chroma)
        is_clear = (differences > CLEAR_DIFFERENCE) & (earlier[:, CHROMA] >= MONOCHROME_CROP)
        return np.where(is_clear, SLOPE * (CLEAR_DIFFERENCE - differences), 0.0)


def _cast_of(camera: BandStatistics | None) -> Floats:
    """Colours are already relative to the road, so a camera that is not yet measured has little cast."""
    if camera is None:
        return np.zeros(2)
    # A few vehicles need not be grey on the whole.
    trust = camera.crops / (camera.crops + GREY_CROPS)
    return np.asarray(np.multiply(camera.cast, trust))


def _lengths(colours: Floats) -> Floats:
    return np.asarray(np.hypot(colours[:, 0], colours[:, 1]))
