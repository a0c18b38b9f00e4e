from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from resight.detection.playback import Player
from resight.detection.video import Recording
from resight.errors import InputError
from resight.site import Camera
from tests.support.samples import START


def write_video(path, times_ms, rotation=0, b_frames=0, **options):
    """Noise, with a white top left corner."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", 10, {"bf": str(b_frames), "b_strategy": "0"})
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.time_base = (
            96,
            64,
            Fraction(1, 10 if b_frames else 1000),
        )
        if rotation:
            stream.set_display_rotation(rotation)
        for time_ms in times_ms:
            image = np.random.default_rng(time_ms).integers(0, 99, (64, 96, 3), np.uint8)
            image[:16, :16] = 255
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_times_count_from_the_first_frame_at_any_rate(tmp_path):
    recording = Recording(write_video(tmp_path / "uneven.mkv", [5000, 5100, 5500, 5540]))
    assert [frame.time_s for frame in recording.frames()] == pytest.approx([0, 0.1, 0.5, 0.54])


@pytest.mark.parametrize("name", ["b.avi", "b.mp4", "b.ts"])
def test_b_frames_keep_their_times(name, tmp_path):
    recording = Recording(write_video(tmp_path / name, range(0, 5000, 100), b_frames=3))
    assert [frame.time_s for frame in recording.frames()] == pytest.approx(np.arange(50) / 10)


def test_time_goes_on_where_timestamps_start_again(tmp_path):
    (tmp_path / "joined.ts").write_bytes(
        write_video(tmp_path / "part.ts", range(0, 3000, 100)).read_bytes() * 2
    )
    assert [frame.time_s for frame in Recording(tmp_path / "joined.ts").frames()] == pytest.approx(
        np.arange(60) / 10
    )


def test_a_tag_that_is_not_utf8_does_not_matter(tmp_path):
    path = write_video(tmp_path / "tagged.mkv", [0, 100])
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert len(list(Recording(path).frames())) == 2


def test_a_rotation_tag_turns_the_picture_upright(tmp_path):
    (frame,) = Recording(write_video(tmp_path / "phone.mp4", [0], rotation=90)).frames()
    assert frame.image.shape == (96, 64, 3)
    assert frame.image[-12:, :12].min() > 200  # a quarter turn anticlockwise


@pytest.mark.parametrize(("name", "options"), [("cut.mp4", {"movflags": "faststart"}), ("cut.mkv", {})])
def test_what_is_readable_of_a_cut_file_is_used_with_a_warning(name, options, tmp_path, caplog):
    path = write_video(tmp_path / name, range(0, 6000, 100), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 20 < len(list(Recording(path).frames())) < 40
    assert f"{name} is damaged or cut short" in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.mp4", b""),
        ("page.mp4", b"<html>404</html>"),
        ("notes.txt", b"a line of text\n" * 500),
        ("photo.jpg", cv2.imencode(".jpg", np.zeros((64, 64, 3), np.uint8))[1].tobytes()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_video_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} is not a readable video"):
        Recording(tmp_path / name)


@pytest.mark.parametrize("shape", [{"zone": [(200, 0), (300, 0), (300, 50)]}, {"line": [(0, 99), (96, 99)]}])
def test_a_zone_or_line_outside_the_picture_is_refused(shape, tmp_path):
    camera = Camera(id="north", source=write_video(tmp_path / "small.mp4", [0]), start=START, **shape)
    with pytest.raises(InputError, match=rf"camera 'north': the {next(iter(shape))} .* 96x64 picture"):
        Player(camera)
