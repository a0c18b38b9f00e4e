"""Fits the tone curves and the colour matrix of a link's camera transfer."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from resight.appearance.cascade.alignment import NO_DISTORTION, align
from resight.appearance.cascade.camera_transfer import CORRECTED_SIDE, NO_TRANSFER, TONE_KNOTS, CameraTransfer
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.pyramid import NO_WARP, square
from resight.common.arrays import Floats, Image

COLOUR_NOISE = 1.0  # in levels; differences of colour below it are not amplified
MAX_CONTRAST_GAIN = 1.5  # by which the colours that regression fades may be strengthened again
SAMPLING_BLUR = 1.5  # a standard deviation in pixels, so that neither noise nor a small misalignment counts

_QUANTILES = np.linspace(0.002, 0.998, 100)  # at which the two cameras' tones are matched
_GRID = np.linspace(0.2, 0.8, 12)
_SAMPLE_POINTS = np.array([(x, y, 1) for y in _GRID for x in _GRID]).T
# An orthonormal map from blue, green and red to lightness, red-green and blue-yellow.
_TO_OPPONENTS = np.array([(1, 1, 1), (0, -1, 1), (2, -1, -1)]) / np.sqrt([[3], [2], [6]])


def match_tones(earlier: Sequence[Image], later: Sequence[Image]) -> CameraTransfer:
    """Return a transfer of tone curves alone. Unpaired crops will do, as both cameras see similar traffic."""
    earlier_pixels = np.vstack([_sample_pixels(square(crop), NO_WARP) for crop in earlier])
    later_pixels = np.vstack([_sample_pixels(square(crop), NO_WARP) for crop in later])
    return replace(NO_TRANSFER, tones=_fit_tones(earlier_pixels, later_pixels))


def fit_colours(pairs: Sequence[tuple[Image, Image]], transfer: CameraTransfer) -> CameraTransfer:
    """Refit a transfer's tones and colours to the aligned pixels of same pairs. Its warp must be right."""
    earlier_samples = []
    later_samples = []
    for earlier, later in pairs:
        straightened = transfer.straighten(later)
        corrected = Encoding(transfer.recolour(straightened))
        _, warp = align(Encoding(earlier).centre_patch, corrected.warp_stack(NO_DISTORTION))
        earlier_samples.append(_sample_pixels(square(earlier), NO_WARP))
        later_samples.append(_sample_pixels(straightened, warp))
    earlier_pixels = np.vstack(earlier_samples)
    later_pixels = np.vstack(later_samples)

    tones = _fit_tones(earlier_pixels, later_pixels)
    toned_channels = [
        np.interp(later_pixels[:, channel], TONE_KNOTS, tones[:, channel]) for channel in range(3)
    ]
    colours = _fit_colour_matrix(earlier_pixels, np.column_stack(toned_channels))
    return replace(transfer, tones=tones, colours=colours)


def _sample_pixels(squared: Image, warp: Floats) -> Floats:
    """Return a row of blue, green and red for each point of a warped grid on a blurred crop."""
    positions = (warp @ _SAMPLE_POINTS * CORRECTED_SIDE - 0.5).astype(np.float32)
    map_x, map_y = positions[:, None]
    blurred = cv2.GaussianBlur(squared.astype(np.float32), (0, 0), SAMPLING_BLUR)
    sampled = cv2.remap(blurred, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(sampled[0])


def _fit_tones(earlier: Floats, later: Floats) -> Floats:
    """Return the curves that give each channel of the later pixels the earlier pixels' distribution."""
    earlier_quantiles = np.quantile(earlier, _QUANTILES, axis=0)
    later_quantiles = np.quantile(later, _QUANTILES, axis=0)
    curves = []
    for channel in range(3):
        # The end points lie just outside the levels, so that they tie with no quantile.
        from_levels = [-1, *later_quantiles[:, channel], 256]
        to_levels = [0, *earlier_quantiles[:, channel], 255]
        curves.append(np.interp(TONE_KNOTS, from_levels, to_levels))
    return np.column_stack(curves)


def _fit_colour_matrix(earlier: Floats, later: Floats) -> Floats:
    """Return the 3x4 affine map from the later pixels to the earlier ones, by ridge regression."""
    earlier_mean = earlier.mean(axis=0)
    later_mean = later.mean(axis=0)
    targets = (earlier - earlier_mean) @ _TO_OPPONENTS.T
    inputs = (later - later_mean) @ _TO_OPPONENTS.T
    ridge = COLOUR_NOISE**2 * len(inputs) * np.eye(3)
    opponent_map = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ targets)

    # Regression fades what it cannot predict, and a faded colour would count as another colour.
    predicted_contrast = (inputs @ opponent_map).std(axis=0) + 1e-6
    opponent_map *= np.minimum(targets.std(axis=0) / predicted_contrast, MAX_CONTRAST_GAIN)

    matrix = _TO_OPPONENTS.T @ opponent_map.T @ _TO_OPPONENTS
    offset = earlier_mean - matrix @ later_mean
    return np.column_stack([matrix, offset]).astype(float)
