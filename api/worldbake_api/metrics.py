"""Metrics of requests, jobs and worlds, and a log line for requests."""

import functools
import logging
import time
from collections.abc import Iterator
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from worldbake_api.guard import SAFE_METHODS
from worldbake_api.snapshots import OpenWorlds
from worldbake_flows.jobs.store import JobStore

BUCKETS = (0.0005, 0.002, 0.01, 0.05, 0.25, 1.0, 5.0)
METHODS = frozenset(HTTPMethod.__members__)

logger = logging.getLogger("worldbake.api")


class MetricsMiddleware:
    """Reads are logged only on request: a line costs more than serving a chunk does."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, log_reads: bool) -> None:
        seconds = Histogram(
            "worldbake_http_request_duration_seconds",
            "Time from a request's start to its reply's first byte.",
            ("method", "route", "status"),
            buckets=BUCKETS,
            registry=registry,
        )
        self._app, self._log_reads, self._series = app, log_reads, functools.cache(seconds.labels)

    def _record(self, scope: Scope, method: str, status: int, seconds: float) -> None:
        route = scope.get("worldbake.route") or getattr(scope.get("route"), "path", "other")
        self._series(method if method in METHODS else "other", route, status).observe(seconds)
        if self._log_reads or method not in SAFE_METHODS or status >= 500 or status in (401, 403):
            client = scope["client"][0] if scope.get("client") else None
            facts = {"method": method, "path": scope["path"], "status": status, "client": client}
            logger.info("request", extra={"facts": facts | {"seconds": round(seconds, 4)}})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, method = time.perf_counter(), scope["method"]
        if method == "HEAD":  # every GET route answers it; the server, which has its own scope, drops the body
            scope = {**scope, "method": "GET"}

        async def observed(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._record(scope, method, message["status"], time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, observed)


class ServiceCollector(Collector):
    """Read at each scrape, since jobs run in other processes."""

    def __init__(self, worlds: OpenWorlds, job_store: JobStore) -> None:
        self._worlds, self._job_store = worlds, job_store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("worldbake_jobs", "Jobs in the history.", labels=("kind", "state"))
        for kind, state, count in self._job_store.counts():
            jobs.add_metric((kind, state), count)
        yield jobs
        yield GaugeMetricFamily("worldbake_worlds", "Published worlds.", len(self._worlds.names()))
        workers = self._job_store.ready_workers()
        yield GaugeMetricFamily("worldbake_ready_workers", "Workers that are in touch with Prefect.", workers)
