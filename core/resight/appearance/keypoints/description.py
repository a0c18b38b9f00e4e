"""Describing an image: by a fitted member of the family, or by SIFT, at the same keypoints."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from resight.appearance.keypoints.keypoints import Sampling, cut_patches, find_keypoints, scaled_grey
from resight.appearance.keypoints.patches import PatchKind, patch_vectors, unit_rows
from resight.appearance.keypoints.projection import Projection
from resight.common.arrays import Floats, Image

SIFT_SPAN = 6  # keypoint diameters
SIFT_LENGTH = 128


class Learned(NamedTuple):
    sampling: Sampling
    kind: PatchKind
    projection: Projection

    def values(self, grey: Image, keypoints: Sequence[cv2.KeyPoint]) -> Floats:
        return self.patch_values(cut_patches(grey, keypoints, self.sampling.span))

    def patch_values(self, patches: Image) -> Floats:
        return unit_rows(self.projection.features(patch_vectors(patches, self.kind)))


class Sift(NamedTuple):
    sampling: Sampling
    root: bool = True  # RootSIFT, in which the strongest edges count for less

    def values(self, grey: Image, keypoints: Sequence[cv2.KeyPoint]) -> Floats:
        if not keypoints:
            return np.zeros((0, SIFT_LENGTH), np.float32)
        widening = self.sampling.span / SIFT_SPAN
        widened = [
            cv2.KeyPoint(one.pt[0], one.pt[1], one.size * widening, one.angle, one.response, one.octave)
            for one in keypoints
        ]
        values = np.asarray(cv2.SIFT.create().compute(grey, widened)[1], np.float32)
        return unit_rows(np.sqrt(values) if self.root else values)


Descriptor = Learned | Sift


class Description(NamedTuple):
    size: tuple[int, int]  # width and height of the scaled image
    keypoints: Floats  # columns: x, y and diameter in its pixels, and the angle in radians
    values: Floats  # a row of length one for each keypoint

    def fractions(self) -> Floats:
        """Each keypoint's x and y, as fractions of the image."""
        return np.asarray((self.keypoints[:, :2] + 0.5) / self.size)


def describe(image: Image, descriptor: Descriptor) -> Description:
    grey = scaled_grey(image, descriptor.sampling)
    found = find_keypoints(grey, descriptor.sampling)
    keypoints = np.array([(*one.pt, one.size, np.radians(one.angle)) for one in found], np.float32)
    size = grey.shape[1], grey.shape[0]
    return Description(size, keypoints.reshape(-1, 4), descriptor.values(grey, found))
