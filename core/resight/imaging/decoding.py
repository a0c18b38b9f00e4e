"""Reading an image that comes from outside, in any common format, as upright 8-bit RGB."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import PIL.Image
import PIL.ImageOps
from PIL.ExifTags import Base as ExifTag

from resight.common.errors import InputError

MAX_PIXELS = 40_000_000
MAX_PHOTO_PIXELS = 2 * MAX_PIXELS  # of a JPEG that can be decoded at half its width and height
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")

_TOO_LARGE = (
    f"the image has more than {MAX_PIXELS:,} pixels, or {MAX_PHOTO_PIXELS:,} as a baseline JPEG: "
    "crop it to the vehicle, or make it smaller"
)
# Formats that are met but not read, by what stands near the start of their files.
_OTHER_FORMATS = {
    "HEIC (HEIF)": rb"....ftyp(hei[cxms]|hev[cx])",
    "AVIF": rb"....ftyp(avi[fs]|mif1.{4,24}avif)",
    "HEIF": rb"....ftypm[is]f1",
    "a video": rb"....ftyp",
    "JPEG XL": rb"\xff\x0a|....JXL ",
    "GIF": rb"GIF8",
    "PDF": rb"%PDF",
    "a web page or XML": rb"\s*<[!?a-zA-Z]",
}
_TURNED_ORIENTATIONS = range(2, 9)  # EXIF's codes for a picture that is stored rotated or flipped
_WHITE_LEVELS = (1, 255, 1023, 4095, 16383, 65535)  # of floats, and of 8, 10, 12, 14 and 16 bits


def open_picture(content: bytes) -> PIL.Image.Image:
    """Read an image's header, and refuse an image that is too large. No pixel is decoded yet."""
    if not content:
        raise InputError("the image is empty", "image_unreadable")
    with _as_input_error(content):
        picture = PIL.Image.open(io.BytesIO(content), formats=FORMATS)
    pixels = picture.width * picture.height
    if pixels > MAX_PIXELS:
        # A progressive JPEG needs the memory for its full size, however small it is decoded.
        can_halve = picture.format in ("JPEG", "MPO") and "progressive" not in picture.info
        if pixels > MAX_PHOTO_PIXELS or not can_halve:
            raise InputError(_TOO_LARGE, "image_too_large")
    return picture


def halve_if_huge(picture: PIL.Image.Image) -> int:
    """Have a phone's largest photos decoded at half their size. Return how many times smaller it will be."""
    if picture.width * picture.height <= MAX_PIXELS:
        return 1
    picture.draft(None, (picture.width // 2, picture.height // 2))
    return 2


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


def _describe_unknown(content: bytes) -> str:
    cause = f"not an image in one of {', '.join(FORMATS)}"
    for name, signature in _OTHER_FORMATS.items():
        if re.match(signature, content[:64], re.DOTALL):
            return f"{cause}: it is {name}, so save the picture as JPEG"
    return cause


@contextmanager
def _as_input_error(content: bytes = b"") -> Iterator[None]:
    try:
        yield
    except PIL.UnidentifiedImageError as error:
        raise InputError(_describe_unknown(content), "image_unreadable") from error
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
        raise InputError(_TOO_LARGE, "image_too_large") from error
    except Exception as error:  # damaged bytes bring out every kind of error in Pillow
        raise InputError(f"the image is broken: {error}", "image_unreadable") from error
