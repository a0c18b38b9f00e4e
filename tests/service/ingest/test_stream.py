"""One connection to a real RTSP or MJPEG server. The stream's clocks move only when a test moves them."""

from contextlib import closing
from itertools import islice
from threading import Event
from typing import NamedTuple

import pytest

from resight.video.stream_clock import StreamClock
from resight_service.ingest import stream
from resight_service.ingest.packet_queue import FLUSH_AFTER_S, DroppedFrames
from resight_service.ingest.stream import SKIP_AFTER_S, LoginRefusedError, Stream, StreamError
from tests.support.cameras import FRAME_RATE, RtspCamera, mjpeg_camera, refusing_camera
from tests.support.running import eventually

START_US = 1_800_000_000_000_000


class ManualClock:
    """A stand-in for both the monotonic clock and the wall clock."""

    def __init__(self):
        self.elapsed_s = 0

    def monotonic(self):
        return self.elapsed_s

    def wall_time_us(self):
        return START_US + round(self.elapsed_s * 1e6)


class TimedPacket(NamedTuple):
    """The timestamp that StreamClock was given for a packet, and the time that it returned."""

    stamp_us: int | None
    time_us: int


@pytest.fixture
def clock(monkeypatch):
    clock = ManualClock()
    monkeypatch.setattr(stream, "time", clock)
    monkeypatch.setattr(stream, "wall_time_us", clock.wall_time_us)
    return clock


@pytest.fixture
def packets(monkeypatch):
    """A list that gains a TimedPacket for each packet that arrives."""
    packets = []
    time_of = StreamClock.time_of

    def record(stream_clock, stamp_us, arrival_us):
        time_us = time_of(stream_clock, stamp_us, arrival_us)
        packets.append(TimedPacket(stamp_us, time_us))
        return time_us

    monkeypatch.setattr(StreamClock, "time_of", record)
    return packets


@pytest.fixture(scope="module")
def rtsp_url(tmp_path_factory):
    with RtspCamera(tmp_path_factory.mktemp("rtsp")) as camera:
        camera.start("secret")
        yield camera.url("secret")


def open_frames(url, dropped=None):
    return closing(Stream(url, Event(), dropped or DroppedFrames()).frames())


def wait_for_more(packets, count):
    """Wait until this many more packets are queued. The newest in the list may not be queued yet."""
    wanted = len(packets) + count + 1
    eventually(lambda: len(packets) >= wanted)


def test_rtsp_frames_get_their_times_from_the_cameras_timestamps(rtsp_url, clock, packets):
    with open_frames(rtsp_url) as frames:
        next(frames)
        wait_for_more(packets, 1)  # the very first packet may have no timestamp
        clock.elapsed_s = 0.75  # as if the network had held the next packets up
        delayed_frame = next(frame for frame in frames if frame.time_us > START_US)

    last_prompt = [packet for packet in packets if packet.time_us == START_US][-1]
    first_delayed = next(packet for packet in packets if packet.time_us > START_US)
    interval_us = first_delayed.stamp_us - last_prompt.stamp_us
    frame_count = round(interval_us * FRAME_RATE / 1e6)  # 1, unless a busy camera has skipped frames
    assert frame_count >= 1
    assert interval_us == pytest.approx(frame_count * 1e6 / FRAME_RATE, abs=100)
    assert delayed_frame.time_us == min(START_US + interval_us, clock.wall_time_us())


def test_mjpeg_frames_get_their_time_of_arrival(clock, packets):
    with mjpeg_camera("a:b") as host, open_frames(f"http://a:b@{host}/road") as frames:
        times_us = [frame.time_us for frame in islice(frames, 3)]
    assert times_us == [START_US] * 3
    assert {packet.stamp_us for packet in packets} == {None}


def test_frames_that_have_waited_too_long_skip_detection(rtsp_url, clock, packets):
    dropped = DroppedFrames()
    with open_frames(rtsp_url, dropped) as frames:
        assert next(frames).time_us == START_US
        wait_for_more(packets, 5)
        clock.elapsed_s = SKIP_AFTER_S + 0.1
        assert next(frames).time_us > START_US
    assert dropped.undetected >= 5
    assert dropped.undecoded == 0


def test_a_reader_that_is_far_behind_starts_again_from_new_packets(rtsp_url, clock, packets):
    dropped = DroppedFrames()
    with open_frames(rtsp_url, dropped) as frames:
        assert next(frames).time_us == START_US
        wait_for_more(packets, 5)
        clock.elapsed_s = FLUSH_AFTER_S + 0.1
        eventually(lambda: dropped.undecoded >= 5)
        assert next(frames).time_us > START_US
    assert dropped.undetected == 0


@pytest.mark.parametrize(
    "part_head",
    [
        "--frame\r\nContent-Type: image/jpg",
        "--frame\r\nContent-Type: image/jpeg; charset=binary",
        "--frame",
        "frame\r\nContent-Type: image/jpeg",
    ],
)
def test_mjpeg_is_read_however_its_parts_are_headed(part_head):
    with mjpeg_camera("a:b", part_head) as host, open_frames(f"http://a:b@{host}/road") as frames:
        assert [frame.size for frame in islice(frames, 2)] == [(320, 180)] * 2


def test_a_web_page_is_not_taken_for_mjpeg():
    with (
        mjpeg_camera("a:b") as host,
        open_frames(f"http://a:b@{host}/") as frames,
        pytest.raises(StreamError, match="neither RTSP video nor MJPEG"),
    ):
        next(frames)


@pytest.mark.parametrize(
    ("login", "algorithms", "cause"),
    [
        ("a:b@", ["MD5"], "refused the user name or password"),
        ("a:b@", ["SHA-256", "MD5"], "refused the user name or password"),
        ("a:b@", ["MD5", "SHA-256"], "SHA-256 digest"),
        ("", ["MD5"], "put the user name and password"),
    ],
)
def test_a_refused_login_is_explained(login, algorithms, cause):
    challenges = [f'Digest realm="road", nonce="1", algorithm={name}' for name in algorithms]
    with (
        refusing_camera(*challenges) as host,
        open_frames(f"rtsp://{login}{host}/road") as frames,
        pytest.raises(LoginRefusedError, match=cause),
    ):
        next(frames)
