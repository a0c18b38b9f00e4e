"""Recognizes an image by the votes of its keypoints' nearest neighbours (section 4.1)."""

from collections.abc import Sequence

import numpy as np

from resight.common.arrays import Floats, Integers

UNRECOGNIZED = -1  # the answer for an image with no keypoints, which counts as an error


class References:
    """The labelled images among which others are recognized. Their descriptor values are unit vectors."""

    def __init__(self, values_by_image: Sequence[Floats], labels: Integers) -> None:
        keypoint_counts = [len(values) for values in values_by_image]
        self._labels = labels
        self._values = np.ascontiguousarray(np.vstack(values_by_image).T)  # a column for each keypoint
        self._image_of_column = np.repeat(np.arange(len(values_by_image)), keypoint_counts)
        self._first_column_of_image = np.cumsum([0, *keypoint_counts])
        self._keypoints_in_class = np.maximum(np.bincount(labels, weights=keypoint_counts), 1)

    def votes(self, values: Floats, without: int | None = None) -> Integers:
        """Count how many of an image's keypoints have their nearest neighbour in each reference image.

        The reference image with the index `without` gets no votes.
        """
        similarity = values @ self._values
        if without is not None:
            start, stop = self._first_column_of_image[without : without + 2]
            similarity[:, start:stop] = -np.inf
        nearest_images = self._image_of_column[similarity.argmax(axis=1)]
        return np.bincount(nearest_images, minlength=len(self._labels))

    def class_shares(self, votes: Integers) -> Floats:
        """Return each class's share of the votes.

        A class with more keypoints draws more votes by chance, so each of its votes counts for less.
        """
        weighted_votes = np.bincount(self._labels, weights=votes) / self._keypoints_in_class
        total = weighted_votes.sum()
        return weighted_votes / total if total else weighted_votes

    def by_class(self, votes: Integers) -> int:
        """Return the class with the greatest share of the votes."""
        if not votes.any():
            return UNRECOGNIZED
        return int(self.class_shares(votes).argmax())

    def by_image(self, votes: Integers) -> int:
        """Return the class of the reference image with the most votes, which is the paper's rule."""
        if not votes.any():
            return UNRECOGNIZED
        return int(self._labels[votes.argmax()])


def confusion(true_labels: Integers, answers: Sequence[int]) -> Floats:
    """Return a row for each true class, with the share of its images that was given each answer."""
    classes = np.arange(true_labels.max() + 1)
    is_answer = np.array(answers)[:, None] == classes  # a row for each image, and a column for each class
    return np.array([is_answer[true_labels == label].mean(axis=0) for label in classes])
