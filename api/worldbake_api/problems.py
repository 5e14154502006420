"""Every error as application/problem+json (RFC 9457), and the one table from errors to statuses."""

import json
import logging
from collections.abc import Mapping
from http import HTTPMethod, HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from worldbake_flows.jobs.errors import ConflictError, DiskFullError, NotFoundError, QueueFullError
from worldbake_pipeline.base.errors import InputError, NotBakedError, UnavailableError, WorldbakeError
from worldbake_pipeline.base.validation import FieldError, describe_json_error, field_errors

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type[WorldbakeError], int] = {
    InputError: 422,
    NotFoundError: 404,
    ConflictError: 409,
    QueueFullError: 429,
    UnavailableError: 503,
    DiskFullError: 507,
    WorldbakeError: 500,
}
NOT_BAKED = "urn:worldbake:not-baked"
MAX_DETAIL_LENGTH = 4000
# In place of the cause, which names hosts, users and buckets.
STORAGE_FAILED = "The object store or the database cannot be used. The service's log has the cause."

logger = logging.getLogger("worldbake.api")


class Problem(BaseModel):
    type: str = Field("about:blank", description=f"`{NOT_BAKED}` for land that is not baked yet.")
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(description="A line for each error.", examples=["set: seeed: unknown key. Did you mean seed?"])
    area: tuple[int, int, int, int] | None = Field(None, description="For land that is not baked: the area to grow.")


def problem_reply(status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Any) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return Response(json.dumps(body | {"detail": detail[:MAX_DETAIL_LENGTH]} | members), status, headers, MEDIA_TYPE)


def _not_baked_reply(request: Request, error: NotBakedError) -> Response:
    """Caches may keep a 404 unless they are told not to, and this one ends when the land grows."""
    route = f"/v1/worlds/{request.path_params.get('world', 'WORLD')}/grow"
    detail = (
        f"The land at x={error.missing[0]}, z={error.missing[1]} is not baked yet. "
        f"To bake it, POST {json.dumps({'area': error.wanted})} to {route}."
    )
    return problem_reply(404, detail, {"Cache-Control": "no-store"}, type=NOT_BAKED, area=error.wanted)


def _allowed_methods(request: Request) -> str:
    """The methods of every route at the request's path. The router itself names only those of the first."""
    methods = [
        method
        for method in HTTPMethod
        if any(route.matches({**request.scope, "method": method})[0] == Match.FULL for route in request.app.routes)
    ]
    return ", ".join(sorted({*methods, "HEAD"} if "GET" in methods else methods))


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return problem_reply(415, "The body must be JSON, sent with Content-Type: application/json.")
        if isinstance(error.__cause__, json.JSONDecodeError):
            return problem_reply(422, f"body: {describe_json_error(error.__cause__)}")
        # Each path starts with the part of the request, such as body or query, which is named only if it is all.
        lines = (FieldError(one.path[1:] or one.path, one.cause).line() for one in field_errors(error, values=False))
        return problem_reply(422, "\n".join(lines))
    if isinstance(error, HTTPException):
        if error.status_code == 405:
            allowed = _allowed_methods(request)
            return problem_reply(405, f"This path takes {allowed}.", {"Allow": allowed})
        return problem_reply(error.status_code, str(error.detail), error.headers)
    if isinstance(error, ClientDisconnect):
        return problem_reply(400, "The body was cut short.")
    if not isinstance(error, WorldbakeError):
        return problem_reply(500, "An unexpected error. The service's log has its cause.")
    if isinstance(error, NotBakedError):
        return _not_baked_reply(request, error)
    status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    if status >= 500:
        logger.error("%s", error)
    retry_seconds = error.retry_seconds if isinstance(error, QueueFullError) else 10
    headers = {"Retry-After": str(retry_seconds)} if status in (429, 503) else None
    detail = STORAGE_FAILED if status == 503 else request.app.state.settings.without_paths(str(error))
    return problem_reply(status, detail, headers)


async def _handle_world_error(request: Request, error: Exception) -> Response:
    """Answer 404 for any error in a request whose world has been deleted meanwhile."""
    stored = "world" in request.path_params and request.scope["path"].startswith("/v1/worlds/")
    if stored and not isinstance(error, NotFoundError | UnavailableError):
        try:
            await run_in_threadpool(request.app.state.worlds.folder, request.path_params["world"], published=False)
        except WorldbakeError as gone:
            error = gone
    if not isinstance(error, WorldbakeError):
        raise error
    return await _handle_error(request, error)


ERROR_HANDLERS: dict[Any, Any] = {
    **dict.fromkeys((RequestValidationError, HTTPException, ClientDisconnect, Exception), _handle_error),
    **dict.fromkeys((WorldbakeError, OSError), _handle_world_error),
}
