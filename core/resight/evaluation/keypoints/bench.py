"""Labelled images with their patches cut once, on which many settings can be fitted and tried."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from resight.appearance.keypoints.description import SIFT_SPAN, Descriptor, Learned, Sift
from resight.appearance.keypoints.keypoints import Sampling, cut_patches, find_keypoints, scaled_grey
from resight.appearance.keypoints.patches import PatchKind, patch_vectors, unit_rows
from resight.common.arrays import Floats, Image, Integers
from resight.common.progress import Progress, counted
from resight.evaluation.keypoints.classes import Classes
from resight.learning.keypoints.family import Family, Method

TURNING = Sampling(side=240, keypoints=150, span=SIFT_SPAN, upright=False)  # as in SIFT, and in the paper
UPRIGHT_SPANS = (6, 9, 12)  # also tried, as things that stand upright are better told apart so
TRAINING_KEYPOINTS = 30_000  # in all; with many classes each image has fewer, to bound time and memory


class Setting(NamedTuple):
    sampling: Sampling
    method: Method | None  # None for SIFT
    root: bool = False  # SIFT only


class Bench:
    def __init__(self, classes: Classes, kind: PatchKind, progress: Progress) -> None:
        count = min(TURNING.keypoints, TRAINING_KEYPOINTS // len(classes.split(0)[0]) + 1)
        self.classes, self.kind = classes, kind
        self.turning = TURNING._replace(keypoints=count)
        upright = [self.turning._replace(span=span, upright=True) for span in UPRIGHT_SPANS]
        self.samplings = [*upright, self.turning]
        self.patches: dict[Sampling, list[Image]] = {sampling: [] for sampling in self.samplings}
        self._sift: dict[Sampling, list[Floats]] = {sampling: [] for sampling in self.samplings}
        self._families: dict[tuple[Sampling, bytes], Family] = {}
        for image in counted(classes.images, "Finding keypoints", progress):
            self._sample(scaled_grey(image, self.turning))

    def fit(self, setting: Setting, images: Integers, dimensions: int) -> Descriptor:
        sampling, method, root = setting
        if method is None:
            return Sift(sampling, root)
        key = sampling, images.tobytes()
        if key not in self._families:
            # Those of other images are not asked for again, and are large.
            self._families = {old: family for old, family in self._families.items() if old[1] == key[1]}
            self._families[key] = Family(*self.labelled_vectors(sampling, images))
        return Learned(sampling, self.kind, self._families[key].fit(method, dimensions))

    def labelled_vectors(self, sampling: Sampling, images: Integers) -> tuple[Floats, Integers]:
        patches = [self.patches[sampling][image] for image in images]
        labels = np.repeat(self.classes.labels[images], [len(own) for own in patches])
        return np.vstack([patch_vectors(own, self.kind) for own in patches]), labels

    def values(self, descriptor: Descriptor, images: Iterable[int]) -> Iterator[Floats]:
        """What `describe` gives for each image, without finding its keypoints again."""
        for image in images:
            if isinstance(descriptor, Sift):
                plain = self._sift[descriptor.sampling][image]
                yield unit_rows(np.sqrt(plain)) if descriptor.root else plain
            else:
                yield descriptor.patch_values(self.patches[descriptor.sampling][image])

    def _sample(self, grey: Image) -> None:
        alike = {sampling.upright: sampling for sampling in self.samplings}
        found = {upright: find_keypoints(grey, sampling) for upright, sampling in alike.items()}
        for sampling in self.samplings:
            self.patches[sampling].append(cut_patches(grey, found[sampling.upright], sampling.span))
            self._sift[sampling].append(Sift(sampling, root=False).values(grey, found[sampling.upright]))
