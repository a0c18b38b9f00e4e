"""Disks that are full, read-only or have lost data, and a Redis that hangs or has a replica.

A limit on the size of files stands in for a full disk, as it needs no privileges and binds root too.
"""

import os
import re
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from threading import Event

import pytest
import redis

from resight.common.caches import writable_cache_folder
from resight.site import read_site
from resight_service.api.routes import metrics
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store, disk
from resight_service.storage.binary import PINNED_VERSION, fetch_program
from resight_service.storage.server import private_redis
from tests.support.cameras import free_port
from tests.support.running import ENVIRONMENT, RESIGHT, Api, accept, api_on, eventually, serving
from tests.support.samples import report, submission

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="uses prlimit and /proc")]

NO_LIMIT = resource.RLIM_INFINITY


def limit_files(size_bytes, *pids):
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size_bytes, NO_LIMIT))


def append_only_file(data_folder):
    (path,) = data_folder.glob("appendonlydir/*.incr.aof")
    return path


def gauge(api, name):
    return float(re.search(rf"^resight_{name} (.+)", api.get("/v1/metrics").text, re.MULTILINE)[1])


@contextmanager
def store_on(data_folder, site_file):
    with (
        private_redis(data_folder) as server,
        closing(Store(server.url, read_site(site_file), data_folder)) as store,
    ):
        yield store, server


def test_a_full_disk_is_named_and_loses_nothing_and_the_service_recovers(site_file, tmp_path):
    data_folder = tmp_path / "data"
    with serving(site_file, data_folder) as service, service.api() as api:
        api.post("/v1/reports/batch", json={"items": [submission(n, "north", n) for n in range(1, 4)]})
        api.wait_until_idle()
        full_size = append_only_file(data_folder).stat().st_size
        limit_files(full_size, service.process.pid, *service.children())

        refused = api.post("/v1/reports", json=submission(1, "south", 40))
        assert refused.status_code == 503
        assert refused.json()["code"] == "storage_full"
        assert f"the disk that holds {data_folder} is full" in refused.json()["detail"]
        assert gauge(api, "disk_full") == 1
        service.wait_for("Redis cannot start, as the disk that holds .* is full")

        limit_files(NO_LIMIT, service.process.pid, *service.children())
        eventually(lambda: api.post("/v1/reports", json=submission(1, "south", 40)).status_code == 202)
        api.wait_until_idle()
        assert api.decisions()["south-1"]["matched_report"] == "north-1"
        assert api.get("/v1/status").json()["warnings"] == []
        assert gauge(api, "disk_full") == 0
        assert "Traceback" not in service.output

    start = subprocess.run(
        [*RESIGHT, "serve", "--config", site_file, "--port", "0", "--data-dir", data_folder],
        env=ENVIRONMENT,
        preexec_fn=partial(limit_files, full_size, 0),
        capture_output=True,
        text=True,
    )
    assert start.returncode == 1
    (line,) = start.stderr.splitlines()
    assert f"the disk that holds {data_folder} is full" in line


def test_a_full_disk_is_not_blamed_on_the_backup(site_file, tmp_path):
    backup = tmp_path / "backup.zip"
    with store_on(tmp_path / "data", site_file) as (store, _):
        store.backups.write(backup)
    restoring = subprocess.run(
        [*RESIGHT, "restore", backup, "--data-dir", tmp_path / "new"],
        env=ENVIRONMENT,
        preexec_fn=partial(limit_files, 100_000, 0),  # room for the backup, and for little more
        capture_output=True,
        text=True,
    )
    assert f"the disk that holds {tmp_path / 'new'} is full" in restoring.stderr
    assert "damaged" not in restoring.stderr


def test_the_full_disk_of_a_redis_that_stays_up_is_named(site_file, tmp_path, caplog):
    with (
        private_redis(tmp_path / "data") as server,
        redis.Redis.from_url(server.url) as client,
        closing(Store(server.url, read_site(site_file))) as store,
        api_on(store) as api,
    ):
        client.config_set("appendfsync", "everysec")
        limit_files(append_only_file(tmp_path / "data").stat().st_size, server.pid)
        client.set("anything", 1)
        eventually(lambda: client.info("persistence")["aof_last_write_status"] == "err")

        refused = api.post("/v1/reports", json=submission(1, "north", 0))
        assert (refused.status_code, refused.json()["code"]) == (503, "storage_full")
        assert "Redis cannot write to its disk" in refused.json()["detail"]
        assert "Redis cannot write to its disk" in caplog.text
        assert gauge(api, "disk_full") == 1
        limit_files(NO_LIMIT, server.pid)


@pytest.mark.parametrize("cut", ["between commands", "after a crash"])
def test_a_file_that_was_cut_short_gives_a_warning_until_it_is_cleared(cut, site_file, tmp_path, caplog):
    data_folder = tmp_path / "data"
    with store_on(data_folder, site_file) as (store, _):
        accept(store, [report(1, "north", 0)])
        size_with_one_report = append_only_file(data_folder).stat().st_size
        accept(store, [report(2, "north", 1)])
    if cut == "between commands":
        os.truncate(append_only_file(data_folder), size_with_one_report)
    else:
        os.truncate(append_only_file(data_folder), size_with_one_report + 100)
        (data_folder / "appendonlydir/sizes.json").unlink()  # only a stop leaves it

    with store_on(data_folder, site_file) as (store, server), api_on(store) as api:
        server.start()  # Redis has mended the file by now
        status = api.get("/v1/status").json()
        assert status["reports"] == 1
        (warning,) = status["warnings"]
        assert "cut short" in warning
        assert caplog.messages.count(warning) == 2
        assert gauge(api, "data_losses") == 1

        (data_folder / "losses.txt").unlink()
        assert api.get("/v1/status").json()["warnings"] == []


def test_a_scrape_says_that_redis_is_down_while_it_hangs(site_file, tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "PING_WAIT_S", 0.6)
    with store_on(tmp_path / "data", site_file) as (store, server), api_on(store) as api:
        os.kill(server.pid, signal.SIGSTOP)
        with Api(api.base_url) as dashboards, ThreadPoolExecutor(50) as pool:
            try:
                # These take all the API's threads. They would fail if Redis's time-out were reached.
                waiting = [pool.submit(dashboards.get, "/readyz") for _ in range(50)]
                assert gauge(api, "redis_up") == 0
                assert gauge(api, "disk_full") == 0  # by now the API's copy of the keys is stale too
            finally:
                os.kill(server.pid, signal.SIGCONT)
            assert {request.result().status_code for request in waiting} == {200}
        monkeypatch.undo()
        assert gauge(api, "redis_up") == 1


def is_in_files(content, folder):
    try:
        return any(content in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    except FileNotFoundError:  # the files are being swapped
        return True


def erase_until_gone(erasure, content, folder):
    eventually(lambda: erasure.finish_requests(Event()) or not is_in_files(content, folder), 60)


def test_a_rewrite_that_found_no_room_is_tried_again(site_file, tmp_path, monkeypatch, caplog):
    with (
        store_on(tmp_path / "data", site_file) as (store, server),
        redis.Redis.from_url(server.url) as client,
    ):
        erasure = Operations(store).erasure
        deleted = report(1, "north", 0)
        accept(store, [deleted, *(report(n, "north", n) for n in range(2, 9))])
        erasure.delete_report(deleted.id)
        client.config_set("appendfsync", "everysec")  # so that only the rewrite's process fails
        limit_files(4000, server.pid)
        erasure.finish_requests(Event())
        limit_files(NO_LIMIT, server.pid)
        eventually(lambda: client.info("persistence")["aof_last_bgrewrite_status"] == "err")
        assert is_in_files(deleted.crops[0], tmp_path / "data")

        monkeypatch.setattr(disk, "RETRY_S", 0)
        erase_until_gone(erasure, deleted.crops[0], tmp_path / "data")
        assert "deleted data is still there" in caplog.text


@contextmanager
def redis_on_a_port(folder, *settings):
    folder.mkdir()
    port = free_port()
    command = [fetch_program("redis-server", PINNED_VERSION), "--dir", folder, "--port", str(port)]
    command += ["--bind", "127.0.0.1", "--appendonly", "yes", "--save", "", "--rdbcompression", "no"]
    command += ["--requirepass", "secret", "--masterauth", "secret", "--repl-diskless-sync-delay", "0"]
    with subprocess.Popen([*command, *settings], stdout=subprocess.PIPE) as server:
        try:
            assert any(b"Ready to accept" in line for line in server.stdout)
            yield port
        finally:
            server.kill()


def test_a_deleted_crop_leaves_a_replicas_files_too(site_file, tmp_path):
    deleted = report(1, "north", 0)
    with (
        redis_on_a_port(tmp_path / "master") as port,
        redis.Redis("127.0.0.1", port, password="secret") as master,
        closing(Store(f"redis://:secret@127.0.0.1:{port}", read_site(site_file))) as store,
    ):
        accept(store, [deleted])
        with redis_on_a_port(tmp_path / "replica", "--replicaof", "127.0.0.1", str(port)):
            eventually(lambda: master.set("anything", 1) and master.wait(1, 100))
            assert deleted.crops[0] in (tmp_path / "replica/dump.rdb").read_bytes()

            erasure = Operations(store).erasure
            erasure.delete_report(deleted.id)
            erase_until_gone(erasure, deleted.crops[0], tmp_path / "replica")


# What the command line and the kernels do on starting, with one small kernel in place of the real ones.
START_WITH_CACHES = """
import os
from resight.appearance.cascade.compiling import compiled
from resight_service.cli import main

@compiled
def double(number):
    return 2 * number

try:
    main()
finally:
    print(double(21), os.environ["MPLCONFIGDIR"])
"""


def test_caches_go_among_the_temporary_files_if_the_installation_and_home_are_read_only(tmp_path):
    # No folder can be made where a file is, even by root.
    (tmp_path / "home").touch()
    (tmp_path / "__pycache__").touch()
    (tmp_path / "installed.py").write_text(START_WITH_CACHES)
    environment = {
        name: value for name, value in ENVIRONMENT.items() if not re.match("XDG_|NUMBA_|MPL", name)
    }
    environment |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, tmp_path / "installed.py", "--version"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)

    cache = tmp_path / f"resight-cache-{os.getuid()}"
    assert result.stderr == ""
    assert result.stdout.endswith(f"42 {cache}/matplotlib\n")
    assert list(cache.glob("kernels/*/installed.double*.nbc"))


def test_a_temporary_cache_that_others_can_write_to_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    writable_cache_folder().chmod(0o777)
    with pytest.raises(PermissionError, match="not this user's alone"):
        writable_cache_folder()
