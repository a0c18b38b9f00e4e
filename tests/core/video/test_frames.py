"""A decoded frame's parts, which are made from its planes, agree with FFmpeg's conversion of the whole."""

import av
import cv2
import numpy as np
import pytest

from resight.video.frames import Converter, DecodedFrame, Frame

BT_601 = 6
BT_709 = 1
BT_2020 = 9
LIMITED_RANGE = 1
FULL_RANGE = 2
WINDOW = (slice(11, 171), slice(21, 221))  # it starts within a pixel of chroma


@pytest.fixture(
    params=[
        ("yuv420p", BT_601, LIMITED_RANGE),
        ("yuv420p", BT_709, LIMITED_RANGE),
        ("yuv420p", BT_709, FULL_RANGE),
        ("yuvj420p", BT_601, FULL_RANGE),
        ("yuv420p", BT_2020, LIMITED_RANGE),
        ("yuvj422p", BT_601, FULL_RANGE),
    ],
    ids=str,
)
def frames(request):
    """A decoded frame of smooth, vivid colours, and a plain frame of the same picture."""
    pixel_format, colour_space, colour_range = request.param
    colours = np.random.default_rng(0).integers(50, 206, (6, 8, 3), np.uint8)
    decoded = av.VideoFrame.from_ndarray(cv2.resize(colours, (250, 180)), format="bgr24")
    decoded = decoded.reformat(format=pixel_format)
    decoded.colorspace = colour_space
    decoded.color_range = colour_range
    return DecodedFrame(0, decoded, Converter()), Frame(0, Converter().upright(decoded))


def test_a_kept_part_has_the_colours_of_the_whole(frames):
    decoded, plain = frames
    assert decoded.size == plain.size
    assert cv2.absdiff(decoded.keep(WINDOW)(), plain.keep(WINDOW)()).max() <= 3


@pytest.mark.parametrize("size", [(50, 40), (70, 56), (200, 160)])
def test_a_shrunk_part_has_the_colours_of_the_whole(frames, size):
    decoded, plain = frames
    # Chroma may lie a pixel off, which is less than a pixel of the result.
    assert cv2.absdiff(decoded.shrunk(WINDOW, size), plain.shrunk(WINDOW, size)).mean() < 2.5
