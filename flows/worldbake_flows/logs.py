"""One format for the logs of all the service's processes: JSON lines, or plain ones on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.base.errors import WorldbakeError


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, facts: dict[str, Any]) -> None:
        super().__init__()
        self._as_json, self._facts = as_json, facts

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        facts, trace = self._facts | getattr(record, "facts", {}), ""
        if record.exc_info and not isinstance(record.exc_info[1], WorldbakeError):
            trace = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(line | facts | ({"exception": trace} if trace else {}), default=str)
        pairs = "".join(f" {name}={value!r}" for name, value in facts.items())
        return f"{time} {line['level']:<7} {line['message']}{pairs}\n{trace}".rstrip()


def configure_logs(settings: ServiceSettings, **facts: Any) -> None:
    """`facts` go on every line. Prefect replaces the handlers as it is imported, so call this after that."""
    handler = logging.StreamHandler()
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    handler.setFormatter(_Formatter(as_json, facts))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # This one of Prefect's has a handler and a format of its own.
    logging.getLogger("prefect._internal").handlers.clear()
    logging.getLogger("prefect._internal").propagate = True
    logging.captureWarnings(True)
    logging.getLogger("worldbake").setLevel(logging.INFO)
