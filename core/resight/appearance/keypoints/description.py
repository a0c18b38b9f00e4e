"""Describes an image's keypoints, with a learned descriptor or with SIFT."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from resight.appearance.keypoints.keypoints import Sampling, cut_patches, find_keypoints, scaled_grey
from resight.appearance.keypoints.patches import PatchKind, patch_vectors, unit_rows
from resight.appearance.keypoints.projection import Projection
from resight.common.arrays import Floats, Image

SIFT_SPAN = 6  # the side of the patch that SIFT describes, in keypoint diameters
SIFT_DIMENSIONS = 128


class LearnedDescriptor(NamedTuple):
    """A descriptor that was fitted to training patches, by SKICA or one of the simpler methods."""

    sampling: Sampling
    kind: PatchKind
    projection: Projection

    def describe_keypoints(self, grey: Image, keypoints: Sequence[cv2.KeyPoint]) -> Floats:
        """Return a unit vector for each keypoint."""
        return self.describe_patches(cut_patches(grey, keypoints, self.sampling.span))

    def describe_patches(self, patches: Image) -> Floats:
        """Return a unit vector for each patch."""
        vectors = patch_vectors(patches, self.kind)
        return unit_rows(self.projection.features(vectors))


class Sift(NamedTuple):
    """OpenCV's SIFT descriptor, which is the baseline for the learned ones."""

    sampling: Sampling
    root: bool = True  # RootSIFT, in which the strongest edges count for less

    def describe_keypoints(self, grey: Image, keypoints: Sequence[cv2.KeyPoint]) -> Floats:
        """Return a unit vector for each keypoint."""
        if not keypoints:
            return np.zeros((0, SIFT_DIMENSIONS), np.float32)
        # SIFT's span is fixed, so another span is reached by resizing the keypoints.
        scale = self.sampling.span / SIFT_SPAN
        resized = [_resize_keypoint(keypoint, scale) for keypoint in keypoints]
        _, histograms = cv2.SIFT.create().compute(grey, resized)
        values = np.asarray(histograms, np.float32)
        return unit_rows(np.sqrt(values) if self.root else values)


Descriptor = LearnedDescriptor | Sift


class Description(NamedTuple):
    """One image's keypoints, with the descriptor's values at each of them."""

    size: tuple[int, int]  # width and height of the scaled image
    keypoints: Floats  # columns: x, y and diameter in the scaled image's pixels, and the angle in radians
    values: Floats  # a unit vector for each keypoint

    @property
    def has_keypoints(self) -> bool:
        return len(self.keypoints) > 0

    def relative_positions(self) -> Floats:
        """Return each keypoint's x and y as fractions of the image's width and height."""
        pixel_centres = self.keypoints[:, :2] + 0.5
        return np.asarray(pixel_centres / self.size)


def describe(image: Image, descriptor: Descriptor) -> Description:
    """Find the keypoints of a BGR or grey image, and describe them."""
    grey = scaled_grey(image, descriptor.sampling)
    height, width = grey.shape
    keypoints = find_keypoints(grey, descriptor.sampling)
    rows = [(*keypoint.pt, keypoint.size, np.radians(keypoint.angle)) for keypoint in keypoints]
    return Description(
        size=(width, height),
        keypoints=np.array(rows, np.float32).reshape(-1, 4),
        values=descriptor.describe_keypoints(grey, keypoints),
    )


def _resize_keypoint(keypoint: cv2.KeyPoint, scale: float) -> cv2.KeyPoint:
    x, y = keypoint.pt
    return cv2.KeyPoint(
        x=x,
        y=y,
        size=keypoint.size * scale,
        angle=keypoint.angle,
        response=keypoint.response,
        octave=keypoint.octave,
    )
