"""A tile's bytes, in each of its encodings."""

import threading
from collections import OrderedDict
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from worldbake_api.snapshots import Snapshot
from worldbake_flows.refusals import NotFoundError
from worldbake_pipeline.pictures import encodings
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.pictures.pyramid import RELIEF, deepest_zoom, read_tile, relief_tile, tile_window
from worldbake_pipeline.store.layers import LAYERS, MAPS
from worldbake_pipeline.store.overviews import STORED_STEPS

Format = Literal["png", "bin"]
PICTURES = (*encodings.HEIGHT_COLOURS, RELIEF)  # these are drawn from layers, and exist only as PNG
CACHE_BYTES = 128 << 20
RANGE_SAMPLES = 4096  # along a side


def check_layer(snapshot: Snapshot, layer: str, kind: Format) -> None:
    names = [name for name in MAPS if name in snapshot.manifest.layers] + [*PICTURES] * (kind == "png")
    if layer not in names:
        raise NotFoundError(f"layer: {layer} has no .{kind} tiles. These have: {', '.join(names)}.")


_ranges: WeakKeyDictionary[Snapshot, dict[str, tuple[float, float]]] = WeakKeyDictionary()


def png_range(snapshot: Snapshot, layer: str) -> tuple[float, float] | None:
    """What 0 and 65535 stand for in a layer of floats. There is one range for the whole world, so tiles join."""
    if LAYERS[layer].dtype != "float32":
        return None
    world, known = snapshot.world, _ranges.setdefault(snapshot, {})
    if layer not in known:
        if layer in ("height", "water_surface"):
            low, high = world.summary["lowest"], world.summary["highest"]
        else:
            step = next(step for step in (1, *STORED_STEPS) if max(world.size) <= RANGE_SAMPLES * step)
            values = np.nan_to_num(world.read(layer, step=step))
            low, high = float(values.min()), float(values.max())
        known[layer] = low, high if high > low else low + 1
    return known[layer]


def _encode(snapshot: Snapshot, layer: str, zoom: int, x: int, z: int, kind: Format) -> bytes:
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


class TileCache:
    """The tiles last served, by the contents of their revision."""

    def __init__(self) -> None:
        self._tiles: OrderedDict[tuple[object, ...], bytes] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(self, snapshot: Snapshot, layer: str, zoom: int, x: int, z: int, kind: Format) -> bytes:
        key = snapshot.fingerprint, layer, zoom, x, z, kind
        with self._lock:
            if tile := self._tiles.get(key):
                self._tiles.move_to_end(key)
                return tile
        tile = _encode(snapshot, layer, zoom, x, z, kind)
        with self._lock:
            self._bytes += len(tile) - len(self._tiles.get(key, b""))
            self._tiles[key] = tile
            while self._bytes > CACHE_BYTES:
                self._bytes -= len(self._tiles.popitem(last=False)[1])
        return tile
