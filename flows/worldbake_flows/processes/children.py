"""The service's child processes. Each ends when its parent does, even a parent that was killed."""

import gc
import importlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

import psutil

from worldbake_flows.settings import PREFIX, ServiceSettings, load_settings

Child = subprocess.Popen[bytes]
WATCH_SECONDS = 0.25


def start(module: str, settings: ServiceSettings, environment: Mapping[str, str], *arguments: str) -> Child:
    """Run `module.main(settings, *arguments)`. It has its own process group, so Ctrl-C reaches only the parent."""
    # -P: a user's own `flows` or `api` in the working folder must not be imported instead of ours.
    command = [sys.executable, "-P", "-c", f"import sys, {__name__}; {__name__}.run(*sys.argv[1:])"]
    return subprocess.Popen(
        [*command, str(os.getpid()), module, *arguments],
        stdin=subprocess.PIPE,
        env={**environment, f"{PREFIX}DATA": str(settings.data)},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def stop(child: Child, timeout: float) -> None:
    """Ask it to end, and kill it after `timeout` seconds. On Windows, closing its stdin is the request."""
    assert child.stdin
    child.stdin.close()
    if sys.platform != "win32":
        child.terminate()
    try:
        child.wait(timeout)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def _asked_to_stop() -> bool:
    """Whether stdin was closed. It peeks, since on Windows a blocking read stalls the loading of some DLLs."""
    if sys.platform == "win32":
        import _winapi

        try:
            _winapi.PeekNamedPipe(_winapi.GetStdHandle(_winapi.STD_INPUT_HANDLE))
        except BrokenPipeError:
            return True
    return False


def _exit_with_parent(pid: int) -> None:
    with suppress(psutil.Error):
        parent, asked = psutil.Process(pid), False
        while parent.is_running() and (sys.platform == "win32" or parent.status() != psutil.STATUS_ZOMBIE):
            if not asked and (asked := _asked_to_stop()):
                signal.raise_signal(signal.SIGTERM)
            time.sleep(WATCH_SECONDS)
    os._exit(1)


def run(parent: str, module: str, *arguments: str) -> None:
    threading.Thread(target=_exit_with_parent, args=(int(parent),), daemon=True).start()
    gc.disable()  # imports make little garbage, and collecting takes a sixth of their time
    main = importlib.import_module(module).main
    gc.freeze()
    gc.enable()
    main(load_settings(), *arguments)
