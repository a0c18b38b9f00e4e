"""A real S3 server on loopback: SeaweedFS."""

import json
import subprocess

import httpx

from resight_service.storage.binary import fetch_program
from tests.support.cameras import free_port
from tests.support.running import eventually

VERSION = "4.18"
BUCKET = "traffic"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "resight", "AWS_SECRET_ACCESS_KEY": "secret-for-tests"}
PARTS = ("master", "volume", "filer", "s3")


class SeaweedFS:
    """A server with one bucket, which needs CREDENTIALS. It keeps its data when it is killed."""

    name = "s3"

    def __init__(self, folder):
        ports = {f"{part}.{kind}": free_port() for part in PARTS for kind in ("port", "port.grpc")}
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self._filer = f"http://127.0.0.1:{ports['filer.port']}"
        self._folder = folder
        self._process = None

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
        self._command = [program, "server", *(f"-{name}={value}" for name, value in settings.items())]

    def __enter__(self):
        self.start()
        httpx.post(f"{self._filer}/buckets/{BUCKET}/", trust_env=False).raise_for_status()
        return self

    def __exit__(self, *exception):
        self.kill()

    def table(self, prefix="resight"):
        """Return a site file's table for this server."""
        return f'[storage]\nurl = "s3://{BUCKET}/{prefix}"\nendpoint = "{self.endpoint}"\n'

    def start(self):
        """Start the server, and wait until it answers."""
        self.restart_if_dead()
        eventually(lambda: self._answers() or self._process.poll() is not None)
        assert self._process.poll() is None, (self._folder / "weed.log").read_text()

    def restart_if_dead(self):
        if not self._process or self._process.poll() is not None:
            with (self._folder / "weed.log").open("a") as log:
                self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        try:
            return httpx.get(f"{self.endpoint}/status", trust_env=False).is_success
        except httpx.TransportError:
            return False
