"""The service as real processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

TIMEOUT_SECONDS = 300


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=TIMEOUT_SECONDS, longest_pause=0.4):
    """The first true value of `condition()`. A server that does not answer yet counts as false.

    It asks less often as time passes, since each answer takes a server's time. A state that soon passes needs a
    shorter `longest_pause`.
    """
    start = time.monotonic()
    while (waited := time.monotonic() - start) < seconds:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(min(0.05 + waited / 8, longest_pause))
    raise AssertionError(f"not within {seconds} s")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def descendants(pid):
    """Each process under one, with its command line."""
    found = {}
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, path.read_text().split()):
                found |= {child: Path(f"/proc/{child}/cmdline").read_text(), **descendants(child)}
    return found


class Service:
    """`worldbake serve`, and a client of it."""

    def __init__(self, data, *arguments, **environment):
        self.data, self.log, port = data, data / "serve.log", free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.command = [sys.executable, "-m", "worldbake", "serve", "--data", data, "--port", str(port), *arguments]
        self.environment = os.environ | environment
        token = environment.get("WORLDBAKE_TOKEN")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False)

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, env=self.environment, stdout=log, stderr=log)
        until(lambda: self.process.poll() is not None or self.http.get("/healthz").is_success)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def child(self, module):
        return until(lambda: next((pid for pid, line in descendants(self.process.pid).items() if module in line), None))

    def job_process(self, job_id, attempt=1):
        def pids():
            lines = (line for line in self.log.read_text().splitlines() if "job running" in line and job_id in line)
            return [json.loads(line)["pid"] for line in lines][attempt - 1 :]

        return until(pids)[0]

    def kill_everything(self):
        for pid in (self.process.pid, *descendants(self.process.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()

    def submit(self, world, **overrides):
        response = self.http.post("/v1/bakes", json={"world": world, "recipe": "island", "set": overrides})
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, job_id):
        return self.http.get(f"/v1/jobs/{job_id}").json()

    def finished(self, job_id):
        return until(lambda: (job := self.job(job_id))["state"] not in ("queued", "running") and job)

    def mid_bake(self, job_id):
        """Wait until some regions are done, and most are not."""

        def regions():
            job = self.job(job_id)
            assert job["state"] in ("queued", "running"), job
            return any(stage["stage"] == "regions" and stage["done"] for stage in job["stages"])

        until(regions, longest_pause=0.05)
