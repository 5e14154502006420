"""Starts and restarts the API's children: a worker or only a dispatcher, and a Prefect server unless one is named."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from functools import partial

import filelock

from worldbake_flows.processes import children
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.base.errors import WorldbakeError

HEAD_START = 0.5  # seconds in which the API has the cores to itself, for its first tiles
STOP_SECONDS = 4
MAX_RESTART_DELAY = 30.0
# Events are most of Prefect's database, and only its UI reads them. Orphans are the artifacts and logs of deleted runs.
RETENTION_DEFAULTS = {
    "PREFECT_SERVER_EVENTS_RETENTION_PERIOD": "PT15M",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,orphans",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_LOOP_SECONDS": "300",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ORPHAN_CLEANUP_LOOP_SECONDS": "3600",
}

logger = logging.getLogger("worldbake.supervisor")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _embedded_environment(settings: ServiceSettings, port: int) -> dict[str, str]:
    """Prefect's API is open by default, to any local process and any web page. This one needs a password."""
    origin, password = f"http://127.0.0.1:{port}", os.environ.get("PREFECT_API_AUTH_STRING")
    password = password or f"worldbake:{secrets.token_urlsafe()}"
    return {
        "PREFECT_HOME": str(settings.state / "prefect"),
        "PREFECT_API_URL": f"{origin}/api",
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_UI_ENABLED": str(bool(settings.prefect_port)),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(settings.state / "prefect" / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_API_BLOCKS_REGISTER_ON_START": "false",
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}",
    }


class Supervisor:
    def __init__(self, settings: ServiceSettings, with_worker: bool) -> None:
        self._settings, self._environment, self._stopping = settings, dict(os.environ), threading.Event()
        self._threads: list[threading.Thread] = []
        self._lock = filelock.FileLock(settings.state / "prefect" / "server.lock", blocking=False, thread_local=False)
        if with_worker and not self._environment.get("PREFECT_API_URL"):
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise WorldbakeError(
                    f"{settings.data}: another `worldbake serve` runs this folder's jobs. Stop it, or pass --no-worker."
                ) from None
            port = settings.prefect_port or _free_port()
            self._environment = RETENTION_DEFAULTS | self._environment | _embedded_environment(settings, port)
            self._add_child("Prefect", "prefect_server", str(port))
        if self._environment.get("PREFECT_API_URL"):
            name = "worker" if with_worker else "dispatcher"
            self._add_child(name, name)

    def _add_child(self, name: str, module: str, *arguments: str) -> None:
        start = partial(children.start, f"{__package__}.{module}", self._settings, self._environment, *arguments)
        self._threads.append(threading.Thread(target=self._keep_alive, args=(name, start), daemon=True))

    def _keep_alive(self, name: str, start: Callable[[], children.Child]) -> None:
        delay = HEAD_START
        while not self._stopping.wait(delay):
            child, started = start(), time.monotonic()
            logger.info("%s started", name, extra={"facts": {"pid": child.pid}})
            while child.poll() is None and not self._stopping.wait(0.2):
                pass
            children.stop(child, STOP_SECONDS)
            if not self._stopping.is_set():
                delay = min(max(2 * delay, 1.0), MAX_RESTART_DELAY) if time.monotonic() - started < 60 else 1.0
                logger.error("%s ended with status %s, and restarts in %g s", name, child.returncode, delay)

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Returns when every child has ended."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._lock.release()
