import av
import cv2
import numpy as np
import pytest

from resight.common.errors import InputError
from resight.video.files import VideoFile
from resight.video.frames import Frame
from resight.video.writing import write_mp4
from tests.support.videos import restamp, write_video


def frame_times_s(file):
    return [frame.time_us / 1e6 for frame in file.frames()]


@pytest.mark.parametrize("name", ["b.avi", "b.mp4", "b.mkv", "b.ts", "b.h264"])
def test_a_file_is_measured_and_can_be_read_from_any_time(name, tmp_path):
    file = VideoFile(write_video(tmp_path / name, range(0, 5000, 100), b_frames=3))
    expected = list(file.frames())[25:]
    rest = list(file.frames(2_450_000))
    assert file.duration_us == 5_000_000
    assert [frame.time_us for frame in rest] == [frame.time_us for frame in expected]
    np.testing.assert_array_equal([frame.image for frame in rest], [frame.image for frame in expected])


def test_times_count_from_the_first_frame_at_any_rate(tmp_path):
    file = VideoFile(write_video(tmp_path / "uneven.mkv", [5000, 5100, 5500, 5540]))
    assert frame_times_s(file) == pytest.approx([0, 0.1, 0.5, 0.54])


@pytest.mark.parametrize("name", ["b.avi", "b.mp4", "b.ts"])
def test_b_frames_keep_their_times(name, tmp_path):
    file = VideoFile(write_video(tmp_path / name, range(0, 5000, 100), b_frames=3))
    assert frame_times_s(file) == pytest.approx(np.arange(50) / 10)


def test_b_frames_keep_their_times_when_the_rate_drops(tmp_path):
    times_us = [*range(0, 4_000_000, 25_000), *range(4_000_000, 8_000_000, 200_000)]
    black = np.zeros((64, 64, 3), np.uint8)
    write_mp4(tmp_path / "a.mp4", [Frame(time_us, black) for time_us in times_us], rate=40)
    assert [frame.time_us for frame in VideoFile(tmp_path / "a.mp4").frames()] == times_us


def test_time_goes_on_where_timestamps_start_again(tmp_path):
    part = write_video(tmp_path / "part.ts", range(0, 3000, 100))
    joined = tmp_path / "joined.ts"
    joined.write_bytes(part.read_bytes() * 2)
    assert frame_times_s(VideoFile(joined)) == pytest.approx(np.arange(60) / 10)


def test_a_tag_that_is_not_utf8_does_not_matter(tmp_path):
    path = write_video(tmp_path / "tagged.mkv", [0, 100])
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert len(list(VideoFile(path).frames())) == 2


def test_a_rotation_tag_turns_the_picture_upright(tmp_path):
    (frame,) = VideoFile(write_video(tmp_path / "phone.mp4", [0], rotation=90)).frames()
    assert frame.image.shape == (96, 64, 3)
    assert frame.image[-12:, :12].min() > 200  # a quarter turn anticlockwise


@pytest.mark.parametrize(("name", "options"), [("cut.mp4", {"movflags": "faststart"}), ("cut.mkv", {})])
def test_what_is_readable_of_a_cut_file_is_used_with_a_warning(name, options, tmp_path, caplog):
    path = write_video(tmp_path / name, range(0, 6000, 100), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 20 < len(list(VideoFile(path).frames())) < 40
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
def test_a_file_that_is_not_video_is_refused_by_name(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} is not a readable video"):
        VideoFile(tmp_path / name)


@pytest.fixture(scope="module")
def ten_seconds(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "plain.mkv", range(0, 10_000, 100))


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
@pytest.mark.parametrize(
    ("strays", "shift_s"),
    [({33}, 3600), ({30}, 1), (range(40, 55), 90), ({90}, 3600), ({99}, 3600)],
)
def test_stray_timestamps_move_no_frame(name, strays, shift_s, ten_seconds, tmp_path):
    file = VideoFile(restamp(ten_seconds, tmp_path / name, lambda number: shift_s * (number in strays)))
    # In an MP4, a stray by a second looks like reordering, which leaves some frames one place late.
    assert frame_times_s(file) == pytest.approx(np.arange(100) / 10, abs=0.11 if shift_s == 1 else 0)
    assert (file.duration_us, file.cut_short, file.leaps) == (10_000_000, False, [])
    assert next(file.frames(9_000_000)).time_us == 9_000_000


def test_a_stray_first_timestamp_moves_no_frame(ten_seconds, tmp_path):
    file = VideoFile(restamp(ten_seconds, tmp_path / "a.mkv", lambda number: 3600 * (number == 0)))
    assert frame_times_s(file) == pytest.approx(np.arange(100) / 10)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_a_lasting_leap_is_a_gap_unless_a_frame_rate_is_given(name, ten_seconds, tmp_path):
    path = restamp(ten_seconds, tmp_path / name, lambda number: 20 * (number >= 45))
    assert VideoFile(path).leaps == [(4_500_000, 24_500_000)]
    assert frame_times_s(VideoFile(path, frame_rate=5)) == pytest.approx(np.arange(100) / 5)


def test_a_frame_rate_retimes_b_frames_in_the_order_of_showing(tmp_path):
    path = write_video(tmp_path / "a.mp4", range(0, 3000, 100), b_frames=3)
    assert frame_times_s(VideoFile(path, frame_rate=20)) == pytest.approx(np.arange(30) / 20)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4", "a.flv"])
def test_a_whole_file_whose_timestamps_begin_late_is_not_cut_short(name, ten_seconds, tmp_path):
    file = VideoFile(restamp(ten_seconds, tmp_path / name, lambda _: 600))
    assert (file.duration_us, file.cut_short) == (10_000_000, False)


def test_a_thumbnail_stream_is_passed_over(ten_seconds, tmp_path):
    with av.open(str(ten_seconds)) as source, av.open(str(tmp_path / "a.mkv"), "w") as container:
        thumbnail = container.add_stream("mjpeg", 10, width=32, height=32, pix_fmt="yuvj420p")
        stream = container.add_stream_from_template(source.streams.video[0])
        container.mux(thumbnail.encode(av.VideoFrame(32, 32, "yuvj420p")))
        for packet in source.demux(video=0):
            packet.stream = stream
            container.mux([packet] if packet.size else [])
    file = VideoFile(tmp_path / "a.mkv")
    assert (file.size, file.duration_us) == ((96, 64), 10_000_000)
    assert len(list(file.frames(5_000_000))) == 50
