"""Slow, obvious versions of the kernels."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats
from scipy.ndimage import map_coordinates
from scipy.special import expit

from resight.appearance.cascade import colour, gamma
from resight.appearance.cascade.alignment import LENGTH, MARGIN, REACH
from resight.appearance.cascade.hyper_features import LIMIT
from resight.appearance.cascade.kernels import FIELD_LIMIT, HALF_CONTRAST, RADIUS, RATIO_RANGE, SHEAR
from resight.appearance.cascade.model import COMMON_DEPTH
from resight.appearance.cascade.pyramid import BOXES, FRACTIONS
from resight.appearance.signature import CELLS, DIRECTIONS


def four_channels(field):
    across, down = field[..., 0].astype(float), field[..., 1].astype(float)
    return np.dstack([across, down, (across + down) / np.sqrt(2), (across - down) / np.sqrt(2)])


def correlations(field, patch):
    """The normalized correlation at every offset, over any number of channels."""
    windows = sliding_window_view(field, patch.shape)[:, :, 0]
    first, second = patch - patch.mean(axis=(0, 1)), windows - windows.mean(axis=(2, 3), keepdims=True)
    norms = np.linalg.norm(first) * np.sqrt((second**2).sum(axis=(2, 3, 4)))
    return np.where(norms > 1e-6, (first * second).sum(axis=(2, 3, 4)) / np.maximum(norms, 1e-6), 0)


def sample_field(level, warp, top, left, height, width):
    size = len(level)
    ys, xs = np.mgrid[top - 1 : top + height + 1, left - 1 : left + width + 1]
    fractions = np.stack([(xs + 0.5) / size, (ys + 0.5) / size, np.ones(xs.shape)])
    columns, rows = np.tensordot(warp, fractions, 1) * size - 0.5
    grey = map_coordinates(level.astype(float), [rows, columns], order=1, cval=np.nan)
    gradient = np.dstack([np.gradient(grey, axis=1), np.gradient(grey, axis=0)])[1:-1, 1:-1]
    magnitude = np.linalg.norm(gradient, axis=2, keepdims=True)
    return np.nan_to_num(FIELD_LIMIT * gradient / (magnitude + HALF_CONTRAST))


def search_near(level, warp, patch, top, left, radius=RADIUS):
    height, width = np.add(patch.shape[:2], 2 * radius)
    found = correlations(
        np.rint(sample_field(level, warp, top - radius, left - radius, height, width)), patch
    )
    down, across = np.unravel_index(found.argmax(), found.shape)
    return found.max(), down - radius, across - radius


def align(centre_patch, level, warps):
    def tried(warp, radius):
        correlation, down, across = search_near(level, warp, centre_patch, MARGIN, MARGIN, radius)
        shift = np.array([[1, 0, across / len(level)], [0, 1, down / len(level)], [0, 0, 1]])
        return correlation, warp @ shift

    assert len(centre_patch) == LENGTH
    best = max((tried(warp, REACH) for warp in warps), key=lambda found: found[0])
    for shear in (np.array([[0, 1, -0.5], [0, 0, 0]]), np.array([[0, 0, 0], [1, 0, -0.5]])):
        before = best
        for step in (SHEAR, -SHEAR):
            for _ in range(2):
                best = max(best, tried(best[1] + step * shear, RADIUS), key=lambda found: found[0])
            if best is not before:
                break
    return best


def cascade(identifier, pyramid, warp, cues, model):
    """The score at each depth from COMMON_DEPTH to the one where it stops."""
    total, scores = 0, []
    for depth, (box, patch) in enumerate(zip(BOXES[identifier.boxes], identifier.patches, strict=True), 1):
        correlation, _, _ = search_near(pyramid[box[0]], warp, patch, box[1], box[2])
        a, b, c, low, high = identifier.curves[depth - 1]
        held = np.clip(1 - correlation, low, high)
        total += np.clip(a + b * np.log(held) + c * held, *RATIO_RANGE) if correlation else 0
        if depth >= COMMON_DEPTH:
            scores.append(model.weights[depth] @ (1, *cues, total))
            if not model.thresholds[depth, 0] <= scores[-1] <= model.thresholds[depth, 1]:
                break
    return scores


def balance(squared):
    small = cv2.resize(squared, (colour.SIDE, colour.SIDE), interpolation=cv2.INTER_AREA)
    logs = np.log(small.astype(float) + colour.BLACK_LEVEL)
    rim = np.pad(np.zeros([colour.SIDE - 2 * colour.BORDER] * 2, bool), colour.BORDER, constant_values=True)
    blue, green, red = (logs - np.median(logs[rim], axis=0)).transpose(2, 0, 1)
    opponents = np.dstack([(blue + green + red) / 3, red - green, blue - (red + green) / 2])
    return cv2.GaussianBlur(opponents, (0, 0), 1)


def layout(thumbnail, warp):
    points = np.array([(x, y, 1) for y in colour.GRID for x in colour.GRID]).T
    places = (warp @ points * colour.SIDE - 0.5)[::-1]
    hues = np.array(
        [map_coordinates(thumbnail[..., hue], places, order=1, mode="nearest") for hue in (1, 2)]
    ).T
    return (hues - hues.mean(axis=0)).ravel()


def histogram(thumbnail):
    pixels = thumbnail.reshape(-1, 3)
    unlike_road = np.minimum(np.linalg.norm(pixels * (1, 3, 3), axis=1), 0.5)
    weights = np.outer(colour.BELL, colour.BELL).ravel() * unlike_road + 1e-6
    shares = (
        [np.interp(values, centres, one_bin) for one_bin in np.eye(len(centres))]
        for values, centres in zip(
            pixels.T, (colour.LIGHT_BINS, colour.RED_BINS, colour.BLUE_BINS), strict=True
        )
    )
    counts = np.einsum("ip,jp,kp,p->ijk", *shares, weights)
    return np.sqrt(counts / counts.sum()).ravel()


def colour_distances(earlier, later, warp):
    """Between two thumbnails."""
    first, second, floor = layout(earlier, np.eye(2, 3)), layout(later, warp), 0.001 * colour.LAYOUT_SIZE
    share = (((first - second) ** 2).sum() + floor / 4) / (first @ first + second @ second + floor)
    return np.log([share, 1.01 - histogram(earlier) @ histogram(later)])


def hyper_features(pyramid, fields, thumbnail):
    rows, colours = [], [cv2.resize(thumbnail, level.shape) for level in pyramid]
    for (level, top, left, height, width), (y, x, tall, wide) in zip(BOXES, FRACTIONS, strict=True):
        grey, field, hues = (
            planes[level][top : top + height, left : left + width].astype(float)
            for planes in (pyramid, fields, colours)
        )
        (across, mixed), (_, down) = np.cov(field.reshape(-1, 2).T / FIELD_LIMIT, bias=True)
        energy = across + down + 1e-3
        vertical, diagonal = (across - down) / energy, 2 * mixed / energy
        position = x + wide / 2, y + tall / 2, np.log(tall * wide), np.log(wide / tall)
        light = grey.mean(), np.log(grey.std() + 2), 0, np.sqrt(np.abs(hues[..., 0])).mean()
        saturation = np.sqrt(np.hypot(hues[..., 1], hues[..., 2])).mean()
        edges = np.sqrt(energy), vertical, diagonal, np.hypot(vertical, diagonal), 0
        rows.append([*position, *light, saturation, *edges])
    features = np.array(rows)
    features[:, 6], features[:, 13] = features[:, 4].mean(), (features[:, 9] ** 2).mean()
    return features


def monomials(standardized, terms):
    return np.column_stack([standardized.clip(-LIMIT, LIMIT), np.ones(len(standardized))])[:, terms].prod(
        axis=2
    )


def predict(design, coefficients):
    return np.exp(design @ coefficients).clip(*np.transpose([gamma.MEAN_RANGE, gamma.SHAPE_RANGE]))


def mutual_information(same, different):
    distances, step = np.linspace(1e-4, 12, 40_000, retstep=True)
    masses = [
        stats.gamma(shape, scale=mean / shape).pdf(distances) * step for mean, shape in (same, different)
    ]
    return stats.entropy(sum(masses), base=2) - np.mean([stats.entropy(mass, base=2) for mass in masses])


def geometry(box):
    """Of every box against one."""
    start, extent = FRACTIONS[:, :2], FRACTIONS[:, 2:]
    end, centre, area = start + extent, start + extent / 2, extent.prod(axis=1)
    shared = (np.minimum(end[box], end) - np.maximum(start[box], start)).clip(0).prod(axis=1)
    overlap = shared / np.sqrt(area[box] * area)
    distance = np.linalg.norm(centre[box] - centre, axis=1)
    return np.column_stack([np.ones(len(BOXES)), overlap, np.sqrt(overlap), distance])


def order_patches(information, standardized, coefficients, count):
    remaining, picked = information, []
    for _ in range(count):
        picked.append(best := remaining.argmax())
        design = np.hstack([geometry(best), np.abs(standardized - standardized[best])])
        remaining = np.minimum(remaining, information * (1 - expit(design @ coefficients)))
        remaining[best] = -1
    return picked


def signature_edges(grey):
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    strength, angle, cells = np.hypot(across, down), np.arctan2(down, across), []
    for direction in range(DIRECTIONS):
        energy = strength / (strength + 60) * np.cos(angle - direction * 2 * np.pi / DIRECTIONS).clip(0) ** 3
        blurred = cv2.GaussianBlur(energy, (0, 0), 2.5)
        cells.append(cv2.resize(blurred[4:-4, 4:-4], (CELLS, CELLS), interpolation=cv2.INTER_AREA))
    return np.sqrt(np.dstack(cells))
