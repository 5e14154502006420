"""Export the drawn features as GeoJSON, so that a game can place towns and traffic."""

import json

from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.terrain.sketch.geojson import to_feature_collection

NAME = "features.geojson"
AXES = "x east and z south in cells from the world's first, not the window's; heights in metres"


def write_features(export: Export) -> SidecarFields:
    """Nothing is written for a world that has none."""
    manifest = export.world.manifest
    if not (features := manifest.recipe.get("features")):
        return {}
    export.put(NAME, json.dumps(to_feature_collection(features, manifest.surveys)).encode())
    return {"features": {"file": NAME, "axes": AXES}}
