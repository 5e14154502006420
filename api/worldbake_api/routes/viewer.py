"""The viewer: static files, under a policy that lets them load nothing from, and send nothing to, another site."""

from pathlib import Path

import xxhash
from fastapi import APIRouter, Request, Response

from worldbake_api.caching import etag_matches
from worldbake_flows.jobs.errors import NotFoundError

router = APIRouter(include_in_schema=False)

FOLDER = Path(__file__).parents[1] / "viewer"
# Not `mimetypes`: on Windows it reads the registry, which often calls a script plain text.
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
FILES = {path.relative_to(FOLDER).as_posix(): path for path in FOLDER.rglob("*") if path.suffix in MEDIA_TYPES}
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


@router.get("/viewer/{name:path}")
def get_file(request: Request, name: str) -> Response:
    if name not in FILES:
        raise NotFoundError(f"viewer: there is no file called {name}")
    body = FILES[name].read_bytes()
    digest = xxhash.xxh3_64_hexdigest(body)
    headers = HEADERS | {"etag": f'"{digest}"'}
    if etag_matches(request.headers.get("if-none-match", ""), digest):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=MEDIA_TYPES[FILES[name].suffix])


@router.get("/")
def get_page(request: Request) -> Response:
    return get_file(request, "index.html")
