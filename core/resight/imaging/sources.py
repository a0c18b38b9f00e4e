"""Reading the crops that a Python program passes in: paths, bytes or arrays."""

import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from resight.common.arrays import Image
from resight.common.errors import InputError
from resight.imaging.crops import MAX_SIDE, check_large_enough, decode_crop, encode_crop, prepare_crop

ImageSource = str | os.PathLike[str] | bytes | Image


def load_crops(sources: Iterable[ImageSource], name: str) -> list[Image]:
    """Load each of several crops. `name` is what an error calls them."""
    is_one_array = isinstance(sources, np.ndarray) and sources.ndim < 4
    if is_one_array or isinstance(sources, str | bytes | os.PathLike):
        raise InputError(f"{name} must be a list of images, and not one image")
    return [load_crop(source, f"{name}[{index}]") for index, source in enumerate(sources)]


def load_crop(source: ImageSource, name: str) -> Image:
    """The BGR pixels that the service would compare for this image. `name` is what an error calls it."""
    place = f"{name} ({source})" if isinstance(source, str | os.PathLike) else name
    try:
        return _load(source)
    except OSError as error:
        raise InputError(f"{place}: {error.strerror}", "image_unreadable") from error
    except InputError as error:
        raise InputError(f"{place}: {error}", error.code) from error


def _load(source: ImageSource) -> Image:
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, str | os.PathLike):
        return decode_crop(prepare_crop(Path(source).read_bytes()))
    if isinstance(source, bytes):
        return decode_crop(prepare_crop(source))
    raise InputError(f"an image must be a path, bytes or a NumPy array, not {type(source).__name__}")


def _from_array(array: Image) -> Image:
    is_grey = array.ndim == 2
    if array.dtype != np.uint8 or not (is_grey or array.shape[2:] == (3,)):
        raise InputError(
            f"an array must be uint8, and height x width x 3 (BGR) or grey, not {array.dtype} {array.shape}"
        )
    height, width = array.shape[:2]
    check_large_enough(width, height)
    pixels = cv2.cvtColor(array, cv2.COLOR_GRAY2BGR) if is_grey else np.ascontiguousarray(array)
    # The service stores a small JPEG as it is, and shrinks a large one.
    return pixels if max(height, width) <= MAX_SIDE else decode_crop(encode_crop(pixels))
