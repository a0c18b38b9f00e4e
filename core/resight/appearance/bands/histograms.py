"""Describes a crop by histograms of hue, lightness and edge direction in horizontal bands.

A vehicle that turns keeps its roof above its windows and its windows above its wheels. So the bands change
little, even where no patch can be found again.
"""

import math

import numpy as np

from resight.appearance.cascade.colour import THUMBNAIL_SIDE
from resight.appearance.cascade.compiling import compiled, inlined, inner
from resight.common.arrays import Floats

BANDS = 5
HUES = 8
LIGHTNESSES = 10
DIRECTIONS = 6

# A band's bins are: pale hues, vivid hues, lightnesses and edge directions.
HUE_BINS = 2 * HUES
BAND_BINS = HUE_BINS + LIGHTNESSES + DIRECTIONS
SIZE = BANDS * BAND_BINS
IS_HUE_BIN = np.tile(np.arange(BAND_BINS) < HUE_BINS, BANDS)

# Lightness and chroma are logarithms, relative to the road. See `colour.balanced_thumbnail`.
DARKEST = -1.5
LIGHTEST = 0.65
PALE_CHROMA = 0.1
VIVID_CHROMA = 0.5
HALF_CHROMA = 0.3  # the chroma at which a pixel's hue counts half
HALF_EDGE = 0.2  # the contrast at which an edge counts half
EDGE_GAIN = 1.5
EDGE_BLACK_LEVEL = 8  # keeps noise in the dark from being taken for edges

# A pixel counts for more the nearer it is to the middle, and the less it is like the road.
ROAD_WEIGHT = 0.2
HUE_GAIN = 3  # how much more a difference from the road counts in hue than in lightness
UNLIKE_ROAD = 0.5  # the difference at which a pixel is surely not road
_POSITIONS = (np.arange(THUMBNAIL_SIDE) + 0.5) / THUMBNAIL_SIDE
COLUMN_WEIGHTS = np.exp(-(((_POSITIONS - 0.5) / 0.3) ** 2) / 2)
BODY_WEIGHTS = np.exp(-(((_POSITIONS - 0.5) / 0.22) ** 2) / 2)

# The bands overlap, so that a box which is a little high or low changes them little.
_BAND_CENTRES = np.linspace(0.14, 0.86, BANDS)
_BAND_REACH = 0.27
BAND_WEIGHTS = np.maximum(0, 1 - np.abs(_POSITIONS - _BAND_CENTRES[:, None]) / _BAND_REACH)

# From 0 to 1, the arctangent of x is x times this polynomial in x squared, within 1e-6.
_SAMPLES = np.cos(np.linspace(0, np.pi / 2, 200, endpoint=False))
_ARCTANGENT = tuple(np.polyfit(_SAMPLES**2, np.arctan(_SAMPLES) / _SAMPLES, 6).tolist())


@inner
def _to_polar(xs: Floats, ys: Floats) -> tuple[Floats, Floats]:
    """Return the points' lengths, and their angles in whole turns. `math.atan2` is several times slower."""
    lengths = np.empty(len(xs))
    angles = np.empty(len(xs))
    for index in range(len(xs)):
        x = xs[index]
        y = ys[index]
        lengths[index] = math.sqrt(x * x + y * y)
        ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + 1e-30)
        polynomial = 0.0
        for coefficient in _ARCTANGENT:
            polynomial = polynomial * (ratio * ratio) + coefficient
        turns = ratio * polynomial * (1 / math.tau)
        turns = 0.25 - turns if abs(y) > abs(x) else turns
        turns = 0.5 - turns if x < 0 else turns
        angles[index] = math.copysign(turns, y)
    return lengths, angles


@inlined
def _add_on_circle(bins: Floats, first: int, count: int, turns: float, weight: float) -> None:
    """Share a weight between the two of `count` bins that lie around an angle, given in whole turns."""
    position = (turns + 1) * count
    lower = int(position)
    upper_share = position - lower
    # Unsigned numbers spare Numba's tests for negative ones.
    bins[np.uintp(first) + np.uintp(lower) % np.uintp(count)] += weight * (1 - upper_share)
    bins[np.uintp(first) + np.uintp(lower + 1) % np.uintp(count)] += weight * upper_share


@inlined
def _body_weight(light: float, chroma: float) -> float:
    unlike_road = math.sqrt(light * light + (HUE_GAIN * chroma) ** 2)
    return ROAD_WEIGHT + min(unlike_road / UNLIKE_ROAD, 1.0)


@compiled
def band_histograms(thumbnail: Floats, grey: Floats) -> Floats:
    """Return the square roots of the histograms. `grey` is the pyramid level of the thumbnail's size."""
    last = THUMBNAIL_SIDE - 1
    reds = np.empty(grey.size)
    blues = np.empty(grey.size)
    steps_across = np.empty(grey.size)
    steps_down = np.empty(grey.size)
    for y in range(THUMBNAIL_SIDE):
        for x in range(THUMBNAIL_SIDE):
            pixel = y * THUMBNAIL_SIDE + x
            reds[pixel] = thumbnail[y, x, 1]
            blues[pixel] = thumbnail[y, x, 2]
            steps_across[pixel] = grey[y, min(x + 1, last)] - grey[y, max(x - 1, 0)]
            steps_down[pixel] = grey[min(y + 1, last), x] - grey[max(y - 1, 0), x]
    chromas, hues = _to_polar(reds, blues)
    steps, step_angles = _to_polar(steps_across, steps_down)

    counts = np.zeros((BANDS, BAND_BINS))
    totals = np.zeros(BANDS)
    row = np.empty(BAND_BINS)
    for y in range(THUMBNAIL_SIDE):
        row[:] = 0
        row_total = 0.0
        for x in range(THUMBNAIL_SIDE):
            pixel = y * THUMBNAIL_SIDE + x
            light = thumbnail[y, x, 0]
            chroma = chromas[pixel]
            weight = COLUMN_WEIGHTS[x] * _body_weight(light, chroma)
            row_total += weight

            hue = hues[pixel]
            hue_weight = weight * chroma / (chroma + HALF_CHROMA)
            vivid_share = min(max((chroma - PALE_CHROMA) / (VIVID_CHROMA - PALE_CHROMA), 0.0), 1.0)
            _add_on_circle(row, 0, HUES, hue, hue_weight * (1 - vivid_share))
            _add_on_circle(row, HUES, HUES, hue, hue_weight * vivid_share)

            position = min(max((light - DARKEST) / (LIGHTEST - DARKEST), 0.0), 1.0) * (LIGHTNESSES - 1)
            darker = min(int(position), LIGHTNESSES - 2)
            row[HUE_BINS + darker] += weight * (1 - (position - darker))
            row[HUE_BINS + darker + 1] += weight * (position - darker)

            contrast = steps[pixel] / (grey[y, x] + EDGE_BLACK_LEVEL)
            direction = 2 * step_angles[pixel]  # an edge and its opposite are one direction
            edge_weight = EDGE_GAIN * weight * contrast / (contrast + HALF_EDGE)
            _add_on_circle(row, HUE_BINS + LIGHTNESSES, DIRECTIONS, direction, edge_weight)

        for band in range(BANDS):
            totals[band] += BAND_WEIGHTS[band, y] * row_total
            for index in range(BAND_BINS):
                counts[band, index] += BAND_WEIGHTS[band, y] * row[index]

    roots = np.empty(SIZE, np.float32)
    for band in range(BANDS):
        for index in range(BAND_BINS):
            roots[band * BAND_BINS + index] = math.sqrt(counts[band, index] / totals[band])
    return roots


@compiled
def body_colour(thumbnail: Floats) -> tuple[float, float]:
    """Return the mean red-green and blue-yellow of the central pixels that are unlike the road."""
    red_sum = 0.0
    blue_sum = 0.0
    total = 0.0
    for y in range(THUMBNAIL_SIDE):
        for x in range(THUMBNAIL_SIDE):
            red = thumbnail[y, x, 1]
            blue = thumbnail[y, x, 2]
            chroma = math.sqrt(red * red + blue * blue)
            weight = BODY_WEIGHTS[y] * BODY_WEIGHTS[x] * _body_weight(thumbnail[y, x, 0], chroma)
            red_sum += weight * red
            blue_sum += weight * blue
            total += weight
    return red_sum / total, blue_sum / total


@compiled
def unexplained_chroma(thumbnail: Floats) -> float:
    """Return the spread of the chroma about its regression on lightness.

    It is near zero under infrared, even where the camera tints its picture.
    """
    pixels = thumbnail.reshape(-1, 3)
    sums = np.zeros(3)
    squares = np.zeros(3)
    with_light = np.zeros(3)
    for index in range(len(pixels)):
        for channel in range(3):
            sums[channel] += pixels[index, channel]
            squares[channel] += pixels[index, channel] * pixels[index, channel]
            with_light[channel] += pixels[index, channel] * pixels[index, 0]
    means = sums / len(pixels)
    variances = squares / len(pixels) - means**2
    covariances = with_light / len(pixels) - means * means[0]
    unexplained = variances - covariances**2 / (variances[0] + 1e-9)
    return math.sqrt(max(unexplained[1] + unexplained[2], 0.0))
