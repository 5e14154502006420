"""The tile pyramid of each map layer, and its TileJSON."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Request, Response

from worldbake_api.caching import cached_json_reply, cached_reply, cached_responses
from worldbake_api.snapshots import Revision, Snapshot
from worldbake_api.tile_process import TileRequest
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_pipeline.base.errors import NotBakedError
from worldbake_pipeline.export.common.town_features import SETTLEMENT
from worldbake_pipeline.pictures.pyramid import deepest_zoom, tile_window
from worldbake_pipeline.pictures.tile_encoding import PICTURES, Format, has_tile, tiled_layers, tilejson
from worldbake_pipeline.pictures.web_maps import WebMapPlacement, maplibre_style, place_on_web_map
from worldbake_pipeline.store.format.layers import MAPS

router = APIRouter(prefix="/v1/worlds/{world}", tags=["tiles"])

MEDIA_TYPES = {"png": "image/png", "bin": "application/octet-stream"}
LayerName = Annotated[
    str, Path(description=f"One of {', '.join((*MAPS, *PICTURES))}, or a step's own.", examples=["height"])
]
Index = Annotated[int, Path(examples=[0])]
ToScale = Annotated[bool, Query(description="Number the tiles so that a web map draws the world at its true size.")]


def _check_layer(snapshot: Snapshot, layer: str, kind: Format) -> None:
    if layer not in (names := tiled_layers(snapshot.world, kind)):
        raise NotFoundError(f"layer: {layer} has no .{kind} tiles. These have: {', '.join(names)}.")


def _placement(snapshot: Snapshot, to_scale: bool) -> WebMapPlacement:
    return place_on_web_map(snapshot.manifest.size, snapshot.manifest.cell_size, to_scale)


def _world_url(request: Request, snapshot: Snapshot) -> str:
    return f"{request.base_url}v1/worlds/{quote(snapshot.name)}"


def _tilejson(request: Request, snapshot: Snapshot, layer: str, to_scale: bool) -> dict[str, Any]:
    tiles = f"{_world_url(request, snapshot)}/tiles/{layer}/{{z}}/{{x}}/{{y}}.png"
    pinned = f"{tiles}?revision={snapshot.manifest.revision}&fingerprint={snapshot.fingerprint}"
    return tilejson(snapshot.world, layer, pinned + "&to_scale=true" * to_scale, _placement(snapshot, to_scale))


@router.get(
    "/tiles/{layer}/{zoom}/{x}/{z}.{format}", response_class=Response, responses=cached_responses(*MEDIA_TYPES.values())
)
async def get_tile(
    request: Request,
    snapshot: Revision,
    layer: LayerName,
    zoom: Index,
    x: Index,
    z: Index,
    format: Annotated[str, Path(description="png or bin.", examples=["png"])],
    to_scale: ToScale = False,
) -> Response:
    """Get a tile of 256 × 256 values. Zoom 0 is the whole world. A .bin has the layer's type, little-endian by rows."""
    if format not in MEDIA_TYPES:
        raise NotFoundError(f"format: a tile's name ends in .png or .bin (got .{format})")
    kind: Format = "png" if format == "png" else "bin"
    if to_scale:
        if not (own := _placement(snapshot, to_scale).own_tile(zoom, x, z)):
            raise NotFoundError(f"tile: to scale, the world has no zoom {zoom}. Its TileJSON gives those that it has.")
        zoom, x, z = own
    _check_layer(snapshot, layer, kind)
    world = snapshot.world
    if not (place := tile_window(world.size, zoom, x, z)):
        deepest = deepest_zoom(world.size)
        raise NotFoundError(f"tile: {zoom}/{x}/{z} is outside the world, whose zooms are 0 to {deepest}")
    if not has_tile(world, layer, *place):
        raise NotBakedError(place[0], place[0])
    tile = TileRequest(world.path, snapshot.fingerprint, layer, *place, kind)
    drawn = await request.app.state.tiles.get(tile, world, request.is_disconnected)
    return cached_reply(request, snapshot, drawn, MEDIA_TYPES[kind]) if drawn else Response(status_code=204)


@router.get("/tiles/{layer}.json", response_model=dict[str, Any], responses=cached_responses())
def get_tilejson(request: Request, snapshot: Revision, layer: LayerName, to_scale: ToScale = False) -> Response:
    """Get the TileJSON 3.0.0 of a layer's PNG tiles. Its URLs are pinned, so a map never mixes two revisions."""
    _check_layer(snapshot, layer, "png")
    return cached_json_reply(request, snapshot, _tilejson(request, snapshot, layer, to_scale))


@router.get("/style.json", response_model=dict[str, Any], responses=cached_responses())
def get_map_style(request: Request, snapshot: Revision) -> Response:
    """Get a MapLibre style that shows the world in 3D, at its true size."""
    place, cell_size = _placement(snapshot, True), snapshot.manifest.cell_size
    base, query = _world_url(request, snapshot), f"coordinates=to_scale&revision={snapshot.manifest.revision}"
    shapes = {name: f"{base}/{name}?{query}" for name in SETTLEMENT if snapshot.manifest.towns}
    document = maplibre_style(place, cell_size, lambda layer: _tilejson(request, snapshot, layer, True), shapes)
    return cached_json_reply(request, snapshot, document)
