"""Reading the ways and areas of an OpenStreetMap extract that have a class, through libosmium.

Extracts come in any order, and cut through ways and relations, so areas are assembled here from what is left.
"""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.projections import DEGREES
from worldbake_pipeline.elevation.raster import check_readable
from worldbake_pipeline.elevation.vectors.records import Budget, Record
from worldbake_pipeline.elevation.vectors.tangles import refuse_tangles
from worldbake_pipeline.recipe.map_classes import TAG_KEYS, classify

# By the end of a file's name, libosmium's name for its format.
OSM_FORMATS = {".pbf": "pbf", ".osm": "osm", ".osm.xml": "osm", ".osm.gz": "osm.gz", ".osm.bz2": "osm.bz2"}
LARGEST_FILTERED_ID = 1 << 36  # libosmium's set of ids takes memory by the largest


class _Extract:
    def __init__(self, path: Path, budget: Budget) -> None:
        import osmium

        self._osmium, self._path, self._budget = osmium, path, budget
        kind = next(kind for suffix, kind in OSM_FORMATS.items() if path.name.lower().endswith(suffix))
        self._file = osmium.io.File(str(path.absolute()), kind)  # it would fetch a name that starts like a URL
        self._nodes = osmium.index.create_map("flex_mem")
        self._new_nodes: dict[int, tuple[float, float]] | None = None
        locations = osmium.NodeLocationsForWays(self._nodes)
        locations.ignore_errors()
        for entity in (osmium.osm.NODE, osmium.osm.WAY):  # the first way makes it sort the nodes
            with osmium.io.Reader(self._file, entity) as reader:
                osmium.apply(reader, locations)

    def _objects(self, entity: Any, *filters: Any) -> Iterator[Any]:
        objects = self._osmium.FileProcessor(self._file, entity)
        for chosen in filters:
            objects.with_filter(chosen)
        return iter(objects)

    def tagged(self, entity: str) -> Iterator[tuple[Any, dict[str, str]]]:
        for found in self._objects(getattr(self._osmium.osm, entity), self._osmium.filter.KeyFilter(*TAG_KEYS)):
            self._budget.spend(self._path, features=1)
            yield found, dict(found.tags)

    def ways(self, ids: set[int]) -> dict[int, list[Array]]:
        is_usual = all(0 < number < LARGEST_FILTERED_ID for number in ids)
        found = (
            self._objects(self._osmium.osm.WAY, *[self._osmium.filter.IdFilter(ids)] if is_usual else ()) if ids else ()
        )
        return {way.id: self.lines(way) for way in found if way.id in ids}

    def _position(self, node: Any) -> tuple[float, float] | None:
        if node.location.valid():  # Overpass's `out geom`
            return node.lon, node.lat
        if node.ref < 0:  # drawn in JOSM, and never uploaded
            if self._new_nodes is None:
                new = (one for one in self._objects(self._osmium.osm.NODE) if one.id < 0 and one.location.valid())
                self._new_nodes = {one.id: (one.lon, one.lat) for one in new}
            return self._new_nodes.get(node.ref)
        try:
            location = self._nodes.get(node.ref)
        except KeyError:
            return None
        return (location.lon, location.lat) if location.valid() else None

    def lines(self, way: Any) -> list[Array]:
        """The stretches of a way whose nodes are in the extract."""
        self._budget.spend(self._path, points=len(way.nodes))
        runs = (list(run) for known, run in itertools.groupby(map(self._position, way.nodes), bool) if known)
        return [np.array(run) for run in runs if len(run) > 1]


def _polygons(lines: Iterable[Array], origin: str) -> list[list[Array]]:
    """What lines enclose, by the even-odd rule. A ring that the extract has cut is closed straight, if most is left."""
    merged = shapely.get_parts(shapely.line_merge(shapely.MultiLineString([line.tolist() for line in lines])))
    rings = [
        shapely.Polygon(points)
        for line in merged
        if len(points := shapely.get_coordinates(line)) > 3 and np.hypot(*points[0] - points[-1]) < line.length / 2
    ]
    refuse_tangles(list(map(shapely.get_coordinates, rings)), origin)
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapely.MultiPolygon(rings))))
    return [list(map(shapely.get_coordinates, shapely.get_rings(part))) for part in parts if part.area]


def _records(path: Path, budget: Budget) -> Iterator[Record]:
    extract, relations = _Extract(path, budget), []
    for way, tags in extract.tagged("WAY"):
        origin = f"{path}: way {way.id}"
        if classify(tags, "path"):
            yield Record(tags, "path", [[line] for line in extract.lines(way)], origin, DEGREES)
        elif len(way.nodes) > 3 and way.is_closed() and classify(tags, "outline"):
            yield Record(tags, "outline", _polygons(_as_one(extract.lines(way)), origin), origin, DEGREES)
    for relation, tags in extract.tagged("RELATION"):
        if tags.get("type") == "multipolygon" and classify(tags, "outline"):
            budget.spend(path, points=len(relation.members))
            relations.append((relation.id, tags, sorted({way.ref for way in relation.members if way.type == "w"})))
    ways = extract.ways({number for *_, members in relations for number in members})
    for number, tags, members in relations:
        lines, origin = [line for member in members for line in ways.get(member, ())], f"{path}: relation {number}"
        budget.spend(path, points=sum(map(len, lines)))
        yield Record(tags, "outline", _polygons(lines, origin), origin, DEGREES)


def _as_one(lines: list[Array]) -> list[Array]:
    """The stretches of a closed way as one ring."""
    return [np.vstack([*lines, lines[0][:1]])] if lines else []


def read_osm(path: Path, budget: Budget) -> list[Record]:
    import osmium

    check_readable(path)
    budget.spend(path, size=path.stat().st_size)
    try:
        return [record for record in _records(path, budget) if record.parts]
    except InputError:
        raise
    except (RuntimeError, ValueError, IndexError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"{path}: not an OpenStreetMap extract, or it is cut short or damaged ({error!s:.100})"
        ) from None
