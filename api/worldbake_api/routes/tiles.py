"""The tile pyramid of each map layer, and its TileJSON."""

from typing import Annotated, Any
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, Path, Request, Response

from worldbake_api.caching import documented, reply, reply_json
from worldbake_api.snapshots import Revision
from worldbake_api.tiles import PICTURES, Format, check_layer, encoded_tile, png_range
from worldbake_flows.refusals import NotFoundError
from worldbake_pipeline.pictures.pyramid import deepest_zoom, map_position
from worldbake_pipeline.store.layers import MAPS, TILE

router = APIRouter(prefix="/v1/worlds/{world}/tiles", tags=["tiles"])

MEDIA_TYPES = {"png": "image/png", "bin": "application/octet-stream"}
MAPLIBRE_ENCODINGS = {"terrarium": "terrarium", "terrain-rgb": "mapbox"}
LayerName = Annotated[
    str, Path(description=f"One of {', '.join((*MAPS, *PICTURES))}, or a step's own.", examples=["height"])
]
Index = Annotated[int, Path(examples=[0])]


@router.get("/{layer}/{zoom}/{x}/{z}.{format}", response_class=Response, responses=documented(*MEDIA_TYPES.values()))
def get_tile(
    request: Request,
    snapshot: Revision,
    layer: LayerName,
    zoom: Index,
    x: Index,
    z: Index,
    format: Annotated[str, Path(description="png or bin.", examples=["png"])],
) -> Response:
    """256 × 256 values. Zoom 0 is the whole world. A .bin tile is the layer's own type, little-endian, by rows."""
    if format not in MEDIA_TYPES:
        raise NotFoundError(f"format: a tile's name ends in .png or .bin (got .{format})")
    kind: Format = "png" if format == "png" else "bin"
    return reply(request, snapshot, encoded_tile(snapshot, layer, zoom, x, z, kind), MEDIA_TYPES[kind])


@router.get("/{layer}.json", response_model=dict[str, Any], responses=documented())
def get_tilejson(request: Request, snapshot: Revision, layer: LayerName) -> Response:
    """TileJSON 3.0.0 for a layer's PNG tiles. Its URLs are pinned, so a map never mixes two revisions."""
    check_layer(snapshot, layer, "png")
    size, revision = snapshot.manifest.size, snapshot.manifest.revision
    (west, east), (north, south) = map_position(size, *(np.array([-0.5, side - 0.5]) for side in size))
    # The fingerprint keeps a browser's cache right even if the world's folder is replaced by hand.
    tiles = f"{request.base_url}v1/worlds/{quote(snapshot.name)}/tiles/{layer}/{{z}}/{{x}}/{{y}}.png"
    document = {
        "tilejson": "3.0.0",
        "name": f"{snapshot.name} {layer}",
        "scheme": "xyz",
        "tiles": [f"{tiles}?revision={revision}&fingerprint={snapshot.fingerprint}"],
        "minzoom": 0,
        "maxzoom": deepest_zoom(size),
        "bounds": [west, south, east, north],
        "tileSize": TILE,
    }
    if layer in MAPLIBRE_ENCODINGS:
        document["encoding"] = MAPLIBRE_ENCODINGS[layer]
    if layer not in PICTURES and (span := png_range(snapshot, layer)):
        document["png_range"] = span
    return reply_json(request, snapshot, document)
