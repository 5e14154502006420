"""The classes of config/openstreetmap.toml, which say what OpenStreetMap's tags become."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from worldbake_pipeline.base.bundled import bundled_table

LAYERS = {"roads": "path", "rivers": "path", "lakes": "outline", "cover": "outline"}  # and each one's geometry


class MapClass(NamedTuple):
    name: str
    layer: str
    tags: Mapping[str, Sequence[str]]
    unless: Mapping[str, Sequence[str]] = {}
    fclass: Sequence[str] = ()
    width: float = 0.0  # metres
    material: str | None = None
    biome: Sequence[str] = ()
    plants: float | None = None


CLASSES = {name: MapClass(name, **keys) for name, keys in bundled_table("openstreetmap").items()}
TAG_KEYS = tuple(sorted({key for row in CLASSES.values() for key in row.tags}))
# A feature with any of these comes from OpenStreetMap, whether or not it has a class.
MARKS = frozenset((*TAG_KEYS, "fclass", "@id", "osm_id", "osm_way_id", "full_id", "building", "railway", "barrier"))


def is_tagged(properties: Mapping[str, Any]) -> bool:
    return not MARKS.isdisjoint(properties)


def classify(properties: Mapping[str, Any], geometry: str | None) -> MapClass | None:
    """The class of a feature whose geometry is a `path` or an `outline`, if it has one."""

    def value(key: str) -> str:
        text = str(properties.get(key, "")).strip().lower()
        return "yes" if text in ("t", "true") else text

    given = {key: value(key) for key in (*TAG_KEYS, "fclass") if key in properties}
    for row in CLASSES.values() if given else ():
        matches = given.get("fclass") in row.fclass or any(
            given.get(key, given.get("fclass")) in values for key, values in row.tags.items()
        )
        if matches and LAYERS[row.layer] == geometry and not any(value(key) in row.unless[key] for key in row.unless):
            return row
    return None
