"""Making the JPEG crops that are stored, from uploads or from pixels, and decoding them again."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np
import PIL.Image
from PIL.JpegImagePlugin import JpegImageFile

from resight.common.arrays import Image
from resight.common.errors import InputError
from resight.imaging.decoding import halve_if_huge, is_turned, load_pixels, open_picture, to_rgb, turn_upright
from resight.imaging.framing import MIN_SIDE, Framing, box_corners

MAX_SIDE = 320  # a stored crop is shrunk to fit this
# Colour at full resolution: a lamp on a small crop is a few pixels wide.
JPEG_SETTINGS = (
    cv2.IMWRITE_JPEG_QUALITY,
    95,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
)
SNAPSHOT_SETTINGS = (cv2.IMWRITE_JPEG_QUALITY, 80)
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
        self._reduction = 1  # how many times smaller the decoded picture is
        if _is_ordinary_small_jpeg(picture):
            self.size = picture.size  # the width and height of the upright picture
            self._storable_jpeg: bytes | None = content
            # Most are stored as they are. A decoding at 1/8 size reads all the data, and shows any damage.
            picture.draft(None, (1, 1))
            load_pixels(picture)
            return

        if spend:
            spend(picture.width * picture.height)
        self._reduction = halve_if_huge(picture)
        load_pixels(picture)
        is_storable = _is_small_colour_jpeg(picture) and "exif" not in picture.info and not is_turned(picture)
        self._storable_jpeg = content if is_storable else None
        turn_upright(picture)
        self._picture = to_rgb(picture)
        self.size = (self._picture.width * self._reduction, self._picture.height * self._reduction)

    @cached_property
    def _picture(self) -> PIL.Image.Image:
        """The pixels of an ordinary small JPEG, once they are needed. Others have them from the start."""
        picture = open_picture(self._storable_jpeg or b"")
        load_pixels(picture)
        return picture

    def grey_thumbnail(self, size: tuple[int, int]) -> Image:
        return np.asarray(self._picture.resize(size, PIL.Image.Resampling.BOX).convert("L"))

    def crop(self, box: PixelBox | None = None, framing: Framing | None = None) -> bytes:
        """Return the JPEG to store for a box, or for the whole image.

        Only a box can be rectified, because rectification depends on where in the frame the vehicle is.
        """
        framing = framing or Framing()
        width, height = self.size
        edges = _clip_to_frame(box, width, height) if box else (0, 0, width, height)
        left, top, right, bottom = edges
        check_large_enough(right - left, bottom - top)

        if self._storable_jpeg and not box and not framing.mirrors:
            return self._storable_jpeg  # encoding it again would lose quality
        if box and framing.rectifies:
            return encode_crop(self._rectified(edges, framing))
        left, top, right, bottom = (edge // self._reduction for edge in edges)
        crop = _to_bgr(
            self._picture.crop((left, top, max(right, left + MIN_SIDE), max(bottom, top + MIN_SIDE)))
        )
        return encode_crop(cv2.flip(crop, 1) if framing.mirrors else crop)

    def _rectified(self, edges: tuple[int, int, int, int], framing: Framing) -> Image:
        frame = _to_bgr(self._picture)
        if self._reduction > 1:  # the rectification is in the image's own pixels
            frame = cv2.resize(frame, self.size)
        corners = box_corners(np.array(edges, float))
        return framing.cut(
            patch=frame,
            seen=np.ones(frame.shape[:2], np.uint8),
            corner=np.zeros(2),
            outline=corners,
            centre=corners.mean(axis=0),
            margin=0,
        )


def prepare_crop(content: bytes) -> bytes:
    """Return the JPEG that the service would store for this image."""
    return Upload(content).crop()


def encode_crop(crop: Image) -> bytes:
    """Encode BGR pixels as a stored crop, shrunk to fit MAX_SIDE."""
    height, width = crop.shape[:2]
    scale = MAX_SIDE / max(height, width)
    if scale < 1:
        new_width = max(MIN_SIDE, round(width * scale))
        new_height = max(MIN_SIDE, round(height * scale))
        crop = cv2.resize(crop, (new_width, new_height), interpolation=cv2.INTER_AREA)
    return _encode_jpeg(crop, JPEG_SETTINGS)


def encode_snapshot(picture: Image, size: tuple[int, int]) -> bytes:
    """Encode a camera's whole picture for display, at this width and height."""
    return _encode_jpeg(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), SNAPSHOT_SETTINGS)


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


def _encode_jpeg(pixels: Image, settings: tuple[int, ...]) -> bytes:
    _, encoded = cv2.imencode(".jpg", pixels, settings)
    return encoded.tobytes()


def _to_bgr(picture: PIL.Image.Image) -> Image:
    return cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR)


def _is_small_colour_jpeg(picture: PIL.Image.Image) -> bool:
    return picture.format == "JPEG" and picture.mode == "RGB" and max(picture.size) <= MAX_SIDE


def _is_ordinary_small_jpeg(picture: PIL.Image.Image) -> bool:
    """Whether this is a small colour JPEG that has no tags to read and is decoded in a single pass."""
    if not isinstance(picture, JpegImageFile) or not _is_small_colour_jpeg(picture):
        return False
    has_only_jfif_header = [name for name, _ in picture.applist] == ["APP0"]
    return has_only_jfif_header and "progressive" not in picture.info


def _clip_to_frame(box: PixelBox, frame_width: int, frame_height: int) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom of the part of the box that is in the frame.

    Detectors' boxes often overhang the frame, so a box is refused only if most of it is outside.
    """
    box_left, box_top, box_width, box_height = box
    if min(box_width, box_height) <= 0:
        raise InputError(f"the box {list(box)} has no area: give [left, top, width, height]", "bad_box")

    left = max(box_left, 0)
    top = max(box_top, 0)
    right = min(box_left + box_width, frame_width)
    bottom = min(box_top + box_height, frame_height)
    is_wholly_outside = right <= left or bottom <= top
    is_mostly_outside = 2 * (right - left) * (bottom - top) < box_width * box_height
    if is_wholly_outside or is_mostly_outside:
        message = f"the box {list(box)} lies outside the {frame_width}x{frame_height} frame"
        raise InputError(message, "bad_box")
    return round(left), round(top), round(right), round(bottom)


def check_large_enough(width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE:
        message = f"the crop is {width}x{height} pixels, and each side needs {MIN_SIDE}"
        raise InputError(message, "image_too_small")
