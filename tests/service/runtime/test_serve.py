"""Starting, stopping and restarting the roles' processes."""

import os
import signal
import sys
from contextlib import ExitStack

import pytest

from resight_service.runtime.processes import listen
from resight_service.storage.server import private_redis
from tests.support.running import (
    assert_serve_decides_as_match,
    eventually,
    live_processes,
    refusal,
    running,
    serving,
)
from tests.support.samples import submission

pytestmark = pytest.mark.slow

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="lists processes through /proc")


def test_serve_and_match_decide_alike_and_a_recording_is_played_once(road, tmp_path):
    rows = assert_serve_decides_as_match(road.site_file, tmp_path)
    assert sum(row["status"] == "matched" for row in rows) >= 0.8 * road.trips
    with serving(road.site_file, tmp_path / "data") as service, service.api() as api:
        status = api.get("/v1/status").json()
        assert status["backlog"] == 0
        assert status["reports"] == len(rows)

    edited = road.site_file.with_name("edited.toml")
    with_wider_window = road.site_file.read_text().replace("[4.0, ", "[3.0, ")
    edited.write_text(with_wider_window)
    with serving(edited, tmp_path / "data") as service:
        service.wait_for("applies to new reports only")

    with_later_start = road.site_file.read_text().replace("T08:00:00", "T08:00:01", 1)
    edited.write_text(with_later_start)
    message = refusal("serve", "--config", edited, "--port", 0, "--data-dir", tmp_path / "data")
    assert "two runs would mix" in message


@needs_proc
@pytest.mark.parametrize(
    ("ending", "exit_status"),
    [
        pytest.param(signal.SIGINT, 0, marks=pytest.mark.thorough),
        (signal.SIGTERM, 0),
        (signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_nothing_outlives_the_service_and_nothing_accepted_is_lost(ending, exit_status, site_file, tmp_path):
    with serving(site_file, tmp_path / "data", RESIGHT_ADMIN_KEY="") as service:
        key = service.wait_for(r"only this once: (\S+)\n")[1]
        with service.api(key) as api:
            assert api.post("/v1/reports", json=submission(1, "north", 0)).status_code == 202
        children = set(service.children())
        assert len(children) >= 4
        service.process.send_signal(ending)
        assert service.process.wait(60) == exit_status
        eventually(lambda: children.isdisjoint(live_processes()))
        assert "Traceback" not in service.output

    with serving(site_file, tmp_path / "data", RESIGHT_ADMIN_KEY="") as service, service.api(key) as api:
        api.post("/v1/reports", json=submission(1, "south", 40))
        api.wait_until_idle()
        assert api.decisions()["south-1"]["matched_report"] == "north-1"
        assert key not in service.output


def count_roles(service):
    return sum("spawn_main" in command for command in service.children().values())


@needs_proc
def test_ctrl_c_while_the_roles_start_is_quiet(site_file, tmp_path):
    with serving(site_file, tmp_path / "data") as service:
        eventually(lambda: count_roles(service) == 3)
        os.killpg(service.process.pid, signal.SIGINT)
        assert service.process.wait(60) == 0
        assert "Traceback" not in service.output


@needs_proc
def test_killed_roles_and_redis_are_started_again(site_file, tmp_path):
    with serving(site_file, tmp_path / "data") as service, service.api() as api:
        api.post("/v1/reports", json=submission(1, "north", 0))
        # Close the open connection, so that no later request goes to the killed API.
        api.headers["Connection"] = "close"
        api.get("/healthz")
        for pid, command in service.children().items():
            if "resource_tracker" not in command:
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: service.output.count("starting it again") >= 4)  # Redis and three roles
        eventually(lambda: api.post("/v1/reports", json=submission(1, "south", 40)).status_code == 202)
        api.wait_until_idle()
        assert api.decisions()["south-1"]["matched_report"] == "north-1"


def test_the_roles_run_apart_and_ride_out_an_outage(site_file, tmp_path):
    with private_redis(tmp_path / "data") as server, ExitStack() as stack:
        options = ("--config", site_file, "--redis-url", server.url)
        for role in ("builder", "matcher"):
            worker = stack.enter_context(running(role, *options))
            worker.wait_for("is ready")
        api_process = stack.enter_context(running("api", *options, "--port", 0))
        api = stack.enter_context(api_process.api())
        api.post("/v1/reports", json=submission(1, "north", 0))

        server.stop()
        refused = api.post("/v1/reports", json=submission(1, "south", 40))
        assert refused.status_code == 503
        assert refused.headers["Retry-After"] == "1"
        assert api.get("/readyz").status_code == 503
        assert api.get("/healthz").status_code == 200

        server.start()
        api.post("/v1/reports", json=submission(1, "south", 40))
        api.wait_until_idle()
        assert api.decisions()["south-1"]["matched_report"] == "north-1"


def test_a_taken_port_or_folder_or_an_absent_redis_is_named(site_file, tmp_path):
    serve = ("serve", "--config", site_file, "--data-dir", tmp_path / "data")
    with listen("127.0.0.1", 0) as taken:
        _, port = taken.getsockname()
        assert "already in use" in refusal(*serve, "--port", port)
    with private_redis(tmp_path / "data"):
        assert "another resight is using" in refusal(*serve, "--port", 0)
    assert "cannot use Redis" in refusal(*serve, "--port", 0, "--redis-url", f"unix://{tmp_path}/absent")
