"""Running the service: the API in this process, and the supervisor's children beside it."""

import gc
import logging
import os
import signal
import socket
import sys
from contextlib import suppress
from types import FrameType

import uvicorn
from fastapi import FastAPI

from worldbake_api.app import create_app
from worldbake_api.connections import HttpConnection
from worldbake_api.guard import is_loopback
from worldbake_flows.processes.logs import configure_logs
from worldbake_flows.processes.supervisor import Supervisor
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.base.errors import InputError, WorldbakeError

GRACE_SECONDS = 3  # for the requests in flight at a stop
# The kernel's limit on a socket's unsent bytes. With the usual megabytes, a slow reader would look stalled.
UNSENT_BYTES = 128 * 1024

logger = logging.getLogger("worldbake.api")


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                http=HttpConnection,
                ws="none",
                timeout_keep_alive=30,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=GRACE_SECONDS,
            )
        )
        self._app = app

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's own, this does not raise the signal again, which would leave the children behind."""
        self.should_exit = self._app.state.stopping = True


def _listen(settings: ServiceSettings) -> socket.socket:
    if not (settings.token or is_loopback(settings.host)):
        raise InputError(f"--host {settings.host}: other machines could reach this address, so set WORLDBAKE_TOKEN")
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise WorldbakeError(f"cannot listen on {settings.host}, port {settings.port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)
    return listener


def _raise_open_file_limit() -> None:
    """Each connection and each region in use is an open file, and the usual soft limit is 1024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536) if hard > 0 else 10_240), hard))


def serve(settings: ServiceSettings, with_worker: bool) -> None:
    """Serve until SIGTERM or SIGINT."""
    with _listen(settings) as listener:
        configure_logs(settings, process="api")
        _raise_open_file_limit()
        os.environ["PYTHONSAFEPATH"] = "1"  # tile workers must not import modules from the working folder
        server = _Server(create_app(settings, processes=True))
        gc.freeze()
        gc.enable()
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, server.handle_exit)
        supervisor = Supervisor(settings, with_worker)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        logger.info("serving", extra={"facts": {"url": url, "data": str(settings.data)}})
        try:
            supervisor.start()
            server.run([listener])
        finally:
            supervisor.stop()
        logger.info("stopped")
