"""What has OpenStreetMap's tags, as features: draped roads, exact zones, and on generated land rivers and lakes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
import shapely.ops

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.elevation.vectors.placing import MapFrame, in_cells, off_the_map, with_crs
from worldbake_pipeline.elevation.vectors.readers import read_vectors
from worldbake_pipeline.elevation.vectors.records import Record
from worldbake_pipeline.elevation.vectors.tangles import refuse_tangles
from worldbake_pipeline.recipe.features.built import Road, Zone
from worldbake_pipeline.recipe.features.drawn import DrawnFeature
from worldbake_pipeline.recipe.features.files import Map, MapOptions
from worldbake_pipeline.recipe.features.kinds import KINDS, kind_of
from worldbake_pipeline.recipe.features.landforms import Lake, River
from worldbake_pipeline.recipe.map_classes import CLASSES, MapClass, classify
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.clipping import (
    clipped_area,
    clipped_line,
    map_box,
    simple_parts,
    simplified_pieces,
)
from worldbake_pipeline.terrain.sketch.geometry import Shape
from worldbake_pipeline.terrain.sketch.junctions import SNAP
from worldbake_pipeline.terrain.sketch.validation import LAKES_APART

TOLERANCE = 0.3  # cells by which a line may move when it is simplified
NARROWEST, WIDEST = 1.5, 32.0  # cells, as for any road
# A road that is narrower than this share of a cell is left out. Else coarse land would be all lanes.
LEAST_WIDTH = 0.1
# A map is taken to show every wood if they cover the first share of it, or all its land cover the second.
COMPLETE_WOODS, COMPLETE_COVER = 0.05, 0.3
MAX_HOLES, MAX_WATERS = 256, 200  # in an area; and of rivers, and of lakes, on generated land
# The most cells of lines, and the most times that the boxes of the areas may cover the world.
LONGEST_LINES, MOST_COVERINGS = 3_000_000, 100
FOOT = 0.3048


class Mapped(NamedTuple):
    """A line or a polygon on the map, in cells."""

    row: MapClass
    shape: Shape
    name: str | None
    width: float  # metres


def _width(tag: Any, usual: float) -> float:
    """A tag such as `7`, `3,5 m` or `12 ft`, unless it is far from what its class could be."""
    found = re.fullmatch(r"\s*(\d{1,4}(?:[.,]\d+)?)\s*(m|ft|')?\s*", str(tag)[:32].lower())
    metres = float(found[1].replace(",", ".")) * (FOOT if found[2] in ("ft", "'") else 1) if found else usual
    return metres if usual / 10 <= metres <= usual * 50 else usual


def real_frame(recipe: SizedRecipe) -> MapFrame:
    """Where the world lies. It has no place unless its elevation file has."""
    if recipe.landscape.file is None:
        return MapFrame(recipe.size, None)
    with open_elevation(recipe.landscape.file, recipe.landscape) as file:
        return MapFrame(recipe.size, file.georeference, file.file_crs)


def is_drawn(record: Record) -> bool:
    return kind_of(record.properties) in KINDS


def mapped_shapes(records: Sequence[Record], options: MapOptions, size: tuple[int, int]) -> list[Mapped]:
    """The records, in cells, that have a wanted class. Ways that continue each other are joined."""
    lines, found = defaultdict[tuple[str, str | None, float], list[Shape]](list), []
    for record in records:
        row = classify(record.properties, record.key)
        if not row or (options.only and row.name not in options.only and row.layer not in options.only):
            continue
        name = str(record.properties["name"])[:100] if "name" in record.properties else None
        if record.key == "outline":
            refuse_tangles(record.arrays, record.origin)
            found += [Mapped(row, area, name, 0.0) for area in clipped_area(record.parts, size)]
        else:
            group = lines[row.name, name, _width(record.properties.get("width"), row.width)]
            group += [part for (line,) in record.parts for part in clipped_line(line, size)]
    for (class_name, name, width), group in lines.items():
        row = CLASSES[class_name]
        merged = shapely.line_merge(shapely.MultiLineString(group), directed=True)
        found += [Mapped(row, line, name, width) for line in simple_parts(merged, 1)]
    return found


def read_map(entry: Map, frame: MapFrame) -> list[Mapped]:
    """What a real place's map shows."""
    origin, records = str(entry.file), read_vectors(entry.file)
    records = [record for record in records if not is_drawn(record) and classify(record.properties, record.key)]
    if not records:
        raise InputError(f"{origin}: has no road, river, lake or land cover, by OpenStreetMap's tags")
    records = with_crs(records, entry.crs, frame, origin)
    placed = in_cells(records, frame, origin)
    found = mapped_shapes(placed, entry, frame.size)
    if not found and not mapped_shapes(placed, MapOptions(), frame.size):
        raise off_the_map(records, frame, origin)
    length = sum(one.shape.length for one in found)
    boxes = sum(one.shape.envelope.area for one in found if one.row.layer in ("lakes", "cover"))
    if length > LONGEST_LINES or boxes > MOST_COVERINGS * np.prod(frame.size, dtype=float):
        raise InputError(
            f"{origin}: has over {LONGEST_LINES:,} cells of lines, or areas {MOST_COVERINGS} deep. "
            "Take less of it with `only`, or bake larger cells."
        )
    return found


def _points(line: Shape, closed: bool = False) -> tuple[tuple[float, float], ...]:
    return tuple(map(tuple, (shapely.get_coordinates(line).round(2) + 0.0)[: -1 if closed else None].tolist()))


def _thinned(line: Shape, tolerance: float) -> tuple[tuple[float, float], ...]:
    pieces = list(simplified_pieces(shapely.get_coordinates(line), tolerance))
    return tuple((x, z) for number, piece in enumerate(pieces) for x, z in piece[bool(number) :])


def _areas(area: Shape, tolerance: float) -> Iterator[dict[str, Any]]:
    """A polygon, simplified, as the keys of features."""
    outer, *inner = (_thinned(ring, tolerance) for ring in shapely.get_rings(area))
    if len(outer) < 4:
        return
    thinned = shapely.make_valid(shapely.Polygon(outer, [ring for ring in inner if len(ring) > 3]))
    for part in simple_parts(shapely.set_precision(shapely.MultiPolygon(simple_parts(thinned, 2)), 0.01), 2):
        holes = sorted(part.interiors, key=lambda ring: -ring.length)[:MAX_HOLES]
        if part.area >= 1:
            yield {"outline": _points(part.exterior, True), "holes": tuple(_points(ring, True) for ring in holes)}


def _roads(found: Sequence[Mapped], metres: float, least_width: float) -> Iterator[Road]:
    """The widest come first, and so keep their surface where roads meet."""
    for road in sorted((one for one in found if one.row.layer == "roads"), key=lambda one: -one.width):
        if road.width >= least_width * metres and road.shape.length >= 1:
            path, width = _thinned(road.shape, TOLERANCE), min(max(road.width / metres, NARROWEST), WIDEST)
            keys: dict[str, Any] = {
                "name": road.name,
                "width": round(width, 2),
                "material": road.row.material or "gravel",
            }
            if len(set(path)) > 1:
                yield Road.model_construct(kind="road", path=path, draped=True, **keys)


def open_land(found: Sequence[Mapped], complete: bool | None, size: tuple[int, int]) -> Shape | None:
    """Where the map is taken to show every wood, so that no other grows. An extract may cover a part of the world."""
    whole = map_box(size)
    if complete is not None:
        return whole if complete else None
    shown = shapely.GeometryCollection([one.shape for one in found]).convex_hull
    woods = sum(one.shape.area for one in found if one.row.name == "wood")
    cover = sum(one.shape.area for one in found if one.row.layer == "cover")
    has_others = len({one.row.name for one in found if one.row.layer == "cover"}) > 1
    if woods <= COMPLETE_WOODS * shown.area and not (has_others and cover > COMPLETE_COVER * shown.area):
        return None
    return whole if shown.area > 0.9 * whole.area else shown


def _zones(found: Sequence[Mapped], complete: bool | None, recipe: SizedRecipe) -> Iterator[Zone]:
    """The largest come first, so that a clearing lies over its wood."""

    def known(row: MapClass) -> tuple[str, ...] | None:
        return tuple(name for name in row.biome if name in recipe.life.biomes) or None

    def zones(row: MapClass, area: Shape, name: str | None, **more: Any) -> Iterator[Zone]:
        keys: dict[str, Any] = {"biome": known(row), "material": row.material, "plants": row.plants}
        for shape in _areas(area, TOLERANCE) if any(value is not None for value in keys.values()) else ():
            yield Zone.model_construct(kind="zone", name=name, exact=True, **keys, **shape, **more)

    if (shown := open_land(found, complete, recipe.size)) and (wooded := known(CLASSES["wood"])):
        yield from zones(CLASSES["meadow"], shown, None, over=wooded)
    areas = (one for one in found if one.row.layer == "cover")
    for area in sorted(areas, key=lambda one: -one.shape.area):
        yield from zones(area.row, area.shape, area.name or area.row.name)


def roads_and_cover(
    found: Sequence[Mapped], options: MapOptions, recipe: SizedRecipe, metres: float, is_real: bool
) -> list[DrawnFeature]:
    """`metres` is a cell's width in the mapped place."""
    return [*_zones(found, options.complete, recipe), *_roads(found, metres, LEAST_WIDTH * is_real)]


def _lakes(found: Sequence[Mapped], least_area: float) -> Iterator[Lake]:
    lakes, kept = (one for one in found if one.row.layer == "lakes" and one.shape.area >= least_area), list[Shape]()
    for lake in sorted(lakes, key=lambda one: -one.shape.area)[:MAX_WATERS]:
        for keys in list(_areas(lake.shape, 1))[:1]:
            if not shapely.dwithin(kept, outline := shapely.Polygon(keys["outline"]), LAKES_APART + 1).any():
                shapely.prepare(outline)
                kept.append(outline)
                yield Lake.model_construct(kind="lake", name=lake.name, **keys)


def _rivers(found: Sequence[Mapped], origin: str) -> Iterator[River]:
    """Each ends where it first meets a larger one. So none crosses another, and a side channel is left out."""
    rivers, kept = (one for one in found if one.row.layer == "rivers" and one.shape.length >= 2 * SNAP), list[Shape]()
    largest = sorted(rivers, key=lambda one: (-one.width, -one.shape.length))[:MAX_WATERS]
    refuse_tangles([shapely.get_coordinates(river.shape) for river in largest], f"{origin}: its rivers")
    for river in largest:
        line = shapely.LineString(_thinned(river.shape, 1))
        for other in np.array(kept, object)[shapely.intersects(kept, line)] if kept else ():
            met = shapely.points(shapely.get_coordinates(line & other))
            met = met[
                ~shapely.dwithin(met, shapely.get_point(other, -1), 1) | (shapely.line_locate_point(line, met) > 1)
            ]
            if met.size:
                line = shapely.ops.substring(line, 0, shapely.line_locate_point(line, met).min())
            if line.length < 2 * SNAP:
                break
        if line.length >= 2 * SNAP and line.is_simple and not line.is_closed:
            kept.append(line)
            yield River.model_construct(kind="river", name=river.name, path=_points(line))


def drawn_waters(found: Sequence[Mapped], recipe: SizedRecipe, origin: str) -> list[DrawnFeature]:
    """For generated land, as many of the lakes and the rivers as one sketch can hold, the largest first."""
    return [*_lakes(found, recipe.lakes.least_area), *_rivers(found, origin)]
