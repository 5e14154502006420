"""The application. Every module of routes/ that has a `router` is part of it, behind the same guard."""

import asyncio
import importlib
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from prometheus_client import CollectorRegistry, ProcessCollector
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from worldbake_api import routes
from worldbake_api.caching import REVISION_HEADER
from worldbake_api.edit_queue import EditQueues
from worldbake_api.fast_chunks import FastChunks
from worldbake_api.guard import READ_ONLY, SAFE_METHODS, Guard
from worldbake_api.metrics import MetricsMiddleware, ServiceCollector
from worldbake_api.problems import MEDIA_TYPE, Problem, add_error_handlers
from worldbake_api.revision_events import RevisionEvents
from worldbake_api.snapshots import OpenWorlds
from worldbake_api.tile_cache import TileCache
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_flows.jobs.schedules import ScheduleStore
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.settings import ServiceSettings
from worldbake_flows.webhooks.delivery import WebhookDelivery
from worldbake_pipeline.base.errors import UnavailableError, WorldbakeError

DESCRIPTION = (
    "Bakes game worlds and serves them. x runs east, z south and y up; maps are indexed [z, x] and voxels "
    "[y, z, x]. Heights are metres, and positions are cells."
)
SWEEP_SECONDS = 2.0
EXPOSED_HEADERS = ("ETag", "Location", "Retry-After", "Worldbake-Total", REVISION_HEADER)


def _routers() -> list[APIRouter]:
    modules = (
        importlib.import_module(f"worldbake_api.routes.{found.name}") for found in pkgutil.iter_modules(routes.__path__)
    )
    return [module.router for module in modules if hasattr(module, "router")]


class _App(FastAPI):
    """Requests go to `front`, which wraps all of FastAPI: its own outer layers cost as much as serving a chunk."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.front: ASGIApp = super().__call__

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.front(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        """FastAPI's document, with what the guard and the error handlers add to every route."""
        document = super().openapi()
        components = document.setdefault("components", {})
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        components["schemas"]["Problem"] = Problem.model_json_schema()
        for name in ("HTTPValidationError", "ValidationError"):
            components["schemas"].pop(name, None)
        refusal = {
            "description": "An error.",
            "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
        }
        for operations in document["paths"].values():
            for method, operation in operations.items():
                operation["responses"].pop("422", None)
                operation["responses"]["default"] = refusal
                reads = method.upper() in SAFE_METHODS or READ_ONLY.items() <= operation.items()
                operation["security"] = [{"token": []}, {}] if reads else [{"token": []}]
        return document


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async def sweep() -> None:
        await run_in_threadpool(app.state.editors.resume)
        while True:  # jobs and the command line delete files too
            await asyncio.sleep(SWEEP_SECONDS)
            await run_in_threadpool(app.state.worlds.sweep)

    chores = [
        asyncio.create_task(chore)
        for chore in (sweep(), app.state.herald.run(), WebhookDelivery(app.state.job_store).run())
    ]
    if app.state.tile_processes:
        chores.append(asyncio.create_task(app.state.tiles.use_processes()))
    try:
        yield
    finally:
        for chore in chores:
            chore.cancel()
        app.state.tiles.close()
        await run_in_threadpool(app.state.editors.close)


def _add_deleted_world_handler(app: FastAPI) -> None:
    """Whatever goes wrong in a request whose world has been deleted meanwhile, that is its cause."""
    usual: Any = app.exception_handlers[WorldbakeError]

    async def answer(request: Request, error: Exception) -> Response:
        try:
            stored = "world" in request.path_params and request.scope["path"].startswith("/v1/worlds/")
            if stored and not isinstance(error, NotFoundError | UnavailableError):
                await run_in_threadpool(app.state.worlds.folder, request.path_params["world"], False)
        except WorldbakeError as gone:
            error = gone
        if not isinstance(error, WorldbakeError):
            raise error
        return await usual(request, error)

    for kind in (WorldbakeError, OSError):
        app.add_exception_handler(kind, answer)


def create_app(settings: ServiceSettings, tile_processes: bool = False) -> FastAPI:
    """Without `tile_processes`, the app starts no process, and a thread draws its tiles."""
    # FastAPI's own documentation pages load their scripts from another site.
    app = _App(
        title="worldbake",
        version=metadata.version("worldbake"),
        description=DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        lifespan=_lifespan,
    )
    app.state.settings, app.state.job_store, app.state.metrics = settings, JobStore(settings), CollectorRegistry()
    app.state.worlds = OpenWorlds(app.state.job_store)
    app.state.editors = EditQueues(app.state.job_store, app.state.worlds)
    app.state.herald = RevisionEvents(app.state.job_store, app.state.worlds)
    app.state.tiles, app.state.tile_processes = TileCache(), tile_processes
    app.state.stopping = False  # replies that wait or stream end when the server sets it
    app.state.metrics.register(ServiceCollector(app.state.worlds, app.state.job_store))
    ProcessCollector(registry=app.state.metrics)
    ScheduleStore(app.state.job_store).load_file()
    routers = _routers()
    for router in routers:
        app.include_router(router)
    add_error_handlers(app)
    _add_deleted_world_handler(app)

    # From the inside out.
    app.front = FastChunks(app.front, app.state.worlds, settings.private_reads)
    guarded = [route for router in routers for route in router.routes if isinstance(route, APIRoute)]
    app.front = Guard(app.front, settings, guarded)
    if settings.cors_origins:
        app.front = CORSMiddleware(
            app.front, settings.cors_origins, allow_methods=("*",), allow_headers=("*",), expose_headers=EXPOSED_HEADERS
        )
    app.front = MetricsMiddleware(app.front, app.state.metrics, settings.log_reads)
    return app
