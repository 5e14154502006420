"""Which workers live. Each holds a lock, which dies with it, and touches a file whenever Prefect answers."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from worldbake_flows.settings import ServiceSettings

READY_SECONDS = 20


def _path(settings: ServiceSettings, worker: str, suffix: str) -> Path:
    return settings.state / "workers" / f"{worker}.{suffix}"


def _remove(settings: ServiceSettings, worker: str) -> None:
    for suffix in ("ready", "lock"):
        with suppress(OSError):
            _path(settings, worker, suffix).unlink()


def is_alive(settings: ServiceSettings, worker: str) -> bool:
    try:
        with filelock.FileLock(_path(settings, worker, "lock"), blocking=False):
            _remove(settings, worker)
    except filelock.Timeout:
        return True
    return False


@contextmanager
def present(settings: ServiceSettings) -> Iterator[str]:
    """Be a worker, with a new name."""
    worker = secrets.token_hex(6)
    with filelock.FileLock(_path(settings, worker, "lock")):
        try:
            yield worker
        finally:
            _remove(settings, worker)


def set_ready(settings: ServiceSettings, worker: str, ready: bool) -> None:
    if ready:
        _path(settings, worker, "ready").touch()
    else:
        _path(settings, worker, "ready").unlink(missing_ok=True)


def ready_workers(settings: ServiceSettings) -> int:
    count = 0
    for path in (settings.state / "workers").glob("*.ready"):
        with suppress(FileNotFoundError):
            count += is_alive(settings, path.stem) and time.time() - path.stat().st_mtime < READY_SECONDS
    return count
