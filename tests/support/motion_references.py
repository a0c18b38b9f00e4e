"""Slow, obvious versions of motion detection's kernels, which tests compare them with."""

import cv2
import numpy as np


def difference(first, second):
    return np.abs(first.astype(int) - second).max(axis=2)


def seeded_regions(mask, seeds):
    _, labels = cv2.connectedComponents(mask)
    return mask & np.isin(labels, labels[seeds > 0])


def advance_candidates(image, candidate, progress, differing, moving, waiting, tolerance, slow, fast):
    repeated = (difference(image, candidate) <= tolerance) & (differing > 0)
    step = np.select([~repeated, waiting > 0, moving > 0], [-fast, 0, slow], fast)
    advanced = (progress + step).clip(0) * differing
    absorbed = advanced >= 1
    return repeated, absorbed, advanced * ~absorbed


def steepest_points(grey, mask, left, top, tries, bands):
    gradient = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    pixels = np.argwhere(mask)[:, ::-1] + (left, top)
    tried = pixels[np.arange(bands * tries) * len(pixels) // (bands * tries)].reshape(bands, tries, 2)
    return [max(band, key=lambda point: gradient[point[1], point[0]]) for band in tried]
