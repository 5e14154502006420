"""Making drawn features from a vector file's records, whose properties are a feature's keys."""

import difflib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import shapely
from pydantic import TypeAdapter, ValidationError

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.validation import suggest_name, to_input_error
from worldbake_pipeline.elevation.vectors.records import GEOMETRY_KEYS, Record
from worldbake_pipeline.elevation.vectors.tangles import refuse_tangles
from worldbake_pipeline.recipe.coordinates import CELLS
from worldbake_pipeline.recipe.features.drawn import MATERIALS, MAX_FEATURES, MAX_POINTS, PER_POINT, DrawnFeature
from worldbake_pipeline.recipe.features.kinds import KINDS, kind_of
from worldbake_pipeline.terrain.sketch.clipping import clipped_parts, joined_lines, simplified_pieces
from worldbake_pipeline.terrain.sketch.geojson import TURNED, Keys
from worldbake_pipeline.terrain.sketch.junctions import junctions
from worldbake_pipeline.terrain.sketch.point_values import PointValues

# Cells by which simplification may move a line that has no `kind`, or a long one in real coordinates.
SIMPLIFY_TOLERANCE = 1.0
MAX_BRANCHES = 64  # parts of one river whose junctions are looked for; of more, the last has the delta
LONG_LINE = 256  # points
# Reading stops at this. The points may exceed a recipe's limit until the branches of deltas are dropped.
MAX_READ_POINTS = 2 * MAX_POINTS
MAX_SPELLCHECKS = 500  # of different properties in a file
SHAPE_KEYS = (*GEOMETRY_KEYS.values(), "holes")
# Keys that no property is taken to be a slip for, and other programs' properties that look like slips.
UNCHECKED_KEYS = (*SHAPE_KEYS, "name", "crs", "exact", "over", "sites", "land")
USUAL_WORDS = ("weight", "weights", "route", "field", "levels", "height", "width", "locale")
LIST_TYPES = {key: TypeAdapter[Any](kind, config=DrawnFeature.model_config) for key, kind in PER_POINT.items()}


def _simplified(points: Array, values: PointValues | None, count: Callable[[int], None]) -> list[Any]:
    kept, needed = list[Any](), np.flatnonzero(values.needed(points)).tolist() if values else []
    for first, last in itertools.pairwise(sorted({0, *needed, len(points) - 1})):
        for piece in simplified_pieces(points[first : last + 1], SIMPLIFY_TOLERANCE):
            count(len(piece) - bool(kept))
            kept[-1:] = piece
    return kept


def _point_values(record: Record) -> PointValues | None:
    """A line's lists, if it has any. They run through all its parts."""
    model, lists = KINDS.get(kind_of({"kind": "river"} | record.properties)), dict[str, Any]()
    if not (model and record.key == "path" and record.parts):
        return None
    for key in (key for key in PER_POINT if key in record.properties and key in model.model_fields):
        try:
            values = LIST_TYPES[key].validate_python(record.properties[key])
        except ValidationError as error:
            raise InputError(f"{record.origin}: {key}: {error.errors()[0]['msg']}") from None
        if values and len(values) != (count := sum(map(len, record.arrays))):
            raise InputError(
                f"{record.origin}: {key}: needs an entry for each of {count} points, and has {len(values)}"
            )
        lists |= {key: values} if values else {}
    return PointValues(record.arrays, lists) if lists else None


def _shapes(record: Record, size: tuple[int, int], count: Callable[[int], None]) -> Iterator[Keys]:
    """Each part as a feature's keys, without a ring's repeated point. `count` is told how many points are kept."""
    key, parts, is_real = record.key, record.parts, record.crs != CELLS
    values = _point_values(record)
    if key == "outline" and isinstance(turned := record.properties.get(TURNED), list):
        parts = [[ring[::-1] if number in turned else ring for number, ring in enumerate(part)] for part in parts]
    if key == "path":
        parts = [[line] for line in joined_lines([line for (line,) in parts])]

    def simplified(points: Array) -> Array:
        if len(points) > (5 if "kind" not in record.properties else LONG_LINE if is_real else len(points)):
            return np.array(_simplified(points, values, count))
        count(len(points))
        return points

    if is_real and key == "outline":
        refuse_tangles(record.arrays, record.origin)
    if is_real and key:  # what lies beyond the map is not counted
        parts = clipped_parts(key, parts, size)
    parts = [list(map(simplified, part)) for part in parts]
    for part in clipped_parts(key, parts, size, decimals=2) if is_real and key else parts:
        first, *holes = (points[:-1].tolist() if key == "outline" else points.tolist() for points in part)
        shape = (
            {"outline": first, "holes": holes} if key == "outline" else {str(key): first[0] if key == "at" else first}
        )
        yield shape | (values.on(part[0]) if values else {})


def _with_one_delta(parts: list[Keys]) -> list[Keys]:
    """Of a river's several parts, those that run into another are tributaries."""
    if len(parts) > 1 and "delta" in parts[0] and all(len(keys.get("path", ())) > 1 for keys in parts):
        lines = [shapely.LineString(keys["path"]) for keys in parts]
        for number in junctions(lines) if len(parts) <= MAX_BRANCHES else range(len(parts) - 1):
            del parts[number]["delta"]
    return parts


def _without_side_channels(features: list[Keys]) -> list[Keys]:
    """Where a world's exported river divides around an island, keep only the larger branch."""
    links = [keys for keys in features if keys.get("from_node") is not None]
    main = {keys["from_node"]: keys for keys in sorted(links, key=lambda keys: keys.get("discharge", 0))}
    mouths = dict[Any, Any]()

    def mouth(node: Any) -> Any:
        passed = set()
        while node in main and node not in mouths and node not in passed:
            passed.add(node)
            node = main[node].get("to_node")
        mouths.update(dict.fromkeys(passed, node := mouths.get(node, node)))
        return node

    lesser = [keys for keys in links if keys is not main[keys["from_node"]]]
    rejoining = {id(keys) for keys in lesser if mouth(keys.get("to_node")) == mouth(keys["from_node"])}
    return [keys for keys in features if id(keys) not in rejoining]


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
    """Resolve a path that a property names. It must stay in that folder, so an upload can reach no other file."""
    relative = PureWindowsPath(name) if isinstance(name, str) and "\0" not in name else None
    if relative is None or relative.anchor or ".." in relative.parts:
        raise InputError(f"{origin}: file: must lie in the GeoJSON's own folder, or in one below that")
    return path.parent.joinpath(*relative.parts)


def _refuse_slips(keys: Keys, model: type[DrawnFeature], origin: str, spellchecked: set[tuple[str, ...]]) -> None:
    """Other programs add their own properties, so only a plain word that nearly is one of our keys is an error."""
    unset = [name for name in model.model_fields if name not in keys and name not in UNCHECKED_KEYS]
    for name in list(keys)[:64]:
        is_known = name in model.model_fields or name in USUAL_WORDS or (name, *unset) in spellchecked
        if name.isalpha() and not is_known and len(spellchecked) < MAX_SPELLCHECKS:
            spellchecked.add((name, *unset))
            if meant := difflib.get_close_matches(name[:64], unset, 1, 0.8):
                raise InputError(f"{origin}: {name}: unknown key. Did you mean {meant[0]}?")


def _feature(keys: Keys, path: Path, origin: str, spellchecked: set[tuple[str, ...]]) -> DrawnFeature:
    if "kind" not in keys:
        raise InputError(f"{origin}: needs the property kind: {', '.join(KINDS)}")
    if not (model := KINDS.get(kind_of(keys))):
        raise InputError(
            f"{origin}: kind: there is no {kind_of(keys):.60}. {suggest_name(kind_of(keys), KINDS, 'kinds')}"
        )
    if unsuited := [kind for kind, key in GEOMETRY_KEYS.items() if key in keys and key not in model.model_fields]:
        raise InputError(f"{origin}: a {kind_of(keys)} cannot be a {unsuited[0]}")
    _refuse_slips(keys, model, origin, spellchecked)
    keys = {name: value for name, value in keys.items() if name in model.model_fields and name != "crs"}
    if kind_of(keys) == "road" and str(keys.get("material")).strip().lower() not in MATERIALS:
        keys.pop("material", None)  # another program's, such as asphalt
    if "name" in keys:
        keys["name"] = str(keys["name"])[:100]
    if "file" in keys:
        keys["file"] = _resolve_file(keys["file"], path, origin)
    if "mask" in keys:
        mask = keys["mask"] if isinstance(keys["mask"], dict) else {"file": keys["mask"]}
        keys["mask"] = mask | {"file": _resolve_file(mask.get("file"), path, origin)}
    try:
        return model.model_validate(keys)
    except ValidationError as error:
        raise to_input_error(error, origin, model, brackets=True) from None


def read_features(records: Sequence[Record], path: Path, size: tuple[int, int]) -> list[list[DrawnFeature]]:
    """The features of each record, which is in cells. Those that were in real coordinates are cut to the map.

    A line with no kind is a river, and an area with a `volume` a lake.
    """
    found, spellchecked, points, features = list[list[Keys]](), set[tuple[str, ...]](), 0, 0

    def count(more: int) -> None:
        nonlocal points
        if (points := points + more) > MAX_READ_POINTS:
            raise InputError(f"{path}: its features have more than the limit of {MAX_POINTS:,} points")

    for record in records:
        keys = {name: value for name, value in record.properties.items() if not (record.key and name in SHAPE_KEYS)}
        guess = {"kind": "river"} if record.key == "path" else {"kind": "lake"} if "volume" in keys else {}
        if not record.key and "mask" not in keys and kind_of(keys) != "map" and keys.keys().isdisjoint(SHAPE_KEYS):
            shapes: list[Keys] = []  # a row whose geometry was deleted
        else:
            shapes = list(_shapes(record, size, count)) if record.key else [{}]
        if (features := features + len(shapes)) > MAX_FEATURES:
            raise InputError(f"{path}: has more than the limit of {MAX_FEATURES:,} features")
        found.append(_with_one_delta([guess | keys | shape for shape in shapes]))
    try:
        kept = {
            id(keys) for keys in _without_deltas(_without_side_channels([keys for parts in found for keys in parts]))
        }
    except TypeError:  # they are another program's nodes
        kept = {id(keys) for parts in found for keys in parts}
    return [
        [_feature(keys, path, record.origin, spellchecked) for keys in parts if id(keys) in kept]
        for record, parts in zip(records, found, strict=True)
    ]
