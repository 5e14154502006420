"""The service's child processes. Each ends when its parent does, even a parent that was killed."""

import importlib
import io
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

from worldbake_flows.settings import ServiceSettings

Child = subprocess.Popen[bytes]

_lines = queue.SimpleQueue[str]()


def start(
    module: str, settings: ServiceSettings, *arguments: str, environment: Mapping[str, str] | None = None
) -> Child:
    """Run `module.main(settings, *arguments)`. Its session is its own, so Ctrl-C reaches only the parent."""
    # -P: a user's own `flows` or `api` in the working folder must not be imported instead of ours.
    command = [sys.executable, "-P", "-c", f"import sys, {__name__}; {__name__}.run(*sys.argv[1:])", module, *arguments]
    child = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, env=environment, start_new_session=True)
    tell(child, settings.model_dump_json(exclude={"token"}))
    return child


def tell(child: Child, line: str) -> None:
    assert child.stdin
    with suppress(BrokenPipeError):  # it has ended, which its parent will notice
        child.stdin.write(f"{line}\n".encode())


def hear() -> str:
    """In a child: wait for the next line from the parent."""
    return _lines.get()


def stop(child: Child, patience: float) -> None:
    """Ask it to end, and kill it after `patience` seconds."""
    if patience:
        child.terminate()
    try:
        child.wait(patience)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
    assert child.stdin
    child.stdin.close()


def _listen() -> None:
    """Unbuffered, since a thread that waits inside sys.stdin would keep the interpreter from ending."""
    with io.FileIO(0, closefd=False) as pipe:
        for line in pipe:
            _lines.put(line.decode().strip())
    os._exit(1)  # the parent's end of the pipe has closed


def run(module: str, *arguments: str) -> None:
    threading.Thread(target=_listen, daemon=True).start()
    importlib.import_module(module).main(ServiceSettings.model_validate_json(hear()), *arguments)
