"""The Compose file's own commands and environment, run as plain processes. No image is built."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest
import yaml

from resight_service.storage.binary import PINNED_VERSION, fetch_program
from tests.support.cameras import free_port
from tests.support.programs import promtool
from tests.support.running import Api, eventually, running
from tests.support.samples import submission

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SECRETS = {"REDIS_PASSWORD": "letters0and0digits", "RESIGHT_ADMIN_KEY": "compose-key"}
ROLES = ("api", "ingest", "builder", "matcher", "outputs")
COMPOSE_VERSION = "5.5.1"


def compose_config(folder=ROOT, **environment):
    """Have Compose check its file and print it as JSON, with these variables filled in."""
    program = fetch_program("docker-compose", COMPOSE_VERSION)
    command = [program, "--env-file", os.devnull, "--profile", "monitoring", "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def local_services(api_port, data_folder):
    """Return the Compose file's services, with this machine's ports, hosts and folders put in."""
    local_ports = {"6379": free_port(), "8000": api_port}
    text = compose_config(**SECRETS).stdout
    text = re.sub(r'(?<=[:" ])(6379|8000)\b', lambda port: str(local_ports[port[0]]), text)
    text = text.replace("@redis:", "@127.0.0.1:")
    text = text.replace('"0.0.0.0"', '"127.0.0.1"')
    text = text.replace('"/site/', f'"{ROOT}/deploy/')
    text = text.replace('"/data"', f'"{data_folder}"')
    text = text.replace('"/storage"', f'"{data_folder}/storage"')
    return json.loads(text)["services"]


def container_path():
    """Return a PATH with the programs that the containers have: Redis, Python and resight."""
    redis_folder = fetch_program("redis-server", PINNED_VERSION).parent
    python_folder = Path(sys.executable).parent
    return os.pathsep.join([str(redis_folder), str(python_folder), os.defpath])


def is_healthy(service):
    form, *command = service["healthcheck"]["test"]
    environment = service["environment"] | {"PATH": container_path()}
    result = subprocess.run(command, shell=form == "CMD-SHELL", env=environment, capture_output=True)
    return result.returncode == 0


@contextmanager
def running_redis(service):
    command = [*service["command"], "--bind", "127.0.0.1"]
    with subprocess.Popen(command, env={"PATH": container_path()}, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def test_the_compose_file_requires_a_redis_password():
    assert "REDIS_PASSWORD" in compose_config(RESIGHT_ADMIN_KEY="a").stderr


def test_compose_builds_the_image_once_and_passes_passwords_on_as_they_are(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    for name in ("cameras.env", "outputs.env", "storage.env"):
        (tmp_path / name).write_bytes(b"PASSWORD=pa$word ${x} #1\r\n")
    services = json.loads(compose_config(tmp_path, **SECRETS).stdout)["services"]
    assert [role for role in ROLES if "build" in services[role]] == ["api"]
    for role in ROLES:  # Compose prints each $ twice
        assert services[role]["environment"]["PASSWORD"] == "pa$$word $${x} #1"


def test_the_compose_files_services_run_and_pass_their_health_checks(tmp_path):
    api_port = free_port()
    services = local_services(api_port, tmp_path)
    assert "ports" not in services["matcher"]
    assert "ports" not in services["redis"]

    with ExitStack() as stack:
        stack.enter_context(running_redis(services["redis"]))
        eventually(lambda: is_healthy(services["redis"]))
        assert not is_healthy(services["matcher"])

        processes = {}
        for role in ROLES:
            service = services[role]
            processes[role] = stack.enter_context(running(*service["command"], **service["environment"]))
        for role, process in processes.items():
            process.wait_for("[Rr]eady")
            eventually(partial(is_healthy, services[role]))
            assert {json.loads(line)["role"] for line in process.output.splitlines()} == {role}

        api = stack.enter_context(Api(f"http://127.0.0.1:{api_port}", SECRETS["RESIGHT_ADMIN_KEY"]))
        api.post("/v1/reports/batch", json={"items": [submission(1, "north", 0), submission(1, "south", 40)]})
        api.wait_until_idle()
        assert api.decisions()["south-1"]["matched_report"] == "north-1"

        def builder_and_matcher_have_counted_both_reports():
            return len(re.findall(r"resight_handled_total{.*} 2.0", api.get("/v1/metrics").text)) == 2

        eventually(builder_and_matcher_have_counted_both_reports)
        eventually(lambda: api.get("/v1/status").json()["storage"]["state"] == "ok")
        metrics = api.get("/v1/metrics").text

    assert set(re.findall(r'resident_memory_bytes{.*role="(\w+)"', metrics)) == set(ROLES)
    metrics_in_alerts = set(re.findall(r"resight_\w+", (ROOT / "deploy/alerts.yml").read_text()))
    published_metrics = set(re.findall(r"^# TYPE (resight_\w+)", metrics, re.MULTILINE))
    assert metrics_in_alerts <= published_metrics


def files_copied_into_the_image(dockerfile):
    names = set()
    for arguments in re.findall(r"^COPY (?!--from)(.+)", dockerfile, re.MULTILINE):
        *sources, _destination = arguments.split()
        names.update(sources)
    return names


def test_the_image_is_made_of_files_that_exist_and_does_not_run_as_root():
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    copied = files_copied_into_the_image(dockerfile)
    not_ignored = set(re.findall(r"!(.+)", (ROOT / ".dockerignore").read_text()))
    assert copied == not_ignored
    assert all((ROOT / name).exists() for name in copied)
    assert re.findall(r"^USER.*", dockerfile, re.MULTILINE) == ["USER 10001"]
    warm_up_code = re.search(r'RUN python -c "(.*)"', dockerfile)[1]
    subprocess.run([sys.executable, "-c", warm_up_code], check=True)


def test_the_image_has_the_files_that_building_the_package_reads():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    copied = files_copied_into_the_image((ROOT / "deploy/Dockerfile").read_text())
    assert {project["readme"], *project["license-files"]} <= copied


def failures_case():
    """Return a rule test in which one matcher of two keeps crashing, and a builder starts again only once."""
    started = 'resight_process_start_time_seconds{{role="{}",process="{}"}}'
    values_by_series = {
        started.format("matcher", "steady"): "-9000x30",
        started.format("matcher", "crashing"): " ".join(f"{180 * n} _ _" for n in range(10)),
        started.format("builder", "once"): "-9000x3 240x26",
        'resight_processes{role="api"}': "2x9 1x20",
        "resight_redis_up": "1 0x9 0x9",
        "resight_disk_full": "0 0x9 1x9",
    }
    expectations = [
        ("12m", "RoleCrashing", "critical", {"role": "matcher"}, "One matcher or more keeps starting again"),
        ("21m", "ProcessMissing", "warning", {"role": "api"}, "Fewer api processes are running than before"),
        ("5m", "RedisDown", "critical", {}, "Redis does not answer, so reports are refused"),
        ("15m", "DiskFull", "critical", {}, "The disk is full or broken, so reports are refused"),
    ]
    checks = [{"eval_time": "15m", "alertname": "RedisDown", "exp_alerts": []}]
    for time, name, severity, labels, summary in expectations:
        alert = {"exp_labels": {"severity": severity} | labels, "exp_annotations": {"summary": summary}}
        checks.append({"eval_time": time, "alertname": name, "exp_alerts": [alert]})
    series = [{"series": name, "values": values} for name, values in values_by_series.items()]
    return {"interval": "1m", "input_series": series, "alert_rule_test": checks}


def test_prometheus_accepts_its_settings_and_the_alerts_fire(tmp_path):
    promtool("check", "config", "--syntax-only", ROOT / "deploy/prometheus.yml")
    shutil.copy(ROOT / "deploy/alerts.yml", tmp_path)
    matcher_down_alert = {
        "exp_labels": {"severity": "critical", "role": "matcher"},
        "exp_annotations": {"summary": "No matcher is running"},
    }
    link_slow_alert = {
        "exp_labels": {"severity": "warning", "from": "north", "to": "south", "condition": "slow"},
        "exp_annotations": {"summary": "Traffic from north to south is slow"},
    }
    output_down_alert = {
        "exp_labels": {"severity": "warning", "output": "dead"},
        "exp_annotations": {"summary": "Output dead is not delivering: see /v1/status"},
    }
    output_behind_alert = {
        "exp_labels": {"severity": "warning", "output": "slow"},
        "exp_annotations": {"summary": "The receiver of output slow is slower than the events"},
    }
    clock_alert = {
        "exp_labels": {"severity": "warning", "camera": "south"},
        "exp_annotations": {
            "summary": "The clock of camera south is off by -3600 s, so its reports do not count"
        },
    }
    link_condition = 'resight_link_condition{{from="north",to="south",condition="{}"}}'
    case = {
        "interval": "1m",
        "input_series": [
            {"series": 'resight_processes{role="matcher"}', "values": "1 1 0 0 0 0"},
            {"series": 'resight_processes{role="ingest"}', "values": "0 0 0 0 0 0"},
            {"series": link_condition.format("slow"), "values": "0 1x7 0"},
            {"series": link_condition.format("normal"), "values": "1 0x7 1x9"},
            {"series": 'resight_camera_clock_error_seconds{camera="south"}', "values": "0 -3600 -3600 0"},
            {"series": 'resight_output_down{output="dead"}', "values": "1x20"},
            {"series": 'resight_output_down{output="slow"}', "values": "0x20"},
            {"series": 'resight_output_waiting_events{output="dead"}', "values": "20000x20"},
            {"series": 'resight_output_waiting_events{output="slow"}', "values": "20000x20"},
        ],
        "alert_rule_test": [
            {"eval_time": "3m", "alertname": "RoleDown", "exp_alerts": []},
            {"eval_time": "5m", "alertname": "RoleDown", "exp_alerts": [matcher_down_alert]},
            {"eval_time": "5m", "alertname": "LinkSlow", "exp_alerts": []},
            {"eval_time": "7m", "alertname": "LinkSlow", "exp_alerts": [link_slow_alert]},
            {"eval_time": "16m", "alertname": "LinkSlow", "exp_alerts": []},
            {"eval_time": "2m", "alertname": "CameraClockWrong", "exp_alerts": [clock_alert]},
            {"eval_time": "3m", "alertname": "CameraClockWrong", "exp_alerts": []},
            {"eval_time": "6m", "alertname": "OutputDown", "exp_alerts": [output_down_alert]},
            {"eval_time": "16m", "alertname": "OutputBehind", "exp_alerts": [output_behind_alert]},
        ],
    }
    rule_tests = {"rule_files": ["alerts.yml"], "tests": [case, failures_case()]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(rule_tests))
    promtool("test", "rules", tmp_path / "test.yml")
