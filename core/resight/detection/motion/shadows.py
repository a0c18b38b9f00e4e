"""Takes cast shadows out of the foreground, so that they neither join vehicles nor count as one."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection.motion.kernels import seeded_regions
from resight.detection.motion.pixels import (
    apply_gains,
    as_mask,
    difference,
    dilate,
    erode,
    fill_contour,
    largest_channel,
    outer_contours,
    pixel_indices,
    square_kernel,
    to_grey,
)

# Learning the shadows' shade.
MEMORY_S = 20.0
SHADES = np.geomspace(0.12, 0.82, 25)  # a shadow's brightness, as a share of the sunlit background's
SHADE_BAND = 2  # so many neighbouring shades on each side count as the same
MAX_TINT = 0.7  # how far a shadow's channels may differ, as a share of its brightness
MIN_OUTLINE_SHARE = 0.15  # of a region's outline, for a shade to get that region's vote
MIN_OFFSET = 0.5  # how far that shade must lie from the region's centre, as a share of the outline's radius
NEAR_BEST_SUPPORT = 0.9  # shades with this share of the best one's support are averaged with it
MIN_SUPPORT = 0.32  # of the votes; where there are no long shadows, dark paint gets up to a quarter

# Removing shadows. A region's side is the square root of its area.
MIN_AREA = 300  # working pixels; in a smaller region, a shadow is too thin to tell from an edge
SHADE_TOLERANCE = 0.28  # of a shadow's brightness
NOISE = 5  # grey levels
MAX_FLAT_RANGE = 10  # grey levels across three pixels
PENUMBRA_SHARE = 0.11  # of a region's side; the width of half-shadow and blur
MIN_PENUMBRA = 4  # working pixels
MAX_CLOSED_GAP = 0.5  # of a region's side; the widest gap in a dark vehicle that is closed again
MIN_BODY_SHARE = 0.06  # of a region's area; less is a road marking or a shadow's tip

_Window = tuple[slice, slice]


class Shadows:
    """A model of the shadows that vehicles cast, learned by letting foreground regions vote.

    The sun gives every vehicle a shadow of the same shade, on the same side. Dark paint varies in both.
    """

    def __init__(self) -> None:
        self._total_weight = 0.0
        # For each shade: the weight of its votes, and their weighted sums of gains and of directions.
        self._weights = np.zeros(len(SHADES))
        self._gain_sums = np.zeros((len(SHADES), 3))
        self._direction_sums = np.zeros((len(SHADES), 2))
        self._gains: Floats | None = None  # what a shadow multiplies each channel by; None without shadows
        self._direction = np.zeros(2)  # from a vehicle to its shadow

    def learn(self, image: Image, background: Image, foreground: Image, elapsed_s: float) -> None:
        for window, region in _large_regions(foreground):
            self._vote(image[window], background[window], region)
        self._choose_shade()
        if foreground.any():  # an empty road says nothing about the sun
            self._forget(elapsed_s)

    def remove(self, image: Image, background: Image, foreground: Image) -> Image:
        """Return the foreground without its shadows."""
        if self._gains is None:
            return foreground
        bodies = foreground.copy()
        for window, region in _large_regions(foreground):
            lit = _without_shadow(image[window], background[window], region, self._gains)
            body = _close_gaps(lit, region, self._direction)
            bodies[window] &= (1 - region) | body
        return bodies

    def _vote(self, image: Image, background: Image, region: Image) -> None:
        """Add a region's votes, for the shades that lie flat along one side of its outline."""
        inner = erode(region, _penumbra_width(region) - 1)
        outline = np.divmod(pixel_indices(inner - erode(inner, 1)), region.shape[1])  # rows and columns
        weight = float(len(outline[0]))
        if weight < 2:
            return
        self._total_weight += weight

        gains = (image[outline] + 1.0) / (background[outline] + 1.0)
        blue, green, red = gains.T
        brightness = (blue + green + red) / 3
        tint = np.maximum(np.maximum(blue, green), red) - np.minimum(np.minimum(blue, green), red)
        is_untinted = tint < MAX_TINT * brightness
        could_be_shadow = _is_flat(to_grey(image))[outline] & is_untinted
        steps_from_shade = (np.log(brightness) - np.log(SHADES)[:, None]) / math.log(SHADES[1] / SHADES[0])
        pixels_by_shade = (np.abs(steps_from_shade) <= SHADE_BAND + 0.5) & could_be_shadow

        points = np.column_stack(outline[::-1])
        offsets = points - points.mean(axis=0)
        offsets /= np.sqrt((offsets**2).sum(axis=1).mean())
        counts = np.count_nonzero(pixels_by_shade, axis=1)
        averaging = pixels_by_shade / np.maximum(counts, 1)[:, None]
        mean_offsets = averaging @ offsets
        distances = np.hypot(*mean_offsets.T)
        shades = np.flatnonzero((counts / weight > MIN_OUTLINE_SHARE) & (distances > MIN_OFFSET))
        self._weights[shades] += weight
        self._gain_sums[shades] += weight * averaging[shades] @ gains
        self._direction_sums[shades] += weight * mean_offsets[shades] / distances[shades, None]

    def _choose_shade(self) -> None:
        support = np.hypot(*self._direction_sums.T)  # votes that point different ways cancel
        best = support.argmax()
        nearly_best = np.flatnonzero(support >= NEAR_BEST_SUPPORT * support[best])
        neighbours = nearly_best[np.abs(nearly_best - best) <= SHADE_BAND]
        shade = neighbours.mean().round().astype(int)
        self._direction = self._direction_sums[shade]
        if support[shade] > MIN_SUPPORT * self._total_weight:
            self._gains = self._gain_sums[shade] / self._weights[shade]
        else:
            self._gains = None

    def _forget(self, elapsed_s: float) -> None:
        kept_share = math.exp(-elapsed_s / MEMORY_S)
        self._total_weight = kept_share * self._total_weight
        self._weights = kept_share * self._weights
        self._gain_sums = kept_share * self._gain_sums
        self._direction_sums = kept_share * self._direction_sums


def _large_regions(foreground: Image) -> Iterator[tuple[_Window, Image]]:
    """Yield a window with a little room around each large region, and the region's mask in that window."""
    for contour in outer_contours(foreground):
        if cv2.contourArea(contour) < MIN_AREA:
            continue
        left, top, width, height = cv2.boundingRect(contour)
        rows = slice(max(0, top - MIN_PENUMBRA), top + height + MIN_PENUMBRA)
        columns = slice(max(0, left - MIN_PENUMBRA), left + width + MIN_PENUMBRA)
        nearby = foreground[rows, columns]
        yield (rows, columns), fill_contour(contour, nearby.shape, columns.start, rows.start) & nearby


def _penumbra_width(region: Image) -> int:
    """Return the width of the half-shadow, which is wider where vehicles are larger."""
    return max(MIN_PENUMBRA, round(PENUMBRA_SHARE * math.sqrt(cv2.countNonZero(region))))


def _is_flat(grey: Image) -> Image:
    return np.asarray(dilate(grey, 1) - erode(grey, 1) <= MAX_FLAT_RANGE)


def _without_shadow(image: Image, background: Image, region: Image, gains: Floats) -> Image:
    """Return a region without the parts at its edge that look like the background in shadow."""
    shaded = apply_gains(background, gains)
    shaded_grey = to_grey(shaded)
    tolerance = cv2.convertScaleAbs(shaded_grey, alpha=SHADE_TOLERANCE, beta=NOISE)
    penumbra_width = _penumbra_width(region)

    # A shadow keeps the background's markings, and has no edges of its own inside.
    residual = cv2.addWeighted(to_grey(image), 1, shaded_grey, -1, 128)
    like_shadow = as_mask((difference(image, shaded) <= tolerance) & _is_flat(residual))
    candidates = dilate(erode(like_shadow & region, 1), 1)
    near_outside = dilate(1 - region, penumbra_width)
    shadow = seeded_regions(candidates, candidates & near_outside)

    # The penumbra lies around the shadow, and is between the shadow and the background in brightness.
    around_shadow = (dilate(shadow, penumbra_width) & near_outside) | dilate(shadow, 1)
    not_brighter = largest_channel(cv2.subtract(image, background)) <= NOISE
    not_darker = largest_channel(cv2.subtract(shaded, image)) <= tolerance
    penumbra = around_shadow & not_brighter & not_darker
    return np.asarray(region & (1 - (shadow | penumbra)))


def _close_gaps(lit: Image, region: Image, direction: Floats) -> Image:
    """Rejoin a vehicle that was split because some of its paint has the shadow's shade.

    A shadow lies to one side of a vehicle, so a gap is no shadow if the vehicle flanks it at right angles
    to that `direction`.
    """
    area = int(region.sum())
    lit = dilate(erode(cv2.morphologyEx(lit, cv2.MORPH_CLOSE, square_kernel(1)), 1), 1)
    radius = round(MAX_CLOSED_GAP * math.sqrt(area) / 2)
    padding = radius + 1
    closed = cv2.morphologyEx(np.pad(lit, padding), cv2.MORPH_CLOSE, _line_kernel_across(direction, radius))
    body = closed[padding:-padding, padding:-padding] & region
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(body)
    is_large = np.asarray(statistics)[:, cv2.CC_STAT_AREA] >= MIN_BODY_SHARE * area
    return np.asarray(body & is_large.take(np.asarray(labels)))


def _line_kernel_across(direction: Floats, radius: int) -> Image:
    x, y = direction
    length = math.hypot(x, y) + 1e-9  # never zero
    half_line = np.rint(radius * np.array([-y, x]) / length).astype(int)
    kernel = np.zeros_like(square_kernel(radius))
    return cv2.line(kernel, (radius - half_line).tolist(), (radius + half_line).tolist(), 1)
