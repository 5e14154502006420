"""Talking to a Prefect server. Nothing here imports the server's own code, which takes over a second."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL

from worldbake_pipeline.base.errors import WorldbakeError


@contextmanager
def connect_to_prefect() -> Iterator[SyncPrefectClient]:
    """A client of the server at PREFECT_API_URL."""
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
            yield client
    except (httpx.HTTPError, RuntimeError) as error:
        address = urlsplit(PREFECT_API_URL.value()).netloc.rpartition("@")[2]
        cause = error.response.reason_phrase if isinstance(error, httpx.HTTPStatusError) else error
        raise WorldbakeError(f"PREFECT_API_URL: the server at {address} cannot be used: {cause}") from None


def flush() -> None:
    """Send buffered logs and task states. Call it before the server or this process stops."""
    APILogWorker.drain_all()
    EventsWorker.drain_all()
