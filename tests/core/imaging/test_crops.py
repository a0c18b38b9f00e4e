import io
import struct
import zlib

import numpy as np
import PIL.Image
import pytest
from PIL.ExifTags import Base as ExifTag

from resight.common.errors import InputError
from resight.imaging.crops import MAX_SIDE, Upload, decode_crop, prepare_crop
from tests.support.samples import crop

PIXELS = crop(1, "north")
PICTURE = PIL.Image.fromarray(PIXELS[..., ::-1])
TURN_CLOCKWISE = 6  # an EXIF orientation


def encoded(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def mean_error(content, expected=PIXELS, box=None):
    """Upload an image, and return how far the stored crop's pixels are from the expected ones."""
    stored = decode_crop(Upload(content).crop(box))
    return np.abs(stored.astype(int) - expected).mean()


def png_claiming_side(side):
    """Return a small PNG whose header says that it is `side` pixels square."""
    content = encoded(PICTURE, "PNG")
    before_header = content[:12]
    depth_and_flags = content[24:29]
    after_header = content[33:]
    header = b"IHDR" + struct.pack(">II", side, side) + depth_and_flags
    checksum = struct.pack(">I", zlib.crc32(header))
    return before_header + header + checksum + after_header


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [("RGB", "JPEG", {"progressive": True}), ("CMYK", "JPEG", {}), ("RGBA", "PNG", {}), ("RGB", "WEBP", {})],
)
def test_any_common_form_gives_the_same_pixels(mode, kind, options):
    assert mean_error(encoded(PICTURE.convert(mode), kind, quality=95, **options)) < 5


def test_grey_is_the_same_at_any_depth():
    grey = np.asarray(PICTURE.convert("L"))
    for values in (
        grey,
        grey * np.uint16(257),
        grey * np.uint16(16),
        grey.astype(np.int32),
        grey / np.float32(255),
    ):
        assert mean_error(encoded(PIL.Image.fromarray(values), "TIFF"), grey[..., None]) < 2


def test_a_box_is_cut_from_the_upright_picture():
    tags = PIL.Image.Exif()
    tags[ExifTag.Orientation] = TURN_CLOCKWISE
    content = encoded(PICTURE.rotate(90, expand=True), "JPEG", quality=95, subsampling=0, exif=tags)
    assert mean_error(content, PIXELS[10:50, 20:70], (20, 10, 50, 40)) < 5


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_damaged_header_gives_a_crop_or_a_clear_error(kind):
    tags = PIL.Image.Exif()
    tags.update({ExifTag.Orientation: TURN_CLOCKWISE, ExifTag.Make: "maker", ExifTag.XResolution: 72.0})
    content = encoded(PICTURE, kind, exif=tags)
    random = np.random.default_rng(0)
    outcomes = set()
    for _ in range(300):
        damaged = bytearray(content)
        damaged[random.integers(-100, 150)] = random.integers(256)  # tags are near the start or the end
        try:
            outcomes.add(decode_crop(prepare_crop(bytes(damaged))).ndim)
        except InputError:
            outcomes.add("refused")
    assert outcomes == {3, "refused"}


def test_a_box_may_overhang_the_frame():
    assert mean_error(encoded(PICTURE, "PNG"), PIXELS[:45, :47], (-3, -5, 50, 50)) < 3


def test_a_large_crop_is_shrunk():
    large = encoded(PICTURE.resize((2000, 1000)), "JPEG")
    assert decode_crop(prepare_crop(large)).shape == (MAX_SIDE / 2, MAX_SIDE, 3)


@pytest.mark.parametrize(
    ("content", "box", "cause"),
    [
        (b"", None, "empty"),
        (b"<html>", None, "not an image"),
        (encoded(PICTURE, "JPEG")[:1200], None, "broken"),
        (encoded(PICTURE, "PNG")[:1200], None, "broken"),
        (encoded(PICTURE.resize((4, 40)), "PNG"), None, "4x40 pixels"),
        (png_claiming_side(7000), None, "more than 40,000,000 pixels"),
        (png_claiming_side(60000), None, "more than 40,000,000 pixels"),
        (encoded(PICTURE, "PNG"), (500, 0, 40, 40), "outside"),
        (encoded(PICTURE, "PNG"), (50, 50, -20, -20), "no area"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_the_cause(content, box, cause):
    with pytest.raises(InputError, match=cause):
        Upload(content).crop(box)


@pytest.mark.parametrize("subsampling", [0, 2])
def test_a_plain_jpeg_is_kept_as_it_is_and_decodes_as_any_other(subsampling):
    plain = encoded(PICTURE, "JPEG", subsampling=subsampling)
    assert prepare_crop(plain) == plain
    commented = encoded(PICTURE, "JPEG", subsampling=subsampling, comment="not plain")
    np.testing.assert_array_equal(decode_crop(plain), decode_crop(commented))


def test_an_ordinary_small_jpeg_spends_no_pixels():
    spent = []
    Upload(encoded(PICTURE, "JPEG"), spent.append)
    assert spent == []


@pytest.mark.parametrize(
    ("size", "kind", "options"),
    [
        ((MAX_SIDE + 1, 40), "JPEG", {}),
        ((60, 40), "JPEG", {"progressive": True}),
        ((60, 40), "JPEG", {"comment": "tagged"}),
        ((60, 40), "PNG", {}),
    ],
    ids=["large", "progressive", "tagged", "png"],
)
def test_any_other_image_spends_its_pixels(size, kind, options):
    spent = []
    Upload(encoded(PICTURE.resize(size), kind, **options), spent.append)
    assert spent == [size[0] * size[1]]


def test_a_picture_is_turned_upright_even_if_another_tag_is_damaged():
    tags = PIL.Image.Exif()
    tags[ExifTag.Orientation] = TURN_CLOCKWISE
    tags[ExifTag.Make] = "maker"
    # The text now stands under a tag that must hold a number, so Pillow cannot write the tags again.
    damaged = tags.tobytes().replace(struct.pack(">H", ExifTag.Make), struct.pack(">H", ExifTag.XResolution))
    content = encoded(PICTURE.rotate(90, expand=True), "PNG", exif=damaged)
    assert mean_error(content) < 3


@pytest.mark.parametrize("kind", ["PNG", "BMP"])
def test_a_lossless_crop_decodes_to_its_exact_pixels(kind):
    np.testing.assert_array_equal(decode_crop(encoded(PICTURE, kind)), PIXELS)


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", encoded(PICTURE, "JPEG")[:1200], png_claiming_side(60000)],
    ids=["empty", "no-image", "truncated", "impossible-size"],
)
def test_an_unreadable_crop_is_an_input_error(content):
    with pytest.raises(InputError) as raised:
        decode_crop(content)
    assert raised.value.code == "image_unreadable"


def test_a_box_is_cut_from_a_48_megapixel_photo():
    photo = PIL.Image.new("L", (8000, 6000))
    photo.paste(200, (6000, 4000, 6200, 4100))
    upload = Upload(encoded(photo, "JPEG"))
    crop = decode_crop(upload.crop((6000, 4000, 200, 100)))
    assert (upload.size, crop.shape) == ((8000, 6000), (50, 100, 3))
    assert crop.min() > 190


@pytest.mark.parametrize(
    ("start", "name"),
    [(b"\0\0\0\x18ftypheic", "HEIC"), (b"\0\0\0\x1cftypavif", "AVIF"), (b"\0\0\0\x14ftypqt  ", "a video")],
)
def test_a_phones_other_formats_are_named(start, name):
    with pytest.raises(InputError, match=f"it is {name}.*as JPEG"):
        Upload(start + bytes(100))
