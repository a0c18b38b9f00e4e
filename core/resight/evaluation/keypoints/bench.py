"""Cuts the patches of labelled images once, so that many settings can be fitted and tried on them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from resight.appearance.keypoints.description import SIFT_SPAN, Descriptor, LearnedDescriptor, Sift
from resight.appearance.keypoints.keypoints import Sampling, cut_patches, find_keypoints, scaled_grey
from resight.appearance.keypoints.patches import PatchKind, patch_vectors, unit_rows
from resight.common.arrays import Floats, Image, Integers
from resight.common.progress import Progress, with_progress
from resight.evaluation.keypoints.classes import LabelledImages
from resight.learning.keypoints.family import Method, MethodFitter

# Patches that turn with their keypoints, as in SIFT and in the paper.
TURNING = Sampling(side=240, keypoints=150, span=SIFT_SPAN, upright=False)
UPRIGHT_SPANS = (6, 9, 12)  # upright patches are also tried, as they tell upright objects apart better
TRAINING_KEYPOINTS = 30_000  # in all; with many classes each image has fewer, to bound time and memory


class Setting(NamedTuple):
    """One way to describe images: a sampling, with a method to fit or with SIFT."""

    sampling: Sampling
    method: Method | None  # None for SIFT
    root: bool = False  # whether SIFT is RootSIFT


class Bench:
    """A set of labelled images, with their patches and SIFT values under every sampling that is tried.

    Its methods take images as indices into `classes.images`.
    """

    def __init__(self, classes: LabelledImages, kind: PatchKind, progress: Progress) -> None:
        self.classes = classes
        self.kind = kind

        training_count = len(classes.split(0).training)
        keypoints_per_image = min(TURNING.keypoints, TRAINING_KEYPOINTS // training_count + 1)
        self.turning = TURNING._replace(keypoints=keypoints_per_image)
        upright = [self.turning._replace(span=span, upright=True) for span in UPRIGHT_SPANS]
        self.samplings = [*upright, self.turning]

        # Each list has an entry for each image.
        self.patches: dict[Sampling, list[Image]] = {sampling: [] for sampling in self.samplings}
        self._sift_values: dict[Sampling, list[Floats]] = {sampling: [] for sampling in self.samplings}
        for image in with_progress(classes.images, "Finding keypoints", progress):
            self._add_image(image)

        # Fitters are large, so only those of the latest training images are kept.
        self._fitters: dict[Sampling, MethodFitter] = {}
        self._fitted_images: list[int] = []

    def fit(self, setting: Setting, images: Integers, dimensions: int) -> Descriptor:
        """Return the setting's descriptor, fitted to the given images unless it is SIFT."""
        if setting.method is None:
            return Sift(setting.sampling, setting.root)
        projection = self._fitter(setting.sampling, images).fit(setting.method, dimensions)
        return LearnedDescriptor(setting.sampling, self.kind, projection)

    def labelled_vectors(self, sampling: Sampling, images: Integers) -> tuple[Floats, Integers]:
        """Return the vectors of all the images' patches, and the class of each."""
        patches_by_image = [self.patches[sampling][image] for image in images]
        vectors = np.vstack([patch_vectors(patches, self.kind) for patches in patches_by_image])
        labels = np.repeat(self.classes.labels[images], [len(patches) for patches in patches_by_image])
        return vectors, labels

    def values(self, descriptor: Descriptor, images: Iterable[int]) -> Iterator[Floats]:
        """Yield the values that `describe` gives for each image, without finding its keypoints again."""
        for image in images:
            if isinstance(descriptor, Sift):
                plain_sift = self._sift_values[descriptor.sampling][image]
                yield unit_rows(np.sqrt(plain_sift)) if descriptor.root else plain_sift
            else:
                yield descriptor.describe_patches(self.patches[descriptor.sampling][image])

    def _add_image(self, image: Image) -> None:
        grey = scaled_grey(image, self.turning)
        # The span does not change the keypoints, so all the upright samplings share theirs.
        turning_keypoints = find_keypoints(grey, self.turning)
        upright_keypoints = find_keypoints(grey, self.turning._replace(upright=True))
        for sampling in self.samplings:
            keypoints = upright_keypoints if sampling.upright else turning_keypoints
            self.patches[sampling].append(cut_patches(grey, keypoints, sampling.span))
            self._sift_values[sampling].append(Sift(sampling, root=False).describe_keypoints(grey, keypoints))

    def _fitter(self, sampling: Sampling, images: Integers) -> MethodFitter:
        if images.tolist() != self._fitted_images:
            self._fitters = {}
            self._fitted_images = images.tolist()
        if sampling not in self._fitters:
            vectors, labels = self.labelled_vectors(sampling, images)
            self._fitters[sampling] = MethodFitter(vectors, labels)
        return self._fitters[sampling]
