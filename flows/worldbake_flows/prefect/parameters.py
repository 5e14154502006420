"""A request as a flow run's parameters. Prefect refuses more than 512 KB of them, and copies them into each run that
it schedules, so a large table travels as a reference to the request in our own database.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from worldbake_pipeline.base.errors import InputError

MAX_TABLE_BYTES = 32_768
REFERENCE = "stored by worldbake"


def _abridged(value: Any) -> Any:
    if isinstance(value, dict | list) and len(text := json.dumps(value, sort_keys=True)) > MAX_TABLE_BYTES:
        return {REFERENCE: hashlib.sha256(text.encode()).hexdigest()[:16]}
    return value


def to_parameters(request: dict[str, Any]) -> dict[str, Any]:
    return {key: _abridged(value) for key, value in request.items()}


def from_parameters(parameters: dict[str, Any], stored: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Replace each reference with its table, from one of the `stored` requests. Those are read only if needed."""
    references = {key for key, value in parameters.items() if isinstance(value, dict) and REFERENCE in value}
    request = dict(parameters)
    for known in stored if references else ():
        request |= {key: known[key] for key in references if _abridged(known.get(key)) == parameters[key]}
    if lost := sorted(key for key in references if request[key] is parameters[key]):
        raise InputError(f"{lost[0]}: refers to the request of another job or schedule. Give its keys instead.")
    return request
