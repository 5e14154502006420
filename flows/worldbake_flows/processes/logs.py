"""One format for the logs of all the service's processes: JSON lines, or plain ones on a terminal."""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.base.errors import WorldbakeError

# The loggers to which Prefect gives a handler and a format of their own.
OWN_HANDLERS = ("prefect._internal", "uvicorn", "uvicorn.error", "fastapi")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, facts: dict[str, Any]) -> None:
        super().__init__()
        self._as_json, self.facts = as_json, facts

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        facts, trace = self.facts | getattr(record, "facts", {}), ""
        if record.exc_info and not isinstance(record.exc_info[1], WorldbakeError):
            trace = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(line | facts | ({"exception": trace} if trace else {}), default=str)
        pairs = "".join(f" {name}={value!r}" for name, value in facts.items())
        return f"{time} {line['level']:<7} {line['message']}{pairs}\n{trace}".rstrip()


def _should_log(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith(("Finished in state Completed", "View at "))


def configure_logs(settings: ServiceSettings, **facts: Any) -> None:
    """`facts` go on every line. Prefect replaces the handlers as it is imported, so call this after that."""
    handler = logging.StreamHandler()
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    handler.setFormatter(_Formatter(as_json, facts))
    handler.addFilter(_should_log)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for logger in map(logging.getLogger, OWN_HANDLERS):
        logger.handlers, logger.propagate = [], True
    logging.captureWarnings(True)
    logging.getLogger("worldbake").setLevel(logging.INFO)


@contextmanager
def preserve_log_handlers() -> Iterator[None]:
    """Wraps a late import of Prefect, which replaces the handlers of the whole process."""
    loggers = map(logging.getLogger, ("", *OWN_HANDLERS))
    kept = [(logger, logger.handlers[:], logger.level, logger.propagate) for logger in loggers]
    try:
        yield
    finally:
        for logger, handlers, level, propagate in kept:
            logger.handlers, logger.propagate = handlers, propagate
            logger.setLevel(level)


class _JobLogHandler(logging.Handler):
    def __init__(self, write: Callable[[str, str], None], run: str | None) -> None:
        super().__init__(logging.INFO)
        self._write, self._run = write, run

    def handle(self, record: logging.LogRecord) -> bool:
        """In place of `emit`, which runs under a lock that must not be held while waiting for the database."""
        if _should_log(record) and str(getattr(record, "flow_run_id", self._run)) == self._run:
            with suppress(WorldbakeError):  # the database is down
                self._write(record.levelname.lower(), record.getMessage())
        return True


@contextmanager
def copy_job_logs(write: Callable[[str, str], None], job: str, run: str | None) -> Iterator[None]:
    """Call `write(level, message)` for each of a job's log lines. Prefect gets them too, but it may be down."""
    root, job_handler = logging.getLogger(), _JobLogHandler(write, run)
    for handler in root.handlers:
        if isinstance(handler.formatter, _Formatter):
            handler.formatter.facts["job"] = job
    logging.getLogger("worldbake").setLevel(logging.INFO)
    root.addHandler(job_handler)
    try:
        yield
    finally:
        root.removeHandler(job_handler)
