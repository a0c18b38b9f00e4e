"""Cutting a vehicle out in a standard pose: centred, rectified and mirrored (sections 7.1, 7.3)."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from resight.common.arrays import Flags, Floats, Image

MIN_SIDE = 12  # of a crop, in pixels
# How much rectification may lengthen a vehicle's longer side. More means that the horizon is too near.
MAX_STRETCH = 4
BORDER_PX = 2  # the width of the rim of a crop from which the background's colour is taken
_IDENTITY = np.eye(3)


class Framing:
    """One camera's way of cutting crops: whether they are rectified, and whether they are mirrored.

    `rectify` gives the four corners, in the camera's picture, of something that is a rectangle in the world.
    """

    def __init__(self, rectify: ArrayLike | None = None, mirror: bool = False) -> None:
        self.rectifies = rectify is not None
        self.mirrors = mirror
        if rectify is None:
            self._homography: Floats = _IDENTITY
        else:
            self._homography = _homography_to_rectangle(np.array(rectify, np.float32))

    def cut(
        self, patch: Image, seen: Image, corner: Floats, outline: Floats, centre: Floats, margin: float
    ) -> Image:
        """Return the crop of one vehicle, centred on `centre` and large enough to hold `outline`.

        `patch` is the part of the picture whose top left is at `corner`. `corner`, `outline` and `centre`
        are in the whole picture's pixels. Where the mask `seen` is zero, the crop gets the background's
        colour. `margin` is the room to leave on each side, as a share of the vehicle's size.
        """
        rectification = self._rectification_at(outline, centre)
        warped_outline = _transform(rectification, outline)
        warped_centre = _transform(rectification, centre[None])[0]

        half_size_with_margin = (0.5 + margin) * np.ptp(warped_outline, axis=0)
        reach_from_centre = np.abs(warped_outline - warped_centre).max(axis=0)
        half_size = np.maximum(half_size_with_margin, reach_from_centre)
        size = np.maximum(np.rint(2 * half_size), MIN_SIDE).astype(int)

        top_left = np.rint(warped_centre - size / 2)
        start = top_left - corner
        end = start + size
        # Without rectification, most crops are simply a part of the patch.
        if not self.rectifies and (start >= 0).all() and (end <= patch.shape[1::-1]).all():
            left, top, right, bottom = np.concatenate([start, end]).astype(int).tolist()
            crop = patch[top:bottom, left:right].copy()
            is_seen = seen[top:bottom, left:right] > 0
        else:
            patch_to_crop = _translation(-top_left) @ rectification @ _translation(corner)
            crop = cv2.warpPerspective(patch, patch_to_crop, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
            is_seen = cv2.warpPerspective(seen, patch_to_crop, size.tolist(), flags=cv2.INTER_NEAREST) > 0
        if not is_seen.all():
            crop[~is_seen] = _background_colour(crop, is_seen)
        return cv2.flip(crop, 1) if self.mirrors else crop

    def _rectification_at(self, outline: Floats, centre: Floats) -> Floats:
        """Return the homography, scaled so that this vehicle keeps its number of pixels.

        It is the identity if the camera does not rectify, or the vehicle is near or beyond the horizon.
        """
        depths = np.column_stack([outline, np.ones(len(outline))]) @ self._homography[2]
        if not self.rectifies or depths.min() <= 0:
            return np.eye(3)
        centre_depth = self._homography[2] @ (*centre, 1)
        area_ratio = abs(np.linalg.det(self._homography)) / centre_depth**3
        scale = area_ratio**-0.5
        warp = np.diag([scale, scale, 1]) @ self._homography
        stretch = np.ptp(_transform(warp, outline), axis=0).max() / np.ptp(outline, axis=0).max()
        return warp if stretch <= MAX_STRETCH else np.eye(3)


def box_corners(box: Floats) -> Floats:
    """Return the corners of a (left, top, right, bottom) box, clockwise from the top left."""
    left, top, right, bottom = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def _background_colour(crop: Image, is_seen: Flags) -> Floats:
    """Return the median colour of the crop's seen rim, or failing that of all its seen pixels, or black."""
    if not is_seen.any():
        return np.zeros(crop.shape[2:])
    is_seen_border = is_seen.copy()
    is_seen_border[BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX] = False
    samples = crop[is_seen_border] if is_seen_border.any() else crop[is_seen]
    return np.asarray(np.median(samples, axis=0))


def _homography_to_rectangle(corners: Floats) -> Floats:
    """Return the homography that maps a quadrilateral to a rectangle of its mean width and height."""
    sides = np.roll(corners, -1, axis=0) - corners
    top, right, bottom, left = np.hypot(sides[:, 0], sides[:, 1])
    rectangle = box_corners(np.array([0, 0, top + bottom, left + right], np.float32) / 2)
    homography = cv2.getPerspectiveTransform(corners, rectangle)
    # A homography's sign is arbitrary. Choose the one that gives the quadrilateral a positive depth.
    centre_depth = homography[2] @ (*corners.mean(axis=0), 1)
    return np.asarray(homography * np.sign(centre_depth))


def _transform(warp: Floats, points: Floats) -> Floats:
    return np.asarray(cv2.perspectiveTransform(points[None].astype(float), warp)[0])


def _translation(offset: Floats) -> Floats:
    return np.array([[1, 0, offset[0]], [0, 1, offset[1]], [0, 0, 1]], float)
