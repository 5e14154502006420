"""A tile's bytes in each of its encodings, and a layer's TileJSON. The service and the static export share them."""

from typing import Any, Literal

import numpy as np

from worldbake_pipeline.base.errors import NotBakedError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures import encodings
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.pictures.pyramid import RELIEF, deepest_zoom, value_range
from worldbake_pipeline.pictures.unbaked import read_map
from worldbake_pipeline.pictures.web_maps import WebMapPlacement
from worldbake_pipeline.store.format.compression import pad_edges
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.reading.world import World, regions_of

Format = Literal["png", "bin"]
PICTURES = (*encodings.HEIGHT_COLOURS, RELIEF)  # these are drawn from layers, and exist only as PNG
MAPLIBRE_ENCODINGS = {"terrarium": "terrarium", "terrain-rgb": "mapbox"}


def tiled_layers(world: World, kind: Format) -> list[str]:
    maps = [name for name, layer in world.manifest.stored_layers.items() if not layer.voxels]
    return maps + [*PICTURES] * (kind == "png")


def png_range(world: World, layer: str) -> tuple[float, float] | None:
    """The values that 0 and 65535 represent in a layer's PNG, or None if its values are stored as they are."""
    return None if world.manifest.find_layer(layer).dtype in ("uint8", "uint16") else value_range(world, layer)


def _relief_tile(world: World, window: Window, step: int) -> Array:
    """RGBA, clear past the world's edge."""
    from worldbake_pipeline.pictures.preview import paint_tile  # slow to import

    picture, tile = paint_tile(world, RELIEF, window, step), np.zeros((TILE, TILE, 4), np.uint8)
    padded = pad_edges(picture, (TILE, TILE))
    for band in range(3):  # several times as fast as copying three bytes at a time
        tile[..., band] = padded[..., band]
    tile[: picture.shape[0], : picture.shape[1], 3] = 255
    return tile


def has_tile(world: World, layer: str, window: Window, step: int) -> bool:
    """Whether any of a tile is baked, or it is zoomed out and the backdrop has its layer."""
    backdrop = world.manifest.backdrop
    if step > 1 and backdrop and layer in (*backdrop.layers, *PICTURES):
        return True
    return bool(regions_of(world).coverage.parts(window))


def tile_bytes(world: World, layer: str, window: Window, step: int, kind: Format) -> bytes:
    """Past the world's edge, a tile repeats the edge's values. Raises `NotBakedError` unless `has_tile`."""
    if not has_tile(world, layer, window, step):
        raise NotBakedError(window, window)
    if layer == RELIEF:
        return png(_relief_tile(world, window, step))
    to_colours = encodings.HEIGHT_COLOURS.get(layer)
    values = pad_edges(read_map(world, "height" if to_colours else layer, window, step), (TILE, TILE))
    if to_colours:
        return png(to_colours(values))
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
