"""Every error as application/problem+json (RFC 9457), and the one table from errors to statuses."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from worldbake_flows.refusals import ConflictError, NotFoundError, QueueFullError
from worldbake_pipeline.base.errors import InputError, WorldbakeError

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type[WorldbakeError], int] = {
    InputError: 422,
    NotFoundError: 404,
    ConflictError: 409,
    QueueFullError: 429,
    WorldbakeError: 500,
}
MOST_LINES, LONGEST_DETAIL = 20, 4000

logger = logging.getLogger("worldbake.api")


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(description="A line for each fault.", examples=["set: seeed: unknown key. Did you mean seed?"])


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return Response(json.dumps(body | {"detail": detail[:LONGEST_DETAIL]}), status, headers, MEDIA_TYPE)


def _explain(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "json_invalid":
        return f"body: not valid JSON: {fault['ctx']['error']} (at character {fault['loc'][-1]})"
    place = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
    cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{place}: {cause.removeprefix('Value error, ').removeprefix('Input ')}"


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return problem(415, "The body must be JSON, sent with Content-Type: application/json.")
        return problem(422, "\n".join(map(_explain, error.errors()[:MOST_LINES])))
    if isinstance(error, HTTPException):
        return problem(error.status_code, str(error.detail), error.headers)
    if isinstance(error, ClientDisconnect):
        return problem(400, "The body was cut short.")
    if not isinstance(error, WorldbakeError):
        return problem(500, "An unexpected error. The service's log has its cause.")
    status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    if status == 500:
        logger.error("%s", error)
    headers = {"Retry-After": "10"} if status == 429 else None
    return problem(status, request.app.state.settings.without_paths(str(error)), headers)


def answer_with_problems(app: FastAPI) -> None:
    for kind in (RequestValidationError, HTTPException, ClientDisconnect, WorldbakeError, Exception):
        app.add_exception_handler(kind, _answer)
