"""From an image as it arrives to the crop that is stored, and back to pixels."""

import io

import cv2
import numpy as np
import PIL.Image
from PIL.Image import Transpose

from resight.arrays import Image
from resight.errors import InputError

MIN_SIDE = 12
MAX_SIDE = 320  # a stored crop is shrunk to fit this
MAX_PIXELS = 40_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
# Colour at full resolution: a lamp on a small crop is a few pixels wide.
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
_ORIENTATION_TAG = 0x0112
_TURNS = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}

Box = tuple[float, float, float, float]  # left, top, width and height in pixels


def prepare_crop(content: bytes, box: Box | None = None) -> bytes:
    """Check an image, turn it upright, cut out the box, and return a JPEG."""
    picture = _open(content)
    turn = _turn_upright(picture)
    plain = picture.format == "JPEG" and picture.mode == "RGB" and "exif" not in picture.info and turn is None
    picture = _as_rgb(picture if turn is None else picture.transpose(turn))
    if box is not None:
        picture = picture.crop(_within(box, *picture.size))
    if min(picture.size) < MIN_SIDE:
        size = f"{picture.width}x{picture.height}"
        raise InputError(f"the crop is {size} pixels, and each side needs {MIN_SIDE}", "image_too_small")
    if plain and box is None and max(picture.size) <= MAX_SIDE:
        return content
    return encode_crop(cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR))


def encode_crop(crop: Image) -> bytes:
    height, width = crop.shape[:2]
    if (shrink := MAX_SIDE / max(height, width)) < 1:
        size = max(MIN_SIDE, round(width * shrink)), max(MIN_SIDE, round(height * shrink))
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", crop, _JPEG)[1].tobytes()


def decode_crop(content: bytes) -> Image:
    """The BGR pixels of a stored crop."""
    return cv2.cvtColor(np.asarray(_as_rgb(_open(content))), cv2.COLOR_RGB2BGR)


def _open(content: bytes) -> PIL.Image.Image:
    if not content:
        raise InputError("the image is empty", "image_unreadable")
    too_large = InputError(f"the image has more than {MAX_PIXELS:,} pixels", "image_too_large")
    try:
        picture = PIL.Image.open(io.BytesIO(content), formats=FORMATS)
        if picture.width * picture.height <= MAX_PIXELS:
            picture.load()
            return picture
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"not an image in one of {', '.join(FORMATS)}", "image_unreadable") from error
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
        raise too_large from error
    except Exception as error:  # damaged bytes bring out every kind of error in Pillow
        raise InputError(f"the image is broken: {error}", "image_unreadable") from error
    raise too_large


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


def _within(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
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
