"""Operating a site: killed processes, reloading, backups, and a Redis with a password and TLS."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from resight.common.errors import InputError
from resight.site import read_site
from resight_service.operations.reloading import Reloading, reload_site
from resight_service.storage import Store
from resight_service.storage.binary import PINNED_VERSION, fetch_program
from resight_service.storage.processes import SiteFile
from resight_service.storage.restore import restore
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

pytestmark = pytest.mark.slow


@pytest.mark.thorough
def test_no_report_is_lost_or_decided_otherwise_when_each_kind_of_process_is_killed_on_a_cluster():
    script = Path(__file__).parents[3] / "benchmarks/faults.py"
    command = [sys.executable, script, "--reports", "240", "--kills", "6", "--masters", "3"]
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "6 kills: 0 lost, 0 not decided once, 0 matched twice, 0 unlike the calm run" in result.stdout


def camera_state(api, camera_id):
    cameras = api.get("/v1/cameras").json()["items"]
    return next(camera["state"] for camera in cameras if camera["id"] == camera_id)


def stream_table(camera_id, host):
    return f'[[cameras]]\nid = "{camera_id}"\nsource = "http://a:b@{host}/road"\n'


def test_a_reload_changes_what_the_file_changes_and_a_bad_file_nothing(site_file, tmp_path):
    reload = ("reload", "--config", site_file, "--data-dir", tmp_path / "data")
    original = site_file.read_text()
    with mjpeg_camera("a:b") as host, serving(site_file, tmp_path / "data") as service, service.api() as api:
        site_file.write_text(original + stream_table("steady", host))
        resight(*reload)
        eventually(lambda: camera_state(api, "steady") == "online")

        with api.events("topic=camera") as socket:
            site_file.write_text(original.replace('to = "south"', 'to = "suoth"'))
            assert "did you mean 'south'" in refusal(*reload)

            longer_link_to_east = original.replace("80]", "200]").replace("south", "east")
            site_file.write_text(
                longer_link_to_east + stream_table("steady", host) + stream_table("new", host)
            )
            assert "4 cameras and 1 links are in effect, in 4 processes" in resight(*reload).stdout
            trip = [submission(1, "north", 0), submission(1, "south", 150) | {"camera": "east"}]
            api.post("/v1/reports/batch", json={"items": trip})
            assert api.post("/v1/reports", json=submission(2, "south", 0)).status_code == 422

            # Only the new camera changes state.
            while True:
                event = receive(socket)
                assert event["subject"] == "new"
                if event["data"]["state"] == "online":
                    break
            assert camera_state(api, "steady") == "online"

        eventually(lambda: api.get("/v1/reports/south-1").json()["decision"]["matched_report"] == "north-1")
        assert service.output.count("Camera 'steady' is") == 1


def test_a_role_that_starts_with_a_replaced_file_joins_the_site_in_effect(site_file, redis_url, store):
    original = site_file.read_text()
    options = ("--config", site_file, "--redis-url", redis_url)
    assert "no service is running" in refusal("reload", *options)
    with running("ingest", "--stay", *options) as ingest:
        ingest.wait_for("is ready")
        site_file.write_text(original + '[[cameras]]\nid = "east"')
        resight("reload", *options)

    site_file.write_text(original)
    with running("api", "--port", 0, *options) as service, service.api() as api:
        assert len(api.get("/v1/cameras").json()["items"]) == 3
        assert "has been replaced" in service.output


def read_models(store):
    return store.links.link_versions()


def reload_with_role_running(store, site_file, role):
    """Reload the site while the role keeps checking for a new one, and return what `reload_site` does."""
    with ThreadPoolExecutor() as pool:
        reloading = pool.submit(reload_site, store, site_file)
        eventually(lambda: role.current() and reloading.done())
    return reloading.result()


def test_a_role_that_cannot_read_the_site_in_effect_keeps_the_old_one_or_does_not_start(
    store, site_file, model
):
    original, _ = SiteFile.read(site_file)
    store.processes.publish(original)
    role = Reloading(store, "api", read_models)
    role.current()

    model_file = site_file.with_name("link.npz")
    model.save(model_file)
    site_file.write_text(site_file.read_text() + 'model = "link.npz"')
    changed, _ = SiteFile.read(site_file)
    model_file.unlink()
    with pytest.raises(InputError, match="the file before is back: cannot read the model"):
        reload_with_role_running(store, changed, role)
    role.current()

    store.processes.publish(changed)
    with pytest.raises(InputError, match="in effect cannot be used"):
        Reloading(store, "matcher", read_models)

    model.save(model_file)
    assert reload_with_role_running(store, changed, role) == 1
    assert role.store.site.links[0].model == model_file


def lasting_answers(api):
    """Return the answers that a restore must reproduce, without the parts that change anyway."""
    paths = ("/v1/reports", "/v1/links", "/v1/keys", "/v1/evidence/south-1")
    return [unsigned(api.get(path).json()) | {"last_event_id": None} for path in paths]


def test_a_backup_of_a_running_service_is_restored_whole(site_file, tmp_path):
    backup = tmp_path / "backup.rdb"
    with serving(site_file, tmp_path / "data") as service, service.api() as api:
        reports = [submission(1, "north", 0), submission(2, "north", 5), submission(1, "south", 40)]
        api.post("/v1/reports/batch", json={"items": reports})
        api.wait_until_idle()
        resight("backup", "--config", site_file, "--data-dir", tmp_path / "data", "--out", backup)
        answers_before = lasting_answers(api)
    assert backup.stat().st_mode & 0o077 == 0  # only its owner has access
    assert not list((tmp_path / "data").glob("*.rdb"))  # a copy there would outlast deletions

    with pytest.raises(InputError, match="not empty"):
        restore(backup, tmp_path / "data")
    truncated = tmp_path / "truncated.rdb"
    truncated.write_bytes(backup.read_bytes()[:-2000])
    with pytest.raises(InputError, match="damaged"):
        restore(truncated, tmp_path / "new")

    resight("restore", backup, "--data-dir", tmp_path / "new")
    with serving(site_file, tmp_path / "new") as service, service.api() as api:
        assert lasting_answers(api) == answers_before
        api.post("/v1/reports", json=submission(2, "south", 50))
        api.wait_until_idle()
        assert api.decisions()["south-2"]["matched_report"] == "north-2"

        # The backup ends with event 3. A client that was behind it gets that event, and then a gap.
        with api.events("after=2") as socket:
            receive(socket)
            assert receive(socket)["type"] == "resight.stream.gap"
            assert receive(socket)["subject"] == "south-2"
        # A client that was ahead of the backup gets the gap at once.
        with api.events("after=4") as socket:
            assert receive(socket)["type"] == "resight.stream.gap"
            assert receive(socket)["subject"] == "south-2"


def make_certificate(folder):
    """Write a self-signed certificate for 127.0.0.1 and its key, and return their paths."""
    certificate = folder / "redis.crt"
    key = folder / "redis.key"
    openssl = fetch_program("redis-server", PINNED_VERSION).with_name("openssl")  # Redis depends on it
    command = [openssl, "req", "-x509", "-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    command += ["-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


@contextmanager
def tls_redis(folder, password):
    """Run a Redis that takes only TLS and this password, and yield its port and its certificate's path."""
    certificate, key = make_certificate(folder)
    port = free_port()
    command = [fetch_program("redis-server", PINNED_VERSION), "--dir", folder, "--requirepass", password]
    command += ["--bind", "127.0.0.1", "--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no"]
    command += ["--tls-cert-file", certificate, "--tls-key-file", key]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert any(b"Ready to accept" in line for line in server.stdout)
            yield port, certificate
        finally:
            server.kill()


def test_redis_with_a_password_and_tls(site_file, tmp_path):
    site = read_site(site_file)
    with tls_redis(tmp_path, password="p@ss#word") as (port, certificate):
        url_without_certificate = f"rediss://:p%40ss%23word@127.0.0.1:{port}"
        url = f"{url_without_certificate}?ssl_ca_certs={certificate}"
        with closing(Store(url, site)) as store:
            accept(store, [report(1, "north", 0), report(1, "south", 40)])
            drain(store)
            assert store.reports.totals() == (2, 1)

        url_with_wrong_password = url.replace("p%40", "secret")
        for bad_url, cause in (
            (url_with_wrong_password, "password"),
            (url_without_certificate, "certificate"),
        ):
            with pytest.raises(InputError, match=cause) as raised:
                Store(bad_url, site)
            assert "word@" not in str(raised.value)
