"""A vehicle's colours relative to the road around it, which cancels a camera's gain and cast."""

import cv2
import numpy as np

from resight.arrays import Floats, Image

SIDE = 32
BLACK_LEVEL = 16  # added before the logarithm, so that noise in the dark is not taken for colour

_GRID = np.linspace(0.2, 0.8, 12)
_POINTS = np.array([(x, y, 1) for y in _GRID for x in _GRID]).T
_BIN_CENTRES = ((-1.3, -0.7, 0, 0.4), (-0.3, -0.1, 0, 0.1, 0.3, 0.7), (-0.4, -0.12, 0, 0.12, 0.4))
_BELL = np.exp(-(((np.arange(SIDE) - (SIDE - 1) / 2) / 9) ** 2) / 2)
_BORDER = np.pad(np.zeros((SIDE - 4, SIDE - 4), bool), 2, constant_values=True)

LAYOUT_SIZE = 2 * _POINTS.shape[1]
HISTOGRAM_SIZE = int(np.prod([len(centres) for centres in _BIN_CENTRES]))


def balance(squared: Image) -> Floats:
    """A thumbnail of log lightness, red-green and blue-yellow, in which the road is zero."""
    logs = np.log(
        cv2.resize(squared, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32) + BLACK_LEVEL
    )
    blue, green, red = cv2.split(logs - np.median(logs[_BORDER], axis=0))
    opponents = np.dstack([(blue + green + red) / 3, red - green, blue - (red + green) / 2])
    return np.asarray(cv2.GaussianBlur(opponents, (0, 0), 1), np.float32)


def layout(thumbnail: Floats, warp: Floats) -> Floats:
    """Where the colours lie on the vehicle: its hues on a grid, less their mean."""
    columns, rows = (warp @ _POINTS * SIDE - 0.5).astype(np.float32)[:, None]
    hues = cv2.remap(thumbnail, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0, :, 1:]
    return np.asarray(hues - hues.sum(axis=0) / len(hues), np.float32).ravel()


def histogram(thumbnail: Floats) -> Floats:
    """The root of a soft histogram, weighted towards pixels that are central and unlike the road."""
    pixels = thumbnail.reshape(-1, 3)
    weights = (
        np.outer(_BELL, _BELL).ravel() * np.minimum(np.linalg.norm(pixels * (1, 3, 3), axis=1), 0.5) + 1e-6
    )
    light, red, blue = (
        np.array([np.interp(values, centres, one_bin) for one_bin in np.eye(len(centres))])
        for values, centres in zip(pixels.T, _BIN_CENTRES, strict=True)
    )
    counts = (light[:, None] * red * weights).reshape(-1, len(pixels)) @ blue.T
    return np.asarray(np.sqrt(counts / counts.sum()), np.float32).ravel()


def layout_distance(first: Floats, second: Floats) -> float:
    """The log of the squared difference, as a share of how colourful the two are."""
    floor, difference = 0.001 * LAYOUT_SIZE, first - second
    return float(np.log((difference @ difference + floor / 4) / (first @ first + second @ second + floor)))


def histogram_distance(first: Floats, second: Floats) -> float:
    return float(np.log(1.01 - first @ second))
