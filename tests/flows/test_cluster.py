"""`--runner dask`, with a real scheduler and worker processes."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

from tests.support import SMALL, assert_same_world
from worldbake import bake, open_world
from worldbake_flows.cluster import on_cluster
from worldbake_pipeline.baking.planning import make_plan
from worldbake_pipeline.baking.runner import run_plan
from worldbake_pipeline.loading.recipes import load_recipe
from worldbake_pipeline.store.folder import writing


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def test_a_worker_killed_in_mid_bake_changes_no_bit(tmp_path):
    overrides = {"seed": 6, "size": [1301, 1100], "region_size": 256}
    expected, out, contact = (
        bake("island", tmp_path / "local", overrides=overrides),
        tmp_path / "world",
        tmp_path / "at.json",
    )
    with ExitStack() as stack:

        def start(*arguments, **options):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options))
            stack.callback(process.kill)
            return process

        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        log = stack.enter_context((tmp_path / "scheduler.log").open("w"))
        start("dask", "scheduler", *local, "--port", "0", "--scheduler-file", contact, stderr=log)
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
        doomed = start("dask", "worker", address, *local, *options)
        environment = os.environ | {"DASK_SCHEDULER_ADDRESS": address, "PREFECT_HOME": str(tmp_path)}
        settings = [f"--set={key}={value}" for key, value in overrides.items()]
        baking = start("worldbake", "bake", "island", *settings, "--out", out, "--runner", "dask", env=environment)

        wait_for(lambda: len(list(out.glob("regions/*.h5"))) >= 3 or baking.poll() is not None)
        doomed.kill()
        doomed.wait()
        assert len(list(out.glob("regions/*.h5"))) < 30 and baking.poll() is None
        for _ in range(2):
            start("dask", "worker", address, *local, *options)
        assert baking.wait(300) == 0
    assert_same_world(open_world(out), expected)


def test_a_local_cluster_gives_the_same_bits(island, tmp_path):
    plan = make_plan(load_recipe("island", SMALL), tmp_path)
    with writing(tmp_path), on_cluster(plan, 1) as (run, _):
        run_plan(plan, lambda tasks: (run(plan, task) for task in tasks), None)
    assert_same_world(open_world(tmp_path), island)
