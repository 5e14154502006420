"""Tells Prefect's refusal of one request from an outage, so that one job or schedule cannot hold up the others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx
from prefect.exceptions import ObjectAlreadyExists, ObjectLimitReached

REFUSALS = (400, 409, 413, 422, 500)


@contextmanager
def on_refusal(handle: Callable[[str], object]) -> Iterator[None]:
    """If Prefect refuses a request in the block, call `handle` with the cause, and go on after the block."""
    try:
        yield
    except (ObjectAlreadyExists, ObjectLimitReached) as error:
        handle(repr(error))
    except httpx.HTTPStatusError as error:
        if error.response.status_code not in REFUSALS:
            raise
        handle(error.response.text[:500] or error.response.reason_phrase)
