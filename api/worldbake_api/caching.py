"""HTTP caching: an ETag from the content, 304 if it matches, and a max-age of a year if the URL pins the contents."""

import json
from typing import Any

import xxhash
from fastapi import Request, Response
from pydantic import BaseModel

from worldbake_api.snapshots import Snapshot

REVISION_HEADER = "worldbake-revision"


def cache_control(pinned: bool, private: bool) -> str:
    return ("private, " if private else "public, ") + ("max-age=31536000, immutable" if pinned else "no-cache")


def is_pinned(request: Request) -> bool:
    """Whether the URL can never mean other contents. A revision's number alone can, once a backup is restored."""
    return "revision" in request.query_params and "fingerprint" in request.query_params


def etag_matches(if_none_match: str, digest: str) -> bool:
    """The quote is left open, so that a chunk's ETag matches with or without its `-deflate`."""
    return f'"{digest}' in if_none_match or if_none_match == "*"


def cached_reply(
    request: Request,
    snapshot: Snapshot | None,
    body: bytes,
    media_type: str,
    headers: dict[str, str] | None = None,
    can_pin: bool = True,
) -> Response:
    """`snapshot` is the revision that the body comes from. `can_pin` is False if it depends on anything else too."""
    digest, pinned = xxhash.xxh3_64_hexdigest(body), can_pin and snapshot is not None and is_pinned(request)
    caching = cache_control(pinned, request.app.state.settings.private_reads)
    headers = (headers or {}) | {"etag": f'"{digest}"', "cache-control": caching}
    if snapshot:
        headers[REVISION_HEADER] = str(snapshot.manifest.revision)
    if etag_matches(request.headers.get("if-none-match", ""), digest):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=media_type)


def cached_json_reply(
    request: Request, snapshot: Snapshot, document: Any, media_type: str = "application/json"
) -> Response:
    if isinstance(document, BaseModel):
        document = document.model_dump(mode="json")
    text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    return cached_reply(request, snapshot, text.encode(), media_type)


def binary_response(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI `responses` of a route whose body is bytes. Some client generators know only octet-stream."""
    schema = {"schema": {"type": "string", "format": "binary"}}
    return {200: {"content": dict.fromkeys((*media_types, "application/octet-stream"), schema)}}


def cached_responses(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI `responses` of a route that uses `cached_reply`. Give `media_types` only for a binary body."""
    return (binary_response(*media_types) if media_types else {}) | {304: {"description": "The ETag matches."}}
