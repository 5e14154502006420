"""Tiles of unbounded worlds, made on demand. A world is a file in <data>/unbounded/, or a bundled one."""

import functools
import threading
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi import Path as InPath

from worldbake_api.caching import cached_reply, cached_responses
from worldbake_api.routes.tiles import MEDIA_TYPES
from worldbake_api.snapshots import Settings
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_pipeline.base.bundled import CONFIG
from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.base.documents import SUFFIXES
from worldbake_pipeline.pictures import encodings
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.toolkit.tiled import MAX_COORDINATE, TiledHeightMap
from worldbake_pipeline.toolkit.unbounded import UnboundedRecipe, read_unbounded

router = APIRouter(prefix="/v1/unbounded", tags=["unbounded worlds"])

LAYERS = ("height", "normal", "splat")
# About 64 MiB of replies at most, and as much again of the tiles that a client's next layer will need.
CACHED_REPLIES, CACHED_WORLDS, CACHED_TILES = 256, 8, 8
Name = Annotated[str, InPath(max_length=255, examples=["highlands"])]
Index = Annotated[int, InPath(ge=-MAX_COORDINATE // TILE, le=MAX_COORDINATE // TILE, examples=[0])]

# Generating more tiles at once than there are cores would only use more memory.
_generation_slots = threading.BoundedSemaphore(usable_cores())


def _files(data: Path) -> dict[str, Path]:
    folders = (folder for folder in (CONFIG / "unbounded", data / "unbounded") if folder.is_dir())
    paths = (path for folder in folders for path in sorted(folder.iterdir()))
    return {path.stem: path for path in paths if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")}


@functools.lru_cache(maxsize=64)
def _read(path: Path, _stamp: tuple[int, int]) -> UnboundedRecipe:
    return read_unbounded(path)


def _recipe(data: Path, world: str) -> UnboundedRecipe:
    path = _files(data).get(world)
    if path is None or not path.is_file():
        raise NotFoundError(f"world: there is no unbounded one called {world}")
    status = path.stat()
    return _read(path, (status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=CACHED_WORLDS)
def _ground(recipe: UnboundedRecipe) -> TiledHeightMap:
    return recipe.ground(TILE, CACHED_TILES)


@functools.lru_cache(maxsize=CACHED_REPLIES)
def encoded_tile(recipe: UnboundedRecipe, layer: str, x: int, z: int, as_png: bool) -> bytes:
    with _generation_slots:
        tile = _ground(recipe).tile(x, z)
    if layer == "splat":
        values = tile.splat(recipe.mapper())
    elif layer == "normal":
        values = np.rint(127.5 * (tile.normals() + 1)).astype(np.uint8)
    else:
        values = encodings.scale_to_uint16(tile.data, 0, recipe.relief) if as_png else tile.data.astype("<f4")
    return png(values) if as_png else values.tobytes()


@router.get("")
def list_unbounded_worlds(settings: Settings) -> list[str]:
    """List the unbounded worlds' names."""
    return sorted(_files(settings.data))


@router.get("/{world}")
def get_unbounded_world(settings: Settings, world: Name) -> dict[str, Any]:
    """Get an unbounded world's settings. `png_range` gives the metres at 0 and at 65535 in a height PNG."""
    recipe = _recipe(settings.data, world)
    facts = {"name": world, "tile_size": TILE, "layers": LAYERS, "png_range": (0, recipe.relief)}
    return facts | {"recipe": recipe.model_dump(mode="json", exclude_none=True)}


@router.get(
    "/{world}/tiles/{layer}/{x}/{z}.{format}",
    response_class=Response,
    responses=cached_responses(*MEDIA_TYPES.values()),
)
def get_unbounded_tile(
    request: Request,
    settings: Settings,
    world: Name,
    layer: Annotated[str, InPath(description=f"One of {', '.join(LAYERS)}.", examples=["height"])],
    x: Index,
    z: Index,
    format: Annotated[str, InPath(description="png or bin.", examples=["png"])],
    seed: Annotated[int | None, Query(ge=0, le=2**64 - 1, description="Unset: the world's own.")] = None,
) -> Response:
    """Get an unbounded world's tile.

    256 × 256 values from the cell (256·x, 256·z), encoded as a baked world's are. x and z may be negative.
    """
    recipe = _recipe(settings.data, world)
    if layer not in LAYERS or format not in MEDIA_TYPES:
        raise NotFoundError(f"tile: there are {', '.join(LAYERS)}, as .png or .bin (got {layer} as .{format})")
    recipe = recipe if seed is None else recipe.model_copy(update={"seed": seed})
    return cached_reply(request, None, encoded_tile(recipe, layer, x, z, format == "png"), MEDIA_TYPES[format])
