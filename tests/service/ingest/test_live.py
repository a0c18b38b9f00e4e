"""Live cameras: their rules with given times, and the real commands against real RTSP and MJPEG servers.

A busy machine drops frames, so the tests of the commands only wait for states and reports.
test_stream.py and test_streams.py check the reports' times, and that no vehicle is missed.
"""

import re
import signal
import time
from collections import Counter
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import groupby
from threading import Event

import pytest

from resight.common.spans import covered_us
from resight.networks.detector import Detector
from resight.site import Camera, read_site
from resight_service.ingest.live import STABLE_AFTER_S, BackOff, DetectorPace, LiveCamera, recent_frame_rate
from resight_service.storage import Store
from resight_service.storage.records import CameraHealth
from resight_service.storage.reports import Query
from resight_service.storage.server import private_redis
from tests.support.cameras import CAR_Y, LINE_X, PERIOD_S, RtspCamera, mjpeg_camera, write_live_site
from tests.support.drawn import LINE
from tests.support.networks import write_detector
from tests.support.running import eventually, receive, resight, running, serving

pytestmark = pytest.mark.slow

PASSWORD = "hun@ter#2%41/"
PART_OF_PASSWORD = re.compile("ter#|ter%23")


def test_the_wait_before_reconnecting_grows_to_three_seconds():
    back_off = BackOff()
    waits_s = [back_off.next_wait_s(connection_lasted_s=0) for _ in range(6)]
    assert waits_s == [0.5, 1, 2, 3, 3, 3]


def test_a_refused_login_is_tried_less_and_less_often(monkeypatch):
    waits_s = []

    class Stop(Event):
        def wait(self, timeout=None):
            waits_s.append(timeout)
            if len(waits_s) == 6:
                self.set()

    monkeypatch.setattr("resight_service.ingest.live.Event", Stop)
    with mjpeg_camera("user:secret") as host:
        live = LiveCamera(Camera(id="a", source=f"http://user:wrong@{host}/road"), None, CameraHealth())
        eventually(lambda: live.has_ended)
    assert waits_s == [2, 10, 60, 600, 1800, 1800]


def test_only_a_lasting_connection_resets_the_wait():
    back_off = BackOff()
    for _ in range(9):
        back_off.next_wait_s(connection_lasted_s=0)
    assert back_off.next_wait_s(connection_lasted_s=STABLE_AFTER_S) == 3
    assert back_off.next_wait_s(connection_lasted_s=STABLE_AFTER_S + 1) == 0.25
    assert back_off.next_wait_s(connection_lasted_s=0) == 0.5


def test_the_frame_rate_is_that_of_the_last_five_seconds():
    slow_then_fast = [*range(10), *(10 + number / 10 for number in range(101))]
    assert recent_frame_rate(slow_then_fast, now=20) == 10
    assert recent_frame_rate(slow_then_fast, now=22.5) == 4.9  # it falls while no frames come
    assert recent_frame_rate(slow_then_fast, now=25) is None


def test_only_a_long_break_of_dropped_frames_means_that_a_detector_is_behind():
    pace = DetectorPace("a")
    assert pace.kept_up(0, dropped_frames=7)
    assert pace.kept_up(1_000_000, dropped_frames=7)  # the camera itself sent nothing
    assert pace.kept_up(1_200_000, dropped_frames=9)
    assert pace.warnings == []
    assert not pace.kept_up(3_200_000, dropped_frames=30)
    assert pace.kept_up(60_000_000, dropped_frames=30)
    assert "saw nothing for 2.0 s" in pace.warnings[0]
    assert pace.kept_up(64_000_000, dropped_frames=30)
    assert pace.warnings == []


@contextmanager
def live_with_detector(path):
    with mjpeg_camera("user:secret") as host:
        source = f"http://user:secret@{host}/road"
        # The drawn road has no noise, so between its cars it is a frozen picture.
        camera = Camera(id="a", source=source, line=LINE, detector=path, ignore_faults=["frozen"])
        live = LiveCamera(camera, None, CameraHealth())
        try:
            yield live
        finally:
            live.stop()
            eventually(lambda: live.has_ended)


def test_a_live_detector_reports_classes_and_says_when_it_cannot_keep_up(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    with live_with_detector(path) as live:
        eventually(lambda: "there is no model file" in (live.health("me").error or ""))
        assert live.health("me").state == "failed"
        write_detector(tmp_path / "draft.onnx").rename(path)
        assert eventually(lambda: list(live.reports))[0].vehicle_class == "car"

        stalled_at_us = []

        def stall_once(*_):
            monkeypatch.undo()
            stalled_at_us.append(live.spans[-1][1])
            time.sleep(2.5)
            return []

        monkeypatch.setattr(Detector, "detect", stall_once)
        eventually(lambda: stalled_at_us and live.spans[-1][1] > stalled_at_us[0] + 2_500_000)
        assert "cannot keep up" in live.health("me").warnings[0]
        watched_us = covered_us(list(live.spans), (stalled_at_us[0], stalled_at_us[0] + 2_500_000))
        assert watched_us < 2_000_000


class WatchedCamera:
    """One camera as the API shows it. It keeps every reply, so that a test can search them for passwords."""

    def __init__(self, api, camera_id):
        self.replies = []
        self._api = api
        self._id = camera_id

    def read(self):
        reply = self._api.get("/v1/cameras")
        self.replies.append(reply.text)
        return next(camera for camera in reply.json()["items"] if camera["id"] == self._id)

    def wait_until_offline(self, cause):
        eventually(lambda: cause in (self.read()["error"] or ""))
        assert self.read()["state"] == "offline"

    def wait_until_online(self):
        eventually(lambda: self.read()["state"] == "online")

    def wait_for_report(self, since_s):
        """Wait for a report of a car that crossed after this time, and check its time and place."""

        def recent_report():
            for report in self._api.get("/v1/reports", params={"camera": self._id}).json()["items"]:
                if since_s <= datetime.fromisoformat(report["time"]).timestamp() <= time.time():
                    return report
            return None

        report = eventually(recent_report)
        assert report["x"] == LINE_X
        assert report["y"] == pytest.approx(CAR_Y, abs=3)
        assert report["direction"] == "right"


def read_camera_events(api, camera_id, until_states):
    """Read camera events from the first on, until this camera has gone through these states."""
    events = []
    changes = []
    with api.events("after=0&topic=camera") as socket:
        while len(changes) < len(until_states):
            events.append(receive(socket)["data"])
            states = [event["state"] for event in events if event["id"] == camera_id]
            changes = [state for state, _ in groupby(state for state in states if state != "connecting")]
    assert changes == until_states
    return events


def test_a_camera_comes_back_from_every_outage_and_disturbs_no_other(tmp_path):
    started_s = time.time()
    with RtspCamera(tmp_path) as server, mjpeg_camera(f"me:{PASSWORD}") as host:
        site_file = write_live_site(
            tmp_path, rtsp=server.url("${SECRET}"), mjpeg=f"http://me:{PASSWORD}@{host}/road"
        )
        with serving(site_file, tmp_path / "data", SECRET=PASSWORD) as service, service.api() as api:
            camera = WatchedCamera(api, "rtsp")
            camera.wait_until_offline("Connection refused")
            server.start(PASSWORD)
            camera.wait_until_online()
            camera.wait_for_report(started_s)
            assert camera.read()["kind"] == "stream"
            eventually(lambda: camera.read()["frame_rate"])

            server.process.send_signal(signal.SIGSTOP)
            camera.wait_until_offline("sent nothing for 5 s")
            server.process.send_signal(signal.SIGCONT)
            camera.wait_until_online()

            server.kill()
            camera.wait_until_offline("Connection refused")
            server.start("another")
            camera.wait_until_offline("refused the user name or password")
            server.scale = 2
            restarted_s = time.time()
            server.start(PASSWORD)
            camera.wait_until_online()
            camera.wait_for_report(restarted_s)
            assert camera.read()["picture_size"] == [640, 360]

            other_camera = WatchedCamera(api, "mjpeg")
            other_camera.wait_until_online()
            other_camera.wait_for_report(restarted_s)
            assert service.output.count("Camera 'mjpeg' is online") == 1

            events = read_camera_events(api, "rtsp", until_states=["offline", "online"] * 3)
            assert not PART_OF_PASSWORD.search(service.output + "".join(camera.replies) + repr(events))


def online_cameras_by_pid(store):
    """Count the cameras that each ingest process has online."""
    counts = Counter()
    for health in store.cameras.health(store.site.cameras_by_id).values():
        if health.state == "online":
            _host, pid, _suffix = health.owner.rsplit("-", 2)
            counts[int(pid)] += 1
    return counts


def test_workers_share_the_cameras_and_take_over_from_a_dead_one(tmp_path):
    camera_ids = ["a", "b", "c", "d"]

    def all_have_reported_since(time_us):
        newest_us = store.reports.newest_us()
        return all(newest_us.get(camera_id, 0) > time_us for camera_id in camera_ids)

    def all_are_offline():
        store.cameras.mark_silent_offline({})
        return not online_cameras_by_pid(store)

    with mjpeg_camera("a:b") as host, private_redis(tmp_path / "data") as redis:
        site_file = write_live_site(tmp_path, **dict.fromkeys(camera_ids, f"http://a:b@{host}/road"))
        command = ("ingest", "--config", site_file, "--redis-url", redis.url)
        with (
            closing(Store(redis.url, read_site(site_file))) as store,
            running(*command) as first,
            running(*command) as second,
        ):
            eventually(lambda: online_cameras_by_pid(store) == {first.process.pid: 2, second.process.pid: 2})
            first.process.kill()
            eventually(lambda: online_cameras_by_pid(store) == {second.process.pid: 4})

            redis.stop()
            second.wait_for("Waiting for Redis")
            outage_us = time.time_ns() // 1000
            redis.start()
            eventually(lambda: all_have_reported_since(outage_us))
            for camera_id in camera_ids:
                records, _ = store.reports.page(Query(camera_id), lambda _: True)
                car_numbers = [round(record.time_us / 1e6 / PERIOD_S) for record in records]
                assert len(set(car_numbers)) == len(car_numbers)

            second.process.kill()
            eventually(all_are_offline)


def test_check_tries_live_cameras_and_shows_no_password(tmp_path):
    with mjpeg_camera(f"me:{PASSWORD}") as host:
        site_file = write_live_site(
            tmp_path,
            good=f"http://me:{PASSWORD}@{host}/road",
            page=f"http://me:{PASSWORD}@{host}/",
            wrong=f"http://me:not-{PASSWORD}@{host}/road",
            unset="${UNSET}",
        )
        result = resight("check", "--config", site_file, check=False)
    assert result.returncode == 1
    for line in (
        "ok       camera 'good': live, 320x180",
        "problem  camera 'page': the address gives neither RTSP video nor MJPEG",
        "problem  camera 'wrong': the camera refused the user name or password",
        "problem  camera 'unset': its source names the environment variable UNSET",
        "3 to mend",
    ):
        assert line in result.stdout
    assert not PART_OF_PASSWORD.search(result.stdout + result.stderr)


def test_preview_finds_a_live_cameras_vehicles_and_shows_no_password(tmp_path):
    def preview_finds_a_car():
        result = resight("preview", "--config", site_file, "--seconds", 5, "--out", tmp_path / "road.png")
        assert not PART_OF_PASSWORD.search(result.stdout + result.stderr)
        assert result.stdout.startswith(("0 reports", "1 reports", "2 reports"))
        return not result.stdout.startswith("0 reports")

    with mjpeg_camera(f"me:{PASSWORD}") as host:
        site_file = write_live_site(tmp_path, road=f"http://me:{PASSWORD}@{host}/road")
        eventually(preview_finds_a_car)  # on a busy machine, a car's frames may all be dropped
