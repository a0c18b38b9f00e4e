"""Against a real RTSP server. The limit on recovery is a promise about back-off, not a measure of speed."""

import math
import re
import signal
import time
import uuid
from collections import Counter
from contextlib import ExitStack, closing
from datetime import datetime
from itertools import islice
from threading import Event

import pytest

from resight.site import read_site
from resight_service.ingest import stream
from resight_service.storage import Store
from resight_service.storage.reports import Query
from resight_service.storage.server import private_redis
from tests.support.cameras import PERIOD_S, RtspCamera, mjpeg_camera
from tests.support.running import eventually, receive, resight, running, serving

PASSWORD = "hun@ter#2%41/"
RECOVERY_S = 10


def write_site(folder, **sources):
    tables = (
        f"[[cameras]]\nid = '{id}'\nsource = '{url}'\nline = [[160, 0], [160, 180]]\n"
        for id, url in sources.items()
    )
    (folder / "site.toml").write_text(f"name = '{uuid.uuid4().hex}'\n" + "".join(tables))
    return folder / "site.toml"


def assert_on_time(report):
    crossed_s = datetime.fromisoformat(report["time"]).timestamp()
    assert abs((crossed_s + PERIOD_S / 2) % PERIOD_S - PERIOD_S / 2) < 0.5
    assert abs(time.time() - crossed_s) < 60
    assert (report["x"], report["y"], report["direction"]) == (160, pytest.approx(60, abs=3), "right")


def test_a_camera_comes_back_from_every_outage_and_disturbs_no_other(tmp_path):
    with ExitStack() as stack:
        rtsp, host = (
            stack.enter_context(RtspCamera(tmp_path)),
            stack.enter_context(mjpeg_camera(f"me:{PASSWORD}")),
        )
        site_file = write_site(
            tmp_path, rtsp=rtsp.url("${SECRET}"), mjpeg=f"http://me:{PASSWORD}@{host}/road"
        )
        service = stack.enter_context(serving(site_file, tmp_path / "data", SECRET=PASSWORD))
        api, replies = stack.enter_context(service.api()), []

        def camera():
            replies.append(api.get("/v1/cameras"))
            return replies[-1].json()["items"][0]

        def fails_with(cause):
            eventually(lambda: cause in (camera()["error"] or ""), 30)
            assert camera()["state"] == "offline"

        def recovers():
            eventually(lambda: camera()["state"] == "online", RECOVERY_S)

        def reports():
            count = camera()["reports"]
            eventually(lambda: camera()["reports"] > count, 30)
            assert_on_time(api.get("/v1/reports?camera=rtsp").json()["items"][0])

        fails_with("Connection refused")
        rtsp.start(PASSWORD)
        recovers()
        reports()
        assert (camera()["kind"], camera()["frame_rate"]) == ("stream", pytest.approx(10, abs=3))

        rtsp.process.send_signal(signal.SIGSTOP)
        fails_with("sent nothing for 5 s")
        rtsp.process.send_signal(signal.SIGCONT)
        recovers()

        rtsp.kill()
        fails_with("Connection refused")
        rtsp.start("another")
        fails_with("refused the user name or password")
        rtsp.scale = 2
        rtsp.start(PASSWORD)
        recovers()
        reports()
        assert camera()["picture_size"] == [640, 360]

        with api.events("after=0&topic=camera") as socket:
            events = [receive(socket)["data"] for _ in range(9)]
        states = {id: [event["state"] for event in events if event["id"] == id] for id in ("rtsp", "mjpeg")}
        assert [state for state in states["mjpeg"] if state != "connecting"][-1:] == ["online"]
        assert [state for state in states["rtsp"] if state != "connecting"][:5] == [
            *["offline", "online"] * 2,
            "offline",
        ]
        others = api.get("/v1/reports?camera=mjpeg&order=oldest").json()["items"]
        assert_on_time(others[-1])
        times_s = [round(datetime.fromisoformat(one["time"]).timestamp() / PERIOD_S) for one in others]
        assert times_s == list(range(times_s[0], times_s[-1] + 1))
        shown = service.output + "".join(reply.text for reply in replies) + repr(events)
        assert not re.search("ter#|ter%23", shown)


def test_workers_share_the_cameras_and_take_over_from_a_dead_one(tmp_path):
    with ExitStack() as stack:
        host, redis = (
            stack.enter_context(mjpeg_camera("a:b")),
            stack.enter_context(private_redis(tmp_path / "data")),
        )
        site_file = write_site(tmp_path, **dict.fromkeys("abcd", f"http://a:b@{host}/road"))
        store = stack.enter_context(closing(Store(redis.url, read_site(site_file))))
        first, second = (
            stack.enter_context(running("ingest", "--config", site_file, "--redis-url", redis.url))
            for _ in range(2)
        )

        def shares():
            online = [health for health in store.cameras.health("abcd").values() if health.state == "online"]
            return Counter(int(health.owner.split("-")[-2]) for health in online)

        eventually(lambda: shares() == {first.process.pid: 2, second.process.pid: 2}, 60)
        first.process.kill()
        eventually(lambda: shares() == {second.process.pid: 4}, 30)

        redis.stop()
        second.wait_for("Waiting for Redis")
        outage_us = time.time_ns() // 1000
        time.sleep(PERIOD_S + 1)
        redis.start()
        eventually(lambda: min(store.reports.newest_us().get(id, 0) for id in "abcd") > outage_us, 30)
        for camera in "abcd":
            records, _ = store.reports.page(Query(camera), lambda _: True)
            passes = [round(record.time_us / 1e6 / PERIOD_S) for record in records]
            assert len(set(passes)) == len(passes)
            assert math.ceil(outage_us / 1e6 / PERIOD_S) in passes

        second.process.kill()
        eventually(lambda: store.cameras.mark_silent_offline({}) or not shares(), 30)


@pytest.mark.parametrize("skip_after_s", [0.3, 99], ids=["detection-slow", "decoding-slow"])
def test_a_slow_reader_drops_frames_and_falls_no_further_behind(skip_after_s, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "SKIP_AFTER_S", skip_after_s)
    monkeypatch.setattr(stream, "FLUSH_AFTER_S", 1)
    dropped, times_us = stream.Dropped(), []
    with RtspCamera(tmp_path) as rtsp:
        rtsp.start("secret")
        with closing(stream.Stream(rtsp.url("secret"), Event(), dropped).frames()) as frames:
            for frame in islice(frames, 9):
                times_us.append(frame.time_us)
                time.sleep(0.4)
    assert times_us[-1] - times_us[0] > 1_800_000  # nine frames in a row span 0.8 s
    assert (dropped.undetected if skip_after_s < 1 else dropped.undecoded) >= 10


def test_check_and_preview_try_live_cameras_and_show_no_password(tmp_path):
    with mjpeg_camera(f"me:{PASSWORD}") as host:
        good = f"http://me:{PASSWORD}@{host}/road"
        site_file = write_site(
            tmp_path, good=good, page=good[:-4], wrong=good.replace("hun", "x"), unset="${UNSET}"
        )
        checked = resight("check", "--config", site_file, check=False)
        shown = resight(
            "preview", "--config", site_file, "--camera", "good", "--seconds", 5, "--out", tmp_path / "a.png"
        )
    assert checked.returncode == 1
    for line in (
        "ok       camera 'good': live, 320x180",
        "problem  camera 'page': the address gives neither RTSP video nor MJPEG",
        "problem  camera 'wrong': the camera refused the user name or password",
        "problem  camera 'unset': its source names the environment variable UNSET",
        "3 to mend",
    ):
        assert line in checked.stdout
    assert shown.stdout.startswith(("1 reports", "2 reports"))
    assert not re.search("ter#|ter%23", checked.stdout + checked.stderr + shown.stdout + shown.stderr)
