"""Reads a folder that has a subfolder of images for each class, and splits it for training and testing."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Image, Integers
from resight.common.errors import InputError
from resight.datasets.manifest import IMAGE_SUFFIXES
from resight.imaging.crops import decode_crop, prepare_crop

TRAINING_IMAGES = 30  # of each class
MAX_TRAINING_SHARE = 0.75  # of a class that is too small for that
MIN_IMAGES = 3  # of each class: one to fit to, one to choose settings by, and one to test
TEST_IMAGES = 1000  # shared among the classes, to bound the time
MIN_TEST_IMAGES = 10  # a class's share of those is never less than this


class Split(NamedTuple):
    """A division of the images into training and test images, as indices."""

    training: Integers  # class by class, in a random order within each class
    test: Integers


class LabelledImages(NamedTuple):
    """Grey images, each labelled with a class of object."""

    names: list[str]
    images: list[Image]
    labels: Integers  # each image's class, as an index into `names`
    unreadable: list[str]  # a message for each image that was left out

    def split(self, seed: int) -> Split:
        random = np.random.default_rng(seed)
        training: list[int] = []
        for label in range(len(self.names)):
            members = random.permutation(np.flatnonzero(self.labels == label))
            training_count = min(TRAINING_IMAGES, int(MAX_TRAINING_SHARE * len(members)))
            training.extend(members[:training_count])
        test = np.setdiff1d(np.arange(len(self.labels)), training)
        return Split(training=np.array(training), test=test)


def read_image(path: Path) -> Image:
    """Return an image's BGR pixels, prepared as an uploaded crop's are. An error names the file."""
    try:
        return decode_crop(prepare_crop(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_classes(folder: Path) -> LabelledImages:
    """Read the images in each subfolder, or a fixed sample of them if there are many."""
    paths_by_class = _list_images(folder)
    max_class_size = TRAINING_IMAGES + max(TEST_IMAGES // len(paths_by_class), MIN_TEST_IMAGES)
    images = []
    labels = []
    unreadable = []
    for label, (name, paths) in enumerate(paths_by_class.items()):
        for path in _sample(paths, max_class_size):
            try:
                image = read_image(path)
            except InputError as error:
                unreadable.append(str(error))
                continue
            images.append(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
            labels.append(label)
        count = labels.count(label)
        if count < MIN_IMAGES:
            raise InputError(f"a class needs {MIN_IMAGES} readable images, and {folder / name} has {count}")
    return LabelledImages(
        names=list(paths_by_class), images=images, labels=np.array(labels), unreadable=unreadable
    )


def _sample(paths: list[Path], max_count: int) -> list[Path]:
    """Return a repeatable random sample of the paths, in their original order."""
    indices = np.random.default_rng(0).permutation(len(paths))[:max_count]
    return [paths[index] for index in sorted(indices)]


def _list_images(folder: Path) -> dict[str, list[Path]]:
    """Return the paths of the images in each subfolder that has any, by the subfolder's name."""
    paths_by_class = {}
    try:
        for entry in _visible_entries(folder):
            if not entry.is_dir():
                continue
            paths = [path for path in _visible_entries(entry) if path.suffix.lower() in IMAGE_SUFFIXES]
            if paths:
                paths_by_class[entry.name] = paths
    except OSError as error:
        raise InputError(f"cannot read the folder {error.filename}: {error.strerror}") from error
    if len(paths_by_class) < 2:
        raise InputError(
            f"{folder} needs two subfolders of images, one for each class, and has {len(paths_by_class)}"
        )
    return paths_by_class


def _visible_entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
