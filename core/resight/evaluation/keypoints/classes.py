"""A folder with one subfolder of images for each class, and its splits into training and test images."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Image, Integers
from resight.common.errors import InputError
from resight.datasets.manifest import IMAGE_SUFFIXES
from resight.imaging.crops import decode_crop, prepare_crop

TRAINING_IMAGES = 30  # of each class, or three quarters of a small one
MIN_IMAGES = 3  # one to fit, one to choose settings by, and one to test
TEST_IMAGES = 1000  # shared among the classes, to bound the time


class Classes(NamedTuple):
    names: list[str]
    images: list[Image]  # grey
    labels: Integers
    unreadable: list[str]  # why each such image was left out

    def split(self, seed: int) -> tuple[Integers, Integers]:
        """The training images, class by class in a random order, and the test images."""
        random, training = np.random.default_rng(seed), list[int]()
        for label in range(len(self.names)):
            members = random.permutation(np.flatnonzero(self.labels == label))
            training.extend(members[: min(TRAINING_IMAGES, 3 * len(members) // 4)])
        return np.array(training), np.setdiff1d(np.arange(len(self.labels)), training)


def read_image(path: Path) -> Image:
    try:
        return decode_crop(prepare_crop(path.read_bytes()))
    except (OSError, InputError) as error:
        raise InputError(f"{path}: {error.strerror if isinstance(error, OSError) else error}") from error


def read_classes(folder: Path) -> Classes:
    files = _list_images(folder)
    at_most = TRAINING_IMAGES + max(TEST_IMAGES // len(files), 10)
    images, labels, unreadable = [], list[int](), []
    for label, (name, paths) in enumerate(files.items()):
        for index in np.sort(np.random.default_rng(0).permutation(len(paths))[:at_most]):
            try:
                images.append(cv2.cvtColor(read_image(paths[index]), cv2.COLOR_BGR2GRAY))
                labels.append(label)
            except InputError as error:
                unreadable.append(str(error))
        if (count := labels.count(label)) < MIN_IMAGES:
            raise InputError(f"a class needs {MIN_IMAGES} readable images, and {folder / name} has {count}")
    return Classes(list(files), images, np.array(labels), unreadable)


def _list_images(folder: Path) -> dict[str, list[Path]]:
    try:
        files = {
            entry.name: [path for path in _visible(entry) if path.suffix.lower() in IMAGE_SUFFIXES]
            for entry in _visible(folder)
            if entry.is_dir()
        }
    except OSError as error:
        raise InputError(f"cannot read the folder {error.filename}: {error.strerror}") from error
    files = {name: paths for name, paths in files.items() if paths}
    if len(files) < 2:
        raise InputError(f"{folder} needs two subfolders of images, one for each class, and has {len(files)}")
    return files


def _visible(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
