import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.running import Service

pytestmark = pytest.mark.slow


def test_schemathesis_finds_no_server_error(data, tmp_path):
    """No worker runs, since the bakes that it submits may be large. Deletions come last, so the rest has a world."""
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.world" = "island"\n"query.wait" = 0\n')
    command = [Path(sys.executable).with_name("schemathesis"), "run", "--checks", "not_a_server_error", "--seed", "1"]
    command += ["--phases", "examples,coverage,fuzzing", "--max-examples", os.environ.get("FUZZ_EXAMPLES", "10")]
    command += ["--suppress-health-check", "all", "--exclude-path-regex", "events$|^/readyz"]
    command += ["--request-timeout", "60"]  # the first schedule takes longer than the default 10 s on a busy machine
    with Service(data, "--no-worker", WORLDBAKE_MAX_CELLS=str(512**2)) as service:
        document = service.http.get("/openapi.json").json()
        # The coverage phase would try each of a recipe's keys on each route: many thousands of requests.
        document["components"]["schemas"]["Recipe"] = {"type": "object"}
        (tmp_path / "openapi.json").write_text(json.dumps(document))
        for part in ("--exclude-method", "--include-method"):
            arguments = [*command, part, "DELETE", "--url", service.url, "openapi.json"]
            result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=1500)
            assert result.returncode == 0, result.stdout[-6000:]
    assert '"status": 202' in service.log.read_text() and '"status": 5' not in service.log.read_text()
