"""Slow, obvious versions of the cascade's kernels and of the signature, which tests compare them with."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats
from scipy.ndimage import map_coordinates
from scipy.special import expit

from resight.appearance.cascade import colour, gamma
from resight.appearance.cascade.alignment import CENTRE_PATCH_SIDE, MARGIN, REACH
from resight.appearance.cascade.hyper_features import HYPER_FEATURES
from resight.appearance.cascade.identifier import as_records
from resight.appearance.cascade.kernels import (
    FIELD_LIMIT,
    HALF_CONTRAST,
    MAX_LOG_RATIO,
    MAX_SHEAR_STEPS,
    MIN_LOG_RATIO,
    SEARCH_RADIUS,
    SHEAR_RADIUS,
    SHEAR_STEP,
)
from resight.appearance.cascade.model import COMMON_DEPTH
from resight.appearance.cascade.monomials import MAX_DEVIATIONS
from resight.appearance.cascade.pyramid import BOXES, FRACTIONS, SIDES, SMOOTHING
from resight.appearance.signature import EDGE_CELLS, EDGE_DIRECTIONS


class Alignment(NamedTuple):
    correlation: float
    warp: np.ndarray


def four_channels(field):
    """Add the paper's two diagonal channels to a field."""
    gradient_x = field[..., 0].astype(float)
    gradient_y = field[..., 1].astype(float)
    diagonal = (gradient_x + gradient_y) / np.sqrt(2)
    antidiagonal = (gradient_x - gradient_y) / np.sqrt(2)
    return np.dstack([gradient_x, gradient_y, diagonal, antidiagonal])


def correlations(field, patch):
    """Return the normalized correlation at every offset, over any number of channels."""
    windows = sliding_window_view(field, patch.shape)[:, :, 0]
    centred_patch = patch - patch.mean(axis=(0, 1))
    centred_windows = windows - windows.mean(axis=(2, 3), keepdims=True)
    covariances = (centred_patch * centred_windows).sum(axis=(2, 3, 4))
    norms = np.linalg.norm(centred_patch) * np.sqrt((centred_windows**2).sum(axis=(2, 3, 4)))
    return np.where(norms > 1e-6, covariances / np.maximum(norms, 1e-6), 0)


def sample_field(level, warp, top, left, height, width):
    side = len(level)
    ys, xs = np.mgrid[top - 1 : top + height + 1, left - 1 : left + width + 1]
    fractions = np.stack([(xs + 0.5) / side, (ys + 0.5) / side, np.ones(xs.shape)])
    columns, rows = np.tensordot(warp, fractions, 1) * side - 0.5
    grey = map_coordinates(level.astype(float), [rows, columns], order=1, cval=np.nan)
    gradient = np.dstack([np.gradient(grey, axis=1), np.gradient(grey, axis=0)])[1:-1, 1:-1]
    magnitude = np.linalg.norm(gradient, axis=2, keepdims=True)
    return np.nan_to_num(FIELD_LIMIT * gradient / (magnitude + HALF_CONTRAST))


def search_near(level, warp, patch, top, left, radius=SEARCH_RADIUS):
    height, width = np.add(patch.shape[:2], 2 * radius)
    field = np.rint(sample_field(level, warp, top - radius, left - radius, height, width))
    by_offset = correlations(field, patch)
    row, column = np.unravel_index(by_offset.argmax(), by_offset.shape)
    return by_offset.max(), row - radius, column - radius


def align(centre_patch, level, warps):
    """Search every warp in full, with no coarse search, and then shear the best."""

    def shifted_to_fit(warp, radius):
        correlation, shift_y, shift_x = search_near(level, warp, centre_patch, MARGIN, MARGIN, radius)
        shift = np.array([[1, 0, shift_x / len(level)], [0, 1, shift_y / len(level)], [0, 0, 1]])
        return Alignment(correlation, warp @ shift)

    assert len(centre_patch) == CENTRE_PATCH_SIDE
    alignments = [shifted_to_fit(warp, REACH) for warp in warps]
    best = max(alignments, key=lambda alignment: alignment.correlation)

    shear_x = np.array([[0, 1, -0.5], [0, 0, 0]])
    shear_y = np.array([[0, 0, 0], [1, 0, -0.5]])
    for shear in (shear_x, shear_y):
        best_before = best
        for step in (SHEAR_STEP, -SHEAR_STEP):
            for _ in range(MAX_SHEAR_STEPS):
                trial = shifted_to_fit(best.warp + step * shear, SHEAR_RADIUS)
                if trial.correlation > best.correlation:
                    best = trial
            if best is not best_before:
                break
    return best


def stored_patches(identifier):
    """Return each of an identifier's patches as its row of BOXES, its field and its ratio curve."""
    (record,) = as_records([identifier])
    patches = []
    for box, flat, curve in zip(BOXES[record["boxes"]], record["patches"], record["curves"], strict=True):
        height, width = box[-2:]
        field = flat[: height * width * 2].reshape(height, width, 2).astype(np.int16)
        patches.append((box, field, curve))
    return patches


def log_ratios(identifier, pyramid, warp):
    """Return the log likelihood ratio of each of an identifier's patches in a later crop."""
    ratios = []
    for box, patch, curve in stored_patches(identifier):
        level, top, left, _, _ = box
        correlation, _, _ = search_near(pyramid[level], warp, patch, top, left)
        constant, log_weight, linear_weight, min_distance, max_distance = curve
        distance = np.clip(1 - correlation, min_distance, max_distance)
        ratio = constant + log_weight * np.log(distance) + linear_weight * distance
        ratios.append(np.clip(ratio, MIN_LOG_RATIO, MAX_LOG_RATIO) if correlation != 0 else 0)
    return ratios


def cascade_scores(whole_crop_features, patch_ratios, model):
    """Return the score at each depth, from COMMON_DEPTH to the one where the cascade stops."""
    scores = []
    for depth in range(COMMON_DEPTH, len(patch_ratios) + 1):
        score = model.weights[depth] @ (1, *whole_crop_features, sum(patch_ratios[:depth]))
        scores.append(score)
        reject_below, accept_above = model.thresholds[depth]
        if not reject_below <= score <= accept_above:
            break
    return scores


def pyramid(squared):
    grey = cv2.cvtColor(squared, cv2.COLOR_BGR2GRAY).astype(np.float32)
    levels = [cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA) for side in SIDES]
    return [cv2.GaussianBlur(level, (0, 0), SMOOTHING) for level in levels]


def balanced_thumbnail(squared):
    side = colour.THUMBNAIL_SIDE
    small = cv2.resize(squared, (side, side), interpolation=cv2.INTER_AREA)
    logs = np.log(small.astype(float) + colour.BLACK_LEVEL)
    is_rim = np.ones((side, side), bool)
    is_rim[colour.RIM : -colour.RIM, colour.RIM : -colour.RIM] = False
    blue, green, red = (logs - np.median(logs[is_rim], axis=0)).transpose(2, 0, 1)
    opponents = np.dstack([(blue + green + red) / 3, red - green, blue - (red + green) / 2])
    return cv2.GaussianBlur(opponents, (0, 0), 1)


def layout(thumbnail, warp):
    points = np.array([(x, y, 1) for y in colour.LAYOUT_GRID for x in colour.LAYOUT_GRID]).T
    columns, rows = warp @ points * colour.THUMBNAIL_SIDE - 0.5
    red = map_coordinates(thumbnail[..., 1], [rows, columns], order=1, mode="nearest")
    blue = map_coordinates(thumbnail[..., 2], [rows, columns], order=1, mode="nearest")
    hues = np.column_stack([red, blue])
    return (hues - hues.mean(axis=0)).ravel()


def histogram(thumbnail):
    def shares_by_bin(values, centres):
        return [np.interp(values, centres, indicator) for indicator in np.eye(len(centres))]

    pixels = thumbnail.reshape(-1, 3)
    unlike_road = np.minimum(np.linalg.norm(pixels * (1, 3, 3), axis=1), 0.5)
    weights = np.outer(colour.CENTRE_WEIGHTS, colour.CENTRE_WEIGHTS).ravel() * unlike_road + 1e-6
    light, red, blue = pixels.T
    counts = np.einsum(
        "ip,jp,kp,p->ijk",
        shares_by_bin(light, colour.LIGHT_BINS),
        shares_by_bin(red, colour.RED_BINS),
        shares_by_bin(blue, colour.BLUE_BINS),
        weights,
    )
    return np.sqrt(counts / counts.sum()).ravel()


def colour_log_distances(earlier_thumbnail, later_thumbnail, warp):
    earlier_layout = layout(earlier_thumbnail, np.eye(2, 3))
    later_layout = layout(later_thumbnail, warp)
    noise = 0.001 * colour.LAYOUT_SIZE
    difference = ((earlier_layout - later_layout) ** 2).sum()
    colourfulness = earlier_layout @ earlier_layout + later_layout @ later_layout
    layout_distance = (difference + noise / 4) / (colourfulness + noise)
    histogram_distance = 1.01 - histogram(earlier_thumbnail) @ histogram(later_thumbnail)
    return np.log([layout_distance, histogram_distance])


def whole_crop_features(earlier, later, correlation, warp):
    """Return the whole-crop features of two encodings, given their alignment."""
    return [np.log(1.02 - correlation), *colour_log_distances(earlier.thumbnail, later.thumbnail, warp)]


def hyper_features(pyramid, fields, thumbnail):
    colours = [cv2.resize(thumbnail, level.shape) for level in pyramid]
    by_box = []
    for (level, top, left, height, width), fractions in zip(BOXES, FRACTIONS, strict=True):
        inside = np.s_[top : top + height, left : left + width]
        appearance = _appearance_features(
            pyramid[level][inside].astype(float),
            fields[level][inside].astype(float),
            colours[level][inside].astype(float),
        )
        by_box.append(_position_features(*fractions) | appearance)

    of_crop = {
        "crop_brightness": np.mean([features["brightness"] for features in by_box]),
        "crop_energy": np.mean([features["energy"] ** 2 for features in by_box]),
    }
    return np.array([[(features | of_crop)[name] for name in HYPER_FEATURES] for features in by_box])


def _position_features(top, left, height, width):
    return {
        "x": left + width / 2,
        "y": top + height / 2,
        "size": np.log(height * width),
        "aspect": np.log(width / height),
    }


def _appearance_features(grey, field, colours):
    (variance_x, covariance), (_, variance_y) = np.cov(field.reshape(-1, 2).T / FIELD_LIMIT, bias=True)
    energy = variance_x + variance_y + 1e-3
    vertical = (variance_x - variance_y) / energy
    diagonal = 2 * covariance / energy
    light, red, blue = colours.transpose(2, 0, 1)
    return {
        "brightness": grey.mean(),
        "contrast": np.log(grey.std() + 2),
        "unlike_road": np.sqrt(np.abs(light)).mean(),
        "saturation": np.sqrt(np.hypot(red, blue)).mean(),
        "energy": np.sqrt(energy),
        "vertical_edges": vertical,
        "diagonal_edges": diagonal,
        "one_direction": np.hypot(vertical, diagonal),
    }


def design_matrix(standardized, terms):
    clipped = standardized.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    factors = np.column_stack([clipped, np.ones(len(standardized))])
    return factors[:, terms].prod(axis=2)


def predict(design, coefficients):
    lowest = (gamma.MIN_MEAN, gamma.MIN_SHAPE)
    highest = (gamma.MAX_MEAN, gamma.MAX_SHAPE)
    return np.exp(design @ coefficients).clip(lowest, highest)


def gamma_distribution(mean, shape):
    return stats.gamma(shape, scale=mean / shape)


def mutual_information(same, different):
    """Return the information in bits of one patch, given the mean and shape of its two distributions."""
    distances, step = np.linspace(1e-4, 12, 40_000, retstep=True)
    same_masses = gamma_distribution(*same).pdf(distances) * step
    different_masses = gamma_distribution(*different).pdf(distances) * step
    conditional_entropy = (stats.entropy(same_masses, base=2) + stats.entropy(different_masses, base=2)) / 2
    return stats.entropy(same_masses + different_masses, base=2) - conditional_entropy


def geometric_differences(box):
    """Return the geometric differences of every box from one."""
    starts = FRACTIONS[:, :2]
    sizes = FRACTIONS[:, 2:]
    ends = starts + sizes
    centres = starts + sizes / 2
    areas = sizes.prod(axis=1)
    shared_areas = (np.minimum(ends[box], ends) - np.maximum(starts[box], starts)).clip(0).prod(axis=1)
    overlaps = shared_areas / np.sqrt(areas[box] * areas)
    distances = np.linalg.norm(centres[box] - centres, axis=1)
    return np.column_stack([np.ones(len(BOXES)), overlaps, np.sqrt(overlaps), distances])


def order_patches(information, standardized, coefficients, count):
    remaining = information
    picked = []
    for _ in range(count):
        best = remaining.argmax()
        picked.append(best)
        differences = np.hstack([geometric_differences(best), np.abs(standardized - standardized[best])])
        remaining = np.minimum(remaining, information * (1 - expit(differences @ coefficients)))
        remaining[best] = -1
    return picked


def signature_edges(grey):
    gradient_x = cv2.Sobel(grey, cv2.CV_32F, 1, 0)
    gradient_y = cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    magnitude = np.hypot(gradient_x, gradient_y)
    angle = np.arctan2(gradient_y, gradient_x)
    cells = []
    for direction in range(EDGE_DIRECTIONS):
        cosine = np.cos(angle - direction * 2 * np.pi / EDGE_DIRECTIONS)
        energy = magnitude / (magnitude + 60) * cosine.clip(0) ** 3
        blurred = cv2.GaussianBlur(energy, (0, 0), 2.5)
        cells.append(cv2.resize(blurred[4:-4, 4:-4], (EDGE_CELLS, EDGE_CELLS), interpolation=cv2.INTER_AREA))
    return np.sqrt(np.dstack(cells))
