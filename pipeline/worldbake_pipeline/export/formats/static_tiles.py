"""A static tree for a CDN: the service's PNG tiles with their TileJSON, its towns and roads, and the voxel chunks."""

import functools
import json

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.town_features import SETTLEMENT
from worldbake_pipeline.export.common.water_features import as_geojson
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.pyramid import deepest_zoom, tile_window
from worldbake_pipeline.pictures.tile_encoding import has_tile, tile_bytes, tiled_layers, tilejson
from worldbake_pipeline.pictures.web_maps import WebMapPlacement, maplibre_style, place_on_web_map
from worldbake_pipeline.store.format.layers import CHUNK, TILE, VOXEL_LAYERS
from worldbake_pipeline.store.reading.chunks import AIR, EMPTY, ChunkIndexes, ChunkReader
from worldbake_pipeline.store.reading.world import Regions, regions_of

TILES, CHUNKS = "tiles/{layer}/{z}/{x}/{y}.png", "chunks/{layer}/{cx}/{cz}/{cy}.zz"
OPEN_REGIONS = 32
MANIFEST_FIELDS = {"revision", "size", "cell_size", "sea_level", "datum", "block_height", "voxel_height", "palette"}
MANIFEST_FIELDS |= {"biomes", "species", "georeference"}


def _write_chunks(export: Export, voxels: ChunkReader, window: Window) -> None:
    """Buried rock and open sea repeat a few chunks, so each hash's stream is read and verified once."""
    streams = {EMPTY: AIR}
    for column in window.tiles(CHUNK):
        cx, cz = column.x // CHUNK, column.z // CHUNK
        for layer in VOXEL_LAYERS:
            for cy, key in enumerate(voxels.keys(layer, cx, cz)):
                if key not in streams:
                    streams[key] = voxels.stream(layer, cx, cy, cz)[1]
                if key != EMPTY:
                    export.put(CHUNKS.format(layer=layer, cx=cx, cy=cy, cz=cz), streams[key])


def _write_tile(export: Export, voxels: ChunkReader, placement: WebMapPlacement, at: tuple[int, int, int]) -> None:
    """Write one tile of every layer, and at the deepest zoom the chunks under it."""
    (zoom, x, y), place = placement.web_tile(*at), tile_window(export.world.size, *at)
    assert place
    for layer in (layer for layer in tiled_layers(export.world, "png") if has_tile(export.world, layer, *place)):
        export.put(TILES.format(layer=layer, z=zoom, x=x, y=y), tile_bytes(export.world, layer, *place, "png"))
    if place[1] == 1:
        _write_chunks(export, voxels, place[0].clipped(export.window))


def _write_shapes(export: Export, placement: WebMapPlacement, name: str) -> str:
    """Write the towns or the roads that touch the window, in the tiles' longitude and latitude. Return the file."""
    window, found = export.window, enumerate(SETTLEMENT[name](export.world))
    box, place = (window.x, window.z, window.east - 1, window.south - 1), placement.coordinates
    features = [as_geojson(number, feature, place) for number, feature in found if feature.touches(*box)]
    export.put(file := f"{name}.geojson", json.dumps({"type": "FeatureCollection", "features": features}).encode())
    return file


def _places(export: Export, step: int) -> list[tuple[int, int]]:
    """The x and z of the window's tiles at one zoom. Those with no baked cell end at the backdrop's own resolution."""
    side, backdrop = TILE * step, export.world.manifest.backdrop
    if backdrop and step >= max(backdrop.step, 2):
        parts = list(export.window.tiles(side))
    else:
        parts = regions_of(export.world).coverage.tiles(export.window, side)
    return sorted({(part.x // side, part.z // side) for part in parts})


def write(export: Export) -> SidecarFields:
    world, deepest = export.world, deepest_zoom(export.world.size)
    placement = place_on_web_map(world.size, world.cell_size, bool(export.settings.to_scale))
    places = [(zoom, *at) for zoom in range(deepest + 1) for at in _places(export, 1 << (deepest - zoom))]
    indexes = ChunkIndexes(OPEN_REGIONS, checksums=True)  # so that a stream is verified without being inflated
    voxels = Regions.of(world.path, world.manifest, indexes).voxels
    try:
        for _ in export.each(functools.partial(_write_tile, export, voxels, placement), places):
            pass
    finally:
        indexes.clear()
    base, layers = f"{export.settings.url.rstrip('/')}/" if export.settings.url else "", tiled_layers(world, "png")
    documents = {
        f"{layer}.json": tilejson(world, layer, base + TILES.replace("{layer}", layer), placement, export.window)
        for layer in layers
    }
    shapes = {name: base + _write_shapes(export, placement, name) for name in SETTLEMENT if world.manifest.towns}
    if export.settings.to_scale:
        style = maplibre_style(placement, world.cell_size, lambda layer: documents[f"{layer}.json"], shapes)
        documents["style.json"] = style
    documents["index.json"] = world.manifest.model_dump(mode="json", include=MANIFEST_FIELDS) | {
        "block_kinds": world.block_kinds,
        "block_states": world.block_states,
        "window": export.window._asdict(),
        "tilejson": {layer: f"{base}{layer}.json" for layer in layers},
        "geojson": shapes,
        "baked": [part._asdict() for part in regions_of(world).coverage.parts(export.window)],
        "chunk_size": CHUNK,
        "chunks": {layer: base + CHUNKS.replace("{layer}", layer) for layer in VOXEL_LAYERS},
    }
    for name, document in documents.items():
        export.put(name, json.dumps(document, indent=1, sort_keys=True).encode())
    return {"layers": layers, "max_zoom": placement.zoom + deepest}
