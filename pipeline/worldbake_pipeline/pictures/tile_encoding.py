"""A tile's bytes in each of its encodings, and a layer's TileJSON. The service and the static export share them."""

from typing import Any, Literal

import numpy as np

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures import encodings
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.pictures.pyramid import RELIEF, deepest_zoom, read_tile, relief_tile, value_range
from worldbake_pipeline.pictures.web_maps import WebMapPlacement
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.reading.world import World

Format = Literal["png", "bin"]
PICTURES = (*encodings.HEIGHT_COLOURS, RELIEF)  # these are drawn from layers, and exist only as PNG
MAPLIBRE_ENCODINGS = {"terrarium": "terrarium", "terrain-rgb": "mapbox"}


def tiled_layers(world: World, kind: Format) -> list[str]:
    maps = [name for name, layer in world.manifest.stored_layers.items() if not layer.voxels]
    return maps + [*PICTURES] * (kind == "png")


def png_range(world: World, layer: str) -> tuple[float, float] | None:
    """The values that 0 and 65535 represent in a layer's PNG, or None if its values are stored as they are."""
    return None if world.manifest.find_layer(layer).dtype in ("uint8", "uint16") else value_range(world, layer)


def tile_bytes(world: World, layer: str, window: Window, step: int, kind: Format) -> bytes:
    if layer == RELIEF:
        return png(relief_tile(world, window, step))
    if layer in encodings.HEIGHT_COLOURS:
        return png(encodings.HEIGHT_COLOURS[layer](read_tile(world, "height", window, step)))
    values = read_tile(world, layer, window, step)
    if kind == "bin":
        return values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    span = png_range(world, layer)
    return png(encodings.scale_to_uint16(values, *span) if span else values)


def tilejson(
    world: World, layer: str, tiles: str, place: WebMapPlacement, window: Window | None = None
) -> dict[str, Any]:
    """TileJSON 3.0.0 for the PNG tiles at the URL template `tiles`, which cover a window or the whole world."""
    x, z, width, depth = window or world.manifest.window
    edges = np.array([x, x + width]) - 0.5, np.array([z, z + depth]) - 0.5
    (west, east), (north, south) = place.position(*edges)
    document = {
        "tilejson": "3.0.0",
        "name": f"{world.path.name} {layer}",
        "scheme": "xyz",
        "tiles": [tiles],
        "minzoom": place.zoom,
        "maxzoom": place.zoom + deepest_zoom(world.size),
        "bounds": [west, south, east, north],
        "tileSize": TILE,
    }
    if layer in MAPLIBRE_ENCODINGS:
        document["encoding"] = MAPLIBRE_ENCODINGS[layer]
    if layer not in PICTURES and (span := png_range(world, layer)):
        document["png_range"] = span
    return document
