"""Recognizing an image by the votes of its keypoints' nearest neighbours (section 4.1)."""

from collections.abc import Sequence

import numpy as np

from resight.common.arrays import Floats, Integers

UNRECOGNIZED = -1  # an image with no keypoints, which counts as an error


class References:
    """The descriptors of labelled images, each of length one."""

    def __init__(self, values: Sequence[Floats], labels: Integers) -> None:
        self._values, self._labels = np.ascontiguousarray(np.vstack(values).T), labels
        counts = [len(own) for own in values]
        self._owners = np.repeat(np.arange(len(values)), counts)
        self._starts = np.cumsum([0, *counts])
        self._class_sizes = np.maximum(np.bincount(labels, counts), 1)

    def votes(self, values: Floats, without: int | None = None) -> Integers:
        """How many of an image's keypoints have their nearest neighbour in each reference image."""
        similarity = values @ self._values
        if without is not None:
            similarity[:, self._starts[without] : self._starts[without + 1]] = -np.inf
        return np.bincount(self._owners[similarity.argmax(axis=1)], minlength=len(self._labels))

    def class_shares(self, votes: Integers) -> Floats:
        """A class with more keypoints draws more votes by chance, so each of them counts for less."""
        weighted = np.bincount(self._labels, votes) / self._class_sizes
        return weighted / (weighted.sum() or 1)

    def by_class(self, votes: Integers) -> int:
        return int(self.class_shares(votes).argmax()) if votes.any() else UNRECOGNIZED

    def by_image(self, votes: Integers) -> int:
        """The paper's rule: the class of the one image with the most votes."""
        return int(self._labels[votes.argmax()]) if votes.any() else UNRECOGNIZED


def confusion(truth: Integers, answers: Sequence[int]) -> Floats:
    """For each true class, the share of its images that was given each answer."""
    classes = np.arange(truth.max() + 1)
    return np.array([(np.array(answers)[truth == own, None] == classes).mean(axis=0) for own in classes])
