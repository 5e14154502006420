"""The application. Every module of routes/ that has a `router` is part of it, behind the same guard."""

import asyncio
import functools
import importlib
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from prometheus_client import CollectorRegistry, ProcessCollector
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from worldbake_api import routes
from worldbake_api.caching import REVISION_HEADER
from worldbake_api.edit_queue import EditQueues
from worldbake_api.fast_chunks import FastChunks
from worldbake_api.growth_process import GrowthWorker
from worldbake_api.growth_queue import GrowthQueue
from worldbake_api.guard import Guard
from worldbake_api.metrics import MetricsMiddleware, ServiceCollector
from worldbake_api.problems import ERROR_HANDLERS
from worldbake_api.revision_events import RevisionEvents
from worldbake_api.schemas.document import complete_document
from worldbake_api.snapshots import OpenWorlds
from worldbake_api.tile_cache import TileCache
from worldbake_flows.jobs.schedules import ScheduleStore
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.settings import ServiceSettings
from worldbake_flows.webhooks.delivery import WebhookDelivery

DESCRIPTION = (
    "Bakes game worlds and serves them. x runs east, z south and y up; maps are indexed [z, x] and voxels "
    "[y, z, x]. Heights are metres, and positions are cells."
)
SWEEP_SECONDS = 2.0
EXPOSED_HEADERS = ("ETag", "Location", "Retry-After", "Worldbake-Total", "Worldbake-Unbaked", REVISION_HEADER)


def _routers() -> list[APIRouter]:
    modules = (
        importlib.import_module(f"worldbake_api.routes.{found.name}") for found in pkgutil.iter_modules(routes.__path__)
    )
    return [module.router for module in modules if hasattr(module, "router")]


@functools.cache
def _all_routes() -> list[BaseRoute]:
    """FastAPI takes a third of a second to prepare these, so a process's apps share them."""
    whole = APIRouter(generate_unique_id_function=lambda route: route.name)
    for router in _routers():
        whole.include_router(router)
    return whole.routes


class _App(FastAPI):
    """Our middleware, `front`, wraps the whole app, because FastAPI's outer layers cost as much as serving a chunk."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.front: ASGIApp = super().__call__

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.front(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        return self.openapi_schema or complete_document(super().openapi())


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async def sweep() -> None:
        await run_in_threadpool(app.state.editors.resume)
        while True:  # jobs and the command line delete files too
            await asyncio.sleep(SWEEP_SECONDS)
            await run_in_threadpool(app.state.worlds.sweep)

    loops = sweep(), app.state.growth.run(), app.state.revision_events.run(), WebhookDelivery(app.state.job_store).run()
    tasks = [asyncio.create_task(loop) for loop in loops]
    if app.state.processes:
        tasks.append(asyncio.create_task(app.state.tiles.start_workers()))
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await run_in_threadpool(app.state.growth_worker.close)
        await run_in_threadpool(app.state.editors.close)
        if app.state.drafts:
            await run_in_threadpool(app.state.drafts.drafter.close)


def create_app(settings: ServiceSettings, processes: bool = False) -> FastAPI:
    """Without `processes`, the app starts none, and threads draw its tiles and grow its worlds."""
    app = _App(
        title="worldbake",
        version=metadata.version("worldbake"),
        description=DESCRIPTION,
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN
        redoc_url=None,
        lifespan=_lifespan,
        exception_handlers=ERROR_HANDLERS,
        separate_input_output_schemas=False,
    )
    app.state.settings, app.state.job_store, app.state.metrics = settings, JobStore(settings), CollectorRegistry()
    app.state.worlds = OpenWorlds(app.state.job_store)
    app.state.revision_events = RevisionEvents(app.state.job_store, app.state.worlds)
    app.state.tiles, app.state.processes = TileCache(), processes
    app.state.drafts = None  # made by their route, which is slow to import
    app.state.growth_worker = GrowthWorker(settings, processes)
    app.state.growth = GrowthQueue(settings, app.state.worlds, app.state.growth_worker)
    app.state.editors = EditQueues(app.state.job_store, app.state.worlds, app.state.growth.may_hold_lock)
    app.state.stopping = False  # replies that wait or stream end when the server sets it
    app.state.metrics.register(ServiceCollector(app.state.worlds, app.state.job_store))
    ProcessCollector(registry=app.state.metrics)
    ScheduleStore(app.state.job_store).load_file()
    app.router.routes += _all_routes()

    # From the inside out.
    app.front = FastChunks(app.front, app.state.worlds, settings.private_reads)
    guarded = [route for router in _routers() for route in router.routes if isinstance(route, APIRoute)]
    app.front = Guard(app.front, settings, guarded)
    if settings.cors_origins:
        app.front = CORSMiddleware(
            app.front, settings.cors_origins, allow_methods=("*",), allow_headers=("*",), expose_headers=EXPOSED_HEADERS
        )
    app.front = MetricsMiddleware(app.front, app.state.metrics, settings.log_reads)
    return app
