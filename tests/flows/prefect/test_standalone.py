"""`--runner prefect`, against real Prefect servers."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from tests.support import SMALL, assert_same_world, restore_sigint, worldbake
from worldbake import open_world

pytestmark = pytest.mark.slow

# A bake whose first try at one region fails.
FLAKY_BAKE = """
import json, sys
from worldbake_pipeline.bake.stages import regions
from worldbake import bake

real, failures = regions.write_region, [OSError("the share went away")]

def flaky(plan, window, *rest):
    if window[:2] == (256, 0) and failures:
        raise failures.pop()
    return real(plan, window, *rest)

regions.write_region = flaky
bake("island", sys.argv[1], overrides=json.loads(sys.argv[2]), runner="prefect")
"""

# A bake whose second stage fails for good. Its server is killed, as one that is slow to stop would be.
FAILING_BAKE = """
import sys
from worldbake_flows.prefect.standalone import SubprocessASGIServer
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.bake.stages import rivers
from worldbake import bake

def refuse(plan, task):
    raise InputError("no rivers today")

def kill(server, stop=SubprocessASGIServer.stop):
    if server.server_process:
        server.server_process.kill()
    stop(server)

rivers.run, SubprocessASGIServer.stop = refuse, kill
bake("island", sys.argv[1], overrides={"size": 64}, runner="prefect")
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """PREFECT_HOME. The tests share it, since making its database takes most of a first start."""
    return tmp_path_factory.mktemp("home")


def last_tasks(home):
    """The state and the number of tries of each task in the latest flow run."""
    latest = "select id from flow_run order by created desc limit 1"
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        rows = database.execute(f"select name, state_type, run_count from task_run where flow_run_id = ({latest})")
        return {name: rest for name, *rest in rows}


def test_the_embedded_server_shows_tasks_retries_logs_and_a_summary(island, home, tmp_path):
    command = [sys.executable, "-c", FLAKY_BAKE, tmp_path / "world", json.dumps(SMALL)]
    subprocess.run(command, env=os.environ | {"PREFECT_HOME": str(home)}, check=True, timeout=600)
    assert_same_world(open_world(tmp_path / "world"), island)

    database, tasks = sqlite3.connect(home / "prefect.db"), last_tasks(home)
    regions = {f"region {x},{z}" for x in (0, 256, 512) for z in (0, 256)}
    assert (
        tasks.keys()
        == {"landscape", "rivers", "spawn", "environment", "earthworks", "spring_clearance", "settle", "publish"}
        | regions
    )
    assert tasks.pop("region 256,0") == ["COMPLETED", 2]
    assert all(outcome == ["COMPLETED", 1] for outcome in tasks.values())
    logs = "\n".join(message for (message,) in database.execute("select message from log"))
    assert "the share went away" in logs and "region 512,256: baked" in logs
    ((summary,),) = database.execute("select data from artifact where key = 'bake-summary'")
    assert "| regions | 6 | 0 |" in summary


def test_the_embedded_server_records_how_a_failed_bake_ended(home, tmp_path):
    # A recorder this slow still holds the last states when the bake ends.
    recorder = "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER"
    slow = {"PREFECT_HOME": str(home), f"{recorder}_FLUSH_INTERVAL": "8", f"{recorder}_BATCH_SIZE": "100"}
    command = [sys.executable, "-c", FAILING_BAKE, tmp_path / "world"]
    result = subprocess.run(command, env=os.environ | slow, capture_output=True, text=True, timeout=600)
    assert result.stderr.splitlines()[-1].endswith("InputError: no rivers today")
    assert last_tasks(home) == {"landscape": ["COMPLETED", 1], "rivers": ["FAILED", 1]}


def test_a_server_that_does_not_answer_is_named(tmp_path):
    with socket.socket() as unused:  # bound, so that nothing else can be there, but not listening
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        environment = os.environ | {"PREFECT_API_URL": f"http://{address}/api", "PREFECT_CLIENT_MAX_RETRIES": "0"}
        result = worldbake("bake", "--set", "size=64", "--out", tmp_path, "--runner", "prefect", env=environment)
    assert result.returncode == 1
    assert f"PREFECT_API_URL: the server at {address} cannot be used" in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
def test_ctrl_c_ends_a_dask_bake_whose_workers_it_has_ended_too(home, tmp_path):
    command = [sys.executable, "-m", "worldbake", "bake", "--set=region_size=256", "--runner=dask", "--out", tmp_path]
    options = {"env": os.environ | {"PREFECT_HOME": str(home)}, "process_group": 0, "preexec_fn": restore_sigint}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as run:
        try:
            while run.poll() is None and not any(tmp_path.glob("regions/*.h5")):
                time.sleep(0.1)
            os.killpg(run.pid, signal.SIGINT)
            errors = run.communicate(timeout=120)[1]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode == 130 and "Finished work is kept" in errors
