"""A tile's bytes, in each of its encodings."""

import threading
from typing import Literal

import cachetools

from worldbake_api.snapshots import Snapshot
from worldbake_flows.refusals import NotFoundError
from worldbake_pipeline.pictures import encodings
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.pictures.pyramid import RELIEF, deepest_zoom, read_tile, relief_tile, tile_window, value_range

Format = Literal["png", "bin"]
PICTURES = (*encodings.HEIGHT_COLOURS, RELIEF)  # these are drawn from layers, and exist only as PNG
CACHE_BYTES = 128 << 20


def check_layer(snapshot: Snapshot, layer: str, kind: Format) -> None:
    names = [name for name, found in snapshot.manifest.stored_layers.items() if not found.voxels]
    names += [*PICTURES] * (kind == "png")
    if layer not in names:
        raise NotFoundError(f"layer: {layer} has no .{kind} tiles. These have: {', '.join(names)}.")


def png_range(snapshot: Snapshot, layer: str) -> tuple[float, float] | None:
    """What 0 and 65535 stand for in the PNG of a layer whose own values do not fit one."""
    fits = snapshot.manifest.find_layer(layer).dtype in ("uint8", "uint16")
    return None if fits else value_range(snapshot.world, layer)


@cachetools.cached(
    cachetools.LRUCache(CACHE_BYTES, len), lambda snapshot, *place: (snapshot.fingerprint, *place), threading.Lock()
)
def encoded_tile(snapshot: Snapshot, layer: str, zoom: int, x: int, z: int, kind: Format) -> bytes:
    """The tiles last served are kept, by the contents of their revision."""
    check_layer(snapshot, layer, kind)
    world = snapshot.world
    if not (place := tile_window(world.size, zoom, x, z)):
        raise NotFoundError(
            f"tile: {zoom}/{x}/{z} is outside the world, whose zooms are 0 to {deepest_zoom(world.size)}"
        )
    if layer == RELIEF:
        return png(relief_tile(world, *place))
    if layer in encodings.HEIGHT_COLOURS:
        return png(encodings.HEIGHT_COLOURS[layer](read_tile(world, "height", *place)))
    values = read_tile(world, layer, *place)
    if kind == "bin":
        return values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    span = png_range(snapshot, layer)
    return png(encodings.sixteen_bits(values, *span) if span else values)
