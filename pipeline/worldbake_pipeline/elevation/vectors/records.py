"""`Record`, what each format's reader gives, and the limits of reading."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array

# The key of a feature that each type of geometry fills.
GEOMETRY_KEYS = {"Point": "at", "LineString": "path", "Polygon": "outline"}
_TYPES = (
    *GEOMETRY_KEYS,
    *(f"Multi{name}" for name in GEOMETRY_KEYS),
    "GeometryCollection",
    "Feature",
    "FeatureCollection",
)
TYPES = {name.lower(): name for name in _TYPES}
MAX_PROPERTIES = 1000
HSTORE = re.compile(r'"([^"]{1,64})"=>"([^"]{0,256})"')


class Record(NamedTuple):
    """A feature of a file. Each of its parts is float64 [points, 2] arrays: one point, one line, or closed rings."""

    properties: dict[str, Any]  # by lower-case names, without the empty ones
    key: str | None  # from `GEOMETRY_KEYS`
    parts: list[list[Array]]
    origin: str  # names it in messages
    crs: str | None = None  # as the file names it

    @property
    def arrays(self) -> list[Array]:
        return [points for part in self.parts for points in part]


@dataclass
class Budget:
    """The most that may be read, from one file or from several."""

    size: int  # bytes, unpacked
    features: int
    points: int
    advice: str = ""
    _spent: dict[str, int] = field(default_factory=dict)

    def left(self, name: str) -> int:
        return int(getattr(self, name)) - self._spent.get(name, 0)

    def spend(self, path: Path, **amounts: int) -> None:
        for name, amount in amounts.items():
            self._spent[name] = self._spent.get(name, 0) + amount
            if self.left(name) < 0:
                limit = f"{self.size >> 20} MiB" if name == "size" else f"{getattr(self, name):,} {name}"
                raise InputError(f"{path}: is over the limit of {limit} in all. {self.advice}".strip())


def clean_properties(given: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """GDAL packs rarer tags into `other_tags`, and some converters nest all of them in `tags`."""
    if len(given) > MAX_PROPERTIES:
        raise InputError(f"{origin}: has over {MAX_PROPERTIES:,} properties")
    packed, nested = given.get("other_tags"), given.get("tags")
    tags = dict(HSTORE.findall(packed)) if isinstance(packed, str) else nested if isinstance(nested, dict) else {}
    pairs = (*tags.items(), *given.items())
    return {name.strip().lower(): value for name, value in pairs if value is not None and value != ""}


def type_of(node: Any) -> str:
    """A GeoJSON object's type, in any case. Raises `KeyError` if it is unknown."""
    return TYPES[node["type"].strip().lower()]


def _points(positions: Any, closed: bool, origin: str) -> Array:
    points = np.array([position[:2] for position in positions], np.float64).reshape(len(positions), 2)
    if not (np.abs(points) < 1e15).all():
        raise InputError(f"{origin}: has a coordinate that is not a finite number")
    return np.vstack([points, points[:1]]) if closed and (points[0] != points[-1]).any() else points


def geometry_records(
    geometry: Any, properties: dict[str, Any], path: Path, origin: str, crs: str | None, budget: Budget
) -> list[Record]:
    """The records of a geometry in GeoJSON's form: one, or one for each member of a collection."""
    if (kind := type_of(geometry) if geometry else "") == "GeometryCollection":
        members = (geometry_records(member, properties, path, origin, crs, budget) for member in geometry["geometries"])
        return [record for records in members for record in records]
    budget.spend(path, features=1)
    if not geometry or not (coordinates := geometry.get("coordinates")):
        return [Record(properties, None, [], origin, crs)]
    key, parts = GEOMETRY_KEYS[kind.removeprefix("Multi")], list[list[Array]]()
    for part in coordinates if kind.startswith("Multi") else [coordinates]:
        lines = [[part]] if key == "at" else [part] if key == "path" else part
        budget.spend(path, features=bool(parts) + len(lines[1:]) + (not lines), points=sum(map(len, lines)))
        if arrays := [_points(line, key == "outline", origin) for line in lines if len(line)]:
            parts.append(arrays)
    return [Record(properties, key if parts else None, parts, origin, crs)]
