"""Rivers, lakes and deltas as shapes. A feature's properties are its table's own columns."""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.links import stream_links
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE
from worldbake_pipeline.terrain.sketch.geojson import orient_rings

OUTLINE_SAMPLES = 4096  # along the longer side of what is baked
COARSEST = 256  # cells to a sample, which divides any region
Table = dict[str, Array]


class MapFeature(NamedTuple):
    kind: str  # a GeoJSON geometry's type
    coordinates: Any  # nested lists, whose leaves are arrays of [x, z] in cells
    bounds: tuple[float, ...]  # west, north, east, south
    size: float  # a river's discharge, a road's length, a town's radius, or else an area
    properties: Callable[[], dict[str, Any]]  # a large world has too many rivers to describe them all for each request

    def touches(self, west: float, north: float, east: float, south: float) -> bool:
        box = self.bounds
        return box[0] <= east and box[1] <= south and box[2] >= west and box[3] >= north


def _to_json_list(values: Array) -> Any:
    """JSON has no NaN."""
    has_nan = values.dtype.kind == "f" and not np.isfinite(values).all()
    return (np.ma.masked_invalid(values) if has_nan else values).tolist()


def bounds_of(outline: Array) -> tuple[float, ...]:
    return *outline.min(axis=0).tolist(), *outline.max(axis=0).tolist()


def _feature(kind: str, coordinates: Any, outline: Array, row: dict[str, Any]) -> MapFeature:
    return MapFeature(kind, coordinates, bounds_of(outline), row["area"], lambda: row)


def _rows(table: Table) -> list[dict[str, Any]]:
    columns = {name: _to_json_list(column) for name, column in table.items() if len(column) == len(table["x"])}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _point(row: dict[str, Any]) -> MapFeature:
    position = np.array([row["x"], row["z"]], np.float64)
    return _feature("Point", position, position[None], row)


def rivers(world: World) -> list[MapFeature]:
    """Lines that run downstream. The properties are the last node's before the junction; `along` has every node's."""
    table = world.rivers
    edges, positions = table.pop("edges"), np.column_stack([table.pop("x"), table.pop("z")]).astype(np.float64)
    columns = {name: column for name, column in table.items() if len(column) == len(positions)}

    def describe(run: Array) -> dict[str, Any]:
        along = {name: _to_json_list(column[run]) for name, column in columns.items()}
        ends = {"from_node": int(run[0]), "to_node": int(run[-1])}
        last = {name: values[-2] for name, values in along.items()}
        del along["name"]  # the others are numbers
        return last | ends | {"along": along}

    features = []
    for run in map(np.array, stream_links(edges.reshape(-1, 2), len(positions))):
        line, discharge = positions[run], float(columns["discharge"][run[-2]])
        features.append(MapFeature("LineString", line, bounds_of(line), discharge, functools.partial(describe, run)))
    return features


def lakes(world: World) -> list[MapFeature]:
    """Outlines of the baked cells that each lake wets. A lake with none that show in the overview is a point."""
    from rasterio.features import shapes  # slow to import

    rows, box = _rows(world.lakes), (coverage := Coverage.of(world.manifest)).bounds
    step = min(1 << ((max(box.shape) - 1) // OUTLINE_SAMPLES).bit_length(), COARSEST)
    levels, polygons = defaultdict(list), defaultdict(list)
    for number, row in enumerate(rows):
        levels[row["level"]].append(number)
    grid = box.reduced(step)
    wet, surface = np.zeros(grid.shape, np.bool_), np.zeros(grid.shape, np.float32)
    for part in [box] if coverage.complete else coverage.windows:
        cells = part.reduced(step).within(grid)
        wet[cells] = world.read("water_kind", *part, step=step) == LAKE
        surface[cells] = world.read("water_surface", *part, step=step)
    for shape, level in shapes(surface, wet):
        corners = (np.array(ring) * step + (box.x, box.z) for ring in shape["coordinates"])
        rings = [np.minimum(ring, world.size) - 0.5 for ring in corners]
        gaps = {
            number: np.hypot(*(rings[0] - (rows[number]["x"], rows[number]["z"])).T).min() for number in levels[level]
        }
        polygons[min(gaps, key=gaps.__getitem__, default=None)].append(rings)
    return [
        _feature("MultiPolygon", parts, np.concatenate([rings[0] for rings in parts]), row)
        if (parts := polygons[number])
        else _point(row)
        for number, row in enumerate(rows)
    ]


def deltas(world: World) -> list[MapFeature]:
    return [_point(row) for row in _rows(world.deltas)]


WATERS: dict[str, Callable[[World], list[MapFeature]]] = {"rivers": rivers, "lakes": lakes, "deltas": deltas}


def _transform(coordinates: Any, place: Callable[[Array], Array]) -> Any:
    if isinstance(coordinates, list):
        return [_transform(part, place) for part in coordinates]
    return place(coordinates).tolist()


def as_geojson(number: int, feature: MapFeature, place: Callable[[Array], Array]) -> dict[str, Any]:
    placed = _transform(feature.coordinates, place)
    geometry = {
        "type": feature.kind,
        "coordinates": list(map(orient_rings, placed)) if feature.kind == "MultiPolygon" else placed,
    }
    return {"type": "Feature", "id": number, "geometry": geometry, "properties": feature.properties()}
