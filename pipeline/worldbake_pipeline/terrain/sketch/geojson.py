"""Features to and from GeoJSON, whose positions are [x, z] in cells."""

import difflib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

import shapely
from pydantic import ValidationError

from worldbake_pipeline.base.documents import decode
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import describe_json_error, suggest_name, to_input_error
from worldbake_pipeline.recipe.features import GEOJSON, KINDS, MAX_FEATURES, MAX_POINTS, DrawnFeature, kind_of

Keys = dict[str, Any]
# The key that each type of geometry fills.
GEOMETRY_KEYS = {"Point": "at", "LineString": "path", "Polygon": "outline"}
# Cells by which simplification may move the lines of features that have no `kind`.
SIMPLIFY_TOLERANCE = 1.0
SIMPLIFY_POINTS = 2048  # at a time, since the time can grow with their square
# Reading stops at these. The points may exceed a recipe's limit until the branches of deltas are dropped.
MAX_READ_POINTS, MAX_PROPERTIES = 2 * MAX_POINTS, 1000
MAX_SPELLCHECKS = 500  # of different properties in a file
# The property that holds a feature's survey on output. It is ignored on input.
SURVEYED = "built"
# The property that lists the rings reversed to suit GeoJSON's winding. Reading reverses them again.
TURNED = "turned_rings"


def orient_rings(rings: Sequence[list[Any]]) -> list[list[Any]]:
    """A polygon's closed rings as RFC 7946 has them: the outer anticlockwise, and the holes clockwise."""
    return [
        ring if shapely.LinearRing(ring).is_ccw == (number == 0) else ring[::-1] for number, ring in enumerate(rings)
    ]


def _parts(node: Any, properties: Keys) -> Iterator[tuple[Keys, str | None, Any]]:
    """Each simple geometry's properties, type and coordinates."""
    kind = node["type"]
    if kind == "Feature":
        given = (node.get("properties") or {}).items()
        properties = {name.strip().lower(): value for name, value in given if value is not None and value != ""}
        yield from _parts(node["geometry"], properties) if node.get("geometry") else [(properties, None, None)]
    elif kind in ("FeatureCollection", "GeometryCollection"):
        for part in node["features" if kind == "FeatureCollection" else "geometries"]:
            yield from _parts(part, properties)
    else:
        simple = kind.removeprefix("Multi")
        for coordinates in [node["coordinates"]] if simple == kind else node["coordinates"]:
            yield properties, GEOMETRY_KEYS[simple], coordinates


def _simplified(points: list[Any], count: Callable[[int], None]) -> list[Any]:
    kept = list[Any]()
    for start in range(0, len(points) - 1, SIMPLIFY_POINTS):
        piece = shapely.LineString(points[start : start + SIMPLIFY_POINTS + 1]).simplify(SIMPLIFY_TOLERANCE)
        kept[-1:] = (simple := shapely.get_coordinates(piece).round(2).tolist())
        count(len(simple))
    return kept


def _geometry_keys(key: str | None, coordinates: Any, simplify: bool, count: Callable[[int], None]) -> Keys:
    """A geometry as a feature's keys, without any third coordinate or a ring's repeated point.

    `count` is told how many points are kept, as they are found.
    """

    def line(points: Any) -> list[Any]:
        flat = [point[:2] for point in points]
        if simplify and len(flat) > 5:
            flat = _simplified(flat, count)
        else:
            count(len(flat) or 1)
        return flat[:-1] if key == "outline" and flat[:1] == flat[-1:] else flat

    if key == "outline":
        return {"outline": line(coordinates[0]), "holes": list(map(line, coordinates[1:]))}
    return {} if key is None else {key: coordinates[:2] if key == "at" else line(coordinates)}


def _without_deltas(features: list[Keys]) -> list[Keys]:
    """Replace each fork in a world's exported rivers, and its branches, with `delta` on the river above it."""
    leaving = defaultdict(list)
    for keys in features:
        leaving[keys.get("from_node")].append(keys.get("to_node"))
    dropped = {node for node, ends in leaving.items() if node is not None and len(ends) > 1}
    forks, waiting = set(dropped), list(dropped)
    while waiting:
        waiting += (below := set(leaving[waiting.pop()]) - dropped - {None})
        dropped |= below
    kept = [keys for keys in features if keys.get("from_node") not in dropped]
    heads = forks - {node for above in dropped for node in leaving[above]}
    trunks = {keys.get("to_node"): keys for keys in sorted(kept, key=lambda keys: keys.get("discharge", 0))}
    for node in heads & trunks.keys():
        trunks[node]["delta"] = True
    return kept


def _resolve_file(name: Any, path: Path, origin: str) -> Path:
    """Resolve a path that the GeoJSON names. It must stay in that folder, so an upload can reach no other file."""
    relative = PureWindowsPath(name) if isinstance(name, str) and "\0" not in name else None
    if relative is None or relative.anchor or ".." in relative.parts:
        raise InputError(f"{origin}: file: must lie in the GeoJSON's own folder, or in one below that")
    return path.parent.joinpath(*relative.parts)


def _feature(keys: Keys, path: Path, origin: str, spellchecked: set[tuple[str, ...]]) -> DrawnFeature:
    if "kind" not in keys:
        raise InputError(f"{origin}: needs the property kind: {', '.join(KINDS)}")
    if not (model := KINDS.get(kind_of(keys))):
        raise InputError(
            f"{origin}: kind: there is no {kind_of(keys):.60}. {suggest_name(kind_of(keys), KINDS, 'kinds')}"
        )
    if unsuited := [kind for kind, key in GEOMETRY_KEYS.items() if key in keys and key not in model.model_fields]:
        raise InputError(f"{origin}: a {kind_of(keys)} cannot be a {unsuited[0]}")
    # Other programs add their own properties, so only a near miss of one of our keys is an error.
    unset = [name for name in model.model_fields if name not in keys]
    for name in list(keys)[:64]:
        if name in model.model_fields or (name, *unset) in spellchecked or len(spellchecked) >= MAX_SPELLCHECKS:
            continue
        spellchecked.add((name, *unset))
        if meant := difflib.get_close_matches(name[:64], unset, 1, 0.8):
            raise InputError(f"{origin}: {name}: unknown key. Did you mean {meant[0]}?")
    keys = {name: value for name, value in keys.items() if name in model.model_fields}
    if "name" in keys:
        keys["name"] = str(keys["name"])
    if "file" in keys:
        keys["file"] = _resolve_file(keys["file"], path, origin)
    if "mask" in keys:
        mask = keys["mask"] if isinstance(keys["mask"], dict) else {"file": keys["mask"]}
        keys["mask"] = mask | {"file": _resolve_file(mask.get("file"), path, origin)}
    try:
        return model.model_validate(keys)
    except ValidationError as error:
        raise to_input_error(error, origin, model, brackets=True) from None


def read_features(raw: bytes, path: Path) -> list[DrawnFeature]:
    """The features in a file's bytes. A line with no kind is a river, and an area with a `volume` a lake."""
    if path.suffix.lower() not in GEOJSON:
        raise InputError(f"{path}: a file of features must end in {' or '.join(GEOJSON)}. A stamp needs kind = mound.")
    found, spellchecked, points = list[Keys](), set[tuple[str, ...]](), 0

    def count(more: int) -> None:
        nonlocal points
        if (points := points + more) > MAX_READ_POINTS:
            raise InputError(f"{path}: its features have more than the limit of {MAX_POINTS:,} points")

    try:
        for properties, key, coordinates in _parts(json.loads(decode(raw)), {}):
            if len(found) == MAX_FEATURES:
                raise InputError(f"{path}: has more than the limit of {MAX_FEATURES:,} features")
            if len(properties) > MAX_PROPERTIES:
                raise InputError(f"{path}: feature {len(found) + 1}: has over {MAX_PROPERTIES:,} properties")
            guess = {"kind": "river"} if key == "path" else {"kind": "lake"} if "volume" in properties else {}
            if key == "outline" and isinstance(turned := properties.get(TURNED), list):
                coordinates = [ring[::-1] if number in turned else ring for number, ring in enumerate(coordinates)]
            found.append(guess | properties | _geometry_keys(key, coordinates, "kind" not in properties, count))
        kept = {id(keys) for keys in _without_deltas(found)}
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: {describe_json_error(error)}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, shapely.errors.ShapelyError):
        raise InputError(f"{path}: not GeoJSON, at its feature {len(found) + 1}") from None
    return [
        _feature(keys, path, f"{path}: feature {at}", spellchecked)
        for at, keys in enumerate(found, 1)
        if id(keys) in kept
    ]


def _to_geojson(keys: Keys) -> tuple[Keys | None, Keys]:
    """Split a feature's keys into its geometry and properties. Paths are reduced to file names."""
    keys = {name: value for name, value in keys.items() if value is not None}
    holes, geometry = keys.pop("holes", []), None
    for kind, key in GEOMETRY_KEYS.items():
        if place := keys.pop(key, None):
            if key == "outline":
                place = orient_rings(drawn := [[*ring, ring[0]] for ring in (place, *holes)])
                if turned := [number for number, ring in enumerate(drawn) if ring != place[number]]:
                    keys[TURNED] = turned
            geometry = {"type": kind, "coordinates": place}
    if "file" in keys:
        keys["file"] = PurePath(keys["file"]).name
    if "mask" in keys:
        keys["mask"] = keys["mask"] | {"file": PurePath(keys["mask"]["file"]).name}
    return geometry, keys


def to_feature_collection(features: Sequence[Keys], surveys: Mapping[str, Keys]) -> Keys:
    """A stored recipe's features as GeoJSON that `read_features` accepts. `surveys` is keyed by feature index."""
    written = []
    for number, keys in enumerate(features):
        geometry, properties = _to_geojson(keys)
        properties |= {SURVEYED: surveys[str(number)]} if str(number) in surveys else {}
        written.append({"type": "Feature", "id": number, "geometry": geometry, "properties": properties})
    return {"type": "FeatureCollection", "features": written}
