"""Each lake's name, level and outline, traced from its cells."""

import json
from collections import defaultdict

import numpy as np
import shapely
import shapely.affinity
from rasterio.features import shapes

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE

NAME = "lakes.json"
TILE = 1024
SMOOTHING = 0.75  # cells: just enough to take the steps out of a diagonal shore


def _pieces(export: Export, tile: Window) -> list[tuple[float, shapely.Polygon]]:
    """The level and polygon of each piece of lake in a tile, in cells from the window's corner."""
    if not (wet := export.world.read("water_kind", *tile) == LAKE).any():
        return []
    found = shapes(export.world.read("water_surface", *tile), wet)
    corner = tile.x - export.window.x, tile.z - export.window.z
    return [(level, shapely.affinity.translate(shapely.geometry.shape(shape), *corner)) for shape, level in found]


def write_lakes(export: Export) -> SidecarFields:
    cell_size, by_level, lakes = export.world.cell_size, defaultdict(list), list[SidecarFields]()
    window, table = export.window, export.world.lakes
    for tile in window.tiles(TILE):  # on one thread, since rasterio changes the warning filters as it traces
        for level, piece in _pieces(export, tile):
            by_level[level].append(piece)

    def ring(line: shapely.LinearRing) -> SidecarFields:
        x, z = ((np.array(line.coords)[:-1] - 0.5) * cell_size).round(4).T.tolist()
        return {"x": x, "z": z}

    def name_of(shore: shapely.Polygon, level: float) -> str:
        """That of the nearest of the world's lakes at this level."""
        rows = np.flatnonzero(table["level"].astype(np.float32) == np.float32(level))
        places = shapely.points(table["x"][rows] - window.x + 0.5, table["z"][rows] - window.z + 0.5)
        return str(table["name"][rows[shapely.distance(shore, places).argmin()]]) if rows.size else ""

    for level, parts in sorted(by_level.items()):
        for lake in shapely.get_parts(shapely.union_all(parts)):
            shore = shapely.orient_polygons(lake.simplify(min(SMOOTHING, lake.area / lake.length)), exterior_cw=True)
            rings = {"outline": ring(shore.exterior), "islands": [ring(island) for island in shore.interiors]}
            lakes.append({"name": name_of(lake, level), "level": level, "area": lake.area * cell_size**2} | rings)
    lakes.sort(key=lambda lake: -lake["area"])
    for number, lake in enumerate(lakes):
        lake["name"] = lake["name"] or f"lake_{number}"
    export.put(NAME, json.dumps({"lakes": lakes}).encode())
    return {"lakes": NAME}
