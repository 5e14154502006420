import json
import subprocess
import sys

import pytest

SCRIPT = """
import logging, sys
import prefect.main
from worldbake_flows.processes.logs import configure_logs
from worldbake_flows.settings import load_settings
configure_logs(load_settings(), process="prefect")
for name in sys.argv[1:]:
    logging.getLogger(name).error("failed")
"""


@pytest.mark.slow
def test_the_loggers_that_prefect_sets_up_write_json_too(tmp_path):
    names = ["prefect.server", "prefect._internal", "uvicorn.error", "fastapi"]
    result = subprocess.run([sys.executable, "-c", SCRIPT, *names], cwd=tmp_path, capture_output=True, text=True)
    assert [json.loads(line)["logger"] for line in result.stderr.splitlines()] == names
