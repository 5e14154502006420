"""Voxels: single chunks, the chunks around a player, and columns of 16 × 512 × 16."""

import struct
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Path, Query, Request, Response

from worldbake_api.caching import cache_control, cached_json_reply, cached_reply, cached_responses, is_pinned
from worldbake_api.fast_chunks import ROUTE, chunk_reply
from worldbake_api.schemas.block_looks import BlockLooks, block_looks
from worldbake_api.snapshots import Revision, Settings, Snapshot
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.formats.columns import SIDE, encode_column
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import MappingSettings
from worldbake_pipeline.store.format.layers import CHUNK, VOXEL_LAYERS, VOXELS
from worldbake_pipeline.store.reading.chunks import AIR

router = APIRouter(tags=["chunks"])

BINARY = "application/octet-stream"
MAX_RADIUS, MAX_BATCH = 32, 4096
POSITION, PART = struct.Struct("<iii"), struct.Struct("<QI")
Index = Annotated[int, Path(examples=[0])]
Coordinate = Annotated[float, Query(ge=-1e9, le=1e9, description="In voxels.", examples=[100])]


@router.get(ROUTE, response_class=Response, responses=cached_responses(BINARY))
def get_chunk(
    request: Request,
    snapshot: Revision,
    settings: Settings,
    cx: Index,
    cy: Index,
    cz: Index,
    layer: Annotated[str, Path(description=" or ".join(VOXEL_LAYERS), examples=["blocks"])],
) -> Response:
    """Get a chunk. 32,768 bytes, [y, z, x], from the voxel (32·cx, 32·cy, 32·cz); deflated if that is accepted."""
    if layer not in VOXEL_LAYERS:
        raise NotFoundError(f"layer: a chunk holds {' or '.join(VOXEL_LAYERS)} (got {layer})")
    if not snapshot.contains(cx, cy, cz):
        raise NotFoundError(f"chunk: ({cx}, {cy}, {cz}) is outside the world's {' × '.join(map(str, snapshot.chunks))}")
    digest, stream = snapshot.voxels.stream(layer, cx, cy, cz)
    caching = cache_control(is_pinned(request), settings.private_reads)
    reply = chunk_reply(request.scope, snapshot, digest, stream, caching)
    return Response(reply.body, reply.status, {name.decode(): value.decode() for name, value in reply.headers})


def _nearest_first(snapshot: Snapshot, player: Array, radius: int) -> Array:
    """The chunks within `radius` of the player's own, by the distance from the player to their centres."""
    home = (player // CHUNK).astype(np.int64)
    first, last = np.maximum(home - radius, 0), np.minimum(home + radius + 1, snapshot.chunks)
    chunks = np.indices(tuple(np.maximum(last - first, 0))).reshape(3, -1).T + first
    chunks = chunks[((chunks - home) ** 2).sum(axis=1) <= radius**2]
    return chunks[np.argsort((((chunks + 0.5) * CHUNK - player) ** 2).sum(axis=1), kind="stable")]


@router.get("/v1/worlds/{world}/chunks", response_class=Response, responses=cached_responses(BINARY))
def get_chunks_around(
    request: Request,
    snapshot: Revision,
    x: Coordinate,
    z: Coordinate,
    y: Annotated[float | None, Query(ge=-1e9, le=1e9, description="In voxels. Unset: the sea level.")] = None,
    radius: Annotated[int, Query(ge=0, le=MAX_RADIUS, description="In chunks.")] = 4,
    offset: Annotated[int, Query(ge=0, le=10**6, description="Chunks to skip.")] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_BATCH)] = MAX_BATCH,
    states: Annotated[bool, Query(description="Whether each chunk has block_state as a third part.")] = False,
) -> Response:
    """Get the chunks around a position, nearest first. `Worldbake-Total` counts all that are within `radius`.

    Those that are not baked are left out, and `Worldbake-Unbaked` counts them. If that leaves none, the reply is 404.
    Each is, little-endian: int32 cx, cy and cz; then for blocks and for water_meta a uint64 hash, a uint32
    length and a zlib stream of that length. A length of 0 means 32,768 zeros.
    """
    chunks = _nearest_first(snapshot, np.array([x, snapshot.manifest.sea_level if y is None else y, z]), radius)
    coverage, parts = snapshot.regions.coverage, []
    baked = coverage.contains(chunks[:, 0] * CHUNK, chunks[:, 2] * CHUNK)
    if len(chunks) and not baked.any():
        coverage.require(Window(int(chunks[0, 0]), int(chunks[0, 2]), 1, 1).scaled(CHUNK))
    chunks, counts = chunks[baked], {"worldbake-total": str(baked.sum()), "worldbake-unbaked": str((~baked).sum())}
    for position in chunks[offset : offset + limit].tolist():
        parts.append(POSITION.pack(*position))
        for layer in VOXEL_LAYERS if states else VOXELS:
            digest, stream = snapshot.voxels.stream(layer, *position)
            parts += [PART.pack(digest, 0)] if stream is AIR else [PART.pack(digest, len(stream)), stream]
    return cached_reply(request, snapshot, b"".join(parts), BINARY, counts)


@router.get("/v1/worlds/{world}/block_states", response_model=BlockLooks, responses=cached_responses())
def get_block_states(request: Request, snapshot: Revision) -> Response:
    """Get the name, the colour and the shape of each state of each block."""
    return cached_json_reply(request, snapshot, block_looks(snapshot.manifest).model_dump())


@router.get("/v1/worlds/{world}/columns/{cx}/{cz}", response_class=Response, responses=cached_responses(BINARY))
def get_column(request: Request, snapshot: Revision, settings: Settings, cx: Index, cz: Index) -> Response:
    """Get a column of 16 × 512 × 16 voxels. It starts at the cell (16·cx, 16·cz).

    131,072 block ids, at index (x·512 + y)·16 + z, then as many water_meta bytes. Still water has a water_meta of 0.
    """
    columns = snapshot.manifest.window.reduced(SIDE)
    if not (0 <= cx < columns.width and 0 <= cz < columns.depth):
        raise NotFoundError(f"column: ({cx}, {cz}) is outside the world's {columns.width} × {columns.depth}")
    file = settings.data / "mappings" / "columns.toml"
    changes = MappingSettings(file=file) if file.exists() else None
    column = encode_column(snapshot.world, cx, cz, changes)
    return cached_reply(request, snapshot, column, BINARY, can_pin=False)  # the mapping may be changed
