"""The frame type, and the conversion of a decoder's output to its pixels."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, TypeAlias

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from resight.common.arrays import Image
from resight.imaging.shrinking import Window, can_halve, shrink
from resight.video.yuv import Planes, luma_of, planes_of

_PYAV_VERSION = int(av.__version__.split(".")[0])

# Before version 19, PyAV refuses a source whose tags are not UTF-8. From 19 on, it refuses this option.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if _PYAV_VERSION < 19 else {}

Packet: TypeAlias = "av.Packet[av.VideoStream]"  # generic only in its type stubs
Size = tuple[int, int]  # width and height


class Frame:
    """One picture of a video, with its time."""

    is_keyframe = False  # it was encoded without the help of other frames

    def __init__(self, time_us: int, image: Image) -> None:
        self.time_us = time_us
        self._image = image

    @property
    def image(self) -> Image:
        """The whole picture in BGR. The methods that take a window may cost much less."""
        return self._image

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[0]

    def at(self, time_us: int) -> Self:
        """Return the same picture with another time."""
        frame = copy.copy(self)
        frame.time_us = time_us
        return frame

    def shrunk(self, window: Window, size: Size) -> Image:
        """Return a part of the picture in BGR, at a size that is no larger."""
        return shrink(self.image[window], size)

    def grey(self, window: Window, size: Size) -> Image:
        """Return the brightness of a part of the picture, resized."""
        return cv2.cvtColor(cv2.resize(self.image[window], size), cv2.COLOR_BGR2GRAY)

    def probe(self, grid: Window) -> Image:
        """Return the brightness of a few pixels, which slices with steps pick out."""
        return cv2.cvtColor(self.image[grid], cv2.COLOR_BGR2GRAY)

    def keep(self, window: Window) -> Callable[[], Image]:
        """Copy a part of the picture, and return a function that gives it in BGR."""
        return self.image[window].copy().view


class Converter:
    """A converter of decoded frames to BGR images.

    Keep one for each video, because setting a conversion up costs as much as doing it.
    """

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._quarter_turns: int | None = None

    def quarter_turns(self, decoded: av.VideoFrame) -> int:
        """Return how a frame must be turned. Its tag is slow to read, and changes only at a keyframe."""
        if self._quarter_turns is None or decoded.key_frame:
            self._quarter_turns = round(decoded.rotation / 90)
        return self._quarter_turns

    def upright(self, decoded: av.VideoFrame) -> Image:
        """Return a frame's pixels, turned as its rotation tag says."""
        pixels = self._reformatter.reformat(decoded, format="bgr24", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, self.quarter_turns(decoded)))


class DecodedFrame(Frame):
    """A frame as its decoder gave it. Only the pixels that are asked for are converted to BGR."""

    def __init__(self, time_us: int, decoded: av.VideoFrame, converter: Converter) -> None:
        self.time_us = time_us
        self._decoded = decoded
        self._converter = converter
        self.is_keyframe = decoded.key_frame
        quarter_turns = converter.quarter_turns(decoded)
        self._size = (decoded.height, decoded.width) if quarter_turns % 2 else (decoded.width, decoded.height)
        self._luma = None if quarter_turns else luma_of(decoded)

    @cached_property
    def image(self) -> Image:
        return self._converter.upright(self._decoded)

    @property
    def size(self) -> Size:
        return self._size

    def shrunk(self, window: Window, size: Size) -> Image:
        # Chroma has half the resolution, so its planes serve only for half the size or less.
        if self._planes and can_halve(self._planes.luma[window], size):
            return self._planes.part(window).to_shrunk_bgr(size)
        return super().shrunk(window, size)

    def grey(self, window: Window, size: Size) -> Image:
        if self._planes:
            return cv2.resize(self._planes.luma[window], size)
        return super().grey(window, size)

    def probe(self, grid: Window) -> Image:
        if self._luma is None:
            return super().probe(grid)
        return self._luma[grid].copy()

    def keep(self, window: Window) -> Callable[[], Image]:
        if self._planes:
            return self._planes.part(window).copy().to_bgr
        return super().keep(window)

    @cached_property
    def _planes(self) -> Planes | None:
        return None if self._luma is None else planes_of(self._decoded, self._luma)
