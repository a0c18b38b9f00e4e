"""The Compose file's own commands and environment, run as plain processes. No image is built."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from resight_service.storage.binary import PINNED_VERSION, fetch_program
from tests.support.cameras import free_port
from tests.support.programs import promtool
from tests.support.running import Api, eventually, running
from tests.support.samples import submission

ROOT = Path(__file__).parents[2]
SECRETS = {"REDIS_PASSWORD": "letters0and0digits", "RESIGHT_ADMIN_KEY": "compose-key"}


def services(**environment):
    compose = [fetch_program("docker-compose", "5.5.1"), "--env-file", os.devnull, "--profile", "monitoring"]
    return subprocess.run(
        [*compose, "config", "--format", "json"], cwd=ROOT, env=environment, capture_output=True, text=True
    )


def test_the_compose_files_services_run_and_pass_their_health_checks(tmp_path):
    assert "REDIS_PASSWORD" in services(RESIGHT_ADMIN_KEY="a").stderr
    ports, text = {"6379": free_port(), "8000": free_port()}, services(**SECRETS).stdout
    for inside, here in {
        r'(?<=[:" ])(6379|8000)\b': lambda found: str(ports[found[0]]),
        "@redis:": "@127.0.0.1:",
        '"0.0.0.0"': '"127.0.0.1"',
        '"/site/': f'"{ROOT}/deploy/',
        '"/data"': f'"{tmp_path}"',
    }.items():
        text = re.sub(inside, here, text)
    own = json.loads(text)["services"]
    path = os.pathsep.join(
        [
            str(fetch_program("redis-server", PINNED_VERSION).parent),
            str(Path(sys.executable).parent),
            os.defpath,
        ]
    )

    def is_healthy(name):
        (form, *check), environment = (
            own[name]["healthcheck"]["test"],
            own[name]["environment"] | {"PATH": path},
        )
        return not subprocess.run(
            check, shell=form == "CMD-SHELL", env=environment, capture_output=True
        ).returncode

    with ExitStack() as stack:
        command = [*own["redis"]["command"], "--bind", "127.0.0.1"]
        stack.callback(
            stack.enter_context(subprocess.Popen(command, env={"PATH": path}, stdout=subprocess.DEVNULL)).kill
        )
        eventually(lambda: is_healthy("redis"))
        assert not is_healthy("matcher")
        roles = ("api", "ingest", "builder", "matcher")
        started = [
            stack.enter_context(running(*own[role]["command"], **own[role]["environment"])) for role in roles
        ]
        for role, process in zip(roles, started, strict=True):
            process.wait_for("[Rr]eady")
            eventually(lambda role=role: is_healthy(role))
            assert {json.loads(line)["role"] for line in process.output.splitlines()} == {role}
        api = stack.enter_context(Api(f"http://127.0.0.1:{ports['8000']}", SECRETS["RESIGHT_ADMIN_KEY"]))
        api.post("/v1/reports/batch", json={"items": [submission(1, "north", 0), submission(1, "south", 40)]})
        api.wait_until_idle()
        assert api.decisions()["south-1"]["matched_report"] == "north-1"
        eventually(
            lambda: len(re.findall(r"resight_handled_total{.*} 2.0", api.get("/v1/metrics").text)) == 2
        )
        metrics = api.get("/v1/metrics").text
    assert set(re.findall(r'resident_memory_bytes{.*role="(\w+)"', metrics)) == set(roles)
    alerted = set(re.findall(r"resight_\w+", (ROOT / "deploy/alerts.yml").read_text()))
    assert alerted <= set(re.findall(r"^resight_\w+", metrics, re.MULTILINE))
    assert "ports" not in own["matcher"] | own["redis"]


def test_the_image_is_made_of_files_that_exist_and_does_not_run_as_root():
    lines = (ROOT / "deploy/Dockerfile").read_text().splitlines()
    copied = {name for line in lines if re.match("COPY (?!--from)", line) for name in line.split()[1:-1]}
    assert copied == set(re.findall(r"!(.+)", (ROOT / ".dockerignore").read_text()))
    assert all((ROOT / name).exists() for name in copied)
    assert [line for line in lines if line.startswith("USER")] == ["USER 10001"]
    subprocess.run(
        [sys.executable, "-c", re.search(r'RUN python -c "(.*)"', "\n".join(lines))[1]], check=True
    )


def test_prometheus_accepts_its_settings_and_the_alerts_fire(tmp_path):
    promtool("check", "config", "--syntax-only", ROOT / "deploy/prometheus.yml")
    shutil.copy(ROOT / "deploy/alerts.yml", tmp_path)
    down = {
        "exp_labels": {"severity": "critical", "role": "matcher"},
        "exp_annotations": {"summary": "No matcher is running"},
    }
    case = {
        "interval": "1m",
        "input_series": [
            {"series": 'resight_processes{role="matcher"}', "values": "1 1 0 0 0 0"},
            {"series": 'resight_processes{role="ingest"}', "values": "0 0 0 0 0 0"},
        ],
        "alert_rule_test": [
            {"eval_time": "3m", "alertname": "RoleDown", "exp_alerts": []},
            {"eval_time": "5m", "alertname": "RoleDown", "exp_alerts": [down]},
        ],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": ["alerts.yml"], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.yml")
