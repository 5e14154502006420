"""Real servers on loopback, which a test can stop and start again: SeaweedFS as an object store, and PostgreSQL."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.api.running import until
from tests.support import require

BUCKET = "worlds"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Server:
    """A command, and how to tell that it answers."""

    def __init__(self, command, log, answers=lambda: True, stop_signal=signal.SIGKILL, **options):
        self.command, self.log, self._answers, self._signal, self._options = command, log, answers, stop_signal, options

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(list(map(str, self.command)), stdout=log, stderr=log, **self._options)
        return self

    def wait(self):
        until(lambda: self.process.poll() is not None or self._answers())
        assert self.process.poll() is None, self.log.read_text()[-3000:]

    def start(self):
        self.launch().wait()

    def stop(self):
        self.process.send_signal(self._signal)
        self.process.wait(60)

    def __enter__(self):
        return self.launch()

    def __exit__(self, *_):
        self.stop()


@contextmanager
def object_store(folder, key="tests", secret="only-for-tests", health_check=None):
    """Its `environment` has the AWS_* variables that lead to it. It has one bucket, and answers only to its keys.

    `health_check` is a shell command for a container called `store`, which then has to make the bucket.
    """
    weed = shutil.which("weed") or shutil.which("weed", path="/opt/worldbake-seaweedfs/bin")
    require(weed, "needs SeaweedFS: see .ci/setup/service.sh")
    flags = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports, keys = dict(zip(flags, free_ports(8), strict=True)), {"accessKey": key, "secretKey": secret}
    identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [weed, "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=256"]
    command += [
        "-volume.max=100",
        "-master.raftHashicorp",
        "-master.electionTimeout=1s",
        "-master.heartbeatInterval=100ms",
    ]
    command += [f"-{flag}={port}" for flag, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    client = S3Store(
        BUCKET,
        endpoint=endpoint,
        access_key_id=keys["accessKey"],
        secret_access_key=keys["secretKey"],
        client_options={"allow_http": True, "timeout": "3s"},
        retry_config={"max_retries": 0},
    )

    def answers():
        filer = f"http://127.0.0.1:{ports['filer.port']}"
        if health_check:
            script = health_check.replace("http://store:8888", filer).replace("http://store:8333", endpoint)
            assert "//store" not in script, "it would leave loopback"
            if subprocess.run(["sh", "-c", script], capture_output=True, env={"PATH": os.environ["PATH"]}).returncode:
                return False
        else:
            httpx.post(f"{filer}/buckets/{BUCKET}/", trust_env=False)  # makes the bucket
        with suppress(BaseError, FileNotFoundError):
            return client.put("ready", bytes(4096)) and client.get("ready").bytes() == bytes(4096)

    with Server(command, folder / "weed.log", answers, cwd=folder) as server:
        server.client, server.environment = (
            client,
            {
                "AWS_ENDPOINT_URL": endpoint,
                "AWS_ACCESS_KEY_ID": keys["accessKey"],
                "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
                "AWS_REGION": "us-east-1",
            },
        )
        yield server


@contextmanager
def postgres(name, password):
    """What the postgres image does with a user's name and password. Its `url` leads to that user's database."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    require(programs, "needs Debian's PostgreSQL")
    (port,), programs = free_ports(1), programs[-1]
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "user": "postgres" if os.geteuid() == 0 else None}  # it refuses to run as root
        Path(folder, "password").write_text(password)
        if options["user"]:
            shutil.chown(folder, options["user"])
        initialise = [programs / "initdb", "-D", "db", "-U", name, "--pwfile", "password", "-A", "scram-sha-256"]
        subprocess.run([*initialise, "--no-sync", "-E", "UTF8"], check=True, capture_output=True, **options)
        address = f"postgresql://{name}:{password}@127.0.0.1:{port}"

        def query(statement, database=name):
            with psycopg.connect(f"{address}/{database}", autocommit=True) as connection:
                result = connection.execute(statement)
                return result.fetchall() if result.description else []

        def answers():
            with suppress(psycopg.OperationalError):
                return query("SELECT 1", "postgres")

        command = [programs / "postgres", "-D", "db", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"]
        with Server(command, Path(folder, "log"), answers, signal.SIGINT, **options) as server:
            server.wait()
            query(f"CREATE DATABASE {name}", "postgres")
            server.port, server.url, server.query = port, f"{address}/{name}", query
            yield server
