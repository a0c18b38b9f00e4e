"""A frame, and how a decoder's output becomes one."""

from typing import Any, NamedTuple, TypeAlias

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from resight.common.arrays import Image

# Before version 19, PyAV refuses a source whose tags are not UTF-8. From 19 on, it refuses this option.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}

Packet: TypeAlias = "av.Packet[av.VideoStream]"  # generic only in its type stubs
Size = tuple[int, int]  # width and height


class Frame(NamedTuple):
    time_us: int
    image: Image

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[0]


class Converter:
    """One for each source: setting a conversion up costs as much as doing it."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def upright(self, decoded: av.VideoFrame) -> Image:
        pixels = self._reformatter.reformat(decoded, format="bgr24", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, round(decoded.rotation / 90)))
