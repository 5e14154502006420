"""A recipe's features as GeoJSON."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.vectors.records import GEOMETRY_KEYS

Keys = dict[str, Any]
Place = Callable[[Array], Array]  # from [..., 2] cells to other coordinates
# The property that holds a feature's survey on output. It is ignored on input.
SURVEYED = "built"
# The property that lists the rings reversed to suit GeoJSON's winding. Reading reverses them again.
TURNED = "turned_rings"


def orient_rings(rings: Sequence[list[Any]]) -> list[list[Any]]:
    """A polygon's closed rings as RFC 7946 has them: the outer anticlockwise, and the holes clockwise."""
    return [
        ring if shapely.LinearRing(ring).is_ccw == (number == 0) else ring[::-1] for number, ring in enumerate(rings)
    ]


def _placed(points: Any, place: Place | None) -> Any:
    """A point or a line. A third number, which is a height, stays."""
    if place is None:
        return points
    moved = np.array(points, np.float64)
    moved[..., :2] = place(moved[..., :2])
    return moved.tolist()


def _to_geojson(keys: Keys, place: Place | None) -> tuple[Keys | None, Keys]:
    """Split a feature's keys into its geometry and properties. Paths, of any system, are reduced to file names."""
    keys = {name: value for name, value in keys.items() if value is not None}
    holes, geometry = keys.pop("holes", []), None
    for kind, key in GEOMETRY_KEYS.items():
        if points := keys.pop(key, None):
            if key == "outline":
                points = orient_rings(drawn := [_placed([*ring, ring[0]], place) for ring in (points, *holes)])
                if turned := [number for number, ring in enumerate(drawn) if ring != points[number]]:
                    keys[TURNED] = turned
            geometry = {"type": kind, "coordinates": points if key == "outline" else _placed(points, place)}
    if "file" in keys:
        keys["file"] = PureWindowsPath(keys["file"]).name
    if "mask" in keys:
        keys["mask"] = keys["mask"] | {"file": PureWindowsPath(keys["mask"]["file"]).name}
    return geometry, keys


def to_feature_collection(features: Sequence[Keys], surveys: Mapping[str, Keys], place: Place | None = None) -> Keys:
    """A stored recipe's features as GeoJSON that a recipe can read back. `surveys` is keyed by feature index."""
    written = []
    for number, keys in enumerate(features):
        geometry, properties = _to_geojson(keys, place)
        if survey := surveys.get(str(number)):
            properties[SURVEYED] = survey | ({"path": _placed(survey["path"], place)} if "path" in survey else {})
        written.append({"type": "Feature", "id": number, "geometry": geometry, "properties": properties})
    return {"type": "FeatureCollection", "features": written}
