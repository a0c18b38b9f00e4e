"""From an image as it arrives to the crop that is stored, and back to pixels."""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cv2
import numpy as np
import PIL.Image
from PIL.Image import Transpose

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
_ORIENTATION_TAG = 0x0112
_JFIF_START = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00"
_FRAME, _SCAN, _TABLES = 0xFFC0, 0xFFDA, (0xFFC4, 0xFFDB, 0xFFDD)  # JPEG markers
_TURNS = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}

PixelBox = tuple[float, float, float, float]  # left, top, width and height in pixels


class Upload:
    """An image as it arrives, checked and turned upright. It is decoded once for any number of boxes."""

    def __init__(self, content: bytes, spend: Callable[[int], None] | None = None) -> None:
        """`spend` is told how many pixels are about to be decoded, unless they are few. It may refuse."""
        self._stored_as_is: bytes | None = content
        if picture := _open_plain(content):
            self._picture = picture
            return
        picture = _open(content, spend)
        turn = _turn_upright(picture)
        plain = picture.format == "JPEG" and picture.mode == "RGB" and "exif" not in picture.info
        self._stored_as_is = content if plain and turn is None and max(picture.size) <= MAX_SIDE else None
        self._picture = _as_rgb(picture if turn is None else picture.transpose(turn))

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
    """The BGR pixels of a stored crop."""
    return _pixels(_open_plain(content) or _as_rgb(_open(content)))


def _pixels(picture: PIL.Image.Image) -> Image:
    return cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR)


def _open_plain(content: bytes) -> PIL.Image.Image | None:
    """A sound, small colour JPEG with no tags. Pillow's reading of a header costs as much as decoding one."""
    size = _plain_size(content)
    if not size or not 0 < min(size) <= max(size) <= MAX_SIDE:
        return None
    try:
        return PIL.Image.frombytes("RGB", size, content, "jpeg", "RGB", "")
    except (ValueError, OSError):  # `_open` will say what is wrong
        return None


def _plain_size(content: bytes) -> tuple[int, int] | None:
    """Width and height, if the header has only tables and one baseline frame of three 8-bit channels."""
    if not content.startswith(_JFIF_START):
        return None
    at, size = 20, None
    while at + 10 <= len(content):
        marker, length, bits, height, width, channels = struct.unpack_from(">HHBHHB", content, at)
        if marker == _SCAN:
            return size
        if marker == _FRAME and not size and (bits, channels) == (8, 3):
            size = width, height
        elif marker not in _TABLES or length < 2:
            break
        at += 2 + length
    return None


def _open(content: bytes, spend: Callable[[int], None] | None = None) -> PIL.Image.Image:
    if not content:
        raise InputError("the image is empty", "image_unreadable")
    with _as_input_error():
        picture = PIL.Image.open(io.BytesIO(content), formats=FORMATS)
    if picture.width * picture.height > MAX_PIXELS:
        raise InputError(_TOO_LARGE, "image_too_large")
    if spend:
        spend(picture.width * picture.height)
    with _as_input_error():
        picture.load()
    return picture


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


def _turn_upright(picture: PIL.Image.Image) -> Transpose | None:
    try:
        return _TURNS.get(picture.getexif().get(_ORIENTATION_TAG, 1))
    except Exception:  # a damaged tag is no reason to lose the picture
        return None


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
