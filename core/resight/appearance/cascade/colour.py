"""A vehicle's colours relative to the road around it, which cancels a camera's gain and cast."""

import math

import cv2
import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.common.arrays import Floats, Image

SIDE = 32
BLACK_LEVEL = 16  # added before the logarithm, so that noise in the dark is not taken for colour
BORDER = 2  # pixels at the rim of a thumbnail, which are taken for road
GRID = np.linspace(0.2, 0.8, 12)
LIGHT_BINS = np.array([-1.3, -0.7, 0, 0.4])
RED_BINS = np.array([-0.3, -0.1, 0, 0.1, 0.3, 0.7])
BLUE_BINS = np.array([-0.4, -0.12, 0, 0.12, 0.4])
BELL = np.exp(-(((np.arange(SIDE) - (SIDE - 1) / 2) / 9) ** 2) / 2)

LAYOUT_SIZE = 2 * len(GRID) ** 2
HISTOGRAM_SIZE = len(LIGHT_BINS) * len(RED_BINS) * len(BLUE_BINS)

_LOGS = np.log(np.arange(256, dtype=np.float32) + BLACK_LEVEL)


def balance(squared: Image) -> Floats:
    """A thumbnail of log lightness, red-green and blue-yellow, in which the road is zero."""
    opponents = _opponents(cv2.resize(squared, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.GaussianBlur(opponents, (0, 0), 1), np.float32)


@inner
def _log_road(small: Image, channel: int) -> float:
    """The median at the rim, by counting."""
    counts, total = np.zeros(256, np.intp), SIDE**2 - (SIDE - 2 * BORDER) ** 2
    for y in range(SIDE):
        for x in range(SIDE):
            if min(y, x) < BORDER or max(y, x) >= SIDE - BORDER:
                counts[small[y, x, channel]] += 1
    seen = lower = upper = 0
    for value in range(256):
        seen += counts[value]
        lower += seen < total // 2
        upper += seen <= total // 2
    return (_LOGS[lower] + _LOGS[upper]) / 2  # type: ignore[no-any-return]


@compiled
def _opponents(small: Image) -> Floats:
    road, out = np.empty(3), np.empty((SIDE, SIDE, 3), np.float32)
    for channel in range(3):
        road[channel] = _log_road(small, channel)
    for y in range(SIDE):
        for x in range(SIDE):
            blue = _LOGS[small[y, x, 0]] - road[0]
            green = _LOGS[small[y, x, 1]] - road[1]
            red = _LOGS[small[y, x, 2]] - road[2]
            out[y, x, 0] = (blue + green + red) * (1 / 3)
            out[y, x, 1] = red - green
            out[y, x, 2] = blue - (red + green) / 2
    return out


@compiled
def layout(thumbnail: Floats, warp: Floats) -> Floats:
    """Where the colours lie on the vehicle: its hues on a grid, less their mean."""
    values, hues, at = thumbnail.reshape(-1), np.empty(LAYOUT_SIZE, np.float32), 0
    for y in GRID:
        for x in GRID:
            column = min(SIDE - 1.0, max(0.0, (warp[0, 0] * x + warp[0, 1] * y + warp[0, 2]) * SIDE - 0.5))
            row = min(SIDE - 1.0, max(0.0, (warp[1, 0] * x + warp[1, 1] * y + warp[1, 2]) * SIDE - 0.5))
            i, j = min(int(row), SIDE - 2), min(int(column), SIDE - 2)
            for hue in range(1, 3):
                first = 3 * (i * SIDE + j) + hue  # unsigned below, to spare the tests for negative indices
                upper, lower = values[np.uintp(first)], values[np.uintp(first + 3 * SIDE)]
                upper += (column - j) * (values[np.uintp(first + 3)] - upper)
                lower += (column - j) * (values[np.uintp(first + 3 * SIDE + 3)] - lower)
                hues[np.uintp(at)] = upper + (row - i) * (lower - upper)
                at += 1
    red = blue = 0.0
    for at in range(0, LAYOUT_SIZE, 2):
        red, blue = red + hues[at], blue + hues[at + 1]
    for at in range(0, LAYOUT_SIZE, 2):
        hues[at] -= red / len(GRID) ** 2
        hues[at + 1] -= blue / len(GRID) ** 2
    return hues


@inner
def _between(value: float, centres: Floats) -> tuple[int, float]:
    """The lower of the two bins that share a value, and the upper one's share."""
    lower = 0
    for index in range(1, len(centres) - 1):
        lower += value >= centres[index]
    return lower, min(max((value - centres[lower]) / (centres[lower + 1] - centres[lower]), 0.0), 1.0)


@compiled
def histogram(thumbnail: Floats) -> Floats:
    """The root of a soft histogram, weighted towards pixels that are central and unlike the road."""
    counts, total = np.zeros(HISTOGRAM_SIZE), 0.0
    for y in range(SIDE):
        for x in range(SIDE):
            light, red, blue = thumbnail[y, x, 0], thumbnail[y, x, 1], thumbnail[y, x, 2]
            unlike_road = math.sqrt(light * light + 9 * (red * red + blue * blue))
            weight = BELL[y] * BELL[x] * min(unlike_road, 0.5) + 1e-6
            total += weight
            i, lighter = _between(light, LIGHT_BINS)
            j, redder = _between(red, RED_BINS)
            k, bluer = _between(blue, BLUE_BINS)
            for up in range(2):
                for over in range(2):
                    share = weight * (lighter if up else 1 - lighter) * (redder if over else 1 - redder)
                    at = ((i + up) * len(RED_BINS) + j + over) * len(BLUE_BINS) + k
                    counts[np.uintp(at)] += share * (1 - bluer)
                    counts[np.uintp(at + 1)] += share * bluer
    roots = np.empty(HISTOGRAM_SIZE, np.float32)
    for at in range(HISTOGRAM_SIZE):
        roots[at] = math.sqrt(counts[at] / total)
    return roots


@compiled
def distances(layouts: Floats, histograms: Floats, warps: Floats, thumbnail: Floats, later: Floats) -> Floats:
    """From each earlier crop to a later one's thumbnail and histogram: two logs, of layout and of histogram.

    That of layout is the squared difference, as a share of how colourful the two are.
    """
    out, floor = np.empty((len(warps), 2)), 0.001 * LAYOUT_SIZE
    for index in range(len(warps)):
        first, second = layouts[index], layout(thumbnail, warps[index])
        difference = colourfulness = shared = 0.0
        for at in range(LAYOUT_SIZE):
            difference += (first[at] - second[at]) * (first[at] - second[at])
            colourfulness += first[at] * first[at] + second[at] * second[at]
        for at in range(HISTOGRAM_SIZE):
            shared += histograms[index, at] * later[at]
        out[index, 0] = math.log((difference + floor / 4) / (colourfulness + floor))
        out[index, 1] = math.log(1.01 - shared)
    return out
