"""What the mod of a live Luanti world asks for. The packets are those of `export/luanti/live/`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from worldbake_api.caching import binary_response
from worldbake_api.guard import UPLOAD
from worldbake_api.routes.uploads import FILE_BODY
from worldbake_api.snapshots import OpenWorlds, WorldName, Worlds, lease_snapshot
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World

router = APIRouter(prefix="/v1/worlds/{world}/luanti", tags=["exports"])

MAX_MERGE_BYTES = 64 << 20
GROWTH_WAIT_SECONDS = 2.0  # the game makes few requests at once, and its other players need them too


class StillGrowing(BaseModel):
    area: tuple[int, int, int, int] = Field(description="The cells that the reply needs: x, z, width and depth.")


RESPONSES: dict[int | str, dict[str, Any]] = binary_response() | {202: {"model": StillGrowing}}

# A merge takes a few hundred MB and most of a second, so merges take turns, and new land does not wait for them.
_threads = {kind: ThreadPoolExecutor(count, f"luanti-{kind}") for kind, count in (("column", 2), ("merge", 1))}


def _make_reply(kind: str, world: World, body: bytes) -> bytes | Window:
    from worldbake_pipeline.export.luanti.live.replies import REPLIES  # it loads SciPy, which few services need

    return REPLIES[kind](world, body)


async def _reply(kind: str, request: Request, worlds: OpenWorlds, name: str) -> Response:
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_MERGE_BYTES:
            raise HTTPException(413, f"The body is over the limit of {MAX_MERGE_BYTES:,} bytes.")
    while True:
        snapshot, lease = await lease_snapshot(worlds, name, None)
        with closing(lease):
            reply = await asyncio.wrap_future(_threads[kind].submit(_make_reply, kind, snapshot.world, bytes(body)))
        if isinstance(reply, bytes):
            return Response(reply, 200 if reply else 204, media_type="application/octet-stream")
        try:
            await asyncio.wait_for(asyncio.shield(request.app.state.growth.grow(name, reply)), GROWTH_WAIT_SECONDS)
        except TimeoutError:
            return JSONResponse(StillGrowing(area=reply).model_dump(), 202)


@router.post(
    "/column",
    response_class=Response,
    responses=RESPONSES | {204: {"description": "The game has this land already."}},
    openapi_extra={"requestBody": FILE_BODY},
)
async def get_luanti_column(request: Request, worlds: Worlds, world: WorldName) -> Response:
    """Give a live Luanti world one stack of mapchunks. The world grows if that is not baked."""
    return await _reply("column", request, worlds, world)


@router.post("/merge", response_class=Response, responses=RESPONSES, openapi_extra=UPLOAD | {"requestBody": FILE_BODY})
async def merge_luanti_column(request: Request, worlds: Worlds, world: WorldName) -> Response:
    """Merge the current revision into a stack of mapchunks that has been played in. The service stores nothing."""
    return await _reply("merge", request, worlds, world)
