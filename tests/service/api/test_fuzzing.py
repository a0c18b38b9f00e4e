import subprocess
import sys
from pathlib import Path

from tests.support.running import KEY, accept, drain
from tests.support.samples import report

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_fault(api, store, warm, tmp_path):
    accept(store, [report(9, "north", 0), report(9, "south", 40, "south-17")])
    drain(store)
    warm.set()
    options = (
        f"--seed 1 --max-examples 12 --phases examples,fuzzing --checks {CHECKS} --generation-database none"
    )
    result = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            *("run", str(api.base_url.join("/openapi.json")), "--header", f"Authorization: Bearer {KEY}"),
            *("--exclude-operation-id", "revoke_key_v1_keys__id__delete"),  # it could revoke the key in use
            *("--suppress-health-check", "all", *options.split()),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env={"NO_COLOR": "1", "NO_PROXY": "*"},
    )
    assert result.returncode == 0, result.stdout[-6000:]
