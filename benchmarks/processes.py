"""Running the product as a user does, and measuring it from outside.

A child's peak memory starts from its parent's, so callers import nothing large before they measure it.
"""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

# An installed package has its bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Run(NamedTuple):
    seconds: float
    megabytes: float
    lines: list[str]
    cpu_seconds: float = 0.0

    @property
    def stages(self) -> dict[str, float]:
        """The seconds of each stage, if it was a bake."""
        return {name: float(taken) for name, taken, *_ in map(str.split, self.lines[: self.lines.index("")])}


def option_parser(description: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def python(*arguments: object) -> Run:
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        lines = process.stdout.read().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Run(time.perf_counter() - start, megabytes, lines, usage.ru_utime + usage.ru_stime)


def worldbake(*arguments: object) -> Run:
    return python("-m", "worldbake", *arguments)


def bake(folder: Path, *settings: str, workers: int = 2) -> Run:
    return worldbake("bake", "island", "--out", folder, "--workers", workers, *(f"--set={text}" for text in settings))


def warm_up(scratch: Path) -> Path:
    """A small world. Baking it compiles the kernels that are not cached."""
    bake(scratch / "warm-up", "size=1100")
    return scratch / "warm-up"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 900
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.02)
    sys.exit("a server did not answer in time")


@contextmanager
def running(command: list[str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with (folder / "servers.log").open("a") as log, subprocess.Popen(command, cwd=folder, stderr=log) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def service(folder: Path, *arguments: str) -> Iterator[tuple[httpx.Client, int]]:
    """A client of `worldbake serve` in a folder, which may not answer yet; and the API's process."""
    port = free_port()
    with (
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as http,
        running([sys.executable, "-m", "worldbake", "serve", "--port", str(port), *arguments], folder) as process,
    ):
        yield http, process.pid
