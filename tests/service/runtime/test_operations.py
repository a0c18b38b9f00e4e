"""Reloading, backups, a guarded Redis, and killed processes."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from resight.common.errors import InputError
from resight.site import read_site
from resight_service.operations.reloading import Reloading, reload_site
from resight_service.storage import Store
from resight_service.storage.backup import restore
from resight_service.storage.binary import PINNED_VERSION, fetch_program
from resight_service.storage.processes import SiteFile
from tests.support.cameras import free_port, mjpeg_camera
from tests.support.running import (
    ENVIRONMENT,
    accept,
    drain,
    eventually,
    receive,
    refusal,
    resight,
    running,
    serving,
    unsigned,
)
from tests.support.samples import report, submission


def test_no_report_is_lost_or_decided_otherwise_when_processes_are_killed_on_one_redis_or_a_cluster():
    run = Path(__file__).parents[3] / "benchmarks/faults.py"
    result = subprocess.run(
        [sys.executable, run, "--reports", "240", "--kills", "4"],
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("0 lost, 0 not decided once, 0 matched twice, 0 unlike the calm run") == 2


def test_a_reload_changes_what_the_file_changes_and_a_bad_file_nothing(site_file, tmp_path):
    reload, plain = ("reload", "--config", site_file, "--data-dir", tmp_path / "data"), site_file.read_text()

    def states():
        return {one["id"]: one["state"] for one in api.get("/v1/cameras").json()["items"]}

    def stream(camera):
        return f'[[cameras]]\nid = "{camera}"\nsource = "http://a:b@{host}/road"\n'

    with mjpeg_camera("a:b") as host, serving(site_file, tmp_path / "data") as service, service.api() as api:
        site_file.write_text(plain + stream("steady"))
        resight(*reload)
        eventually(lambda: states()["steady"] == "online")
        with api.events("topic=camera") as socket:
            site_file.write_text(plain.replace('to = "south"', 'to = "suoth"'))
            assert "did you mean 'south'" in refusal(*reload)
            site_file.write_text(
                plain.replace("80]", "200]").replace("south", "east") + stream("steady") + stream("new")
            )
            assert "4 cameras and 1 links are in effect, in 4 processes" in resight(*reload).stdout
            trip = [submission(1, "north", 0), submission(1, "south", 150) | {"camera": "east"}]
            api.post("/v1/reports/batch", json={"items": trip})
            assert api.post("/v1/reports", json=submission(2, "south", 0)).status_code == 422
            while (event := receive(socket))["data"]["state"] != "online":
                assert event["subject"] == "new"
            assert (event["subject"], states()["steady"]) == ("new", "online")
        eventually(lambda: api.get("/v1/reports/south-1").json()["decision"]["matched_report"] == "north-1")
        assert service.output.count("Camera 'steady' is") == 1


def test_a_role_that_starts_with_a_replaced_file_joins_the_site_in_effect(site_file, redis_url, store):
    old, options = site_file.read_text(), ("--config", site_file, "--redis-url", redis_url)
    assert "no service is running" in refusal("reload", *options)
    with running("ingest", "--stay", *options) as ingest:
        ingest.wait_for("is ready")
        site_file.write_text(old + '[[cameras]]\nid = "east"')
        resight("reload", *options)
    site_file.write_text(old)
    with running("api", "--port", 0, *options) as service, service.api() as api:
        assert len(api.get("/v1/cameras").json()["items"]) == 3
        assert "has been replaced" in service.output


def test_a_role_that_cannot_read_the_site_in_effect_keeps_the_old_one_or_does_not_start(
    store, site_file, model
):
    store.processes.publish(SiteFile.read(site_file)[0])
    role, own = (
        Reloading(store, "api", lambda store: store.links.link_versions()),
        site_file.with_name("own.npz"),
    )
    role.current()
    site_file.write_text(site_file.read_text() + 'model = "own.npz"')
    model.save(own)
    changed, _ = SiteFile.read(site_file)
    own.unlink()
    with ThreadPoolExecutor() as pool:
        reloading = pool.submit(reload_site, store, changed)
        eventually(lambda: role.current() and reloading.done())
        assert "the file before is back: cannot read the model" in str(reloading.exception())
        role.current()
        store.processes.publish(changed)
        with pytest.raises(InputError, match="in effect cannot be used"):
            Reloading(store, "matcher", lambda store: store.links.link_versions())
        model.save(own)
        reloading = pool.submit(reload_site, store, changed)
        eventually(lambda: role.current() and reloading.done())
    assert (reloading.result(), role.store.site.links[0].model) == (1, own)


def test_a_backup_of_a_running_service_is_restored_whole(site_file, tmp_path):
    saved, paths = tmp_path / "saved.rdb", ("/v1/reports", "/v1/links", "/v1/keys", "/v1/evidence/south-1")

    def read(api):
        return [unsigned(api.get(path).json()) | {"last_event_id": None} for path in paths]

    with serving(site_file, tmp_path / "data") as service, service.api() as api:
        reports = [submission(1, "north", 0), submission(2, "north", 5), submission(1, "south", 40)]
        api.post("/v1/reports/batch", json={"items": reports})
        api.wait_until_idle()
        resight("backup", "--config", site_file, "--data-dir", tmp_path / "data", "--out", saved)
        before = read(api)
    assert saved.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="not empty"):
        restore(saved, tmp_path / "data")
    (cut := tmp_path / "cut.rdb").write_bytes(saved.read_bytes()[:-2000])
    with pytest.raises(InputError, match="damaged"):
        restore(cut, tmp_path / "new")
    resight("restore", saved, "--data-dir", tmp_path / "new")
    with serving(site_file, tmp_path / "new") as service, service.api() as api:
        assert read(api) == before
        api.post("/v1/reports", json=submission(2, "south", 50))
        api.wait_until_idle()
        assert api.decisions()["south-2"]["matched_report"] == "north-2"
        for after, before_gap in ((2, 1), (4, 0)):  # the second was ahead of the backup
            with api.events(f"after={after}") as socket:
                *_, gap, new = (receive(socket) for _ in range(before_gap + 2))
            assert (gap["type"], new["subject"]) == ("resight.stream.gap", "south-2")


def test_redis_with_a_password_and_tls(site_file, tmp_path):
    certificate, key, port = tmp_path / "redis.crt", tmp_path / "redis.key", free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=redis"
    named = ("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    subprocess.run(["openssl", *request.split(), *named], check=True, capture_output=True)
    settings = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no --requirepass p@ss#word"
    files = ("--tls-cert-file", certificate, "--tls-key-file", key, "--dir", tmp_path)
    command = [fetch_program("redis-server", PINNED_VERSION), *settings.split(), *files]
    url, site = f"rediss://:p%40ss%23word@127.0.0.1:{port}?ssl_ca_certs={certificate}", read_site(site_file)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            next(line for line in server.stdout if b"Ready to accept" in line)
            with closing(Store(url, site)) as store:
                accept(store, [report(1, "north", 0), report(1, "south", 40)])
                drain(store)
                assert store.reports.totals() == (2, 1)
            for wrong, cause in (
                (url.replace("p%40", "secret"), "password"),
                (url.partition("?")[0], "certificate"),
            ):
                with pytest.raises(InputError, match=cause) as raised:
                    Store(wrong, site)
                assert "word@" not in str(raised.value)
        finally:
            server.kill()
