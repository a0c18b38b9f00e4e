"""From an image as it arrives to the crop that is stored, and back to pixels."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
from PIL.ExifTags import Base as ExifTag
from PIL.JpegImagePlugin import JpegImageFile

from resight.common.arrays import Image
from resight.common.errors import InputError
from resight.imaging.framing import MIN_SIDE, Framing, box_corners

MAX_SIDE = 320  # a stored crop is shrunk to fit this
MAX_PIXELS = 40_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
# Colour at full resolution: a lamp on a small crop is a few pixels wide.
JPEG_SETTINGS = (
    cv2.IMWRITE_JPEG_QUALITY,
    95,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
)
_TOO_LARGE = f"the image has more than {MAX_PIXELS:,} pixels"
_TURNED_ORIENTATIONS = range(2, 9)  # EXIF's codes for a picture that is stored rotated or flipped
_DECODE_FLAGS = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION  # a stored crop is already upright

PixelBox = tuple[float, float, float, float]  # left, top, width and height in pixels


class Upload:
    """An image as it arrives, checked and turned upright. It is decoded once for any number of boxes."""

    def __init__(self, content: bytes, spend: Callable[[int], None] | None = None) -> None:
        """Decode the image, or raise an InputError that says why it cannot be used.

        `spend` is called first with the number of pixels, and may raise to prevent the decoding.
        It is not called for an ordinary small JPEG, which is quick to decode.
        """
        picture = open_picture(content)
        if _is_ordinary_small_jpeg(picture):
            load_pixels(picture)
            self._picture = picture
            self._stored_as_is: bytes | None = content
            return

        if spend:
            spend(picture.width * picture.height)
        load_pixels(picture)
        is_storable = _is_small_colour_jpeg(picture) and "exif" not in picture.info and not is_turned(picture)
        self._stored_as_is = content if is_storable else None
        turn_upright(picture)
        self._picture = _as_rgb(picture)

    def crop(self, box: PixelBox | None = None, framing: Framing | None = None) -> bytes:
        """A JPEG. Only a box can be rectified, as that depends on where in the frame it lies."""
        framing = framing or Framing()
        left, top, right, bottom = _within(box, *self._picture.size) if box else (0, 0, *self._picture.size)
        if min(right - left, bottom - top) < MIN_SIDE:
            size = f"{right - left}x{bottom - top}"
            raise InputError(f"the crop is {size} pixels, and each side needs {MIN_SIDE}", "image_too_small")
        if self._stored_as_is and not box and not framing.mirrors:
            return self._stored_as_is
        if box and framing.rectifies:
            frame, corners = _pixels(self._picture), box_corners(np.array([left, top, right, bottom], float))
            whole = np.ones(frame.shape[:2], np.uint8)
            return encode_crop(framing.cut(frame, whole, np.zeros(2), corners, corners.mean(axis=0), 0))
        crop = _pixels(self._picture.crop((left, top, right, bottom)))
        return encode_crop(cv2.flip(crop, 1) if framing.mirrors else crop)


def prepare_crop(content: bytes) -> bytes:
    return Upload(content).crop()


def encode_crop(crop: Image) -> bytes:
    height, width = crop.shape[:2]
    if (shrink := MAX_SIDE / max(height, width)) < 1:
        size = max(MIN_SIDE, round(width * shrink)), max(MIN_SIDE, round(height * shrink))
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", crop, JPEG_SETTINGS)[1].tobytes()


def encode_snapshot(picture: Image, size: tuple[int, int]) -> bytes:
    resized = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", resized, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()


def decode_crop(content: bytes) -> Image:
    """Return the BGR pixels of a stored crop. An image from outside must go through `Upload` first."""
    if not content:
        raise InputError("the image is empty", "image_unreadable")
    try:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), _DECODE_FLAGS)
    except cv2.error:  # the header claims an impossible size
        pixels = None
    if pixels is None:
        raise InputError("the image is broken", "image_unreadable")
    return pixels


def _pixels(picture: PIL.Image.Image) -> Image:
    return cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR)


def _is_small_colour_jpeg(picture: PIL.Image.Image) -> bool:
    return picture.format == "JPEG" and picture.mode == "RGB" and max(picture.size) <= MAX_SIDE


def _is_ordinary_small_jpeg(picture: PIL.Image.Image) -> bool:
    """Whether this is a small colour JPEG that has no tags to read and is decoded in a single pass."""
    if not isinstance(picture, JpegImageFile) or not _is_small_colour_jpeg(picture):
        return False
    has_only_jfif_header = [name for name, _ in picture.applist] == ["APP0"]
    return has_only_jfif_header and "progressive" not in picture.info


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


def _as_rgb(picture: PIL.Image.Image) -> PIL.Image.Image:
    if picture.mode.startswith(("I", "F")):  # deep grey, which Pillow would clip rather than scale
        values = np.nan_to_num(np.asarray(picture, np.float32), posinf=0).clip(0)
        white = next((top for top in (1, 255, 1023, 4095, 16383, 65535) if values.max() <= top), values.max())
        picture = PIL.Image.fromarray(np.rint(values / white * 255).astype(np.uint8))
    elif picture.mode == "P":  # a palette's transparency is dropped cleanly only by way of RGBA
        picture = picture.convert("RGBA")
    return picture.convert("RGB")


def _within(box: PixelBox, width: int, height: int) -> tuple[int, int, int, int]:
    """Detectors' boxes often overhang the frame, so only one that is mostly outside is refused."""
    left, top, right, bottom = (
        max(box[0], 0),
        max(box[1], 0),
        min(box[0] + box[2], width),
        min(box[1] + box[3], height),
    )
    if min(box[2:]) <= 0:
        raise InputError(f"the box {list(box)} has no area: give [left, top, width, height]", "bad_box")
    if right <= left or bottom <= top or 2 * (right - left) * (bottom - top) < box[2] * box[3]:
        raise InputError(f"the box {list(box)} lies outside the {width}x{height} frame", "bad_box")
    return round(left), round(top), round(right), round(bottom)
