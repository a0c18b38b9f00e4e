"""Cutting a vehicle out in a standard pose: centred, rectified and mirrored (sections 7.1, 7.3)."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from resight.common.arrays import Floats, Image

MIN_SIDE = 12
MAX_STRETCH = 4  # of a crop's longer side over the vehicle's; beyond it, the horizon is too near to rectify


class Framing:
    def __init__(self, rectify: ArrayLike | None = None, mirror: bool = False) -> None:
        self.rectifies, self.mirrors = rectify is not None, mirror
        self._homography = np.eye(3) if rectify is None else _to_rectangle(np.array(rectify, np.float32))

    def cut(
        self, patch: Image, seen: Image, corner: Floats, outline: Floats, centre: Floats, margin: float
    ) -> Image:
        """`patch` is the picture from `corner` on. What is not `seen` of it becomes the road's colour.

        `margin` is the road on each side, as a share of the vehicle's size.
        """
        warp = self._warp_near(outline, centre)
        points, middle = _apply(warp, outline), _apply(warp, centre[None])[0]
        half = np.maximum((0.5 + margin) * np.ptp(points, axis=0), np.abs(points - middle).max(axis=0))
        size = np.maximum(np.rint(2 * half), MIN_SIDE).astype(int)
        warp = _shift(-np.rint(middle - size / 2)) @ warp @ _shift(corner)
        crop = cv2.warpPerspective(patch, warp, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
        known = cv2.warpPerspective(seen, warp, size.tolist(), flags=cv2.INTER_NEAREST) > 0
        if not known.all():
            border = known & np.pad(np.zeros(size[::-1] - 4, bool), 2, constant_values=True)
            crop[~known] = np.median(crop[border if border.any() else known], axis=0) if known.any() else 0
        return cv2.flip(crop, 1) if self.mirrors else crop

    def _warp_near(self, outline: Floats, centre: Floats) -> Floats:
        """The rectification, scaled so that a vehicle keeps its number of pixels."""
        depths = np.column_stack([outline, np.ones(len(outline))]) @ self._homography[2]
        if not self.rectifies or depths.min() <= 0:
            return np.eye(3)
        area_ratio = abs(np.linalg.det(self._homography)) / (self._homography[2] @ (*centre, 1)) ** 3
        warp = np.diag([area_ratio**-0.5, area_ratio**-0.5, 1]) @ self._homography
        stretch = np.ptp(_apply(warp, outline), axis=0).max() / np.ptp(outline, axis=0).max()
        return warp if stretch <= MAX_STRETCH else np.eye(3)


def box_corners(box: Floats) -> Floats:
    """Of left, top, right and bottom."""
    return box[[[0, 1], [2, 1], [2, 3], [0, 3]]]


def _to_rectangle(corners: Floats) -> Floats:
    top, right, bottom, left = np.hypot(*(np.roll(corners, -1, axis=0) - corners).T)
    rectangle = box_corners(np.array([0, 0, top + bottom, left + right], np.float32) / 2)
    homography = cv2.getPerspectiveTransform(corners, rectangle)
    return np.asarray(homography * np.sign(homography[2] @ (*corners.mean(axis=0), 1)))


def _apply(warp: Floats, points: Floats) -> Floats:
    return np.asarray(cv2.perspectiveTransform(points[None].astype(float), warp)[0])


def _shift(by: Floats) -> Floats:
    return np.array([[1, 0, by[0]], [0, 1, by[1]], [0, 0, 1]], float)
