"""Where a web map draws a world, and a MapLibre style that shows it."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.pictures.pyramid import deepest_zoom
from worldbake_pipeline.store.format.layers import TILE

EQUATOR = 40_075_016.686  # metres
DEEPEST = 22  # the zoom at which web maps stop
SOURCE_KEYS = ("tiles", "minzoom", "maxzoom", "bounds", "tileSize", "encoding")  # what a style takes of TileJSON
# With no `glyphs` in the style, MapLibre draws the names in the browser's own fonts.
SHAPE_LAYERS: dict[str, dict[str, Any]] = {
    "roads": {"type": "line", "paint": {"line-color": "#f4dfb0", "line-width": 2}},
    "towns": {
        "type": "symbol",
        "layout": {"text-field": ["get", "name"], "text-size": 14, "text-anchor": "bottom"},
        "paint": {"text-color": "#fff", "text-halo-color": "#000", "text-halo-width": 1.5},
    },
}


class WebMapPlacement(NamedTuple):
    """The web map tile that the world's zoom-0 tile occupies. By default that is the whole Earth."""

    size: tuple[int, int]
    zoom: int = 0
    x: int = 0
    y: int = 0

    def position(self, x: Array, z: Array) -> tuple[Array, Array]:
        """The longitude and latitude of positions in cells."""
        side, across = TILE << deepest_zoom(self.size), 1 << self.zoom
        east, south = (self.x + (x + 0.5) / side) / across, (self.y + (z + 0.5) / side) / across
        return 360 * east - 180, np.degrees(np.arctan(np.sinh(math.pi * (1 - 2 * south))))

    def coordinates(self, points: Array) -> Array:
        """The same for GeoJSON, from [..., 2]: rounded, but to far less than a cell."""
        return np.stack(self.position(*points.T), axis=-1).round(9 if self.zoom else 7)

    def web_tile(self, zoom: int, x: int, z: int) -> tuple[int, int, int]:
        return self.zoom + zoom, (self.x << zoom) + x, (self.y << zoom) + z

    def own_tile(self, zoom: int, x: int, y: int) -> tuple[int, int, int] | None:
        """Convert a web map's tile to the world's, or None if the world has no such zoom."""
        if not 0 <= (own := zoom - self.zoom) <= deepest_zoom(self.size):
            return None
        return own, x - (self.x << own), y - (self.y << own)


def place_on_web_map(size: tuple[int, int], cell_size: float, to_scale: bool) -> WebMapPlacement:
    """With `to_scale`, choose the zoom and northern latitude at which cells are drawn at their true width."""
    if not to_scale:
        return WebMapPlacement(size)
    side = TILE << deepest_zoom(size)
    zoom = min(max(math.floor(math.log2(EQUATOR / (side * cell_size))), 0), DEEPEST - deepest_zoom(size))
    shrinking = min(max(side * cell_size * 2**zoom / EQUATOR, 0.5), 1)  # the latitude's cosine
    middle = (1 - math.acosh(1 / shrinking) / math.pi) / 2 * 2**zoom
    return WebMapPlacement(size, zoom, 2**zoom // 2, max(round(middle - size[1] / side / 2), 0))


def maplibre_style(
    place: WebMapPlacement, cell_size: float, source: Callable[[str], dict[str, Any]], shapes: Mapping[str, str]
) -> dict[str, Any]:
    """The `relief` pictures over the ground in 3D. `source` gives a layer's TileJSON.

    `shapes` has the URL of the GeoJSON of `towns` and of `roads`, if the world has them.
    """
    sources: dict[str, dict[str, Any]] = {
        name: {"type": kind} | {key: value for key, value in source(layer).items() if key in SOURCE_KEYS}
        for name, kind, layer in (("picture", "raster", "relief"), ("ground", "raster-dem", "terrarium"))
    }
    west, south, east, north = sources["picture"]["bounds"]
    drawn_cell = EQUATOR * math.cos(math.radians(south + north) / 2) / (TILE << deepest_zoom(place.size) + place.zoom)
    return {
        "version": 8,
        "center": [(west + east) / 2, (south + north) / 2],
        "zoom": max(math.log2(360 / (east - west)), place.zoom),
        "pitch": 60,
        "sources": sources | {name: {"type": "geojson", "data": url} for name, url in shapes.items()},
        "terrain": {"source": "ground", "exaggeration": drawn_cell / cell_size},
        "layers": [
            {"id": "relief", "type": "raster", "source": "picture"},
            *({"id": name, "source": name} | look for name, look in SHAPE_LAYERS.items() if name in shapes),
        ],
    }
