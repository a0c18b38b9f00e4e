"""A real S3 server on loopback, for the benchmarks and the tests: SeaweedFS."""

import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import httpx

from resight_service.storage.binary import fetch_program

VERSION = "4.18"
BUCKET = "traffic"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "resight", "AWS_SECRET_ACCESS_KEY": "secret-for-tests"}
PORTS = [f"{part}.{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("port", "port.grpc")]
START_WITHIN_S = 180


class SeaweedFS:
    """A server with one bucket, which needs CREDENTIALS. It keeps its data when it is killed."""

    name = "s3"

    def __init__(self, folder: Path, free_ports: Sequence[int]) -> None:
        """It needs a free port for each of `PORTS`."""
        ports = dict(zip(PORTS, free_ports, strict=True))
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self._filer = f"http://127.0.0.1:{ports['filer.port']}"
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None

        login = {
            "accessKey": CREDENTIALS["AWS_ACCESS_KEY_ID"],
            "secretKey": CREDENTIALS["AWS_SECRET_ACCESS_KEY"],
        }
        identity = {"name": "resight", "credentials": [login], "actions": ["Admin", "Read", "List", "Write"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        settings = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "master.peers": "none",  # so that it waits for no election
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1000,
            "volume.max": 30,
            "volume.preStopSeconds": 0,
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
        }
        program = fetch_program("seaweedfs", VERSION).with_name("weed")
        self._command = [str(program), "server", *(f"-{name}={value}" for name, value in settings.items())]

    def __enter__(self) -> Self:
        self.start()
        httpx.post(f"{self._filer}/buckets/{BUCKET}/", trust_env=False).raise_for_status()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def table(self, prefix: str = "resight") -> str:
        """Return a site file's table for this server."""
        return f'[storage]\nurl = "s3://{BUCKET}/{prefix}"\nendpoint = "{self.endpoint}"\n'

    def start(self) -> None:
        """Start the server, and wait until it answers."""
        self.restart_if_dead()
        deadline_s = time.monotonic() + START_WITHIN_S
        while not self._answers():
            if time.monotonic() > deadline_s:
                self.kill()
                raise TimeoutError((self._folder / "weed.log").read_text())
            time.sleep(0.1)

    def restart_if_dead(self) -> None:
        if not self._process or self._process.poll() is not None:
            with (self._folder / "weed.log").open("a") as log:
                self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _answers(self) -> bool:
        try:
            return httpx.get(f"{self.endpoint}/status", trust_env=False).is_success
        except httpx.TransportError:
            return False
