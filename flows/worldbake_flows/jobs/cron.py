"""Cron expressions, parsed by Prefect's own code. Other parsers differ on several forms and at DST changes."""

import asyncio
import functools
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from worldbake_flows.processes.logs import preserve_log_handlers
from worldbake_pipeline.base.errors import InputError

FIELDS = ("minute", "hour", "day of the month", "month", "day of the week")


@functools.cache
def _cron_schedule_class() -> Any:
    with preserve_log_handlers():
        from prefect.server.schemas.schedules import CronSchedule  # over a second to import

    return CronSchedule


def _is_valid(fields: list[str]) -> bool:
    try:
        _cron_schedule_class()(cron=" ".join(fields))
    except ValidationError:
        return False
    return True


def next_time(cron: str, timezone: str, after: datetime) -> datetime:
    """The first matching time after `after`. Do not call it from an event loop's thread."""
    if not _is_valid(fields := cron.split()):
        alone = (["*"] * place + [text] + ["*"] * (4 - place) for place, text in enumerate(fields))
        bad = next((name for name, one in zip(FIELDS, alone, strict=True) if not _is_valid(one)), "expression")
        raise InputError(f"cron: bad {bad}")
    try:
        return asyncio.run(_cron_schedule_class()(cron=cron, timezone=timezone).get_dates(1, after))[0]
    except (ValueError, IndexError):
        raise InputError("cron: names no time that will come") from None
