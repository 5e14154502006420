"""docker-compose.yml, without Docker: the file is validated, and its commands run as plain processes on loopback."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
from ruamel.yaml import YAML

from tests.api.running import Service, descendants
from tests.servers import Server, free_ports
from tests.support import ROOT, require

SECRETS = {"WORLDBAKE_TOKEN": "token", "POSTGRES_PASSWORD": "first", "PREFECT_PASSWORD": "second"}


def compose_config(folder, **environment):
    require(shutil.which("docker-compose"), "needs docker-compose")
    (folder / "empty.env").touch()  # in place of a checkout's own .env
    command = ["docker-compose", "--env-file", folder / "empty.env", "--profile", "fleet", "config"]
    return subprocess.run(
        command, cwd=ROOT, env={"PATH": os.environ["PATH"]} | environment, capture_output=True, text=True
    )


class Container(Server):
    def stop(self):
        """Kill all its processes, as if its machine had failed."""
        for pid in (self.process.pid, *descendants(self.process.pid)) if self.process.poll() is None else ():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()


class Compose:
    def __init__(self, folder):
        result = compose_config(folder, **SECRETS)
        assert result.returncode == 0, result.stderr
        self.folder, self.services = folder, YAML().load(result.stdout)["services"]
        (self.prefect_port,), self.extra = free_ports(1), {}
        self.here = {"prefect:4200": f"127.0.0.1:{self.prefect_port}", "/etc/worldbake": str(ROOT / "config")}
        self.here["/home/worldbake"] = str(folder)

    def environment(self, name, data):
        """A service's environment variables, as if on a machine of its own."""
        given = {key: str(value) for key, value in self.services[name]["environment"].items()}
        for there, here in self.here.items():
            given = {key: value.replace(there, here) for key, value in given.items()}
        own = {"PREFECT_HOME": data / "prefect", "WORLDBAKE_DATA": data, "WORLDBAKE_COPIES": data / "copies"}
        return os.environ | given | {key: str(path) for key, path in own.items()} | self.extra

    def container(self, name, machine):
        """A service as a process. For an API, `client` is a `Service` that talks to it."""
        (data := self.folder / machine).mkdir(exist_ok=True)
        (port,), (program, *rest) = free_ports(1), self.services[name]["command"]
        words = {"0.0.0.0": "127.0.0.1", "4200": self.prefect_port, "8000": port, "/data": data}
        command = [Path(sys.executable).with_name(program), *(words.get(word, word) for word in rest)]
        container = Container(command, data / f"{name}.log", env=self.environment(name, data), cwd=data)
        container.data, container.client = data, Service(data, WORLDBAKE_TOKEN=SECRETS["WORLDBAKE_TOKEN"])
        container.client.http.base_url = httpx.URL(f"http://127.0.0.1:{port}")
        return container
