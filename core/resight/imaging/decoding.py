"""Reading an image that comes from outside, in any common format, as upright 8-bit RGB."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import PIL.Image
import PIL.ImageOps
from PIL.ExifTags import Base as ExifTag

from resight.common.errors import InputError

MAX_PIXELS = 40_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")

_TOO_LARGE = f"the image has more than {MAX_PIXELS:,} pixels"
_TURNED_ORIENTATIONS = range(2, 9)  # EXIF's codes for a picture that is stored rotated or flipped
_WHITE_LEVELS = (1, 255, 1023, 4095, 16383, 65535)  # of floats, and of 8, 10, 12, 14 and 16 bits


def open_picture(content: bytes) -> PIL.Image.Image:
    """Read an image's header, and refuse an image that is too large. No pixel is decoded yet."""
    if not content:
        raise InputError("the image is empty", "image_unreadable")
    with _as_input_error():
        picture = PIL.Image.open(io.BytesIO(content), formats=FORMATS)
    if picture.width * picture.height > MAX_PIXELS:
        raise InputError(_TOO_LARGE, "image_too_large")
    return picture


def load_pixels(picture: PIL.Image.Image) -> None:
    """Decode an opened picture, or raise an InputError that says how it is broken."""
    with _as_input_error():
        picture.load()


def is_turned(picture: PIL.Image.Image) -> bool:
    """Whether the picture's EXIF or XMP tags say that it is stored rotated or flipped."""
    try:
        return picture.getexif().get(ExifTag.Orientation) in _TURNED_ORIENTATIONS
    except Exception:  # a damaged tag is no reason to lose the picture
        return False


def turn_upright(picture: PIL.Image.Image) -> None:
    """Rotate or flip a loaded picture, in place, as its tags say."""
    # Pillow turns the pixels and then rewrites the tags, which fails if any of them is damaged.
    # Working in place keeps the turned pixels in that case.
    with suppress(Exception):
        PIL.ImageOps.exif_transpose(picture, in_place=True)


def to_rgb(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Convert a picture of any colour mode and depth to 8-bit RGB."""
    is_deep_grey = picture.mode.startswith(("I", "F"))
    if is_deep_grey:
        picture = _scale_to_8_bits(picture)
    elif picture.mode == "P":  # a palette's transparency is dropped cleanly only by way of RGBA
        picture = picture.convert("RGBA")
    return picture.convert("RGB")


def _scale_to_8_bits(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Scale deep grey, which Pillow would clip. White is the lowest usual level that no pixel exceeds."""
    values = np.nan_to_num(np.asarray(picture, np.float32), posinf=0).clip(0)
    brightest = values.max()
    white = next((level for level in _WHITE_LEVELS if brightest <= level), brightest)
    return PIL.Image.fromarray(np.rint(values / white * 255).astype(np.uint8))


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"not an image in one of {', '.join(FORMATS)}", "image_unreadable") from error
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
        raise InputError(_TOO_LARGE, "image_too_large") from error
    except Exception as error:  # damaged bytes bring out every kind of error in Pillow
        raise InputError(f"the image is broken: {error}", "image_unreadable") from error
