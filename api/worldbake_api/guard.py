"""What every request passes before any route: the token, the cross-site rule and the limits on its body.

The token guards every route but those in `public_routes.py`. The other rules go by the method, unless a route
declares itself otherwise with `openapi_extra=READ_ONLY` or `UPLOAD`.
"""

import hmac
import ipaddress
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from fastapi import Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from worldbake_api.problems import problem_reply
from worldbake_api.public_routes import is_public
from worldbake_flows.settings import ServiceSettings

READ_ONLY: dict[str, Any] = {"x-read-only": True}  # a POST that changes nothing
UPLOAD: dict[str, Any] = {"x-upload": True}  # its body is a file, under the larger limit
SAFE_METHODS = frozenset(("GET", "HEAD", "OPTIONS"))
MAX_KEYS = 10_000  # different ones in a JSON body. Validation would build an error for each, on the event loop.


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _host_name(header: str) -> str:
    return header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]


def _count_keys(body: bytes) -> int:
    """Count the different keys. In invalid JSON, which the route reports, it stops at the error."""
    keys = set[str]()
    with suppress(ValueError, RecursionError):
        json.loads(body, object_hook=keys.update)
    return len(keys)


class Guard:
    def __init__(self, app: ASGIApp, settings: ServiceSettings, routes: Sequence[APIRoute]) -> None:
        self._app, self._settings, self._routes = app, settings, [route for route in routes if route.openapi_extra]
        self._token = settings.token.get_secret_value().encode() if settings.token else None
        self._last_host: bytes | None = None

    def _declares(self, scope: Scope, extension: dict[str, Any]) -> bool:
        return any(
            extension.items() <= (route.openapi_extra or {}).items()
            and scope["method"] in (route.methods or ())
            and route.path_regex.match(scope["path"])
            for route in self._routes
        )

    def _refuse_host(self, host: bytes) -> Response | None:
        """Prevent DNS rebinding: another site's name may resolve to this machine, making its pages same-origin."""
        if host != self._last_host:
            name = _host_name(host.decode("latin-1").lower())
            if name and not is_loopback(name) and name not in self._settings.allowed_hosts:
                return problem_reply(
                    403, f"Host: {name} needs a WORLDBAKE_TOKEN, or a place in WORLDBAKE_ALLOWED_HOSTS."
                )
            self._last_host = host
        return None

    def _refuse_site(self, headers: dict[bytes, bytes]) -> Response | None:
        origin, host = (headers.get(name, b"").decode("latin-1").lower() for name in (b"origin", b"host"))
        if origin:
            ours = origin.partition("://")[2] == host or (origin != "*" and origin in self._settings.cors_origins)
        else:
            ours = headers.get(b"sec-fetch-site", b"none") in (b"none", b"same-origin")
        detail = "A page from another site cannot change anything here, unless WORLDBAKE_CORS_ORIGINS names it."
        return None if ours else problem_reply(403, detail)

    def _refuse(self, scope: Scope, headers: dict[bytes, bytes], changes: bool) -> Response | None:
        if self._token is None:
            return self._refuse_host(headers.get(b"host", b"")) or (self._refuse_site(headers) if changes else None)
        if not is_public(scope["method"], scope["path"], self._settings.private_reads):
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
                detail = "This request needs the service's token, as Authorization: Bearer TOKEN."
                return problem_reply(401, detail, {"WWW-Authenticate": "Bearer"})
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, safe = dict(scope["headers"]), scope["method"] in SAFE_METHODS
        if refusal := self._refuse(scope, headers, not (safe or self._declares(scope, READ_ONLY))):
            return await refusal(scope, receive, send)
        if safe:
            return await self._app(scope, receive, send)

        upload, document = self._declares(scope, UPLOAD), bytearray()
        limit = self._settings.max_upload_bytes if upload else self._settings.max_body_bytes
        detail, received = f"The body is over the limit of {limit:,} bytes.", 0
        if (length := headers.get(b"content-length", b"")).isdigit() and int(length) > limit:
            return await problem_reply(413, detail)(scope, receive, send)

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, detail)
            if not upload:
                document.extend(message.get("body", b""))
                whole = not message.get("more_body")
                if whole and document.count(b":") > MAX_KEYS and _count_keys(bytes(document)) > MAX_KEYS:
                    raise HTTPException(422, f"body: more than the limit of {MAX_KEYS:,} different keys")
            return message

        await self._app(scope, receive_within_limit, send)
