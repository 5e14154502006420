"""Joining the parts of imported shapes, and cutting them to the map."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.terrain.sketch.geometry import Shape

SIMPLIFY_POINTS = 2048  # at a time, since the time can grow with their square
EDGE_SNAP = 0.05  # cells by which rounding in other coordinates may put a point on the map's edge beyond it


def joined_lines(lines: Sequence[Array]) -> list[Array]:
    """Lines joined end to end, in any order. If they make one line only when some are turned, the longest leads."""
    if len(lines) < 2 or min(map(len, lines)) < 2:
        return list(lines)
    whole = shapely.MultiLineString([line.tolist() for line in lines])
    merged, either_way = (shapely.line_merge(whole, directed=directed) for directed in (True, False))
    if merged.geom_type != "LineString" and either_way.geom_type == "LineString":
        longest = shapely.get_coordinates(max(whole.geoms, key=shapely.length))
        start, on = shapely.line_locate_point(either_way, shapely.points(longest[[0, len(longest) // 2]]))
        merged = either_way if start < on else either_way.reverse()
    parts = shapely.get_parts(merged)
    return list(map(shapely.get_coordinates, parts)) if 0 < len(parts) < len(lines) else list(lines)


def simplified_pieces(points: Array, tolerance: float) -> Iterator[list[Any]]:
    """A line's points, thinned and rounded, in pieces of which each starts where the last ended."""
    for start in range(0, len(points) - 1, SIMPLIFY_POINTS):
        piece = shapely.LineString(points[start : start + SIMPLIFY_POINTS + 1]).simplify(tolerance)
        yield (shapely.get_coordinates(piece).round(2) + 0.0).tolist()


def map_box(size: tuple[int, int]) -> Shape:
    return shapely.box(-0.5, -0.5, size[0] - 0.5, size[1] - 0.5)


def simple_parts(shape: Shape, dimensions: int) -> list[Shape]:
    """The lines (1) or the polygons (2) in any geometry."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [part for part in parts[shapely.get_dimensions(parts) == dimensions] if part.length]


def clipped_line(line: Array, size: tuple[int, int]) -> list[Shape]:
    """The stretches on the map, each running as the line does."""
    if len(line) < 2:
        return []
    return simple_parts(shapely.clip_by_rect(shapely.LineString(line), *map_box(size).bounds), 1)


def clipped_area(parts: Sequence[Sequence[Array]], size: tuple[int, int]) -> list[Shape]:
    """Valid polygons on the map. Parts that touch, as those of an area that was split at 180° do, become one."""
    polygons = [
        shapely.Polygon(outer, [ring for ring in holes if len(ring) > 3]) for outer, *holes in parts if len(outer) > 3
    ]
    if (whole := shapely.MultiPolygon(polygons)).is_valid and map_box(size).covers(whole):
        return polygons
    areas = [part for polygon in polygons for part in simple_parts(shapely.make_valid(polygon), 2)]
    return simple_parts(shapely.union_all(areas, grid_size=0.01).intersection(map_box(size), grid_size=0.01), 2)


def clipped_parts(
    key: str, parts: Sequence[Sequence[Array]], size: tuple[int, int], decimals: int = 6
) -> list[list[Array]]:
    """What lies on the map of a `Record`'s parts, rounded."""

    def snapped(points: Array) -> Array:
        on_map = points.clip(-0.5, np.array(size) - 0.5)
        return np.where(np.abs(points - on_map) < EDGE_SNAP, on_map, points).round(decimals) + 0.0

    parts = [list(map(snapped, part)) for part in parts]
    if key == "outline":
        return [list(map(shapely.get_coordinates, shapely.get_rings(area))) for area in clipped_area(parts, size)]
    inside = [bool(((points >= -0.5) & (points <= np.array(size) - 0.5)).all()) for (points,) in parts]
    kept = list[list[Array]]()
    for (points,), is_inside in zip(parts, inside, strict=True):
        stretches = [points] if is_inside else map(shapely.get_coordinates, clipped_line(points, size))
        kept += [[line] for line in stretches if key == "at" or np.ptp(line, axis=0).any()]
    return kept
