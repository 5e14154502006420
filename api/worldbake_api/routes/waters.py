"""Rivers, lakes, deltas, towns, roads and drawn features as GeoJSON."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import Annotated, Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache, cached
from fastapi import APIRouter, Query, Request, Response

from worldbake_api.caching import cached_json_reply, cached_responses
from worldbake_api.schemas.geojson import COLLECTIONS, GEOJSON, GeoJsonResponse
from worldbake_api.snapshots import Revision, Snapshot
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common import town_features, water_features
from worldbake_pipeline.export.common.sketch_features import sketch_collection, world_frame
from worldbake_pipeline.pictures.web_maps import place_on_web_map
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.world import World

router = APIRouter(prefix="/v1/worlds/{world}", tags=["waters"])

MAX_FEATURES = 10_000
CACHED_WORLDS = 4
Coordinates = Literal["cells", "lonlat", "map", "to_scale"]
COORDINATES = (
    "[x, z] in cells; a real place's own longitude and latitude; or those that match the plain or to_scale tiles."
)


def _parse_bbox(text: str | None) -> tuple[float, float, float, float]:
    if text is None:
        return -math.inf, -math.inf, math.inf, math.inf
    try:
        west, north, east, south = map(float, text.split(","))
    except ValueError:
        raise InputError(f"bbox: expected four numbers, X0,Z0,X1,Z1 (got {text})") from None
    if not (west <= east and north <= south):
        raise InputError(f"bbox: X0 and Z0 must not exceed X1 and Z1 (got {text})")
    return west, north, east, south


def _placing(snapshot: Snapshot, coordinates: Coordinates) -> Callable[[Array], Array]:
    if coordinates == "cells":
        return lambda points: points.round(3)
    if coordinates == "lonlat":
        (frame := world_frame(snapshot.world)).to_lonlat(np.zeros(2))  # refuses a generated world, even an empty one
        return frame.to_lonlat
    return place_on_web_map(snapshot.manifest.size, snapshot.manifest.cell_size, coordinates == "to_scale").coordinates


def _network_files(manifest: Manifest) -> Hashable:
    """What the rivers and the deltas depend on. No edit changes it."""
    files = manifest.network, manifest.diversions, *(manifest.land.stream_files if manifest.land else ())
    return tuple(file.sha256 for file in files if file)


def _add_route(
    name: str,
    build: Callable[[World], list[water_features.MapFeature]],
    identify: Callable[[Manifest], Hashable],
    description: str,
) -> None:
    @cached(LRUCache(CACHED_WORLDS), lambda snapshot: identify(snapshot.manifest), condition=threading.Condition())
    def features_of(snapshot: Snapshot) -> list[water_features.MapFeature]:
        with World(snapshot.folder, snapshot.manifest) as world:  # the snapshot's own would keep the tables in memory
            return build(world)

    @router.get(
        f"/{name}",
        name=f"get_{name}",
        description=description,
        response_class=GeoJsonResponse,
        response_model=COLLECTIONS[name],
        responses=cached_responses(),
    )
    def get(
        request: Request,
        snapshot: Revision,
        bbox: Annotated[
            str | None,
            Query(description="X0,Z0,X1,Z1 in cells: the features whose bounds touch it.", examples=["0,0,512,512"]),
        ] = None,
        coordinates: Annotated[Coordinates, Query(description=COORDINATES)] = "cells",
        largest_first: Annotated[bool, Query(description="Sort rivers by discharge, and the others by size.")] = False,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        limit: Annotated[int, Query(ge=1, le=MAX_FEATURES)] = MAX_FEATURES,
    ) -> Response:
        place = _placing(snapshot, coordinates)
        west, north, east, south = _parse_bbox(bbox)
        found = [pair for pair in enumerate(features_of(snapshot)) if pair[1].touches(west, north, east, south)]
        if largest_first:
            found.sort(key=lambda pair: -pair[1].size)
        page = [water_features.as_geojson(number, feature, place) for number, feature in found[offset : offset + limit]]
        collection = {"type": "FeatureCollection", "numberMatched": len(found), "features": page}
        return cached_json_reply(request, snapshot, collection, GEOJSON)


_add_route(
    "rivers",
    water_features.rivers,
    _network_files,
    "Get the rivers as GeoJSON. Each reach between junctions is a line that runs downstream. Its discharge follows "
    "from the land and its rain; its width, depth and current are scaled for play.",
)
_add_route("lakes", water_features.lakes, Manifest.fingerprint, "Get the lakes' outlines as GeoJSON.")
_add_route(
    "deltas",
    water_features.deltas,
    _network_files,
    "Get the deltas as GeoJSON points. Their branches are among the rivers.",
)
_add_route(
    "towns",
    town_features.towns,
    lambda manifest: manifest.towns,
    "Get the towns as GeoJSON points, whether their land is baked or not.",
)
_add_route(
    "roads",
    town_features.roads,
    lambda manifest: (manifest.roads, manifest.cell_size, manifest.regions),
    "Get the roads between the towns as GeoJSON lines. Away from baked land, a road has its planned line.",
)

_sketches: WeakKeyDictionary[Snapshot, dict[str, dict[str, Any]]] = WeakKeyDictionary()


@router.get(
    "/features",
    response_class=GeoJsonResponse,
    response_model=COLLECTIONS["features"],
    responses=cached_responses(),
)
def get_features(
    request: Request, snapshot: Revision, coordinates: Annotated[Coordinates, Query(description=COORDINATES)] = "cells"
) -> Response:
    """Get the drawn features as GeoJSON, with the roads and land cover of any map. A recipe can read the reply back."""
    if coordinates not in (known := _sketches.setdefault(snapshot, {})):
        found = sketch_collection(snapshot.world, None if coordinates == "cells" else _placing(snapshot, coordinates))
        known[coordinates] = found | {"numberMatched": len(found["features"])}
    return cached_json_reply(request, snapshot, known[coordinates], GEOJSON)
