"""Describes and compares vehicles' colours relative to the road, which cancels a camera's gain and cast."""

import math

import cv2
import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.common.arrays import Floats, Image

THUMBNAIL_SIDE = 32
BLACK_LEVEL = 16  # added before the logarithm, so that noise in the dark is not taken for colour
RIM = 2  # the pixels at each edge of a thumbnail that are taken for road
LAYOUT_GRID = np.linspace(0.2, 0.8, 12)  # where a layout samples hues, in fractions of the crop

# The centres of the histogram's bins along each channel of a thumbnail.
LIGHT_BINS = np.array([-1.3, -0.7, 0, 0.4])
RED_BINS = np.array([-0.3, -0.1, 0, 0.1, 0.3, 0.7])
BLUE_BINS = np.array([-0.4, -0.12, 0, 0.12, 0.4])

LAYOUT_SIZE = 2 * len(LAYOUT_GRID) ** 2
HISTOGRAM_SIZE = len(LIGHT_BINS) * len(RED_BINS) * len(BLUE_BINS)

# A pixel's weight in the histogram falls away from the centre, and grows as it differs from the road.
_CENTRE_SIGMA = 9  # in pixels
_FROM_CENTRE = np.arange(THUMBNAIL_SIDE) - (THUMBNAIL_SIDE - 1) / 2
CENTRE_WEIGHTS = np.exp(-((_FROM_CENTRE / _CENTRE_SIGMA) ** 2) / 2)
_HUE_GAIN = 3  # how much more a difference from the road counts in hue than in lightness
_MAX_UNLIKE_ROAD = 0.5
_MIN_PIXEL_WEIGHT = 1e-6  # so that a blank crop has a histogram too

_LAYOUT_NOISE = 0.001 * LAYOUT_SIZE  # the squared size of a layout below which its hues are mostly noise
_OVERLAP_CEILING = 1.01  # above 1, so that the distance of equal histograms has a finite logarithm
_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + BLACK_LEVEL)


def balanced_thumbnail(squared: Image) -> Floats:
    """Return a thumbnail of log lightness, red-green and blue-yellow, in which the road is zero."""
    small = cv2.resize(squared, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(_opponent_colours(small), (0, 0), 1), np.float32)


@inner
def _log_road_level(small: Image, channel: int) -> float:
    """Return the median of a channel's logarithm over the rim, which is found by counting."""
    counts = np.zeros(256, np.intp)
    for y in range(THUMBNAIL_SIDE):
        for x in range(THUMBNAIL_SIDE):
            if min(y, x) < RIM or max(y, x) >= THUMBNAIL_SIDE - RIM:
                counts[small[y, x, channel]] += 1

    # The rim has an even number of pixels, so the median lies between two of them.
    half_count = (THUMBNAIL_SIDE**2 - (THUMBNAIL_SIDE - 2 * RIM) ** 2) // 2
    cumulative_count = 0
    lower_median = 0
    upper_median = 0
    for level in range(256):
        cumulative_count += counts[level]
        if cumulative_count < half_count:
            lower_median += 1
        if cumulative_count <= half_count:
            upper_median += 1
    return (_LOG_LEVELS[lower_median] + _LOG_LEVELS[upper_median]) / 2  # type: ignore[no-any-return]


@compiled
def _opponent_colours(small: Image) -> Floats:
    """Convert a BGR thumbnail to log lightness, red-green and blue-yellow, relative to the road."""
    road = np.empty(3)
    for channel in range(3):
        road[channel] = _log_road_level(small, channel)
    opponents = np.empty((THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), np.float32)
    for y in range(THUMBNAIL_SIDE):
        for x in range(THUMBNAIL_SIDE):
            blue = _LOG_LEVELS[small[y, x, 0]] - road[0]
            green = _LOG_LEVELS[small[y, x, 1]] - road[1]
            red = _LOG_LEVELS[small[y, x, 2]] - road[2]
            opponents[y, x, 0] = (blue + green + red) * (1 / 3)
            opponents[y, x, 1] = red - green
            opponents[y, x, 2] = blue - (red + green) / 2
    return opponents


@inner
def _locate_pixel(fraction: float) -> tuple[int, float]:
    """Return the thumbnail's pixel before a coordinate, and how far beyond that pixel the coordinate lies."""
    position = min(THUMBNAIL_SIDE - 1.0, max(0.0, fraction * THUMBNAIL_SIDE - 0.5))
    pixel = min(int(position), THUMBNAIL_SIDE - 2)
    return pixel, position - pixel


@compiled
def layout(thumbnail: Floats, warp: Floats) -> Floats:
    """Return where colours lie on a vehicle: both hues at each point of a warped grid, less their mean."""
    values = thumbnail.reshape(-1)
    row_length = 3 * THUMBNAIL_SIDE
    hues = np.empty(LAYOUT_SIZE, np.float32)
    target = 0
    for y in LAYOUT_GRID:
        for x in LAYOUT_GRID:
            column, fraction_x = _locate_pixel(warp[0, 0] * x + warp[0, 1] * y + warp[0, 2])
            row, fraction_y = _locate_pixel(warp[1, 0] * x + warp[1, 1] * y + warp[1, 2])
            for channel in range(1, 3):
                source = row * row_length + 3 * column + channel
                # Unsigned indices spare Numba's tests for negative ones.
                upper_left = values[np.uintp(source)]
                upper_right = values[np.uintp(source + 3)]
                lower_left = values[np.uintp(source + row_length)]
                lower_right = values[np.uintp(source + row_length + 3)]
                upper = upper_left + fraction_x * (upper_right - upper_left)
                lower = lower_left + fraction_x * (lower_right - lower_left)
                hues[np.uintp(target)] = upper + fraction_y * (lower - upper)
                target += 1

    red_sum = 0.0
    blue_sum = 0.0
    for position in range(0, LAYOUT_SIZE, 2):
        red_sum += hues[position]
        blue_sum += hues[position + 1]
    point_count = len(LAYOUT_GRID) ** 2
    for position in range(0, LAYOUT_SIZE, 2):
        hues[position] -= red_sum / point_count
        hues[position + 1] -= blue_sum / point_count
    return hues


@inner
def _locate_bin(value: float, centres: Floats) -> tuple[int, float]:
    """Return the lower of the two bins that share a value, and the upper bin's share."""
    lower = 0
    for index in range(1, len(centres) - 1):
        lower += int(value >= centres[index])
    upper_share = (value - centres[lower]) / (centres[lower + 1] - centres[lower])
    return lower, min(max(upper_share, 0.0), 1.0)


@compiled
def histogram(thumbnail: Floats) -> Floats:
    """Return the square root of a soft colour histogram, which favours central pixels unlike the road."""
    counts = np.zeros(HISTOGRAM_SIZE)
    total_weight = 0.0
    for y in range(THUMBNAIL_SIDE):
        for x in range(THUMBNAIL_SIDE):
            light = thumbnail[y, x, 0]
            red = thumbnail[y, x, 1]
            blue = thumbnail[y, x, 2]
            unlike_road = math.sqrt(light * light + _HUE_GAIN**2 * (red * red + blue * blue))
            centrality = CENTRE_WEIGHTS[y] * CENTRE_WEIGHTS[x]
            weight = centrality * min(unlike_road, _MAX_UNLIKE_ROAD) + _MIN_PIXEL_WEIGHT
            total_weight += weight

            # Share the weight among the eight bins around the colour.
            light_bin, lighter_share = _locate_bin(light, LIGHT_BINS)
            red_bin, redder_share = _locate_bin(red, RED_BINS)
            blue_bin, bluer_share = _locate_bin(blue, BLUE_BINS)
            for light_step in range(2):
                for red_step in range(2):
                    light_share = lighter_share if light_step else 1 - lighter_share
                    red_share = redder_share if red_step else 1 - redder_share
                    share = weight * light_share * red_share
                    row = (light_bin + light_step) * len(RED_BINS) + red_bin + red_step
                    position = row * len(BLUE_BINS) + blue_bin
                    counts[np.uintp(position)] += share * (1 - bluer_share)
                    counts[np.uintp(position + 1)] += share * bluer_share

    roots = np.empty(HISTOGRAM_SIZE, np.float32)
    for position in range(HISTOGRAM_SIZE):
        roots[position] = math.sqrt(counts[position] / total_weight)
    return roots


@compiled
def log_distances(
    layouts: Floats, histograms: Floats, warps: Floats, later_thumbnail: Floats, later_histogram: Floats
) -> Floats:
    """Return a row for each earlier crop: the logs of its distances to a later one in layout and histogram.

    The layouts' distance is their squared difference, as a share of how colourful the two are.
    The histograms' distance is about 1 minus their Bhattacharyya coefficient.
    """
    distances = np.empty((len(warps), 2))
    for index in range(len(warps)):
        earlier_layout = layouts[index]
        later_layout = layout(later_thumbnail, warps[index])
        difference = 0.0
        colourfulness = 0.0
        for position in range(LAYOUT_SIZE):
            earlier_hue = earlier_layout[position]
            later_hue = later_layout[position]
            difference += (earlier_hue - later_hue) * (earlier_hue - later_hue)
            colourfulness += earlier_hue * earlier_hue + later_hue * later_hue
        # Two colourless vehicles get a distance of a quarter, rather than 0 / 0.
        distances[index, 0] = math.log((difference + _LAYOUT_NOISE / 4) / (colourfulness + _LAYOUT_NOISE))

        overlap = 0.0
        for position in range(HISTOGRAM_SIZE):
            overlap += histograms[index, position] * later_histogram[position]
        distances[index, 1] = math.log(_OVERLAP_CEILING - overlap)
    return distances
